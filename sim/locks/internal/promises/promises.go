// Package promises holds lockimpl to what docs/lock.md says of it alone, which no general rule can judge.
package promises

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/lockimpl"
	"github.com/locksim/locksim/sim"
)

// lease is that of the scenes' own clients.
const lease = 3 * time.Second

// promptly is ample for a few round trips, and less than anything that the lock waits for.
const promptly = 30 * time.Millisecond

var scenes = []func(*scene){
	refusesMisuse, describesItsHolds, namesItsErrors, keepsItsKeys, sharesAChannel, takesTurns,
	callsItsHooks, outlastsItsHooks, tellsOfALoss,
	leavesOtherKeysAlone, waitsForAnotherLibrary, losesAnOverwrittenKey, livesBesideRedisson,
}

// Test plays one scene, picked by the seed.
func Test(t *sim.Thread, p *sim.Process, fair bool) {
	s := &scene{Thread: t, ctx: t.Context(), rdb: p.Redis(), scenario: p.Scenario(), fair: fair}
	s.name = fmt.Sprintf("own:%d:%d:%d", p.Index(), t.Index(), t.Round())
	defer func() {
		for _, client := range s.clients {
			_ = client.Close()
		}
		if cause := recover(); cause != nil && cause != errBroken { //nolint:errorlint // a panic's value
			panic(cause)
		}
	}()
	scenes[t.IntN(len(scenes))](s)
}

type scene struct {
	*sim.Thread
	ctx      context.Context
	rdb      redis.UniversalClient
	scenario sim.Scenario
	fair     bool
	name     string
	clients  []*lockimpl.Client
}

var errBroken = errors.New("a promise is broken")

// expect ends the scene unless the promise was kept.
func (s *scene) expect(kept bool, promise string) {
	if !kept {
		s.Wrong("lockimpl broke this promise: " + promise + ".")
		panic(errBroken)
	}
}

var documentedErrors = []error{
	lockimpl.ErrBusy, lockimpl.ErrLost, lockimpl.ErrNotHeld, lockimpl.ErrUnknownOutcome, lockimpl.ErrNotReplicated, lockimpl.ErrClosed,
}

// isExactly reports whether err is an error that matches those of the documented errors, and no other.
func isExactly(err error, want ...error) bool {
	return err != nil && !slices.ContainsFunc(documentedErrors, func(known error) bool { return errors.Is(err, known) != slices.Contains(want, known) })
}

func (s *scene) client(options ...lockimpl.Option) *lockimpl.Client {
	client := lockimpl.New(s.rdb, append([]lockimpl.Option{lockimpl.WithLease(lease), lockimpl.WithReplicaAcks(s.scenario.Acks)}, options...)...)
	s.clients = append(s.clients, client)
	return client
}

func (s *scene) mutexOf(client *lockimpl.Client, name string, options ...lockimpl.MutexOption) *lockimpl.Mutex {
	if s.fair {
		return client.FairMutex(name, options...)
	}
	return client.Mutex(name, options...)
}

// mutex returns the scene's lock on a client of its own.
func (s *scene) mutex(options ...lockimpl.Option) *lockimpl.Mutex {
	return s.mutexOf(s.client(options...), s.name)
}

func (s *scene) take(m *lockimpl.Mutex) *lockimpl.Hold {
	hold, err := m.TryLock(s.ctx)
	s.expect(err == nil, "a free name is granted")
	return hold
}

func (s *scene) release(hold *lockimpl.Hold) {
	s.expect(hold.Unlock(s.ctx) == nil, "a live hold is released")
}

func (s *scene) pass(d time.Duration) { _ = s.Sleep(s.ctx, d) }

// key returns one of the lock's other keys or channels.
func (s *scene) key(prefix string) string { return prefix + ":{" + s.name + "}" }

// waiting is a lock call in the background.
type waiting struct {
	hold *lockimpl.Hold
	done chan struct{}
}

// wait starts a call, and gives it time to be refused and to subscribe.
func (s *scene) wait(m *lockimpl.Mutex) *waiting {
	w := &waiting{done: make(chan struct{})}
	go func() {
		defer close(w.done)
		w.hold, _ = m.Lock(s.ctx)
	}()
	s.pass(promptly)
	return w
}

func (w *waiting) granted() bool {
	select {
	case <-w.done:
		return w.hold != nil
	default:
		return false
	}
}
