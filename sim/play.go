package sim

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/dice"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/bubble"
	"github.com/locksim/locksim/sim/internal/kernel"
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
	leak, err := bubble.Run(t, trial.Seed, func(progress *atomic.Int64) bool {
		run = newRun(s, trial.Faults, kernel.New(trial.Seed, trial.Trace, progress))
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

// setup says which rules apply to the scenario's runs.
func (s Scenario) setup() model.Setup {
	_, replicas := s.Topology.size()
	setup := model.Setup{
		Lock: s.Lock.Name, Lease: s.Lease,
		Reentrant: s.Lock.Reentrant, Renews: s.Lock.Renews, Tokens: s.Lock.Tokens, Fair: s.Lock.Fair,
		ServerFacts: s.Lock.hasServer(), FullAcks: s.Acks > 0 && s.Acks == replicas,
		Complete: true, Grace: s.Lock.Grace, RidesOut: s.Lock.RidesOut,
	}
	if s.Topology == Quorum {
		setup.Quorum = 2
	}
	return setup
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

// Repeat makes the run behind first again. If anything differs, the error names the first event that did.
func (s Scenario) Repeat(t *testing.T, first Result) error {
	trial := Trial{Seed: first.Seed, Faults: first.Faults}
	second, err := s.Play(t, trial)
	if err != nil || second.Digest == first.Digest {
		return err
	}
	// Messages show a difference sooner than calls do, but only traced runs have them.
	trial.Trace = true
	where := ""
	if traced, err := s.Play(t, trial); err == nil {
		for range 8 {
			if again, err := s.Play(t, trial); err == nil && again.Digest != traced.Digest {
				where = firstDifference(traced.History.Events, again.History.Events)
				break
			}
		}
	}
	where = cmp.Or(where, firstDifference(withoutMessages(first.History.Events), second.History.Events), "only the bytes of a message differed")
	return fmt.Errorf("seed %d did not repeat: %s\nThe usual causes are state kept between runs, math/rand/v2, I/O in map order, a select with two ready cases, and goroutines that race for shared state or random numbers", first.Seed, where)
}

func withoutMessages(events []model.Event) []model.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e model.Event) bool { return e.Kind == model.Message })
}

func firstDifference(a, b []model.Event) string {
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return fmt.Sprintf("event %d was\n\t%s\nand then\n\t%s", i+1, describe(a[i]), describe(b[i]))
		}
	}
	return ""
}

func describe(e model.Event) string {
	text := fmt.Sprintf("at %v, %s", e.At, e.Kind)
	for _, field := range [][2]string{{"client", e.Client}, {"server", e.Node}, {"name", e.Name}, {"result", string(e.Result)}, {"cause", e.Cause}, {"text", e.Text}} {
		if field[1] != "" {
			text += fmt.Sprintf(", %s %q", field[0], field[1])
		}
	}
	return text + fmt.Sprintf(", hold %d, token %d, value %d", e.Hold, e.Token, e.Value)
}
