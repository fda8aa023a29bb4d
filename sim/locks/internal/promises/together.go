package promises

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/lockimpl"
)

const gatherLimit = time.Millisecond

// crowd starts a TryLock on each of n names, a microsecond apart.
func (s *scene) crowd(client *lockimpl.Client, n int, ctx func(i int) context.Context) (calls []*waiting) {
	for i := range n {
		w := &waiting{done: make(chan struct{})}
		go func() {
			defer close(w.done)
			w.hold, w.err = s.mutexOf(client, s.sibling(i)).TryLock(ctx(i))
		}()
		calls = append(calls, w)
		s.pass(time.Microsecond)
	}
	return calls
}

func sendsACrowdTogether(s *scene) {
	const enough = 16
	callers := 2 + pick(s, 6, enough)
	l := s.link()
	client := l.client(lockimpl.WithReplicaAcks(pick(s, 0, 1)))
	s.release(s.take(s.mutexOf(client, s.name)))
	l.next(delayed(lease/10, (*trip).send), delayed(lease/10, (*trip).send))
	began := time.Now()
	calls := s.crowd(client, callers, func(i int) context.Context {
		return []context.Context{s.ctx, context.WithoutCancel(s.ctx)}[i%2]
	})
	s.pass(promptly)
	trips := l.seen()
	s.expect(lag > 0 || len(trips) == 3 && len(trips[2].scripts) == callers-2 && within(trips[0].at.Sub(began), 0, exactly),
		"while two round trips are under way, further requests go together")
	s.expect(lag > 0 || !slices.ContainsFunc(calls[2:], func(w *waiting) bool { return !w.granted() }) && trips[2].at.Sub(began) < gatherLimit+exactly,
		"a request waits 1 ms at most for a slow round trip")
	s.expect(lag > 0 || callers-2 < enough || trips[2].at.Sub(began) < gatherLimit/2, "sixteen requests wait for no round trip")
	for i, w := range calls {
		s.expect(w.result() == nil && s.rdb.HGet(s.ctx, s.sibling(i), w.hold.Owner()).Val() == "1", "each caller gets the answer to its own request")
	}
	l.each(nil)
	began = time.Now()
	s.release(calls[0].hold)
	s.expect(within(l.seen()[0].at.Sub(began), 0, exactly), "a lone request goes at once")

	l.each(failWith(reply("OOM command not allowed")))
	began = time.Now()
	for range 4 {
		_, _ = s.mutexOf(client, s.name).TryLock(s.ctx)
		s.pass(time.Microsecond)
	}
	s.expect(lag > 0 || time.Since(began) < gatherLimit/2, "a round trip that is over holds up no request")
	l.each(nil)
}

func failsACrowdTogether(s *scene) {
	l := s.link()
	client := l.client(lockimpl.WithReplicaAcks(1))
	slow := delayed(promptly/2, (*trip).send)
	outcome := pick(s, (*trip).loseReply, (*trip).sendUnacknowledged, (*trip).swallow, failWith(reply("TRYAGAIN Multiple keys")))
	l.next(slow, slow, outcome)
	left, leave := context.WithCancel(s.ctx)
	calls := s.crowd(client, 5, func(i int) context.Context { return []context.Context{s.ctx, left}[i/4] })
	leave()
	for i, w := range calls[:4] {
		s.expect(w.result() == nil && s.rdb.HGet(s.ctx, s.sibling(i), w.hold.Owner()).Val() == "1", "requests that fail together are each tried again")
	}
	s.expect(errors.Is(calls[4].result(), context.Canceled) && !s.exists(s.sibling(4)) || lag > 0, "a caller may leave while its request waits for others")
	s.expect(lag > 0 || len(l.seen()) > 3, "a grant counts only once the replicas have it")
}

// behindTwoSlowTrips fills the client's lanes, so that the next requests go together, and meet meddle.
func (s *scene) behindTwoSlowTrips(l *link, client *lockimpl.Client, meddle func(*trip)) {
	slow := delayed(lease/10, (*trip).send)
	l.next(slow, slow, meddle)
	for i := range 2 {
		go func() { _, _ = s.mutexOf(client, s.sibling(100+i)).TryLock(s.ctx) }()
		// On the seeded runtime it may lose its turn, and a later request would be the slow one.
		for end := time.Now().Add(promptly); len(l.seen()) <= i && time.Now().Before(end); {
			s.pass(10 * time.Microsecond)
		}
	}
}

func keepsNobodyInACrowdWaiting(s *scene) {
	l := s.link()
	client := l.client(lockimpl.WithReplicaAcks(1))
	hold := s.take(s.mutexOf(client, s.name))
	s.behindTwoSlowTrips(l, client, (*trip).send)
	left, leave := context.WithCancel(s.ctx)
	defer leave()
	if s.IntN(2) == 0 {
		calls := s.crowd(client, 2, func(i int) context.Context { return []context.Context{s.ctx, left}[i] })
		leave()
		s.pass(promptly)
		s.expect(calls[0].granted(), "a request waits 1 ms at most for a slow round trip")
		return
	}
	s.crowd(client, 2, func(int) context.Context { return s.ctx })
	s.release(hold)
	s.expect(!slices.ContainsFunc(l.seen(), func(t *trip) bool {
		return t.wait != nil && slices.ContainsFunc(t.scripts, func(script redis.Cmder) bool { return firstKey(script) == s.name })
	}), "a release does not wait for the replicas of another's grant")
	s.expect(!slices.ContainsFunc(l.seen(), func(t *trip) bool {
		return t.wait == nil && slices.ContainsFunc(t.scripts, func(script redis.Cmder) bool { return firstKey(script) == s.sibling(0) })
	}), "a grant counts only once the replicas have it")
}

