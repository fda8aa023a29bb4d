package model

import (
	"fmt"
	"slices"
)

// checkRoom checks that nobody waited for a name that others held, but that had room for it too.
// Where nobody holds it, checkIdle judges.
func (x *index) checkRoom(f *findings, n *lockName, calm span) {
	if !slices.ContainsFunc(n.calls, (*call).shares) {
		return
	}
	var calls timeline[claim]
	for _, c := range n.calls {
		calls.items = append(calls.items, claim{span{c.At, c.end}, c, c.root})
	}
	entries := map[*call][]*record{}
	for _, entry := range n.queue.items {
		entries[entry.owner] = append(entries[entry.owner], entry)
	}
	held, lease := n.held(), overrun(x.longestLease(n.calls))
	for _, c := range n.calls {
		wait := c.wait().clip(span{0, x.end})
		if !c.shares() || c.parent != nil || wait.length() <= longestIdle {
			continue
		}
		reasons := slices.Concat(
			x.keptWaiting(c, slices.Collect(calls.during(wait)), entries), x.obstructed(n, wait, calm, lease),
			x.trouble(c, wait, lease, recoveringFor(lease)))
		for roomy := range wait.without(union(reasons)) {
			roomy.from += x.clockError(c, span{roomy.from - lease, roomy.to})
			if roomy.length() > longestIdle && len(meeting(held, span{roomy.from + 1, roomy.to - 1})) > 0 {
				f.addRoom(c, roomy)
			}
		}
	}
}

// keptWaiting returns when the holders, with the waiters that may come before c, left no room for it.
func (x *index) keptWaiting(c *call, others []claim, entries map[*call][]*record) []span {
	var holds []load
	for _, other := range others {
		if other.call.held {
			holds = append(holds, load{other.call.hold(), other.call.demand()})
		}
	}
	loads, blocked := slices.Clone(holds), map[demandOf][]span{}
	for _, claim := range others {
		other := claim.call
		if other == c || other.parent != nil {
			continue
		}
		if other.beganSeq < c.beganSeq {
			for s := range other.wait().without(x.queuedAhead(c, other, entries)) {
				loads = append(loads, load{s, other.demand()})
			}
			continue
		}
		ahead := x.queuedAhead(other, c, entries)
		if !x.Fair || !x.ServerFacts {
			// A later one may be preferred, but counts only while it has a reason to wait itself. Else two could excuse each other.
			key := demandOf{other.demand(), other.Size}
			if _, known := blocked[key]; !known {
				blocked[key] = crowdedOut(other, holds)
			}
			ahead = clipAll(blocked[key], other.wait())
		}
		for _, s := range ahead {
			loads = append(loads, load{s, other.demand()})
		}
	}
	return crowdedOut(c, loads)
}

type demandOf struct {
	usage
	size int
}

// queuedAhead returns when a fair lock's queue had one waiter ahead of another.
func (x *index) queuedAhead(first, second *call, entries map[*call][]*record) (spans []span) {
	for _, behind := range entries[second] {
		for _, ahead := range entries[first] {
			if x.Fair && ahead.seq < behind.seq && ahead.first.Node == behind.first.Node {
				spans = append(spans, ahead.clip(behind.span).clip(first.wait()))
			}
		}
	}
	return union(slices.DeleteFunc(spans, func(s span) bool { return s.length() < 0 }))
}

func (f *findings) addRoom(c *call, roomy span) {
	f.addAs(c.about(roomy), "", func() string {
		return fmt.Sprintf("%s waited %s, from %s, for %s of %q, although its holders and earlier waiters left room for that, with no fault in the way.",
			c.who(), clock(roomy.length()), clock(roomy.from), c.share(), c.Name)
	})
}
