package promises

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/lockimpl"
)

func renewsThroughTrouble(s *scene) {
	l := s.link()
	hold := s.take(l.mutex())
	l.next((*trip).swallow)
	s.pass(lease / 2)
	trips := l.seen()
	s.expect(len(trips) == 2 && within(trips[1].at.Sub(trips[0].at), lease/10-exactly, 2*exactly), "if a renewal is silent for a tenth of a lease, another is sent beside it")
	l.expectReload()
	s.pass(lease / 4) // the silent one fails meanwhile
	s.expect(len(l.seen()) == 2, "a lease is renewed every third of it")

	l.each(failWith(pick[error](s, redis.ErrPoolTimeout, reply("OOM command not allowed"))))
	s.pass(time.Until(hold.ValidUntil()) - lease/8)
	l.expectReload()
	l.each(nil)
	s.pass(lease / 4)
	s.expect(hold.Context().Err() == nil, "the watchdog retries until the hold ends")
	s.release(hold)
}

func countsOnlyTimelyRenewals(s *scene) {
	var w witness
	l := s.link()
	hold := s.take(l.mutex(append(w.options(nil), lockimpl.WithReplicaAcks(1))...))
	l.next(delayReply(lease / 15))
	s.pass(lease / 2)
	until := hold.ValidUntil()
	s.expect(len(l.seen()) == 1 && within(until.Sub(l.seen()[0].at), validity(lease), 0), "a renewed lease is counted from when the request was sent")

	// The answer to an earlier renewal comes after that to a later one.
	l.next(delayReply(lease / 5))
	s.pass(lease / 2)
	until = hold.ValidUntil()
	s.expect(len(l.seen()) == 2 && within(until.Sub(l.seen()[1].at), validity(lease), 0), "a late answer shortens no lease")

	l.each((*trip).sendUnacknowledged)
	s.pass(lease)
	s.expect(isExactly(context.Cause(hold.Context()), lockimpl.ErrLost) && hold.ValidUntil().Equal(until), "a renewal counts only once the replicas have it")
	renewals := w.told("renew")
	s.expect(errors.Is(renewals[len(renewals)-1].Err, lockimpl.ErrNotReplicated), "OnRenew is told of a failure")
}

func sharesRenewals(s *scene) {
	l := s.link()
	client := l.client()
	var holds []*lockimpl.Hold
	for i := range 2 + s.IntN(2) {
		holds = append(holds, s.take(s.mutexOf(client, s.sibling(i))))
	}
	allLive := func() bool {
		return !slices.ContainsFunc(holds, func(h *lockimpl.Hold) bool { return h.Context().Err() != nil })
	}
	scripts := 1
	if s.inCluster() {
		scripts = len(holds)
	}
	l.each(nil)
	s.pass(lease / 2)
	s.expect(len(l.seen()) == 1 && len(l.seen()[0].scripts) == scripts, "holds share their renewals: one script, or in a cluster one for each lock in one round trip")

	refusal := pick(s, reply("CROSSSLOT Keys don't hash to the same slot"), reply("TRYAGAIN Multiple keys"), reply("NOPERM No permissions to access a key"))
	l.each(func(t *trip) {
		if keyCount(t.scripts[0]) > 1 {
			t.fail(refusal)
		} else {
			t.send()
		}
	})
	s.pass(lease + lease/3)
	s.expect(allLive(), "holds whose joint renewal is refused are renewed apart")
	if says(refusal, "CROSSSLOT") {
		s.expect(!slices.ContainsFunc(l.seen()[1:], func(t *trip) bool { return len(t.scripts) != len(holds) }),
			"after the first CROSSSLOT, renewals go as one script for each lock, in one round trip")
	}

	l.each(func(t *trip) {
		t.send()
		for _, script := range t.scripts {
			if slices.Contains(script.Args(), any(s.sibling(0))) {
				script.SetErr(reply("NOPERM No permissions to access a key"))
			}
		}
	})
	s.pass(lease + lease/3)
	s.expect(holds[0].Context().Err() != nil, "a hold that cannot be renewed ends")
	holds = holds[1:]
	s.expect(allLive(), "a lock that cannot be renewed costs no other its hold")
}

