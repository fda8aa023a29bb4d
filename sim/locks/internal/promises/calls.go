package promises

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/lockimpl"
	"github.com/locksim/locksim/sim"
)

func refusesMisuse(s *scene) {
	const year = 365 * 24 * time.Hour
	ring := redis.NewRing(&redis.RingOptions{})
	defer ring.Close()
	type misuse struct {
		mutex *lockimpl.Mutex
		word  string
	}
	client := s.client()
	misuses := []misuse{
		{s.mutex(lockimpl.WithLease(10*time.Millisecond - 1)), "WithLease"},
		{s.mutex(lockimpl.WithLease(year + 1)), "WithLease"},
		{s.mutex(lockimpl.WithReplicaAcks(-1)), "WithReplicaAcks"},
		{s.mutexOf(client, s.name, lockimpl.WithFixedLease(0)), "WithFixedLease"},
		{s.mutexOf(client, ""), "empty"},
		{s.mutexOf(client, "lockimpl_step:x"), "reserved"},
		{s.mutexOf(lockimpl.New(nil), s.name), "nil"},
		{s.mutexOf(lockimpl.New((*redis.Client)(nil)), s.name), "nil"},
		{s.mutexOf(lockimpl.New(ring), s.name), "Ring"},
	}
	if s.scenario.Topology == sim.Cluster {
		misuses = append(misuses, misuse{s.mutexOf(client, s.name+"{}"), "hash tag"})
	}
	for _, m := range misuses {
		_, lockErr := m.mutex.TryLock(s.ctx)
		_, queryErr := m.mutex.IsLocked(s.ctx)
		_, countErr := m.mutex.HoldCount(s.ctx)
		_, forceErr := m.mutex.ForceUnlock(s.ctx)
		for _, err := range []error{lockErr, queryErr, countErr, forceErr} {
			s.expect(isExactly(err) && strings.Contains(err.Error(), m.word), "with a bad option, name or client, every call says why ("+m.word+")")
		}
	}
	s.release(s.take(s.mutexOf(client, s.name+"{1}", lockimpl.WithFixedLease(year))))
	_, err := s.mutex(lockimpl.WithLease(10 * time.Millisecond)).IsLocked(s.ctx)
	s.expect(err == nil, "a lease may be 10 ms")
}

type valueKey struct{}

func describesItsHolds(s *scene) {
	m, asked := s.mutex(), time.Now()
	hold, err := m.TryLock(context.WithValue(s.ctx, valueKey{}, s.name))
	s.expect(err == nil && m.Name() == s.name, "a free name is granted")
	s.expect(hold.ValidUntil().Equal(asked.Add(lease*98/100-2*time.Millisecond)), "a hold is valid for 98% of its lease less 2 ms")
	stripped := lockimpl.WithoutOwnership(hold.Context())
	s.expect(hold.Context().Value(valueKey{}) == s.name && stripped.Value(valueKey{}) == s.name, "a hold's context keeps the caller's values")

	held, _ := m.IsHeld(hold.Context())
	heldWithout, _ := m.IsHeld(stripped)
	by, _ := m.IsHeldBy(s.ctx, hold.Owner())
	byOther, _ := m.IsHeldBy(s.ctx, "someone")
	s.expect(held && by && !heldWithout && !byOther, "IsHeld and IsHeldBy know the owner")
	_, err = s.mutex().TryLock(hold.Context())
	s.expect(isExactly(err, lockimpl.ErrBusy), "a context re-enters only on the same client")

	s.release(hold)
	s.expect(!hold.ValidUntil().After(time.Now()), "ValidUntil is when an ended hold ended")
	byNobody, _ := m.IsHeldBy(s.ctx, "")
	again, err := m.TryLock(context.WithoutCancel(hold.Context()))
	s.expect(!byNobody && err == nil && again.Token() > hold.Token() && again.Owner() != hold.Owner(), "an ended hold's context never re-enters")
	s.release(again)

	_ = m.Do(context.WithValue(s.ctx, valueKey{}, s.name), func(ctx context.Context, _ int64) error {
		s.expect(ctx.Value(valueKey{}) == s.name, "Do's context keeps the caller's values")
		return nil
	})
	standard := lockimpl.New(s.rdb)
	s.clients = append(s.clients, standard)
	hold = s.take(standard.Mutex(s.name))
	s.expect(s.rdb.PTTL(s.ctx, s.name).Val().Round(promptly) == 30*time.Second, "the default lease is 30 s")
	s.release(hold)
}

