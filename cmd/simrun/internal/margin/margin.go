// Package margin searches for the shortest fault that violates each property.
package margin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/locksim/locksim/cmd/simrun/internal/sweep"
	"github.com/locksim/locksim/cmd/simrun/internal/worker"
	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

// Kinds are the faults that have a length worth searching for.
func Kinds() []faults.Kind {
	return []faults.Kind{faults.Pause, faults.Partition, faults.Delay, faults.Clock}
}

// Search tries one fault in each of a number of seeds, and shortens those that do harm.
type Search struct {
	Lab      sweep.Lab
	Scenario sim.Scenario
	Kinds    []faults.Kind
	Seeds    int // for each kind

	// Progress, if set, is called after each seed, by any goroutine.
	Progress func()
}

// Margin is the shortest fault of a kind that was found to violate a property.
type Margin struct {
	Kind     faults.Kind
	Property model.Property
	Length   time.Duration // zero if the run violates it with no fault at all
	Case     *sim.Case     // nil if nothing violated it
	// Exercised is true if the property held in a run in which callers contended and the longest fault took effect.
	Exercised bool
}

// Outcome is what a search found.
type Outcome struct {
	Margins  []Margin            // by kind, then property
	Tried    map[faults.Kind]int // the seeds that were searched to the end
	Troubles []string            // runs that hung, crashed, timed out or did not repeat
}

// Longest is the longest fault tried: four leases.
func (s Search) Longest() time.Duration { return 1200 * s.Step() }

// Step is the precision of the search: 100 ms for a lease of 30 s.
func (s Search) Step() time.Duration {
	return max(s.Scenario.Lease/300, time.Microsecond).Round(time.Microsecond)
}

// Run searches. If ctx ends, the outcome has the shortest faults so far.
func (s Search) Run(ctx context.Context) (Outcome, error) {
	hunts := make([]hunt, len(s.Kinds))
	var group errgroup.Group
	for i, kind := range s.Kinds {
		hunts[i].Search = s
		for _, p := range model.Properties() {
			if s.Scenario.Applies(p) {
				hunts[i].Margins = append(hunts[i].Margins, Margin{Kind: kind, Property: p})
			}
		}
		group.Go(func() error { return hunts[i].run(ctx, kind) })
	}
	err := group.Wait()
	all := Outcome{Tried: map[faults.Kind]int{}}
	for i, h := range hunts {
		all.Tried[s.Kinds[i]] = h.tried
		all.Margins, all.Troubles = append(all.Margins, h.Margins...), append(all.Troubles, h.Troubles...)
	}
	return all, err
}

// hunt is the search for one kind. It takes its seeds in order, so its outcome does not depend on the workers.
type hunt struct {
	Search
	Outcome
	tried int
}

const maxTroubles = 5

func (h *hunt) run(ctx context.Context, kind faults.Kind) error {
	for seed := uint64(1); seed <= uint64(h.Seeds) && len(h.Troubles) < maxTroubles; seed++ {
		p := probe{hunt: h, seed: seed, fault: strike(kind, seed, h.Scenario.Lease, h.Step()), runs: map[int]sim.Result{}}
		if h.Scenario.Admits(p.plan(1)) == nil {
			for i := range h.Margins {
				if err := p.improve(ctx, &h.Margins[i]); err != nil {
					return err
				}
			}
			p.count()
		}
		if h.Progress != nil {
			h.Progress()
		}
	}
	return nil
}

// strike picks where a seed's fault lands. The seeds go through every moment, mode and offset in turn.
func strike(kind faults.Kind, seed uint64, lease, step time.Duration) faults.Fault {
	pick := func(n int) int {
		i := seed % uint64(n)
		seed /= uint64(n)
		return int(i)
	}
	type when struct {
		moment faults.Moment
		after  time.Duration
	}
	// A holder has least time left just before its next renewal, which by custom comes a third of the way through.
	times := []when{{faults.Holding, lease/3 - step/2}, {faults.Renewed, lease/3 - step/2}, {faults.Read, lease/3 - step/2}}
	for _, moment := range faults.Moments() {
		times = append(times, when{moment, 0})
	}
	at := times[pick(len(times))]
	f := faults.Fault{Kind: kind, Moment: at.moment, At: at.after}
	if modes := kind.Modes(); kind != faults.Clock && modes != nil {
		f.Mode = modes[pick(len(modes))]
	}
	if kind == faults.Clock {
		f.Shift = []time.Duration{1, 1, -1}[pick(3)] // only the direction, so far
	}
	f.Nth = 1 + pick(3)
	return f
}

