package promises

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/locksim/locksim/lockimpl"
)

func callsItsHooks(s *scene) {
	var w witness
	m := s.mutex(w.options(nil)...)
	hold := s.take(m)
	s.pass(lease*2/3 + promptly)
	s.release(hold)
	_ = hold.Unlock(s.ctx)
	times := map[string]int{"acquire": 1, "renew": 2, "release": 1}
	for _, hook := range []string{"acquire", "renew", "lost", "release"} {
		s.expect(len(w.told(hook)) == times[hook], "each hook is called once for each event, and a lease is renewed every third of it")
		for _, e := range w.told(hook) {
			s.expect(e.Name == s.name && e.Owner == hold.Owner() && e.Token == hold.Token() && e.Err == nil && e.Elapsed > 0 && e.Elapsed < lease,
				"a hook gets the name, owner, token, time taken and error")
		}
	}
	hold = s.take(s.mutex())
	_, _ = m.TryLock(s.ctx)
	s.expect(errors.Is(w.told("acquire")[1].Err, lockimpl.ErrBusy), "OnAcquire is told of a refusal")
	s.expect(w.logged(`DEBUG msg="lock renew"`) && !w.logged("WARN"), "all but losses and failures is logged at Debug")
	s.release(hold)
	passesContextsToHooks(s)
}

func passesContextsToHooks(s *scene) {
	type callKey struct{}
	var w witness
	var m *lockimpl.Mutex
	note := w.hook("any", nil)
	hook := func(name string) func(context.Context, lockimpl.Event) {
		return func(ctx context.Context, _ lockimpl.Event) {
			held, _ := m.IsHeld(ctx)
			note(lockimpl.Event{Name: fmt.Sprintln(name, ctx.Value(callKey{}), ctx.Done() == nil && !held)})
		}
	}
	client := s.client(lockimpl.WithContextHooks(lockimpl.ContextHooks{OnAcquire: hook("acquire"), OnRenew: hook("renew"), OnLost: hook("lost"), OnRelease: hook("release")}))
	m = s.mutexOf(client, s.name)
	outer, err := m.TryLock(context.WithValue(s.contextFor(promptly), callKey{}, "outer"))
	s.expect(err == nil, "a free name is granted")
	_, _ = m.TryLock(context.WithValue(outer.Context(), callKey{}, "inner"))
	s.pass(lease/3 + promptly)
	_ = outer.Unlock(context.WithValue(s.ctx, callKey{}, "unlock"))
	s.pass(lease / 3)
	_ = client.Close()
	want := []string{"acquire outer", "acquire inner", "renew outer", "release unlock", "renew inner", "lost inner"}
	s.expect(slices.EqualFunc(w.told("any"), want, func(e lockimpl.Event, want string) bool { return e.Name == want+" true\n" }),
		"a hook's context has the values of its call's, never ends, and re-enters no lock")
}

func tellsOfALoss(s *scene) {
	for way := range 6 {
		var w witness
		options := w.options(nil)
		logs := s.IntN(2) == 0
		if !logs {
			options = []lockimpl.Option{lockimpl.WithHooks(lockimpl.Hooks{OnLost: w.hook("lost", nil)})}
		}
		client := s.client(options...)
		m := s.mutexOf(client, s.name)
		if way == 0 {
			m = s.mutexOf(client, s.name, lockimpl.WithFixedLease(lease/10))
		}
		hold := s.take(m)
		s.rdb.Del(s.ctx, s.name)
		switch way {
		case 0, 1:
			s.pass(lease/3 + promptly)
		case 2:
			_ = hold.Unlock(s.ctx)
		case 3:
			_, _ = m.TryLock(hold.Context())
		case 4:
			_, _ = m.IsHeld(hold.Context())
		default:
			_ = client.Close()
		}
		toldInTime := len(w.told("lost")) == 1
		_ = hold.Unlock(s.ctx)
		lost := w.told("lost")
		s.expect(toldInTime && len(lost) == 1 && errors.Is(lost[0].Err, lockimpl.ErrLost) && lost[0].Owner == hold.Owner(), "OnLost is told of each loss, once")
		s.expect(!logs || w.logged(`WARN msg="lock lost"`), "a loss is logged at Warn")
	}

	var w witness
	s.take(s.mutex(w.logger()))
	s.rdb.Del(s.ctx, s.name)
	s.pass(lease/3 + promptly)
	s.expect(w.logged(`WARN msg="lock renew"`) && w.logged(`WARN msg="lock lost"`) && w.logged("error="), "a logger needs no hooks")
}

