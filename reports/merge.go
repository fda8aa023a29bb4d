package reports

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/locksim/locksim/internal/explored"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

// MaxShards is the most parts that a sweep can be split into.
const MaxShards = 10_000

func (s Summary) validate() error {
	switch {
	case s.Scenario == nil:
		return errors.New("it has no scenario; only sweeps can be merged")
	case s.Runs < 0 || s.Untrusted < len(s.Troubles) || s.Rechecked < 0 || s.Rechecked > s.Runs:
		return errors.New("runs, rechecked and untrusted do not add up")
	case len(s.Waits) != len(waitBounds())+1:
		return fmt.Errorf("waits has %d counts, not %d", len(s.Waits), len(waitBounds())+1)
	case s.Shards != nil && (s.Shards.Of > MaxShards || len(s.Shards.Have) == 0 || slices.Min(s.Shards.Have) < 0 || slices.Max(s.Shards.Have) >= s.Shards.Of):
		return fmt.Errorf("shards: %v of %d is impossible", s.Shards.Have, s.Shards.Of)
	case len(s.Seeds) == 0 && s.Runs > 0 && s.Explored == nil:
		return errors.New("it has no seeds; only sweeps can be merged")
	}
	// The lock may be unknown to this build, so one that can do everything stands in for it.
	anyLock := sim.Lock{Name: s.Scenario.Lock, Topologies: sim.Topologies(), Tokens: true, Acks: true}
	if _, err := s.Scenario.Scenario(anyLock, sim.Workload{Start: func(*sim.Run) {}}).Resolve(); err != nil {
		return fmt.Errorf("scenario: %w", err)
	}
	var seeds uint64
	for i, span := range s.Seeds {
		if span.Step == 0 || span.Step > MaxShards || span.Last < span.First || (span.Last-span.First)%span.Step != 0 {
			return fmt.Errorf("seeds[%d]: %d to %d in steps of %d is impossible", i, span.First, span.Last, span.Step)
		}
		seeds += span.Len()
	}
	if s.Explored != nil {
		if err := s.validateSearch(); err != nil {
			return fmt.Errorf("explored: %w", err)
		}
	} else if seeds < uint64(s.Runs) || seeds > uint64(s.Runs+s.Untrusted) {
		return fmt.Errorf("it has %d runs of %d seeds", s.Runs, seeds)
	}
	for _, p := range slices.Concat(model.Properties(), slices.Sorted(maps.Keys(s.Properties)), s.Unjudged) {
		if err := s.validateTally(p); err != nil {
			return fmt.Errorf("properties: %w", err)
		}
	}
	return nil
}

func (s Summary) validateTally(p model.Property) error {
	t, present := s.Properties[p]
	violated := t.Status == model.Broken || t.Status == model.Limit
	switch {
	case !present:
		return fmt.Errorf("%s is missing", p)
	case min(t.Unexcused, t.Exercised, t.TimedOut) < 0 || t.Unexcused > t.Violations || max(t.Violations, t.Exercised, t.TimedOut) > s.Runs:
		return fmt.Errorf("%s: its counts do not add up", p)
	case gravity(t.Status) < 0 || violated != (t.Violations > 0) || (t.Status == model.Broken) != (t.Unexcused > 0):
		return fmt.Errorf("%s: status %q does not go with %d violations, %d of them unexcused", p, t.Status, t.Violations, t.Unexcused)
	case t.Status == model.Held && slices.Contains(s.Unjudged, p):
		return fmt.Errorf("%s: it is held, but unjudged", p)
	case t.rank() > 0 && t.FirstSeed == nil:
		return fmt.Errorf("%s: first_seed is missing", p)
	}
	return textual.OneOf("property", p, model.Properties())
}

