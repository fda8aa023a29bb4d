package locks

import (
	"context"
	"errors"
	"strings"

	"github.com/locksim/locksim/lockimpl"
	"github.com/locksim/locksim/sim"
)

// Lockimpl is lockimpl's Mutex.
func Lockimpl() sim.Lock {
	return sim.Lock{
		Name: "lockimpl", About: "our lock: reentrant, renewed by a watchdog, with fencing tokens",
		Reentrant: true, Renews: true, Tokens: true, Acks: true, Keys: redissonKeys,
		Open: func(p *sim.Process) sim.Locker { return lockimplLocker(openLockimpl(p).Mutex) },
	}
}

// LockimplFair is lockimpl's FairMutex.
func LockimplFair() sim.Lock {
	lock := Lockimpl()
	lock.Name, lock.About, lock.Fair = "lockimpl-fair", "our lock, first come, first served", true
	lock.Open = func(p *sim.Process) sim.Locker { return lockimplLocker(openLockimpl(p).FairMutex) }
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

type lockimplLocker func(name string, options ...lockimpl.MutexOption) *lockimpl.Mutex

func (newMutex lockimplLocker) Lock(ctx context.Context, r sim.Request) (sim.Hold, error) {
	var options []lockimpl.MutexOption
	if r.Lease > 0 {
		options = append(options, lockimpl.WithFixedLease(r.Lease))
	}
	var hold *lockimpl.Hold
	var err error
	switch mutex := newMutex(r.Name, options...); {
	case r.Try:
		hold, err = mutex.TryLock(ctx)
	case r.Wait > 0:
		hold, err = mutex.TryLockFor(ctx, r.Wait)
	default:
		hold, err = mutex.Lock(ctx)
	}
	if errors.Is(err, lockimpl.ErrBusy) {
		return sim.Hold{}, errors.Join(sim.ErrBusy, err)
	}
	if err != nil {
		return sim.Hold{}, err
	}
	return sim.Hold{
		Context: hold.Context(), ValidUntil: hold.ValidUntil, Token: hold.Token(),
		Unlock: func(ctx context.Context) error { return releaseOutcome(hold.Unlock(ctx)) },
	}, nil
}

// releaseOutcome passes on what Unlock said. ErrLost claims only that the hold was gone, not that this call released anything.
func releaseOutcome(err error) error {
	if !errors.Is(err, lockimpl.ErrUnknownOutcome) && (errors.Is(err, lockimpl.ErrNotHeld) || errors.Is(err, lockimpl.ErrLost)) {
		return errors.Join(sim.ErrNotHeld, err)
	}
	return err
}
