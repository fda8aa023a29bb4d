// Package kernel is the deterministic scheduler and network of a run.
//
// One goroutine, inside a synctest bubble, performs one event, waits until every other goroutine
// is blocked, and only then looks at what they asked for, in an order that does not depend on
// how they raced. Servers are passive: their code runs in events.
//
// Unless its comment says that it is for client goroutines, a function of this package may be
// called only from an event, from a [Session] or [Server] method, or inside [Kernel.Locked].
package kernel

import (
	"cmp"
	"container/heap"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/locksim/locksim/internal/dice"
)

const maxSteps = 50_000_000

// Kernel is the clock, the network and the record of one run.
type Kernel struct {
	Dice dice.Dice
	Record
	network
	injector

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
func New(seed uint64, trace bool, progress *atomic.Int64) *Kernel {
	k := &Kernel{
		Dice: dice.Dice(seed).For("run"), start: time.Now(), progress: progress,
		poke: make(chan struct{}, 1), over: make(chan struct{}),
	}
	k.Record = newRecord(&k.now, trace)
	return k
}

// Now is the time since the run began.
func (k *Kernel) Now() time.Duration { return k.now }

// Start is the true time at which the run began.
func (k *Kernel) Start() time.Time { return k.start }

// Locked lets a client goroutine use the kernel. Unless that goroutine was the only
// one woken in this step, f must not do anything whose order matters: use Post for that.
func (k *Kernel) Locked(f func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.now = time.Since(k.start)
	f()
	k.nudge()
}

// Peek lets a client goroutine read what events have written, without waking the scheduler.
func (k *Kernel) Peek(f func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	f()
}

func (k *Kernel) nudge() {
	select {
	case k.poke <- struct{}{}:
	default:
	}
}

// Go starts a client goroutine.
func (k *Kernel) Go(f func()) {
	k.Woke()
	go f()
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

// Unmodelled ends the run rather than invent an answer to a request.
func (k *Kernel) Unmodelled(request string) {
	k.Stop(fmt.Errorf("the simulated server does not model %q", request))
}

// Run performs first, and then events until Stop. Afterwards all I/O fails, and nothing waits for the scheduler.
func (k *Kernel) Run(first func()) error {
	alarm := time.NewTimer(time.Hour)
	defer alarm.Stop()
	k.mu.Lock()
	defer k.mu.Unlock()
	defer close(k.over)
	first()
	for steps := 0; !k.stopped; steps++ {
		if k.progress.Add(1) < 0 {
			// The watchdog gave up on this run, and others have begun. Waiting for a mutex stops its clock for good.
			k.mu.Lock() //nolint:staticcheck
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
	k.mu.Unlock()
	select {
	case <-alarm.C:
	case <-k.poke:
	}
	k.mu.Lock()
	k.awake = true // a client's timer may have fired at this very instant
}

// settle waits for the client goroutines to block, and takes up what they posted.
func (k *Kernel) settle() {
	k.mu.Unlock()
	synctest.Wait()
	k.mu.Lock()
	k.awake = false
	k.now = time.Since(k.start)
	select {
	case <-k.poke:
	default:
	}
	if len(k.posts) > 1 {
		slices.SortStableFunc(k.posts, comparePosts)
	}
	for i := 0; i < len(k.posts) && !k.stopped; i++ {
		k.posts[i].run()
	}
	clear(k.posts)
	k.posts = k.posts[:0]
}

// Order ranks the things that one host's goroutines ask for in a single step. Equal ones must be interchangeable.
type Order struct {
	Rank int
	ID   int64
	Text func() string // asked for only to break a tie
	age  uint64
}

// ThenByAge breaks a tie of texts by the number of the calling goroutine, so that goroutines
// that were started in a loop, and ask for the same thing, go in the order of the loop.
func (o Order) ThenByAge() Order {
	o.age = GoroutineNumber()
	return o
}

// GoroutineNumber identifies the calling goroutine. It walks the whole stack, so it is slow.
func GoroutineNumber() (number uint64) {
	var header [32]byte
	_, _ = fmt.Sscanf(string(header[:runtime.Stack(header[:], false)]), "goroutine %d", &number)
	return number
}

// The ranks of an Order.
const (
	RankRecord = iota
	RankWrite
	RankClose
	RankDeadline
	RankCommand
	RankThread
)

type post struct {
	host  *Host
	order Order
	run   func()
}

func comparePosts(a, b post) int {
	c := cmp.Or(cmp.Compare(a.host.id, b.host.id), cmp.Compare(a.order.Rank, b.order.Rank), cmp.Compare(a.order.ID, b.order.ID))
	if c != 0 || a.order.Text == nil || b.order.Text == nil {
		return c
	}
	return cmp.Or(cmp.Compare(a.order.Text(), b.order.Text()), cmp.Compare(a.order.age, b.order.age))
}

// Post has f run once every client goroutine is blocked, in a fixed order among others. It is for client goroutines.
func (h *Host) Post(order Order, f func()) {
	h.k.mu.Lock()
	defer h.k.mu.Unlock()
	h.Defer(order, f)
}

// Defer is Post for code that a client goroutine runs with the kernel locked: Server.Accept and Session.Inline.
func (h *Host) Defer(order Order, f func()) {
	if !h.k.stopped {
		h.k.posts = append(h.k.posts, post{h, order, f})
		h.k.nudge()
	}
}
