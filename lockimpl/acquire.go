package lockimpl

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// acquisition is one lock call in progress.
type acquisition struct {
	mutex *Mutex
	start time.Time
	wait  time.Duration
	// slack is how much longer than it waits for the lock it may wait for a reply, besides waitGrace.
	slack time.Duration

	hold    *Hold // not yet granted
	reentry bool
	recount request     // a re-entry's
	waiter  *waiter     // nil if the call never waits
	cleanUp *cleanUp    // nil unless the call failed, and may have left something
	losses  []hookEvent // what a re-entry found

	asked        int       // requests so far
	sent         time.Time // the latest
	busy         bool      // the latest request that ran its course was refused
	unanswered   int       // requests that may have run unseen, or may yet
	leftTrace    bool      // Redis is known to have a grant or a place in the queue for it
	failures     int       // in a row
	failingSince time.Time
}

func (a *acquisition) run(ctx context.Context) (*Hold, error) {
	err := a.take(ctx)
	if err == nil {
		a.hold.watchOuter()
		return a.hold, nil
	}
	if lost := a.mutex.lossIn(ctx); lost != nil && !errors.Is(err, ErrLost) {
		err = fmt.Errorf("%w (%w)", err, lost)
	}
	return nil, err
}

func (a *acquisition) take(ctx context.Context) error {
	m, c := a.mutex, a.mutex.client
	if err := m.enter(ctx); err != nil {
		return err
	}
	defer c.running.Done()
	if err := a.prepare(ctx); err != nil {
		return err
	}
	if a.waiter != nil {
		defer a.waiter.leave()
	}
	if 0 < a.wait && a.wait < forever {
		// Only a request whose context can end is left behind on time.
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
	}
	if err := a.obtain(ctx); err != nil {
		return a.abandon(ctx, err)
	}
	return nil
}

// prepare makes the hold: as a re-entry if ctx owns the lock, else for a new owner.
func (a *acquisition) prepare(ctx context.Context) (err error) {
	m, c := a.mutex, a.mutex.client
	outer := m.holdIn(ctx)
	a.hold = newHold(ctx, m)

	c.mu.Lock()
	if outer != nil && outer.cause == nil {
		a.reentry, err = m.protocol.reenters(outer.owner)
	}
	if a.reentry {
		outer.owner.add(a.hold)
		a.recount = m.protocol.recount(outer.owner, m.lease)
	} else {
		newOwner(m).add(a.hold)
	}
	c.mu.Unlock()

	if err == nil && !a.reentry && a.wait > 0 {
		// Before the first request, so that a release just after the refusal is not missed.
		a.waiter = c.room.join(m, a.hold.owner)
	}
	return err
}

func (a *acquisition) nextRequest() request {
	if a.reentry {
		return a.recount
	}
	a.asked++
	q := question{owner: a.hold.owner.id, stage: stageOnce, number: a.asked, unanswered: a.unanswered}
	if a.waiter != nil {
		q.stage = a.waiter.beginRequest()
	}
	return a.mutex.protocol.acquire(a.mutex, q)
}

// obtain asks until the hold is granted or there is a reason to stop.
func (a *acquisition) obtain(ctx context.Context) error {
	c := a.mutex.client
	for {
		r, err := a.attempt(ctx)
		if err == nil || errors.Is(err, ErrLost) {
			return err
		}
		var pause time.Duration
		var wake <-chan struct{}
		if errors.Is(err, ErrBusy) {
			a.busy, a.failures = true, 0
			if a.waitLeft() <= 0 {
				return ErrBusy
			}
			pause, wake = a.waiter.listen(ctx, r, a.sent, time.Since(a.start)), a.waiter.wakeups
		} else {
			if stop := ended(ctx); stop != nil {
				return stop
			}
			a.busy = false
			if !a.mayRetry(err) {
				return err
			}
			pause = c.backoff(a.failures) + stagger(a.hold.owner.serial)
		}

		if a.wait > 0 {
			pause = min(pause, a.waitLeft())
		}
		if stop := c.sleep(ctx, pause, wake); stop != nil {
			if a.busy {
				return stop
			}
			return fmt.Errorf("%w, after: %w", stop, err)
		}
		if a.wait > 0 && a.waitLeft() <= 0 {
			return err
		}
		if a.busy && a.takeHandOver() {
			return nil
		}
	}
}

