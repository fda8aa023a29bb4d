// Package topologies describes each topology as plain data, for the simulator, the reports and the command.
package topologies

import (
	"cmp"
	"slices"
	"strings"

	"github.com/locksim/locksim/internal/textual"
)

// Entry is all that is known of a topology outside its back end.
type Entry struct {
	Name     string
	Servers  int // leaving out replicas
	Replicas int // that follow each of those by default, and that a client can wait for
	Quorum   int // independent servers that must grant, if there are several
	Meets    []Need
	// HoldsData says that the workload's data may live there, and KeepsAll that a restart loses nothing.
	HoldsData, KeepsAll bool
	// OneAddress says that clients see neither replicas nor failovers.
	OneAddress bool
	// Unmodelled tells a report's reader what the simulated servers leave out.
	Unmodelled string

	about string // {replicas} stands for those of each primary
}

const realRedis = "The real Redis server. Commands run in miniredis; replication and failover are modelled by their effects, without Sentinel's elections or a cluster's gossip."

// All has every topology. The first is the default.
var All = []Entry{{
	Name: "sentinel", about: "a Redis primary and {replicas}, found through Sentinel",
	Servers: 1, Replicas: 2, Meets: []Need{NeedsRedis, NeedsStandby}, HoldsData: true,
	Unmodelled: realRedis,
}, {
	Name: "single", about: "one Redis server",
	Servers: 1, Meets: []Need{NeedsRedis}, HoldsData: true,
	Unmodelled: realRedis,
}, {
	Name: "cluster", about: "a Redis Cluster of three primaries, each with {replicas}",
	Servers: 3, Replicas: 1, Meets: []Need{NeedsRedis, NeedsStandby, NeedsSlots}, HoldsData: true,
	Unmodelled: realRedis,
}, {
	Name: "endpoint", about: "a Redis primary and {replicas}, behind one address",
	Servers: 1, Replicas: 2, Meets: []Need{NeedsRedis, NeedsStandby}, HoldsData: true, OneAddress: true,
	Unmodelled: "The real Redis server, and any vendor's proxy. Commands run in miniredis; replication, failover and the moving address are modelled by their effects.",
}, {
	Name: "quorum", about: "three independent Redis servers",
	Servers: 3, Quorum: 2, Meets: []Need{NeedsRedis},
	Unmodelled: realRedis,
}, {
	Name: "ensemble", about: "three ZooKeeper servers",
	Servers: 3, Meets: []Need{NeedsStandby}, KeepsAll: true,
	Unmodelled: "ZooKeeper's consensus protocol. The ensemble is modelled by its guarantees.",
}}

// Named returns the entry of a topology. One that is not listed, or not chosen yet, has the default's faults.
func Named[S ~string](name S) Entry {
	if i := slices.IndexFunc(All, func(e Entry) bool { return e.Name == string(name) }); i >= 0 {
		return All[i]
	}
	return Entry{Meets: All[0].Meets, Unmodelled: realRedis}
}

// Suffers reports whether a kind of fault can happen to these servers.
func (e Entry) Suffers(kind string) bool {
	return NeedOf[kind] == 0 || slices.Contains(e.Meets, NeedOf[kind])
}

// IsRedis reports whether the servers are Redis.
func (e Entry) IsRedis() bool { return slices.Contains(e.Meets, NeedsRedis) }

// ReplicasEach returns how many replicas follow each primary: those asked for, or the default for 0.
func (e Entry) ReplicasEach(asked int) int { return cmp.Or(asked, e.Replicas) }

// About describes the servers in a phrase, with the replicas asked for.
func (e Entry) About(asked int) string {
	return strings.ReplaceAll(e.about, "{replicas}", textual.Plural(e.ReplicasEach(asked), "asynchronous replica"))
}
