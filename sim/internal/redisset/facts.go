package redisset

import (
	"cmp"
	"slices"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/redisnode"
)

// observe logs what a write did to the watched keys. The request is nil for an expiry or a fault.
func (s *server) observe(changes []redisnode.Change, r *request) {
	set := s.set
	if s.outside == faults.Reshard {
		return
	}
	var reviewed []*lockName
	for _, c := range changes {
		if set.Discover && set.watch.byKey[c.Key] == nil && c.Value != nil && !c.Value.ExpiresAt.IsZero() && r != nil && slices.Index(redisnode.Keys(r.args), c.Key) == 0 {
			set.discover(c.Key)
		}
		if n := set.watch.recordKeys[c.Key]; n != nil && !slices.Contains(reviewed, n) {
			reviewed = append(reviewed, n)
			s.observeLock(n, s.liveRecords(n), c.Expired, r)
		} else if n := set.watch.byKey[c.Key]; n != nil && c.Key == n.keys.Lock && !n.readsOwnRecords() {
			s.observeLock(n, set.watch.recordsIn(n, func(string) *redisnode.Value { return c.Value }), c.Expired, r)
		}
	}
	// After the lock, whose grant is logged with the counter as it was.
	for _, c := range changes {
		switch n := set.watch.byKey[c.Key]; {
		case n == nil || c.Key == n.keys.Lock:
		case c.Key == n.keys.Queue:
			s.observeQueue(n, itemsIn(c.Value), r)
		default:
			n.on(s).counter, n.on(s).counterMigrated = numberIn(c.Value), false
			if s.deposed() && r != nil || s.outside == faults.Evict {
				s.log(model.CounterLost, n, holder{}, nil, model.Event{Cause: string(cmp.Or(s.outside, faults.Failover))})
			}
		}
	}
}

func (s *server) log(kind model.Kind, n *lockName, whose holder, r *request, e model.Event) {
	e.Kind, e.Node, e.Name, e.Hold, e.Thread = kind, s.host.Name, n.name, whose.hold, whose.thread
	if whose.client != nil {
		e.Client = whose.client.Name
	}
	if r != nil && r.call != nil {
		e.By = r.call.Hold
	}
	if g := n.grantOf(whose.unclaimed); g != nil {
		g.events = append(g.events, len(s.set.k.Events))
	}
	s.set.k.Log(e)
}

func (s *server) moment(m faults.Moment, n *lockName, client *observe.Host) {
	if client != nil && n.mayBeLock() {
		s.set.k.Moment(m, observe.Where{Client: client, Server: s.host, Name: n.name})
	}
}

// observeLock logs how the records that a server now has differ from those that it had.
func (s *server) observeLock(n *lockName, records []observe.Holding, expired bool, r *request) {
	v := n.on(s)
	isAbout := func(owner string) bool { return !n.readsOwnRecords() || r != nil && slices.Contains(r.args, owner) }
	v.records = slices.DeleteFunc(v.records, func(rec *record) bool {
		_, stays := findRecord(records, rec.owner)
		if !stays {
			// A lock may take a record for overdue within its last millisecond.
			lapsed := n.readsOwnRecords() && (s.overdue(rec.expires) || !isAbout(rec.owner) && s.overdue(rec.expires.Add(-time.Millisecond)))
			s.removed(n, rec, expired || lapsed && !rec.expires.IsZero(), r)
		}
		return !stays
	})
	for _, kept := range records {
		owner := kept.Owner
		if rec := v.find(owner); rec != nil && rec.expires.Equal(kept.Expires) && !isAbout(owner) {
			continue
		}
		rec, whose := v.find(owner), n.identify(owner, r)
		n.noteGrant(owner, r)
		if rec == nil && r != nil && (n.guessed != nil || n.keys.Marker) { // the same text may have been another client's
			whose = holder{client: r.client}
			n.holders[owner] = whose
		}
		if rec != nil && rec.holder != whose && whose.hold != 0 {
			// A later call has taken over an owner's text, and with it the record.
			s.log(model.Removed, n, rec.holder, r, model.Event{Cause: "deleted"})
			v.records, rec = slices.DeleteFunc(v.records, func(old *record) bool { return old == rec }), nil
		}
		if rec == nil {
			rec = &record{holder: whose, owner: owner}
			v.records, n.latest[whose.client] = append(v.records, rec), owner
			s.promise(rec, kept.Expires)
			if r == nil && n.readsOwnRecords() { // nobody had removed it, and the clock has gone back
				s.logInherited(n, rec, faults.Clock)
				continue
			}
			s.log(model.Stored, n, whose, r, model.Event{Until: rec.until, Clock: s.now().UnixMicro(), Value: v.counter})
			s.moment(faults.Granted, n, whose.client)
			if s.set.Discover {
				s.guessHolding(n, whose.client)
			}
		} else {
			s.promise(rec, kept.Expires)
			s.renewed(n, rec, r)
		}
		if s.deposed() {
			s.lostOnDeposedPrimary(n, rec)
		}
	}
}

