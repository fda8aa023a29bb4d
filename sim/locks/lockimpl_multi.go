package locks

import (
	"context"
	"time"

	"github.com/locksim/locksim/lockimpl"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks/internal/promises"
)

// LockimplMulti is lockimpl's MultiMutex. A call for one name takes that name's Mutex, beside it.
func LockimplMulti() sim.Lock {
	lock := Lockimpl()
	lock.Name, lock.About = "lockimpl-multi", "our lock on several names at once"
	lock.Grace += 100 * time.Millisecond // to give back the names that it had
	lock.Open = func(p *sim.Process) sim.Locker {
		client := openLockimpl(p)
		l := mutexLocker(p, client, client.Mutex, promises.Multi)
		l.able.LockAll = func(ctx context.Context, r sim.Request, names []string) (sim.Hold, error) {
			return lockAll(ctx, client.MultiMutex(names, optionsFor(r)...), r)
		}
		return l
	}
	return lock
}

func lockAll(ctx context.Context, m *lockimpl.MultiMutex, r sim.Request) (sim.Hold, error) {
	hold, err := ask(ctx, r, m.Lock, m.TryLock, m.TryLockFor)
	if err != nil {
		return sim.Hold{}, lockOutcome(err)
	}
	return sim.Hold{
		Context: hold.Context(), ValidUntil: hold.ValidUntil, Tokens: hold.Tokens(),
		Unlock: func(ctx context.Context) error { return releaseOutcome(hold.Unlock(ctx)) },
	}, nil
}
