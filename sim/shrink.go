package sim

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/seededruntime"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/bubble"
)

// shrinkBudget bounds the search in events, not in time, so that it ends in the same place on every machine.
const (
	shrinkBudget = 300_000
	runOverhead  = 200 // what starting a run costs, in events

	// Most edits make a large run another run altogether, so its events count for more.
	largeRun       = 200 // acquisitions
	largeRunWeight = 3
)

// Shrink looks for the smallest scenario and plan that violate p as found does: with the same
// status, for the same cause. It drops faults, clients, threads and rounds, and shortens times,
// until nothing more can go. On the seeded runtime it leaves only the switches that are needed. The result is traced.
func (s Scenario) Shrink(t *testing.T, found Result, p model.Property) (Scenario, Result, error) {
	return s.answer(t, func(call testCall) (Scenario, Result, error) { return s.shrink(call, found, p) })
}

func (s Scenario) shrink(call testCall, found Result, p model.Property) (Scenario, Result, error) {
	s, err := s.Resolve()
	if err != nil {
		return s, found, err
	}
	search := shrinker{call: call, seed: found.Seed, verdict: found.Verdicts.Of(p)}
	if len(search.verdict.Violations) == 0 {
		return s, found, fmt.Errorf("seed %d does not violate %s", found.Seed, p)
	}
	s.Hold, s.Think = found.Hold, found.Think
	search.best = candidate{s, found.Faults, found.Switches}
	if seededruntime.Active() {
		search.dropSwitches()
	}
	search.descend()
	if seededruntime.Active() && search.pruneSwitches() {
		search.descend()
	}
	best := search.best
	run, err := best.play(call, Trial{Seed: found.Seed, Faults: best.plan, Switches: best.switches, Trace: true})
	return best.Scenario, run.Result, err
}

type shrinker struct {
	call    testCall
	seed    uint64
	verdict model.Verdict
	best    candidate
	taken   []Switch // in the run of best
	spent   int
}

// adopts makes c the best, if it fails in the same way.
func (s *shrinker) adopts(c candidate) bool {
	if s.spent > shrinkBudget {
		return false
	}
	run, err := c.play(s.call, Trial{Seed: s.seed, Faults: c.plan, Switches: c.switches})
	cost := runOverhead + len(run.History.Events)
	if c.large() {
		cost *= largeRunWeight
	}
	s.spent += cost
	if _, hung := errors.AsType[bubble.Hang](err); hung { // each takes seconds, and may spoil the runs after it
		s.spent = shrinkBudget + 1
	}
	want := s.verdict
	v := run.Verdicts.Of(want.Property)
	if err != nil || v.Status != want.Status || v.Violations[0].Cause != want.Violations[0].Cause || want.Property == model.Data && complaint(v) != complaint(want) {
		return false
	}
	s.best, s.taken = c, run.Taken
	return true
}

func (s *shrinker) descend() {
	steps := []func(candidate) iter.Seq[candidate]{
		candidate.fewerFaults, candidate.smallerCrowds, candidate.plainerFaults, candidate.shorterTimes, candidate.fewerSwitches,
	}
	if s.best.large() { // a smaller crowd is cheap to try, and makes every later try cheap
		steps[0], steps[1] = steps[1], steps[0]
	}
	for shrunk := true; shrunk; {
		shrunk = false
		for _, step := range steps {
			for again := true; again; {
				again = false
				for c := range step(s.best) {
					if s.adopts(c) {
						again, shrunk = true, true
						break
					}
				}
			}
		}
	}
}

var digits = regexp.MustCompile(`[0-9]+`)

// complaint tells apart breaches that were traced to no hold: a smaller run may make another invariant false.
func complaint(v model.Verdict) string {
	if len(v.Violations[0].Holds) > 0 {
		return ""
	}
	return digits.ReplaceAllString(v.Violations[0].Text, "")
}

type candidate struct {
	Scenario
	plan     faults.Plan
	switches []Switch
}

func (c candidate) large() bool { return c.acquisitions() > largeRun }

func (c candidate) edited(edit func(*candidate)) candidate {
	c.plan = append(faults.Plan{}, c.plan...)
	edit(&c)
	return c
}

func (c candidate) fewerFaults() iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		for i := range c.plan {
			if len(c.plan) > 2 && !yield(c.edited(func(e *candidate) { e.plan = faults.Plan{c.plan[i]} })) {
				return
			}
		}
		for i := range c.plan {
			if !c.edited(func(e *candidate) { e.plan = slices.Delete(e.plan, i, i+1) }).retimed(yield) {
				return
			}
		}
	}
}

