package model

import (
	"fmt"
	"math"
	"slices"
	"time"
)

func (x *index) checkOutcome(f *findings) {
	for _, c := range x.calls {
		if c.locked != nil {
			during := span{c.At, c.locked.At}
			f.addUntrue(c, "lock", c.locked, during, x.untrueOfLock(c, during))
		}
		if c.unlock != nil && c.unlocked != nil {
			during := span{c.unlock.At, c.unlocked.At}
			f.addUntrue(c, "release", c.unlocked, during, x.untrueOfUnlock(c, during))
		}
		if c.held {
			x.checkTold(f, c)
		}
		x.checkChecks(f, c)
	}
	for _, a := range x.actions {
		if a.locked != nil {
			x.checkAction(f, a)
		}
	}
}

// checkTold checks that a hold did not go on once the lock knew that it was lost, or its client was closed.
func (x *index) checkTold(f *findings, c *call) {
	for _, reply := range c.root.known {
		if late := (span{x.afterReacting(c, reply.At), c.end}); late.length() > 0 && len(meeting(c.root.stored, instant(max(late.from, c.locked.At)))) == 0 {
			f.addAs(c.about(span{reply.At, c.end}), "", func() string {
				return fmt.Sprintf("At %s the lock of %s heard from %s that its record for %q was gone, but the hold went on until %s.",
					clock(reply.At), c.who(), plain(reply.Node), c.Name, clock(min(c.end, f.end)))
			})
		}
	}
	for _, closing := range c.process.closes {
		if closed := when(closing.locked); c.At < closed && x.afterReacting(c, max(closed, c.locked.At)) < c.end {
			f.addAs(c.about(span{closed, c.end}), "", func() string {
				return fmt.Sprintf("The client of %s was closed at %s, but its hold of %q went on until %s.", c.who(), clock(closed), c.Name, clock(min(c.end, f.end)))
			})
		}
	}
}

// untruth is how an answer differed from the facts. The zero value is a true answer.
type untruth struct {
	text string
	// A lost record can explain that it was missing, or an error. It cannot explain that it was there.
	lossExplains bool
}

func (f *findings) addUntrue(c *call, verb string, answer *Event, during span, u untruth) {
	if u.text == "" {
		return
	}
	var e *excuse
	if u.lossExplains && answer.Result == OK { // which must be true of each name
		e = firstMeeting(c.root.losses, during)
	} else if u.lossExplains {
		e = firstMeeting(c.sharedLosses(), during)
	}
	f.add(c.about(during), e, func() string {
		return fmt.Sprintf("%s asked to %s %q at %s, and at %s was told %s.", c.who(), verb, c.Name, clock(during.from), clock(during.to), u.text)
	})
}

func (x *index) untrueOfLock(c *call, during span) untruth {
	// Re-entering with a hold's context is cancelled when that hold ends.
	cancelled := c.gaveUp <= during.to || c.outerEndedBy(during.to)
	switch c.locked.Result {
	case OK:
		if len(meeting(c.root.stored, during)) > 0 {
			return untruth{}
		}
		if c.parent != nil && c.held && slices.ContainsFunc(c.root.known, func(reply *Event) bool { return reply.At <= during.to }) {
			return untruth{text: "that it had the lock, although the server had answered without its record"}
		}
		if c.parent != nil && firstMeeting(c.root.losses, during) != nil {
			return untruth{}
		}
		if x.Quorum > 0 {
			return untruth{"that it had the lock, but at no moment of the call did a majority of servers have its record", true}
		}
		text := "that it had the lock, but at no moment of the call did a server have its record"
		if (c.Mode != "" || c.Permits > 0) && c.process.simulated && len(x.byName[c.Name].records.items) == 0 {
			text += " (nor anyone's: the adapter may lack its Records)"
		}
		return untruth{text, true}
	case Busy:
		switch {
		case c.anyPart(func(part *call) bool { return x.someoneElse(part, during) }):
		case c.shares():
			return untruth{text: "that the lock was busy, but all through the call its holders and earlier waiters left room for " + c.share()}
		default:
			return untruth{text: "that someone else had the lock, but nobody else held it or was queued for it at any moment of the call"}
		}
	case Refused:
		if !c.isUpgrade(during) && (c.Size == 0 || !x.hadOtherSize(c, during)) {
			return untruth{text: "that the call was not allowed, but it was no upgrade, and the name had no other size"}
		}
	case Cancelled:
		if !cancelled {
			return untruth{text: "that it had cancelled the call, which it had not"}
		}
	default:
		if !cancelled {
			return x.untrueOfError(c, during)
		}
	}
	return untruth{}
}

func (x *index) untrueOfError(c *call, during span) untruth {
	lately := during
	if x.Lease > 0 {
		lately.from = max(during.from, during.to-max(x.Lease, longestRetries))
	}
	if x.wasHit(c, lately) || c.Action != Close && c.closedDuring(during) {
		return untruth{}
	}
	return untruth{"that the call had failed, although no fault had lately touched it and it was not cancelled", true}
}

// longestRetries is how long a client may take to give up on a request, even with a short lease.
const longestRetries = 5 * time.Second

func (x *index) someoneElse(c *call, during span) bool {
	n := x.byName[c.Name]
	if c.shares() {
		return len(crowdedOut(c, x.loadsAhead(n, c, during))) > 0
	}
	for _, t := range [...]*timeline[*record]{&n.records, &n.queue} {
		for r := range t.during(during) {
			if r.owner != c.root {
				return true
			}
		}
	}
	return (n.shared || c.Mode == WriteMode) && len(x.loadsAhead(n, c, during)) > 0
}

