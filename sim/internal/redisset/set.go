// Package redisset deploys simulated Redis servers: alone, replicated under Sentinel,
// as a cluster, behind one address, or side by side for a quorum. It applies the faults that depend on the
// deployment, and logs what the servers did with each lock.
package redisset

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/topologies"
	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/redisnode"
)

// Layout is a kind of deployment, by the name of its topology.
type Layout string

// The layouts.
const (
	Single   Layout = "single"
	Sentinel Layout = "sentinel"
	Cluster  Layout = "cluster"
	Quorum   Layout = "quorum"
	Endpoint Layout = "endpoint"
)

// Config describes a deployment.
type Config struct {
	Layout      Layout
	Replicas    int // of each primary, if not the layout's default
	Clients     int
	Acks        int // what the clients wait for
	MinReplicas int
	// OneSlot, NoWait and Outside are as in redisnode.Config.
	OneSlot, NoWait bool
	Outside         func(job func()) error
	// Keeps overrides what a restart keeps, if set.
	Keeps faults.Mode
	// Discover watches every key that is given a TTL, for workloads that bring their own lock.
	Discover bool
}

// Set is the servers of one run.
type Set struct {
	// OnLoss, if set, is called when a server takes over or comes back, perhaps without some writes.
	OnLoss func(cause faults.Kind)

	// Crowded is set if a client may have had to wait for a pooled connection.
	Crowded bool
	// asksAfterReplicas is set once a client has sent WAIT or INFO, as a lock may without being told to.
	asksAfterReplicas bool
	// listeners are the sessions that have asked to subscribe.
	listeners []*session

	Config
	k        *observe.World
	shards   []*shard
	servers  []*server
	sentinel *sentinel
	slots    slotMap
	homes    redisnode.Homes
	clients  map[*observe.Host]*client
	watch    watchList
	scripts  map[string]abilities // by SHA-1
}

// shard is a primary and its replicas.
type shard struct {
	name    string
	members []*server
	primary *server // the one whose data counts
	busy    bool    // with a failover or a slot move
	// former is the primary that the clients in misled still believe in.
	former *server
	misled map[int]bool
}

// New starts the servers.
func New(k *observe.World, config Config) *Set {
	set := &Set{Config: config, k: k, homes: redisnode.Homes{}, clients: map[*observe.Host]*client{}, watch: newWatchList()}
	shape := topologies.Named(config.Layout)
	primaries, replicas := shape.Servers, shape.Replicas
	for i := range primaries {
		sh := &shard{name: fmt.Sprint(i + 1)}
		set.shards = append(set.shards, sh)
		sh.primary = set.addServer(sh)
	}
	for _, sh := range set.shards {
		for range cmp.Or(config.Replicas, replicas) {
			replica := set.addServer(sh)
			replica.node.SetPrimary(sh.primary.host.Addr)
			replica.master, replica.synced, replica.current = sh.primary, true, true
			sh.primary.attach(replica)
		}
	}
	switch config.Layout {
	case Sentinel:
		set.sentinel = newSentinel(set)
	case Endpoint:
		set.openEndpoint()
	}
	return set
}

// Release frees the servers for another run.
func (set *Set) Release() {
	for _, s := range set.servers {
		s.node.Release()
	}
}

// Addrs lists the servers' addresses.
func (set *Set) Addrs() []string {
	addrs := make([]string, len(set.servers))
	for i, s := range set.servers {
		addrs[i] = s.host.Addr
	}
	return addrs
}

// Current returns a key's value on the server whose data counts.
func (set *Set) Current(key string) *redisnode.Value {
	if move := set.slots.moving; move != nil && move.slot == redisnode.Slot(key) {
		if value := move.to.primary.node.Get(key); value != nil {
			return value
		}
	}
	return set.shardOf(key).primary.node.Get(key)
}

// Deposed reports whether the named server's writes no longer count.
func (set *Set) Deposed(name string) bool {
	return slices.ContainsFunc(set.servers, func(s *server) bool { return s.host.Name == name && s.deposed() })
}

func (set *Set) shardOf(key string) *shard {
	if set.Layout != Cluster {
		return set.shards[0]
	}
	return set.ownerOf(redisnode.Slot(key))
}

func (set *Set) serverAt(h *observe.Host) *server { return set.servers[h.Index-1] }

// Primary implements observe.Topology.
func (set *Set) Primary(name string) *observe.Host {
	return set.shardOf(set.watch.keyOf(name)).primary.host
}

// Serves implements observe.Topology.
func (set *Set) Serves(h *observe.Host) (shard string, noticed bool) {
	s := set.serverAt(h)
	return set.label(s.shard), s == s.shard.primary || set.NeedsPeers()
}

// label names a shard in the history.
func (set *Set) label(sh *shard) string {
	if set.Layout != Cluster {
		return ""
	}
	return sh.name
}

// NeedsPeers implements observe.Topology.
func (set *Set) NeedsPeers() bool {
	return set.Acks > 0 || set.MinReplicas > 0 || set.asksAfterReplicas
}

// Inject implements observe.Topology.
func (set *Set) Inject(s *observe.Strike) {
	target := set.serverAt(s.Server)
	switch s.Kind {
	case faults.Failover:
		set.failOver(s, target.shard)
	case faults.Restart:
		target.restart(s)
	case faults.Clock:
		target.moveClock(s)
	case faults.Evict:
		target.evict(s)
	case faults.Reshard:
		set.reshard(s)
	case faults.Refuse:
		target.refuse(s)
	}
}

// believedBy returns the primary as a client knows it.
func (sh *shard) believedBy(client *observe.Host) *server {
	if sh.misled[client.Index] {
		return sh.former
	}
	return sh.primary
}

// settleTime is ample for servers to reconnect and copy their data once nothing is in the way.
const settleTime = 10 * time.Millisecond
