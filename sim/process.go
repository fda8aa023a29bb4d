package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim/internal/bubble"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
)

// Process is one client process: one instance of a service.
type Process struct {
	run    *Run
	host   *observe.Host
	ctx    context.Context
	cancel context.CancelFunc

	// The kernel's mutex guards these.
	locker  Locker
	able    Abilities
	closing bool
	timed   []*Held // live holds that end by their ValidUntil

	redisClients

	mu       sync.Mutex
	cleanups []func()
}

// Index numbers the process from 1. A crashed process's successor has the same number.
func (p *Process) Index() int { return p.host.Index }

// Scenario returns the scenario, with its defaults and the seed's choices filled in.
func (p *Process) Scenario() Scenario { return p.run.scenario }

// OnExit has f called when the run is over, the latest first.
// In a scenario with a Lock, a goroutine that is left after that violates liveness.
func (p *Process) OnExit(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cleanups = append(p.cleanups, f)
}

func (r *Run) startProcess(index int) {
	name, lives := fmt.Sprintf("client-%d", index), 1
	for _, p := range r.processes {
		if p.Index() == index {
			lives++
		}
	}
	if lives > 1 {
		name += fmt.Sprintf(".%d", lives)
	}
	p := &Process{run: r, host: r.k.AddHost(name, observe.Client, index)}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.host.OnHeard = func() {
		if len(p.timed) > 0 {
			r.k.After(time.Millisecond, func() { p.reviewValidity(r.k) })
		}
	}
	r.processes = append(r.processes, p)
	for i := range r.threads[index-1] {
		r.threads[index-1][i].waiting = false
	}
	p.host.Start(slices.ContainsFunc(r.plan, func(f faults.Fault) bool { return f.Kind == faults.Skew && f.Mode == faults.Drift }), p.main)
}

func (p *Process) main() {
	r := p.run
	defer r.catchPanic()
	if !p.host.Yield(kernel.Order{Rank: kernel.RankThread}) {
		return
	}
	if open := r.scenario.Lock.Open; open != nil {
		p.locker = open(p)
		p.able = abilitiesOf(p.locker)
	}
	handler := r.serve(p)
	for i := range r.scenario.Threads {
		go p.newThread(i + 1).main(handler)
	}
}

func (p *Process) exit() {
	p.cancel()
	p.mu.Lock()
	cleanups := p.cleanups
	p.mu.Unlock()
	go func() {
		defer p.run.catchExitPanic()
		for _, f := range slices.Backward(cleanups) {
			f()
		}
	}()
}

func (r *Run) catchPanic() {
	if cause := recover(); cause != nil {
		r.fail("%w", bubble.Panic(cause))
	}
}

// catchExitPanic is catchPanic for after the kernel has stopped, when it takes no more errors.
func (r *Run) catchExitPanic() {
	if cause := recover(); cause != nil {
		err := bubble.Panic(cause)
		r.k.Locked(func() { r.exitPanic = cmp.Or(r.exitPanic, err) })
	}
}