// retimed yields c, and then c with its faults at earlier moments: a smaller run reaches each moment less often.
func (c candidate) retimed(yield func(candidate) bool) bool {
	if !yield(c) {
		return false
	}
	for nth := 1; nth <= 4 && slices.ContainsFunc(c.plan, func(f faults.Fault) bool { return f.Nth > nth }); nth++ {
		if !yield(c.edited(func(e *candidate) {
			for i := range e.plan {
				e.plan[i].Nth = min(e.plan[i].Nth, nth)
			}
		})) {
			return false
		}
	}
	return true
}

func (c candidate) smallerCrowds() iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		for _, size := range []func(*candidate) *int{
			func(e *candidate) *int { return &e.Threads },
			func(e *candidate) *int { return &e.Rounds },
			func(e *candidate) *int { return &e.Clients },
		} {
			now, tries := *size(&c), []int{1, 2}
			for n := 4; c.large() && n <= now/4; n *= 2 {
				tries = append(tries, n)
			}
			for _, smaller := range slices.Compact(append(tries, now/2, now-1)) {
				if smaller < 1 || smaller >= now {
					continue
				}
				if !c.edited(func(e *candidate) {
					*size(e) = smaller
					for i := range e.plan {
						e.plan[i].Client, e.plan[i].By = min(e.plan[i].Client, e.Clients), min(e.plan[i].By, e.Clients)
					}
				}).retimed(yield) {
					return
				}
			}
		}
	}
}

func (c candidate) plainerFaults() iter.Seq[candidate] {
	return c.eachFault(
		func(f *faults.Fault) { f.Nth = min(f.Nth, 1) },
		func(f *faults.Fault) { f.Step = 0 },
		func(f *faults.Fault) { f.By = 0 },
		func(f *faults.Fault) { f.Client = 0 },
		func(f *faults.Fault) { f.Server = 0 },
		func(f *faults.Fault) { f.OneWay = "" },
		func(f *faults.Fault) { f.At = 0 },
		func(f *faults.Fault) { f.Notify = 0 },
		func(f *faults.Fault) { f.Linger = false },
		func(f *faults.Fault) { f.Key = 0 },
	)
}

// quickestFailover keeps a shrunk case believable: no Sentinel promotes a replica in a millisecond.
const quickestFailover = time.Second

// shortestDetect keeps a failover that waited out the scenario's time-out from becoming a planned one.
func (c candidate) shortestDetect(f faults.Fault) time.Duration {
	if f.Detect < c.FailoverTimeout {
		return quickestFailover
	}
	return max(quickestFailover, c.FailoverTimeout)
}

func shortestLength(f faults.Fault) time.Duration {
	if f.Kind == faults.Restart {
		return quickestFailover / 10
	}
	return 2 * f.Detect
}

func (c candidate) shorterTimes() iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		for _, part := range []time.Duration{100, 2} {
			shorten := func(d *time.Duration) {
				if d.Abs() > 10*time.Millisecond {
					*d = roundOff(*d / part)
				}
			}
			shortenTo := func(d *time.Duration, floor time.Duration) {
				if *d > floor {
					shorten(d)
					*d = max(*d, floor)
				}
			}
			for _, e := range []candidate{
				c.edited(func(e *candidate) { shorten(&e.Think); e.Think = max(e.Think, 1) }),
				c.edited(func(e *candidate) { shorten(&e.Hold); e.Hold = max(e.Hold, 1) }),
			} {
				if (e.Think < c.Think || e.Hold < c.Hold) && !yield(e) {
					return
				}
			}
			for e := range c.eachFault(
				func(f *faults.Fault) { shortenTo(&f.Length, shortestLength(*f)) },
				func(f *faults.Fault) { shorten(&f.At) },
				func(f *faults.Fault) { shortenTo(&f.Detect, c.shortestDetect(*f)) },
				func(f *faults.Fault) { shorten(&f.Notify) },
				func(f *faults.Fault) { shorten(&f.Shift) },
			) {
				if !yield(e) {
					return
				}
			}
		}
	}
}

// roundOff keeps about two digits of a duration, for people.
func roundOff(d time.Duration) time.Duration {
	unit := 100 * time.Microsecond
	for d.Abs() >= 100*unit {
		unit *= 10
	}
	return d.Truncate(unit)
}

// eachFault yields c with one edit made to one fault, wherever that changes it.
func (c candidate) eachFault(edits ...func(*faults.Fault)) iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		for i := range c.plan {
			for _, edit := range edits {
				if e := c.edited(func(e *candidate) { edit(&e.plan[i]) }); e.plan[i] != c.plan[i] && !yield(e) {
					return
				}
			}
		}
	}
}
