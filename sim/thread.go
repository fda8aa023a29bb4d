package sim

import (
	"context"
	"fmt"
	"time"

	"github.com/locksim/locksim/internal/dice"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
)

// Thread is one goroutine of a process. Its methods are for that goroutine only.
type Thread struct {
	process  *Process
	index    int
	progress *progress
	ctx      context.Context
	round    int
	dice     dice.Dice
	holding  int
	wokenAt  time.Time
}

type threadKey struct{}

func (p *Process) newThread(index int) *Thread {
	t := &Thread{process: p, index: index, progress: &p.run.threads[p.Index()-1][index-1]}
	t.ctx = context.WithValue(p.ctx, threadKey{}, t)
	return t
}

// Context is the context for the thread's work. On the stock runtime, calls to a [Service] need it, or one derived from it.
func (t *Thread) Context() context.Context { return t.ctx }

// Index numbers the thread from 1 within its process.
func (t *Thread) Index() int { return t.index }

// Round counts the thread's rounds from 0. After faults, a few more follow the scenario's Rounds.
func (t *Thread) Round() int { return t.round }

// IntN returns the seed's next choice for this round, from 0 to n-1.
func (t *Thread) IntN(n int) int { return t.dice.Intn(n) }

// Work passes the time of a critical section: up to the scenario's Hold, or until ctx ends.
func (t *Thread) Work(ctx context.Context) error {
	return t.Sleep(ctx, t.dice.Between(0, t.process.run.scenario.Hold))
}

// Sleep passes d, or less if ctx ends. Unlike time.Sleep on the stock runtime, it does not return while the process is paused.
func (t *Thread) Sleep(ctx context.Context, d time.Duration) error {
	r := t.process.run
	r.k.Locked(func() { r.expectProgress(r.k.Now() + d) })
	if !t.process.host.Sleep(ctx, t.order(), d) {
		return context.Canceled
	}
	t.wokenAt = time.Now()
	return ctx.Err()
}

func (t *Thread) order() kernel.Order {
	return kernel.Order{Rank: kernel.RankThread, ID: int64(t.index)}
}

// step runs f with the kernel, in a step that is the thread's own. It reports false once the run is over.
func (t *Thread) step(f func(k *observe.World)) (live bool) {
	k, host := t.process.run.k, t.process.host
	for due := time.Now().Equal(t.wokenAt); ; due = false {
		if !due {
			if !host.Yield(t.order()) {
				return false
			}
			t.wokenAt = time.Now()
		}
		stopped := false
		k.Locked(func() {
			// A goroutine that holds a mutex runs on in a process that has stopped.
			if live, stopped = !k.Stopped(), k.Seeded() && host.Frozen(); live && !stopped {
				f(k)
			}
		})
		if !live || !stopped {
			return live
		}
	}
}

// stepAfter is step for an f that needs what look finds out from the lock. On the seeded runtime the lock's code
// must run in its own process, where it can be paused. What it said before a pause is stale, so it is asked again.
func (t *Thread) stepAfter(look func(), f func(k *observe.World)) (live bool) {
	k, host := t.process.run.k, t.process.host
	if !k.Seeded() {
		return t.step(func(k *observe.World) { look(); f(k) })
	}
	for fresh, pauses := false, 0; !fresh; {
		if !t.step(func(*observe.World) { pauses = host.Freezes() }) {
			return false
		}
		look()
		k.Locked(func() {
			if fresh = !k.Stopped() && !host.Dead() && host.Freezes() == pauses; fresh {
				f(k)
			}
		})
	}
	return true
}

func (t *Thread) main(handler Handler) {
	r := t.process.run
	defer r.catchPanic()
	r.k.Locked(func() { t.round = t.progress.done })
	for first := true; t.round < r.quota(t.index); t.round, first = t.round+1, false {
		t.dice = r.k.Dice.For("round", t.process.Index(), t.index, t.round)
		if t.round >= r.scenario.Rounds && !t.awaitCalm() {
			return
		}
		// Everyone starts at once, and again when the calm begins, so that there is contention.
		pause := t.dice.Between(0, r.scenario.Think)
		if first || t.round == r.scenario.Rounds {
			pause %= time.Millisecond
		}
		if t.Sleep(t.ctx, pause) != nil {
			return
		}
		var began time.Duration
		r.k.Locked(func() { began = r.k.Now() })
		err := handler(t)
		failure := fmt.Sprint(err) // the user's code, so not with the kernel locked
		if t.holding > 0 {
			r.fail("a handler returned without unlocking")
		}
		if !t.step(func(*observe.World) {
			if err == nil {
				r.work++
			} else {
				r.lastError = failure
			}
			if err == nil && t.round >= r.scenario.Rounds {
				r.calmWork++
			}
			r.longestRound = max(r.longestRound, r.k.Now()-began)
			r.roundDone(t)
		}) {
			return
		}
	}
}

func (t *Thread) awaitCalm() bool {
	r, host := t.process.run, t.process.host
	return host.Await(t.ctx, t.order(), func(wake func()) {
		if r.calm {
			host.After(0, wake)
		} else {
			r.onCalm = append(r.onCalm, func() { host.After(0, wake) })
		}
	})
}
