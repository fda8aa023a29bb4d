package locks

import (
	"context"
	"fmt"

	"github.com/locksim/locksim/lockimpl"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks/internal/promises"
)

// LockimplElection is lockimpl's Election: to hold the lock is to lead.
func LockimplElection() sim.Lock {
	lock := Lockimpl()
	lock.Name, lock.About, lock.Grace = "lockimpl-election", "our leader election: to hold the lock is to lead", 0
	lock.Open = func(p *sim.Process) sim.Locker {
		client, value := openLockimpl(p), fmt.Sprint("client ", p.Index())
		l := newLocker(p, client, promises.Election, func(r sim.Request) forms {
			e := client.Election(r.Name, optionsFor(r)...)
			return forms{
				lock:    func(ctx context.Context) (*lockimpl.Hold, error) { return e.Campaign(ctx, value) },
				tryLock: func(ctx context.Context) (*lockimpl.Hold, error) { return e.TryCampaign(ctx, value) },
			}
		})
		l.able.Do = nil
		l.able.IsLocked = func(ctx context.Context, name string) (bool, error) {
			leader, err := client.Election(name).Leader(ctx)
			return leader.Value != "", err
		}
		return l
	}
	return lock
}
