package redisset

import (
	"cmp"
	"slices"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/redisnode"
)

// takeOver compares the data that the server starts to serve with what its
// predecessor, which after a restart is itself, had promised.
func (s *server) takeOver(predecessor *server, cause faults.Kind) {
	for _, n := range s.set.watch.names {
		if s.set.Layout != Cluster || s.set.shardOf(n.keys.Lock) == s.shard {
			s.takeOverName(n, predecessor, cause)
		}
	}
	s.watchExpiry() // for records that are no keys
	s.set.k.SetBack(predecessor.now().Sub(s.now()))
	if s.forgotten != nil {
		cause, s.forgotten = faults.Restart, nil
	}
	s.set.lost(cause)
}

func (s *server) takeOverName(n *lockName, predecessor *server, cause faults.Kind) {
	promised, v := *n.on(predecessor), n.on(s)
	records := slices.DeleteFunc(s.set.watch.recordsIn(n, s.node.Get), func(kept observe.Holding) bool {
		return n.readsOwnRecords() && s.overdue(kept.Expires) && promised.find(kept.Owner) == nil
	})
	for _, rec := range promised.records {
		if _, stays := findRecord(records, rec.owner); stays {
			continue
		}
		if predecessor == s {
			s.log(model.Removed, n, rec.holder, nil, model.Event{Cause: string(cause)})
		}
		predecessor.broke(n, rec, s.blameFor(n, rec, nil, cause))
	}
	v.records = nil
	for _, kept := range records {
		owner := kept.Owner
		rec, old := &record{holder: n.holders[owner], owner: owner}, promised.find(owner)
		if old == nil {
			s.promise(rec, kept.Expires)
		} else if *rec = *old; kept.Expires.Before(old.expires) {
			rec.cutShortBy = s.blameFor(n, old, &kept, cause)
		}
		rec.expires = kept.Expires
		v.records = append(v.records, rec)
		if old == nil || predecessor != s {
			s.logInherited(n, rec, cause)
		}
	}
	if n.keys.Queue != "" {
		s.observeQueue(n, itemsIn(s.node.Get(n.keys.Queue)), nil)
	}
	if n.keys.Counter != "" {
		if v.counter = numberIn(s.node.Get(n.keys.Counter)); v.counter < promised.counter {
			if v.counter < numberIn(s.forgotten[n.keys.Counter]) {
				cause = faults.Restart
			} else if promised.counterMigrated && cause == faults.Failover {
				cause = faults.Reshard
			}
			s.log(model.CounterLost, n, holder{}, nil, model.Event{Cause: string(cause)})
		}
	}
}

// blameFor names the fault behind a record that the server lacks, or has kept with too early a deadline.
// It is not the failover if waiting for replicas could not have helped: the server had the
// record until it restarted, or the record came by MIGRATE, after which nobody waits.
func (s *server) blameFor(n *lockName, rec *record, kept *observe.Holding, cause faults.Kind) faults.Kind {
	had, hadIt := findRecord(s.set.watch.recordsIn(n, func(key string) *redisnode.Value { return s.forgotten[key] }), rec.owner)
	switch {
	case hadIt && (kept == nil || kept.Expires.Before(had.Expires)):
		return faults.Restart
	case rec.migrated && cause == faults.Failover:
		return faults.Reshard
	}
	return cause
}

func (s *server) logInherited(n *lockName, rec *record, cause faults.Kind) {
	e := model.Event{Cause: string(cause), Clock: s.now().UnixMicro()}
	if !rec.expires.IsZero() {
		e.Until = s.set.k.Now() + max(rec.expires.Sub(s.now()), 1)
	}
	s.log(model.Stored, n, rec.holder, nil, e)
}

// forget ends the records of a server that takes writes no more.
func (s *server) forget(cause faults.Kind) {
	for _, n := range s.set.watch.names {
		for _, rec := range n.on(s).records {
			s.log(model.Removed, n, rec.holder, nil, model.Event{Cause: string(cause)})
		}
		s.observeQueue(n, nil, nil)
		*n.on(s) = view{}
	}
}

// inherit follows a key that has moved here from another shard.
func (s *server) inherit(source *server, key string) {
	n := cmp.Or(s.set.watch.recordKeys[key], s.set.watch.byKey[key])
	if n == nil {
		return
	}
	from, to := n.on(source), n.on(s)
	switch {
	case key == n.keys.Lock, s.set.watch.recordKeys[key] == n:
		moved := from.records
		to.records, from.records = append(to.records, moved...), nil
		records := s.liveRecords(n)
		for _, rec := range moved {
			if kept, ok := findRecord(records, rec.owner); ok {
				rec.expires = kept.Expires
			}
			s.logInherited(n, rec, faults.Reshard)
			source.log(model.Removed, n, rec.holder, nil, model.Event{Cause: string(faults.Reshard)})
		}
		for _, rec := range to.records {
			rec.migrated = true
		}
		s.watchExpiry()
	case key == n.keys.Queue:
		s.observeQueue(n, from.queue, nil)
		source.observeQueue(n, nil, nil)
	default:
		to.counter, to.counterMigrated, from.counter = from.counter, true, 0
	}
}
