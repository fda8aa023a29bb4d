package sim

import (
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
	e := model.Event{Kind: model.Deadlock, Text: text}
	if cycle[0].Host != nil {
		e.Client = cycle[0].Host.Name
	}
	k.Log(e)
	r.deadlocked, r.ended = true, k.Now()
	k.Stop(nil)
	return true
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

// mutexInWay says where a goroutine has long waited for a mutex, if one has, for the error of a run that is stuck.
func (r *Run) mutexInWay() string {
	w, found := r.k.LongestWait()
	if !found || w.Waited < r.scenario.Lease {
		return ""
	}
	text := fmt.Sprintf(". A goroutine of %s %s", hostName(w.Host), tellWait(w, "one of "+hostName(w.Blocker)))
	if w.Host != w.Blocker {
		text += ". The processes share that mutex, as real ones could not: make it in the function that you give to Run.Serve"
	}
	return text
}
