package workloads

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/locksim/locksim/sim"
)

// What the contract does with a read-write lock, a semaphore, and a lock on several names.

// sharing picks how much of the name to ask for.
func (c *caller) sharing(r sim.Request) sim.Request {
	switch lock := c.scenario.Lock; {
	case lock.ReadWrite:
		r.Read = !c.oneIn(3)
	case lock.Permits > 0 && c.oneIn(2):
		r.Permits = 1
	case lock.Permits > 0:
		r.Permits = 1 + c.IntN(lock.Permits)
	}
	return r
}

// take asks for r's name and, if the lock can, often for others with it, in any order.
func (c *caller) take(ctx context.Context, r sim.Request) (h hold, err error) {
	if h.Request = r; c.able.LockAll == nil || c.oneIn(4) {
		h.Held, err = c.Lock(ctx, r)
		return h, err
	}
	names := []string{r.Name}
	for _, name := range contractNames {
		if name != r.Name && c.mayAdd(name) && c.oneIn(2) {
			names = slices.Insert(names, c.IntN(len(names)+1), name)
		}
	}
	h.Name = slices.MaxFunc(names, inNestingOrder)
	h.others = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == h.Name })
	h.Held, err = c.LockAll(ctx, r, names...)
	return h, err
}

// mayAdd reports whether the caller can wait for a name without a deadlock of its own making.
func (c *caller) mayAdd(name string) bool {
	if name == forcedName && c.able.ForceUnlock == nil {
		return false
	}
	return !slices.ContainsFunc(c.holds, func(h hold) bool { return inNestingOrder(h.Name, name) >= 0 })
}

func inNestingOrder(a, b string) int {
	return slices.Index(contractNames, a) - slices.Index(contractNames, b)
}

// reenter asks again for a name that the caller holds. It changes sides only where the lock declares what happens then.
func (c *caller) reenter(h hold) {
	r := c.request(h.Name)
	if r.Read && !c.able.Downgrades || !r.Read && !c.able.RefusesUpgrade {
		r.Read = h.Read
	}
	_ = c.lock(h.Context(), r)
}

func (c *caller) downgrade(h hold) {
	if c.lock(h.Context(), sim.Request{Name: h.Name, Read: true, Lease: c.lease()}) == nil {
		c.holds = slices.DeleteFunc(c.holds, func(other hold) bool { return other.Held == h.Held })
		_ = h.Unlock()
		c.work()
	}
}

// useData does what the hold allows. Two that each have over half of the permits exclude each other.
func (c *caller) useData(h hold) {
	switch {
	case h.Read:
		c.readTwice(h)
	case h.Permits == 0 || 2*h.Permits > c.scenario.Lock.Permits:
		for _, name := range append(slices.Clone(h.others), h.Name) {
			if increment(c.Thread, c.db, name)(h.For(name)) != nil {
				return
			}
		}
	}
}

// readTwice expects that nobody writes under a read hold.
func (c *caller) readTwice(h hold) {
	first, err := c.db.Read(h.Held, h.Name)
	if err != nil || c.Work(h.Context()) != nil {
		return
	}
	if second, err := c.db.Read(h.Held, h.Name); err == nil && second > first && h.Context().Err() == nil {
		c.torn.add(sim.Breach{Key: h.Name, Problem: fmt.Sprintf("%s went from %d to %d under a read hold", h.Name, first, second)})
	}
}

type tornReads struct {
	mu   sync.Mutex
	seen []error
}

func (t *tornReads) add(b sim.Breach) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seen = append(t.seen, b)
}

func (t *tornReads) breaches() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return errors.Join(t.seen...)
}
