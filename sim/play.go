package sim

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/dice"
	"github.com/locksim/locksim/internal/seededruntime"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/bubble"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
)

// Play makes one run and judges it. It never fails t, which synctest needs. Runs take turns
// within a process, because each seeds the global math/rand and crypto/rand.
//
// An error means that the run has no verdict: the scenario is impossible, or the
// run hung, panicked or sent a request that the simulator does not model.
func (s Scenario) Play(t *testing.T, trial Trial) (Result, error) {
	s, err := s.Resolve()
	if err != nil {
		return Result{}, err
	}
	s = s.paced(trial.Seed)
	plan := trial.Faults
	if plan == nil {
		plan = faults.Draw(trial.Seed, s.space())
	} else if err := s.Admits(plan); err != nil {
		return Result{}, err
	}
	trial.Faults = plan
	result, run, err := s.record(t, trial, variation{})
	if err != nil {
		return result, err
	}
	if run.holds == 0 && run.calm && run.calmWork == 0 {
		s.addStarvation(t, &result)
	}
	verdicts := model.Judge(result.History)
	if err := run.unexplainedWait(verdicts); err != nil {
		return result, err
	}
	result.Verdicts = verdicts
	return result, nil
}

// record makes one run of a paced scenario, with the trial's plan, and does not judge it.
func (s Scenario) record(t *testing.T, trial Trial, v variation) (Result, *Run, error) {
	result := Result{Seed: trial.Seed, Faults: trial.Faults, Hold: s.Hold, Think: s.Think}
	var run *Run
	var failure error
	leak, err := bubble.Run(t, trial.Seed, func(progress *atomic.Int64, hooks seededruntime.Hooks) bool {
		run = newRun(s, trial.Faults, observe.New(kernel.New(trial.Seed, progress, hooks), trial.Trace))
		run.variation = v
		failure = run.perform()
		return run.redis != nil && run.redis.Crowded || !s.builtIn()
	})
	if err != nil {
		return result, nil, err
	}
	if failure != nil {
		return result, nil, failure
	}
	if run.redis != nil && leak == "" {
		run.redis.Release()
	}
	run.fill(&result, leak)
	return result, run, nil
}

func (r *Run) fill(result *Result, leak string) {
	k, s := r.k, r.scenario
	result.Digest = k.Digest
	if leak != "" {
		k.Events = append(k.Events, model.Event{At: r.ended, Kind: model.Leak, Text: leak})
		result.Digest = dice.Mix(k.Digest, 1)
	}
	setup := s.setup()
	setup.Invariant = len(r.invariants) > 0
	for _, f := range result.Faults {
		if !slices.Contains(setup.Planned, string(f.Kind)) {
			setup.Planned = append(setup.Planned, string(f.Kind))
		}
	}
	result.History = model.History{Setup: setup, Events: append(k.Events, model.Event{At: r.ended, Kind: model.End})}
	result.Simulated, result.Acquisitions, result.Work = r.ended, r.acquisitions, r.work
	result.roundsEnd, result.calmWork, result.Cost = r.roundsEnd, r.calmWork, r.cost(result.History)
	result.FaultsFired, result.Paths, result.Tallies = k.Fired, k.Paths, r.tallies
}
