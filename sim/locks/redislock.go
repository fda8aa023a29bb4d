package locks

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/bsm/redislock"

	"github.com/locksim/locksim/sim"
)

// Redislock is github.com/bsm/redislock, unmodified. A hold lasts as long as the Lock's TTL says, and is not refreshed.
func Redislock() sim.Lock {
	return sim.Lock{
		Name: "redislock", About: "the bsm/redislock library",
		Open: func(p *sim.Process) sim.Locker { return redislockLocker{redislock.New(p.Redis()), p.Scenario().Lease} },
	}
}

type redislockLocker struct {
	library *redislock.Client
	lease   time.Duration
}

func (l redislockLocker) Lock(ctx context.Context, r sim.Request) (sim.Hold, error) {
	lease, options := cmp.Or(r.Lease, l.lease), &redislock.Options{}
	if !r.Try {
		options.RetryStrategy = redislock.LinearBackoff(pollInterval)
	}
	for {
		began := time.Now()
		lock, err := l.library.Obtain(ctx, r.Name, lease, options)
		switch {
		case err == nil:
			return redislockHold(context.WithoutCancel(ctx), lock, surelyUntil(began, lease)), nil
		case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
			// Obtain waits for one lease at most, unless its context has a deadline.
		case errors.Is(err, redislock.ErrNotObtained):
			return sim.Hold{}, sim.ErrBusy
		default:
			return sim.Hold{}, err
		}
	}
}

// redislockHold asks for the TTL, because Obtain does not say which of its attempts succeeded.
func redislockHold(ctx context.Context, lock *redislock.Lock, until time.Time) sim.Hold {
	asked := time.Now()
	if ttl, err := lock.TTL(ctx); err == nil {
		until = surelyUntil(asked, ttl)
	}
	return sim.Hold{ValidUntil: func() time.Time { return until }, Unlock: func(ctx context.Context) error {
		err := lock.Release(ctx)
		if errors.Is(err, redislock.ErrLockNotHeld) {
			return sim.ErrNotHeld
		}
		return err
	}}
}
