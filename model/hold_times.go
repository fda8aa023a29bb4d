package model

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// checkHoldTimes checks that a hold lasted as long as was asked for, and no longer.
func (x *index) checkHoldTimes(f *findings, c *call) {
	switch {
	case !x.Renews || c.Lease > 0:
		x.checkWorth(f, c)
	case c.root.Lease == 0:
		x.checkKept(f, c)
	}
	if x.Renews && c.parent == nil {
		x.checkFixedLeaseEnds(f, c)
	}
}

// endedOnRequest reports whether the caller's side ended c's hold at t, and not the lock.
func (c *call) endedOnRequest(t time.Duration) bool {
	return t >= c.dropped || c.closedDuring(span{c.At, t})
}

// checkKept checks that a renewing lock did not lose a hold that it had the chance to renew.
func (x *index) checkKept(f *findings, c *call) {
	lostAt, how := forever, ""
	// Where a re-entry ends with the hold that it is in, that hold tells of it.
	if at := min(when(c.notice), c.valid); at <= c.end && at < when(c.unlock) && at <= x.end &&
		(c.parent == nil || at < min(when(c.parent.notice), c.parent.valid)) && !c.endedOnRequest(at) {
		lostAt, how = at, "was told that it had lost"
	}
	for _, r := range c.records {
		live := c.locked.At < r.to && r.to < min(c.ownerEnd, lostAt)
		if live && r.removedAs(causeExpired) && len(meeting(c.stored, instant(r.to+1))) == 0 {
			lostAt, how = r.to, "had its record expire while it still held"
		}
	}
	if lostAt == forever {
		return
	}
	chance, had := x.chanceToRenew(c, lostAt)
	if !had {
		return
	}
	lately := span{max(lostAt-x.Lease/2, min(c.locked.At, lostAt)), lostAt}
	f.add(c.about(instant(lostAt)), firstMeeting(c.sharedLosses(), lately), func() string {
		return fmt.Sprintf("At %s %s %s %q, although its process had run, with a server in reach, for %s in which to renew it.",
			clock(lostAt), c.who(), how, c.Name, clock(chance))
	})
}

// chanceToRenew returns the time in which nothing kept a hold from being renewed, if that is enough to blame the lock:
// about the last third of a lease, short pauses aside, or three quarters of one since the last renewal.
func (x *index) chanceToRenew(c *call, lostAt time.Duration) (chance time.Duration, enough bool) {
	lease := x.leaseToSave(c, lostAt)
	lately := span{lostAt - min(lease/2, lease/3+time.Second), lostAt}
	cutOff := func(h hit) time.Duration {
		if h.Cause == causePause || h.Kind == Fault && x.healed != nil {
			return -1
		}
		return 0
	}
	if len(x.trouble(c, lately, 0, cutOff)) == 0 {
		if chance = lately.lengthWithout(x.trouble(c, lately, reaction, onlyPauses)); chance > lately.length()*3/4 {
			return chance, true
		}
	}
	since := span{c.locked.At, lostAt}
	for _, r := range c.root.records {
		if r.first.Until == 0 {
			return 0, false // its renewals, if it has any, are not on record
		}
		for _, e := range r.renewals {
			if e.At <= lostAt {
				since.from = max(since.from, e.At)
			}
		}
	}
	recovering := recoveringFor(x.recovery())
	chance = since.lengthWithout(x.trouble(c, since, x.recovery(), func(h hit) time.Duration {
		if h.to < since.from+x.Lease/4 {
			return 0 // no renewal was due yet, so there was nothing to recover from
		}
		return recovering(h) + x.faultLeft(h)
	}))
	return chance, len(c.root.records) > 0 && len(c.sharedLosses()) == 0 && x.firstFault(causeClock) > lostAt && chance >= x.Lease*3/4
}

// leaseToSave is the lock's lease, unless another caller's release granted c a shorter one, and the hold did not outlast that.
// A lock that hands over cannot tell whether its waiter lives, and so gives it no more at first.
func (x *index) leaseToSave(c *call, lostAt time.Duration) time.Duration {
	for _, r := range c.root.records {
		if x.handedOver(r) && r.from <= lostAt && lostAt <= r.first.Until+inFlight {
			return min(x.Lease, r.first.Until-r.from)
		}
	}
	return x.Lease
}

// checkWorth checks that a hold which is not renewed was good for three quarters of its lease.
func (x *index) checkWorth(f *findings, c *call) {
	lease, end := cmp.Or(c.Lease, x.Lease), c.valid
	if told := when(c.notice); told < min(end, when(c.unlock)) {
		// Without the servers' side, any fault during the hold may have cost it its record.
		if end = told; !x.ServerFacts && len(x.trouble(c, c.hold(), x.recovery(), recoveringFor(x.recovery()))) > 0 {
			return
		}
	}
	if end == forever || x.firstFault(causeClock) <= max(c.end, c.locked.At) || c.endedOnRequest(end) ||
		firstMeeting(c.sharedLosses(), span{c.At, max(end, c.locked.At)}) != nil ||
		c.parent != nil && min(when(c.parent.notice), c.parent.valid) <= end {
		return
	}
	worth := max(end-c.locked.At, 0)
	// The request that was granted may have been on its way for as long as a fault held it up.
	since := span{max(c.At, c.locked.At-lease), max(end, c.locked.At)}
	if worth+since.length()-x.untouched(c, since)+inFlight >= lease*3/4 {
		return
	}
	f.addAs(c.about(span{c.At, c.locked.At}), "", func() string {
		return fmt.Sprintf("At %s %s was granted %q, after waiting %s, but its lease of %s was worth only %s. No fault explains that.",
			clock(c.locked.At), c.who(), c.Name, clock(c.running().length()), clock(lease), clock(worth))
	})
}

// checkFixedLeaseEnds checks that an owner who asked only for fixed leases did not hold on beyond them.
func (x *index) checkFixedLeaseEnds(f *findings, owner *call) {
	if slices.ContainsFunc(owner.family, func(c *call) bool { return c.Lease == 0 }) {
		return
	}
	var beyond span
	for _, c := range owner.family {
		beyond.from = max(beyond.from, c.running().to+overrun(c.Lease))
		// A holder may just not have been told. Without the servers' side it takes the lock's word that it still held.
		if c.granted() && (x.ServerFacts || c.valid < forever || c.unlocked != nil && c.unlocked.Result == OK && !x.SilentUnlock) {
			beyond.to = max(beyond.to, min(c.end, x.end, x.firstFault(causeClock)))
		}
	}
	kept := []span{beyond}
	if x.ServerFacts {
		kept = meeting(owner.stored, beyond)
	}
	for _, s := range kept {
		if s = s.clip(beyond); s.length() > 0 && x.untouched(owner, s) > 0 {
			f.addAs(owner.about(s), "", func() string {
				return fmt.Sprintf("At %s %s was granted %q for a fixed lease of %s, but still held it at %s.",
					clock(owner.locked.At), owner.who(), owner.Name, clock(owner.Lease), clock(s.to))
			})
			return
		}
	}
}
