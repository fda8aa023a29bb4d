package story_test

import (
	"slices"
	"testing"

	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
	"github.com/locksim/locksim/sim/workloads"
)

// Shrinking drops every fault that a violation can do without, so the story must have all that are left.
func TestTheStoryOfAShrunkCaseHasEveryFault(t *testing.T) {
	severalFaults := 0
	for _, c := range []struct {
		lock        sim.Lock
		first, last uint64
	}{{locks.Lockimpl(), 466, 470}, {locks.SetnxTTL(), 1, 10}} {
		s := sim.Scenario{Lock: c.lock, Workload: workloads.Orders()}
		for seed := c.first; seed <= c.last; seed++ {
			found, err := s.Play(t, sim.Trial{Seed: seed})
			if err != nil {
				t.Fatal(err)
			}
			for _, verdict := range found.Verdicts {
				if len(verdict.Violations) == 0 || len(found.Faults) < 2 {
					continue
				}
				_, smallest, err := s.Shrink(t, found, verdict.Property)
				if err != nil {
					t.Fatal(err)
				}
				run := story.Read(smallest.History)
				if len(run.Faults) > 1 {
					severalFaults++
				}
				steps, _ := run.Steps(smallest.Verdicts.Of(verdict.Property).Violations[0])
				for i, e := range smallest.History.Events {
					if e.Kind == model.Fault && !slices.ContainsFunc(steps, func(s story.Step) bool { return s.Event == i }) {
						t.Errorf("%s, seed %d: the story of %s omits that %s", c.lock.Name, seed, verdict.Property, e.Text)
					}
				}
			}
		}
	}
	if severalFaults == 0 {
		t.Error("no case needed more than one fault")
	}
}