func fillsALaneThatComesFree(s *scene) {
	l := s.link()
	client := l.client()
	s.release(s.take(s.mutexOf(client, s.name)))
	answer := func(after time.Duration) func(*trip) {
		return delayed(after, failWith(reply("OOM command not allowed")))
	}
	l.next(answer(gatherLimit/4), answer(promptly))
	began := time.Now()
	s.crowd(client, 3, func(int) context.Context { return s.ctx })
	s.pass(2 * promptly)
	s.expect(lag > 0 || l.seen()[2].at.Sub(began) < gatherLimit/2, "a request waits only while two round trips are under way")
}

func looksForACrowdsNode(s *scene) {
	l := s.link()
	client := l.client(lockimpl.WithReplicaAcks(1))
	s.behindTwoSlowTrips(l, client, (*trip).send)
	l.locked(func() { l.lost = true })
	calls := s.crowd(client, 3, func(int) context.Context { return s.ctx })
	s.pass(promptly)
	l.expectReload()
	s.expect(!slices.ContainsFunc(calls, func(w *waiting) bool { return !isExactly(w.result()) }), "a request for which no node is known changes nothing")
}

func followsACrowdsSlot(s *scene) {
	l := s.link()
	client := l.client(lockimpl.WithReplicaAcks(1))
	moved := s.IntN(2) == 0
	s.behindTwoSlowTrips(l, client, func(t *trip) {
		if t.send(); moved {
			t.fail(reply("MOVED 1 " + t.addr))
		} else {
			t.scripts[0].SetErr(reply("CLUSTERDOWN The cluster is down"))
		}
	})
	calls := s.crowd(client, 3, func(int) context.Context { return s.ctx })
	if s.pass(promptly); !moved {
		l.expectReload()
		return
	}
	s.expect(lag > 0 || !slices.ContainsFunc(calls, func(w *waiting) bool { return !w.granted() }), "requests that went together follow a redirection at once")
}

func endsWithItsContext(s *scene) {
	const promise = "with EndsWithContext, a hold ends when the context of its lock call does"
	var w witness
	client := s.client(w.options(nil)...)
	bound := s.mutexOf(client, s.sibling(1), lockimpl.EndsWithContext())
	outer := s.take(s.mutexOf(client, s.name, lockimpl.WithFixedLease(lease/2)))
	inner, err := bound.TryLockFor(outer.Context(), promptly)
	free, _ := s.mutexOf(client, s.sibling(2)).TryLock(outer.Context())
	s.expect(err == nil && inner.Context().Err() == nil, "a free name is granted")
	done := inner.Context().Done()
	if time.Sleep(time.Until(outer.ValidUntil())); s.IntN(2) == 0 {
		s.expect(inner.Context().Err() != nil, promise)
	}
	s.pass(promptly)
	select {
	case <-done:
	default:
		s.expect(false, promise)
	}
	s.expect(isExactly(context.Cause(inner.Context()), lockimpl.ErrLost) && len(w.told("lost")) == 2 && free.Context().Err() == nil, promise)
	s.expect(isExactly(inner.Unlock(s.ctx), lockimpl.ErrLost) && !s.exists(s.sibling(1)), "a hold that has ended with its context is still released")

	ctx, cancel := context.WithCancelCause(s.ctx)
	hold, _ := s.mutexOf(client, s.sibling(1), lockimpl.EndsWithContext(), lockimpl.WithFixedLease(lease)).TryLock(ctx)
	cancel(lockimpl.ErrBusy)
	s.expect(isExactly(hold.Unlock(s.ctx), lockimpl.ErrLost), promise)

	ctx, cancel = context.WithCancelCause(s.ctx)
	var nest func(ctx context.Context, depth int) error
	nest = func(ctx context.Context, depth int) error {
		if depth == 30 { // a cost that doubles with each level would never end
			cancel(nil)
			s.pass(time.Microsecond)
			return ctx.Err()
		}
		return bound.Do(ctx, func(ctx context.Context, _ int64) error { return nest(ctx, depth+1) })
	}
	s.expect(errors.Is(nest(ctx, 0), context.Canceled) && !s.exists(s.sibling(1)), promise)

	ctx, cancel = context.WithCancelCause(s.ctx)
	hold, _ = bound.TryLock(ctx)
	cancel(nil)
	s.expect(hold.Context().Err() != nil && s.exists(s.sibling(1)) && client.Close() == nil && !s.exists(s.sibling(1)), "Close releases a hold that has ended with its context")
}
