package sim

import (
	"cmp"
	"context"
	"time"

	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/observe"
)

// holdState is what a lock says of a hold.
type holdState struct {
	ended     string // why, if it has
	cancelled bool   // by the caller of a scoped call
	until     time.Time
}

// look asks the lock. On the seeded runtime, the kernel must not be locked.
func (h *Held) look() holdState {
	if h.hold.Context == nil {
		return h.stateAfter(nil)
	}
	return h.stateAfter(h.hold.Context.Err())
}

func (h *Held) stateAfter(err error) (s holdState) {
	if err != nil {
		s.ended, s.cancelled = cmp.Or(context.Cause(h.hold.Context).Error(), "ended"), h.scope != nil && h.scope.Err() != nil
	}
	if h.hold.ValidUntil != nil && (h.timed() || h.thread.process.run.k.Seeded()) {
		s.until = h.hold.ValidUntil()
	}
	return s
}

// deadline is the end that the lock reported, in the run's time, or 0 if it reports none.
func (h *Held) deadline(s holdState) time.Duration {
	if s.until.IsZero() && !h.timed() {
		return 0
	}
	return max(h.thread.process.host.When(s.until), 1)
}

// watchContext has the end of the hold's own context recorded.
func (h *Held) watchContext() {
	k := h.thread.process.run.k
	h.unwatch = context.AfterFunc(h.hold.Context, func() {
		if !k.Seeded() { // goroutines race, so it looks once they have all blocked
			h.post(func() { h.notice(h.look()) })
			return
		}
		state := h.look()
		k.Locked(func() { h.notice(state) })
	})
}

func (h *Held) notice(s holdState) {
	k := h.thread.process.run.k
	if h.unlocked || h.noticed || s.ended == "" || k.Stopped() {
		return
	}
	h.noticed = true
	if s.cancelled {
		h.log(model.Event{Kind: model.GiveUp})
	} else {
		k.Reached("holder told of loss")
	}
	h.log(model.Event{Kind: model.Notice, Text: s.ended, Until: h.deadline(s)})
}

// checked records the answer to a question that was put to the hold's own context at asked.
func (h *Held) checked(k *observe.World, asked time.Duration, s holdState) {
	if k.Seeded() && h.hold.Context != nil && !h.unlocked && !k.Stopped() {
		e := model.Event{Kind: model.Check, Sent: asked, Result: model.OK, Until: h.deadline(s)}
		if s.ended != "" {
			e.Result = model.NotHeld
		}
		h.log(e)
	}
	h.notice(s)
}

// checkedContext records each check that a holder makes. A lock that was paused could give no notice in time,
// so it is judged by its answers.
type checkedContext struct {
	context.Context
	held *Held
}

func (c checkedContext) Err() error {
	k := c.held.thread.process.run.k
	if !k.InProcess() {
		return c.Context.Err()
	}
	var asked time.Duration
	k.Peek(func() { asked = k.Now() })
	err := c.Context.Err()
	state := c.held.stateAfter(err)
	k.Peek(func() { c.held.checked(k, asked, state) })
	return err
}
