package lockimpl_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/lockimpl"
)

func TestRetriesCountOnce(t *testing.T) {
	faults := map[string]fault{"lost request": loseRequest, "lost reply": loseReply, "sent twice": sendTwice}
	for label, f := range faults {
		t.Run(label, func(t *testing.T) {
			inBubble(t, kinds, func(w *world) {
				p := w.process()
				p.breakNext(f)
				outer := w.lock(p)
				equal(w, "count after lock", w.count(outer.Owner()), "1")
				counter, _ := w.rdb.Get(w.ctx, counterKey(name)).Int64()
				equal(w, "counter", counter, outer.Token())

				p.breakNext(f)
				inner := mustLock(outer.Context(), w, p.Mutex)
				equal(w, "count after re-entry", w.count(outer.Owner()), "2")
				p.breakNext(f)
				must(w, inner.Unlock(w.ctx))
				equal(w, "count after the inner unlock", w.count(outer.Owner()), "1")
				p.breakNext(f)
				must(w, outer.Unlock(w.ctx))
				equal(w, "locked", w.locked(), false)
			})
		})
	}
}

func TestReplayedRequestsChangeNothing(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		replay := func(requests [][]any) {
			for _, args := range slices.Backward(requests) {
				must(w, w.rdb.Do(w.ctx, args...).Err())
			}
		}
		outer := w.lock(p)
		must(w, mustLock(outer.Context(), w, p.Mutex).Unlock(w.ctx))
		replay(p.requests())
		equal(w, "count", w.count(outer.Owner()), "1")

		must(w, outer.Unlock(w.ctx))
		old := p.requests()
		replay(old)
		equal(w, "locked", w.locked(), false)

		next := w.lock(p)
		replay(old)
		equal(w, "the next holder's count", w.count(next.Owner()), "1")
	})
}

func TestRepeatedReleaseSparesTheNextHolder(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		a, b := w.process(), w.process()
		hold := w.lock(a)
		waiter := w.wait(b.Mutex)
		a.breakNext(loseReply)
		must(w, hold.Unlock(w.ctx))
		equal(w, "count", w.count(waiter.granted(w, instant).Owner()), "1")
	})
}

func TestRepeatedForceUnlockSparesTheNextHolder(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		admin := w.process()
		w.lock(w.process())
		waiter := w.wait(w.process().Mutex)
		admin.breakNext(nil, loseReply)
		freed, err := admin.ForceUnlock(w.ctx)
		must(w, err)
		equal(w, "freed", freed, true)
		equal(w, "count", w.count(waiter.granted(w, instant).Owner()), "1")
	})
}

func TestCancelledAcquireCleansUp(t *testing.T) {
	faults := map[string]fault{"it has run": lateReply(3 * lease), "it runs later": lateRequest(3 * lease)}
	for label, f := range faults {
		t.Run(label, func(t *testing.T) {
			inBubble(t, kinds, func(w *world) {
				p := w.process()
				p.breakNext(f)
				start := time.Now()
				matches(w, w.wait(p.Mutex).giveUp(), lockimpl.ErrUnknownOutcome, context.Canceled)
				equal(w, "returned at once", time.Since(start) < 2*instant, true)
				equal(w, "locked after the call", w.locked(), false)
				time.Sleep(3*lease + time.Second)
				equal(w, "locked after the late request", w.locked(), false)
			})
		})
	}
}

func TestLateCopyOfAGrantedAcquireIsBarred(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		p.breakNext(lateRequest(4 * lease))
		must(w, w.lock(p).Unlock(w.ctx))
		must(w, w.lock(p).Unlock(w.ctx))
		time.Sleep(4 * lease)
		equal(w, "locked", w.locked(), false)
	})
}

func TestLateCopyDoesNotHideALoss(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		a, b := w.process(), w.process()
		a.breakNext(lateRequest(lease/3 + 2*time.Second))
		hold := w.lock(a)
		_, err := b.ForceUnlock(w.ctx)
		must(w, err)
		must(w, w.lock(b).Unlock(w.ctx))
		matches(w, awaitEnd(w, hold, lease), lockimpl.ErrLost, lockimpl.ErrNotHeld)
	})
}

