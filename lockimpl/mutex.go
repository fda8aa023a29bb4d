package lockimpl

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

// Mutex is a named lock. It holds no state of its own: make one for each use, or share one between goroutines.
type Mutex struct {
	leasing
	client  *Client
	keys    keys
	fair    bool
	invalid error // what was wrong with its name, its options or its client
}

// Mutex returns the lock with that name, which is also its key in Redis. When it is released, any waiter may get it.
func (c *Client) Mutex(name string, opts ...MutexOption) *Mutex {
	m := &Mutex{client: c, keys: keysFor(name, c.id), leasing: leasing{lease: c.lease}}
	for _, opt := range opts {
		opt(&m.leasing)
	}
	m.invalid = errors.Join(c.invalid, validateName(name, c.cluster != nil))
	if m.fixed {
		m.invalid = errors.Join(m.invalid, validateLease("WithFixedLease", m.lease))
	}
	return m
}

// FairMutex is like [Client.Mutex], but waiters get the lock in the order in which they asked.
// Use one kind for a name: the two exclude each other, but do not wake each other or share a queue.
func (c *Client) FairMutex(name string, opts ...MutexOption) *Mutex {
	m := c.Mutex(name, opts...)
	m.fair = true
	return m
}

// Name returns the lock's name.
func (m *Mutex) Name() string { return m.keys.lock }

const forever = time.Duration(math.MaxInt64)

// Lock waits for the lock until ctx ends. The error then matches ctx's, and [ErrBusy] if someone else had the lock.
// It rides out failures of Redis for up to a lease.
//
// If ctx comes from a live hold of this lock, Lock re-enters. The new hold's context keeps ctx's values,
// but not its deadline or cancellation.
func (m *Mutex) Lock(ctx context.Context) (*Hold, error) {
	return m.TryLockFor(ctx, forever)
}

// TryLock is like [Mutex.Lock], but returns [ErrBusy] instead of waiting. It never jumps a fair queue.
func (m *Mutex) TryLock(ctx context.Context) (*Hold, error) {
	return m.TryLockFor(ctx, 0)
}

// TryLockFor is like [Mutex.Lock], but returns [ErrBusy] after waiting that long. It always tries once.
func (m *Mutex) TryLockFor(ctx context.Context, wait time.Duration) (*Hold, error) {
	c := m.client
	a := acquisition{mutex: m, start: time.Now(), wait: max(wait, 0)}
	hold, err := a.run(ctx)
	if err != nil && !errors.Is(err, ErrLost) {
		if lost := m.lossIn(ctx); lost != nil {
			err = fmt.Errorf("%w (%w)", err, lost)
		}
	}
	event := Event{Name: m.Name(), Elapsed: time.Since(a.start), Err: named(m.Name(), err)}
	if hold != nil {
		event.Owner, event.Token = hold.Owner(), hold.Token()
	}
	returned := false
	defer func() {
		if hold != nil && !returned { // a hook panicked, so nobody else can unlock it
			_, losses, _ := hold.unlock(ctx)
			c.postLost(losses)
		}
	}()
	c.reportLost(a.losses)
	c.report(c.hooks.OnAcquire, "lock acquire", event)
	returned = true
	return hold, event.Err
}

// Do runs fn under the lock, and unlocks even if fn panics. fn's context ends when ctx does or the hold is lost.
// Do returns fn's error joined with Unlock's, so it reports [ErrLost] even if fn returned nil.
func (m *Mutex) Do(ctx context.Context, fn func(ctx context.Context, token int64) error) (err error) {
	hold, err := m.Lock(ctx)
	if err != nil {
		return err
	}
	defer func() {
		if unlockErr := hold.Unlock(ctx); unlockErr != nil {
			err = errors.Join(err, unlockErr)
		}
	}()
	work, stop := newDoContext(ctx, hold.Context())
	defer stop()
	return fn(work, hold.Token())
}

// enter admits a call. On success the caller owes a running.Done.
func (m *Mutex) enter(ctx context.Context) error {
	if m.invalid != nil {
		return m.invalid
	}
	if err := ended(ctx); err != nil {
		return err
	}
	return m.client.enter()
}
