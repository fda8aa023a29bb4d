package search

import (
	"cmp"
	"slices"

	"github.com/locksim/locksim/faults"
)

// These are all the plans that a search skips. Each does to the clients what a plan that is run does.

// outOfReach reports whether the variant is aimed at a server that can have no bearing on any client:
// none dials it, none waits for it, and no other fault can make it the primary.
func (w *walker) outOfReach() bool {
	f, s := w.Variant, w.alone.Survey
	moves := func(f faults.Fault) bool { return f.Kind == faults.Failover || f.Kind == faults.Reshard }
	return !w.Unpruned && w.Last && f.Server > w.space.Shards && !slices.Contains(s.Dialled, f.Server) &&
		!s.NeedsPeers && !slices.ContainsFunc(w.Prefix.Faults, moves)
}

// repeatsAnother reports whether the variant strikes at another point just as it would at point i.
func (w *walker) repeatsAnother(i int) bool {
	f, p := w.Variant, w.points[i]
	switch {
	case w.Unpruned:
		return false
	case ofOneMessage(f):
		// It would wait for the client's next message of its sort, which is a point.
		return p.Client != cmp.Or(f.Client, 1) || p.Message == "" || f.Mode != "" && f.Mode != p.Message || f.Kind == faults.Silence && !p.Lock
	case f.Kind == faults.Pause:
		return false
	}
	// The other kinds strike once all the steps of an instant are done.
	return i > 0 && w.points[i-1].At == p.At
}

// lastIdlePoint returns the last point that a fault from point i gets to before anything has run into it.
// Begun there, it is in the way of the same things, and excuses less.
func (w *walker) lastIdlePoint(i int, p probe) int {
	if w.Unpruned || !onlyObstructs(p.fault) {
		return i
	}
	until := min(p.felt, p.at.At+p.fault.Length)
	if w.alone.Survey.NeedsPeers { // servers count how long they have been out of touch
		until = min(until, p.settled(p.at.At))
	}
	last := i
	for j := i + 1; j < len(w.points) && w.points[j].At < until; j++ {
		if !w.repeatsAnother(j) {
			last = j
		}
	}
	return last
}
