package sim

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
)

// Held is a critical section: it lasts from Thread.Lock until Unlock.
type Held struct {
	*section
	call *observe.Call
}

// section is what the holds of one call share. It has several only if the call was for several names.
type section struct {
	thread *Thread
	parts  []*Held
	able   Abilities // of the client that granted it
	hold   Hold
	ctx    context.Context
	scope  context.Context // the caller's, if the hold ends with it
	// end cancels ctx, for a lock that has no context of its own.
	end      context.CancelFunc
	unwatch  func() bool
	validity *kernel.Timer
	until    time.Duration // when validity is due
	ranOut   atomic.Bool
	gaveUp   bool
	noticed  bool
	unlocked bool
}

type heldKey struct{ name string }

func (h *Held) post(f func()) {
	h.thread.process.host.Post(kernel.Order{Rank: kernel.RankRecord, ID: h.call.Hold}, f)
}

func (t *Thread) newHeld(names []string) *Held {
	s := &section{thread: t}
	calls := make([]*observe.Call, len(names))
	for i, name := range names {
		calls[i] = &observe.Call{Op: observe.Acquire, Client: t.process.host, Thread: t.index, Name: name}
		if s.parts = append(s.parts, &Held{s, calls[i]}); len(names) > 1 {
			calls[i].Parts = calls
		}
	}
	return s.parts[0]
}

// log records an event for each name.
func (h *Held) log(e model.Event) {
	for _, part := range h.parts {
		part.logOwn(e)
	}
}

func (h *Held) logOwn(e model.Event) {
	if p := h.thread.process; !p.host.Dead() {
		e.Client, e.Thread, e.Name, e.Hold = p.host.Name, h.thread.index, h.call.Name, h.call.Hold
		p.run.k.Log(e)
	}
}

// adopt gives the hold a context that ends with it, and that keeps the caller's values.
func (h *Held) adopt(callerCtx context.Context, hold Hold) {
	h.hold = hold
	ctx := hold.Context
	if ctx == nil {
		ctx, h.end = context.WithCancel(context.WithoutCancel(callerCtx))
	}
	switch {
	case !h.thread.process.run.k.Seeded():
	case h.timed():
		ctx = timedContext{ctx, h}
	case hold.Context != nil:
		ctx = checkedContext{ctx, h}
	}
	h.ctx = context.WithValue(ctx, threadKey{}, h.thread)
	for _, part := range h.parts {
		h.ctx = context.WithValue(h.ctx, heldKey{part.call.Name}, part)
	}
}

// For returns the hold of one of the names of a call to [Thread.LockAll], or nil. They all have one context and one Unlock.
func (h *Held) For(name string) *Held {
	for _, part := range h.parts {
		if part.call.Name == name {
			return part
		}
	}
	return nil
}

// Context ends when the hold does. Locking with it re-enters.
func (h *Held) Context() context.Context { return h.ctx }

// Token is the hold's fencing token, or 0 if the lock issues none.
func (h *Held) Token() int64 { return cmp.Or(h.hold.Tokens[h.call.Name], h.hold.Token) }

// Unlock ends the critical section and releases the lock, even if the hold has ended.
func (h *Held) Unlock() error { return h.UnlockWith(h.thread.ctx) }

// UnlockWith is Unlock with a context of the caller's, which may end if the lock declares UnlocksWhenEnded.
func (h *Held) UnlockWith(ctx context.Context) error {
	if h.unlocked {
		return ErrNotHeld
	}
	call := h.call.Copy()
	live := h.leave(call)
	unwatch := func() {}
	if ctx != h.thread.ctx && ctx.Err() == nil {
		unwatch = h.watchGivingUp(ctx)
	}
	err := h.hold.Unlock(observe.WithCall(ctx, call))
	unwatch()
	if !live || !h.released(call, err) {
		return errRunOver
	}
	return err
}

// watchGivingUp records the end of a release's context, if that comes before unwatch.
func (h *Held) watchGivingUp(ctx context.Context) (unwatch func()) {
	record := func() { h.post(func() { h.log(model.Event{Kind: model.GiveUp}) }) }
	stop := context.AfterFunc(ctx, record)
	return func() {
		// A release that the context ends can return before its AfterFunc has begun.
		if stop() && ctx.Err() != nil {
			record()
		}
	}
}

// leave ends the critical section, and makes call the mark of the release. It reports false once the run is over.
func (h *Held) leave(call *observe.Call) bool {
	t := h.thread
	t.holding--
	var state holdState
	live := t.stepAfter(func() {
		if h.hold.Context != nil {
			state = h.look()
		}
	}, func(k *observe.World) {
		h.checked(k, k.Now(), state)
		for _, part := range call.All() {
			part.Op, part.Done, part.Node = observe.Release, false, ""
			t.process.host.Calls = append(t.process.host.Calls, part)
		}
		h.unlocked, t.progress.waiting = true, true
		h.validity.Cancel()
		t.process.timed = slices.DeleteFunc(t.process.timed, func(other *Held) bool { return other.section == h.section })
		h.log(model.Event{Kind: model.Unlock})
	})
	if h.unwatch != nil {
		h.unwatch()
	}
	if h.end != nil {
		h.end()
	}
	return live
}

// released records what the release said. It reports false once the run is over.
func (h *Held) released(call *observe.Call, err error) bool {
	t := h.thread
	t.wokenAt = time.Time{}
	return t.step(func(k *observe.World) {
		t.progress.waiting = false
		t.process.host.Returned(call)
		e := model.Event{Kind: model.Unlocked}
		if e.Result, e.Text = releaseResult(err); err != nil {
			k.Reached("release ended " + string(e.Result))
		}
		for i, part := range call.All() {
			e.Node = part.Node
			h.parts[i].logOwn(e)
		}
	})
}

func releaseResult(err error) (result model.Result, text string) {
	switch {
	case err == nil:
		return model.OK, ""
	case errors.Is(err, ErrNotHeld):
		return model.NotHeld, err.Error()
	}
	return model.UnknownOutcome, err.Error()
}
