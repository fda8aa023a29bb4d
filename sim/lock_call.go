package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/observe"
)

var errRunOver = errors.New("the run is over")

// Lock takes the scenario's lock, and records the call for the checkers. With a context
// derived from a Held of the same name it re-enters, if the lock can.
func (t *Thread) Lock(ctx context.Context, request Request) (*Held, error) {
	return t.lock(ctx, request, []string{request.Name}, func(c *lockCall) (Hold, error) { return c.locker.Lock(c.ctx, c.request) })
}

// LockAll is Lock for several names at once, which must differ. The lock must declare it. [Held.For] gives the hold of each name.
func (t *Thread) LockAll(ctx context.Context, request Request, names ...string) (*Held, error) {
	if len(names) == 0 || len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names) {
		panic(fmt.Sprintf("Thread.LockAll needs one or more names that differ, not %q", names))
	}
	return t.lock(ctx, request, names, func(c *lockCall) (Hold, error) {
		if c.held.able.LockAll == nil {
			panic("Thread.LockAll needs a lock that has Abilities.LockAll")
		}
		return c.held.able.LockAll(c.ctx, c.request, names)
	})
}

func (t *Thread) lock(ctx context.Context, request Request, names []string, take func(*lockCall) (Hold, error)) (*Held, error) {
	call, ok := t.ask(ctx, request, names)
	if !ok {
		return nil, errRunOver
	}
	hold, err := take(call)
	if !call.answered(hold, err) && err == nil {
		_ = hold.Unlock(t.ctx)
		return nil, errRunOver
	}
	if err != nil {
		return nil, err
	}
	return call.held, nil
}

// lockCall is a lock call that has begun.
type lockCall struct {
	held    *Held
	locker  Locker
	request Request
	began   time.Time

	callerCtx context.Context
	ctx       context.Context // for the lock
	limited   context.Context // ends when the caller gives up
	unwatch   func() bool
	cancel    context.CancelFunc
}

// ask records the start of a lock call. It reports false once the run is over.
func (t *Thread) ask(ctx context.Context, request Request, names []string) (*lockCall, bool) {
	p := t.process
	lock := p.run.scenario.Lock
	if lock.Open == nil {
		panic("Thread.Lock needs a Scenario.Lock")
	}
	if lock.NoFixedLease {
		request.Lease = 0
	}
	request.Read = request.Read && lock.ReadWrite
	if request.Permits < 0 || lock.Permits > 0 && request.Permits > lock.Permits {
		panic(fmt.Sprintf("Request.Permits is %d, and the lock has %d", request.Permits, lock.Permits))
	}
	request.Permits = min(cmp.Or(request.Permits, lock.Permits), lock.Permits)
	h := t.newHeld(names)
	c := &lockCall{held: h, request: request, callerCtx: ctx}
	keys, parents := make([]observe.Keys, len(names)), make([]*Held, len(names))
	for i, name := range names {
		keys[i] = lock.watched(name)
		parents[i], _ = ctx.Value(heldKey{name}).(*Held)
	}
	if !t.step(func(k *observe.World) {
		for i, part := range h.parts {
			c.begin(k, part, keys[i], parents[i])
		}
	}) {
		return nil, false
	}
	c.ctx, c.began = observe.WithCall(ctx, h.call), time.Now()
	c.limited, c.cancel = c.ctx, func() {}
	if request.Wait > 0 {
		// Just after the limit, so that a lock that keeps the limit itself gets there first.
		c.limited, c.cancel = context.WithTimeout(c.ctx, request.Wait+time.Microsecond)
	}
	if lock.Grace == 0 {
		c.ctx = c.limited
	}
	c.unwatch = context.AfterFunc(c.limited, func() { h.post(h.giveUp) })
	return c, true
}

// begin records the call for one of its names.
func (c *lockCall) begin(k *observe.World, h *Held, keys observe.Keys, parent *Held) {
	request, p := c.request, h.thread.process
	lock := p.run.scenario.Lock
	p.run.holds++
	c.locker, h.able = p.locker, p.able
	h.call.Hold, h.call.Root = p.run.holds, p.run.holds
	e := model.Event{
		Kind: model.Lock, Try: request.Try, Lease: request.Lease, Wait: request.Wait, Permits: request.Permits, Size: lock.Permits,
		Shard: k.Topology.Watch(h.call.Name, keys),
	}
	if request.Read {
		e.Mode = model.ReadMode
	} else if lock.ReadWrite {
		e.Mode = model.WriteMode
	}
	if len(h.parts) > 1 {
		e.Group = c.held.call.Hold
	}
	if parent != nil && lock.Reentrant && !parent.unlocked && !parent.noticed {
		e.Parent, h.call.Root = parent.call.Hold, parent.call.Root
		k.Reached("re-entry")
	}
	h.logOwn(e)
	k.Using(h.call.Name)
	p.host.Calls, h.thread.progress.waiting = append(p.host.Calls, h.call), true
}

func (h *Held) giveUp() {
	if !h.gaveUp && !h.call.Done {
		h.gaveUp = true
		h.log(model.Event{Kind: model.GiveUp})
	}
}

// answered records the lock's answer. It reports false once the run is over.
func (c *lockCall) answered(hold Hold, err error) bool {
	h := c.held
	t := h.thread
	defer c.cancel()
	c.unwatch()
	// A context ends before those derived from it, and the lock may have returned in between.
	if c.ctx.Err() != nil || c.limited.Err() != nil || c.request.Wait > 0 && time.Since(c.began) >= c.request.Wait {
		h.post(h.giveUp)
	}
	if err == nil {
		h.adopt(c.callerCtx, hold)
	}
	t.wokenAt = time.Time{} // another goroutine may have been woken with this one
	var state holdState
	live := t.stepAfter(func() { state = h.look() }, func(k *observe.World) { h.returned(k, err, state) })
	if live && err == nil {
		t.holding++
	}
	if live && h.hold.Context != nil && state.ended == "" {
		h.watchContext()
	}
	return live
}

func (h *Held) returned(k *observe.World, err error, state holdState) {
	p := h.thread.process
	h.thread.progress.waiting = false
	p.host.Returned(h.call)
	e := model.Event{Kind: model.Locked, Result: model.UnknownOutcome, Node: h.call.Node}
	if err != nil {
		if errors.Is(err, ErrBusy) {
			e.Result = model.Busy
		} else if errors.Is(err, ErrRefused) {
			e.Result = model.Refused
		} else if h.gaveUp {
			e.Result = model.Cancelled
		}
		k.Reached("lock call ended " + string(e.Result))
		e.Text = err.Error()
		h.log(e)
		return
	}
	if e.Result = model.OK; h.timed() {
		e.Until = h.deadline(state)
	}
	for _, part := range h.parts {
		if p.run.redis != nil {
			p.run.redis.Claim(part.call)
		}
		e.Token, e.Node = part.Token(), part.call.Node
		part.logOwn(e)
	}
	p.run.expectProgress(k.Now())
	if h.call.Root == h.call.Hold {
		p.run.acquisitions++
	}
	if h.checked(k, k.Now(), state); h.timed() {
		p.timed = append(p.timed, h)
		h.watchValidity(k, e.Until)
	}
	k.Moment(faults.Holding, observe.Where{Client: p.host, Name: h.call.Name})
}