// Merge joins summaries into the summary of one sweep over all their seeds. It refuses another
// scenario or build, and a seed counted twice. If shards are missing, or lack seeds that the others
// show to be in the sweep, the result is partial and names them.
// An interrupted summary gives way to a retry that has all its seeds and findings, but its troubles remain.
// Errors call parts[i] by names[i] or, past the end of names, by its number.
func Merge(parts []Summary, names []string) (Summary, error) {
	if len(parts) == 0 {
		return Summary{}, errors.New("there are no summaries to merge")
	}
	parts, names = slices.Clone(parts), slices.Clone(names)
	for i := range parts {
		if i == len(names) {
			names = append(names, fmt.Sprintf("summary %d", i+1))
		}
		parts[i] = parts[i].upgraded()
		if err := parts[i].validate(); err != nil {
			return Summary{}, fmt.Errorf("%s: %w", names[i], err)
		}
	}
	sum := emptySummary()
	sum.Build, sum.Scenario, sum.Recheck = parts[0].Build, parts[0].Scenario, parts[0].Recheck
	for _, kind := range sum.Scenario.Faults {
		sum.FaultsFired[kind] = 0
	}
	if search := parts[0].Explored; search != nil {
		sum.Explored = explored.New(search.Depth)
	}
	gone := retried(parts)
	for i, part := range parts {
		if err := sum.admit(part, names[0]); err != nil {
			return Summary{}, fmt.Errorf("%s: %w", names[i], err)
		}
		if gone[i] {
			sum.includeTroubles(part.Untrusted, part.Troubles)
			continue
		}
		for j, earlier := range parts[:i] {
			if seed, twice := sharedSeed(earlier.Seeds, part.Seeds); twice && !gone[j] {
				return Summary{}, fmt.Errorf("seed %d is counted twice: in %s and in %s", seed, names[j], names[i])
			}
			if part.Explored != nil && !gone[j] && sharePlans(earlier, part) {
				return Summary{}, fmt.Errorf("plans are counted twice: in %s and in %s", names[j], names[i])
			}
		}
		if part.Shards != nil {
			if sum.Shards == nil {
				sum.Shards = &Shards{Of: part.Shards.Of, Timed: true}
			}
			sum.Shards.Timed = sum.Shards.Timed && part.Shards.Timed
			sum.Shards.Have = append(sum.Shards.Have, part.Shards.Have...)
		}
		part.Rechecked = max(0, part.Rechecked-part.reportedUnsampled())
		sum.Recheck = min(sum.Recheck, part.Recheck)
		sum.Include(part)
	}
	sum.Rechecked = min(sum.Runs, sum.Rechecked+sum.reportedUnsampled())
	if sum.Shards != nil {
		sum.Shards.Have = slices.Compact(slices.Sorted(slices.Values(sum.Shards.Have)))
		sum.MissingShards, sum.MissingSeeds = sum.Shards.missing(), sum.Shards.missingSeeds(sum.Seeds)
		if sum.MissingShards == nil && sum.MissingSeeds == nil {
			sum.Shards = nil
		}
	}
	sum.Settle()
	return sum, nil
}

func (s Summary) admit(part Summary, first string) error {
	ours, theirs := s.fields(), part.fields()
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(ours)), slices.Sorted(maps.Keys(theirs))) {
		if !bytes.Equal(ours[name], theirs[name]) {
			return fmt.Errorf("it is of another scenario: its %s is %s, but %s has %s", name, orUnset(theirs[name]), first, orUnset(ours[name]))
		}
	}
	if err := s.admitSearch(part, first); err != nil {
		return err
	}
	// A seed is another run in another build, so shards of two builds are not one sweep.
	// The build that merges them does not matter.
	if part.Build != s.Build {
		return fmt.Errorf("it is from another build (%v) than %s (%v)", part.Build, first, s.Build)
	}
	if s.Shards != nil && part.Shards != nil && s.Shards.Of != part.Shards.Of {
		return fmt.Errorf("it is one of %d shards, but an earlier summary is one of %d", part.Shards.Of, s.Shards.Of)
	}
	return nil
}

func (s Summary) fields() (fields map[string]json.RawMessage) {
	_ = json.Unmarshal(encode(s.Scenario), &fields) // our own encoding of a struct
	return fields
}

func orUnset(value json.RawMessage) string {
	if value == nil {
		return "unset"
	}
	return string(value)
}

func sharedSeed(these, those []Span) (uint64, bool) {
	for _, a := range these {
		for _, b := range those {
			if seed, both := a.shared(b); both {
				return seed, true
			}
		}
	}
	return 0, false
}

// reportedUnsampled counts the seeds that ran twice only because they are reported.
func (s Summary) reportedUnsampled() int {
	seeds := map[uint64]bool{}
	for _, t := range s.Properties {
		if t.FirstSeed != nil && s.Explored == nil && !s.Samples(*t.FirstSeed) {
			seeds[*t.FirstSeed] = true
		}
	}
	return len(seeds)
}
