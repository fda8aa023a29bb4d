package model

import (
	"cmp"
	"fmt"
	"slices"
)

// excuse is a time in which a fault had taken a hold's protection away.
type excuse struct {
	span
	of *call
	by *Event // a Lost, a Hit, or the Fault of a drift
}

func (e *excuse) cause() string { return e.by.Cause }

func (e *excuse) String() string {
	if e.by.Kind == Hit {
		return fmt.Sprintf("A fault (%s) held up %s from %s to %s, past the end of its hold at %s.",
			plain(e.cause()), e.of.who(), clock(e.by.At), clock(e.by.Until), clock(e.of.end))
	}
	if e.by.Kind == Fault {
		return fmt.Sprintf("A fault (%s) had the clock of %s run slower than the lock allows for, so its lease was over at %s, sooner than it seemed.",
			plain(e.cause()), e.of.who(), clock(e.from))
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
		for _, s := range x.untilRestored(c, lost, s) {
			if s.from <= s.to {
				c.losses = append(c.losses, excuse{s, c, lost})
				byNode[lost.Node] = append(byNode[lost.Node], s)
			}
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

// untilRestored returns the part of a lost lease before a request next put c's record on a server that counts.
// A hand-over that another caller repeats is not the holder's doing, and restores only its own short lease.
func (x *index) untilRestored(c *call, lost *Event, lease span) []span {
	for _, r := range c.records {
		node := r.first.Node
		if !r.isGrant() || r.from <= lost.At || x.Quorum > 0 && node != lost.Node {
			continue
		}
		if slices.ContainsFunc(c.lost, func(e *Event) bool { return e.At == r.from && e.Node == node }) {
			continue
		}
		spans := []span{lease.clip(span{0, r.from})}
		if x.handedOver(r) && len(r.renewals) == 0 && r.removedAs(causeExpired) {
			spans = append(spans, lease.clip(span{r.to, forever}))
		}
		return spans
	}
	return []span{lease}
}

// handedOver reports whether another owner's request made the record.
func (x *index) handedOver(r *record) bool {
	return r.isGrant() && r.first.By != 0 && x.owner(r.first.By) != r.owner
}

// endExcuses cuts each stretch of an owner's losses short where the lock could have known of it.
func (x *index) endExcuses(c *call) {
	c.unknowable = c.losses
	if len(c.heard) == 0 || !c.granted() {
		return
	}
	c.unknowable = nil
	lost := stretches(c.losses)
	for _, e := range c.heard {
		// A record that ran out, or that someone deleted, had no excuse to end. Its holder must still be told.
		if answer := (span{sent(e), e.At}); x.Quorum == 0 && c.locked.At < answer.from && len(meeting(c.stored, answer))+len(meeting(lost, answer)) == 0 {
			c.known = append(c.known, e)
			break
		}
	}
	for _, stretch := range lost {
		end := stretch.to
		if reply := x.decisiveReply(c, stretch); reply != nil {
			c.known, end = append(c.known, reply), x.afterReacting(c, reply.At)
		}
		for _, e := range c.losses {
			if stretch.covers(e.span) && e.from <= end {
				e.to = min(e.to, end)
				c.unknowable = append(c.unknowable, e)
			}
		}
	}
}

// stretches joins the times of excuses that follow on each other.
func stretches(excuses []excuse) []span {
	spans := make([]span, len(excuses))
	for i, e := range excuses {
		spans[i] = e.span
	}
	return union(spans)
}

// decisiveReply returns the reply after which enough servers had told the owner that its record was gone, or nil.
func (x *index) decisiveReply(c *call, lost span) *Event {
	nodes := map[string]bool{}
	for _, e := range c.heard {
		if e.At > c.locked.At && lost.covers(span{sent(e), e.At}) {
			if nodes[e.Node] = true; len(nodes) >= x.Quorum {
				return e
			}
		}
	}
	return nil
}

// mayForce reports whether the forced unlock behind a loss was entitled to that owner's record: one
// that comes after the call has returned, or after it has freed another, belongs to the next holder.
func (x *index) mayForce(lost *Event, owner *call) bool {
	a := x.actionByID[lost.By]
	if a == nil || len(owner.records) == 0 || owner.records[0].from > a.running().to {
		return false
	}
	a.parent = cmp.Or(a.parent, owner)
	return a.parent == owner
}

// safetyLosses returns the losses that can excuse two holders at once. When every replica
// acknowledges each grant, a failover has no right to lose one.
func (x *index) safetyLosses(c *call) []excuse {
	if !x.FullAcks {
		return c.root.unknowable
	}
	return slices.DeleteFunc(slices.Clone(c.root.unknowable), func(e excuse) bool { return e.cause() == causeFailover })
}
