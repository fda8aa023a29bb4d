package sweep

import (
	"testing"

	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

func TestOnlyAShortSweepOfLargeRunsHasItsRemediesTriedOnSmallerOnes(t *testing.T) {
	type size struct{ clients, threads, rounds int }
	for _, c := range []struct {
		from           size
		runs, requests int // in each
		want           size
	}{
		{size{4, 250, 1}, 40, 4000, size{4, 16, 1}},
		{size{4, 250, 1}, leastBudget / 2, 4000, size{4, 250, 1}},
		{size{4, 250, 1}, 40, mostEffort, size{4, 250, 1}},
		{size{3, 1, 1000}, 40, 1600, size{3, 1, 250}},
		{size{64, 1, 1}, 40, 800, size{32, 1, 1}},
		{size{3, 2, 3}, 40, 1_000_000, size{2, 1, 1}},
	} {
		s := sim.Scenario{Clients: c.from.clients, Threads: c.from.threads, Rounds: c.from.rounds}
		s = affordable(s, reports.Summary{Runs: c.runs, Requests: c.runs * c.requests}, leastBudget)
		if got := (size{s.Clients, s.Threads, s.Rounds}); got != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
