package lockimpl

import (
	"context"
	"errors"
	"time"
)

// Hold is one successful lock call. It is safe for concurrent use.
type Hold struct {
	mutex  *Mutex
	owner  *owner
	ctx    holdContext
	cancel context.CancelCauseFunc

	// Client.mu guards these.
	since    time.Time // zero until granted
	deadline time.Time
	expiry   *time.Timer
	cause    error // why it ended; nil until then
	unlocked bool
}

func newHold(ctx context.Context, m *Mutex) *Hold {
	h := &Hold{mutex: m}
	h.ctx.hold = h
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

// ValidUntil returns when the hold ends unless it is renewed first. Once it has ended, that is when it did.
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
	c := h.mutex.client
	first, losses, err := h.unlock(ctx)
	if !first {
		return named(h.mutex.Name(), errUnlocked)
	}
	event := h.event(err)
	c.reportLost(losses)
	c.report(c.hooks.OnRelease, "lock release", event)
	return event.Err
}

// unlock is Unlock without the hooks.
func (h *Hold) unlock(ctx context.Context) (first bool, losses []Event, err error) {
	c := h.mutex.client
	c.mu.Lock()
	losses = h.expire()
	again, closed, lost := h.unlocked, c.closed, h.cause
	h.unlocked = true
	if again || closed {
		c.mu.Unlock()
		return !again, losses, lost
	}
	h.end(errUnlocked)
	req := h.owner.releaseRequest()
	c.running.Add(1)
	defer c.running.Done()
	c.mu.Unlock()

	gone, err := h.release(ctx, req, lost)
	if gone {
		if lost == nil {
			losses = append(losses, h.event(errGone))
		}
		losses = append(losses, c.lose(h.owner)...)
	}
	return true, losses, err
}

// release sends req. It does so for a hold that was lost too, as Redis may still have it.
func (h *Hold) release(ctx context.Context, req request, lost error) (gone bool, err error) {
	c := h.mutex.client
	if ended(ctx) != nil {
		ctx = context.WithoutCancel(ctx)
	}
	r, repeated := c.insist(ctx, req)
	switch {
	case r.err != nil:
		h.mutex.cleanUp(ctx, req, h.owner)
		return false, errors.Join(lost, failed(r.err, repeated || mayHaveRun(r.err)))
	case r.number(0) != statusAbsent:
		return false, lost
	case repeated && req.script != recountScript: // a recount frees nothing
		return false, errors.Join(lost, unknownOutcome(errMaybeOwnRelease))
	case req.script == recountScript && h.owner.released.Load():
		return false, errors.Join(lost, unknownOutcome(errMaybeOvertaken))
	}
	return true, errGone
}

// grant starts the hold, for which Redis accepted a request that was sent at that time.
func (h *Hold) grant(sent time.Time, token int64, unanswered bool) error {
	m, c, o := h.mutex, h.mutex.client, h.owner
	c.mu.Lock()
	defer c.mu.Unlock()
	now, deadline := time.Now(), sent.Add(validity(m.lease))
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
		o.token, o.unanswered = token, unanswered
		o.place = c.owners.PushBack(o)
		c.routine.reserve(c.owners.Len())
		c.losses.reserve(c.owners.Len())
	}
	o.extend(deadline)
	h.since, h.deadline = now, deadline
	h.expiry = time.AfterFunc(deadline.Sub(now), h.checkDeadline)
	if !m.fixed && o.renewAt.IsZero() {
		c.renewAt(o, sent.Add(c.renewInterval()))
	}
	return nil
}

// checkDeadline ends the hold if its time is up.
func (h *Hold) checkDeadline() {
	c := h.mutex.client
	c.mu.Lock()
	defer c.mu.Unlock()
	c.postLost(h.expire())
}

func (h *Hold) event(err error) Event {
	name := h.mutex.Name()
	return Event{Name: name, Owner: h.Owner(), Token: h.Token(), Elapsed: time.Since(h.since), Err: named(name, err)}
}

// The methods below need Client.mu.

func (h *Hold) granted() bool { return !h.since.IsZero() }

func (h *Hold) renewed() bool { return h.granted() && !h.mutex.fixed }

// expire ends the hold if its time is up, and returns that loss.
func (h *Hold) expire() []Event {
	if !h.granted() || h.cause != nil || time.Now().Before(h.deadline) {
		return nil
	}
	h.end(errExpired)
	return []Event{h.event(errExpired)}
}

// extend moves the deadline, unless it has passed: a hold that may have lapsed stays ended.
func (h *Hold) extend(until time.Time) {
	if now := time.Now(); now.Before(h.deadline) && until.After(h.deadline) {
		h.deadline = until
		h.expiry.Reset(until.Sub(now))
	}
}

func (h *Hold) end(cause error) {
	if h.cause != nil {
		return
	}
	h.cause = cause
	if h.granted() {
		h.expiry.Stop()
		if now := time.Now(); now.Before(h.deadline) {
			h.deadline = now
		}
	}
	h.owner.remove(h)
	h.cancel(cause)
}
