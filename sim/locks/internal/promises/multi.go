package promises

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/locksim/locksim/lockimpl"
)

// names are in the order in which a MultiMutex takes them, and in different slots.
func (s *scene) names() (a, b, c string) { return s.name + ":a", s.name + ":b", s.name + ":c" }

// gathering is a call on a MultiMutex in the background.
type gathering struct {
	*waiting
	all *lockimpl.MultiHold
}

func (s *scene) gather(m *lockimpl.MultiMutex) *gathering {
	g := new(gathering)
	g.waiting = s.start(func() (_ *lockimpl.Hold, err error) {
		g.all, err = m.Lock(s.ctx)
		return nil, err
	})
	return g
}

func (g *gathering) granted() bool {
	select {
	case <-g.done:
		return g.err == nil
	default:
		return false
	}
}

func takesAllOrNone(s *scene) {
	var w witness
	a, b, c := s.names()
	client := s.client(w.options(nil)...)
	many := make([]string, 1001)
	for i := range many {
		many[i] = fmt.Sprint(s.name, i)
	}
	for _, names := range [][]string{nil, many, {a, ""}} {
		_, err := client.MultiMutex(names).TryLock(s.ctx)
		s.expect(isExactly(err) && (says(err, "from 1 to 1000") || says(err, "empty")) && !s.exists(a), "too few names, too many or a bad one is an error that says so")
	}
	m, other := client.MultiMutex([]string{c, a, b, a}), s.take(s.client().Mutex(b))
	_, err := m.TryLock(s.ctx)
	s.expect(isExactly(err, lockimpl.ErrBusy) && says(err, b) && !s.exists(a) && !s.exists(c), "a call that lacks one name has none, and says which")
	began := time.Now()
	_, err = m.TryLockFor(s.ctx, lease/5)
	s.expect(isExactly(err, lockimpl.ErrBusy) && within(time.Since(began), lease/5, promptly) && !s.exists(a), "TryLockFor waits as long as it is told")
	s.release(other)

	hold, err := m.TryLock(s.ctx)
	s.expect(err == nil && len(hold.Tokens()) == 3 && hold.Tokens()[b] > other.Token() && len(w.told("acquire")) == 9, "a call gives a token for each name, and tells the hooks once for each")
	inner, err := client.Mutex(c).TryLock(hold.Context())
	s.expect(err == nil && inner.Token() == hold.Tokens()[c], "the context of a MultiHold re-enters each name")
	s.expect(hold.Unlock(s.ctx) == nil && !s.exists(a) && !s.exists(b) && s.exists(c) && len(w.told("release")) == 3, "Unlock releases each name")
	s.expect(isExactly(context.Cause(hold.Context()), lockimpl.ErrNotHeld) && isExactly(hold.Unlock(s.ctx), lockimpl.ErrNotHeld), "an unlocked hold is not lost")
	err = m.Do(inner.Context(), func(ctx context.Context, tokens map[string]int64) error {
		s.expect(tokens[c] == inner.Token() && s.exists(a) && ctx.Err() == nil, "a MultiMutex re-enters the names that its context holds")
		return errBroken
	})
	s.expect(errors.Is(err, errBroken) && !s.exists(a) && s.exists(c), "Do returns its function's error, and unlocks")
	_ = client.Close()
	s.expect(isExactly(m.Do(s.ctx, nil), lockimpl.ErrClosed), "a closed client says ErrClosed")
}

func endsWithAnyName(s *scene) {
	a, b, c := s.names()
	client := s.client()
	hold, _ := client.MultiMutex([]string{a, b, c}).TryLock(s.ctx)
	done, lost := hold.Context().Done(), pick(s, a, b, c)
	s.rdb.Del(s.ctx, lost)
	s.pass(lease/3 + promptly)
	select {
	case <-done:
	default:
		s.expect(false, "the context ends when any name is lost")
	}
	s.pass(lease + promptly)
	s.expect(!s.exists(a) && !s.exists(b) && !s.exists(c), "once one name is lost, the others are renewed no more")

	hold, _ = client.MultiMutex([]string{a, b, c}).TryLock(s.ctx)
	s.rdb.Del(s.ctx, lost)
	s.expect(isExactly(hold.Unlock(s.ctx), lockimpl.ErrLost, lockimpl.ErrNotHeld) && !s.exists(a) && !s.exists(b) && !s.exists(c), "Unlock goes on past a name that is lost")

	other := s.take(s.client().Mutex(pick(s, a, b), lockimpl.WithFixedLease(2*promptly)))
	hold, _ = client.MultiMutex([]string{a, b}, lockimpl.WithFixedLease(lease)).Lock(s.ctx)
	s.expect(hold.ValidUntil().Before(time.Now().Add(validity(lease))) && hold.ValidUntil().After(other.ValidUntil()), "a fixed lease is that of the first name")
	time.Sleep(time.Until(hold.ValidUntil()))
	s.expect(hold.Context().Err() != nil, "a hold has ended at its deadline, whether or not a timer has fired")
}

