package lockimpl_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/locksim/locksim/lockimpl"
)

// The contract's clauses for the kinds other than the two mutexes.

func (c *contract) take(ctx context.Context, take taker) *lockimpl.Hold {
	c.Helper()
	hold, err := take(ctx)
	must(c, err)
	return hold
}

func (c *contract) refuses(ctx context.Context, take taker, want error) {
	c.Helper()
	_, err := take(ctx)
	matches(c, err, want)
}

func permits(s *lockimpl.Semaphore, n int, wait time.Duration) taker {
	return func(ctx context.Context) (*lockimpl.Hold, error) { return s.TryAcquireFor(ctx, n, wait) }
}

// crowd has callers on two clients each do that five times.
func (c *contract) crowd(callers int, do func(locks *lockimpl.Client, caller int) error) {
	clients := []*lockimpl.Client{c.locks(c), c.locks(c)}
	var wg sync.WaitGroup
	for i := range callers {
		wg.Go(func() {
			for range 5 {
				if err := do(clients[i%2], i); err != nil {
					c.Error(err)
				}
			}
		})
	}
	wg.Wait()
}

// gauge fails work that finds more than its limit in use.
type gauge struct{ used atomic.Int64 }

func (g *gauge) work(weight, limit int64) func(context.Context, int64) error {
	return func(context.Context, int64) error {
		defer g.used.Add(-weight)
		if used := g.used.Add(weight); used > limit {
			return fmt.Errorf("%d are in use, of %d", used, limit)
		}
		time.Sleep(time.Millisecond)
		return nil
	}
}

