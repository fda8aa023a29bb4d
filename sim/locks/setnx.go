package locks

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/sim"
)

// Setnx is the first lock that most people write: SETNX to take it, DEL to release it.
// A holder that dies keeps it for ever.
func Setnx() sim.Lock {
	return homemade{take: setnx, release: del}.lock("setnx", "SETNX, then DEL: no expiry, so a dead holder keeps it for ever")
}

// SetnxExpire adds an expiry with a second command. A holder that dies between the two keeps it for ever.
func SetnxExpire() sim.Lock {
	return homemade{take: setnxThenExpire, release: del, expires: true}.lock("setnx-expire", "SETNX, then PEXPIRE as a second command, which may never come")
}

// SetnxTTL sets the key and its expiry at once. A late release deletes the next holder's key.
func SetnxTTL() sim.Lock {
	return homemade{take: setWithTTL, release: del, expires: true}.lock("setnx-ttl", "SET NX with an expiry, but anyone's release deletes the key")
}

// SetnxOwner checks the owner before it deletes. The key can change hands between the check and the delete.
func SetnxOwner() sim.Lock {
	return homemade{take: setWithTTL, release: getThenDel, expires: true}.lock("setnx-owner", "releases with GET, compare, DEL, and the key can change hands in between")
}

// SetnxLua checks the owner and deletes in one script. It neither renews nor issues tokens.
func SetnxLua() sim.Lock {
	return homemade{take: setWithTTL, release: compareAndDel, expires: true}.lock("setnx-lua", "SET NX with an expiry, and an atomic compare and delete")
}

// pollInterval is how often the locks that have no wake-up try again.
const pollInterval = 500 * time.Millisecond

// claim is one caller's attempt on one key.
type claim struct {
	rdb        redis.UniversalClient
	key, owner string
	lease      time.Duration
}

func setnx(ctx context.Context, c claim) (bool, error) {
	return c.rdb.SetNX(ctx, c.key, c.owner, 0).Result()
}

func setnxThenExpire(ctx context.Context, c claim) (bool, error) {
	if taken, err := setnx(ctx, c); !taken {
		return false, err
	}
	// A caller that gives up must not come between the two: only a fault may.
	return c.rdb.PExpire(context.WithoutCancel(ctx), c.key, c.lease).Result()
}

func setWithTTL(ctx context.Context, c claim) (bool, error) {
	return c.rdb.SetNX(ctx, c.key, c.owner, c.lease).Result()
}

func del(ctx context.Context, c claim) (bool, error) {
	deleted, err := c.rdb.Del(ctx, c.key).Result()
	return deleted > 0, err
}

func getThenDel(ctx context.Context, c claim) (bool, error) {
	owner, err := c.rdb.Get(ctx, c.key).Result()
	if err != nil && !errors.Is(err, redis.Nil) {
		return false, err
	}
	if owner != c.owner {
		return false, nil
	}
	return del(ctx, c)
}

var deleteIfOwner = redis.NewScript(`
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('DEL', KEYS[1])`)

func compareAndDel(ctx context.Context, c claim) (bool, error) {
	return deleteIfOwner.Run(ctx, c.rdb, []string{c.key}, c.owner).Bool()
}

// homemade is a lock that polls.
type homemade struct {
	take, release func(context.Context, claim) (done bool, err error)
	expires       bool
	process       *sim.Process
}

func (h homemade) lock(name, about string) sim.Lock {
	return sim.Lock{Name: name, About: about, Open: func(p *sim.Process) sim.Locker {
		return homemade{h.take, h.release, h.expires, p}
	}}
}

func (h homemade) Lock(ctx context.Context, r sim.Request) (sim.Hold, error) {
	c := claim{h.process.Redis(), r.Name, rand.Text(), cmp.Or(r.Lease, h.process.Scenario().Lease)}
	for {
		sent := time.Now()
		taken, err := h.take(ctx, c)
		switch {
		case err != nil:
			return sim.Hold{}, err
		case taken:
			return h.hold(c, sent), nil
		case r.Try || !sleep(ctx, pollInterval):
			return sim.Hold{}, sim.ErrBusy
		}
	}
}

func (h homemade) hold(c claim, sent time.Time) sim.Hold {
	hold := sim.Hold{Unlock: func(ctx context.Context) error {
		released, err := h.release(ctx, c)
		if err == nil && !released {
			return sim.ErrNotHeld
		}
		return err
	}}
	if h.expires {
		hold.ValidUntil = func() time.Time { return surelyUntil(sent, c.lease) }
	}
	return hold
}

// surelyUntil is when a lease asked for at sent can first run out, on a server whose clock is up to 1% fast.
func surelyUntil(sent time.Time, lease time.Duration) time.Time {
	return sent.Add(lease - lease/100 - 2*time.Millisecond)
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
