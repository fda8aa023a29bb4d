// Package kernel is the time, the processes and the byte network of a run.
//
// One goroutine, inside a synctest bubble, performs one event, waits until every other goroutine
// is blocked, and only then looks at what they asked for.
//
// Unless its comment says that it is for client goroutines, a function of this package may be
// called only from an event, from a [Peer] method, or inside [Kernel.Locked].
package kernel

import (
	"container/heap"
	"fmt"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/locksim/locksim/internal/dice"
	"github.com/locksim/locksim/internal/seededruntime"
)

const maxSteps = 50_000_000

// Kernel is the clock and the network of one run.
type Kernel struct {
	Dice dice.Dice
	// Severed, if set, reports whether packets from one host to another are held up. Call RetryBlocked when that ends.
	Severed func(from, to *Host) bool

	hosts     []*Host
	listeners map[string]listener
	links     map[[2]*Host]*dice.Dice
	blocked   []*Pipe
	stock
	seeded

	mu       sync.Mutex // never held while blocking
	start    time.Time
	now      time.Duration
	timers   timerHeap
	serial   uint64
	posts    []post
	poke     chan struct{}
	awake    bool // a client goroutine may be running
	stopped  bool
	over     chan struct{}
	err      error
	progress *atomic.Int64
}

// New returns a kernel for the current bubble. It adds to progress at every step, for a watchdog
// to see, and freezes if the watchdog has made that negative.
// The hooks are nil on the stock runtime.
func New(seed uint64, progress *atomic.Int64, hooks seededruntime.Hooks) *Kernel {
	return &Kernel{
		Dice: dice.Dice(seed).For("run"), start: time.Now(), progress: progress, seeded: seeded{hooks: hooks, processes: make([]*Host, 1)},
		poke: make(chan struct{}, 1), over: make(chan struct{}), listeners: map[string]listener{}, links: map[[2]*Host]*dice.Dice{},
	}
}

// Now is the time since the run began.
func (k *Kernel) Now() time.Duration { return k.now }

// Start is the true time at which the run began.
func (k *Kernel) Start() time.Time { return k.start }

// Locked lets a client goroutine use the kernel. Unless that goroutine was the only
// one woken in this step, f must not do anything whose order matters: use Post for that.
func (k *Kernel) Locked(f func()) {
	k.lock()
	defer k.unlock()
	k.now = time.Since(k.start)
	f()
	signal(k.poke)
}

// Peek lets a client goroutine read what events have written, without waking the scheduler.
func (k *Kernel) Peek(f func()) {
	k.lock()
	defer k.unlock()
	if k.Seeded() {
		k.now = time.Since(k.start)
	}
	f()
}

// signal leaves a token in a channel with room for one.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Woke tells the scheduler that this event made a client goroutine runnable.
func (k *Kernel) Woke() { k.awake = true }

// Stop ends the run after this event. The first error is kept.
func (k *Kernel) Stop(err error) {
	if !k.stopped {
		k.stopped, k.err = true, err
	}
}

// Stopped reports whether the run is over.
func (k *Kernel) Stopped() bool { return k.stopped }

// Run performs first, and then events until Stop. Afterwards all I/O fails, and nothing waits for the scheduler.
func (k *Kernel) Run(first func()) error {
	alarm := time.NewTimer(time.Hour)
	defer alarm.Stop()
	k.lock()
	defer k.unlock()
	defer close(k.over)
	defer k.resumeAll()
	first()
	for steps := 0; !k.stopped; steps++ {
		if k.progress.Add(1) < 0 {
			// The watchdog gave up on this run, and others have begun. Waiting for a mutex stops its clock for good.
			k.mu.Lock()
		}
		if steps == maxSteps {
			k.Stop(fmt.Errorf("gave up after %d events, at %v: something retries without a pause", steps, k.now))
		}
		if k.awake {
			k.settle()
			continue
		}
		next := k.timers.first()
		if next.at > k.now {
			k.sleep(alarm, next.at-k.now)
			continue
		}
		heap.Pop(&k.timers)
		next.fire()
	}
	if k.awake {
		k.settle()
	}
	return k.err
}

// sleep lets time pass, until d is up or a client's own timer has made it ask for something.
func (k *Kernel) sleep(alarm *time.Timer, d time.Duration) {
	alarm.Reset(d)
	k.unlock()
	select {
	case <-alarm.C:
	case <-k.poke:
	}
	k.lock()
	k.awake = true // a client's timer may have fired at this very instant
}

// settle waits for the client goroutines to block, and takes up what they posted.
func (k *Kernel) settle() {
	k.unlock()
	synctest.Wait()
	k.lock()
	k.awake = false
	k.now = time.Since(k.start)
	select {
	case <-k.poke:
	default:
	}
	k.sortPosts()
	for i := 0; i < len(k.posts) && !k.stopped; i++ {
		k.posts[i].run()
	}
	clear(k.posts)
	k.posts = k.posts[:0]
}

type post struct {
	host  *Host
	order Order
	run   func()
}

// Post has f run once every client goroutine is blocked, in a fixed order among others. It is for client goroutines.
func (h *Host) Post(order Order, f func()) {
	h.k.lock()
	defer h.k.unlock()
	h.Defer(order, f)
}

// Defer is Post for code that a client goroutine runs with the kernel locked: an Acceptor, and Peer.Inline.
func (h *Host) Defer(order Order, f func()) {
	if !h.k.stopped {
		h.k.posts = append(h.k.posts, post{h, order, f})
		signal(h.k.poke)
	}
}
