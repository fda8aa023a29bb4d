package model

import (
	"fmt"
	"slices"
	"time"
)

// excuse is a time in which a fault had taken a hold's protection away.
type excuse struct {
	span
	of *call
	by *Event // a Lost or a Hit
}

func (e *excuse) cause() string { return e.by.Cause }

func (e *excuse) String() string {
	if e.by.Kind == Hit {
		return fmt.Sprintf("A fault (%s) held up %s from %s to %s, past the end of its hold at %s.",
			plain(e.cause()), e.of.who(), clock(e.by.At), clock(e.by.Until), clock(e.of.end))
	}
	return fmt.Sprintf("At %s a fault (%s) left the lock's servers without the record of %s, before its lease was over.",
		clock(e.by.At), plain(e.cause()), e.of.who())
}

func firstMeeting(excuses []excuse, s span) *excuse {
	for i := range excuses {
		if excuses[i].meets(s) {
			return &excuses[i]
		}
	}
	return nil
}

// traceLosses works out when an owner's record was on the servers, and when it should have been.
func (x *index) traceLosses(c *call) {
	byNode := map[string][]span{}
	for _, r := range c.records {
		byNode[r.first.Node] = append(byNode[r.first.Node], r.span)
	}
	c.stored = x.onEnoughNodes(byNode)
	for _, lost := range c.lost {
		s := span{lost.At, lost.Until}
		if lost.Until == 0 {
			s.to = forever
		}
		s.to = min(s.to, x.restored(c, lost))
		if s.from <= s.to {
			c.losses = append(c.losses, excuse{s, c, lost})
			byNode[lost.Node] = append(byNode[lost.Node], s)
		}
	}
	if x.Quorum == 0 || len(c.losses) == 0 {
		return
	}
	// Losing a minority takes nothing away, and neither does losing what never was a majority.
	promised, ofNodes := x.onEnoughNodes(byNode), c.losses
	c.losses = nil
	for _, loss := range ofNodes {
		for _, p := range meeting(promised, loss.span) {
			for s := range p.clip(loss.span).without(c.stored) {
				c.losses = append(c.losses, excuse{s, c, loss.by})
			}
		}
	}
}

func (x *index) onEnoughNodes(byNode map[string][]span) []span {
	var all []span
	for node, spans := range byNode {
		byNode[node] = union(spans)
		all = append(all, byNode[node]...)
	}
	return atLeast(x.Quorum, all)
}

// restored returns when a request next put c's record on a server that counts, or forever.
func (x *index) restored(c *call, lost *Event) time.Duration {
	for _, r := range c.records {
		node := r.first.Node
		if !r.isGrant() || r.from <= lost.At || x.Quorum > 0 && node != lost.Node {
			continue
		}
		if !slices.ContainsFunc(c.lost, func(e *Event) bool { return e.At == r.from && e.Node == node }) {
			return r.from
		}
	}
	return forever
}

// safetyLosses returns the losses that can excuse two holders at once. When every replica
// acknowledges each grant, a failover has no right to lose one.
func (x *index) safetyLosses(c *call) []excuse {
	if !x.FullAcks {
		return c.root.losses
	}
	return slices.DeleteFunc(slices.Clone(c.root.losses), func(e excuse) bool { return e.cause() == causeFailover })
}
