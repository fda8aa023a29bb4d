package sim

import (
	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim/internal/ensemble"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/redisset"
)

var redisLayouts = map[Topology]redisset.Layout{
	Single: redisset.Single, Sentinel: redisset.Sentinel, Cluster: redisset.Cluster, Quorum: redisset.Quorum,
}

// size returns how many servers t has, and how many Redis replicas follow each primary.
func (t Topology) size() (servers, replicas int) {
	layout, isRedis := redisLayouts[t]
	if !isRedis {
		return 3, 0
	}
	primaries, replicas := layout.Shape()
	return primaries * (1 + replicas), replicas
}

// has reports whether t meets a fault's need.
func (t Topology) has(need faults.Need) bool {
	switch need {
	case faults.NeedsRedis:
		return t != Ensemble
	case faults.NeedsStandby:
		return t != Single && t != Quorum
	case faults.NeedsSlots:
		return t == Cluster
	}
	return true
}

// deploy starts the scenario's servers.
func (r *Run) deploy() kernel.Topology {
	s := r.scenario
	r.k.Lease = s.Lease
	if s.Topology == Ensemble {
		return ensemble.New(r.k, ensemble.Config{Lease: s.Lease, Contenders: s.Clients * s.Threads})
	}
	config := redisset.Config{
		Layout: redisLayouts[s.Topology], Clients: s.Clients, Acks: s.Acks, MinReplicas: s.MinReplicas,
		Discover: s.Lock.Open == nil,
	}
	if s.Persist != PersistAny {
		config.Keeps = faults.Mode(s.Persist)
	}
	r.redis = redisset.New(r.k, config)
	return r.redis
}
