package lockimpl_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/locksim/locksim/lockimpl"
)

func TestWatchdogRenewsEveryThirdOfALease(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		hold := w.lock(p)
		time.Sleep(10*lease + instant)
		must(w, hold.Context().Err())
		equal(w, "renewals", p.roundTrips()-1, 30)
		must(w, hold.Unlock(w.ctx))
		time.Sleep(10 * lease)
		equal(w, "requests in all", p.roundTrips(), 32)
	})
}

func TestHoldEndsBeforeItsLeaseCan(t *testing.T) {
	for _, d := range []time.Duration{time.Second, lease, time.Hour} {
		t.Run(d.String(), func(t *testing.T) {
			inBubble(t, kinds, func(w *world) {
				p := w.process(lockimpl.WithLease(d))
				// Both leases count from the request, not from the reply.
				p.breakNext(lateReply(d/20), lateReply(d/20))
				p.breakAll(loseRequest)
				start := time.Now()
				hold := w.lock(p)
				if left := hold.ValidUntil().Sub(start); left > d*99/100 {
					w.Errorf("the grant is valid for %v", left)
				}
				matches(w, awaitEnd(w, hold, 2*d), lockimpl.ErrLost)
				if left := w.ttl(); left < d/100 || left > d/20 {
					w.Errorf("the hold ended with %v of its lease left", left)
				}
				p.breakAll(nil)
				matches(w, hold.Unlock(w.ctx), lockimpl.ErrLost)
				equal(w, "locked", w.locked(), false)
			})
		})
	}
}

func TestHoldSurvivesIfRedisAnswersForTheLastHalfLease(t *testing.T) {
	faults := map[string]fault{"errors": loseRequest, "silence": lateRequest(time.Hour)}
	for label, f := range faults {
		for _, d := range []time.Duration{time.Second, lease} {
			t.Run(fmt.Sprint(label, d), func(t *testing.T) {
				inBubble(t, kinds, func(w *world) {
					p := w.process(lockimpl.WithLease(d))
					hold := w.lock(p)
					p.breakAll(f)
					time.Sleep(d * 3 / 4)
					p.breakAll(nil)
					time.Sleep(3 * d)
					must(w, hold.Unlock(w.ctx))
				})
			})
		}
	}
}

func TestLateRenewalDoesNotReviveAHold(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		hold := w.lock(p)
		p.breakAll(lateReply(lease * 3 / 4))
		_ = awaitEnd(w, hold, lease)
		time.Sleep(lease)
		equal(w, "valid", hold.ValidUntil().After(time.Now()), false)
		equal(w, "locked", w.locked(), false)
	})
}

func TestContextSeesTheLossWithoutItsTimer(t *testing.T) {
	checks := map[string]func(context.Context) bool{
		"Err":   func(ctx context.Context) bool { return ctx.Err() != nil },
		"Cause": func(ctx context.Context) bool { return context.Cause(ctx) != nil },
		"Done": func(ctx context.Context) bool {
			select {
			case <-ctx.Done():
				return true
			default:
				return false
			}
		},
	}
	inBubble(t, onlyPlain, func(w *world) {
		m := w.process().locks.Mutex(name, lockimpl.WithFixedLease(time.Second))
		for method, hasEnded := range checks {
			hold := mustLock(w.ctx, w, m)
			hold.StopTimer()
			time.Sleep(2 * time.Second)
			equal(w, method+" shows the loss", hasEnded(hold.Context()), true)
		}
	})
}

func TestAReleaseDoesNotCountAHoldWhoseTimerIsLate(t *testing.T) {
	inBubble(t, onlyPlain, func(w *world) {
		m := w.process().locks.Mutex(name)
		outer := mustLock(w.ctx, w, m)
		inner := mustLock(outer.Context(), w, m)
		outer.Lapse()
		must(w, inner.Unlock(w.ctx))
		equal(w, "IsLocked", answer(m.IsLocked(w.ctx)), "false <nil>")
		matches(w, context.Cause(outer.Context()), lockimpl.ErrLost)
	})
}

