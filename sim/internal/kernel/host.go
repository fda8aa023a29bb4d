package kernel

import (
	"context"
	"time"
)

// Host is one process on the network.
type Host struct {
	Name string

	k           *Kernel
	id          int
	freezes     int
	frozenSince time.Duration
	everFrozen  int
	thawsAt     time.Duration
	held        []*Timer
	dead        bool
	wakes       int
	process
}

// AddHost adds a process.
func (k *Kernel) AddHost(name string) *Host {
	h := &Host{Name: name, k: k, id: len(k.hosts)}
	k.hosts = append(k.hosts, h)
	return h
}

// ID numbers the hosts from 0, in the order in which they were added.
func (h *Host) ID() int { return h.id }

// Frozen reports whether the host is stopped, for a time or for good.
func (h *Host) Frozen() bool { return h.freezes > 0 || h.dead }

// FrozenSince is when the host last stopped for a time.
func (h *Host) FrozenSince() time.Duration { return h.frozenSince }

// Freezes counts the times that the host has been stopped for a time.
func (h *Host) Freezes() int { return h.everFrozen }

// Dead reports whether the host was killed.
func (h *Host) Dead() bool { return h.dead }

// Kill stops the host for good. Its goroutines are unwound when the run is over.
func (h *Host) Kill() {
	h.dead = true
	h.stopProcess()
}

// Freeze stops the host for d, and calls over then. Freezes may overlap.
func (h *Host) Freeze(d time.Duration, over func()) {
	if !h.Frozen() {
		h.frozenSince = h.k.now
	}
	h.freezes++
	h.everFrozen++
	h.thawsAt = max(h.thawsAt, h.k.now+d)
	h.stopProcess()
	h.k.After(d, func() {
		if h.freezes--; !h.Frozen() {
			h.thaw()
		}
		over()
	})
}

func (h *Host) thaw() {
	h.resumeProcess()
	h.k.RetryBlocked()
	// Bytes that arrived in time beat the deadline for reading them.
	for i, t := range h.held {
		h.k.schedule(t, resumeLag+time.Duration(i))
	}
	h.held = nil
}

// resumeLag is how long after a pause a host's own events resume.
const resumeLag = 20 * time.Microsecond

// Yield blocks a client goroutine until the scheduler gives it a step of its own,
// which waits out any pause. It reports false once the run is over.
func (h *Host) Yield(order Order) bool {
	return h.Sleep(context.Background(), order, 0)
}

// Sleep is Yield after d, or as soon as ctx ends.
func (h *Host) Sleep(ctx context.Context, order Order, d time.Duration) bool {
	return h.Await(ctx, order, func(wake func()) { h.After(d+h.wakeOffset(), wake) })
}

// Await blocks a client goroutine, and posts begin, which must arrange for an event of this host to call wake.
// If ctx ends first, Await yields instead. It reports false once the run is over.
func (h *Host) Await(ctx context.Context, order Order, begin func(wake func())) bool {
	woken, live := h.AwaitOrLeave(ctx, order, begin)
	if !live {
		h.k.Linger()
	}
	return woken || live && h.Yield(order)
}

// AwaitOrLeave is Await that returns at once when ctx or the run ends. That is for a caller which holds a mutex
// that others want then: on the stock runtime the scheduler cannot move while they wait.
func (h *Host) AwaitOrLeave(ctx context.Context, order Order, begin func(wake func())) (woken, live bool) {
	wakes := make(chan struct{})
	h.Post(order, func() {
		begin(func() {
			h.k.Woke()
			close(wakes)
		})
	})
	select {
	case <-wakes:
		return true, true
	case <-ctx.Done():
		return false, true
	case <-h.k.over:
		return false, false
	}
}

// Linger makes a retry loop pass time once the run is over, where it would spin. It is for client goroutines.
func (*Kernel) Linger() { time.Sleep(100 * time.Millisecond) }
