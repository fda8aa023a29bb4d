package kernel

import (
	"time"

	"github.com/locksim/locksim/internal/seededruntime"
)

// On the seeded runtime a host's goroutines and timers make up a process, which stops as one.

type seeded struct {
	hooks     seededruntime.Hooks
	processes []*Host // by their numbers in the runtime; nil for those that no fault stops
	bystander int
	visitor   int // the process of the goroutine that has locked the kernel
}

// process is a host's part.
type process struct {
	number int // 0 until it has a goroutine, and on the stock runtime
	shadow int // a process with its clock, which is never stopped
	clock
}

// Seeded reports whether the run is on the seeded runtime. Any goroutine may ask.
func (k *Kernel) Seeded() bool { return k.hooks != nil }

// lock takes the caller out of its process until unlock, so that it has the true time and keeps its turn.
func (k *Kernel) lock() {
	if !k.Seeded() {
		k.mu.Lock()
		return
	}
	from := k.hooks.Enter(0)
	k.mu.Lock()
	k.visitor = from
}

func (k *Kernel) unlock() {
	from := k.visitor
	switch h := k.processes[from]; {
	case from == 0:
		k.mu.Unlock()
	case h != nil && h.Frozen() && !k.stopped:
		k.hooks.Enter(from)
		k.mu.Unlock() // and here it stops
	default:
		k.mu.Unlock()
		k.hooks.Enter(from)
	}
}

// Visitor returns the host of the client goroutine that has locked the kernel. It is nil on the stock runtime.
func (k *Kernel) Visitor() *Host { return k.processes[k.visitor] }

// SetNetwork sends what the run asks of packages net and net/http to n, on the seeded runtime.
func (k *Kernel) SetNetwork(n seededruntime.Network) {
	if k.Seeded() {
		k.hooks.SetNetwork(n)
	}
}

// Goroutine identifies the calling goroutine, which may be any. The number differs from one run to the next.
func (k *Kernel) Goroutine() uint64 {
	if k.Seeded() {
		return k.hooks.Goroutine()
	}
	return parseGoroutine()
}

// InProcess reports whether the caller is a client goroutine that has not locked the kernel. It is false on the stock runtime.
func (k *Kernel) InProcess() bool {
	if !k.Seeded() {
		return false
	}
	own := k.hooks.Enter(0)
	k.hooks.Enter(own)
	return own != 0
}

func (k *Kernel) newProcess(h *Host, mayDrift bool) int {
	k.processes = append(k.processes, h)
	return k.hooks.NewProcess(mayDrift)
}

// Start starts the host's first goroutine. Only a host that mayDrift can have the rate of its clock set.
func (h *Host) Start(mayDrift bool, main func()) {
	if k := h.k; k.Seeded() {
		h.number = k.newProcess(h, mayDrift)
		h.shadow, k.processes = k.hooks.ShareClock(h.number), append(k.processes, nil)
		from := k.hooks.Enter(h.number)
		h.born, h.rates = time.Now(), []rate{{since: k.now}}
		k.hooks.Enter(from)
		h.setRate(0)
		k.hooks.Reseed(uint64(k.Dice.For("process").For(h.Name)))
	}
	h.Go(main)
}

// Go starts a goroutine of the host's.
func (h *Host) Go(f func()) { h.k.goIn(h.number, f) }

// GoBeside starts a goroutine that has the host's clock, and that no fault stops.
func (h *Host) GoBeside(f func()) { h.k.goIn(h.shadow, f) }

func (k *Kernel) goIn(process int, f func()) {
	k.Woke()
	if process != 0 {
		defer k.hooks.Enter(k.hooks.Enter(process))
	}
	go f()
}

// Go starts a goroutine of no host's.
func (k *Kernel) Go(f func()) { k.Aside(func() { go f() }) }

// Aside calls f as code of no host, which no fault stops. So are the goroutines that it starts.
func (k *Kernel) Aside(f func()) {
	k.Woke()
	if k.Seeded() {
		if k.bystander == 0 {
			k.bystander = k.newProcess(nil, false)
		}
		defer k.hooks.Enter(k.hooks.Enter(k.bystander))
	}
	f()
}

func (h *Host) stopProcess() {
	switch {
	case h.number == 0:
	case h.dead:
		h.k.hooks.Stop(h.number, 0)
	default:
		h.k.hooks.Stop(h.number, int64(h.thawsAt-h.k.now))
	}
}

func (h *Host) resumeProcess() {
	if h.number != 0 {
		h.k.Woke()
		h.k.hooks.Resume(h.number)
	}
}

// resumeAll lets the dead unwind, once nothing that they do can count.
func (k *Kernel) resumeAll() {
	for _, h := range k.hosts {
		h.resumeProcess()
	}
}

// OnPoint has at called, with the kernel locked, wherever a host's goroutine may lose its turn.
// It loses it for the time that at returns. Call it before Run, on the seeded runtime.
func (k *Kernel) OnPoint(at func(h *Host, site *Site, othersReady bool) time.Duration) {
	standard := k.hooks.Standard()
	k.hooks.OnPoint(func(process int, pc uintptr, global, othersReady bool) int64 {
		site := siteAt(pc, standard)
		// A library's package variable is most often a cache, which takes more steps until it is warm.
		if site == nil || global && !site.Own || !k.mu.TryLock() {
			return 0
		}
		defer k.mu.Unlock()
		h := k.processes[process]
		if h == nil || k.stopped {
			return 0
		}
		return int64(at(h, site, othersReady))
	})
}

// Refresh is for a function given to OnPoint, before it uses the time or sets a timer.
func (k *Kernel) Refresh() {
	k.now = time.Since(k.start)
	signal(k.poke)
}