func TestLostKeyIsReportedAtTheNextRenewal(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		hold, bystander := w.lock(p), mustLock(w.ctx, w, w.mutex(p.locks, "other"))
		must(w, w.rdb.Set(w.ctx, name, "not a lock", time.Hour).Err())
		matches(w, awaitEnd(w, hold, lease/3+instant), lockimpl.ErrLost, lockimpl.ErrNotHeld)
		equal(w, "the other key's TTL was left alone", w.ttl() > lease, true)
		time.Sleep(lease)
		must(w, bystander.Unlock(w.ctx))
	})
}

func TestFixedLeaseIsNotRenewed(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		hold := mustLock(w.ctx, w, w.mutex(p.locks, name, lockimpl.WithFixedLease(time.Minute)))
		matches(w, awaitEnd(w, hold, time.Minute), lockimpl.ErrLost)
		equal(w, "locked when the context ends", w.locked(), true)
		equal(w, "requests", p.roundTrips(), 1)
		time.Sleep(2 * time.Second)
		matches(w, hold.Unlock(w.ctx), lockimpl.ErrLost, lockimpl.ErrNotHeld)
	})
}

func TestNestedLeasesNeverShortenEachOther(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		outer := w.lock(p)
		short := mustLock(outer.Context(), w, w.mutex(p.locks, name, lockimpl.WithFixedLease(time.Second)))
		equal(w, "TTL", w.ttl(), lease)
		matches(w, awaitEnd(w, short, time.Second), lockimpl.ErrLost)
		matches(w, short.Unlock(w.ctx), lockimpl.ErrLost)
		equal(w, "count", w.count(outer.Owner()), "1")

		long := mustLock(outer.Context(), w, w.mutex(p.locks, name, lockimpl.WithFixedLease(time.Hour)))
		time.Sleep(2 * lease)
		must(w, outer.Unlock(w.ctx))
		sent := p.roundTrips()
		time.Sleep(50 * time.Minute)
		equal(w, "renewals for the fixed hold", p.roundTrips(), sent)
		must(w, long.Unlock(w.ctx))
	})
}

func TestRenewedHoldInsideAFixedOne(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		outer := mustLock(w.ctx, w, w.mutex(p.locks, name, lockimpl.WithFixedLease(time.Second)))
		inner := mustLock(outer.Context(), w, p.Mutex)
		time.Sleep(3 * lease)
		matches(w, context.Cause(outer.Context()), lockimpl.ErrLost)
		must(w, inner.Unlock(w.ctx))
		equal(w, "locked", w.locked(), false)
	})
}

func TestDoReportsALoss(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		err := p.Do(w.ctx, func(ctx context.Context, _ int64) error {
			w.server.Del(name)
			<-ctx.Done()
			matches(w, context.Cause(ctx), lockimpl.ErrLost, lockimpl.ErrNotHeld)
			return nil
		})
		matches(w, err, lockimpl.ErrLost, lockimpl.ErrNotHeld)
	})
}

func TestTokensRiseWhenRedisForgetsOrItsClockGoesBack(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		var last int64
		next := func(after string) {
			hold := w.lock(p)
			if hold.Token() <= last {
				w.Errorf("token %d follows %d after %s", hold.Token(), last, after)
			}
			last = hold.Token()
			must(w, hold.Unlock(w.ctx))
		}
		next("nothing")
		next("no time")
		time.Sleep(instant)
		w.server.FlushAll()
		next("a flush")
		w.server.SetTime(time.Now().Add(-time.Hour))
		next("a step back")
		equal(w, "the counter outlasts the step", w.server.TTL(counterKey(name)) > time.Hour, true)
	})
}

