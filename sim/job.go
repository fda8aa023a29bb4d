package sim

import (
	"fmt"
	"testing"

	"github.com/locksim/locksim/internal/search"
)

func init() { search.Simulator = Scenario.runForWorker }

func (s Scenario) runForWorker(t *testing.T, job search.Job, count func(Result) (twice bool)) (search.Done, error) {
	call, _ := s.enter(t)
	return s.runJob(call, job, func(trial Trial, v variation) (recording, error) {
		run, err := s.playChecked(call, trial, v, func(run recording) (bool, error) { return count(run.Result), nil })
		if err != nil && trial.Faults != nil {
			err = fmt.Errorf("with the faults %s: %w", search.PlanText(trial.Faults), err)
		}
		return run, err
	})
}

// runJob is the loop of every sweep and search, in go test and in simrun. play makes the runs that count.
func (s Scenario) runJob(call testCall, job search.Job, play func(Trial, variation) (recording, error)) (search.Done, error) {
	return job.Do(s.searchSpace(), func(wanted search.Trial) (search.Run, error) {
		trial, v := Trial{Seed: wanted.Seed, Faults: wanted.Faults}, variation{Survey: wanted.Faults != nil, Disturbed: wanted.Aside}
		var run recording
		var err error
		if wanted.Aside {
			run, err = s.playVaried(call, trial, v)
		} else {
			run, err = play(trial, v)
		}
		return search.Run{Digest: run.Digest, Hold: run.Hold, Events: run.History.Events, Verdicts: run.Verdicts, Survey: run.Survey}, err
	})
}

// playChecked makes a run and shows it to look, which says whether to see that it repeats.
func (s Scenario) playChecked(call testCall, trial Trial, v variation, look func(recording) (twice bool, err error)) (recording, error) {
	run, err := s.playVaried(call, trial, v)
	if err != nil {
		return run, err
	}
	twice, err := look(run)
	if twice && err == nil {
		err = s.repeat(call, run.Result)
	}
	return run, err
}

func (s Scenario) searchSpace() search.Space {
	b := s.Topology.backEnd()
	space := search.Space{Space: s.space(), Shards: 1, Persist: s.Persist != PersistAny || b.KeepsAll}
	if s.Topology == Cluster {
		space.Shards = b.Servers
	}
	return space
}
