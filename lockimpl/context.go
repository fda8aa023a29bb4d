package lockimpl

import (
	"context"
	"errors"
)

// ownershipKey finds, in a context, the innermost hold of one name.
type ownershipKey struct {
	client *Client
	name   string
}

// holdContext checks the hold's deadline whenever it is asked, as a timer may be late after a pause.
type holdContext struct {
	context.Context
	hold *Hold
}

func (c *holdContext) Done() <-chan struct{} {
	c.hold.checkDeadline()
	return c.Context.Done()
}

func (c *holdContext) Err() error {
	c.hold.checkDeadline()
	return c.Context.Err()
}

func (c *holdContext) Value(key any) any {
	if k, ok := key.(ownershipKey); ok && k == c.hold.mutex.ownershipKey() {
		return c.hold
	}
	return c.Context.Value(key)
}

// joinedContext is the caller's context, which also owns some holds and ends with any of them. If one is lost, so are the rest.
type joinedContext struct {
	context.Context // the caller's, made cancellable
	cancel          context.CancelCauseFunc
	caller          context.Context
	holds           []*Hold
}

func join(caller context.Context, holds []*Hold) (ctx *joinedContext, stop func()) {
	ctx = &joinedContext{caller: caller, holds: holds}
	ctx.Context, ctx.cancel = context.WithCancelCause(caller)
	stops := make([]func() bool, len(holds))
	for i, h := range holds {
		stops[i] = context.AfterFunc(h.Context(), ctx.check)
	}
	return ctx, func() {
		for _, stopWatching := range stops {
			stopWatching()
		}
		ctx.cancel(errUnlocked)
	}
}

func (c *joinedContext) check() {
	if c.Context.Err() != nil {
		return
	}
	if c.holds[0].outer == nil { // else the holds ask it
		_ = c.caller.Err() // if it is an outer hold's, this checks that deadline
	}
	for _, h := range c.holds {
		h.checkDeadline()
		// One that has ended for another's loss is not the cause.
		if cause := context.Cause(h.ctx.Context); cause != nil && !errors.Is(cause, errOtherNameLost) {
			c.end(cause)
			return
		}
	}
}

func (c *joinedContext) end(cause error) {
	if errors.Is(cause, ErrLost) {
		for _, h := range c.holds {
			h.abort(errOtherNameLost)
		}
	}
	c.cancel(cause)
}

func (c *joinedContext) Done() <-chan struct{} {
	c.check()
	return c.Context.Done()
}

func (c *joinedContext) Err() error {
	c.check()
	return c.Context.Err()
}

func (c *joinedContext) Value(key any) any {
	if k, ok := key.(ownershipKey); ok {
		for _, h := range c.holds {
			if k == h.mutex.ownershipKey() {
				return h
			}
		}
	}
	return c.Context.Value(key)
}

// WithoutOwnership returns a context like ctx that re-enters no lock.
// Give it to a goroutine that must contend for the lock like anyone else.
func WithoutOwnership(ctx context.Context) context.Context { return disowned{ctx} }

type disowned struct{ context.Context }

func (c disowned) Value(key any) any {
	if _, ok := key.(ownershipKey); ok {
		return nil
	}
	return c.Context.Value(key)
}

func (m *Mutex) ownershipKey() ownershipKey { return ownershipKey{m.client, m.keys.lock} }

// holdIn returns the live hold of this lock that ctx carries, or nil.
func (m *Mutex) holdIn(ctx context.Context) *Hold {
	h, ok := ctx.Value(m.ownershipKey()).(*Hold)
	if !ok {
		return nil
	}
	h.checkDeadline()
	m.client.mu.Lock()
	defer m.client.mu.Unlock()
	if h.cause != nil {
		return nil
	}
	return h
}

// lossIn returns why the hold of this lock that ctx carries was lost, if that has ended ctx.
func (m *Mutex) lossIn(ctx context.Context) error {
	h, ok := ctx.Value(m.ownershipKey()).(*Hold)
	if !ok || ctx.Err() == nil {
		return nil
	}
	if cause := context.Cause(h.Context()); errors.Is(cause, ErrLost) {
		return cause
	}
	return nil
}
