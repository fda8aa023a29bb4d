package model

import (
	"fmt"
	"slices"
	"time"
)

const inFlight = 20 * time.Millisecond // for a request sent just before its hold ended

// overrun is how long a lease may seem to last: a server's clock may be 1% slow.
func overrun(lease time.Duration) time.Duration { return lease + lease/100 + inFlight }

func (x *index) checkLiveness(f *findings) {
	calm := span{x.events[0].At, x.end}
	switch {
	case len(x.fired) == 0:
	case x.healed == nil:
		calm, f.undecidable = instant(forever), true
	default:
		calm.from = max(x.healed.At, x.healed.Until)
		f.Exercised = f.Exercised && calm.length() > 0
	}
	for _, c := range x.calls {
		x.checkCallTimes(f, c)
		if c.granted() {
			x.checkHoldTimes(f, c)
		}
		if !c.anyPart(func(part *call) bool { return part.parent == nil || !part.parent.held }) {
			x.checkReenters(f, c, calm)
		}
	}
	for _, a := range x.actions {
		x.checkReturns(f, a, string(a.Action), a.running(), a.locked)
	}
	for _, e := range x.leaks {
		f.addAs(Violation{At: e.At, Name: e.Name}, "", func() string {
			return fmt.Sprintf("At %s a goroutine was still running after its lock had gone: %s.", clock(e.At), plain(e.Text))
		})
	}
	x.doubtVanished(f)
	x.traceGroupWaits(calm)
	for _, n := range x.names {
		x.checkIdle(f, n, calm)
		x.checkRoom(f, n, calm)
		for _, r := range n.records.items {
			x.checkGone(f, r, calm)
		}
		for _, r := range n.queue.items {
			x.checkGone(f, r, calm)
		}
	}
}

// checkReenters checks that a re-entry did not wait for its own hold. The name is held
// all that time, so no other rule sees the deadlock.
func (x *index) checkReenters(f *findings, c *call, calm span) {
	waiting := c.wait().clip(calm).clip(c.parent.hold())
	if waiting.length() <= x.Lease {
		return
	}
	owned := []span{waiting}
	if x.ServerFacts || len(c.root.records) > 0 {
		owned = clipAll(c.root.stored, waiting)
	} else if !x.Complete && c.locked == nil && c.parent.unlock != nil {
		return // its caller went on, so the log has left out an answer
	}
	var readers []span
	if c.isUpgrade(waiting) {
		readers = x.otherHolders(c, waiting)
	}
	for _, s := range owned {
		for stuck := range s.without(readers) {
			if x.untouched(c, stuck) > x.Lease {
				f.addAs(c.about(stuck), "", func() string {
					return fmt.Sprintf("%s waited %s from %s to re-enter %q, which it already held, with no fault in effect.",
						c.who(), clock(stuck.length()), clock(stuck.from), c.Name)
				})
			}
		}
	}
}

// otherHolders returns when, in s, an upgrade had others to wait for. One that waits to upgrade too will never let go, and does not count.
func (x *index) otherHolders(c *call, s span) (spans []span) {
	for other := range x.byName[c.Name].holds().during(s) {
		if other.owner == c.root {
			continue
		}
		var upgrading []span
		for _, member := range other.owner.family {
			if member.isUpgrade(member.wait()) {
				upgrading = append(upgrading, member.wait())
			}
		}
		spans = slices.AppendSeq(spans, other.without(union(upgrading)))
	}
	return union(spans)
}

// longestLease returns the longest lease that the lock has, or that any of the calls asked for.
func (x *index) longestLease(calls []*call) time.Duration {
	lease := x.Lease
	for _, c := range calls {
		lease = max(lease, c.Lease)
	}
	return lease
}

// checkGone checks that a record or queue entry did not outlive its owner by more than its longest lease.
func (x *index) checkGone(f *findings, r *record, calm span) {
	ended, lease, what := r.from, x.Lease, "record"
	if r.owner != nil {
		ended, lease = r.owner.ownerEnd, x.longestLease(r.owner.family)
	}
	late := r.clip(span{ended + overrun(lease), x.end})
	// A silent connection outlasts the heal, so a waiter can fail to leave in calm time too.
	if late.length() > 0 && r.first.Kind == Queued && r.owner != nil && ended > calm.from && x.mayHaveFailedToLeave(r.owner) {
		late = late.clip(span{x.queueLapses(r, late.from, lease), x.end})
	}
	if late.length() <= 0 {
		return
	}
	overdue := late.clip(calm)
	if r.first.Kind == Queued {
		what = "queue entry" // which may stay while it is in nobody's way, so it is judged only in calm time
	} else if r.owner != nil {
		// A request that a fault held up starts a new lease as it arrives, and a server may take a while to miss a dead client.
		late = late.clip(span{ended + overrun(lease) + x.recovery(), x.firstFault(causeClock)})
		trouble := x.trouble(r.owner, late, x.end, func(h hit) time.Duration { return x.faultLeft(h) + x.recovery() + overrun(lease) })
		for _, fault := range x.faults {
			if fault.Node != "" { // so may a server that takes over
				trouble = append(trouble, span{fault.from, fault.to + x.recovery() + overrun(lease)})
			}
		}
		if clear := slices.Collect(late.without(union(trouble))); overdue.length() <= 0 && len(clear) > 0 {
			overdue = clear[0]
		}
	}
	if overdue.length() <= 0 {
		return
	}
	v := Violation{At: overdue.from, Until: overdue.to, Name: r.first.Name}
	if r.owner != nil {
		v.Holds = []int64{r.owner.Hold}
	}
	f.addAs(v, "", func() string {
		text := fmt.Sprintf("The %s of %s for %q was still on %s at %s, although it has served nobody since %s and the lease is %s.",
			what, r.owner.who(), v.Name, plain(r.first.Node), clock(overdue.to), clock(ended), clock(lease))
		if n := len(r.renewals); n > 0 && r.renewals[n-1].At > ended+inFlight {
			text += fmt.Sprintf(" It was renewed after that, last at %s.", clock(r.renewals[n-1].At))
		}
		return text
	})
}

// queueLapses returns when the queue that has an entry has had no waiter for a lease, no sooner than at. Until then it need not expire.
func (x *index) queueLapses(entry *record, at, lease time.Duration) time.Duration {
	for other := range x.byName[entry.first.Name].queue.during(entry.span) {
		if other.from <= at && other.first.Node == entry.first.Node {
			at = max(at, min(other.to, other.inUseUntil())+overrun(lease))
		}
	}
	return at
}
