package kernel

import "cmp"

// Obstacle returns a fault that keeps two hosts from conversing, or nil. A silent link comes before a frozen host.
func (k *Kernel) Obstacle(a, b *Host) *Strike {
	for _, rule := range []*silence{k.silenceBetween(a, b), k.silenceBetween(b, a)} {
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
