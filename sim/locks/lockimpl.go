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
			return lockimplLocker{p, client, client.Mutex, false}
		},
	}
}

// LockimplFair is lockimpl's FairMutex.
func LockimplFair() sim.Lock {
	lock := Lockimpl()
	lock.Name, lock.About, lock.Fair = "lockimpl-fair", "our lock, first come, first served", true
	lock.Open = func(p *sim.Process) sim.Locker {
		client := openLockimpl(p)
		return lockimplLocker{p, client, client.FairMutex, true}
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

type lockimplLocker struct {
	process  *sim.Process
	client   *lockimpl.Client
	newMutex func(name string, options ...lockimpl.MutexOption) *lockimpl.Mutex
	fair     bool
}

func (l lockimplLocker) mutexFor(r sim.Request) *lockimpl.Mutex {
	if r.Lease > 0 {
		return l.newMutex(r.Name, lockimpl.WithFixedLease(r.Lease))
	}
	return l.newMutex(r.Name)
}

func (l lockimplLocker) Lock(ctx context.Context, r sim.Request) (sim.Hold, error) {
	var hold *lockimpl.Hold
	var err error
	switch mutex := l.mutexFor(r); {
	case r.Try:
		hold, err = mutex.TryLock(ctx)
	case r.Wait > 0:
		hold, err = mutex.TryLockFor(ctx, r.Wait)
	default:
		hold, err = mutex.Lock(ctx)
	}
	if err != nil {
		return sim.Hold{}, lockOutcome(err)
	}
	return sim.Hold{
		Context: hold.Context(), ValidUntil: hold.ValidUntil, Token: hold.Token(),
		Unlock: func(ctx context.Context) error { return releaseOutcome(hold.Unlock(ctx)) },
	}, nil
}

func lockOutcome(err error) error {
	if errors.Is(err, lockimpl.ErrBusy) {
		return errors.Join(sim.ErrBusy, err)
	}
	return err
}

func (l lockimplLocker) Abilities() sim.Abilities {
	return sim.Abilities{
		Do: l.do, WithoutOwnership: lockimpl.WithoutOwnership, Close: l.client.Close,
		ForceUnlock: func(ctx context.Context, name string) (bool, error) { return l.newMutex(name).ForceUnlock(ctx) },
		IsLocked:    func(ctx context.Context, name string) (bool, error) { return l.newMutex(name).IsLocked(ctx) },
		HoldCount:   func(ctx context.Context, name string) (int, error) { return l.newMutex(name).HoldCount(ctx) },
		TTL: func(ctx context.Context, name string) (time.Duration, error) {
			ttl, locked, err := l.newMutex(name).TTL(ctx)
			if locked && ttl == 0 {
				ttl = 1 // its last millisecond
			}
			return ttl, err
		},
		OwnPromises:       func(t *sim.Thread) { promises.Test(t, l.process, l.fair) },
		UnlocksInAnyOrder: true, UnlocksWhenEnded: true, RefusesUnlockAgain: true, QuotesCause: true,
	}
}

func (l lockimplLocker) do(ctx context.Context, r sim.Request, work func(sim.Hold) error) error {
	entered := false
	err := l.mutexFor(r).Do(ctx, func(ctx context.Context, token int64) error {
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
