package lockimpl_test

import (
	"context"
	"testing"
	"time"

	"github.com/locksim/locksim/lockimpl"
)

var (
	onlyPlain = []kind{plain}
	onlyFair  = []kind{fair}
)

func TestReleaseJustAfterTheRefusalIsNotMissed(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		a, b := w.process(), w.process()
		for range 2 { // without a subscription, then with the one that is left
			hold := w.lock(a)
			b.breakNext(lateReply(time.Second))
			waiter := w.wait(b.Mutex)
			must(w, hold.Unlock(w.ctx))
			must(w, waiter.granted(w, time.Second).Unlock(w.ctx))
		}
	})
}

func TestWaitersGetTheLockAsEachLeaseRunsOut(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		const brief = 100 * time.Millisecond
		hold := w.lock(w.process())
		shared := w.process()
		var waiters []*pending
		for _, p := range []process{shared, shared, w.process()} {
			waiters = append(waiters, w.wait(w.mutex(p.locks, name, lockimpl.WithFixedLease(brief))))
		}
		must(w, hold.Unlock(w.ctx))
		time.Sleep(2*brief + 20*instant)
		for _, waiter := range waiters {
			waiter.granted(w, instant)
		}
	})
}

// Expiry sends no message, and the TTL in a late reply is out of date.
func TestLateRefusalDoesNotMakeAWaiterMissTheExpiry(t *testing.T) {
	const ttl = 1500 * time.Millisecond // less than a heartbeat
	for _, late := range []time.Duration{ttl / 2, ttl * 2} {
		inBubble(t, kinds, func(w *world) {
			mustLock(w.ctx, w, w.mutex(w.process().locks, name, lockimpl.WithFixedLease(ttl)))
			p, start := w.process(), time.Now()
			p.breakNext(lateReply(instant), lateReply(late)) // the second follows the subscription
			w.wait(p.Mutex).granted(w, max(ttl, late)+5*instant)
			equal(w, "it waited for the lease", time.Since(start) >= ttl, true)
		})
	}
}

func TestWatcherSeesAnExpiryOnTime(t *testing.T) {
	const ttl = 10 * time.Second
	for _, slow := range []struct{ reply, reader time.Duration }{{reply: ttl / 2}, {reader: ttl / 2}} {
		inBubble(t, onlyPlain, func(w *world) {
			p := w.process()
			election := p.locks.Election(name)
			for range election.Watch(w.ctx) { // leaves a subscription, so that no new one wakes the watcher
				time.Sleep(instant)
				break
			}
			_, err := w.process().locks.Election(name, lockimpl.WithFixedLease(ttl)).Campaign(w.ctx, "a")
			must(w, err)
			start := time.Now()
			time.Sleep(5 * instant)
			p.breakNext(lateReply(slow.reply))
			for leader, err := range election.Watch(w.ctx) {
				if must(w, err); leader.Value == "" {
					break
				}
				time.Sleep(slow.reader)
			}
			if took := time.Since(start); took < ttl || took > ttl+5*instant {
				w.Errorf("with %+v, it saw the end of a lease of %v after %v", slow, ttl, took)
			}
		})
	}
}

func TestWaiterThatGivesUpAsItIsWokenPassesTheLockOn(t *testing.T) {
	faults := map[string]fault{"granted": lateReply(time.Minute), "not yet granted": lateRequest(time.Minute)}
	for label, f := range faults {
		t.Run(label, func(t *testing.T) {
			inBubble(t, kinds, func(w *world) {
				hold := w.lock(w.process())
				p := w.process()
				fixed := w.mutex(p.locks, name, lockimpl.WithFixedLease(lease)) // which is never handed over
				first, second := w.wait(fixed), w.wait(fixed)
				p.breakNext(f)
				must(w, hold.Unlock(w.ctx))
				time.Sleep(instant)
				matches(w, first.giveUp(), lockimpl.ErrBusy, context.Canceled)
				second.granted(w, instant)
			})
		})
	}
}

func TestDeadSubscriptionOnlyDelays(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		a, b := w.process(), w.process()
		hold := w.lock(a)
		waiter := w.wait(b.Mutex)
		b.subscriptions()[0].deaf.Store(true)
		must(w, hold.Unlock(w.ctx))
		must(w, waiter.granted(w, lease).Unlock(w.ctx))

		hold = w.lock(a)
		waiter = w.wait(b.Mutex)
		for _, s := range b.subscriptions() {
			s.deaf.Store(true)
		}
		time.Sleep(lease + 1100*time.Millisecond) // by now it has been replaced
		must(w, hold.Unlock(w.ctx))
		waiter.granted(w, instant)
	})
}

func TestBrokenSubscriptionIsReplaced(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		hold, p := w.lock(w.process()), w.process()
		waiter := w.wait(p.Mutex)
		p.subscriptions()[0].Close()
		time.Sleep(time.Second)
		must(w, hold.Unlock(w.ctx))
		waiter.granted(w, instant)
	})
}

func TestIdleSubscriptionIsDropped(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		w.lock(w.process())
		matches(w, w.wait(w.process().Mutex).giveUp(), lockimpl.ErrBusy, context.Canceled)
		equal(w, "channels while it lingers", len(w.server.PubSubChannels("")), 1)
		time.Sleep(lease)
		equal(w, "channels", len(w.server.PubSubChannels("")), 0)
	})
}

func TestAWatchThatEndsLeavesNoSubscription(t *testing.T) {
	inBubble(t, onlyPlain, func(w *world) {
		for range w.process().locks.Election(name).Watch(w.ctx) {
			time.Sleep(instant)
			equal(w, "it is subscribed", len(w.server.PubSubChannels("")) > 0, true)
			break
		}
		time.Sleep(lease)
		equal(w, "channels", len(w.server.PubSubChannels("")), 0)
	})
}

