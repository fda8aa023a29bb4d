package model

import "time"

// Waits returns how long each granted lock call took, re-entry aside, in the order in which they began.
func (h History) Waits() []time.Duration {
	var waits []time.Duration
	for _, c := range indexCalls(h).calls {
		if c.parent == nil && c.granted() {
			waits = append(waits, c.locked.At-c.At)
		}
	}
	return waits
}

// Availability returns the time in which some live caller waited for a name or held it, and the
// part of that time in which nobody held it. Both are sums over all names.
func (h History) Availability() (wanted, unheld time.Duration) {
	x := indexCalls(h)
	for _, n := range x.names {
		held := n.held()
		for _, s := range held {
			wanted += min(s.to, x.end) - s.from
		}
		waits := make([]span, len(n.calls))
		for i, c := range n.calls {
			waits[i] = c.wait()
		}
		for _, wait := range union(waits) {
			for s := range wait.without(held) {
				unheld += min(s.to, x.end) - s.from
			}
		}
	}
	return wanted + unheld, unheld
}