// promise notes that the server has just agreed to keep a record until expires, on its own clock.
func (s *server) promise(rec *record, expires time.Time) {
	rec.migrated = false
	if expires.IsZero() {
		rec.expires, rec.until = expires, 0
		return
	}
	lease := expires.Sub(s.now())
	until := s.set.k.Now() + lease
	// If the clock has jumped, an earlier promise may be the longer one; it stands unless the write cut it.
	if rec.expires.IsZero() || expires.Before(rec.expires) || until >= rec.until {
		rec.until, rec.lease, rec.cutShortBy = until, lease, ""
	}
	rec.expires = expires
}

func (s *server) renewed(n *lockName, rec *record, r *request) {
	s.log(model.Renewed, n, rec.holder, r, model.Event{Until: rec.until})
	if r == nil || r.call != nil && !r.call.Done {
		return
	}
	if rec.attempts > 1 {
		s.set.k.Reached("renewal failed and recovered")
	}
	rec.attempts = 0
	s.moment(faults.Renewed, n, rec.client)
}

func (s *server) removed(n *lockName, rec *record, expired bool, r *request) {
	cause := "deleted"
	if expired {
		cause = "expired"
	}
	s.log(model.Removed, n, rec.holder, r, model.Event{Cause: cmp.Or(string(s.outside), cause)})
	switch {
	case r != nil && !expired:
		if r.call != nil && r.call.Op == observe.Force {
			s.log(model.Lost, n, rec.holder, r, model.Event{Until: rec.until, Cause: "forced"})
		}
		s.moment(faults.Released, n, r.client)
	case s.deposed():
	case s.outside != "":
		s.broke(n, rec, s.outside)
	case rec.cutShortBy != "":
		s.broke(n, rec, rec.cutShortBy)
	case s.set.k.Now() < rec.until-rec.lease/driftAllowance-time.Millisecond:
		s.broke(n, rec, faults.Clock)
	}
}

// broke logs a promise as broken, if it has not run out.
func (s *server) broke(n *lockName, rec *record, cause faults.Kind) {
	if rec.until == 0 || s.set.k.Now() < rec.until {
		s.log(model.Lost, n, rec.holder, nil, model.Event{Until: rec.until, Cause: string(cause)})
		s.set.k.Reached("grant lost in " + string(cause))
	}
}

// lostOnDeposedPrimary handles a grant or renewal by a deposed primary.
func (s *server) lostOnDeposedPrimary(n *lockName, rec *record) {
	s.set.k.Reached("deposed primary served")
	counting := n.on(s.shard.primary).find(rec.owner)
	switch {
	case counting == nil || counting.holder != rec.holder:
		s.broke(n, rec, faults.Failover)
	case counting.until != 0 && rec.until > counting.until:
		counting.until, counting.cutShortBy = rec.until, faults.Failover
	}
}

func (s *server) observeQueue(n *lockName, queue []string, r *request) {
	v := n.on(s)
	// A queue keeps its order, so one pass finds who left; whoever is left over has joined.
	kept := 0
	for _, owner := range v.queue {
		if kept < len(queue) && queue[kept] == owner {
			kept++
		} else {
			s.log(model.Dequeued, n, n.holders[owner], r, model.Event{})
		}
	}
	for _, owner := range queue[kept:] {
		whose := n.identify(owner, r)
		s.log(model.Queued, n, whose, r, model.Event{})
		if r != nil {
			s.moment(faults.Queued, n, whose.client)
		}
	}
	v.queue = queue
}
