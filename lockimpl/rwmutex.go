package lockimpl

import (
	"context"
	"time"
)

// RWMutex is a named lock that any number of readers, or one writer, may hold. Callers are served in the order
// in which they asked, so neither side starves. Like a [Mutex], it holds no state of its own.
//
// Both sides re-enter. To downgrade, call RLock with a write hold's context, and then unlock the write hold.
// Asking to write with a context that has only read holds is [ErrUpgrade].
type RWMutex struct{ reader, writer *Mutex }

// RWMutex returns the read-write lock with that name.
func (c *Client) RWMutex(name string, opts ...MutexOption) *RWMutex {
	return &RWMutex{c.newMutex(name, readWrite{}, opts), c.newMutex(name, readWrite{writes: true}, opts)}
}

// Lock is [Mutex.Lock] for writing.
func (rw *RWMutex) Lock(ctx context.Context) (*Hold, error) { return rw.writer.Lock(ctx) }

// TryLock is [Mutex.TryLock] for writing.
func (rw *RWMutex) TryLock(ctx context.Context) (*Hold, error) { return rw.writer.TryLock(ctx) }

// TryLockFor is [Mutex.TryLockFor] for writing.
func (rw *RWMutex) TryLockFor(ctx context.Context, wait time.Duration) (*Hold, error) {
	return rw.writer.TryLockFor(ctx, wait)
}

// Do is [Mutex.Do] for writing.
func (rw *RWMutex) Do(ctx context.Context, fn func(ctx context.Context, token int64) error) error {
	return rw.writer.Do(ctx, fn)
}

// RLock is [Mutex.Lock] for reading. Each reader has its own lease and its own token.
func (rw *RWMutex) RLock(ctx context.Context) (*Hold, error) { return rw.reader.Lock(ctx) }

// TryRLock is [Mutex.TryLock] for reading. It is [ErrBusy] while a writer waits.
func (rw *RWMutex) TryRLock(ctx context.Context) (*Hold, error) { return rw.reader.TryLock(ctx) }

// TryRLockFor is [Mutex.TryLockFor] for reading.
func (rw *RWMutex) TryRLockFor(ctx context.Context, wait time.Duration) (*Hold, error) {
	return rw.reader.TryLockFor(ctx, wait)
}

// RDo is [Mutex.Do] for reading.
func (rw *RWMutex) RDo(ctx context.Context, fn func(ctx context.Context, token int64) error) error {
	return rw.reader.Do(ctx, fn)
}

// readWrite is the protocol of one side of an [RWMutex].
type readWrite struct{ writes bool }

// entry is how an owner stands in the queue.
func (p readWrite) entry(owner string) string {
	if p.writes {
		return owner + " all"
	}
	return owner + " 1"
}

func (p readWrite) acquire(m *Mutex, q question) request {
	return q.request(m, rwAcquireScript, p.keys(m, q.owner), p.args(m, q.queueTimeout(m.client), p.entry(q.owner))...)
}

func (p readWrite) release(m *Mutex, r resignation) request {
	return r.request(m, rwReleaseScript, p.keys(m, r.owner), p.args(m, p.entry(r.owner))...)
}

// These scripts read other readers' leases, which they cannot name. While the slot moves, one that is on the other
// node would pass for over. So they name a key that never exists, and Redis has them wait until the move is done.
func (readWrite) keys(m *Mutex, owner string) []string {
	return m.keys.withQueue(m.keys.readLease(owner), m.keys.step("nobody"))
}

// args ends with what lua/rw.lua reads.
func (p readWrite) args(m *Mutex, first ...any) []any {
	return append(first, m.keys.tag, p.redissonChannel(m, ""), m.keys.channel, m.client.cluster != nil)
}

func (p readWrite) reenters(outer *owner) (bool, error) {
	if _, same := outer.mutex.protocol.(readWrite); !same {
		return false, nil
	}
	if _, writes := countSides(outer); p.writes && writes == 0 {
		return false, ErrUpgrade
	}
	return true, nil
}

func countSides(o *owner) (reads, writes int) {
	for _, h := range o.holds {
		if h.mutex.protocol == (readWrite{writes: true}) {
			writes++
		}
	}
	return len(o.holds) - writes, writes
}

func (p readWrite) recount(o *owner, lease time.Duration) request {
	reads, writes := countSides(o)
	return o.step(rwRecountScript, lease, p.keys(o.mutex, o.id), p.args(o.mutex, reads, writes)...)
}

// A renewal names only keys that exist, so that it runs while their slot moves.
func (p readWrite) renewal(o *owner, lease time.Duration) (request, bool) {
	k := &o.mutex.keys
	r := request{script: rwRenewScript, acked: true, keys: []string{k.lock}, args: []any{o.id, lease.Milliseconds(), k.tag}}
	switch reads, _ := countSides(o); {
	case reads > 0 && p.writes:
		return p.recount(o, lease), true // a write hold that has lapsed, or whose release Redis lost, must not be kept alive
	case reads > 0:
		r.keys = append(r.keys, k.readLease(o.id))
	}
	return r, true
}

func (readWrite) queues() bool { return true }

func (readWrite) redissonChannel(m *Mutex, _ string) string { return "redisson_rwlock:" + m.keys.tag }
