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

// doContext is a hold's context that also ends with the caller's.
type doContext struct {
	context.Context // the caller's, made cancellable
	cancel          context.CancelCauseFunc
	caller, hold    context.Context
}

func newDoContext(caller, hold context.Context) (ctx *doContext, stop func()) {
	ctx = &doContext{caller: caller, hold: hold}
	ctx.Context, ctx.cancel = context.WithCancelCause(caller)
	stopWatching := context.AfterFunc(hold, ctx.check)
	return ctx, func() {
		stopWatching()
		ctx.cancel(errUnlocked)
	}
}

func (c *doContext) check() {
	_ = c.caller.Err() // if it is an outer hold's, this checks that deadline
	if c.hold.Err() != nil {
		c.cancel(context.Cause(c.hold))
	}
}

func (c *doContext) Done() <-chan struct{} {
	c.check()
	return c.Context.Done()
}

func (c *doContext) Err() error {
	c.check()
	return c.Context.Err()
}

func (c *doContext) Value(key any) any {
	if _, ok := key.(ownershipKey); ok {
		return c.hold.Value(key)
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
