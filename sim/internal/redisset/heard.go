package redisset

import (
	"context"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/redisnode"
)

// A lock hears that its record is gone when a renewal, re-entry or release that names the owner
// finds no record, makes none, and is answered without an error while the lock still waits for it.
// Without go-redis's hook, a client counts as waiting for as long as it keeps the connection open.

// ownerOfName is an owner's text, and the lock that it is for.
type ownerOfName struct {
	name  *lockName
	owner string
}

// absentOwners returns the client's own owners that a request is about, and that have no record here.
func (s *server) absentOwners(r *request) (absent []ownerOfName) {
	// A script is sent once, and known by its hash from then on.
	if r.is("eval") && len(r.args) > 1 {
		s.set.learn(r.args[1])
	} else if r.is("script") && len(r.args) > 2 {
		s.set.learn(r.args[2])
	}
	if s.set.Discover || s.master != nil || !r.mayConcernHold() {
		return nil
	}
	for _, key := range redisnode.Keys(r.args) {
		n := s.set.watch.byKey[key]
		if n == nil || n.keys.Lock != key {
			continue
		}
		named := false
		for _, arg := range r.args {
			whose, known := n.holders[arg]
			if named = named || known; whose.hold != 0 && whose.client == r.client && !s.hasRecordNamed(n, whose.hold, r.args) {
				absent = append(absent, ownerOfName{n, arg})
			}
		}
		// A renewal that names no owner, such as a bare PEXPIRE, can show only that there is no key.
		if owner := n.latest[r.client]; !named && n.holders[owner].hold != 0 && len(n.on(s).records) == 0 && r.setsExpiry() {
			absent = append(absent, ownerOfName{n, owner})
		}
	}
	return absent
}

// hasRecordNamed reports whether one of the texts is a record of that hold's. Another may be its entry in the queue.
func (s *server) hasRecordNamed(n *lockName, hold int64, texts []string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return n.holders[text].hold == hold && n.on(s).find(text) != nil })
}

func (r *request) mayConcernHold() bool {
	c := r.call
	return c == nil || c.Op == observe.Release || c.Op == observe.Acquire && (c.Done || c.Hold != c.Root)
}

// noteMissed keeps what the reply to a request that has just run will show.
func (s *server) noteMissed(r *request, absent []ownerOfName) {
	if len(absent) == 0 {
		return
	}
	if !s.set.abilitiesOf(r).writes() && !r.is("hdel") {
		return // a query
	}
	for _, a := range absent {
		if whose := a.name.holders[a.owner]; a.name.on(s).find(a.owner) == nil {
			r.missed = append(r.missed, model.Event{
				Kind: model.Heard, Client: r.client.Name, Thread: whose.thread, Name: a.name.name, Hold: whose.hold,
				Node: s.host.Name, Sent: s.set.k.Now(),
			})
		}
	}
}

// finish is called on the client's goroutine as go-redis returns a command, with the error of each of its parts.
func (h hook) finish(ctx context.Context, cmd *command, errOf func(part int) error) {
	var heard []model.Event
	left := make([]bool, len(cmd.parts))
	for i, own := range cmd.callers {
		left[i] = own != nil && own.ctx.Err() != nil
	}
	h.k.Peek(func() {
		if cmd.finished.Store(true); cmd.discovers {
			h.host.Discovering--
		}
		for i, r := range cmd.written {
			if len(r.missed) > 0 && i < len(cmd.parts) && !left[i] {
				if err := errOf(i); err == nil || errors.Is(err, redis.Nil) {
					heard = append(heard, r.missed...)
				}
			}
		}
	})
	if len(heard) == 0 || ctx.Err() != nil {
		return
	}
	// Before anything that the lock does about it.
	h.host.Post(kernel.Order{Rank: kernel.RankRecord, ID: -1 << 32}, func() { hear(h.k, h.host, heard) })
}

func hear(k *observe.World, client *observe.Host, heard []model.Event) {
	if client.Dead() {
		return
	}
	for _, e := range slices.Compact(heard) {
		k.Infer(e)
	}
	if client.OnHeard != nil {
		client.OnHeard()
	}
}
