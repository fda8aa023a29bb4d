package model

import "time"

// A read-write lock or semaphore that is not fair may keep its waiters where the history does not show them.
// A fault can leave one's mark there after its wait, for a lease at most.

// leftMarks returns when each waiter's mark may have outlasted its wait.
func (x *index) leftMarks(n *lockName) *timeline[claim] {
	if x.Fair || !n.shared || len(n.queue.items) > 0 || len(x.fired)+len(x.hits) == 0 {
		return nil
	}
	if n.marks == nil {
		var marks []claim
		for _, c := range n.calls {
			end := c.wait().to
			if c.Try || end > x.end {
				continue
			}
			left := span{end, end + overrun(x.Lease)}
			if left.from = x.leftMarkFrom(n, c, left); left.length() > 0 {
				marks = append(marks, claim{left, c, c.root})
			}
		}
		n.marks = inOrder(marks)
	}
	return n.marks
}

// leftMarkFrom returns from when in s a fault may have left c's mark, or forever. That takes its death,
// a fault in the way of its leaving, or a server that takes over and has heard only that it had to wait.
func (x *index) leftMarkFrom(n *lockName, c *call, s span) time.Duration {
	if c.locked == nil && c.died <= x.end || x.mayHaveFailedToLeave(c) {
		return s.from
	}
	takeovers := x.trouble(c, span{c.At, s.to}, 0, func(h hit) time.Duration {
		if h.changesServer() {
			return 0
		}
		return -1
	})
	if len(takeovers) == 0 {
		return forever
	}
	for r := range n.records.during(c.wait()) {
		if r.owner != c.root && (c.Mode != ReadMode || !r.owner.shares()) {
			return max(s.from, takeovers[0].from)
		}
	}
	return forever
}

// mayHaveFailedToLeave reports whether a fault touched a call that went without the lock.
func (x *index) mayHaveFailedToLeave(c *call) bool {
	return !c.granted() && len(x.trouble(c, c.running(), 0, recoveringFor(0))) > 0
}

// addMarks adds the marks that others than the owner may have left in s.
func (x *index) addMarks(taken shares, n *lockName, s span, owner *call) {
	for mark := range x.leftMarks(n).during(s) {
		if mark.owner != owner {
			taken.add(mark.owner, load{mark.clip(s), mark.call.demand()})
		}
	}
}

// markedOut returns the times in s in which such marks left no room for one of the waiters, behind which the rest may stand.
func (x *index) markedOut(n *lockName, s span) (spans []span) {
	taken := shares{}
	if x.addMarks(taken, n, s, nil); len(taken) == 0 {
		return nil
	}
	marks := taken.loads()
	for w := range n.waits().during(s) {
		spans = append(spans, clipAll(crowdedOut(w.call, marks), w.span)...)
	}
	return spans
}
