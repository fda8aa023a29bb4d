package sim

import (
	"errors"
	"fmt"
	"strings"

	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/kernel"
)

// stackDepth is how many calls of a goroutine are told.
const stackDepth = 6

// stopIfDeadlocked ends the run, with a finding, if goroutines have waited a lease for each other's mutexes.
// The invariants are left unchecked: they may need those mutexes.
func (r *Run) stopIfDeadlocked() bool {
	k := r.k
	cycle := k.Deadlock(r.scenario.Lease)
	if cycle == nil {
		return false
	}
	text := fmt.Sprintf("%d goroutines wait for each other's mutexes.", len(cycle))
	if len(cycle) == 1 {
		text = "A goroutine waits for a mutex that it holds itself."
	}
	for i, w := range cycle {
		other := fmt.Sprintf("goroutine %d", (i+1)%len(cycle)+1)
		text += fmt.Sprintf(" Goroutine %d, of %s, %s.", i+1, hostName(w.Host), tellWait(w, other))
	}
	r.endInDeadlock(text)
	return true
}

func (r *Run) endInDeadlock(text string) {
	k := r.k
	k.Log(model.Event{Kind: model.Deadlock, Text: text})
	r.deadlocked, r.ended = true, k.Now()
	k.Stop(nil)
}

// stopStuck ends a run in which a handler does not return. That is a finding if its code is known to be blocked, and otherwise an error.
func (r *Run) stopStuck() {
	k := r.k
	text := fmt.Sprintf("%s is stuck: its handler has not returned, with no fault in effect for %v", r.laggard(), r.patience())
	for _, d := range r.databases {
		for _, wait := range d.server.Waits() {
			text += ". " + wait
		}
	}
	w, behindMutex := k.LongestWait()
	if behindMutex = behindMutex && w.Waited >= r.scenario.Lease; behindMutex {
		text += fmt.Sprintf(". A goroutine of %s %s", hostName(w.Host), tellWait(w, "one of "+hostName(w.Blocker)))
	}
	switch waits := k.LongWaits(r.scenario.Lease); {
	case behindMutex && w.Blocker != nil && w.Blocker.Dead():
		k.Stop(errors.New(text + ", which crashed. The processes share that mutex, as real ones could not: make it in the function that you give to Run.Serve"))
	case len(waits) > 0:
		r.endInDeadlock(text + ". These have waited for over a lease: " + strings.Join(waits, "; ") + ".")
	default:
		k.Stop(errors.New(text))
	}
}

func hostName(h *kernel.Host) string {
	if h == nil {
		return "the workload"
	}
	return h.Name
}

func tellWait(w kernel.Waiter, blocker string) string {
	text := "waits"
	if len(w.Stack) > 0 {
		text += " at " + strings.Join(w.Stack[:min(len(w.Stack), stackDepth)], ", called from ")
	}
	if text += ", behind " + blocker; len(w.Taken) > 0 {
		text += ", which came to that mutex at " + w.Taken[0]
	}
	return text
}
