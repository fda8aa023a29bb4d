package search

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/explored"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
)

// candidates is how many seeds the schedules are chosen from.
const candidates = 200

// candidate is a seed's run without faults.
type candidate struct {
	explored.Schedule
	traits    []string // its ways of locking, and the class of its longest hold
	contended bool
}

// chooseSchedules picks the seeds whose runs differ most in their hold times and ways of locking.
func chooseSchedules(n int, space Space, play Player, done *Done) error {
	var left []candidate
	for seed := range uint64(candidates) {
		run, err := play(Trial{Seed: seed + 1, Faults: faults.Plan{}, Aside: true})
		if err != nil {
			return err
		}
		left = append(left, describe(seed+1, run, space))
	}
	covered := map[string]int{}
	for range n {
		best := slices.MinFunc(left, func(a, b candidate) int {
			return cmp.Or(cmp.Compare(b.worth(covered), a.worth(covered)), cmp.Compare(a.Points, b.Points), cmp.Compare(a.Hold, b.Hold))
		})
		left = slices.DeleteFunc(left, func(c candidate) bool { return c.Seed == best.Seed })
		for _, trait := range best.traits {
			covered[trait]++
		}
		done.Found.Schedules = append(done.Found.Schedules, best.Schedule)
	}
	for _, s := range done.Found.Schedules {
		prefix := Prefix{Seed: s.Seed, Faults: faults.Plan{}}
		run, err := play(Trial{Seed: s.Seed, Faults: prefix.Faults})
		if err != nil {
			return err
		}
		prefix.Digest = run.Digest
		done.note(prefix, run)
		done.Deeper = append(done.Deeper, prefix)
	}
	done.Variants = space.variants()
	return nil
}

// The classes of hold time.
const (
	brief    = "brief"
	renewing = "long enough to be renewed"
	outlasts = "as long as its lease"
)

// worth is highest for a run whose callers contend and whose traits are the rarest among those chosen. Hold times count most.
func (c candidate) worth(covered map[string]int) (worth int) {
	for _, trait := range c.traits {
		weight := 1 << 20
		if trait == brief || trait == renewing || trait == outlasts {
			weight *= 4
		}
		worth += weight >> (2 * covered[trait])
	}
	if c.contended {
		worth += 1 << 26
	}
	return worth
}

func describe(seed uint64, run Run, space Space) candidate {
	points, repeats := pointsOf(run.Survey)
	c := candidate{
		Schedule: explored.Schedule{
			Seed: seed, Hold: textual.Duration(run.Hold), Holds: []textual.Duration{}, Ways: ways(run.Events),
			Points: len(points), Repeats: repeats, Longest: textual.Duration(space.longest()),
		},
		contended: slices.ContainsFunc(run.Verdicts, func(v model.Verdict) bool { return v.Property == model.Exclusion && v.Exercised }),
	}
	class, longest := brief, time.Duration(0)
	for _, h := range holdsOf(run.Events, space.Lease) {
		c.Holds = append(c.Holds, textual.Duration(h.length.Round(time.Millisecond)))
		if h.length <= longest {
			continue
		}
		switch longest = h.length; {
		case h.length >= h.lease*49/50:
			class = outlasts
		case h.length >= space.Lease/2:
			class = renewing
		case h.length < space.Lease/30:
			class = "" // others have no time to arrive, or to poll
		default:
			class = brief
		}
	}
	if c.traits = slices.Clone(c.Ways); class != "" {
		c.traits = append(c.traits, class)
	}
	return c
}

type hold struct{ length, lease time.Duration }

// holdsOf returns the outermost critical sections or, for a handler with its own lock, the lives of its keys.
func holdsOf(events []model.Event, lease time.Duration) (holds []hold) {
	type key struct {
		hold int64
		name string
	}
	begins, ends := model.Stored, model.Removed
	if slices.ContainsFunc(events, func(e model.Event) bool { return e.Kind == model.Lock }) {
		begins, ends = model.Locked, model.Unlock
	}
	calls, began := map[int64]model.Event{}, map[key]time.Duration{}
	for _, e := range events {
		k := key{e.Hold, e.Name}
		switch at, open := began[k]; {
		case e.Kind == model.Lock:
			calls[e.Hold] = e
		case e.Kind == begins && calls[e.Hold].Parent == 0:
			began[k] = e.At
		case e.Kind == ends && open:
			holds = append(holds, hold{e.At - at, cmp.Or(calls[e.Hold].Lease, lease)})
			delete(began, k)
		}
	}
	return holds
}

// ways names the ways of locking that a run has.
func ways(events []model.Event) []string {
	seen := map[string]bool{}
	calls := map[int64]model.Event{}
	for _, e := range events {
		call := calls[e.Hold]
		switch {
		case e.Kind == model.Lock:
			calls[e.Hold] = e
		case e.Kind == model.GiveUp:
			seen["giving up"] = true
		case e.Kind == model.Act:
			seen[string(e.Action)] = true
		case e.Kind != model.Locked:
		case call.Parent != 0:
			seen["re-entry"] = true
		case call.Try:
			seen["a try"] = true
		case call.Lease != 0:
			seen["a fixed lease"] = true
		case call.Mode == model.ReadMode:
			seen["reading"] = true
		case e.Result == model.OK:
			seen["a plain lock"] = true
		}
	}
	return append([]string{}, slices.Sorted(maps.Keys(seen))...)
}
