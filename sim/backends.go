package sim

import (
	"slices"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/topologies"
	"github.com/locksim/locksim/sim/internal/ensemble"
	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/redisset"
)

// Topology is how the lock's servers are deployed.
type Topology string

// The topologies.
const (
	Sentinel Topology = "sentinel" // a primary and two replicas, found through Sentinel
	Single   Topology = "single"
	Cluster  Topology = "cluster"  // three primaries with a replica each
	Endpoint Topology = "endpoint" // one address, with a primary, two replicas and failover behind it
	Quorum   Topology = "quorum"   // three independent servers
	Ensemble Topology = "ensemble" // three ZooKeeper servers
)

// Topologies lists every topology.
func Topologies() []Topology { return topologiesWhere(func(backEnd) bool { return true }) }

// Faults lists the kinds of fault that can happen in t.
func (t Topology) Faults() []faults.Kind {
	return slices.DeleteFunc(faults.Kinds(), func(k faults.Kind) bool { return !t.backEnd().Suffers(string(k)) })
}

type backEnd = topologies.Entry

func (t Topology) backEnd() backEnd { return topologies.Named(t) }

func (s Scenario) replicas() int { return s.Topology.backEnd().ReplicasEach(s.Replicas) }

// servers counts the replicas too.
func (s Scenario) servers() int { return s.Topology.backEnd().Servers * (1 + s.replicas()) }

// topologiesWhere lists the topologies whose back ends pass a test.
func topologiesWhere(passes func(backEnd) bool) (names []Topology) {
	for _, b := range topologies.All {
		if passes(b) {
			names = append(names, Topology(b.Name))
		}
	}
	return names
}

// deploy starts the scenario's servers.
func (r *Run) deploy() observe.Topology {
	switch s := r.scenario; {
	case s.Topology.backEnd().IsRedis():
		return r.deployRedis()
	case s.Topology == Ensemble:
		return ensemble.New(r.k, ensemble.Config{Lease: s.Lease, Contenders: s.Clients * s.Threads})
	}
	panic("no back end deploys topology " + r.scenario.Topology)
}

func (r *Run) deployRedis() observe.Topology {
	s := r.scenario
	config := redisset.Config{
		Layout: redisset.Layout(s.Topology), Replicas: s.Replicas, OneSlot: s.OneSlot, NoWait: s.NoWait,
		Clients: s.Clients, Acks: s.Acks, MinReplicas: s.MinReplicas, Discover: s.Lock.Open == nil, Outside: r.outside.Do,
	}
	if s.Persist != PersistAny {
		config.Keeps = faults.Mode(s.Persist)
	}
	r.redis = redisset.New(r.k, config)
	return r.redis
}
