package lockimpl_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/internal/realredis/redistest"
	"github.com/locksim/locksim/lockimpl"
)

// The contract is what holds on every deployment. It runs on the real clock, so it asserts no speed:
// its leases are so long that only a message can wake a waiter within patience.

const longLease = 10 * time.Minute

// deployment is a running Redis, and the options to use with it.
type deployment struct {
	connect func() redis.UniversalClient
	admin   func() redis.UniversalClient // for looking inside, if connect's user may not
	options []lockimpl.Option
	cluster bool // a script's keys must share a slot
}

func single(addr string) deployment {
	return deployment{connect: func() redis.UniversalClient { return redis.NewClient(&redis.Options{Addr: addr}) }}
}

func (d deployment) with(opts ...lockimpl.Option) deployment {
	d.options = append(d.options[:len(d.options):len(d.options)], opts...)
	return d
}

func (d deployment) redis(t testing.TB) redis.UniversalClient {
	rdb := d.connect()
	t.Cleanup(func() { rdb.Close() })
	return rdb
}

func (d deployment) locks(t testing.TB) *lockimpl.Client {
	return openLocks(t, d.redis(t), append([]lockimpl.Option{lockimpl.WithLease(longLease)}, d.options...)...)
}

func TestContract(t *testing.T) {
	deployments := map[string]func(t *testing.T) deployment{
		"miniredis": func(t *testing.T) deployment {
			server := miniredis.RunT(t)
			server.ClockTTL(true)
			return single(server.Addr())
		},
		"single": func(t *testing.T) deployment { return single(redistest.Single(t).Addr) },
		"sentinel with acks": func(t *testing.T) deployment {
			return viaSentinel(redistest.Sentinel(t, 2, time.Minute)).with(lockimpl.WithReplicaAcks(2))
		},
		"cluster": func(t *testing.T) deployment { return viaCluster(redistest.Cluster(t, 0)) },
		"cluster with acks": func(t *testing.T) deployment {
			return viaCluster(redistest.Cluster(t, 1)).with(lockimpl.WithReplicaAcks(1))
		},
	}
	t.Parallel()
	for label, start := range deployments {
		t.Run(label, func(t *testing.T) {
			t.Parallel()
			runContract(t, start(t))
		})
	}
}

func runContract(t *testing.T, d deployment) {
	inside := d
	if d.admin != nil {
		inside.connect = d.admin
	}
	for _, k := range kinds {
		for clause, check := range clauses {
			t.Run(k.name+"/"+clause, func(t *testing.T) {
				c := &contract{T: t, kind: k, deployment: d, ctx: t.Context(), rdb: inside.redis(t), key: uniqueName()}
				c.a, c.b = c.open(), c.open()
				check(c)
			})
		}
	}
	for clause, check := range familyClauses {
		t.Run(clause, func(t *testing.T) {
			check(&contract{T: t, deployment: d, ctx: t.Context(), rdb: inside.redis(t), key: uniqueName()})
		})
	}
}

// contract is one run of a clause, with a lock name of its own and two clients of it.
type contract struct {
	*testing.T
	kind
	deployment
	ctx  context.Context
	rdb  redis.UniversalClient
	key  string
	a, b *lockimpl.Mutex
}

func (c *contract) open(opts ...lockimpl.MutexOption) *lockimpl.Mutex {
	return c.mutex(c.locks(c), c.key, opts...)
}

func (c *contract) lock(m *lockimpl.Mutex) *lockimpl.Hold { return mustLock(c.ctx, c, m) }

func (c *contract) busy(ctx context.Context, m *lockimpl.Mutex) {
	c.Helper()
	_, err := m.TryLock(ctx)
	matches(c, err, lockimpl.ErrBusy)
}

func (c *contract) hash() string { return fmt.Sprint(c.rdb.HGetAll(c.ctx, c.key).Val()) }

// wait returns once Redis has refused a Lock call and has it in line.
func (c *contract) wait(m *lockimpl.Mutex) *pending { return c.await(m.Lock) }

