package observe

import (
	"cmp"
	"slices"
	"time"

	"github.com/locksim/locksim/faults"
)

type silence struct {
	strike       *Strike
	from, to     func(*Host) bool
	since, until time.Duration
}

// Silence holds back, for d, everything sent from a host that from accepts to one that to accepts.
func (s *Strike) Silence(from, to func(*Host) bool, d time.Duration) {
	w := s.w
	rule := &silence{s, from, to, w.Now(), w.Now() + d}
	w.silences = append(w.silences, rule)
	w.After(d, func() {
		w.silences = without(w.silences, rule)
		w.RetryBlocked()
	})
}

// Among returns a test for being one of hosts.
func Among(hosts ...*Host) func(*Host) bool {
	return func(h *Host) bool { return slices.Contains(hosts, h) }
}

func (w *World) silenceBetween(from, to *Host) *silence {
	for _, rule := range w.silences {
		if rule.from(from) && rule.to(to) {
			return rule
		}
	}
	return nil
}

// OutOfTouch reports whether two hosts cannot converse, for a silent link or a frozen host, and for how long that has been so.
func (w *World) OutOfTouch(a, b *Host) (time.Duration, bool) {
	since, cut := w.Now(), false
	for _, rule := range []*silence{w.silenceBetween(a, b), w.silenceBetween(b, a)} {
		if rule != nil {
			since, cut = min(since, rule.since), true
		}
	}
	for _, h := range []*Host{a, b} {
		if h.Frozen() {
			since, cut = min(since, h.FrozenSince()), true
		}
	}
	return w.Now() - since, cut
}

// Isolated reports whether a fault has cut a server off from everyone, or stalled it.
func (h *Host) Isolated() bool {
	return h.Frozen() || slices.ContainsFunc(h.w.silences, func(rule *silence) bool {
		return rule.strike.Server == h && rule.strike.Mode == faults.ServerLinks
	})
}

// Obstacle returns a fault that keeps two hosts from conversing, or nil. A silent link comes before a frozen host.
func (w *World) Obstacle(a, b *Host) *Strike {
	for _, rule := range []*silence{w.silenceBetween(a, b), w.silenceBetween(b, a)} {
		if rule != nil {
			return rule.strike
		}
	}
	return cmp.Or(a.PausedBy(), b.PausedBy())
}

// PausedBy returns a pause or stall that has the host frozen, or nil.
func (h *Host) PausedBy() *Strike {
	if len(h.pauses) == 0 {
		return nil
	}
	return h.pauses[0]
}
