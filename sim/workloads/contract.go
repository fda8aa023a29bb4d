package workloads

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

// Names are nested in this order. Only the last is ever forced open, and it guards no data.
var contractNames = []string{"contract:a", "contract:b", "contract:c", forcedName}

const forcedName = "contract:forced"

// Contract does, by seed, everything that the lock declares. It is the workload with which to test a lock.
func Contract() sim.Workload {
	return sim.Workload{
		Name: "contract", About: "use all that the lock declares: nesting, re-entry, leases, queries, closing",
		Clients: 3, Threads: 2, Rounds: 2, TestsLock: true, Start: startContract,
	}
}

func startContract(run *sim.Run) {
	db, torn := run.Database(sim.Table{}), new(tornReads)
	run.Serve(func(p *sim.Process) sim.Handler {
		return func(t *sim.Thread) error {
			c := &caller{Thread: t, scenario: p.Scenario(), able: t.Abilities(), db: db, torn: torn}
			defer c.unlockAll()
			return c.round()
		}
	})
	run.Invariant(func() error { return errors.Join(lostUpdates(run, db), torn.breaches()) })
}

// caller is one round of one thread. It is careful: it stops as soon as any of its holds ends.
type caller struct {
	*sim.Thread
	scenario sim.Scenario
	able     sim.Abilities
	db       *sim.Store
	torn     *tornReads
	holds    []hold
}

type hold struct {
	*sim.Held
	sim.Request // with the last of its names
	others      []string
	scoped      bool
}

func (c *caller) oneIn(n int) bool { return c.IntN(n) == 0 }

func (c *caller) round() error {
	if c.able.OwnPromises != nil && c.oneIn(12) {
		c.able.OwnPromises(c.Thread)
	}
	// Mostly the first name, for contention.
	name := contractNames[max(c.IntN(6)-3, 0)]
	switch scene := c.IntN(10); {
	case scene < 2:
		return guard(c.Thread, c.scenario, name, increment(c.Thread, c.db, name))
	case scene < 4 && c.able.Do != nil:
		return c.scoped(name)
	case scene < 6 && c.able.ForceUnlock != nil:
		if name = forcedName; c.oneIn(2) {
			c.act(c.Context(), model.ForceUnlock, name)
		}
	}
	if c.oneIn(4) {
		c.query(c.Context(), name)
	}
	// An impatient caller that fails waits its turn, so without faults the work gets done.
	if c.lock(c.Context(), c.request(name)) != nil {
		if err := c.lock(c.Context(), c.sharing(sim.Request{Name: name})); err != nil {
			return err
		}
	}
	return c.improvise()
}

// improvise does a few things under the holds.
func (c *caller) improvise() error {
	for range 2 + c.IntN(5) {
		if err := c.ended(); err != nil || len(c.holds) == 0 {
			return err
		}
		c.step(c.holds[c.IntN(len(c.holds))])
	}
	return c.ended()
}

func (c *caller) step(h hold) {
	switch choice := c.IntN(20); {
	case choice < 4 && c.scenario.Lock.Reentrant:
		c.reenter(h)
	case choice < 7:
		c.nest()
	case choice < 9:
		c.unlockOne()
	case choice < 11:
		c.query(h.Context(), h.Name)
	case choice < 12:
		c.contendWithSelf(h)
	case choice < 13 && c.able.ForceUnlock != nil:
		c.act(h.Context(), model.ForceUnlock, forcedName)
	case choice < 14 && c.able.Close != nil && c.oneIn(2):
		c.act(c.Context(), model.Close, "")
	case choice < 16 && h.Name != forcedName && len(c.holds) == 1:
		c.useData(h)
	case choice < 18 && c.able.Downgrades && !h.Read && !h.scoped:
		c.downgrade(h)
	default:
		c.work()
	}
}

// request picks how to ask: once, for a while or for as long as it takes, and for what lease.
func (c *caller) request(name string) sim.Request {
	r := c.sharing(sim.Request{Name: name, Lease: c.lease()})
	switch c.IntN(6) {
	case 0:
		r.Try = true
	case 1:
		r.Wait = c.patience()
	case 2:
		r.Wait = c.scenario.Lease * time.Duration(1+c.IntN(30)) / 10
	}
	return r
}

// lease is none, or a fixed one of up to twice the default.
func (c *caller) lease() time.Duration {
	if !c.oneIn(3) {
		return 0
	}
	return (c.scenario.Lease * time.Duration(10+c.IntN(191)) / 100).Round(time.Millisecond)
}

func (c *caller) patience() time.Duration { return patience(c.Thread, c.scenario) }

var errOtherWorkFailed = errors.New("other work of the caller's has failed")

// impatient returns a context that is cancelled, with a cause, after a while.
func (c *caller) impatient(parent context.Context) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	timer := time.AfterFunc(c.patience(), func() { cancel(errOtherWorkFailed) })
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}

