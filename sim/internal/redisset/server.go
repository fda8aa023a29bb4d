package redisset

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/redisnode"
)

// server is one Redis process.
type server struct {
	set   *Set
	shard *shard
	host  *observe.Host
	node  *redisnode.Node
	clock clock
	disk  disk

	sessions map[*redisnode.Session]*session // the open ones

	down     *observe.Strike // what has it down, or nil
	blame    *observe.Strike // what last made it send clients away
	master   *server         // nil if it takes writes
	synced   bool            // it has had a full copy since it started
	current  bool            // that copy came from its present master
	replicas []*replication
	// forgotten is the data that it had before it restarted as a replica, until it has a full copy again.
	forgotten map[string]*redisnode.Value

	expiry   *kernel.Timer
	expiryAt time.Duration
	outside  faults.Kind // the fault that is changing its data right now
}

func (set *Set) addServer(sh *shard) *server {
	s := &server{set: set, shard: sh, sessions: map[*redisnode.Session]*session{}}
	s.host = set.k.AddNode(fmt.Sprintf("redis-%d", len(set.servers)+1), s)
	config := redisnode.Config{
		Addr: s.host.Addr, Now: s.now, Linked: s.linked, OnWrite: s.wrote, OnUnmodelled: set.k.Unmodelled,
		After:    func(d time.Duration, f func()) { s.host.After(d, f) },
		OnHangUp: s.hangUp, Homes: set.homes, OneSlot: set.OneSlot, NoWait: set.NoWait, Outside: set.Outside,
	}
	if set.Layout == Cluster {
		config.Route, config.Slots = s.route, func(to *redisnode.Session) []redisnode.SlotRange { return set.slotsFor(s.sessions[to].conn.Client) }
	}
	s.node = redisnode.New(config)
	sh.members = append(sh.members, s)
	set.servers = append(set.servers, s)
	return s
}

// deposed reports whether the server takes writes that no longer count.
func (s *server) deposed() bool { return s != s.shard.primary }

func (s *server) wrote(w redisnode.Write, by *redisnode.Session) {
	s.disk.append(s.set.k.Now(), w)
	for _, r := range s.replicas {
		r.forward(w)
	}
	s.set.broadcast(s, w.Published)
	s.set.noteUnheard(w.Published)
	s.noteLateMessages(w)
	var cause *request
	if by != nil {
		cause = s.sessions[by].last // not always the one that has just arrived, which may have ended a wait
	}
	s.observe(w.Changes, cause)
	s.watchExpiry()
}

func (set *Set) lost(cause faults.Kind) {
	if set.OnLoss != nil {
		set.OnLoss(cause)
	}
}

// watchExpiry makes sure of an event at or before the next expiry.
func (s *server) watchExpiry() {
	next, ok := s.nextExpiry()
	if !ok || s.master != nil || s.down != nil {
		return
	}
	k := s.set.k
	wait := max(s.clock.trueLength(next.Sub(s.now())), 1)
	if s.expiry.Pending() && s.expiryAt <= k.Now()+wait {
		return
	}
	s.expiry.Cancel()
	s.expiryAt = k.Now() + wait
	s.expiry = k.After(wait, func() {
		if s.master == nil && s.down == nil {
			s.node.ExpireDue()
			s.reviewRecords()
			s.watchExpiry()
		}
	})
}

// stop kills the process.
func (s *server) stop(strike *observe.Strike) {
	s.down, s.synced = strike, false
	s.dropClients(strike)
	s.detachReplicas()
	if s.master != nil {
		s.master.detach(s)
	}
	s.node.FlushScripts()
}

func (s *server) hangUp(on *redisnode.Session) {
	for _, c := range s.host.Conns() {
		if c.Session().(*session).redis == on {
			c.Reset(s.blame)
		}
	}
}

func (s *server) dropClients(strike *observe.Strike) {
	for _, c := range s.host.Conns() {
		c.Reset(strike)
	}
}

var keptOverRestart = map[faults.Mode]string{
	faults.KeepNone:     "empty",
	faults.KeepEverysec: "without its last second",
	faults.KeepAlways:   "with all its data",
}

func (s *server) restart(strike *observe.Strike) {
	if s.down != nil || s.shard.busy && (s == s.shard.former || s.set.slots.moving != nil) {
		return
	}
	k, keeps := s.set.k, strike.Mode
	if s.set.Keeps != "" {
		keeps = s.set.Keeps
	}
	strike.Begin(nil, s.host, "%s restarts: down for %v, then back %s", s.host.Name, observe.Round(strike.Length), keptOverRestart[keeps])
	if _, noticed := s.set.Serves(s.host); noticed {
		strike.Hit(nil, s.host, strike.Length+settleTime)
	}
	if s.master != nil && s.synced {
		s.forgotten = s.node.Snapshot()
	}
	s.stop(strike)
	data, offset := s.disk.recover(k.Now(), keeps)
	k.After(strike.Length, func() {
		s.down = nil
		s.node.Restarted()
		s.load(data, offset)
		if s == s.shard.primary {
			s.takeOver(s, faults.Restart)
			s.lead()
		} else {
			s.follow(s.shard.primary)
		}
		k.After(settleTime, strike.End)
	})
}

func (s *server) load(data map[string]*redisnode.Value, offset int64) {
	s.node.Load(data, offset)
	s.disk = disk{saved: maps.Clone(data), offset: offset}
}

// evict removes a key that has a TTL. The lock's key is the first choice.
func (s *server) evict(strike *observe.Strike) {
	if s.master != nil || s.down != nil {
		return
	}
	data := s.node.Snapshot()
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(data)), func(key string) bool { return data[key].ExpiresAt.IsZero() })
	lock := s.set.watch.keyOf(strike.Name)
	if i := slices.Index(keys, lock); i > 0 {
		keys = slices.Insert(slices.Delete(keys, i, i+1), 0, lock)
	}
	if strike.Key >= len(keys) {
		return
	}
	key := keys[strike.Key]
	strike.Begin(nil, s.host, "%s runs short of memory and evicts %s", s.host.Name, key)
	strike.Detail(key, 0)
	strike.Hit(nil, s.host, 0)
	s.put(faults.Evict, []redisnode.Change{{Key: key}})
	strike.End()
}

func (s *server) put(cause faults.Kind, changes []redisnode.Change) {
	s.node.ExpireDue()
	s.outside = cause
	s.node.Put(changes)
	s.outside = ""
}
