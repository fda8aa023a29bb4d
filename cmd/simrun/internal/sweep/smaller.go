package sweep

import (
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

// mostEffort is the requests and grants of the largest run that is cheap enough to make hundreds of times, unasked.
// It is a count, so that a report is the same on every machine.
const mostEffort = 400

// affordable returns s, or s with a smaller crowd if so many runs of it would be out of all proportion to its sweep.
func affordable(s sim.Scenario, sum reports.Summary, runs int) sim.Scenario {
	if runs <= 2*sum.Runs {
		return s
	}
	for effort := (sum.Requests + sum.Acquisitions) / max(sum.Runs, 1); effort > mostEffort; {
		size := &s.Threads
		if s.Rounds > *size {
			size = &s.Rounds
		}
		if s.Clients > max(*size, 2) { // two must stay, to contend
			size = &s.Clients
		}
		if *size == 1 {
			break
		}
		half := (*size + 1) / 2
		effort, *size = effort*half / *size, half
	}
	return s
}
