package lockimpl

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"
)

const (
	maxSize = 1_000_000
	// Each permit is an entry in Redis, so this bounds how long one script runs.
	maxPermitsPerCall = 1_000
)

// Semaphore is a named set of permits. Each is leased as a lock is, so those of a dead holder come back.
// Callers are served in the order in which they asked: none is granted permits that an earlier one waits for.
// It does not re-enter, so each call takes permits of its own. Like a [Mutex], it holds no state of its own.
type Semaphore struct {
	mutex *Mutex // without its protocol
	size  int
}

// Semaphore returns the semaphore with that name, which has from 1 to a million permits.
// While any are held, a caller that gives the name another size gets [ErrOtherSize].
// With [WithPermanentTokens], or beside Redisson, the size stays until the key with that name is deleted.
func (c *Client) Semaphore(name string, size int, opts ...MutexOption) *Semaphore {
	m := c.newMutex(name, nil, opts)
	m.keys.lock = m.keys.tag + ":timeout"
	if size < 1 || size > maxSize {
		m.invalid = errors.Join(m.invalid, fmt.Errorf("lockimpl: a semaphore's size must be from 1 to a million, not %d", size))
	}
	return &Semaphore{m, size}
}

// Acquire is [Mutex.Lock] for n permits, which it takes all at once. n is at most the size, and at most 1,000.
// [Hold.Unlock] gives them back.
func (s *Semaphore) Acquire(ctx context.Context, n int) (*Hold, error) { return s.of(n).Lock(ctx) }

// TryAcquire is [Mutex.TryLock] for n permits.
func (s *Semaphore) TryAcquire(ctx context.Context, n int) (*Hold, error) {
	return s.of(n).TryLock(ctx)
}

// TryAcquireFor is [Mutex.TryLockFor] for n permits.
func (s *Semaphore) TryAcquireFor(ctx context.Context, n int, wait time.Duration) (*Hold, error) {
	return s.of(n).TryLockFor(ctx, wait)
}

// Do is [Mutex.Do] for n permits.
func (s *Semaphore) Do(ctx context.Context, n int, fn func(ctx context.Context, token int64) error) error {
	return s.of(n).Do(ctx, fn)
}

func (s *Semaphore) of(n int) *Mutex {
	m := *s.mutex
	m.protocol = permits{size: s.size, count: n}
	if most := min(s.size, maxPermitsPerCall); m.invalid == nil && (n < 1 || n > most) {
		m.invalid = fmt.Errorf("lockimpl: a call can take from 1 to %d of this semaphore's permits, not %d", most, n)
	}
	return &m
}

// permits is the protocol of a call for some of a [Semaphore]'s permits.
type permits struct{ size, count int }

// entry is how an owner stands in the queue.
func (p permits) entry(owner string) string { return owner + " " + strconv.Itoa(p.count) }

func (p permits) acquire(m *Mutex, q question) request {
	return q.request(m, semaphoreAcquireScript, m.keys.withQueue(m.name), p.args(m, q.queueTimeout(m.client), p.entry(q.owner))...)
}

func (p permits) release(m *Mutex, r resignation) request {
	return r.request(m, semaphoreReleaseScript, m.keys.withQueue(m.name), p.args(m, p.entry(r.owner))...)
}

// args ends with what lua/semaphore.lua reads.
func (p permits) args(m *Mutex, first ...any) []any {
	return append(first, p.size, p.count, m.client.permanentTokens, p.redissonChannel(m, ""), m.keys.channel, m.client.cluster != nil)
}

func (permits) reenters(*owner) (bool, error) { return false, nil }

// An owner has one hold, so there is only its lease to set.
func (p permits) recount(o *owner, lease time.Duration) request {
	m := o.mutex
	return request{script: semaphoreRenewScript, acked: true, keys: []string{m.keys.lock, m.name, m.keys.counter}, args: []any{o.id, lease.Milliseconds(), p.count}}
}

func (p permits) renewal(o *owner, lease time.Duration) (request, bool) {
	return p.recount(o, lease), true
}

func (permits) queues() bool { return true }

func (permits) redissonChannel(m *Mutex, _ string) string { return "redisson_sc:" + m.keys.tag }
