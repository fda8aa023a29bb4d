package client

import (
	"context"
	"errors"
	"time"

	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

const (
	// watchEvery is how often a holder looks at the validity that its lock reports.
	watchEvery = 10 * time.Millisecond
	// longestCall is the least validity with which a caller starts a call to the store.
	longestCall = 10 * time.Millisecond
)

// caller is one goroutine that takes a lock. Like the simulated ones it is careful:
// it leaves its critical section as soon as its hold ends, without waiting for an order.
type caller struct {
	*service
	orders  chan Order
	waiting context.Context
	giveUp  context.CancelFunc
}

// held is a hold, and what has been reported about it.
type held struct {
	sim.Hold
	id    int64
	until time.Time // zero if the lock reports no validity
}

func (c *caller) lock(ctx context.Context, o Order) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.waiting, cancel)()
	c.report(Report{Kind: model.Lock, Hold: o.Hold})
	hold, err := c.locker.Lock(ctx, o.Request)
	if err != nil {
		result := model.UnknownOutcome
		if errors.Is(err, sim.ErrBusy) {
			result = model.Busy
		} else if c.waiting.Err() != nil {
			result = model.Cancelled
		}
		c.report(Report{Kind: model.Locked, Hold: o.Hold, Result: result, Text: err.Error()})
		return
	}
	h := &held{Hold: hold, id: o.Hold}
	if h.Context == nil {
		h.Context = context.WithoutCancel(ctx)
	}
	// A stopped process hears no timer, so the history needs the validity even of a hold that has a context.
	if h.ValidUntil != nil {
		h.until = h.ValidUntil()
	}
	c.report(Report{Kind: model.Locked, Hold: h.id, Result: model.OK, Token: h.Token, Until: h.until})
	c.work(h)
	c.unlock(h)
}

// work is the critical section.
func (c *caller) work(h *held) {
	watch := time.NewTicker(watchEvery)
	defer watch.Stop()
	for c.lasts(h, 0) {
		select {
		case <-watch.C:
		case <-h.Context.Done():
		case o := <-c.orders:
			switch {
			case o.Verb == Lock:
				c.lock(h.Context, o)
			case o.Verb == Unlock && o.Hold == h.id:
				return
			case o.Verb == Prepare:
				c.access(h, o)
			}
		}
	}
}

// lasts reports whether the hold will last for d more, as far as the lock knows.
func (c *caller) lasts(h *held, d time.Duration) bool {
	if h.Context.Err() != nil {
		return false
	}
	if h.ValidUntil == nil {
		return true
	}
	if later := h.ValidUntil(); later.After(h.until) {
		h.until = later
		c.report(Report{Kind: model.Extended, Hold: h.id, Until: later})
	}
	return time.Until(h.until) > d
}

// access is a call to the store. The wait for Send is the gap between a check and the act, where a pause can fall.
func (c *caller) access(h *held, o Order) {
	if !c.lasts(h, longestCall) {
		c.report(Report{Kind: Prepared, Hold: o.Hold, Access: o.Access, Result: model.Refused})
		return
	}
	c.report(Report{Kind: Prepared, Hold: o.Hold, Access: o.Access, Result: model.OK})
	<-c.orders
	c.report(Report{Kind: Sent, Hold: o.Hold, Access: o.Access})
}

func (c *caller) unlock(h *held) {
	if h.Context.Err() != nil {
		c.report(Report{Kind: model.Notice, Hold: h.id, Text: context.Cause(h.Context).Error()})
	}
	c.report(Report{Kind: model.Unlock, Hold: h.id})
	r := Report{Kind: model.Unlocked, Hold: h.id, Result: model.OK}
	if err := h.Unlock(context.Background()); err != nil {
		if r.Result, r.Text = model.UnknownOutcome, err.Error(); errors.Is(err, sim.ErrNotHeld) {
			r.Result = model.NotHeld
		}
	}
	c.report(r)
}
