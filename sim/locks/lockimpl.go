package locks

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/locksim/locksim/lockimpl"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks/internal/promises"
)

// Lockimpl is lockimpl's Mutex.
func Lockimpl() sim.Lock {
	return sim.Lock{
		Name: "lockimpl", About: "our lock: reentrant, renewed by a watchdog, with fencing tokens",
		Reentrant: true, Renews: true, Tokens: true, Acks: true, Keys: redissonKeys,
		// A second for a reply, and a tenth of one for the clean-up.
		Grace: 1110 * time.Millisecond, RidesOut: true, MaxDrift: 0.01,
		Open: func(p *sim.Process) sim.Locker {
			client := openLockimpl(p)
			return mutexLocker(p, client, client.Mutex, promises.Plain)
		},
	}
}

// LockimplFair is lockimpl's FairMutex.
func LockimplFair() sim.Lock {
	lock := Lockimpl()
	lock.Name, lock.About, lock.Fair = "lockimpl-fair", "our lock, first come, first served", true
	lock.Open = func(p *sim.Process) sim.Locker {
		client := openLockimpl(p)
		return mutexLocker(p, client, client.FairMutex, promises.Fair)
	}
	return lock
}

// hashTag puts a side key in the same cluster slot as the name.
func hashTag(name string) string {
	if strings.Contains(name, "{") {
		return name
	}
	return "{" + name + "}"
}

func redissonKeys(name string) sim.Keys {
	tag := hashTag(name)
	return sim.Keys{Lock: name, Queue: "redisson_lock_queue:" + tag, Counter: "redisson_lock_token:" + tag}
}

func openLockimpl(p *sim.Process) *lockimpl.Client {
	s := p.Scenario()
	client := lockimpl.New(p.Redis(), lockimpl.WithLease(s.Lease), lockimpl.WithReplicaAcks(s.Acks))
	p.OnExit(func() { _ = client.Close() })
	return client
}

// forms are the ways to ask for one of lockimpl's locks.
type forms struct {
	lock, tryLock func(context.Context) (*lockimpl.Hold, error)
	tryLockFor    func(context.Context, time.Duration) (*lockimpl.Hold, error) // nil if only the context limits a wait
	do            func(context.Context, func(context.Context, int64) error) error
}

type lockimplLocker struct {
	formsFor func(sim.Request) forms
	able     sim.Abilities
}

// newLocker declares what every kind can do.
func newLocker(p *sim.Process, client *lockimpl.Client, kind promises.Kind, formsFor func(sim.Request) forms) lockimplLocker {
	l := lockimplLocker{formsFor: formsFor}
	l.able = sim.Abilities{
		Do: l.do, WithoutOwnership: lockimpl.WithoutOwnership, Close: client.Close,
		OwnPromises:       func(t *sim.Thread) { promises.Test(t, p, kind) },
		UnlocksInAnyOrder: true, UnlocksWhenEnded: true, RefusesUnlockAgain: true, QuotesCause: true,
	}
	return l
}

func mutexLocker(p *sim.Process, client *lockimpl.Client, newMutex func(string, ...lockimpl.MutexOption) *lockimpl.Mutex, kind promises.Kind) lockimplLocker {
	l := newLocker(p, client, kind, func(r sim.Request) forms {
		m := newMutex(r.Name, optionsFor(r)...)
		return forms{m.Lock, m.TryLock, m.TryLockFor, m.Do}
	})
	l.able.ForceUnlock = func(ctx context.Context, name string) (bool, error) { return newMutex(name).ForceUnlock(ctx) }
	l.able.IsLocked = func(ctx context.Context, name string) (bool, error) { return newMutex(name).IsLocked(ctx) }
	l.able.HoldCount = func(ctx context.Context, name string) (int, error) { return newMutex(name).HoldCount(ctx) }
	l.able.TTL = func(ctx context.Context, name string) (time.Duration, error) {
		ttl, locked, err := newMutex(name).TTL(ctx)
		if locked && ttl == 0 {
			ttl = 1 // its last millisecond
		}
		return ttl, err
	}
	return l
}

func optionsFor(r sim.Request) []lockimpl.MutexOption {
	if r.Lease > 0 {
		return []lockimpl.MutexOption{lockimpl.WithFixedLease(r.Lease)}
	}
	return nil
}

func (l lockimplLocker) Abilities() sim.Abilities { return l.able }

func (l lockimplLocker) Lock(ctx context.Context, r sim.Request) (sim.Hold, error) {
	f := l.formsFor(r)
	hold, err := ask(ctx, r, f.lock, f.tryLock, f.tryLockFor)
	if err != nil {
		return sim.Hold{}, lockOutcome(err)
	}
	return sim.Hold{
		Context: hold.Context(), ValidUntil: hold.ValidUntil, Token: hold.Token(),
		Unlock: func(ctx context.Context) error { return releaseOutcome(hold.Unlock(ctx)) },
	}, nil
}

// ask makes the call that suits the request.
func ask[H *lockimpl.Hold | *lockimpl.MultiHold](
	ctx context.Context, r sim.Request, lock, tryLock func(context.Context) (H, error), tryLockFor func(context.Context, time.Duration) (H, error),
) (H, error) {
	switch {
	case r.Try:
		return tryLock(ctx)
	case r.Wait > 0 && tryLockFor != nil:
		return tryLockFor(ctx, r.Wait)
	}
	return lock(ctx)
}

func lockOutcome(err error) error {
	switch {
	case errors.Is(err, lockimpl.ErrBusy):
		return errors.Join(sim.ErrBusy, err)
	case errors.Is(err, lockimpl.ErrUpgrade), errors.Is(err, lockimpl.ErrOtherSize):
		return errors.Join(sim.ErrRefused, err)
	}
	return err
}

func (l lockimplLocker) do(ctx context.Context, r sim.Request, work func(sim.Hold) error) error {
	entered := false
	err := l.formsFor(r).do(ctx, func(ctx context.Context, token int64) error {
		entered = true
		return work(sim.Hold{Context: ctx, Token: token})
	})
	if !entered {
		return lockOutcome(err)
	}
	return releaseOutcome(err)
}

// releaseOutcome passes on what Unlock said. ErrLost claims only that the hold was gone, not that this call released anything.
func releaseOutcome(err error) error {
	if !errors.Is(err, lockimpl.ErrUnknownOutcome) && (errors.Is(err, lockimpl.ErrNotHeld) || errors.Is(err, lockimpl.ErrLost)) {
		return errors.Join(sim.ErrNotHeld, err)
	}
	return err
}
