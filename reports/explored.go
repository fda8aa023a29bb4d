package reports

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/locksim/locksim/internal/explored"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
)

// settleSearch follows Settle. Only a complete search holds anything.
func (s *Summary) settleSearch() {
	s.Explored.Complete = s.searchedAll()
	for p, t := range s.Properties {
		if t.FirstDigest = 0; !s.Explored.Complete && t.Status == model.Held {
			t.Status = model.Unknown
		}
		if f, found := explored.Shown(s.Explored, p, t.Status); found {
			t.FirstSeed = &f.Seed
			_ = t.FirstDigest.UnmarshalText([]byte(f.Digest)) // if it is damaged, the finding will not repeat
		}
		s.Properties[p] = t
	}
	for i, cell := range s.Explored.Cells {
		harmless := model.Unknown
		if s.Explored.Complete {
			harmless = model.Held
		}
		s.Explored.Cells[i].Status = explored.Graver(harmless, cell.Status)
	}
}

func (s Summary) searchedAll() bool { return len(s.doubts()) == 0 && s.Shards == nil && s.Runs > 0 }

// searchHeadline is the bounded claim, or says why there is none.
func (s Summary) searchHeadline() (said []string) {
	e, broken, limits, unknown := s.Explored, s.with(model.Broken), s.with(model.Limit), s.with(model.Unknown)
	whole, kinds := e.Complete && len(s.doubts()) == 0, s.Scenario.Faults
	switch {
	case whole:
	case len(s.doubts()) > 0:
		said = append(said, "The search was cut short, so it claims nothing.")
	case s.Shards != nil:
		said = append(said, fmt.Sprintf("This is %s of a search, which claims nothing until all are merged.", s.Shards.describe(s.Shards.Have)))
	}
	loss, lost := explored.Smallest(e, func(f explored.Finding) bool { return f.Property == model.Data })
	switch faults := len(loss.Faults); {
	case lost && faults == 0:
		said = append(said, "Data is lost with no fault at all.")
	case lost && faults == 1:
		said = append(said, "A single fault can lose data: "+explored.Plan(loss)+".")
	case lost && whole:
		said = append(said, explored.Claim(e, faults-1, kinds, "loses data"), fmt.Sprintf("These %s together do: %s.", numerals[faults], explored.Plan(loss)))
	case lost:
		said = append(said, fmt.Sprintf("These %s faults together lose data: %s.", numerals[faults], explored.Plan(loss)))
	case !whole:
	case len(broken)+len(limits)+len(unknown) == 0:
		said = append(said, explored.Claim(e, e.Depth, kinds, "loses data or violates any other property"))
	case s.Properties[model.Data].Status == model.Held:
		said = append(said, explored.Claim(e, e.Depth, kinds, "loses data"))
	}
	switch {
	case len(broken) > 0:
		said = append(said, brokenInWords(broken))
	case len(limits) > 0:
		said = append(said, limitsInWords(limits))
	}
	if whole && len(unknown) > 0 {
		said = append(said, fmt.Sprintf("There is no verdict on %s.", textual.List(unknown)))
	}
	if whole && (!lost || len(loss.Faults) > 1) {
		said = append(said, explored.Scope(e, kinds))
	}
	return said
}

var numerals = [explored.MaxDepth + 1]string{2: "two", "three", "four", "five"}

func (s Summary) smallestPlan(p model.Property) string {
	f, found := explored.Shown(s.Explored, p, s.Properties[p].Status)
	switch {
	case !found:
		return ""
	case len(f.Faults) == 0:
		return "; no fault is needed"
	}
	return "; smallest: " + explored.Plan(f)
}

// bounds are those of a search's claim.
func (s Summary) bounds() (facts []summaryFact) {
	if s.Explored == nil {
		return nil
	}
	for _, bound := range explored.Bounds(s.Explored) {
		facts = append(facts, summaryFact{bound.Name, bound.Text})
	}
	return facts
}

func (s Summary) validateSearch() error {
	if err := explored.Validate(s.Explored); err != nil {
		return err
	}
	switch e := s.Explored; {
	case len(s.Seeds) > 0:
		return errors.New("a search has no seeds")
	case len(s.MissingShards) > 0 && s.Shards == nil, e.Complete != s.searchedAll():
		return fmt.Errorf("complete is %v, which does not go with its shards, runs and troubles", e.Complete)
	case len(e.Schedules) == 0 && !s.Interrupted && s.Untrusted == 0:
		return errors.New("it has no schedules")
	case len(e.Findings) == 0 && slices.ContainsFunc(e.Cells, func(c explored.Cell) bool { return c.Status == model.Limit || c.Status == model.Broken }):
		return errors.New("a cell shows harm, but there is no finding")
	}
	for _, p := range s.Violated() {
		if _, found := explored.Shown(s.Explored, p, s.Properties[p].Status); !found {
			return fmt.Errorf("%s is violated, but has no finding", p)
		}
	}
	if i := slices.IndexFunc(s.Explored.Findings, func(f explored.Finding) bool { return s.Properties[f.Property].Violations == 0 }); i >= 0 {
		return fmt.Errorf("%s has a finding, but no violation", s.Explored.Findings[i].Property)
	}
	return nil
}

// admitSearch refuses a part that is not of the same search as the summaries before it.
func (s Summary) admitSearch(part Summary, first string) error {
	ours, theirs := s.Explored, part.Explored
	switch {
	case ours == nil && theirs == nil:
	case ours == nil:
		return fmt.Errorf("it is of a search, but %s is of a sweep", first)
	case theirs == nil:
		return fmt.Errorf("it is of a sweep, but %s is of a search", first)
	case ours.Depth != theirs.Depth:
		return fmt.Errorf("its depth is %d, but %s has %d", theirs.Depth, first, ours.Depth)
	case len(ours.Schedules) > 0 && len(theirs.Schedules) > 0 && !reflect.DeepEqual(ours.Schedules, theirs.Schedules):
		return errors.New("its schedules are not those of an earlier summary")
	}
	return nil
}

func sharePlans(a, b Summary) bool {
	return a.Shards == nil || b.Shards == nil || slices.ContainsFunc(a.Shards.Have, func(shard int) bool { return slices.Contains(b.Shards.Have, shard) })
}