func namesItsErrors(s *scene) {
	client := s.client()
	m := s.mutexOf(client, s.name)
	hold := s.take(m)
	brief, cancel := context.WithTimeout(s.ctx, promptly)
	defer cancel()
	_, err := m.Lock(brief)
	s.expect(isExactly(err, lockimpl.ErrBusy) && errors.Is(err, context.DeadlineExceeded), "a wait that its context ends matches ErrBusy and the context's error")
	_, err = m.Lock(brief)
	s.expect(isExactly(err) && errors.Is(err, context.DeadlineExceeded), "a call with an ended context does nothing")
	s.release(hold)
	s.expect(isExactly(context.Cause(hold.Context()), lockimpl.ErrNotHeld), "an unlocked hold is not lost")

	fixed := s.take(s.mutexOf(client, s.name, lockimpl.WithFixedLease(lease/10)))
	s.pass(lease / 5)
	_, err = m.Lock(fixed.Context())
	s.expect(isExactly(context.Cause(fixed.Context()), lockimpl.ErrLost) && errors.Is(err, lockimpl.ErrLost), "a lease that runs out is ErrLost, to a re-entry too")
	s.expect(isExactly(fixed.Unlock(s.ctx), lockimpl.ErrLost, lockimpl.ErrNotHeld), "Unlock of an expired hold is ErrLost and ErrNotHeld")

	if s.scenario.Topology != sim.Single {
		_, err = s.mutex(lockimpl.WithReplicaAcks(3)).TryLock(s.ctx)
		s.expect(isExactly(err, lockimpl.ErrNotReplicated) && s.rdb.Exists(s.ctx, s.name).Val() == 0, "a grant that too few replicas acknowledge is undone")
	}

	hold = s.take(m)
	s.expect(client.Close() == nil && s.rdb.Exists(s.ctx, s.name).Val() == 0, "Close releases the holds")
	s.expect(isExactly(hold.Unlock(s.ctx), lockimpl.ErrLost, lockimpl.ErrClosed), "a hold that Close ended is ErrLost and ErrClosed")
	_, err = m.TryLock(s.ctx)
	_, forceErr := m.ForceUnlock(s.ctx)
	s.expect(isExactly(err, lockimpl.ErrClosed) && isExactly(forceErr, lockimpl.ErrClosed), "a closed client says ErrClosed")
}

func sharesAChannel(s *scene) {
	holder, waiter, twin := s.client(), s.client(), "{"+s.name+"}"
	first, second := s.take(holder.Mutex(s.name)), s.take(holder.Mutex(twin))
	forFirst, forSecond := s.wait(waiter.Mutex(s.name)), s.wait(waiter.Mutex(twin))
	s.release(second)
	s.pass(promptly)
	s.expect(forSecond.granted() && !forFirst.granted(), "a and {a} are two locks")
	s.release(first)
	s.pass(promptly)
	s.expect(forFirst.granted(), "a release wakes a waiter")
}

func takesTurns(s *scene) {
	hold := s.take(s.mutex())
	var line []*waiting
	for range 4 {
		line = append(line, s.wait(s.mutex()))
	}
	// The first in line goes without a word, as a process that dies would, if it waits for a plain lock.
	_ = s.clients[1].Close()
	for _, next := range line[1:] {
		s.release(hold)
		s.pass(promptly)
		s.expect(next.granted(), "waiting clients take turns, oldest first, and one that gives up delays the next by 5 ms")
		hold = next.hold
	}
	s.release(hold)
	s.expect(s.rdb.Exists(s.ctx, s.key("lockimpl_line"), s.key("redisson_lock_queue"), s.key("redisson_lock_timeout")).Val() == 0,
		"the line and the queue last as long as their waiters")
}
