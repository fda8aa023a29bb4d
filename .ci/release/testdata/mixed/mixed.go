// Mixed is simrun with more locks, on which every other process runs a released lockimpl.
package main

import (
	"context"
	"errors"

	"github.com/locksim/locksim/cmd/simrun/app"
	released "github.com/locksim/locksim/internal/released"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
)

func main() {
	app.Main(app.Extras{Locks: []sim.Lock{mixed("mixed", locks.Lockimpl()), mixed("mixed-fair", locks.LockimplFair()), apart()}})
}

// apart is a fleet that must fail: its released processes keep each name under another key.
func apart() sim.Lock {
	lock := mixed("mixed-apart", locks.Lockimpl())
	open := lock.Open
	lock.Open = func(p *sim.Process) sim.Locker {
		opened := open(p)
		newMutex, isReleased := opened.(locker)
		if !isReleased {
			return opened
		}
		return locker(func(name string, opts ...released.MutexOption) *released.Mutex {
			return newMutex("other:"+name, opts...)
		})
	}
	return lock
}

func mixed(name string, lock sim.Lock) sim.Lock {
	today := lock.Open
	lock.Name = name
	lock.Open = func(p *sim.Process) sim.Locker {
		if p.Index()%2 == 0 {
			return today(p)
		}
		client := released.New(p.Redis(), released.WithLease(p.Scenario().Lease), released.WithReplicaAcks(p.Scenario().Acks))
		p.OnExit(func() { _ = client.Close() })
		if lock.Fair {
			return locker(client.FairMutex)
		}
		return locker(client.Mutex)
	}
	return lock
}

type locker func(string, ...released.MutexOption) *released.Mutex

func (newMutex locker) Lock(ctx context.Context, r sim.Request) (sim.Hold, error) {
	m := newMutex(r.Name)
	if r.Lease > 0 {
		m = newMutex(r.Name, released.WithFixedLease(r.Lease))
	}
	lock := m.Lock
	if r.Try || r.Wait > 0 {
		lock = func(ctx context.Context) (*released.Hold, error) { return m.TryLockFor(ctx, r.Wait) }
	}
	hold, err := lock(ctx)
	if errors.Is(err, released.ErrBusy) {
		err = errors.Join(sim.ErrBusy, err)
	}
	if err != nil {
		return sim.Hold{}, err
	}
	return sim.Hold{Context: hold.Context(), ValidUntil: hold.ValidUntil, Token: hold.Token(), Unlock: func(ctx context.Context) error {
		err := hold.Unlock(ctx)
		if !errors.Is(err, released.ErrUnknownOutcome) && (errors.Is(err, released.ErrNotHeld) || errors.Is(err, released.ErrLost)) {
			return errors.Join(sim.ErrNotHeld, err)
		}
		return err
	}}, nil
}