func (c *contract) await(take taker) *pending {
	length := func() int64 {
		return c.rdb.LLen(c.ctx, queueKey(c.key)).Val() + c.rdb.LLen(c.ctx, lineKey(c.key)).Val()
	}
	before := length()
	p := startCall(c.ctx, take)
	eventually(c, "the waiter to be refused", func() bool { return length() > before })
	return p
}

// answer is for the inspection methods.
func answer[T any](value T, err error) string { return fmt.Sprint(value, " ", err) }

var clauses = map[string]func(c *contract){
	"excludes, in Redisson's layout": func(c *contract) {
		hold := c.lock(c.a)
		equal(c, "hash", c.hash(), "map["+hold.Owner()+":1]")
		equal(c, "counter", c.rdb.Get(c.ctx, counterKey(c.key)).Val(), fmt.Sprint(hold.Token()))
		c.busy(c.ctx, c.a)
		c.busy(c.ctx, c.b)
		c.busy(hold.Context(), c.b)
		must(c, hold.Unlock(c.ctx))
		equal(c, "hash", c.hash(), "map[]")
		equal(c, "the token rises", c.lock(c.b).Token() > hold.Token(), true)
	},
	"re-enters": func(c *contract) {
		outer := c.lock(c.a)
		inner := mustLock(outer.Context(), c, c.a)
		equal(c, "token", inner.Token(), outer.Token())
		equal(c, "hash", c.hash(), "map["+outer.Owner()+":2]")
		c.busy(lockimpl.WithoutOwnership(inner.Context()), c.a)

		must(c, outer.Unlock(c.ctx)) // in any order
		matches(c, outer.Unlock(c.ctx), lockimpl.ErrNotHeld)
		must(c, inner.Context().Err())
		equal(c, "hash", c.hash(), "map["+outer.Owner()+":1]")
		c.busy(context.WithoutCancel(outer.Context()), c.a)
		must(c, inner.Unlock(c.ctx))
		equal(c, "hash", c.hash(), "map[]")
	},
	"goroutines that share a context are one owner": func(c *contract) {
		outer := c.lock(c.a)
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				if err := c.a.Do(outer.Context(), func(context.Context, int64) error { return nil }); err != nil {
					c.Error(err)
				}
			})
		}
		wg.Wait()
		equal(c, "hash", c.hash(), "map["+outer.Owner()+":1]")
	},
	"waits end": func(c *contract) {
		c.lock(c.a)
		_, err := c.b.TryLockFor(c.ctx, 20*time.Millisecond)
		matches(c, err, lockimpl.ErrBusy)
		eventually(c, "an empty queue", func() bool { return c.rdb.Exists(c.ctx, queueKey(c.key), timeoutsKey(c.key)).Val() == 0 })
		if err := c.wait(c.open()).giveUp(); !errors.Is(err, context.Canceled) {
			c.Errorf("a cancelled wait: %v", err)
		}
	},
	"a release wakes a waiter, the oldest if the lock is fair": func(c *contract) {
		hold := c.lock(c.a)
		waiters := []*pending{c.wait(c.b)}
		if c.name == fair.name {
			waiters = append(waiters, c.wait(c.a), c.wait(c.b))
		}
		for _, waiter := range waiters {
			must(c, hold.Unlock(c.ctx))
			hold = waiter.granted(c, patience)
		}
	},
	"contenders never overlap": func(c *contract) {
		var inside, last atomic.Int64
		var wg sync.WaitGroup
		for _, m := range []*lockimpl.Mutex{c.a, c.a, c.b, c.b} {
			wg.Go(func() {
				for range 5 {
					err := m.Do(c.ctx, func(_ context.Context, token int64) error {
						defer inside.Add(-1)
						if inside.Add(1) != 1 || last.Swap(token) >= token {
							return errors.New("two holders, or a token that did not rise")
						}
						time.Sleep(time.Millisecond)
						return nil
					})
					if err != nil {
						c.Error(err)
					}
				}
			})
		}
		wg.Wait()
	},
	"a hold keeps the values of its context, and Unlock ignores its end": func(c *contract) {
		ctx, cancel := context.WithTimeout(context.WithValue(c.ctx, callKey{}, "value"), time.Hour)
		hold := mustLock(ctx, c, c.a)
		cancel()
		_, hasDeadline := hold.Context().Deadline()
		equal(c, "deadline", hasDeadline, false)
		equal(c, "value", hold.Context().Value(callKey{}), any("value"))
		must(c, hold.Context().Err())
		must(c, hold.Unlock(ctx))
		matches(c, context.Cause(hold.Context()), lockimpl.ErrNotHeld)

		_, err := c.a.Lock(ctx)
		matches(c, err, context.Canceled)
		hold = c.lock(c.a)
		must(c, hold.Unlock(hold.Context()))
	},
	"Do follows its context, and unlocks after a panic": func(c *contract) {
		ctx, cancel := context.WithCancel(c.ctx)
		matches(c, c.a.Do(ctx, func(ctx context.Context, _ int64) error {
			cancel()
			return ctx.Err()
		}), context.Canceled)
		defer func() {
			equal(c, "panic", recover(), any("boom"))
			equal(c, "hash", c.hash(), "map[]")
		}()
		must(c, c.a.Do(c.ctx, func(context.Context, int64) error { panic("boom") }))
	},
	"only the owner releases": func(c *contract) {
		old := c.lock(c.a)
		waiter := c.wait(c.b)
		equal(c, "ForceUnlock", answer(c.a.ForceUnlock(c.ctx)), "true <nil>")
		next := waiter.granted(c, patience)
		_, err := c.a.Lock(old.Context())
		matches(c, err, lockimpl.ErrLost, lockimpl.ErrNotHeld)
		matches(c, old.Unlock(c.ctx), lockimpl.ErrLost, lockimpl.ErrNotHeld)
		must(c, next.Unlock(c.ctx))
		equal(c, "ForceUnlock of a free lock", answer(c.a.ForceUnlock(c.ctx)), "false <nil>")
	},
	"can be inspected": func(c *contract) {
		ttl := func() string {
			d, locked, err := c.b.TTL(c.ctx)
			if d > 0 {
				d = d.Round(longLease)
			}
			return fmt.Sprint(d, locked, err)
		}
		equal(c, "IsLocked", answer(c.b.IsLocked(c.ctx)), "false <nil>")
		equal(c, "TTL", ttl(), "0s false <nil>")
		hold := mustLock(c.lock(c.a).Context(), c, c.a)
		equal(c, "Name", c.b.Name(), c.key)
		equal(c, "IsLocked", answer(c.b.IsLocked(c.ctx)), "true <nil>")
		equal(c, "IsHeld", answer(c.a.IsHeld(hold.Context())), "true <nil>")
		equal(c, "IsHeld elsewhere", answer(c.a.IsHeld(c.ctx)), "false <nil>")
		equal(c, "IsHeldBy", answer(c.b.IsHeldBy(c.ctx, hold.Owner())), "true <nil>")
		equal(c, "IsHeldBy another", answer(c.b.IsHeldBy(c.ctx, "another")), "false <nil>")
		equal(c, "HoldCount", answer(c.a.HoldCount(hold.Context())), "2 <nil>")
		equal(c, "TTL", ttl(), "10m0s true <nil>")
		must(c, c.rdb.Persist(c.ctx, c.key).Err())
		equal(c, "TTL", ttl(), fmt.Sprint(lockimpl.NoExpiry, true, nil))
		must(c, c.rdb.Del(c.ctx, c.key).Err())
		equal(c, "IsHeld after a loss", answer(c.a.IsHeld(hold.Context())), "false <nil>")
		matches(c, context.Cause(hold.Context()), lockimpl.ErrLost, lockimpl.ErrNotHeld)
	},
	"a permanent counter stays so": func(c *contract) {
		must(c, c.lock(c.a).Unlock(c.ctx))
		equal(c, "the counter expires", c.rdb.PTTL(c.ctx, counterKey(c.key)).Val() > 0, true)
		for _, m := range []*lockimpl.Mutex{c.mutex(c.with(lockimpl.WithPermanentTokens()).locks(c), c.key), c.a} {
			must(c, c.lock(m).Unlock(c.ctx))
			equal(c, "the counter's TTL", c.rdb.PTTL(c.ctx, counterKey(c.key)).Val(), -1)
		}
	},
	"keys that are not its own are left alone": func(c *contract) {
		for _, key := range []string{counterKey(c.key), c.key} {
			must(c, c.rdb.Set(c.ctx, key, "mine", 0).Err())
			_, err := c.a.Lock(c.ctx)
			matches(c, err)
			equal(c, "value", c.rdb.GetDel(c.ctx, key).Val(), "mine")
			equal(c, "hash", c.hash(), "map[]")
		}
	},
	"any name works, or is refused with the reason": func(c *contract) {
		locks := c.locks(c)
		for odd, clusterSafe := range map[string]bool{
			" ": true, "a:b c\r\n": true, "注文": true, "\x00\xff": true, "*?[": true, "%s'\"": true, "{a}": true, "x{a}y{b}": true, "}{a}": true,
			"a{b": false, "a{}b": false, "a}b": false, "{}{a}": false,
		} {
			hold, err := c.mutex(locks, odd+c.key).TryLock(c.ctx)
			if c.cluster && !clusterSafe {
				equal(c, odd+" is refused", err != nil && strings.Contains(err.Error(), "hash tag"), true)
				continue
			}
			must(c, err)
			must(c, hold.Unlock(c.ctx))
		}
	},
	"Close ends holds and waits": func(c *contract) {
		locks := c.locks(c)
		m := c.mutex(locks, c.key)
		hold := mustLock(c.lock(m).Context(), c, m)
		waiter := c.wait(m)
		must(c, locks.Close())
		<-waiter.done
		equal(c, "the wait", errors.Is(waiter.err, lockimpl.ErrClosed), true)
		matches(c, context.Cause(hold.Context()), lockimpl.ErrLost, lockimpl.ErrClosed)
		matches(c, hold.Unlock(c.ctx), lockimpl.ErrLost, lockimpl.ErrClosed)
		_, err := m.Lock(c.ctx)
		matches(c, err, lockimpl.ErrClosed)
		c.lock(c.b)
	},
}

