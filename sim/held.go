package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/kernel"
)

// Held is a critical section: it lasts from Thread.Lock until Unlock.
type Held struct {
	thread *Thread
	call   *kernel.Call
	hold   Hold
	ctx    context.Context
	// end cancels ctx, for a lock that has no context of its own.
	end      context.CancelFunc
	unwatch  func() bool
	validity *kernel.Timer
	gaveUp   bool
	noticed  bool
	unlocked bool
}

type heldKey struct{ name string }

var errRunOver = errors.New("the run is over")

// Lock takes the scenario's lock, and records the call for the checkers. With a context
// derived from a Held of the same name it re-enters, if the lock can.
func (t *Thread) Lock(ctx context.Context, request Request) (*Held, error) {
	p := t.process
	if p.locker == nil {
		panic("Thread.Lock needs a Scenario.Lock")
	}
	h := &Held{thread: t, call: &kernel.Call{Op: kernel.Acquire, Client: p.host, Thread: t.index, Name: request.Name}}
	keys := kernel.Keys(p.run.scenario.Lock.keys(request.Name))
	parent, _ := ctx.Value(heldKey{request.Name}).(*Held)
	if !t.step(func(k *kernel.Kernel) { h.begin(k, request, keys, parent) }) {
		return nil, errRunOver
	}
	waitCtx, began := kernel.WithCall(ctx, h.call), time.Now()
	if request.Wait > 0 {
		// Just after the limit, so that a lock that keeps the limit itself gets there first.
		var cancel context.CancelFunc
		waitCtx, cancel = context.WithTimeout(waitCtx, request.Wait+time.Microsecond)
		defer cancel()
	}
	stop := context.AfterFunc(waitCtx, func() { h.post(h.giveUp) })
	hold, err := p.locker.Lock(waitCtx, request)
	stop()
	if waitCtx.Err() != nil || request.Wait > 0 && time.Since(began) >= request.Wait {
		h.post(h.giveUp)
	}
	if err == nil {
		h.adopt(ctx, hold)
	}
	t.wokenAt = time.Time{} // another goroutine may have been woken with this one
	if !t.step(func(k *kernel.Kernel) { h.returned(k, err) }) && err == nil {
		_ = hold.Unlock(t.ctx)
		return nil, errRunOver
	}
	if err != nil {
		return nil, err
	}
	t.holding++
	return h, nil
}

func (h *Held) post(f func()) {
	h.thread.process.host.Post(kernel.Order{Rank: kernel.RankRecord, ID: h.call.Hold}, f)
}

func (h *Held) log(e model.Event) {
	if p := h.thread.process; !p.host.Dead() {
		e.Client, e.Thread, e.Name, e.Hold = p.host.Name, h.thread.index, h.call.Name, h.call.Hold
		p.run.k.Log(e)
	}
}

func (h *Held) begin(k *kernel.Kernel, request Request, keys kernel.Keys, parent *Held) {
	p := h.thread.process
	p.run.holds++
	h.call.Hold, h.call.Root = p.run.holds, p.run.holds
	e := model.Event{Kind: model.Lock, Try: request.Try, Lease: request.Lease, Shard: k.Topology.Watch(request.Name, keys)}
	if parent != nil && p.run.scenario.Lock.Reentrant && !parent.unlocked && !parent.noticed {
		e.Parent, h.call.Root = parent.call.Hold, parent.call.Root
		k.Reached("re-entry")
	}
	h.log(e)
	k.Using(request.Name)
	p.host.Calls, h.thread.seat.waiting = append(p.host.Calls, h.call), true
}

func (h *Held) giveUp() {
	if !h.gaveUp && !h.call.Done {
		h.gaveUp = true
		h.log(model.Event{Kind: model.GiveUp})
	}
}

// adopt gives the hold a context that ends with it, and that keeps the caller's values.
func (h *Held) adopt(callerCtx context.Context, hold Hold) {
	h.hold = hold
	ctx := hold.Context
	if ctx == nil {
		ctx, h.end = context.WithCancel(context.WithoutCancel(callerCtx))
	}
	h.ctx = context.WithValue(context.WithValue(ctx, threadKey{}, h.thread), heldKey{h.call.Name}, h)
}

