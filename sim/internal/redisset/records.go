package redisset

import (
	"cmp"
	"slices"
	"time"

	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/redisnode"
)

// A lock with several holders says itself who they are, from any keys. Their leases may be
// mere numbers to Redis, so the simulator watches the clock for them.

func (n *lockName) readsOwnRecords() bool { return n.keys.Records != nil }

// recordsIn lists the records that some data has for the name, overdue or not.
func (w *watchList) recordsIn(n *lockName, get func(key string) *redisnode.Value) (records []observe.Holding) {
	if !n.readsOwnRecords() {
		value := get(n.keys.Lock)
		for _, owner := range n.ownersIn(value) {
			records = append(records, observe.Holding{Owner: owner, Expires: value.ExpiresAt})
		}
		return records
	}
	records = n.keys.Records(func(key string) observe.Stored {
		w.recordKeys[key] = n
		return storedOf(get(key))
	})
	slices.SortFunc(records, func(a, b observe.Holding) int {
		return cmp.Or(cmp.Compare(a.Owner, b.Owner), b.Expires.Compare(a.Expires))
	})
	return slices.CompactFunc(records, func(a, b observe.Holding) bool { return a.Owner == b.Owner })
}

func storedOf(v *redisnode.Value) observe.Stored {
	if v == nil {
		return observe.Stored{}
	}
	s := observe.Stored{Exists: true, Text: v.Text, Expires: v.ExpiresAt, Fields: map[string]string{}, Scores: map[string]float64{}}
	for _, f := range v.Fields {
		s.Fields[f.Name] = f.Value
	}
	for i, item := range v.Items {
		if s.Scores[item] = 0; i < len(v.Scores) {
			s.Scores[item] = v.Scores[i]
		}
	}
	return s
}

func findRecord(records []observe.Holding, owner string) (observe.Holding, bool) {
	if i := slices.IndexFunc(records, func(r observe.Holding) bool { return r.Owner == owner }); i >= 0 {
		return records[i], true
	}
	return observe.Holding{}, false
}

// overdue goes by Redis's rule for keys, which last through their final millisecond.
func (s *server) overdue(expires time.Time) bool {
	return !expires.IsZero() && expires.UnixMilli() < s.now().UnixMilli()
}

// liveRecords lists the records that the server has now. While their slot moves, some of their keys may be on the other side.
func (s *server) liveRecords(n *lockName) []observe.Holding {
	move := s.set.slots.moving
	records := s.set.watch.recordsIn(n, func(key string) *redisnode.Value {
		value := s.node.Get(key)
		if value != nil || move == nil || move.slot != redisnode.Slot(key) || s != move.to.primary || len(n.on(s).records) == 0 {
			return value
		}
		return move.asOnTarget(move.from.primary.node.Get(key))
	})
	return slices.DeleteFunc(records, func(r observe.Holding) bool { return s.overdue(r.Expires) })
}

// reviewRecords logs what the clock alone has done to them.
func (s *server) reviewRecords() {
	for _, n := range s.set.watch.names {
		if n.readsOwnRecords() && s.master == nil && s.down == nil && s.hasName(n) {
			s.observeLock(n, s.liveRecords(n), false, nil)
		}
	}
}

func (s *server) hasName(n *lockName) bool {
	return s.set.Layout != Cluster || s.set.shardOf(n.keys.Lock) == s.shard || len(n.on(s).records) > 0
}

// nextExpiry returns when a key or a record is next overdue.
func (s *server) nextExpiry() (next time.Time, ok bool) {
	next, ok = s.node.NextExpiry()
	for _, n := range s.set.watch.names {
		if !n.readsOwnRecords() {
			continue
		}
		for _, rec := range n.on(s).records {
			if due := time.UnixMilli(rec.expires.UnixMilli() + 1); !rec.expires.IsZero() && (!ok || due.Before(next)) {
				next, ok = due, true
			}
		}
	}
	return next, ok
}
