package sim

import (
	"iter"
	"slices"
)

// mostSwitches is the longest list that is worth saving. Beyond it, a case leaves them to the seed.
const mostSwitches = 200

func (s *shrinker) adoptsSwitches(switches []Switch) bool {
	c := s.best
	c.switches = append([]Switch{}, switches...)
	return s.adopts(c)
}

// dropSwitches tries the run with no switch at all, which is how most failures still fail.
func (s *shrinker) dropSwitches() bool {
	return s.best.switches != nil && len(s.best.switches) == 0 || s.adoptsSwitches(nil)
}

// pruneSwitches turns the seed's switches into a list, with a budget of its own, and cuts that down. It reports whether any is left.
func (s *shrinker) pruneSwitches() bool {
	s.spent = 0
	drawn := s.best
	if s.dropSwitches() || !s.adopts(drawn) {
		return false
	}
	// Taking out one switch moves all that follow, so those after the failure go first, and whole sites before single ones.
	list := s.taken
	for size := len(list) / 2; size > 0; size /= 2 {
		for len(list) > size && s.adoptsSwitches(list[:len(list)-size]) {
			list = list[:len(list)-size]
		}
	}
	if !s.adoptsSwitches(list) {
		return false
	}
	var sites []string
	for _, sw := range list {
		if !slices.Contains(sites, sw.Site) {
			sites = append(sites, sw.Site)
		}
	}
	cutDown(sites, func(kept []string) bool {
		return s.adoptsSwitches(slices.DeleteFunc(slices.Clone(list), func(sw Switch) bool { return !slices.Contains(kept, sw.Site) }))
	})
	cutDown(s.taken, s.adoptsSwitches)
	if len(s.best.switches) > mostSwitches {
		s.best = drawn
		return false
	}
	s.spent = min(s.spent, shrinkBudget/2)
	return true
}

// cutDown takes ever smaller stretches out of a list, as long as what is kept will do.
func cutDown[T any](list []T, willDo func(kept []T) bool) {
	for size := (len(list) + 1) / 2; size > 0; size /= 2 {
		for end := len(list); end > 0; end -= size {
			if kept := slices.Concat(list[:max(end-size, 0)], list[end:]); willDo(kept) {
				list = kept
			}
		}
	}
}

func (c candidate) fewerSwitches() iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		for i := range c.switches {
			if !yield(c.edited(func(e *candidate) { e.switches = slices.Delete(slices.Clone(c.switches), i, i+1) })) {
				return
			}
		}
	}
}