func (h *Held) returned(k *kernel.Kernel, err error) {
	p := h.thread.process
	h.call.Done, h.thread.seat.waiting = true, false
	p.host.Calls = slices.DeleteFunc(p.host.Calls, func(c *kernel.Call) bool { return c == h.call })
	e := model.Event{Kind: model.Locked, Result: model.UnknownOutcome, Node: h.call.Node}
	if err != nil {
		if errors.Is(err, ErrBusy) {
			e.Result = model.Busy
		} else if h.gaveUp {
			e.Result = model.Cancelled
		}
		k.Reached("lock call ended " + string(e.Result))
		e.Text = err.Error()
		h.log(e)
		return
	}
	e.Result, e.Token = model.OK, h.hold.Token
	timed := h.hold.Context == nil && h.hold.ValidUntil != nil
	if timed {
		e.Until = h.validUntil(k)
	}
	h.log(e)
	p.run.stir(k.Now())
	if h.call.Root == h.call.Hold {
		p.run.acquisitions++
	}
	switch {
	case timed:
		h.watchValidity(k, e.Until)
	case h.ctx.Err() != nil:
		h.notice()
	case h.hold.Context != nil:
		h.unwatch = context.AfterFunc(h.hold.Context, func() { h.post(h.notice) })
	}
	k.Moment(faults.Holding, kernel.Where{Client: p.host, Name: h.call.Name})
}

func (h *Held) notice() {
	if h.unlocked || h.noticed {
		return
	}
	h.noticed = true
	h.thread.process.run.k.Reached("holder told of loss")
	h.log(model.Event{Kind: model.Notice, Text: context.Cause(h.ctx).Error()})
}

func (h *Held) validUntil(k *kernel.Kernel) time.Duration {
	return max(h.hold.ValidUntil().Sub(k.Start()), 1)
}

// watchValidity ends the hold at until, unless the lock has moved that on by just before.
func (h *Held) watchValidity(k *kernel.Kernel, until time.Duration) {
	runOut := func() {
		h.noticed = true
		k.Woke()
		h.end()
	}
	if until <= k.Now() {
		runOut()
		return
	}
	h.validity = k.After(until-k.Now()-time.Microsecond, func() {
		if later := h.validUntil(k); later > until {
			h.log(model.Event{Kind: model.Extended, Until: later})
			h.watchValidity(k, later)
		} else {
			h.validity = k.After(until-k.Now(), runOut)
		}
	})
}

// Context ends when the hold does. Locking with it re-enters.
func (h *Held) Context() context.Context { return h.ctx }

// Token is the hold's fencing token, or 0 if the lock issues none.
func (h *Held) Token() int64 { return h.hold.Token }

// Unlock ends the critical section and releases the lock, even if the hold has ended.
func (h *Held) Unlock() error {
	t := h.thread
	if h.unlocked {
		return ErrNotHeld
	}
	t.holding--
	call := *h.call
	call.Op, call.Done, call.Node = kernel.Release, false, ""
	live := t.step(func(*kernel.Kernel) {
		if h.hold.Context != nil && h.ctx.Err() != nil {
			h.notice()
		}
		h.unlocked = true
		h.validity.Cancel()
		h.log(model.Event{Kind: model.Unlock})
	})
	if h.unwatch != nil {
		h.unwatch()
	}
	if h.end != nil {
		h.end()
	}
	err := h.hold.Unlock(kernel.WithCall(t.ctx, &call))
	t.wokenAt = time.Time{}
	if !live || !t.step(func(k *kernel.Kernel) { h.released(k, &call, err) }) {
		return errRunOver
	}
	return err
}

func (h *Held) released(k *kernel.Kernel, call *kernel.Call, err error) {
	call.Done = true
	e := model.Event{Kind: model.Unlocked, Result: model.OK, Node: call.Node}
	if err != nil {
		if e.Result, e.Text = model.UnknownOutcome, err.Error(); errors.Is(err, ErrNotHeld) {
			e.Result = model.NotHeld
		}
		k.Reached("release ended " + string(e.Result))
	}
	h.log(e)
}
