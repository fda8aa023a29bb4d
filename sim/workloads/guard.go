package workloads

import (
	"context"
	"time"

	"github.com/locksim/locksim/sim"
)

// section is the work done under a lock.
type section func(h *sim.Held) error

// guard runs work under the named lock, in one of the ways that callers use a lock, picked by the seed.
// A caller whose impatient attempt fails then waits its turn, so without faults the work gets done.
func guard(t *sim.Thread, s sim.Scenario, name string, work section) error {
	ctx, request := t.Context(), sim.Request{Name: name}
	patience := patience(t, s)
	switch t.IntN(10) {
	case 0:
		request.Try = true
	case 1:
		request.Wait = patience
	case 2:
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer time.AfterFunc(patience, cancel).Stop()
	case 3:
		request.Lease = (s.Lease * time.Duration(25+t.IntN(76)) / 100).Round(time.Millisecond)
	case 4, 5:
		if s.Lock.Reentrant {
			work = reentering(t, s, name, work)
		}
		return locked(ctx, t, request, work)
	default:
		return locked(ctx, t, request, work)
	}
	if locked(ctx, t, request, work) == nil {
		return nil
	}
	return locked(t.Context(), t, sim.Request{Name: name}, work)
}

// patience picks how long an impatient caller waits.
func patience(t *sim.Thread, s sim.Scenario) time.Duration {
	long := max(s.Hold*time.Duration(t.IntN(1000))/1000, time.Microsecond)
	if t.IntN(3) == 0 {
		// About as long as a request takes, to give up while it is in flight.
		return time.Duration(1+t.IntN(3000)) * time.Microsecond
	}
	return long
}

func locked(ctx context.Context, t *sim.Thread, request sim.Request, work section) error {
	h, err := t.Lock(ctx, request)
	if err != nil {
		return err
	}
	// A release that fails is judged by the checkers, and undoes no work.
	defer h.Unlock() //nolint:errcheck
	return work(h)
}

// reentering takes the lock again, as a helper function would: around the work, or briefly before it.
func reentering(t *sim.Thread, s sim.Scenario, name string, work section) section {
	return func(outer *sim.Held) error {
		request := sim.Request{Name: name, Try: t.IntN(2) == 0}
		if t.IntN(2) == 0 {
			return locked(outer.Context(), t, request, work)
		}
		if t.IntN(2) == 0 {
			request.Lease = (s.Lease / 10).Round(time.Millisecond)
		}
		if err := locked(outer.Context(), t, request, func(*sim.Held) error { return nil }); err != nil {
			return err
		}
		return work(outer)
	}
}