var familyClauses = map[string]func(c *contract){
	"read-write/serves in order, and downgrades": func(c *contract) {
		a, b := c.locks(c).RWMutex(c.key), c.locks(c).RWMutex(c.key)
		first, second := c.take(c.ctx, a.RLock), c.take(c.ctx, b.TryRLock)
		c.refuses(first.Context(), a.Lock, lockimpl.ErrUpgrade)
		writer := c.await(b.Lock)
		c.refuses(c.ctx, a.TryRLock, lockimpl.ErrBusy)
		reader := c.await(a.RLock)
		must(c, errors.Join(c.take(first.Context(), a.TryRLock).Unlock(c.ctx), first.Unlock(c.ctx), second.Unlock(c.ctx)))
		write := writer.granted(c, patience)
		equal(c, "the token rises", write.Token() > second.Token(), true)
		read := c.take(write.Context(), b.TryRLock)
		equal(c, "the reader waits", reader.waiting(), true)
		must(c, write.Unlock(c.ctx))
		must(c, reader.granted(c, patience).Unlock(c.ctx))
		c.refuses(c.ctx, a.TryLock, lockimpl.ErrBusy)
		must(c, read.Unlock(c.ctx))
		equal(c, "hash", c.hash(), "map[]")
	},
	"read-write/contenders never overlap": func(c *contract) {
		var g gauge
		c.crowd(6, func(locks *lockimpl.Client, caller int) error {
			if caller < 2 {
				return locks.RWMutex(c.key).Do(c.ctx, g.work(100, 100))
			}
			return locks.RWMutex(c.key).RDo(c.ctx, g.work(1, 100))
		})
	},
	"semaphore/serves in order, and knows its size": func(c *contract) {
		a, b := c.locks(c).Semaphore(c.key, 3), c.locks(c).Semaphore(c.key, 3)
		two := c.take(c.ctx, permits(a, 2, 0))
		c.refuses(c.ctx, permits(c.locks(c).Semaphore(c.key, 4), 1, patience), lockimpl.ErrOtherSize)
		large := c.await(permits(b, 3, patience))
		c.refuses(c.ctx, permits(a, 1, 0), lockimpl.ErrBusy)
		small := c.await(permits(a, 1, patience))
		must(c, two.Unlock(c.ctx))
		all := large.granted(c, patience)
		equal(c, "the small call waits", small.waiting(), true)
		must(c, all.Unlock(c.ctx))
		matches(c, all.Unlock(c.ctx), lockimpl.ErrNotHeld)
		must(c, small.granted(c, patience).Unlock(c.ctx))
		equal(c, "keys", c.rdb.Exists(c.ctx, c.key).Val(), 0)
	},
	"semaphore/contenders never have too many": func(c *contract) {
		var g gauge
		c.crowd(6, func(locks *lockimpl.Client, caller int) error {
			return locks.Semaphore(c.key, 3).Do(c.ctx, 1+caller%3, g.work(int64(1+caller%3), 3))
		})
	},
	"read-write and semaphore/a dead holder's lease ends, and a live one's is renewed": func(c *contract) {
		const lease = 2 * time.Second
		dying, fixed := c.locks(c), lockimpl.WithFixedLease(lease/2)
		living := c.with(lockimpl.WithLease(2 * lease)).locks(c)
		holds := []*lockimpl.Hold{c.take(c.ctx, living.RWMutex(c.key).RLock), c.take(c.ctx, permits(living.Semaphore(c.key+"s", 3), 1, 0))}
		c.take(c.ctx, dying.RWMutex(c.key, fixed).RLock)
		c.take(c.ctx, permits(dying.Semaphore(c.key+"s", 3, fixed), 2, 0))
		for _, hold := range holds {
			awaitValidity(c.T, hold, hold.ValidUntil())
		}
		for _, hold := range holds {
			must(c, hold.Unlock(c.ctx))
		}
		c.take(c.ctx, living.RWMutex(c.key).Lock)
		c.take(c.ctx, permits(living.Semaphore(c.key+"s", 3), 3, patience))
	},
	"multi/takes all or none, and ends with any": func(c *contract) {
		locks := c.locks(c)
		names := []string{c.key + "b", c.key + "a", c.key + "c"}
		other := c.lock(locks.Mutex(names[2]))
		_, err := locks.MultiMutex(names).TryLockFor(c.ctx, 20*time.Millisecond)
		matches(c, err, lockimpl.ErrBusy)
		eventually(c, "the names to be given back", func() bool { return answer(locks.Mutex(names[1]).IsLocked(c.ctx)) == "false <nil>" })
		must(c, other.Unlock(c.ctx))
		hold, err := locks.MultiMutex(names).Lock(c.ctx)
		must(c, err)
		equal(c, "the token rises", hold.Tokens()[names[2]] > other.Token(), true)
		must(c, c.rdb.Del(c.ctx, names[0]).Err())
		equal(c, "IsHeld", answer(locks.Mutex(names[0]).IsHeld(hold.Context())), "false <nil>")
		equal(c, "the context has ended", hold.Context().Err() != nil, true)
		matches(c, hold.Unlock(c.ctx), lockimpl.ErrLost, lockimpl.ErrNotHeld)
		c.lock(locks.Mutex(names[2]))
	},
	"multi/transfers in a ring never overlap or deadlock": func(c *contract) {
		var accounts [3]gauge
		c.crowd(6, func(locks *lockimpl.Client, caller int) error {
			from, to := caller%3, (caller+1)%3
			names := []string{fmt.Sprint(c.key, "/", from), fmt.Sprint(c.key, "/", to)}
			return locks.MultiMutex(names).Do(c.ctx, func(ctx context.Context, _ map[string]int64) error {
				return errors.Join(accounts[from].work(1, 1)(ctx, 0), accounts[to].work(1, 1)(ctx, 0))
			})
		})
	},
	"election/passes the lead on, as its watcher sees": func(c *contract) {
		a, b := c.locks(c).Election(c.key), c.locks(c).Election(c.key)
		ctx, cancel := context.WithTimeout(c.ctx, patience)
		defer cancel()
		next, stop := iter.Pull2(c.locks(c).Election(c.key).Watch(ctx))
		defer stop()
		sees := func(value string) {
			for leader, err, ok := next(); leader.Value != value; leader, err, ok = next() {
				if err != nil || !ok || leader.Value != "" {
					c.Fatalf("the watcher saw %+v, %v; want %q", leader, err, value)
				}
			}
		}
		sees("")
		first, err := a.Campaign(c.ctx, "a")
		must(c, err)
		sees("a")
		second := c.await(func(ctx context.Context) (*lockimpl.Hold, error) { return b.Campaign(ctx, "b") })
		equal(c, "Leader", answer(b.Leader(c.ctx)), fmt.Sprint(lockimpl.Leader{Value: "a", Owner: first.Owner()}, " <nil>"))
		must(c, first.Unlock(c.ctx))
		sees("b")
		must(c, second.granted(c, patience).Unlock(c.ctx))
		sees("")
	},
	"periodic/runs once for each tick": func(c *contract) {
		ctx, cancel := context.WithTimeout(c.ctx, patience)
		defer cancel()
		var ticks sync.Map
		var runs atomic.Int64
		var callers sync.WaitGroup
		for range 3 {
			locks := c.locks(c)
			callers.Go(func() {
				err := locks.Every(ctx, c.key, 50*time.Millisecond, func(_ context.Context, tick time.Time, _ int64) {
					if _, again := ticks.LoadOrStore(tick.UnixMilli(), true); again || tick.UnixMilli()%50 != 0 {
						c.Errorf("the job ran again, or at an odd time: %v", tick)
					}
					if runs.Add(1) == 4 {
						cancel()
					}
				})
				equal(c, fmt.Sprint(err, " is a cancellation"), errors.Is(err, context.Canceled), true)
			})
		}
		callers.Wait()
	},
	"a crowd on one client gets its own answers": func(c *contract) {
		c.crowd(40, func(locks *lockimpl.Client, caller int) error {
			m := locks.Mutex(fmt.Sprint(c.key, "/", caller))
			return m.Do(c.ctx, func(ctx context.Context, _ int64) error {
				if held, err := m.IsHeld(ctx); !held {
					return fmt.Errorf("the caller does not hold its name: %w", err)
				}
				return nil
			})
		})
	},
}
