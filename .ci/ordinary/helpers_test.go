package ordinary

import (
	"strings"
	"testing"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

// alone is one round of one process, with no faults to draw.
func alone(start func(run *sim.Run)) sim.Scenario {
	return sim.Scenario{Topology: sim.Single, Clients: 1, Rounds: 1, Think: 1, Faults: []faults.Kind{}, Workload: sim.Workload{Start: start}}
}

// firstRound is a workload that calls do once, in the first round of the first process.
func firstRound(do func(t *sim.Thread)) func(*sim.Run) {
	return func(run *sim.Run) {
		done := false
		run.Serve(func(*sim.Process) sim.Handler {
			return func(t *sim.Thread) error {
				if !done {
					done = true
					do(t)
				}
				return nil
			}
		})
	}
}

func play(t *testing.T, s sim.Scenario, seed uint64, plan ...faults.Fault) sim.Result {
	t.Helper()
	run, err := s.Play(t, sim.Trial{Seed: seed, Faults: append(faults.Plan{}, plan...)})
	if err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	return run
}

// firstBroken returns the first of so many runs in which p is broken.
func firstBroken(t *testing.T, s sim.Scenario, p model.Property, seeds uint64, plan ...faults.Fault) sim.Result {
	t.Helper()
	for seed := range seeds {
		if run := play(t, s, seed+1, plan...); run.Verdicts.Of(p).Status == model.Broken {
			return run
		}
	}
	t.Fatalf("%s is not broken in %d seeds", p, seeds)
	return sim.Result{}
}

func texts(run sim.Result, kind model.Kind) string {
	var all []string
	for _, e := range run.History.Events {
		if e.Kind == kind {
			all = append(all, e.Text)
		}
	}
	return strings.Join(all, "\n")
}
