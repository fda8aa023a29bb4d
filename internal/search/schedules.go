package search

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/explored"
	"github.com/locksim/locksim/internal/survey"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
)

// candidates is how many seeds the schedules are chosen from.
const candidates = 200

// candidate is a seed's run without faults.
type candidate struct {
	explored.Schedule
	traits    []string      // its ways of locking, and its hold times
	first     time.Duration // hold
	contended bool
	harms     []string // those that it violates, with their statuses
	digest    uint64
}

// Choice asks for the Count seeds whose runs differ most in their hold times and ways of locking.
type Choice struct {
	Count int
	Among []uint64 // nil for the first seeds
}

func (c Choice) choose(space Space, play Player, done *Done) error {
	seeds := slices.Sorted(slices.Values(c.Among))
	for seed := uint64(1); c.Among == nil && seed <= candidates; seed++ {
		seeds = append(seeds, seed)
	}
	var left []candidate
	for _, seed := range seeds {
		run, err := play(Trial{Seed: seed, Faults: faults.Plan{}, Aside: true})
		if err != nil {
			return err
		}
		left = append(left, describe(seed, run, space))
	}
	var counted []candidate
	covered := map[string]int{}
	for range c.Count {
		best := slices.MinFunc(left, func(a, b candidate) int {
			return cmp.Or(cmp.Compare(b.worth(covered, space.Lease), a.worth(covered, space.Lease)), cmp.Compare(a.Hold, b.Hold))
		})
		left = slices.DeleteFunc(left, func(c candidate) bool { return c.Seed == best.Seed })
		for _, trait := range best.traits {
			covered[trait]++
		}
		done.Found.Schedules = append(done.Found.Schedules, best.Schedule)
		done.Deeper = append(done.Deeper, Prefix{Seed: best.Seed, Faults: faults.Plan{}, Digest: best.digest})
		counted = append(counted, best)
	}
	// A violation that has been seen must not go untold.
	for _, c := range left {
		told := func(harm string) bool {
			return slices.ContainsFunc(counted, func(o candidate) bool { return slices.Contains(o.harms, harm) })
		}
		if slices.ContainsFunc(c.harms, func(harm string) bool { return !told(harm) }) {
			counted = append(counted, c)
		}
	}
	for _, c := range counted {
		plan := Prefix{Seed: c.Seed, Faults: faults.Plan{}}
		run, err := play(Trial{Seed: plan.Seed, Faults: plan.Faults})
		if err != nil {
			return err
		}
		done.note(plan, run)
		if lost := slices.IndexFunc(c.harms, func(harm string) bool { return !slices.Contains(harmsOf(run), harm) }); lost >= 0 {
			return fmt.Errorf("seed %d has %s with no fault, but only while its workload expects one: sweep this scenario", c.Seed, c.harms[lost])
		}
	}
	done.Families = space.families()
	return nil
}

// The traits of hold times, which count before any way of locking. They are of the first hold, for which the others wait.
const (
	brief    = "over before a renewal"
	renewed  = "renewed"
	fixed    = "on a fixed lease"
	outlasts = "as long as its lease"
	// A caller that a fault lets in early has time to do its work, which no run without faults shows.
	allInTime = "every hold ends within a lease"
	// Only then does a caller that never waits meet what a finished holder left behind, such as a marker.
	inTurn = "just over when a second client asks"
)

// worth is highest for a run whose callers contend, and whose traits are the rarest among those chosen.
func (c candidate) worth(covered map[string]int, lease time.Duration) int {
	const unit = 1 << 10
	// Points and long holds multiply the cost of the search. But in a hold of under a second, a waiter may not even poll.
	worth := -c.Points*unit/5 - int(time.Duration(c.Hold)*2*unit/lease) + int(min(c.first, time.Second)*128*unit/time.Second)
	for _, trait := range c.traits {
		weight := 64 * unit
		if slices.Contains(c.Ways, trait) {
			weight = 2 * unit
		} else if trait == inTurn { // it makes up for the short hold
			weight = 192 * unit
		}
		worth += weight >> (2 * covered[trait])
	}
	if c.contended {
		worth += 1000 * unit
	}
	return worth
}

func harmsOf(run Run) (harms []string) {
	for _, v := range run.Verdicts {
		if len(v.Violations) > 0 {
			harms = append(harms, string(v.Property)+" "+string(v.Status))
		}
	}
	return harms
}

func describe(seed uint64, run Run, space Space) candidate {
	points, repeats := pointsOf(run.Survey)
	c := candidate{
		Schedule: explored.Schedule{
			Seed: seed, Hold: textual.Duration(run.Hold), Holds: []textual.Duration{}, Ways: ways(run.Events),
			Points: len(points), Repeats: repeats, Longest: textual.Duration(space.longest()),
		},
		digest: run.Digest, harms: harmsOf(run), contended: run.Verdicts.Of(model.Exclusion).Exercised,
	}
	c.traits = slices.Clone(c.Ways)
	holds := holdsOf(run.Events, space.Lease)
	for _, h := range holds {
		c.Holds = append(c.Holds, textual.Duration(h.length.Round(time.Millisecond)))
	}
	first := append(holds, hold{lease: space.Lease})[0]
	c.first = first.length
	second := secondAsker(run.Survey.Steps)
	renews := slices.ContainsFunc(run.Survey.Steps, func(s survey.Step) bool { return s.Moment == faults.RenewalSent })
	for trait, has := range map[string]bool{
		brief:     first.length < first.lease/3,
		allInTime: run.Hold < space.Lease*9/10,
		fixed:     first.fixed,
		inTurn:    len(holds) > 0 && first.end < second && second < first.end+time.Second,
		renewed:   renews,
		outlasts:  first.length >= first.lease*31/30 || !renews && first.length >= first.lease*99/100-settle*2, // without renewal, the lock ends it just before
	} {
		if has {
			c.traits = append(c.traits, trait)
		}
	}
	return c
}

// secondAsker returns when the lock's servers first hear from a second client, or 0.
func secondAsker(steps []survey.Step) time.Duration {
	first := 0
	for _, step := range steps {
		if !step.Lock {
			continue
		}
		if first = cmp.Or(first, step.Client); step.Client != first {
			return step.At
		}
	}
	return 0
}
