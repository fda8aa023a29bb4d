package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/dice"
	"github.com/locksim/locksim/internal/seededruntime"
	"github.com/locksim/locksim/internal/survey"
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
	_, result, err := s.answer(t, func(call testCall) (Scenario, Result, error) {
		played, err := s.play(call, trial)
		return s, played.Result, err
	})
	return result, err
}

// recording is a Result, and what else is needed of the run. It can be sent from an isolated process.
type recording struct {
	Result
	Taken     []Switch      // by the run, whoever chose them
	RoundsEnd time.Duration // of the rounds under faults
	CalmWork  int
	LastError string   // of a handler
	Strays    []string // addresses that were asked for, and that no host had
	Unserved  bool     // the handler, which has its own lock, got nothing done in calm time
	Stuck     string   // why the run has no verdict, unless liveness is broken
	Survey    *survey.Survey
}

func (s Scenario) play(call testCall, trial Trial) (recording, error) {
	return s.playVaried(call, trial, variation{})
}

func (s Scenario) playVaried(call testCall, trial Trial, v variation) (recording, error) {
	s, err := s.Resolve()
	if err = cmp.Or(err, validateSwitches(trial.Switches)); err != nil {
		return recording{}, err
	}
	s = s.paced(trial.Seed)
	if trial.Faults == nil {
		trial.Faults = faults.Draw(trial.Seed, s.space())
	} else if err := s.Admits(trial.Faults); err != nil {
		return recording{}, err
	}
	run, err := s.record(call, trial, v)
	if err != nil {
		return run, err
	}
	if run.Unserved {
		s.addStarvation(call, &run.Result)
	}
	verdicts := model.Judge(run.History)
	// A renewed hold keeps its name held, so the liveness check sees nothing wrong with a holder that never lets go.
	if run.Stuck != "" && verdicts.Of(model.Liveness).Status != model.Broken {
		return run, errors.New(run.Stuck)
	}
	run.Verdicts = verdicts
	return run, nil
}

// record makes one run of a paced scenario, with the trial's plan, and does not judge it.
func (s Scenario) record(call testCall, trial Trial, v variation) (recording, error) {
	if s.Isolated {
		return s.recordElsewhere(call, trial, v)
	}
	rec := s.blank(trial)
	var run *Run
	var failure error
	leak, err := bubble.Run(call.t, trial.Seed, func(progress *atomic.Int64, hooks seededruntime.Hooks, outside *bubble.Outside) bool {
		run = newRun(s, trial.Faults, observe.New(kernel.New(trial.Seed, progress, hooks), trial.Trace))
		run.variation, run.outside = v, outside
		failure = run.perform(trial.Switches)
		return run.redis != nil && run.redis.Crowded || !s.builtIn()
	})
	if err != nil {
		return rec, call.offerSeeded(err)
	}
	if run.freeMutexes != nil {
		run.freeMutexes()
	}
	if failure != nil {
		return rec, call.offerSeeded(failure)
	}
	if run.redis != nil && leak == "" {
		run.redis.Release()
	}
	run.fill(&rec, leak)
	return rec, nil
}

// blank is the recording of a run that has not been made.
func (s Scenario) blank(trial Trial) recording {
	return recording{Result: Result{Seed: trial.Seed, Faults: trial.Faults, Switches: trial.Switches, Hold: s.Hold, Think: s.Think}}
}

func (r *Run) fill(rec *recording, leak string) {
	k, s := r.k, r.scenario
	rec.Digest = k.Digest
	if r.redis != nil {
		r.redis.MarkPlainKeys()
	}
	if leak != "" && !r.deadlocked {
		k.Events = append(k.Events, model.Event{At: r.ended, Kind: model.Leak, Text: leak})
		rec.Digest = dice.Mix(k.Digest, 1)
	}
	setup := s.setup()
	setup.Invariant = (len(r.invariants) > 0 || r.jobRan) && !r.deadlocked
	for _, f := range rec.Faults {
		if !slices.Contains(setup.Planned, string(f.Kind)) {
			setup.Planned = append(setup.Planned, string(f.Kind))
		}
	}
	rec.History = model.History{Setup: setup, Events: append(k.Events, model.Event{At: r.ended, Kind: model.End})}
	rec.Simulated, rec.Acquisitions, rec.Work, rec.Cost = r.ended, r.acquisitions, r.work, r.cost(rec.History)
	rec.FaultsFired, rec.Paths, rec.Tallies = k.Fired, k.Paths, r.tallies
	rec.Taken, rec.RoundsEnd, rec.CalmWork = converted[Switch](k.Switches), r.roundsEnd, r.calmWork
	rec.LastError, rec.Strays, rec.Survey = r.lastError, r.network.Strays, k.Survey()
	rec.Unserved = r.holds == 0 && r.calm && r.calmWork == 0 && !r.deadlocked
	if laggard := r.laggard(); laggard != "" {
		rec.Stuck = fmt.Sprintf("%s is stuck: its handler has not returned, and callers have waited for %v, with no fault in effect, "+
			"for a lock that is still held. Look for locks taken in opposite orders, or a holder that blocks", laggard, r.patience())
	}
}