func TestIdleNameLeavesNoKey(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		a, b := w.process(), w.process()
		a.breakNext(loseReply)
		hold := w.lock(a)
		must(w, mustLock(hold.Context(), w, a.Mutex).Unlock(w.ctx))
		waiter := w.wait(b.Mutex)
		b.breakAll(loseRequest) // it dies while it waits
		b.subscriptions()[0].deaf.Store(true)
		must(w, hold.Unlock(w.ctx))
		time.Sleep(11 * time.Minute)
		matches(w, waiter.giveUp(), lockimpl.ErrUnknownOutcome)
		equal(w, "keys", fmt.Sprint(w.rdb.Keys(w.ctx, "*").Val()), "[]")
	})
}

func TestHooksAndLog(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		var mu sync.Mutex
		var events []string
		note := func(what string) func(lockimpl.Event) {
			return func(e lockimpl.Event) {
				mu.Lock()
				defer mu.Unlock()
				events = append(events, fmt.Sprint(what, " ", e.Name, " ", e.Elapsed.Round(time.Second), " ", e.Err == nil))
			}
		}
		var log bytes.Buffer
		p := w.process(
			lockimpl.WithLogger(slog.New(slog.NewTextHandler(&log, nil))),
			lockimpl.WithHooks(lockimpl.Hooks{OnAcquire: note("acquire"), OnRenew: note("renew"), OnLost: note("lost"), OnRelease: note("release")}))
		hold := w.lock(p)
		_, err := p.TryLockFor(w.ctx, 15*time.Second)
		matches(w, err, lockimpl.ErrBusy)
		equal(w, "log at Info", log.String(), "")
		w.server.Del(name)
		time.Sleep(10 * time.Second)
		matches(w, hold.Unlock(w.ctx), lockimpl.ErrLost, lockimpl.ErrNotHeld)

		equal(w, "events", strings.Join(events, "\n"), `acquire order:42 0s true
renew order:42 0s true
acquire order:42 15s false
renew order:42 0s false
lost order:42 20s false
release order:42 25s false`)
		equal(w, "loss logged", strings.Contains(log.String(), `level=WARN msg="lock lost" name=order:42`), true)
	})
}

func TestALossDoesNotWaitForAnotherLocksScript(t *testing.T) {
	inBubble(t, []kind{plain}, func(w *world) {
		const renewal = 10 * time.Second
		must(w, w.rdb.ScriptFlush(w.ctx).Err())
		p := w.process()
		hold := w.lock(p)
		time.Sleep(renewal + instant) // which loads only the mutex's script
		_, err := p.locks.RWMutex("other").RLock(w.ctx)
		must(w, err)
		w.rdb.Del(w.ctx, name)
		p.breakNext(nil, lateReply(time.Second))
		before := p.roundTrips()
		time.Sleep(renewal)
		equal(w, "round trips", p.roundTrips()-before, 2)
		matches(w, context.Cause(hold.Context()), lockimpl.ErrLost, lockimpl.ErrNotHeld)
	})
}

// Only the token counter tells a count whose permits were evicted from someone's own number.
func TestSemaphoreRecoversFromAnEvictionLongAfterItsLastToken(t *testing.T) {
	repeated := func(send func() error) error { return loseReply(func() error { return lateReply(time.Minute)(send) }) }
	for _, grant := range []struct {
		lease time.Duration
		fault fault
	}{{lease, nil}, {time.Hour, nil}, {time.Hour, repeated}} {
		inBubble(t, onlyPlain, func(w *world) {
			holder := w.process(lockimpl.WithLease(grant.lease))
			holder.breakNext(grant.fault)
			_, err := holder.locks.Semaphore(name, 3).Acquire(w.ctx, 2)
			must(w, err)
			time.Sleep(15 * time.Minute)
			equal(w, "keys evicted", w.rdb.Del(w.ctx, "{"+name+"}:timeout").Val(), 1)
			_, err = w.process().locks.Semaphore(name, 3).TryAcquire(w.ctx, 3)
			must(w, err)
		})
	}
}
