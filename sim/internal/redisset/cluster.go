package redisset

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/redisnode"
)

const slotCount = 16384

// slotMap is how the cluster differs from an even split of the slots.
type slotMap struct {
	moved  map[int]*shard
	moving *slotMove
}

func (m *slotMap) hasMoved(slot int) bool {
	return m.moved[slot] != nil || m.moving != nil && m.moving.slot == slot
}

type slotMove struct {
	slot     int
	from, to *shard
}

func (set *Set) ownerOf(slot int) *shard {
	if sh := set.slots.moved[slot]; sh != nil {
		return sh
	}
	return set.shards[slot*len(set.shards)/slotCount]
}

func (s *server) route(slot int) redisnode.Route {
	owner := s.set.ownerOf(slot)
	r := redisnode.Route{Owner: owner.primary.host.Addr, Mine: owner == s.shard && s.master == nil}
	if move := s.set.slots.moving; move != nil && move.slot == slot {
		if r.Mine {
			r.MigratingTo = move.to.primary.host.Addr
		}
		r.Importing = s == move.to.primary
	}
	return r
}

// slotsFor is the answer to CLUSTER SLOTS, as far as a client's side of the network has heard.
func (set *Set) slotsFor(client *observe.Host) []redisnode.SlotRange {
	starts := []int{slotCount}
	for i := range set.shards {
		starts = append(starts, (i*slotCount+len(set.shards)-1)/len(set.shards))
	}
	for slot := range set.slots.moved {
		starts = append(starts, slot, slot+1)
	}
	slices.Sort(starts)
	starts = slices.Compact(starts)
	ranges := make([]redisnode.SlotRange, len(starts)-1)
	for i := range ranges {
		sh := set.ownerOf(starts[i])
		primary := sh.believedBy(client)
		servers := []netip.AddrPort{primary.addr()}
		for _, m := range sh.members {
			if m != primary && m.down == nil {
				servers = append(servers, m.addr())
			}
		}
		ranges[i] = redisnode.SlotRange{First: starts[i], Last: starts[i+1] - 1, Servers: servers}
	}
	return ranges
}

// broadcast passes classic messages over the cluster bus. A server's own replicas get them from its stream.
func (set *Set) broadcast(from *server, messages []redisnode.Message) {
	if set.Layout != Cluster {
		return
	}
	for _, m := range messages {
		for _, to := range set.servers {
			if m.Sharded || to == from || to.master == from || to.down != nil || len(to.host.Conns()) == 0 {
				continue
			}
			set.k.NewPipe(from.host, to.host).Send(observe.Packet{Deliver: func() { to.node.Deliver(m) }})
		}
	}
}

// reshard moves the slot of the fault's lock to the next shard: the lock's key first, the other keys at the end.
func (set *Set) reshard(strike *observe.Strike) {
	key := set.watch.keyOf(strike.Name)
	from := set.shardOf(key)
	to := set.shards[(slices.Index(set.shards, from)+1)%len(set.shards)]
	if set.slots.moving != nil || from.busy || to.busy || from.primary.down != nil || to.primary.down != nil {
		return
	}
	move := &slotMove{slot: redisnode.Slot(key), from: from, to: to}
	strike.Begin(nil, from.primary.host, "slot %d moves from %s to %s, over %v", move.slot, from.primary.host.Name, to.primary.host.Name, observe.Round(strike.Length))
	to.primary.dropStrays(move.slot)
	set.slots.moving, from.busy, to.busy = move, true, true
	from.primary.blame, to.primary.blame = strike, strike
	strike.Hit(nil, from.primary.host, strike.Length+settleTime)
	set.k.After(strike.Length/3, func() { move.migrate([]string{key}) })
	set.k.After(strike.Length, func() {
		move.migrate(from.primary.keysIn(move.slot))
		if set.slots.moved == nil {
			set.slots.moved = map[int]*shard{}
		}
		set.slots.moved[move.slot], set.slots.moving, from.busy, to.busy = to, nil, false, false
		for _, m := range from.members {
			m.node.DropSlot(move.slot)
		}
		strike.End()
	})
}

func (s *server) keysIn(slot int) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.node.Snapshot())), func(key string) bool { return redisnode.Slot(key) != slot })
}

// dropStrays removes keys that a failover brought back after their slot had left.
func (s *server) dropStrays(slot int) {
	for _, key := range s.keysIn(slot) {
		s.put(faults.Reshard, []redisnode.Change{{Key: key}})
	}
}

// migrate moves keys as MIGRATE does: with the time that they have left.
func (m *slotMove) migrate(keys []string) {
	source, target := m.from.primary, m.to.primary
	source.node.ExpireDue()
	for _, key := range keys {
		value := source.node.Get(key)
		if value == nil {
			continue
		}
		target.put(faults.Reshard, []redisnode.Change{{Key: key, Value: m.asOnTarget(value)}})
		source.put(faults.Reshard, []redisnode.Change{{Key: key}})
		target.inherit(source, key)
	}
}

// asOnTarget returns a value of the source's, which may be nil, with its expiry on the target's clock.
func (m *slotMove) asOnTarget(value *redisnode.Value) *redisnode.Value {
	if value == nil || value.ExpiresAt.IsZero() {
		return value
	}
	moved := *value
	moved.ExpiresAt = moved.ExpiresAt.Add(m.to.primary.now().Sub(m.from.primary.now()))
	return &moved
}
