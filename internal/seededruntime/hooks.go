// Package seededruntime finds the hooks of the seeded runtime, in a program that was built with it.
// Package patch makes that runtime from the installed Go.
package seededruntime

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"runtime"
	"unsafe"
)

// Version numbers the Hooks. The simrun that makes the runtime may not be of the program's own release.
const Version = 2

// Mode is a way to lock a mutex.
type Mode = int

// The modes.
const (
	Plain  Mode = iota // of a sync.Mutex
	Write              // of a sync.RWMutex
	Shared             // of a sync.RWMutex, for reading
)

// Hooks are the seeded runtime's controls. All but the first two are for goroutines of a seeded bubble.
// Times are in nanoseconds. Process 0 is the simulator itself: it has the true time, and never loses its turn.
type Hooks interface {
	// Standard lists the top folders of the standard library, with a space on each side of each.
	Standard() string
	// SeedNextBubble makes the next synctest bubble that the caller starts a seeded one.
	SeedNextBubble(seed uint64)

	// NewProcess returns the number of a new process. Only one that mayDrift can be given a rate.
	NewProcess(mayDrift bool) int
	// ShareClock returns a new process that has the clock of another, but does not stop with it.
	ShareClock(process int) int
	// Enter moves the caller to a process. Goroutines and timers belong to the process of their maker.
	Enter(process int) (left int)
	// Reseed restarts the caller's random streams.
	Reseed(seed uint64)
	// Goroutine identifies the caller. The number differs from one run to the next.
	Goroutine() uint64

	// Stop keeps a process's goroutines from running until Resume, and its timers from firing for the pause.
	Stop(process int, pause int64)
	Resume(process int)
	// SetClock puts a process's wall clock jump ahead of its monotonic one, and has both run fast by rate parts in a million.
	SetClock(process int, jump, rate int64)

	// SetNetwork gives the run its Network. The runtime cannot name that type.
	SetNetwork(network any)

	// OnPoint has f called, as process 0, at each mutex or channel operation. The goroutine loses its turn for lag.
	// An operation on a package variable is global.
	OnPoint(f func(process int, pc uintptr, global, othersReady bool) (lag int64))
	// Mutexes visits each hold of a mutex, for which waited is negative, and then each wait for one.
	Mutexes(visit func(mutex unsafe.Pointer, mode Mode, goroutine uint64, process int, pc uintptr, waited int64, stack []uintptr))
	// Blocked visits, in no fixed order, each goroutine that waits for a channel, a sync.Cond or a mutex.
	Blocked(visit func(process int, pc uintptr, waited int64))
}

// Network stands in for the real one. Its methods are called by the goroutine that uses package net or net/http.
type Network interface {
	Dial(ctx context.Context, network, address string) (net.Conn, error)
	Listen(network, address string) (net.Listener, error)
	Lookup(name string) (netip.Addr, error)
	// InPlaceOf returns what carries a transport's requests, or nil if it may do so itself.
	InPlaceOf(t *http.Transport) http.RoundTripper
}

type provider interface {
	SeededRuntime() (version int, hooks any)
}

// Active reports whether the program was built with the seeded runtime.
func Active() bool {
	_, ok := any(new(runtime.Frames)).(provider)
	return ok
}

// Find returns the hooks, or nil on the stock runtime.
func Find() (Hooks, error) {
	p, ok := any(new(runtime.Frames)).(provider)
	if !ok {
		return nil, nil
	}
	version, found := p.SeededRuntime()
	if hooks, ok := found.(Hooks); ok && version == Version {
		return hooks, nil
	}
	return nil, fmt.Errorf("this program was built by a simrun whose seeded runtime is version %d, and its locksim needs version %d: "+
		"build it with the simrun of the same release, as in go tool simrun go test", version, Version)
}
