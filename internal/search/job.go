// Package search decides which runs to make: a span of seeds, or every plan of up to so many faults.
// It makes none itself. simrun's workers and go test both give its jobs a [Player].
package search

import (
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/explored"
	"github.com/locksim/locksim/internal/survey"
	"github.com/locksim/locksim/model"
)

// Job is some runs for one process to make. One of its fields is set.
type Job struct {
	Seeds     *Seeds
	Schedules *Choice
	Branch    *Branch
}

// Seeds are First, First+Step and so on, up to Last. Each runs with the plan that it draws.
type Seeds struct{ First, Last, Step uint64 }

// Done is what came of a job, as far as it got.
type Done struct {
	Seed uint64 // of its latest run

	Found    explored.Explored
	Deeper   []Prefix // the plans that one more fault can be added to
	Families []Family // what to try at each point; from a job that chose schedules
}

// Trial is a run to make.
type Trial struct {
	Seed   uint64
	Faults faults.Plan // nil for the seed's own, in which case nothing is surveyed
	// Aside marks a run that only shows where faults can strike. It belongs in no summary,
	// and its workload acts as it does when faults are planned.
	Aside bool
}

// Run is what a job needs to know of a run.
type Run struct {
	Digest   uint64
	Hold     time.Duration
	Events   []model.Event
	Verdicts model.Verdicts
	Survey   *survey.Survey
}

// Player makes a run. An error ends the job.
type Player func(Trial) (Run, error)

// Do makes the job's runs, in a scenario that space describes.
func (j Job) Do(space Space, play Player) (Done, error) {
	var done Done
	noted := func(trial Trial) (Run, error) {
		done.Seed = trial.Seed
		return play(trial)
	}
	var err error
	switch {
	case j.Seeds != nil:
		err = j.Seeds.sweep(noted)
	case j.Branch != nil:
		err = j.Branch.walk(space, noted, &done)
	default:
		err = j.Schedules.choose(space, noted, &done)
	}
	return done, err
}

func (s Seeds) sweep(play Player) error {
	for seed := s.First; ; seed += s.Step {
		if _, err := play(Trial{Seed: seed}); err != nil || seed == s.Last {
			return err
		}
	}
}
