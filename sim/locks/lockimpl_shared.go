package locks

import (
	"context"
	"strings"
	"time"

	"github.com/locksim/locksim/lockimpl"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks/internal/promises"
)

// LockimplRW is lockimpl's RWMutex.
func LockimplRW() sim.Lock {
	lock := Lockimpl()
	lock.Name, lock.About = "lockimpl-rw", "our read-write lock"
	lock.ReadWrite, lock.Fair, lock.Records = true, true, readersAndWriter
	lock.Open = func(p *sim.Process) sim.Locker {
		client := openLockimpl(p)
		l := newLocker(p, client, promises.ReadWrite, func(r sim.Request) forms {
			rw := client.RWMutex(r.Name, optionsFor(r)...)
			if r.Read {
				return forms{rw.RLock, rw.TryRLock, rw.TryRLockFor, rw.RDo}
			}
			return forms{rw.Lock, rw.TryLock, rw.TryLockFor, rw.Do}
		})
		l.able.Downgrades, l.able.RefusesUpgrade = true, true
		return l
	}
	return lock
}

func readersAndWriter(name string, get func(string) sim.Stored) (records []sim.Record) {
	lock := get(name)
	for field := range lock.Fields {
		if writer, writes := strings.CutSuffix(field, ":write"); writes {
			records = append(records, sim.Record{Owner: writer, Expires: lock.Expires})
		} else if lease := get(hashTag(name) + ":" + field + ":rwlock_timeout:1"); lease.Exists {
			records = append(records, sim.Record{Owner: field, Expires: sooner(lease.Expires, lock.Expires)})
		}
	}
	return records
}

// sooner takes the zero time for never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// LockimplSemaphore is lockimpl's Semaphore, with three permits.
func LockimplSemaphore() sim.Lock {
	const size = 3
	lock := Lockimpl()
	lock.Name, lock.About = "lockimpl-semaphore", "our semaphore, with three permits"
	lock.Permits, lock.Reentrant, lock.Fair, lock.Records = size, false, true, permitHolders
	lock.Keys = func(name string) sim.Keys {
		keys := redissonKeys(name)
		keys.Lock = permitsKey(name)
		return keys
	}
	lock.Open = func(p *sim.Process) sim.Locker {
		client := openLockimpl(p)
		return newLocker(p, client, promises.Semaphore, func(r sim.Request) forms {
			s, n := client.Semaphore(r.Name, size, optionsFor(r)...), r.Permits
			return forms{
				lock:    func(ctx context.Context) (*lockimpl.Hold, error) { return s.Acquire(ctx, n) },
				tryLock: func(ctx context.Context) (*lockimpl.Hold, error) { return s.TryAcquire(ctx, n) },
				tryLockFor: func(ctx context.Context, wait time.Duration) (*lockimpl.Hold, error) {
					return s.TryAcquireFor(ctx, n, wait)
				},
				do: func(ctx context.Context, fn func(context.Context, int64) error) error { return s.Do(ctx, n, fn) },
			}
		})
	}
	return lock
}

func permitsKey(name string) string { return hashTag(name) + ":timeout" }

func permitHolders(name string, get func(string) sim.Stored) (records []sim.Record) {
	permits := get(permitsKey(name))
	for permit, deadline := range permits.Scores {
		owner, _, _ := strings.Cut(permit, "#")
		records = append(records, sim.Record{Owner: owner, Expires: sooner(time.UnixMilli(int64(deadline)), permits.Expires)})
	}
	return records
}