// probe runs one seed's fault at various lengths, counted in steps.
type probe struct {
	*hunt
	seed  uint64
	fault faults.Fault
	runs  map[int]sim.Result
}

func (p probe) plan(steps int) faults.Plan {
	if steps == 0 {
		return faults.Plan{}
	}
	f, length := p.fault, time.Duration(steps)*p.Step()
	if f.Kind == faults.Clock {
		f.Shift *= length
	} else {
		f.Length = length
	}
	return faults.Plan{f}
}

// count adds a finished seed to the evidence, unless it was in trouble.
func (p probe) count() {
	for _, run := range p.runs {
		if run.Verdicts == nil {
			return
		}
	}
	p.tried++
	for _, v := range p.runs[int(p.Longest()/p.Step())].Verdicts {
		for i, m := range p.Margins {
			p.Margins[i].Exercised = m.Exercised || m.Property == v.Property && v.Status == model.Held
		}
	}
}

// improve lowers m, if this seed violates its property with a shorter fault.
func (p probe) improve(ctx context.Context, m *Margin) error {
	enough := int(p.Longest() / p.Step())
	if m.Case != nil {
		enough = int(m.Length/p.Step()) - 1
	}
	if enough < 0 {
		return nil
	}
	if violates, err := p.violates(ctx, enough, m.Property); !violates {
		return err
	}
	for tooShort, try := -1, 0; enough-tooShort > 1; try = (tooShort + enough) / 2 {
		violates, err := p.violates(ctx, try, m.Property)
		switch {
		case err != nil:
			return err
		case violates:
			enough = try
		default:
			tooShort = try
		}
	}
	again, err := p.play(ctx, enough, true)
	if err == nil && again.Digest == p.runs[enough].Digest {
		saved := p.Scenario.Case(again, m.Property)
		m.Length, m.Case = time.Duration(enough)*p.Step(), &saved
	} else if again.Faults != nil {
		p.trouble(enough, fmt.Sprintf("the run did not repeat: its digest was %v, then %v", reports.Digest(p.runs[enough].Digest), reports.Digest(again.Digest)))
	}
	return err
}

func (p probe) violates(ctx context.Context, steps int, property model.Property) (bool, error) {
	run, known := p.runs[steps]
	if !known {
		var err error
		if run, err = p.play(ctx, steps, false); err != nil {
			return false, err
		}
		p.runs[steps] = run
	}
	return len(run.Verdicts.Of(property).Violations) > 0, nil
}

// play returns an empty result for a run in trouble.
func (p probe) play(ctx context.Context, steps int, twice bool) (sim.Result, error) {
	job := worker.Job{Scenario: p.Scenario.Settings(), Trial: sim.Trial{Seed: p.seed, Faults: p.plan(steps)}, Repeat: twice, Brief: true}
	answer, err := p.Lab.Pool.Try(ctx, job)
	switch {
	case err != nil:
		return sim.Result{}, err
	case answer.Trouble != "":
		p.trouble(steps, answer.Trouble)
		return sim.Result{}, nil
	case slices.ContainsFunc(answer.Run.Verdicts, func(v model.Verdict) bool { return v.TimedOut }):
		p.trouble(steps, "a checker timed out")
	}
	return *answer.Run, nil
}

func (p probe) trouble(steps int, cause string) {
	p.Troubles = append(p.Troubles, fmt.Sprintf("Seed %d with a %s of %v: %s", p.seed, p.fault.Kind, time.Duration(steps)*p.Step(), cause))
}
