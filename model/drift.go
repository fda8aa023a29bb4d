package model

import (
	"math"
	"slices"
	"time"
)

// No lock can tell that its own clock runs at the wrong rate. A jump of the wall clock excuses nothing: the monotonic clock is there to be used.

// share is how much a drift's clock gains, or if it is negative loses, in a unit of time.
func (h *hit) share() float64 { return float64(h.Value) / 1e6 }

// errorIn is the most by which the drift can move an instant that its process timed during s.
func (h *hit) errorIn(s span) time.Duration {
	return time.Duration(float64(max(h.clip(s).length(), 0)) * math.Abs(h.share()))
}

// clockError is how far the clock of c's process went wrong during s.
func (x *index) clockError(c *call, s span) (sum time.Duration) {
	for _, drift := range x.drifts[c.Client] {
		sum += drift.errorIn(s)
	}
	return sum
}

// excuseDrift covers the time by which a clock that was slower than the lock allows made a lease seem longer than it was.
func (x *index) excuseDrift(c *call) {
	if len(x.drifts[c.Client]) == 0 {
		return
	}
	lease := x.longestLease(c.family)
	for _, end := range c.leaseEnds() {
		counted := span{end - overrun(lease), max(c.holdsEnd, end)}
		slip := excuse{span: instant(end), of: c}
		for _, drift := range x.drifts[c.Client] {
			if drift.share() >= 0 || !drift.meets(counted) {
				continue
			}
			// The margin is for the difference between the two clocks.
			if slip.to += drift.errorIn(counted); -drift.share() > x.MaxDrift || x.firstFault(causeClock) <= end {
				slip.by = drift.Event
			}
		}
		if slip.by != nil {
			c.slips, c.losses = append(c.slips, slip), append(c.losses, slip)
		}
	}
}

// leaseEnds returns when an owner's lease ran out, or would have if a server had not lost its record.
func (c *call) leaseEnds() (ends []time.Duration) {
	for _, stored := range c.stored {
		if slices.ContainsFunc(c.records, func(r *record) bool { return r.to == stored.to && r.removedAs(causeExpired) }) {
			ends = append(ends, stored.to)
		}
	}
	for _, loss := range c.losses {
		if loss.to == loss.by.Until {
			ends = append(ends, loss.to)
		}
	}
	return ends
}
