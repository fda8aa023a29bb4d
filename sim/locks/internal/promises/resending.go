package promises

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/locksim/locksim/lockimpl"
)

func ignoresLateCopies(s *scene) {
	l := s.link()
	m := l.mutex()
	replayAll := func() {
		before := s.rdb.HGetAll(s.ctx, s.name).Val()
		for _, t := range l.seen() {
			s.replay(t)
			s.expect(maps.Equal(s.rdb.HGetAll(s.ctx, s.name).Val(), before), "a request that is repeated or late changes nothing")
		}
	}
	hold := s.take(m)
	replayAll()
	if s.IntN(3) > 0 {
		first, second := s.reenter(m, hold), s.reenter(m, hold)
		replayAll()
		s.release(first)
		s.release(second)
		replayAll()
	}
	s.release(hold)
	replayAll()
	next := s.take(s.mutex())
	replayAll()
	s.release(next)
}

func repeatsWhatIsUnanswered(s *scene) {
	const promise = "a request whose reply is lost is sent again, and counts once"
	l := s.link()
	m := l.mutex()
	l.next(func(t *trip) {
		t.loseReply()
		time.Sleep(lease / 10)
	})
	hold, err := m.TryLock(s.ctx)
	counter, _ := s.rdb.Get(s.ctx, s.key("redisson_lock_token")).Int64()
	s.expect(err == nil && s.count(hold) == "1" && hold.Token() == counter && s.lasts(s.name, lease), promise)
	l.next((*trip).loseReply)
	inner := s.reenter(m, hold)
	s.expect(s.count(hold) == "2", promise)
	l.next((*trip).loseReply)
	s.expect(inner.Unlock(s.ctx) == nil && s.count(hold) == "1", promise)
	l.next((*trip).loseReply)
	s.expect(hold.Unlock(s.ctx) == nil && !s.exists(s.name), promise)

	s.take(s.mutex())
	l.next((*trip).send, (*trip).loseReply)
	freed, err := m.ForceUnlock(s.ctx)
	s.expect(freed && err == nil, promise)
	freed, err = m.ForceUnlock(s.ctx)
	s.expect(!freed && err == nil, "ForceUnlock of a free name does nothing")
}

func barsLateAcquires(s *scene) {
	const promise = "an unanswered acquire is barred for 10 minutes once a later one is granted or the call is over"
	l := s.link()
	m := l.mutex(lockimpl.WithReplicaAcks(1))
	for _, unanswered := range []func(*trip){(*trip).loseRequest, (*trip).loseReply} {
		l.next(unanswered, pick(s, (*trip).send, (*trip).sendUnacknowledged))
		hold := s.take(m)
		late, bar := l.seen()[0], s.key("lockimpl_step")+":"+hold.Owner()
		s.rdb.Del(s.ctx, s.name)
		s.replay(late)
		s.expect(!s.exists(s.name) && s.lasts(bar, retention), promise)
		_ = hold.Unlock(s.ctx)
		s.replay(late)
		s.expect(!s.exists(s.name) && s.lasts(bar, retention), promise)
	}

	// The copy that the bar lets through while the hold lasts must not outlive it.
	l.next((*trip).loseRequest)
	s.release(s.take(m))
	granted := l.seen()[1]
	s.release(s.take(m))
	s.replay(granted)
	s.expect(!s.exists(s.name), promise)

	l.next((*trip).loseRequest, (*trip).loseRequest, (*trip).loseRequest, (*trip).loseRequest)
	_, err := m.TryLock(s.ctx)
	s.replay(l.seen()[s.IntN(maxTries)])
	s.expect(isExactly(err, lockimpl.ErrUnknownOutcome) && !s.exists(s.name), promise)
}

// The scene stands in for a failover behind one address: it leaves the server as the new primary would be.
func checksARepeatedGrant(s *scene) {
	const promise = "after a repeated acquire is granted, a renewal or re-entry ends the hold if, and only if, the server has a later token and no bar"
	l := s.link()
	m := l.mutex()
	counter := s.key("redisson_lock_token")
	for _, c := range []struct {
		unanswered int
		bar        string // kept, gone, or that of an earlier repeat
		laterToken bool
		ends       bool
	}{
		{1, "gone", true, true}, {2, "earlier", true, true},
		{1, "gone", false, false}, {1, "kept", true, false}, {2, "kept", true, false}, {0, "gone", true, false},
	} {
		l.next(slices.Repeat([]func(*trip){(*trip).loseRequest}, c.unanswered)...)
		hold := s.take(m)
		switch bar := s.key("lockimpl_step") + ":" + hold.Owner(); c.bar {
		case "gone":
			s.rdb.Del(s.ctx, bar)
		case "earlier":
			s.rdb.Set(s.ctx, bar, -1, retention)
		}
		if c.laterToken {
			s.rdb.Set(s.ctx, counter, hold.Token()+1, retention)
		}
		renewsFirst := s.IntN(2) == 0
		for _, renews := range []bool{renewsFirst, !renewsFirst} {
			if renews {
				s.pass(lease/3 + promptly)
			} else {
				_, _ = m.TryLock(hold.Context())
			}
			s.expect(errors.Is(context.Cause(hold.Context()), lockimpl.ErrLost) == c.ends, promise)
		}
		s.rdb.Del(s.ctx, s.name)
		_, _ = m.IsHeld(hold.Context()) // ends the owner's holds
	}
}

func admitsWhatItCannotTell(s *scene) {
	var w witness
	l := s.link()
	m := l.mutex(w.options(nil)...)
	for _, receiptStays := range []bool{true, false} {
		l.each(nil)
		hold := s.take(m)
		inner := s.reenter(m, hold)
		l.next(delayed(3*promptly, (*trip).send))
		overtaken := s.start(func() (*lockimpl.Hold, error) { return nil, inner.Unlock(s.ctx) })
		s.release(hold)
		if receiptStays {
			s.expect(overtaken.result() == nil, "holds are unlocked in any order")
		} else {
			s.release(s.take(m))
			s.expect(isExactly(overtaken.result(), lockimpl.ErrUnknownOutcome), "an inner Unlock that the last one overtook is no loss")
		}
	}

	vanish := func(t *trip) {
		s.rdb.Del(s.ctx, s.name)
		t.loseRequest()
	}
	hold := s.take(m)
	l.next(vanish)
	s.expect(isExactly(hold.Unlock(s.ctx), lockimpl.ErrUnknownOutcome), "a repeated release that finds no lock may have freed it")
	s.expect(len(w.told("lost")) == 0, "OnLost is told only of losses")

	hold = s.take(m)
	inner := s.reenter(m, hold)
	l.next(vanish)
	s.expect(isExactly(inner.Unlock(s.ctx), lockimpl.ErrLost, lockimpl.ErrNotHeld) && hold.Context().Err() != nil && len(w.told("lost")) == 2,
		"an inner Unlock that finds no lock ends the owner's holds")

	s.take(s.mutex())
	l.next((*trip).send, vanish)
	freed, err := m.ForceUnlock(s.ctx)
	s.expect(!freed && isExactly(err, lockimpl.ErrUnknownOutcome), "a repeated ForceUnlock that finds no lock may have freed it")

	hold = s.take(m)
	l.next((*trip).loseRequest, failWith(reply("OOM command not allowed")))
	s.expect(isExactly(hold.Unlock(s.ctx), lockimpl.ErrUnknownOutcome), "a refusal does not settle an earlier try")
}
