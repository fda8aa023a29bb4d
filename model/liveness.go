package model

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const (
	longestIdle  = time.Second
	blockersTold = 3                     // one on each server of a quorum
	inFlight     = 20 * time.Millisecond // for a request sent just before its hold ended
)

func (x *index) checkLiveness(f *findings) {
	calm := span{0, x.end}
	if len(x.fired) > 0 {
		calm.from = max(x.healed.At, x.healed.Until)
		f.Exercised = f.Exercised && calm.length() > 0
	} else {
		calm.from = x.events[0].At
	}
	for _, c := range x.calls {
		if x.Renews && c.granted() && c.Lease == 0 && c.root.Lease == 0 {
			x.checkKept(f, c)
		}
		if c.parent != nil && c.parent.held {
			x.checkReenters(f, c, calm)
		}
	}
	for _, e := range x.leaks {
		f.addAs(Violation{At: e.At, Name: e.Name}, "", func() string {
			return fmt.Sprintf("At %s a goroutine was still running after its lock had gone: %s.", clock(e.At), plain(e.Text))
		})
	}
	if calm.length() <= 0 {
		return
	}
	for _, n := range x.names {
		x.checkIdle(f, n, calm)
		for _, r := range n.records.items {
			x.checkGone(f, r, "record", calm)
		}
		for _, r := range n.queue.items {
			x.checkGone(f, r, "queue entry", calm)
		}
	}
}

// checkKept checks that a renewing lock did not lose a hold that it had the chance to renew.
func (x *index) checkKept(f *findings, c *call) {
	lostAt, how := forever, ""
	if at := when(c.notice); at <= c.end && at < when(c.unlock) && (c.parent == nil || at < when(c.parent.notice)) {
		lostAt, how = at, "was told that it had lost"
	}
	for _, r := range c.records {
		live := c.locked.At < r.to && r.to < min(c.ownerEnd, lostAt)
		if live && r.removedAs(causeExpired) && len(meeting(c.stored, instant(r.to+1))) == 0 {
			lostAt, how = r.to, "had its record expire while it still held"
		}
	}
	lately := span{lostAt - x.Lease/2, lostAt}
	if lostAt == forever || x.wasHit(c, lately) {
		return
	}
	f.add(c.about(instant(lostAt)), firstMeeting(c.root.losses, lately.clip(span{c.locked.At, forever})), func() string {
		return fmt.Sprintf("At %s %s %s %q, although its process had run, with a server in reach, for the last half lease (%s).",
			clock(lostAt), c.who(), how, c.Name, clock(x.Lease/2))
	})
}

// checkReenters checks that a re-entry did not wait for its own hold. The name is held
// all that time, so no other rule sees the deadlock.
func (x *index) checkReenters(f *findings, c *call, calm span) {
	waiting := c.wait().clip(calm).clip(c.parent.hold())
	if waiting.length() <= x.Lease {
		return
	}
	for _, stored := range meeting(c.root.stored, waiting) {
		if stuck := stored.clip(waiting); stuck.length() > x.Lease {
			f.addAs(c.about(stuck), "", func() string {
				return fmt.Sprintf("%s waited %s from %s to re-enter %q, which it already held, with no fault in effect.",
					c.who(), clock(stuck.length()), clock(stuck.from), c.Name)
			})
		}
	}
}

// checkIdle checks that a name did not stay unheld while someone waited for it.
// A try is not waiting, unless it blocks for more than a lease.
func (x *index) checkIdle(f *findings, n *lockName, calm span) {
	var waiters timeline[claim]
	var waits []span
	for _, c := range n.calls {
		if s := c.wait().clip(calm); c.parent == nil && s.length() > 0 && (!c.Try || s.length() > x.Lease) {
			waits = append(waits, s)
			waiters.items = append(waiters.items, claim{s, c, c})
		}
	}
	held := n.held()
	for _, wanted := range union(waits) {
		for idle := range wanted.without(held) {
			if idle.length() <= longestIdle {
				continue
			}
			longest := slices.MaxFunc(slices.Collect(waiters.during(idle)), func(a, b claim) int {
				return cmp.Compare(a.clip(idle).length(), b.clip(idle).length())
			}).call
			v := longest.about(idle)
			blockers := slices.Collect(n.records.during(instant(idle.from + longestIdle)))
			blockers = blockers[:min(len(blockers), blockersTold)]
			for _, r := range blockers {
				if r.owner != nil && !slices.Contains(v.Holds, r.owner.Hold) {
					v.Holds = append(v.Holds, r.owner.Hold)
				}
			}
			f.addAs(v, "", func() string {
				text := fmt.Sprintf("Nobody held %q for %s from %s, with no fault in effect, although %s was waiting from %s.",
					n.name, clock(idle.length()), clock(idle.from), longest.who(), clock(longest.At))
				for _, r := range blockers {
					text += fmt.Sprintf(" %s still had a record of %s.", plain(r.first.Node), r.owner.who())
				}
				return text
			})
		}
	}
}

// held returns the times in which the name had a live hold.
func (n *lockName) held() []span {
	var held []span
	for _, c := range n.calls {
		if c.held {
			held = append(held, c.hold())
		}
	}
	return union(held)
}

// checkGone checks that a record or queue entry did not outlive its owner by more than a lease.
func (x *index) checkGone(f *findings, r *record, what string, calm span) {
	ended, lease := r.from, x.Lease
	if r.owner != nil {
		ended, lease = r.owner.ownerEnd, max(lease, r.owner.Lease)
	}
	overdue := r.clip(calm).clip(span{ended + lease + lease/100 + inFlight, forever})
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
		if n := len(r.wrote); n > 0 && r.wrote[n-1] > ended+inFlight {
			text += fmt.Sprintf(" It was renewed after that, last at %s.", clock(r.wrote[n-1]))
		}
		return text
	})
}
