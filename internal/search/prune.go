package search

import (
	"cmp"
	"slices"

	"github.com/locksim/locksim/faults"
)

// These are all the plans that a search skips. Each does to the clients what a plan that is run does.

// outOfReach reports whether all that the variant adds is done to a replica that has no bearing on
// any client: none dials it, none waits for it, and no other fault can make it the primary.
func (w *walker) outOfReach() bool {
	f, s := w.variant, w.alone.Survey
	onServers := func(f faults.Fault) bool {
		return f.Server != 0 || f.Kind == faults.Failover || f.Kind == faults.Reshard
	}
	if w.Unpruned || !w.Last || s.NeedsPeers || slices.ContainsFunc(w.Prefix.Faults, onServers) {
		return false
	}
	// The replica that follows a deposed primary is not the one promoted, so this is the failover without it.
	return f.Mode == faults.CutOffWithReplica || f.Server > w.space.Shards && !slices.Contains(s.Dialled, f.Server)
}

// repeatsAnother reports whether the variant strikes at another point just as it would at point i.
func (w *walker) repeatsAnother(i int) bool {
	f, p := w.variant, w.points[i]
	switch {
	case w.Unpruned:
		return false
	case ofOneMessage(f):
		// It would wait for the client's next message of its sort, which is a point.
		return p.Client != cmp.Or(f.Client, 1) || p.Message == "" || f.Mode != "" && f.Mode != p.Message || f.Kind == faults.Silence && !p.Lock
	case f.Kind == faults.Pause, f.Kind == faults.Reshard: // each step of an instant may be about another lock, and so another slot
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

// unlikeTried returns the probe's shorter forms, but for those that end before it has done anything
// other than a narrower partition did at the same point, which was tried with the same length.
func (w *walker) unlikeTried(i int, p probe) []faults.Fault {
	forms := slices.Clone(p.forms)
	if w.Unpruned || !w.Last {
		return forms
	}
	fault := len(w.Prefix.Faults) + 1
	for _, narrower := range w.tried[i] {
		apart := firstDifference(narrower.with.without(fault), p.with.without(fault))
		forms = slices.DeleteFunc(forms, func(f faults.Fault) bool {
			ends := p.at.At + f.Length
			return ends < min(apart, p.with.Survey.End) && slices.ContainsFunc(narrower.forms, func(o faults.Fault) bool { return o.Length == f.Length })
		})
	}
	return forms
}
