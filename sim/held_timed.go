package sim

import (
	"context"
	"time"

	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/observe"
)

// timed reports whether the lock tells of the hold's end only through ValidUntil.
func (h *Held) timed() bool { return h.hold.Context == nil && h.hold.ValidUntil != nil }

// askValidity calls then with what ValidUntil says now. On the seeded runtime a goroutine asks, as it may read the holder's clock or wait for a mutex.
func (h *Held) askValidity(k *observe.World, then func(until time.Duration)) {
	if !k.Seeded() {
		then(h.deadline(h.look()))
		return
	}
	h.thread.process.host.GoBeside(func() {
		defer h.thread.process.run.catchPanic()
		state := h.look()
		k.Locked(func() {
			if !h.unlocked && !h.noticed && !k.Stopped() {
				then(h.deadline(state))
			}
		})
	})
}

// watchValidity ends the hold at until, unless the lock has moved that on by just before.
func (h *Held) watchValidity(k *observe.World, until time.Duration) {
	if h.until = until; until <= k.Now() {
		h.runOut(k)
		return
	}
	h.validity = k.After(until-k.Now()-time.Microsecond, func() {
		h.validity = k.After(until-k.Now(), func() { h.runOut(k) })
		h.askValidity(k, func(later time.Duration) {
			if later > until {
				h.moveValidity(k, later)
			}
		})
	})
}

func (h *Held) moveValidity(k *observe.World, until time.Duration) {
	h.validity.Cancel()
	h.log(model.Event{Kind: model.Extended, Until: until})
	h.watchValidity(k, until)
}

func (h *Held) runOut(k *observe.World) {
	h.noticed = true
	h.ranOut.Store(true)
	if k.Woke(); k.Seeded() {
		h.thread.process.host.Go(h.end) // so that what it starts belongs to the process
	} else {
		h.end()
	}
}

// reviewValidity lets the timed holds of a process end early, as their lock has just heard of a loss.
func (p *Process) reviewValidity(k *observe.World) {
	for _, h := range p.timed {
		h.askValidity(k, func(sooner time.Duration) {
			if sooner < h.until && !h.noticed {
				h.moveValidity(k, sooner)
			}
		})
	}
}

// timedContext ends when it is asked, if the hold has run out and its process has not had the time to end it.
type timedContext struct {
	context.Context
	held *Held
}

func (c timedContext) catchUp() context.Context {
	if c.held.ranOut.Load() {
		c.held.end()
	}
	return c.Context
}

func (c timedContext) Err() error            { return c.catchUp().Err() }
func (c timedContext) Done() <-chan struct{} { return c.catchUp().Done() }