// loadsAhead returns what others had of the name during s, or were queued for ahead of c. Each counts once, on however many servers.
func (x *index) loadsAhead(n *lockName, c *call, s span) (loads []load) {
	joined := math.MaxInt // c's last place in the queue; a lock that is not fair may prefer later waiters
	for entry := range n.queue.during(s) {
		if entry.owner == c.root && x.Fair {
			joined = entry.seq
		}
	}
	taken := shares{}
	for r := range n.records.during(s) {
		if r.owner != c.root {
			taken.add(r.owner, x.loadsOf(r, s)...)
		}
	}
	// The waiters of a lock that is not fair need be in no queue that the history shows.
	if holds := taken.loads(); !x.Fair && !c.ownsAlready(s) && len(crowdedOut(c, holds)) == 0 {
		x.addMarks(taken, n, s, c.root)
		for other := range n.waits().during(s) {
			if other.owner == c.root || other.call.Try {
				continue
			}
			ahead := []span{other.clip(s)}
			if other.call.beganSeq > c.beganSeq { // it needs a reason to wait itself, or two could excuse each other
				ahead = clipAll(crowdedOut(other.call, holds), ahead[0])
			}
			for _, waiting := range ahead {
				taken.add(other.owner, load{waiting, other.call.demand()})
			}
		}
	}
	for entry := range n.queue.during(s) {
		if entry.owner != c.root && entry.seq < joined {
			taken.add(entry.owner, x.loadsOf(entry, s)...)
		}
	}
	return taken.loads()
}

// ownsAlready reports whether c asks for no more than its owner had all through s, so that no waiter comes before it.
func (c *call) ownsAlready(s span) bool {
	return c.parent != nil && c.parent.end > s.to && !c.isUpgrade(s) && slices.ContainsFunc(c.root.stored, func(stored span) bool { return stored.covers(s) })
}

// hadOtherSize reports whether the name had a size other than c's at some time in s: that of a holder, or of the last to have been one.
func (x *index) hadOtherSize(c *call, s span) bool {
	var last *record
	for _, r := range x.byName[c.Name].records.items {
		if r.from > s.to {
			break
		}
		if r.owner != nil && r.owner.Size != c.Size && r.meets(s) {
			return true
		} else if r.from < s.from {
			last = r
		}
	}
	return last != nil && last.owner != nil && last.owner.Size != c.Size
}

func (x *index) untrueOfUnlock(c *call, during span) untruth {
	switch c.unlocked.Result {
	case OK:
		releasing, last := c.lastRelease(during)
		if last && !x.SilentUnlock && !slices.ContainsFunc(c.root.records, func(r *record) bool { return x.deletedByOwner(r, releasing) }) {
			return untruth{"that it had released the lock, but its request removed no live record of its own", true}
		}
	case NotHeld:
		wasGone := func(part *call) bool {
			return part.unlocked == nil || min(when(part.notice), when(part.root.notice), part.valid) <= during.to || x.endedUnseen(part) || x.untrueOfNotHeld(part, during) == untruth{}
		}
		if !c.anyPart(wasGone) {
			return x.untrueOfNotHeld(c, during)
		}
	default:
		if !during.meets(instant(c.dropped)) {
			return x.untrueOfError(c, during)
		}
	}
	return untruth{}
}

// lastRelease reports whether c's release is the one that must free the name. If its owner's
// other releases were still under way, any of them may do that, and the span includes them.
func (c *call) lastRelease(during span) (span, bool) {
	if c.unlock.At < c.root.ownerEnd {
		return during, false
	}
	releasing := during
	for _, other := range c.root.family {
		if other == c || !other.granted() {
			continue
		}
		if when(other.unlock) > during.from {
			return during, false
		}
		if s := (span{other.unlock.At, when(other.unlocked)}); s.to > during.from {
			releasing = span{min(releasing.from, s.from), max(releasing.to, s.to)}
		}
	}
	return releasing, true
}

func (x *index) deletedByOwner(r *record, during span) bool {
	return r.removedAs(causeDeleted) && x.owner(r.last.By) == r.owner && during.meets(instant(r.to))
}

func (x *index) untrueOfNotHeld(c *call, during span) untruth {
	answering := c.unlocked.Node
	var u untruth
	nodes := map[string]bool{}
	for _, r := range c.root.records {
		node := r.first.Node
		switch {
		case x.Quorum == 0 && answering != "" && node != answering:
		case x.deletedByOwner(r, during):
			if !x.wiped(node, span{r.to, during.to}) {
				nodes[node] = true
				u.text = "that it no longer held the lock, but it did, and this very call had released it"
			}
		case r.covers(during) && !x.mayBeEarlierAttempt(c, r, during):
			nodes[node] = true
			u.text = "that it no longer held the lock, but its record was on the server for the whole call"
		}
	}
	if len(nodes) < x.Quorum {
		return untruth{}
	}
	return u
}

// mayBeEarlierAttempt reports whether a fault that lost c's record may have brought back, as r, one that the call had
// given up before. That one may have another id.
func (x *index) mayBeEarlierAttempt(c *call, r *record, during span) bool {
	return !r.isGrant() && firstMeeting(c.root.losses, during) != nil &&
		slices.ContainsFunc(c.root.records, func(earlier *record) bool { return x.deletedByOwner(earlier, c.root.running()) })
}

// wiped reports whether the node restarted or lost data within s.
func (x *index) wiped(node string, s span) bool {
	times := x.wipes[node]
	i, _ := slices.BinarySearch(times, s.from)
	return i < len(times) && times[i] <= s.to
}