func TestBadArgumentsAreNamed(t *testing.T) {
	addr := miniredis.RunT(t).Addr()
	rdb := single(addr).redis(t)
	ring := redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"a": addr}})
	defer ring.Close()
	for want, m := range map[string]*lockimpl.Mutex{
		"redis.Ring":          openLocks(t, ring).Mutex("a"),
		"nil":                 openLocks(t, nil).Mutex("a"),
		"is nil":              openLocks(t, (*redis.Client)(nil)).Mutex("a"),
		"which server":        openLocks(t, struct{ redis.UniversalClient }{ring}).Mutex("a"),
		"MultiDBClient":       openLocks(t, new(redis.MultiDBClient)).Mutex("a"),
		"to a year":           openLocks(t, rdb, lockimpl.WithLease(1<<62)).Mutex("a"),
		"WithLease(30ns)":     openLocks(t, rdb, lockimpl.WithLease(30)).Mutex("a"),
		"WithReplicaAcks(-1)": openLocks(t, rdb, lockimpl.WithReplicaAcks(-1)).FairMutex("a"),
		"WithFixedLease(0s)":  openLocks(t, rdb).Mutex("a", lockimpl.WithFixedLease(0)),
		"empty":               openLocks(t, rdb).Mutex(""),
		"reserved":            openLocks(t, rdb).Mutex(counterKey("a")),
	} {
		_, lockErr := m.Lock(t.Context())
		_, heldErr := m.IsHeld(t.Context())
		_, forceErr := m.ForceUnlock(t.Context())
		for _, err := range []error{lockErr, heldErr, forceErr} {
			says(t, err, want)
		}
	}
}
