package promises

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/locksim/locksim/lockimpl"
)

// witness keeps what a client's hooks and logger are told.
type witness struct {
	mu     sync.Mutex
	events map[string][]lockimpl.Event
	log    bytes.Buffer
}

func (w *witness) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

func (w *witness) logged(words string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Contains(w.log.String(), words)
}

func (w *witness) told(hook string) []lockimpl.Event {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.events[hook]
}

// options has each hook note its event, and then do what is given under its name.
func (w *witness) options(then map[string]func()) []lockimpl.Option {
	w.events = map[string][]lockimpl.Event{}
	hook := func(name string) func(lockimpl.Event) {
		return func(e lockimpl.Event) {
			w.mu.Lock()
			w.events[name] = append(w.events[name], e)
			w.mu.Unlock()
			if do := then[name]; do != nil {
				do()
			}
		}
	}
	return []lockimpl.Option{
		lockimpl.WithHooks(lockimpl.Hooks{OnAcquire: hook("acquire"), OnRenew: hook("renew"), OnLost: hook("lost"), OnRelease: hook("release")}),
		lockimpl.WithLogger(slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelDebug}))),
	}
}

func callsItsHooks(s *scene) {
	var w witness
	m := s.mutex(w.options(nil)...)
	hold := s.take(m)
	s.pass(lease*2/3 + promptly)
	s.release(hold)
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
}

func tellsOfALoss(s *scene) {
	var w witness
	client := s.client(w.options(nil)...)
	m := s.mutexOf(client, s.name)
	hold := s.take(m)
	s.rdb.Del(s.ctx, s.name)
	switch s.IntN(6) {
	case 0:
		_ = hold.Unlock(s.ctx)
	case 1:
		_, _ = m.TryLock(hold.Context())
	case 2:
		_, _ = m.IsHeld(hold.Context())
	case 3:
		_ = client.Close()
	case 4:
		hold = s.take(s.mutexOf(client, s.name+":fixed", lockimpl.WithFixedLease(lease/10)))
		s.pass(lease / 5)
	default:
		s.pass(lease/3 + promptly)
	}
	toldInTime := len(w.told("lost")) == 1
	_ = hold.Unlock(s.ctx)
	lost := w.told("lost")
	s.expect(toldInTime && len(lost) == 1 && errors.Is(lost[0].Err, lockimpl.ErrLost) && lost[0].Owner == hold.Owner(), "OnLost is told of each loss, once")
	s.expect(w.logged(`WARN msg="lock lost"`), "a loss is logged at Warn")
}

func outlastsItsHooks(s *scene) {
	var w witness
	oops := func() { panic("in a hook") }
	switch s.IntN(4) {
	case 0:
		m := s.mutex(w.options(map[string]func(){"acquire": oops})...)
		var cause any
		func() {
			defer func() { cause = recover() }()
			_, _ = m.TryLock(s.ctx)
		}()
		s.expect(cause == "in a hook" && s.rdb.Exists(s.ctx, s.name).Val() == 0, "a panic in OnAcquire undoes the call, and reaches the caller")
	case 1:
		hold := s.take(s.mutex(w.options(map[string]func(){"renew": oops})...))
		s.pass(4 * lease)
		s.release(hold)
		s.expect(w.logged(`ERROR msg="lock hook panicked"`) && len(w.told("renew")) > 10, "a panic in OnRenew is logged, and later events still come")
	case 2:
		client := s.client(w.options(map[string]func(){"renew": func() { time.Sleep(5 * lease) }})...)
		hold := s.take(s.mutexOf(client, s.name))
		s.pass(4 * lease)
		s.release(hold)
		s.expect(len(w.told("renew")) == 8, "up to 8 OnRenew hooks run at a time")
		began := time.Now()
		_ = client.Close()
		s.expect(time.Since(began) > lease && len(w.told("renew")) == 8 && w.logged("dropped="), "Close waits for the hooks, and drops renewals after 1 s")
	default:
		var client *lockimpl.Client
		closed := make(chan error, 1)
		client = s.client(w.options(map[string]func(){"renew": func() { closed <- client.Close() }})...)
		s.take(s.mutexOf(client, s.name))
		s.pass(lease/3 + promptly)
		s.expect(len(closed) == 1 && s.rdb.Exists(s.ctx, s.name).Val() == 0, "a hook may call Close")
	}
}
