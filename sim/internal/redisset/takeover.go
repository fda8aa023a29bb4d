package redisset

import (
	"slices"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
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
	s.set.k.SetBack(predecessor.now().Sub(s.now()))
	if s.forgotten != nil {
		cause, s.forgotten = faults.Restart, nil
	}
	s.set.lost(cause)
}

func (s *server) takeOverName(n *lockName, predecessor *server, cause faults.Kind) {
	promised, value := *n.on(predecessor), s.node.Get(n.keys.Lock)
	owners, v := n.ownersIn(value), n.on(s)
	for _, rec := range promised.records {
		if slices.Contains(owners, rec.owner) {
			continue
		}
		if predecessor == s {
			s.log(model.Removed, n, rec.holder, nil, model.Event{Cause: string(cause)})
		}
		predecessor.broke(n, rec, s.blameFor(n, rec, nil, cause))
	}
	v.records = nil
	for _, owner := range owners {
		rec, old := &record{holder: n.holders[owner], owner: owner}, promised.find(owner)
		if old == nil {
			s.promise(rec, value.ExpiresAt)
		} else if *rec = *old; value.ExpiresAt.Before(old.expires) {
			rec.cutShortBy = s.blameFor(n, old, value, cause)
		}
		rec.expires = value.ExpiresAt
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
func (s *server) blameFor(n *lockName, rec *record, kept *redisnode.Value, cause faults.Kind) faults.Kind {
	had := s.forgotten[n.keys.Lock]
	switch {
	case slices.Contains(n.ownersIn(had), rec.owner) && (kept == nil || kept.ExpiresAt.Before(had.ExpiresAt)):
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
	n := s.set.watch.byKey[key]
	if n == nil {
		return
	}
	from, to := n.on(source), n.on(s)
	switch key {
	case n.keys.Lock:
		to.records, from.records = from.records, nil
		for _, rec := range to.records {
			rec.expires, rec.migrated = s.node.Get(key).ExpiresAt, true
			s.logInherited(n, rec, faults.Reshard)
			source.log(model.Removed, n, rec.holder, nil, model.Event{Cause: string(faults.Reshard)})
		}
	case n.keys.Queue:
		s.observeQueue(n, from.queue, nil)
		source.observeQueue(n, nil, nil)
	default:
		to.counter, to.counterMigrated, from.counter = from.counter, true, 0
	}
}
