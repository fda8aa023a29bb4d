package sim

import (
	"cmp"

	"github.com/locksim/locksim/internal/seededruntime"
	"github.com/locksim/locksim/model"
)

// Applies reports whether the scenario's runs are judged on p. If not, p is skipped unless a run records that it is broken.
func (s Scenario) Applies(p model.Property) bool {
	s.Lease = cmp.Or(s.Lease, defaultLease)
	return p == model.Data || s.Lock.Open != nil && p.AppliesTo(s.setup())
}

// setup says which rules apply to the scenario's runs.
func (s Scenario) setup() model.Setup {
	return model.Setup{
		Lock: s.Lock.Name, Lease: s.Lease,
		Reentrant: s.Lock.Reentrant, Renews: s.Lock.Renews, Tokens: s.Lock.Tokens, Fair: s.Lock.Fair,
		ServerFacts: s.Lock.hasServer(), FullAcks: s.Acks > 0 && s.Acks == s.replicas(), Quorum: s.Topology.backEnd().Quorum,
		Complete: true, Grace: s.Lock.Grace, RidesOut: s.Lock.RidesOut, SilentUnlock: s.Lock.SilentUnlock,
		RealPauses: seededruntime.Active(), MaxDrift: s.Lock.MaxDrift,
	}
}
