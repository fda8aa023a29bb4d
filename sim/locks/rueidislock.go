package locks

import (
	"context"
	"errors"
	"time"

	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidislock"

	"github.com/locksim/locksim/sim"
)

// Rueidislock is github.com/redis/rueidis/rueidislock, unmodified, with the options of its README: one key
// for each name, and no notice of its own writes. It needs the seeded runtime.
func Rueidislock() sim.Lock {
	return sim.Lock{
		Name: "rueidislock", About: "the redis/rueidis library's lock; needs the seeded runtime",
		Renews: true, NoFixedLease: true, SilentUnlock: true, NeedsSeededRuntime: true,
		Keys: func(name string) sim.Keys { return sim.Keys{Lock: "rueidislock:0:" + name} },
		Open: openRueidislock,
	}
}

// openRueidislock tries until it is connected, as a service that cannot start is started again.
func openRueidislock(p *sim.Process) sim.Locker {
	running, exit := context.WithCancel(context.Background())
	p.OnExit(exit)
	for running.Err() == nil {
		library, err := rueidislock.NewLocker(rueidislock.LockerOption{
			ClientOption: rueidis.ClientOption{InitAddress: p.RedisAddrs(), Sentinel: rueidis.SentinelOption{MasterSet: p.RedisMasterName()}},
			KeyValidity:  p.Scenario().Lease, KeyMajority: 1, NoLoopTracking: true,
		})
		if err == nil {
			context.AfterFunc(running, library.Close)
			return rueidisLocker{library}
		}
		select {
		case <-running.Done():
		case <-time.After(pollInterval):
		}
	}
	return nil
}

type rueidisLocker struct{ library rueidislock.Locker }

func (l rueidisLocker) Lock(ctx context.Context, r sim.Request) (sim.Hold, error) {
	lock := l.library.WithContext
	if r.Try {
		lock = l.library.TryWithContext
	}
	// The library ends a hold with the call's context, so the caller's reaches it only while it waits.
	waiting, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	unwatch := context.AfterFunc(ctx, giveUp)
	held, release, err := lock(waiting, r.Name)
	gaveUp := !unwatch()
	if err == nil && !gaveUp {
		return sim.Hold{Context: held, Unlock: func(context.Context) error {
			release()
			giveUp()
			return nil
		}}, nil
	}
	if giveUp(); err == nil {
		release()
	}
	switch {
	case gaveUp:
		return sim.Hold{}, context.Cause(ctx)
	case errors.Is(err, rueidislock.ErrNotLocked):
		return sim.Hold{}, sim.ErrBusy
	}
	return sim.Hold{}, err
}
