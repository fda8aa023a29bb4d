package main

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/sim"
)

var myLock = sim.Lock{
	Name: "mine", About: "SET NX with an expiry, released by a script",
	Keys: func(name string) sim.Keys { return sim.Keys{Lock: "lock:" + name} },
	Open: func(p *sim.Process) sim.Locker { return locker{p.Redis(), p.Scenario().Lease} },
}

var release = redis.NewScript(`
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('DEL', KEYS[1])`)

type locker struct {
	rdb   redis.UniversalClient
	lease time.Duration
}

func (l locker) Lock(ctx context.Context, r sim.Request) (sim.Hold, error) {
	key, owner, lease := "lock:"+r.Name, rand.Text(), l.lease
	if r.Lease > 0 {
		lease = r.Lease
	}
	unlock := func(ctx context.Context) error {
		released, err := release.Run(ctx, l.rdb, []string{key}, owner).Bool()
		if err == nil && !released {
			return sim.ErrNotHeld
		}
		return err
	}
	for {
		// Counted from before the request, less a margin for the server's clock.
		until := time.Now().Add(lease * 98 / 100)
		taken, err := l.rdb.SetNX(ctx, key, owner, lease).Result()
		switch {
		case err != nil:
			return sim.Hold{}, err
		case taken:
			return sim.Hold{Unlock: unlock, ValidUntil: func() time.Time { return until }}, nil
		case r.Try:
			return sim.Hold{}, sim.ErrBusy
		}
		select {
		case <-ctx.Done():
			return sim.Hold{}, sim.ErrBusy
		case <-time.After(500 * time.Millisecond):
		}
	}
}