func survivesAPanickingHook(s *scene) {
	const cause = "in a hook"
	panicking := func(hook string) (*witness, *lockimpl.Mutex) {
		w := new(witness)
		return w, s.mutex(w.options(map[string]func(){hook: func() { panic(cause) }})...)
	}
	_, m := panicking("acquire")
	s.expect(panicOf(func() { _, _ = m.TryLock(s.ctx) }) == cause && !s.exists(s.name), "a panic in OnAcquire undoes the call, and reaches the caller")

	var lost witness
	m = s.mutex(lost.options(map[string]func(){"acquire": func() {
		s.rdb.Del(s.ctx, s.name)
		panic(cause)
	}})...)
	panicOf(func() { _, _ = m.TryLock(s.ctx) })
	s.pass(promptly)
	s.expect(len(lost.told("lost")) == 1, "OnLost is told of a loss that is found in undoing a call")

	_, m = panicking("release")
	hold := s.take(m)
	s.expect(panicOf(func() { _ = hold.Unlock(s.ctx) }) == cause && !s.exists(s.name), "a panic in OnRelease comes after the request, and reaches the caller")

	w, m := panicking("renew")
	hold = s.take(m)
	s.pass(4 * lease)
	s.release(hold)
	s.expect(w.logged(`ERROR msg="lock hook panicked"`) && len(w.told("renew")) > 10, "a panic in OnRenew is logged, and later events still come")
}

func outlastsASlowHook(s *scene) {
	var w witness
	hold := s.take(s.mutex(w.options(map[string]func(){"renew": func() { time.Sleep(5 * lease) }})...))
	s.pass(4 * lease)
	s.expect(hold.Context().Err() == nil && len(w.told("renew")) == 8, "no renewal waits for a hook, and up to 8 OnRenew hooks run at a time")
	s.rdb.Del(s.ctx, s.name)
	s.pass(lease / 2)
	s.expect(len(w.told("lost")) == 1, "a slow OnRenew does not hold up OnLost")
}

func closesAroundItsHooks(s *scene) {
	for _, hook := range []string{"renew", "lost"} {
		var w witness
		var returned atomic.Bool
		client := s.client(w.options(map[string]func(){hook: func() {
			time.Sleep(lease)
			returned.Store(true)
		}})...)
		s.take(s.mutexOf(client, s.name))
		s.pass(lease/3 + promptly)
		_ = client.Close()
		s.expect(returned.Load(), "Close waits for the hooks")
	}

	var w witness
	client := s.client(w.options(map[string]func(){"renew": func() { time.Sleep(600 * time.Millisecond) }})...)
	for i := range 20 {
		s.take(s.mutexOf(client, s.sibling(i)))
	}
	s.pass(lease / 3)
	_ = client.Close()
	s.expect(len(w.told("renew")) == 16 && w.logged("dropped=4") && len(w.told("lost")) == 20, "Close delivers every waiting loss, and renewals for 1 s")

	closed := make(chan error, 1)
	var closeFrom func(depth int)
	closeFrom = func(depth int) {
		if depth > 0 {
			closeFrom(depth - 1)
		} else {
			closed <- client.Close()
		}
	}
	depth := pick(s, 0, 200)
	client = s.client(new(witness).options(map[string]func(){"renew": func() { closeFrom(depth) }})...)
	s.take(s.mutexOf(client, s.name))
	s.pass(lease/3 + promptly)
	s.expect(len(closed) == 1 && !s.exists(s.name), "a hook may call Close")
}

func dropsEventsBeyondItsRoom(s *scene) {
	const locks, rounds, running = 30, 35, 8
	var w witness
	resume := make(chan struct{})
	client := s.client(w.options(map[string]func(){"renew": func() { <-resume }})...)
	for i := range locks {
		s.take(s.mutexOf(client, s.sibling(i)))
	}
	s.pass(rounds*lease/3 + lease/6)
	close(resume)
	s.pass(promptly)
	kept := running + locks + 1000
	s.expect(len(w.told("renew")) == kept && w.logged(fmt.Sprintf("dropped=%d\n", locks*rounds-kept)),
		"beyond one for each lock and 1,000 more, renewals are dropped and the logger is told how many")
}
