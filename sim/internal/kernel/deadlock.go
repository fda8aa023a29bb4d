package kernel

import (
	"slices"
	"sync"
	"testing/synctest"
	"time"
	"unsafe"

	"github.com/locksim/locksim/internal/seededruntime"
)

// claim is a goroutine's hold of a mutex, or its wait for one.
type claim struct {
	mutex     unsafe.Pointer
	mode      seededruntime.Mode
	goroutine uint64
	process   int
	pc        uintptr
	waited    time.Duration
	stack     []uintptr
}

func (k *Kernel) claims() (holds, waits []claim) {
	if !k.Seeded() {
		return nil, nil
	}
	k.hooks.Mutexes(func(mutex unsafe.Pointer, mode seededruntime.Mode, goroutine uint64, process int, pc uintptr, waited int64, stack []uintptr) {
		if c := (claim{mutex, mode, goroutine, process, pc, time.Duration(waited), stack}); waited < 0 {
			holds = append(holds, c)
		} else {
			waits = append(waits, c)
		}
	})
	return holds, waits
}

// Waiter is a goroutine that waits for a mutex.
type Waiter struct {
	Host  *Host    // nil if it belongs to none
	Stack []string // the innermost call first
	// Taken is where the goroutine in its way locked that mutex, or waits to.
	Taken  []string
	Waited time.Duration
	// Blocker is the host of that goroutine, or nil.
	Blocker *Host
}

func (k *Kernel) waiter(wait, blocker claim) Waiter {
	return Waiter{k.processes[wait.process], k.places(wait.stack), k.places([]uintptr{blocker.pc}), wait.waited, k.processes[blocker.process]}
}

// Deadlock returns goroutines of which each waits for the next, and the last for the first. Any goroutine
// may unlock a mutex, so only waits that have lasted atLeast count. It finds none on the stock runtime.
func (k *Kernel) Deadlock(atLeast time.Duration) []Waiter {
	holds, waits := k.claims()
	waits = slices.DeleteFunc(waits, func(w claim) bool { return w.waited < atLeast })
	var path []int
	var blockers []claim
	cleared := make([]bool, len(waits))
	var follow func(i int) []Waiter
	follow = func(i int) (cycle []Waiter) {
		if start := slices.Index(path, i); start >= 0 {
			for j := start; j < len(path); j++ {
				cycle = append(cycle, k.waiter(waits[path[j]], blockers[j]))
			}
			return cycle
		}
		// A reader also waits behind a writer that came first.
		for _, b := range slices.Concat(holds, waits[:i]) {
			w := waits[i]
			if cleared[i] || b.mutex != w.mutex || b.mode == seededruntime.Shared && w.mode == seededruntime.Shared {
				continue
			}
			if next := slices.IndexFunc(waits, func(c claim) bool { return c.goroutine == b.goroutine }); next >= 0 {
				path, blockers = append(path, i), append(blockers, b)
				if cycle = follow(next); cycle != nil {
					return cycle
				}
				path, blockers = path[:len(path)-1], blockers[:len(blockers)-1]
			}
		}
		cleared[i] = true
		return nil
	}
	for i := range waits {
		if cycle := follow(i); cycle != nil {
			return cycle
		}
	}
	return nil
}

// LongestWait returns the goroutine that has waited longest for a mutex that is held, if there is one.
func (k *Kernel) LongestWait() (Waiter, bool) {
	holds, waits := k.claims()
	for _, w := range waits {
		if i := slices.IndexFunc(holds, func(h claim) bool { return h.mutex == w.mutex }); i >= 0 {
			return k.waiter(w, holds[i]), true
		}
	}
	return Waiter{}, false
}

// LongWaits names the lines of the main module at which hosts' goroutines have been blocked for atLeast.
func (k *Kernel) LongWaits(atLeast time.Duration) (waits []string) {
	if !k.Seeded() {
		return nil
	}
	k.hooks.Blocked(func(process int, pc uintptr, waited int64) {
		h, site := k.processes[process], siteAt(pc, k.hooks.Standard())
		if h != nil && !h.dead && site != nil && site.Own && time.Duration(waited) >= atLeast {
			waits = append(waits, h.Name+" at "+k.places([]uintptr{pc})[0])
		}
	})
	slices.Sort(waits)
	return slices.Compact(waits)
}

// Abandon stops what is left of the run for good. It returns a function that unlocks the mutexes which are still held,
// as the next run needs those in package variables. Call it when the run has unwound, and the function outside the bubble.
func (k *Kernel) Abandon() (unlock func()) {
	if !k.Seeded() {
		return func() {}
	}
	synctest.Wait()
	for process := 1; process < len(k.processes); process++ {
		k.hooks.Stop(process, 0)
	}
	holds, _ := k.claims()
	return func() {
		for _, h := range holds {
			switch h.mode {
			case seededruntime.Plain:
				(*sync.Mutex)(h.mutex).Unlock()
			case seededruntime.Write:
				(*sync.RWMutex)(h.mutex).Unlock()
			default:
				(*sync.RWMutex)(h.mutex).RUnlock()
			}
		}
	}
}
