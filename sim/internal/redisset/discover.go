package redisset

import (
	"slices"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/redisnode"
)

// A workload's own lock does not say which keys are its, or what its requests are for, so both are guessed
// from the wire. Those guesses only aim faults and word stories. No verdict rests on them.

// evidence is what the requests so far say of a key that nobody declared.
type evidence struct {
	taken bool // by a write that would have failed if the key was there
	owned bool // its taker then renewed or deleted it, and named the value that it had stored
	freed bool // its taker then deleted it
	data  bool // it was overwritten or counted in, or read by a client that did not hold it
}

// mayBeLock reports whether the key's requests count as a lock's moments.
func (n *lockName) mayBeLock() bool { return n.guessed == nil || n.guessed.taken }

// isLock tells a lock from a cache entry, a counter, or a marker that is set once and left to expire.
func (n *lockName) isLock() bool {
	e := n.guessed
	return e == nil || e.owned || e.freed && !e.data
}

// discover watches a key that nobody declared.
func (set *Set) discover(key string) *lockName {
	if set.watch.byKey[key] == nil && key != "" {
		set.Watch(key, observe.Keys{Lock: key})
		set.watch.byKey[key].guessed = &evidence{data: set.watch.read[key]}
	}
	return set.watch.byKey[key]
}

// guess reports the moment of a request that no call of the workload is behind.
func (ss *session) guess(r *request) {
	set := ss.server.set
	can, keys := set.abilitiesOf(r), redisnode.Keys(r.args)
	if len(keys) == 0 || keys[0] == "" {
		return
	}
	where := observe.Where{Client: r.client, Server: ss.server.host, Name: keys[0]}
	n, holds := set.watch.byKey[keys[0]], false
	if n == nil && r.is("get", "mget", "getex") {
		set.watch.read[keys[0]] = true
	}
	if n != nil && n.guessed == nil {
		return // a marker that the workload has declared
	}
	if n != nil && n.mayBeLock() {
		holds = slices.ContainsFunc(n.on(ss.server).records, func(rec *record) bool {
			return rec.client == r.client && (slices.Contains(r.args, rec.owner) || !can.takes)
		})
		n.weigh(r, can, holds)
	}
	switch {
	case can.acquires() && !holds:
		set.discover(keys[0]).guessed.taken = true
		set.k.Moment(faults.AcquireSent, where)
	case n == nil || !n.mayBeLock():
	case can.deletes:
		set.k.Moment(faults.ReleaseSent, where)
	case holds && can.expires:
		set.k.Moment(faults.RenewalSent, where)
	}
}

// weigh adds a request to the evidence on a key that has been taken.
func (n *lockName) weigh(r *request, can abilities, holds bool) {
	e := n.guessed
	owner, took := n.latest[r.client]
	afterKey := r.args[slices.Index(r.args, n.name)+1:]
	switch {
	case took && slices.Contains(afterKey, owner) && (can.deletes || can.expires && !can.takes):
		e.owned = true
	case took && can.deletes && !can.takes:
		e.freed = true
	case r.is("get", "mget", "getex") && !took && !holds,
		!can.writes() && r.is("set", "setex", "psetex", "getset", "append", "incr", "incrby", "incrbyfloat", "decr", "decrby"):
		e.data = true
	}
}

// guessHolding reports that a lock call has returned, once the reply to its grant has had time to arrive.
func (s *server) guessHolding(n *lockName, client *observe.Host) {
	s.set.k.After(kernel.MaxLatency, func() { s.moment(faults.Holding, n, client) })
}

// MarkPlainKeys marks the events of the keys that the whole run did not show to be locks.
func (set *Set) MarkPlainKeys() {
	if !set.Discover {
		return
	}
	for i := range set.k.Events {
		switch e := &set.k.Events[i]; e.Kind {
		case model.Stored, model.Renewed, model.Removed, model.Lost:
			e.Plain = !set.watch.byName[e.Name].isLock()
		}
	}
}