func renewsOnlyWhatAsksForIt(s *scene) {
	var w witness
	l := s.link()
	client := l.client(w.options(nil)...)
	m, long := s.mutexOf(client, s.name), s.mutexOf(client, s.name, lockimpl.WithFixedLease(4*lease))
	hold := s.take(m)
	s.release(s.reenter(s.mutexOf(client, s.name, lockimpl.WithFixedLease(lease/10)), hold))
	s.expect(s.lasts(s.name, lease), "a short lease never shortens another")
	fixed := s.reenter(long, hold)
	until := fixed.ValidUntil()
	s.pass(lease / 2)
	s.expect(s.lasts(s.name, 4*lease-lease/2) && fixed.ValidUntil().Equal(until), "a renewal leaves a long fixed lease as it is")
	s.release(hold)
	l.each(nil)
	s.pass(lease)
	s.expect(len(l.seen()) == 0 && fixed.Context().Err() == nil, "Unlock stops the renewal")

	// A renewal is under way when its own hold is unlocked.
	hold = s.reenter(m, fixed)
	l.next(delayed(lease/15, (*trip).send))
	s.pass(lease/3 + promptly)
	s.expect(len(l.seen()) == 1, "a re-entry is renewed, whatever it re-enters")
	s.release(hold)
	s.rdb.Del(s.ctx, s.name)
	s.pass(lease / 10)
	s.expect(fixed.Context().Err() != nil && len(w.told("lost")) == 1, "a renewal that finds the lock gone ends all of its owner's holds, and tells OnLost")
}

func followsRedirections(s *scene) {
	l := s.link()
	l.hostless = pick(s, false, true)
	client := l.client(lockimpl.WithReplicaAcks(1))
	redirect := func(code string) func(*trip) {
		return func(t *trip) { t.fail(reply(fmt.Sprintf("%s 1 %s", code, t.addr))) }
	}
	l.each(func(t *trip) {
		if t.asking {
			t.send()
		} else {
			redirect("ASK")(t)
		}
	})
	hold := s.take(s.mutexOf(client, s.name))
	s.pass(lease + lease/3)
	s.expect(hold.Context().Err() == nil, "while a slot moves, renewals go through")
	l.each(redirect("MOVED"))
	_, err := s.mutexOf(client, s.sibling(1)).TryLock(s.ctx)
	s.expect(isExactly(err) && says(err, "MOVED"), "a redirection that never ends is an error")
	l.next(redirect("MOVED"))
	s.expect(client.Close() == nil && !s.exists(s.name), "Close releases a lock whose slot has moved")
}

func renewsEachNodeApart(s *scene) {
	l := s.link()
	client := l.client()
	var holds []*lockimpl.Hold
	for i := 0; len(holds) < 2 || l.seen()[0].addr == l.seen()[i-1].addr; i++ {
		holds = append(holds, s.take(s.mutexOf(client, fmt.Sprint(s.name, ":", i))))
	}
	silent := l.seen()[0].addr
	l.each(func(t *trip) {
		if t.addr == silent {
			t.swallow()
		} else {
			t.send()
		}
	})
	s.pass(lease + lease/3)
	s.expect(holds[0].Context().Err() != nil && holds[len(holds)-1].Context().Err() == nil, "cluster nodes do not wait for each other")
	l.each(nil)
}

func outlastsAnUnknownSlot(s *scene) {
	var w witness
	l := s.link()
	client := l.client(append(w.options(nil), lockimpl.WithReplicaAcks(1))...)
	m := s.mutexOf(client, s.name)
	hold := s.take(m)
	l.next(func(t *trip) {
		t.send()
		l.locked(func() { l.lost = true })
	})
	waiter := s.wait(m)
	s.pass(lease / 2)
	s.expect(w.logged(`WARN msg="lock has no known node"`), "a failure is logged at Warn")
	l.expectReload()
	l.locked(func() { l.lost = false })
	s.pass(lease)
	s.release(hold)
	s.pass(promptly)
	s.expect(waiter.granted(), "holds and waits outlast a slot that has no node for a while")
	l.locked(func() { l.lost = true })
	s.expect(says(client.Close(), "1 locks are left"), "Close reports the holds that it leaves to expire")
}
