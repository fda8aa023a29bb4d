package lockimpl

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Hold is one successful lock call. It is safe for concurrent use.
type Hold struct {
	mutex  *Mutex
	owner  *owner
	ctx    holdContext
	cancel context.CancelCauseFunc
	outer  context.Context // with which it ends; nil if it outlives its lock call's

	// Client.mu guards these.
	since    time.Time // zero until granted
	deadline time.Time
	expiry   *time.Timer
	cause    error // why it ended; nil until then
	unlocked bool
	call     uint64 // its number in the history, from when its caller has it until it is unlocked; else 0
}

func newHold(ctx context.Context, m *Mutex) *Hold {
	h := &Hold{mutex: m}
	if h.ctx.hold = h; m.bound {
		h.outer = ctx
	}
	h.ctx.Context, h.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	return h
}

// Context ends when the hold does, and before its lease can run out. [context.Cause] then matches [ErrLost],
// unless the hold was unlocked. Its Err and Done consult the clock, so a process that wakes from
// a pause sees the loss at once. Locking the same name with it re-enters.
func (h *Hold) Context() context.Context { return &h.ctx }

// Token returns the fencing token, which is higher than that of any earlier holder. Re-entry keeps it.
// Claim the data with it before reading, and have the store refuse a write from any but the latest claimant.
func (h *Hold) Token() int64 { return h.owner.token }

// Owner returns the holder's field in the lock's hash, for logs and [Mutex.IsHeldBy].
func (h *Hold) Owner() string { return h.owner.id }

// ValidUntil returns when the hold's lease ends unless it is renewed first. Once it has ended, that is when it did.
// A [Client.FairMutex] that was handed over has a lease of a few seconds for its first 100 ms.
func (h *Hold) ValidUntil() time.Time {
	c := h.mutex.client
	c.mu.Lock()
	defer c.mu.Unlock()
	return h.deadline
}

// Unlock ends the hold, and releases the lock if it is the owner's last. Renewal stops whatever the result.
// It works even if ctx has already ended; if ctx ends during the call, the release goes on in the background.
//
// The error matches [ErrLost] if the hold had ended early, [ErrNotHeld] if Redis no longer had it
// or this is a second Unlock, and [ErrUnknownOutcome] if Redis did not say. Any other means that the release
// was refused or could not be sent. The client then tries again if that may help, or else the lease runs out.
func (h *Hold) Unlock(ctx context.Context) error {
	r := h.beginRelease()
	r.send(ctx)
	return r.report(ctx)
}

// grant is a lease that Redis gave in answer to a request.
type grant struct {
	sent       time.Time
	lease      time.Duration
	token      int64
	unanswered int // earlier requests, which may still be on their way
}

// start begins the hold.
func (h *Hold) start(g grant) error {
	m, c, o := h.mutex, h.mutex.client, h.owner
	c.mu.Lock()
	defer c.mu.Unlock()
	now, deadline := time.Now(), g.sent.Add(validity(g.lease))
	reentry := o.place != nil
	switch {
	case c.closed:
		return ErrClosed
	case h.cause != nil:
		return h.cause
	case reentry && !now.Before(o.validUntil):
		return errExpired // someone else may have had the lock in between
	case !now.Before(deadline):
		return errLateGrant
	}
	if !reentry {
		o.token, o.unanswered, o.guard = g.token, g.unanswered > 0, guardAfter(g)
		o.enlist()
		c.routine.reserve(c.owners.Len())
		c.losses.reserve(c.owners.Len())
	}
	o.extend(deadline)
	h.since, h.deadline = now, deadline
	h.expiry = time.AfterFunc(deadline.Sub(now), h.checkDeadline)
	if !m.fixed && o.renewAt.IsZero() {
		first := g.sent.Add(c.renewInterval())
		if o.term = g.lease; g.lease < c.lease { // it was handed over
			first = now.Add(handOverGrace)
		}
		c.renewAt(o, first)
	}
	return nil
}

// watchOuter has a hold that has begun end with its outer context, if it has one.
func (h *Hold) watchOuter() {
	if h.outer == nil {
		return
	}
	unwatch := context.AfterFunc(h.outer, h.checkDeadline)
	context.AfterFunc(h.ctx.Context, func() { unwatch() })
}

// checkDeadline ends the hold if its time is up, or its outer context has ended.
func (h *Hold) checkDeadline() {
	c := h.mutex.client
	c.mu.Lock()
	c.postLost(h.expire())
	c.mu.Unlock()
	h.checkOuter()
}

func (h *Hold) checkOuter() {
	if h.outer == nil || h.ctx.Context.Err() != nil {
		return
	}
	if err := ended(h.outer); err != nil {
		h.abort(fmt.Errorf("%w: the context of its lock call ended: %s", ErrLost, err.Error()))
	}
}

// abort ends a live hold as lost. Its work may still be winding down, so Redis keeps it until Unlock or Close.
func (h *Hold) abort(cause error) {
	c := h.mutex.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if h.granted() && h.cause == nil {
		left := time.Until(h.owner.validUntil)
		h.end(cause)
		c.postLost([]hookEvent{h.event(cause)})
		c.aborted[h] = time.AfterFunc(left, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(c.aborted, h)
		})
	}
}

// discard ends a hold that its caller will never see, and returns the request that tells Redis.
func (h *Hold) discard() request {
	c := h.mutex.client
	c.mu.Lock()
	defer c.mu.Unlock()
	return h.letGo()
}

func (h *Hold) event(err error) hookEvent {
	name := h.mutex.Name()
	return hookEvent{Event{Name: name, Owner: h.Owner(), Token: h.Token(), Elapsed: time.Since(h.since), Err: named(name, err)}, h.ctx.Context}
}

// The methods below need Client.mu.

// letGo ends the hold, and returns the request that tells Redis.
func (h *Hold) letGo() request {
	h.end(errUnlocked)
	// The count must not depend on whether the timer of a hold that is due has fired yet.
	for _, other := range slices.Clone(h.owner.holds) {
		h.mutex.client.postLost(other.expire())
	}
	if aborted := h.mutex.client.aborted; aborted[h] != nil {
		aborted[h].Stop()
		delete(aborted, h)
	}
	return h.owner.releaseRequest()
}

func (h *Hold) granted() bool { return !h.since.IsZero() }

func (h *Hold) renewed() bool { return h.granted() && !h.mutex.fixed }

// expire ends the hold if its time is up, and returns that loss.
func (h *Hold) expire() []hookEvent {
	if !h.granted() || h.cause != nil || time.Now().Before(h.deadline) {
		return nil
	}
	h.end(errExpired)
	return []hookEvent{h.event(errExpired)}
}

// extend moves the deadline, unless it has passed: a hold that may have lapsed stays ended.
func (h *Hold) extend(until time.Time) {
	if now := time.Now(); now.Before(h.deadline) && until.After(h.deadline) {
		h.deadline = until
		h.expiry.Reset(until.Sub(now))
		h.recordDeadline(now, "extended")
	}
}

func (h *Hold) end(cause error) {
	if h.cause != nil {
		return
	}
	h.cause = cause
	if h.granted() {
		h.expiry.Stop()
		now := time.Now()
		if now.Before(h.deadline) {
			h.deadline = now
		}
		h.recordDeadline(now, "notice")
	}
	h.owner.remove(h)
	h.cancel(cause)
}
