package sweep

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
	"github.com/locksim/locksim/cmd/simrun/internal/rerun"
	"github.com/locksim/locksim/cmd/simrun/internal/worker"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

// Lab follows up a sweep: it runs the reported seeds again, shrinks them and tries remedies.
type Lab struct {
	Pool    *worker.Pool
	Catalog catalog.Catalog
	Rerun   rerun.Commands
}

// Command returns a command to paste that runs s with some more flags.
func (l Lab) Command(s sim.Settings, more ...string) string {
	return l.Rerun.Command(append(l.Catalog.Flags(s), more...)...)
}

// Recheck runs each reported seed again, and records in sum those that do not repeat.
// It returns the other runs by seed, traced unless brief, and how many were not in the sample already.
func (l Lab) Recheck(ctx context.Context, sum *reports.Summary, brief bool) (runs map[uint64]sim.Result, unsampled int, err error) {
	var reported []reports.Tally
	for _, p := range model.Properties() {
		t := sum.Properties[p]
		if t.FirstSeed != nil && !slices.ContainsFunc(reported, func(o reports.Tally) bool { return *o.FirstSeed == *t.FirstSeed }) {
			reported = append(reported, t)
		}
	}
	answers := make([]worker.Answer, len(reported))
	var group errgroup.Group
	for i, t := range reported {
		group.Go(func() (err error) {
			job := worker.Job{Scenario: *sum.Scenario, Trial: sim.Trial{Seed: *t.FirstSeed, Trace: !brief}, Brief: brief}
			if answers[i], err = l.Pool.Try(ctx, job); answers[i].Run == nil || reports.Digest(answers[i].Run.Digest) == t.FirstDigest {
				return err
			}
			job.Repeat = true // which names the first event that differs
			if answers[i], err = l.Pool.Try(ctx, job); err == nil && answers[i].Trouble == "" {
				answers[i].Trouble = fmt.Sprintf("the run did not repeat: its digest was %v, then %v", t.FirstDigest, reports.Digest(answers[i].Run.Digest))
			}
			return err
		})
	}
	err = group.Wait()
	runs = map[uint64]sim.Result{}
	for i, answer := range answers {
		seed := *reported[i].FirstSeed
		if answer.Trouble != "" {
			sum.AddTrouble(seed, answer.Trouble)
		} else if answer.Run != nil {
			runs[seed] = *answer.Run
		}
		if answer.Run != nil && !sum.Samples(seed) {
			unsampled++
		}
	}
	return runs, unsampled, err
}

// Findings returns a finding for each violated property whose first seed is among the runs.
func (l Lab) Findings(s sim.Scenario, sum reports.Summary, runs map[uint64]sim.Result) []reports.Finding {
	var findings []reports.Finding
	for _, p := range sum.Violated() {
		if run, ok := runs[*sum.Properties[p].FirstSeed]; ok {
			f := l.Finding(s, run, p, "cases/"+string(p)+".json")
			if len(sum.Seeds) > 0 {
				f.Command = l.Command(s.Settings(), "-seed", fmt.Sprint(run.Seed))
			}
			findings = append(findings, f)
		}
	}
	return findings
}

// Finding shows a violation of p by a run, whose case goes in file.
func (l Lab) Finding(s sim.Scenario, run sim.Result, p model.Property, file string) reports.Finding {
	saved := s.Case(run, p)
	return reports.Finding{Property: p, Status: saved.Status, Case: &saved, Run: run, File: file, Replay: l.Rerun.Replay(file)}
}

// Shrink replaces the finding's case and run by the smallest that show the same. If that fails, the finding stays as it is.
func (l Lab) Shrink(ctx context.Context, f *reports.Finding) error {
	answer, err := l.Pool.Try(ctx, worker.Job{Scenario: f.Case.Scenario, Trial: f.Case.Trial(), Shrink: f.Property})
	if err != nil {
		return err
	}
	if answer.Trouble != "" {
		return fmt.Errorf("a smaller form of seed %d failed: %s", f.Case.Seed, answer.Trouble)
	}
	smallest, err := l.Catalog.Resolve(answer.Scenario)
	if err != nil {
		return err
	}
	saved := smallest.Case(*answer.Run, f.Property)
	f.Case, f.Run = &saved, *answer.Run
	return nil
}

// ShrinkAll shrinks the findings side by side, and returns a note on each that it could not.
func (l Lab) ShrinkAll(ctx context.Context, findings []reports.Finding) []string {
	notes := make([]string, len(findings))
	var group sync.WaitGroup
	for i := range findings {
		group.Go(func() {
			if err := l.Shrink(ctx, &findings[i]); err != nil && ctx.Err() == nil {
				notes[i] = fmt.Sprintf("The case for %s is not shrunk: %v", findings[i].Property, err)
			}
		})
	}
	group.Wait()
	return slices.DeleteFunc(notes, func(note string) bool { return note == "" })
}
