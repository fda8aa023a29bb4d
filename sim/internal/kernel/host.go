package kernel

import (
	"context"
	"time"
)

// Role is what a host is for.
type Role int

// The roles.
const (
	Client  Role = iota
	Node         // one of the lock's servers
	Service      // a database, a gateway or another fake
)

// Host is one process on the network.
type Host struct {
	Name  string
	Role  Role
	Index int // from 1 among its role; a crashed client's successor has the same
	Addr  string
	// Calls are a client's lock calls that have not returned.
	Calls []*Call
	// OnHeard, if set, is called when the client has heard that one of its records is gone.
	OnHeard func()

	k           *Kernel
	id          int
	server      Server
	conns       []*Conn
	pauses      []*Strike
	held        []*Timer
	dead        bool
	wakes       int
	frozenSince time.Duration
}

// AddHost adds a client or a service.
func (k *Kernel) AddHost(name string, role Role, index int) *Host {
	h := &Host{Name: name, Role: role, Index: index, k: k, id: len(k.hosts)}
	k.hosts = append(k.hosts, h)
	for _, tell := range k.onNewHost {
		tell(h)
	}
	return h
}

// Hosts returns the living hosts that have a role.
func (k *Kernel) Hosts(role Role) []*Host {
	var hosts []*Host
	for _, h := range k.hosts {
		if h.Role == role && !h.dead {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

// Frozen reports whether the host is paused, stalled or dead.
func (h *Host) Frozen() bool { return len(h.pauses) > 0 || h.dead }

// Dead reports whether the host is a client that crashed.
func (h *Host) Dead() bool { return h.dead }

func (h *Host) freeze(s *Strike) {
	if !h.Frozen() {
		h.frozenSince = h.k.now
	}
	h.pauses = append(h.pauses, s)
}

func (h *Host) thaw(s *Strike) {
	h.pauses = without(h.pauses, s)
	if h.Frozen() {
		return
	}
	h.k.retryBlocked()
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
	return h.Await(ctx, order, func(wake func()) {
		// Goroutines woken at distinct instants set timers that never tie.
		h.wakes++
		h.After(d+time.Duration(1+(h.id*101+h.wakes*7)%997), wake)
	})
}

// Gate is Yield with no time passing, for a goroutine that is about to do I/O. It runs then just before waking it.
func (h *Host) Gate(order Order, then func()) bool {
	return h.Await(context.Background(), order, func(wake func()) {
		h.After(0, func() { then(); wake() })
	})
}

// Await blocks a client goroutine, and posts begin, which must arrange for an event of this host to call wake.
// If ctx ends first, Await yields instead. It reports false once the run is over.
func (h *Host) Await(ctx context.Context, order Order, begin func(wake func())) bool {
	woken := make(chan struct{})
	h.Post(order, func() {
		begin(func() {
			h.k.Woke()
			close(woken)
		})
	})
	select {
	case <-woken:
		return true
	case <-ctx.Done():
		return h.Yield(order)
	case <-h.k.over:
		time.Sleep(afterlifeLag)
		return false
	}
}

// afterlifeLag makes a retry loop pass time once the run is over, where it would spin.
const afterlifeLag = 100 * time.Millisecond

// Op is what a Call is for.
type Op int

// The kinds of call.
const (
	Acquire Op = iota + 1
	Release
	StoreRead
	StoreWrite
	Query // or anything else that takes and frees nothing of its own
	Force // a forced unlock
)

// Call marks the requests that one call of a workload causes. It travels in the context.
type Call struct {
	Op     Op
	Client *Host
	Thread int
	Name   string // of the lock
	Hold   int64  // the lock call itself, or the hold that it acts for
	Root   int64  // the outermost hold that Hold re-enters, or Hold
	Done   bool   // it has returned
	// Node is the server that last answered it.
	Node string
	// Answered, if set, sees each reply as the server sends it.
	Answered func(node string, reply []byte)
}

type callKey struct{}

// WithCall marks the requests made with the returned context.
func WithCall(ctx context.Context, c *Call) context.Context {
	return context.WithValue(ctx, callKey{}, c)
}

// CallOf returns the mark in ctx, or nil. It is for client goroutines.
func CallOf(ctx context.Context) *Call {
	c, _ := ctx.Value(callKey{}).(*Call)
	return c
}

func without[T comparable](list []T, item T) []T {
	for i, x := range list {
		if x == item {
			return append(list[:i], list[i+1:]...)
		}
	}
	return list
}
