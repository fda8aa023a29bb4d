package kernel

// Obstacle returns a fault that keeps two hosts from conversing, or nil. A silent link comes before a frozen host.
func (k *Kernel) Obstacle(a, b *Host) *Strike {
	for _, rule := range []*silence{k.silenceBetween(a, b), k.silenceBetween(b, a)} {
		if rule != nil {
			return rule.strike
		}
	}
	for _, h := range []*Host{a, b} {
		if len(h.pauses) > 0 {
			return h.pauses[0]
		}
	}
	return nil
}