func TestNamesThatShareAChannelAreBothWoken(t *testing.T) {
	inBubble(t, onlyPlain, func(w *world) {
		a, b := w.process(), w.process()
		w.lock(a)
		hold := mustLock(w.ctx, w, a.locks.Mutex("{"+name+"}"))
		w.wait(b.Mutex)
		waiter := w.wait(b.locks.Mutex("{" + name + "}"))
		must(w, hold.Unlock(w.ctx))
		waiter.granted(w, 10*instant)
	})
}

func TestLockWithoutExpiryIsNotHammered(t *testing.T) {
	inBubble(t, onlyPlain, func(w *world) {
		must(w, w.rdb.HSet(w.ctx, name, "someone", 1).Err())
		p := w.process()
		waiter := w.wait(p.Mutex)
		time.Sleep(lease / 2)
		equal(w, "requests", p.roundTrips(), 2)
		w.server.Del(name)
		waiter.granted(w, lease)
	})
}

func TestReleaseWakesOnlyTheNextInLine(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		hold := w.lock(w.process())
		var processes []process
		var waiters []*pending
		for range 4 {
			p := w.process()
			processes, waiters = append(processes, p), append(waiters, w.wait(p.Mutex))
		}
		for i, p := range processes {
			must(w, hold.Unlock(w.ctx))
			hold = waiters[i].granted(w, instant)
			time.Sleep(instant)
			equal(w, "requests: refused, subscribed and, unless it was handed over, granted", p.roundTrips(), map[string]int{plain.name: 3, fair.name: 2}[w.name])
		}
	})
}

func TestClientThatLeftDelaysOneTurnOnly(t *testing.T) {
	inBubble(t, onlyPlain, func(w *world) {
		a, b := w.process(), w.process()
		hold := w.lock(a)
		matches(w, w.wait(w.process().Mutex).giveUp(), lockimpl.ErrBusy, context.Canceled)
		for _, within := range []time.Duration{10 * instant, instant} {
			waiter := w.wait(b.Mutex)
			must(w, hold.Unlock(w.ctx))
			must(w, waiter.granted(w, within).Unlock(w.ctx))
			hold = w.lock(a)
		}
	})
}

func TestFairWaitersKeepTheirPlacesThroughALongHold(t *testing.T) {
	inBubble(t, onlyFair, func(w *world) {
		hold := w.lock(w.process())
		var waiters []*pending
		for range 3 {
			waiters = append(waiters, w.wait(w.process().Mutex))
			time.Sleep(1300 * time.Millisecond)
		}
		time.Sleep(4 * lease)
		for _, waiter := range waiters {
			must(w, hold.Unlock(w.ctx))
			hold = waiter.granted(w, instant)
		}
	})
}

func TestFairWaiterKeepsItsPlaceThroughALateReply(t *testing.T) {
	inBubble(t, onlyFair, func(w *world) {
		hold, p := w.lock(w.process()), w.process()
		first, second := w.wait(p.Mutex), w.wait(w.process().Mutex)
		time.Sleep(time.Second)                         // until it has all its subscriptions, each of which wakes it
		p.breakNext(lateReply(4900 * time.Millisecond)) // just short of the queue time-out
		time.Sleep(7 * time.Second)
		must(w, hold.Unlock(w.ctx))
		must(w, first.granted(w, instant).Unlock(w.ctx))
		second.granted(w, instant)
	})
}

func TestEverySkipsNoTickThatALateReplyLeavesOpen(t *testing.T) {
	inBubble(t, onlyPlain, func(w *world) {
		_, err := w.process().locks.OncePer(w.ctx, name, time.Second, func(context.Context, time.Time, int64) error { return nil })
		must(w, err)
		ctx, cancel := context.WithTimeout(w.ctx, 1900*time.Millisecond)
		defer cancel()
		p, runs := w.process(), 0
		p.breakNext(lateReply(1500 * time.Millisecond))
		_ = p.locks.Every(ctx, name, time.Second, func(context.Context, time.Time, int64) { runs++ })
		equal(w, "runs in the second tick", runs, 1)
	})
}

func TestDeadFairWaitersDelayTheNextByOneTimeOut(t *testing.T) {
	inBubble(t, onlyFair, func(w *world) {
		a, dead := w.process(), w.process()
		hold := w.lock(a)
		for range 5 {
			w.wait(dead.Mutex)
		}
		dead.breakAll(loseRequest)
		waiter := w.wait(w.process().Mutex)
		must(w, hold.Unlock(w.ctx))
		_, err := a.TryLock(w.ctx)
		matches(w, err, lockimpl.ErrBusy) // free, but others are ahead
		waiter.granted(w, 5*time.Second+10*instant)
	})
}

func TestFairQueueSurvivesTheLossOfOneOfItsKeys(t *testing.T) {
	for _, key := range []string{queueKey(name), timeoutsKey(name)} {
		inBubble(t, onlyFair, func(w *world) {
			hold := w.lock(w.process())
			waiter := w.wait(w.process().Mutex)
			w.server.Del(key)
			must(w, hold.Unlock(w.ctx))
			must(w, waiter.granted(w, 2*time.Second).Unlock(w.ctx))
			time.Sleep(5 * time.Second)
			equal(w, "queue keys", w.rdb.Exists(w.ctx, queueKey(name), timeoutsKey(name)).Val(), 0)
		})
	}
}
