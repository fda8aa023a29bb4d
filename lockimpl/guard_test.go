package lockimpl_test

import (
	"context"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/internal/realredis/redistest"
	"github.com/locksim/locksim/lockimpl"
)

// onANewPrimary empties Redis, and has it run the hold's first acquire.
func (w *world) onANewPrimary(p process) {
	time.Sleep(time.Second)
	must(w, w.rdb.FlushAll(w.ctx).Err())
	must(w, w.rdb.Do(w.ctx, p.requests()[0]...).Err())
	equal(w, "locked by the late acquire", w.locked(), true)
}

func TestARecordFromALateAcquireIsNotRenewed(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		p.breakNext(loseReply)
		hold := w.lock(p)
		w.onANewPrimary(p)
		time.Sleep(lease / 3)
		matches(w, context.Cause(hold.Context()), lockimpl.ErrLost, lockimpl.ErrNotHeld)
	})
}

func TestARecordFromALateAcquireIsNotReentered(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		p.breakNext(loseReply)
		hold := w.lock(p)
		w.onANewPrimary(p)
		_, err := p.Lock(hold.Context())
		matches(w, err, lockimpl.ErrLost, lockimpl.ErrNotHeld)
	})
}

func TestTheBarOfAnEarlierRepeatIsNotTheGrants(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		p.breakNext(loseReply, loseReply)
		hold := w.lock(p)
		time.Sleep(time.Second)
		must(w, w.rdb.FlushAll(w.ctx).Err())
		must(w, w.rdb.Do(w.ctx, p.requests()[1]...).Err())
		equal(w, "bar", w.rdb.Get(w.ctx, "lockimpl_step:{"+name+"}:"+hold.Owner()).Val(), "-1")
		time.Sleep(lease / 3)
		matches(w, context.Cause(hold.Context()), lockimpl.ErrLost, lockimpl.ErrNotHeld)
	})
}

func TestARepeatedGrantOutlivesEitherSignAlone(t *testing.T) {
	for label, sign := range map[string]func(*world, *lockimpl.Hold) error{
		"a later token": func(w *world, _ *lockimpl.Hold) error { return w.rdb.Incr(w.ctx, counterKey(name)).Err() },
		"no bar": func(w *world, h *lockimpl.Hold) error {
			return w.rdb.Del(w.ctx, "lockimpl_step:{"+name+"}:"+h.Owner()).Err()
		},
	} {
		t.Run(label, func(t *testing.T) {
			inBubble(t, kinds, func(w *world) {
				p := w.process()
				p.breakNext(loseReply)
				hold := w.lock(p)
				must(w, sign(w, hold))
				time.Sleep(15 * time.Minute) // past the bar's own end
				must(w, hold.Context().Err())
				must(w, hold.Unlock(w.ctx))
			})
		})
	}
}

// For a semaphore a later token is normal, so a guarded request that arrived after the bar's end would lose the hold.
func TestTheGuardEndsWellBeforeItsBar(t *testing.T) {
	inBubble(t, onlyPlain, func(w *world) {
		p := w.process(lockimpl.WithLease(39 * time.Second)) // a renewal leaves 2 s before the bar's 10 minutes are up
		p.breakNext(loseReply)
		hold, err := p.locks.Semaphore(name, 2).Acquire(w.ctx, 1)
		must(w, err)
		_, err = w.process().locks.Semaphore(name, 2).Acquire(w.ctx, 1)
		must(w, err)
		p.breakAll(lateRequest(3 * time.Second))
		time.Sleep(15 * time.Minute)
		must(w, context.Cause(hold.Context()))
	})
}

func TestTheGuardOnRealRedis(t *testing.T) {
	server, l := redistest.Single(t), &link{}
	loadScripts(t, server.Client)
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr})
	t.Cleanup(func() { rdb.Close() })
	must(t, rdb.Ping(t.Context()).Err())
	rdb.AddHook(l)
	mutex := openLocks(t, rdb).Mutex(name)
	l.breakNext(loseReply)
	hold := mustLock(t.Context(), t, mutex)
	must(t, mustLock(hold.Context(), t, mutex).Unlock(t.Context()))

	must(t, server.Client.FlushAll(t.Context()).Err())
	must(t, server.Client.Do(t.Context(), l.requests()[0]...).Err())
	_, err := mutex.Lock(hold.Context())
	matches(t, err, lockimpl.ErrLost, lockimpl.ErrNotHeld)
}