// takeHandOver starts the hold if a release has granted it since the latest request, and not long ago.
// In any other case the next request finds the grant, if it still stands.
func (a *acquisition) takeHandOver() bool {
	lease := a.mutex.client.queueTimeout()
	handed := a.waiter.handOver()
	return handed.after == a.asked && a.unanswered == 0 && time.Since(a.sent) < lease/2 &&
		a.hold.start(grant{sent: a.sent, lease: lease, token: handed.token}) == nil
}

func (a *acquisition) waitLeft() time.Duration { return a.wait - time.Since(a.start) }

// attempt sends the request once, and returns nil if the hold is now granted.
func (a *acquisition) attempt(ctx context.Context) (reply, error) {
	m, c := a.mutex, a.mutex.client
	req, timeout := a.nextRequest(), c.requestTimeout()
	if left := a.waitLeft() + a.slack; a.wait > 0 && left < timeout+alarmSlack(timeout)-waitGrace {
		timeout = min(left+waitGrace, timeout-1) // below the usual time-out, it gets an exact alarm
	}
	a.sent = time.Now()
	r := c.ask(ctx, req, timeout)
	switch {
	case r.err != nil:
		if mayHaveRun(r.err) {
			a.unanswered++
		}
		return r, r.err
	case a.reentry && r.number(0) != statusHeld:
		a.losses = c.lose(a.hold.owner)
		return r, errGone
	case r.number(0) == statusRefused:
		a.leftTrace = a.leftTrace || m.protocol.queues() && a.wait > 0
		return r, ErrBusy
	case r.number(0) == statusForeign:
		return r, notALock(r.text(2), r.number(1) >= 0)
	case r.number(0) == statusOtherSize:
		return r, otherSize(r.number(1), r.number(2) == -1)
	case r.number(0) != statusGranted:
		return r, errors.New("lockimpl: Redis took the request for a stale one")
	}
	a.leftTrace = true
	if r.ackErr != nil {
		return r, r.ackErr
	}
	return r, a.hold.start(grant{a.sent, m.lease, r.number(1), a.unanswered})
}

// mayRetry counts a failure. A call that waits anyway rides out an outage for a lease. A grant that
// did not count is retried only a few times, because it keeps everyone else out meanwhile.
func (a *acquisition) mayRetry(err error) bool {
	if a.failures++; a.failures == 1 {
		a.failingSince = time.Now()
	}
	switch {
	case !a.mutex.mayPass(err):
		return false
	case a.failures < maxTries:
		return true
	case a.wait == 0, errors.Is(err, ErrNotReplicated), errors.Is(err, errLateGrant):
		return false
	}
	return time.Since(a.failingSince) < a.mutex.client.lease
}

// abandon undoes whatever the call may have left in Redis, and returns the error for the caller.
// The owner sends no acquire after this, so the clean-up cannot free a hold however late it arrives.
func (a *acquisition) abandon(ctx context.Context, err error) error {
	m, c, o := a.mutex, a.mutex.client, a.hold.owner
	c.mu.Lock()
	o.unanswered = o.unanswered || a.unanswered > 0
	c.mu.Unlock()
	undo := a.hold.discard()

	clean := true
	if a.unanswered > 0 || a.leftTrace || a.reentry {
		a.cleanUp = m.cleanUp(ctx, undo, o)
		clean = awaitCleanUps(a.cleanUp)
	}
	switch {
	case errors.Is(err, ErrBusy), errors.Is(err, ErrLost):
		return err
	case a.unanswered > 0 && (!a.busy || !clean):
		return unknownOutcome(err)
	case a.busy:
		return fmt.Errorf("%w: %w", ErrBusy, err)
	}
	return err
}