func neverDeadlocks(s *scene) {
	a, b, _ := s.names()
	nesting := s.client()
	second := s.take(nesting.Mutex(b))
	g := s.gather(s.client().MultiMutex([]string{a, b}))
	s.expect(s.exists(a), "names are taken in order")
	first, err := nesting.Mutex(a).TryLockFor(second.Context(), 250*time.Millisecond)
	s.expect(err == nil, "a caller that locks in another order gets its name within 250 ms")
	s.release(second)
	s.pass(promptly)
	s.expect(!s.exists(b), "with names in hand, a call waits only for a later name")
	second = s.take(nesting.Mutex(b))
	s.release(first)
	s.pass(450 * time.Millisecond)
	s.expect(s.exists(a), "its patience doubles when it runs out")
	s.pass(100 * time.Millisecond)
	s.expect(!s.exists(a), "its patience doubles only when it runs out")
	s.release(second)
	s.pass(promptly)
	s.expect(g.granted(), "a release wakes a waiter")
}

func keepsAFixedLeaseFresh(s *scene) {
	const fixed = lease / 5
	a, b, _ := s.names()
	other := s.take(s.client().Mutex(b))
	g := s.gather(s.client().MultiMutex([]string{a, b}, lockimpl.WithFixedLease(fixed)))
	s.pass(fixed / 3)
	s.release(other)
	s.pass(promptly)
	s.expect(g.granted() && time.Until(g.all.ValidUntil()) > fixed*3/4, "waiting for one name does not use up another's fixed lease")
	_ = g.all.Unlock(s.ctx)

	// A name that is lost while the call waits for the next is taken again.
	l := s.link()
	l.next((*trip).send, delayed(fixed, (*trip).send))
	hold, err := l.client().MultiMutex([]string{a, b}, lockimpl.WithFixedLease(fixed)).Lock(s.ctx)
	s.expect(err == nil && hold.Context().Err() == nil && s.exists(a), "a call returns all names or none")
	_ = hold.Unlock(s.ctx)
	l.each(delayReply(2 * promptly))
	_, err = l.client().MultiMutex([]string{a, b}, lockimpl.WithFixedLease(3*promptly)).Lock(s.contextFor(10 * lease))
	s.expect(isExactly(err) && !errors.Is(err, context.DeadlineExceeded), "a lease that is too short to gather the names in ends the call")
	_, err = l.client().MultiMutex([]string{s.sibling(50)}, lockimpl.WithFixedLease(promptly)).Lock(s.contextFor(10 * lease))
	s.expect(isExactly(err) && !errors.Is(err, context.DeadlineExceeded), "a lease that is too short for one name ends the call")
}

func gathersThroughTrouble(s *scene) {
	a, b, _ := s.names()
	l := s.link()
	m := l.client().MultiMutex([]string{a, b})
	failing := func(f func(*trip)) func(*trip) {
		return func(t *trip) {
			if firstKey(t.scripts[0]) == b {
				f(t)
			} else {
				t.send()
			}
		}
	}
	l.each(failing(failWith(reply("OOM command not allowed"))))
	_, err := m.Lock(s.ctx)
	s.expect(isExactly(err) && says(err, "OOM") && !s.exists(a), "a refusal for one name ends the call, with none")
	l.each(failing(failWith(reply("LOADING Redis is loading the dataset in memory"))))
	g := s.gather(m)
	s.pass(lease / 2)
	s.expect(!s.exists(a), "a call that waits out an outage has no name meanwhile")
	l.each(nil)
	s.expect(g.result() == nil, "Lock rides out an outage")

	l.each(func(t *trip) {
		if firstKey(t.scripts[0]) == a {
			time.Sleep(3 * promptly)
		}
		t.send()
	})
	unlocking := s.start(func() (*lockimpl.Hold, error) { return nil, g.all.Unlock(s.ctx) })
	s.expect(g.all.Context().Err() != nil && s.exists(a) && !s.exists(b) && unlocking.result() == nil && !s.exists(a), "no name's release waits for another's")

	// The grant's reply is lost, and so for a while is its release.
	l.each(failing(func(t *trip) {
		if t.number == 1 {
			t.loseReply()
		} else if trips := l.seen(); len(trips) > 1 && t.source == trips[1].source && time.Since(trips[1].at) > lease/10 {
			t.send()
		} else {
			t.loseRequest()
		}
	}))
	_, err = m.TryLockFor(s.ctx, lease/4)
	s.expect(isExactly(err, lockimpl.ErrUnknownOutcome), "a call does not take what it has left behind for someone else's")
	l.each(nil)
	s.pass(lease / 3)

	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	other := s.take(s.client().Mutex(b))
	l.each(func(t *trip) {
		if t.number > 0 && firstKey(t.scripts[0]) == a { // it is being given back
			cancel()
		}
		t.send()
	})
	_, err = m.Lock(ctx)
	s.expect(errors.Is(err, context.Canceled), "a call whose context ends between two rounds says so")
	s.pass(promptly)
	l.each(func(t *trip) {
		if t.number > 0 && firstKey(t.scripts[0]) == a {
			t.fail(reply("NOPERM this user has no permissions to run the 'hdel' command"))
		} else {
			t.send()
		}
	})
	_, err = m.Lock(s.contextFor(lease / 2))
	s.expect(errors.Is(err, lockimpl.ErrUnknownOutcome), "a call that cannot give a name back ends, and says so")
	l.each(nil)
	s.rdb.Del(s.ctx, a)
	s.release(other)

	var w witness
	m = s.client(w.options(map[string]func(){"acquire": func() { panic("in a hook") }})...).MultiMutex([]string{a, b})
	s.expect(panicOf(func() { _, _ = m.Lock(s.ctx) }) != nil && !s.exists(a) && !s.exists(b), "a panic in OnAcquire undoes the call")
}
