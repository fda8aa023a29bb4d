package faults

import "pgregory.net/rapid"

// Plans generates the plans that Draw can return, in a way that rapid can shrink.
func Plans(space Space) *rapid.Generator[Plan] {
	return rapid.Custom(func(t *rapid.T) Plan {
		// A generator must draw something, even when there is no kind to choose.
		rapid.Just(0).Draw(t, "plan")
		return planner{space, func(n int) int { return rapid.IntRange(0, max(n, 1)-1).Draw(t, "choice") }}.plan()
	})
}
