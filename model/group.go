package model

import (
	"slices"
	"time"
)

// A call for several names at once is a call for each, and they have one Group. They share their answers,
// so what explains an answer for one name explains it for all. It never excuses two holders of another name.

type groupID struct {
	client string
	number int64
}

func (x *index) addToGroup(c *call) {
	if c.Group == 0 {
		return
	}
	id := groupID{c.Client, c.Group}
	if x.groups[id] == nil {
		x.groups[id] = new([]*call)
	}
	c.group = x.groups[id]
	*c.group = append(*c.group, c)
}

// parts returns c, with the others of its group.
func (c *call) parts() []*call {
	if c.group == nil {
		return []*call{c}
	}
	return *c.group
}

func (c *call) anyPart(test func(*call) bool) bool {
	if c.group == nil {
		return test(c)
	}
	return slices.ContainsFunc(*c.group, test)
}

// actsFor reports whether c, or another of its group, belongs to that owner.
func (c *call) actsFor(owner *call) bool {
	return c.anyPart(func(part *call) bool { return part.root == owner })
}

// outerEndedBy reports whether c, or another of its group, re-enters a hold that had ended by t.
func (c *call) outerEndedBy(t time.Duration) bool {
	return c.anyPart(func(part *call) bool { return part.parent != nil && part.parent.end <= t })
}

// sharedLosses returns the losses that can explain what c was told.
func (c *call) sharedLosses() (losses []excuse) {
	if c.group == nil {
		return c.root.losses
	}
	for _, part := range *c.group {
		losses = append(losses, part.root.losses...)
	}
	return losses
}

// traceGroupWaits works out when each call for several names had a reason to wait in another of them. That is
// a holder, a fault, or a call that has such a reason itself, so calls that only wait for each other have none.
func (x *index) traceGroupWaits(calm span) {
	var waiters []*call
	inTheWay, aside := map[*lockName]func(*call) []span{}, map[*lockName][]span{}
	taken := map[*call][]span{} // when a part's own name had no room for it
	for _, c := range x.calls {
		if c.group == nil {
			continue
		}
		n := x.byName[c.Name]
		if inTheWay[n] == nil {
			inTheWay[n] = x.inTheWayOn(n, calm)
		}
		waiters, taken[c] = append(waiters, c), x.asTimedBy(c, inTheWay[n](c))
	}
	for grew := true; grew; {
		more := map[*lockName][]span{}
		for _, c := range waiters {
			before, wait := total(c.elsewhere), c.wait()
			for _, part := range c.parts() {
				if part != c && part.parent == nil {
					c.elsewhere = append(c.elsewhere, slices.Concat(clipAll(taken[part], wait), clipAll(aside[x.byName[part.Name]], wait))...)
				}
			}
			if c.elsewhere = union(c.elsewhere); total(c.elsewhere) > before {
				n := x.byName[c.Name]
				more[n] = append(more[n], x.keptAside(c)...)
			}
		}
		for n, spans := range more {
			aside[n] = union(append(aside[n], spans...))
		}
		grew = len(more) > 0
	}
}

// inTheWayOn returns a function that tells when holders, a fault or, for a call that shares, earlier waiters kept a call from n.
func (x *index) inTheWayOn(n *lockName, calm span) func(*call) []span {
	lease := overrun(x.longestLease(n.calls))
	whole := union(append(n.held(), x.obstructed(n, span{0, x.end}, calm, lease)...))
	if !n.shared {
		return func(*call) []span { return whole }
	}
	entries := n.entriesByOwner()
	stored, blocked := x.occupancy(n, calm, lease)
	blocked = union(blocked)
	return func(c *call) []span {
		if !c.shares() {
			return whole
		}
		wait := c.wait()
		full := x.keptWaiting(c, slices.Collect(stored.during(wait)), slices.Collect(n.waits().during(wait)), entries)
		return union(append(full, meeting(blocked, wait)...))
	}
}

// asTimedBy lengthens times that may end with a lease by the error of c's clock, on which it sleeps until then.
func (x *index) asTimedBy(c *call, taken []span) []span {
	if len(x.drifts[c.Client]) == 0 {
		return taken
	}
	lease := overrun(x.longestLease(x.byName[c.Name].calls))
	spans := clipAll(taken, c.wait().clip(span{0, x.end}))
	for i, s := range spans {
		spans[i].to += x.clockError(c, span{s.to - lease, s.to + lease})
	}
	return union(spans)
}

// keptAside returns when c rightly kept others from its name, while it waited for another.
func (x *index) keptAside(c *call) (spans []span) {
	if !x.ServerFacts || x.Fair {
		return c.elsewhere
	}
	for _, r := range c.records {
		spans = append(spans, clipAll(c.elsewhere, r.span)...)
	}
	return spans
}

// clipAll returns the part of a union that lies in s.
func clipAll(joined []span, s span) (parts []span) {
	for _, part := range meeting(joined, s) {
		parts = append(parts, part.clip(s))
	}
	return parts
}

func total(spans []span) (sum time.Duration) {
	for _, s := range spans {
		sum += s.length()
	}
	return sum
}