func (c *caller) lock(ctx context.Context, r sim.Request) error {
	if c.oneIn(6) {
		var stop func()
		ctx, stop = c.impatient(ctx)
		defer stop()
	}
	h, err := c.take(ctx, r)
	if err == nil {
		c.holds = append(c.holds, h)
	}
	if c.able.QuotesCause && errors.Is(err, errOtherWorkFailed) {
		c.Wrong(fmt.Sprintf("A cancelled call for %q returned the cause of its context as its own error.", r.Name))
	}
	return err
}

// nest takes a name that comes after all that the caller holds.
func (c *caller) nest() {
	last := slices.MaxFunc(c.holds, func(a, b hold) int { return inNestingOrder(a.Name, b.Name) })
	if later := contractNames[slices.Index(contractNames, last.Name)+1:]; len(later) > 0 {
		if name := later[c.IntN(len(later))]; name != forcedName || c.able.ForceUnlock != nil {
			_ = c.lock(last.Context(), c.request(name))
		}
	}
}

// contendWithSelf asks for a name that the caller holds, as someone else. It cannot wait for long.
func (c *caller) contendWithSelf(h hold) {
	ctx := c.Context()
	if c.able.WithoutOwnership != nil && !c.oneIn(3) {
		ctx = c.WithoutOwnership(h.Context())
	}
	r := c.sharing(sim.Request{Name: h.Name, Try: c.oneIn(2)})
	if !r.Try {
		r.Wait = c.patience()
	}
	if other, err := c.Lock(ctx, r); err == nil {
		_ = other.Unlock()
	}
}

func (c *caller) query(ctx context.Context, name string) {
	switch choice := c.IntN(4); {
	case choice == 0 && c.able.IsLocked != nil:
		c.act(ctx, model.IsLocked, name)
	case choice == 1 && c.able.TTL != nil:
		c.act(ctx, model.TTL, name)
	case len(c.holds) > 0 && c.able.HoldCount != nil:
		c.act(ctx, model.HoldCount, name)
	}
}

// act leaves the answer to the checkers.
func (c *caller) act(ctx context.Context, action model.Action, name string) {
	if action != model.HoldCount && action != model.UnlockAgain {
		ctx = context.WithoutCancel(ctx)
	}
	_, _ = c.Act(ctx, action, name)
}

func (c *caller) ended() error {
	for _, h := range c.holds {
		if err := h.Context().Err(); err != nil {
			return err
		}
	}
	return nil
}

// work passes time under all the holds, now and then for many leases.
func (c *caller) work() {
	ctx, cancel := context.WithCancel(c.Context())
	defer cancel()
	for _, h := range c.holds {
		defer context.AfterFunc(h.Context(), cancel)()
	}
	stints := 1
	if c.oneIn(12) {
		stints = 4
	}
	for ; stints > 0 && c.Work(ctx) == nil; stints-- {
	}
}

// scoped improvises inside the scoped form.
func (c *caller) scoped(name string) error {
	ctx, cancel := context.WithCancelCause(c.Context())
	defer cancel(nil)
	r := c.sharing(sim.Request{Name: name, Lease: c.lease()})
	return c.Do(ctx, r, func(h *sim.Held) error {
		c.holds = append(c.holds, hold{Held: h, Request: r, scoped: true})
		defer c.unlockAll()
		if err := c.improvise(); err != nil || !c.oneIn(3) {
			return err
		}
		c.unlockAll()
		cancel(errOtherWorkFailed)
		if h.Context().Err() == nil && c.Sleep(h.Context(), time.Millisecond) == nil {
			c.Wrong(fmt.Sprintf("The work of a scoped call on %q went on after its caller's context had ended.", name))
		}
		return nil
	})
}

func (c *caller) unlockAll() {
	for len(c.holds) > 0 && c.unlockOne() {
	}
	c.holds = nil
}

// unlockOne reports whether there was a hold that is the caller's to release.
func (c *caller) unlockOne() bool {
	i := len(c.holds) - 1
	if c.able.UnlocksInAnyOrder && c.oneIn(2) {
		if other := c.IntN(len(c.holds)); !c.holds[other].scoped {
			i = other
		}
	}
	h := c.holds[i]
	if h.scoped {
		return false
	}
	c.holds = slices.Delete(c.holds, i, i+1)
	ctx := c.Context()
	if c.able.UnlocksWhenEnded && c.oneIn(3) {
		var stop func()
		ctx, stop = c.impatient(ctx)
		defer stop()
		if c.oneIn(2) {
			stop()
		}
	}
	// What a release says is judged by the checkers.
	_ = h.UnlockWith(ctx)
	if c.able.RefusesUnlockAgain && c.oneIn(5) {
		c.act(h.Context(), model.UnlockAgain, h.Name)
	}
	return true
}