func TestAGrantBarsOnlyEarlierRequests(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		p.breakNext(loseRequest, lateReply(2*time.Second))
		mustLock(w.ctx, w, w.mutex(p.locks, name, lockimpl.WithFixedLease(time.Second)))
	})
}

// An errgroup cancels its context with the error of another call.
func TestACancelCauseIsNotTakenForAnAnswer(t *testing.T) {
	for _, cause := range []error{lockimpl.ErrBusy, lockimpl.ErrLost, redis.Nil} {
		inBubble(t, kinds, func(w *world) {
			p := w.process()
			interrupted := func(ctx context.Context) {
				ctx, cancel := context.WithCancelCause(ctx)
				time.AfterFunc(instant, func() { cancel(cause) })
				p.breakNext(lateReply(2 * instant))
				_, err := p.Lock(ctx)
				matches(w, err, lockimpl.ErrUnknownOutcome, context.Canceled)
			}
			interrupted(w.ctx)
			equal(w, "locked", w.locked(), false)
			outer := w.lock(p)
			interrupted(outer.Context())
			equal(w, "count", w.count(outer.Owner()), "1")
		})
	}
}

func TestOvertakenInnerUnlockReportsNoLoss(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		outer := w.lock(p)
		inner := mustLock(outer.Context(), w, p.Mutex)
		p.breakNext(lateRequest(2 * instant))
		result := make(chan error)
		go func() { result <- inner.Unlock(w.ctx) }()
		time.Sleep(instant)
		must(w, outer.Unlock(w.ctx))
		must(w, w.lock(p).Unlock(w.ctx)) // replaces the receipt
		matches(w, <-result, lockimpl.ErrUnknownOutcome)
	})
}

func TestWaitLimitBoundsASilentDial(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		rdb := redis.NewClient(&redis.Options{Addr: "127.0.0.1:1", Dialer: func(ctx context.Context, _, _ string) (net.Conn, error) {
			select {
			case <-ctx.Done():
			case <-w.ctx.Done():
			}
			return nil, &net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded}
		}})
		w.Cleanup(func() {
			rdb.Close()
			time.Sleep(time.Minute) // for go-redis's dials to end
		})
		m := w.mutex(openLocks(w, rdb), name)
		for wait, limit := range map[time.Duration]time.Duration{5 * time.Second: 7 * time.Second, 0: 4*lease/3 + time.Second} {
			start := time.Now()
			if _, err := m.TryLockFor(context.Background(), wait); err == nil || time.Since(start) > limit {
				w.Errorf("a wait of %v ended after %v with %v", wait, time.Since(start), err)
			}
		}
	})
}

func TestCancelledReentryIsUndone(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		outer := w.lock(p)
		p.breakNext(lateReply(time.Second))
		inner := startLock(outer.Context(), p.Mutex)
		time.Sleep(instant)
		matches(w, inner.giveUp(), lockimpl.ErrUnknownOutcome, context.Canceled)
		equal(w, "count", w.count(outer.Owner()), "1")
		must(w, outer.Unlock(w.ctx))
		equal(w, "locked", w.locked(), false)
	})
}

func TestAReplyToACancelledReentryStillEndsTheHold(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		outer := w.lock(p)
		w.server.Del(name)
		p.breakNext(lateReply(time.Second), lateRequest(4*time.Second)) // the re-entry, and its clean-up
		inner := startLock(outer.Context(), p.Mutex)
		time.Sleep(instant)
		matches(w, inner.giveUp(), lockimpl.ErrUnknownOutcome, context.Canceled)
		matches(w, awaitEnd(w, outer, time.Second), lockimpl.ErrLost, lockimpl.ErrNotHeld)
	})
}

func TestGrantThatArrivesTooLateIsAskedAgain(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		p.breakNext(lateReply(2 * time.Second))
		hold := mustLock(w.ctx, w, w.mutex(p.locks, name, lockimpl.WithFixedLease(time.Second)))
		if left := time.Until(hold.ValidUntil()); left <= 0 || left >= w.ttl() {
			w.Errorf("the hold has %v left, and Redis keeps it for %v", left, w.ttl())
		}
	})
}

func TestFailedUnlockStopsRenewal(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		hold := w.lock(p)
		p.breakAll(loseRequest)
		matches(w, hold.Unlock(w.ctx), lockimpl.ErrUnknownOutcome)
		time.Sleep(lease + 2*time.Second)
		sent := p.requests()[1:]
		for _, args := range sent {
			equal(w, "script sent after Unlock", args[1], sent[0][1])
		}
		time.Sleep(lease)
		equal(w, "requests once the lease has run out", len(p.requests())-1-len(sent), 0)
	})
}

func TestFailedUnlockFinishesInTheBackground(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		hold := w.lock(p)
		p.breakAll(loseRequest)
		matches(w, hold.Unlock(w.ctx), lockimpl.ErrUnknownOutcome)
		time.Sleep(5 * time.Second)
		p.breakAll(nil)
		time.Sleep(2 * time.Second)
		equal(w, "locked", w.locked(), false)
	})
}

func TestUnlockReturnsAtItsDeadline(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		hold := w.lock(p)
		p.breakNext(lateRequest(lease))
		ctx, cancel := context.WithTimeout(w.ctx, time.Second)
		defer cancel()
		matches(w, hold.Unlock(ctx), lockimpl.ErrUnknownOutcome, context.DeadlineExceeded)
		time.Sleep(instant)
		equal(w, "locked", w.locked(), false)
	})
}

func TestUnlockCannotTellOnceItsReceiptIsGone(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		hold := w.lock(p)
		p.breakNext(func(send func() error) error {
			defer w.server.FlushAll()
			return loseReply(send)
		})
		matches(w, hold.Unlock(w.ctx), lockimpl.ErrUnknownOutcome)
	})
}

func TestLockRidesOutAnOutageForALease(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		p.breakAll(loseRequest)
		_, err := p.TryLock(w.ctx)
		matches(w, err, lockimpl.ErrUnknownOutcome)
		_, err = p.Lock(w.ctx)
		matches(w, err, lockimpl.ErrUnknownOutcome)
		equal(w, "the cause is kept", errors.Is(err, io.ErrUnexpectedEOF), true)

		waiter := w.wait(p.Mutex)
		time.Sleep(lease / 2)
		p.breakAll(nil)
		waiter.granted(w, 2*time.Second)
	})
}

func TestWaitLimitBoundsASilentServer(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		p.breakAll(lateRequest(lease))
		start := time.Now()
		_, err := p.TryLockFor(context.Background(), time.Second)
		matches(w, err, lockimpl.ErrUnknownOutcome)
		equal(w, "returned within 3 s", time.Since(start) < 3*time.Second, true)
	})
}

// A request with the usual time-out shares an alarm with others, which may ring late.
func TestWaitLimitHoldsAroundTheRequestTimeOut(t *testing.T) {
	const long, grace = time.Hour, 1100*time.Millisecond + instant
	for _, short := range []time.Duration{1001 * time.Millisecond, time.Second, 500 * time.Millisecond, 0} {
		inBubble(t, onlyPlain, func(w *world) {
			p, limit := w.process(lockimpl.WithLease(long)), long/3-short
			p.breakAll(lateRequest(long))
			start := time.Now()
			_, err := p.TryLockFor(context.Background(), limit)
			matches(w, err, lockimpl.ErrUnknownOutcome)
			if late := time.Since(start) - limit; late < 0 || late > grace {
				w.Errorf("a wait of %v returned %v after its limit", limit, late)
			}
		})
	}
}

func TestRequestsCarryTheCallsValues(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		p := w.process()
		hold := mustLock(context.WithValue(w.ctx, callKey{}, "lock"), w, p.Mutex)
		time.Sleep(lease/3 + instant)
		must(w, hold.Unlock(context.WithValue(w.ctx, callKey{}, "unlock")))
		if want := []any{"lock", nil, "unlock"}; !slices.Equal(p.calls, want) {
			w.Errorf("got %v, want %v", p.calls, want)
		}
	})
}

func TestALoneRequestGoesAtOnce(t *testing.T) {
	const trip, rounds = 100 * time.Microsecond, 10
	inBubble(t, kinds, func(w *world) {
		// With a context that cannot end, the caller sends its request itself.
		for _, ctx := range []context.Context{w.ctx, context.Background()} {
			p, start := w.process(), time.Now()
			p.breakAll(lateReply(trip))
			for range rounds {
				must(w, mustLock(ctx, w, p.Mutex).Unlock(ctx))
			}
			equal(w, "time on the fake clock", time.Since(start), 2*rounds*trip)
		}
	})
}
