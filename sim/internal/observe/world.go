// Package observe knows what a run's traffic is for. It keeps the record, marks requests with the lock calls
// behind them, counts moments, and aims and applies the faults of a plan. Back ends report to it.
//
// The kernel's rule on who may call what holds here too.
package observe

import (
	"fmt"

	"github.com/locksim/locksim/sim/internal/kernel"
)

// World is a kernel, with the record and the faults of its run.
type World struct {
	*kernel.Kernel
	Record
	injector
	switcher

	hosts    []*Host // by kernel.Host.ID
	silences []*silence
	requests int64
	surveyor *surveyor
}

// New watches a kernel that has no hosts yet. With trace, messages go into the history.
func New(k *kernel.Kernel, trace bool) *World {
	w := &World{Kernel: k, Record: newRecord(k, trace)}
	k.Severed = func(from, to *kernel.Host) bool { return w.silenceBetween(w.HostOf(from), w.HostOf(to)) != nil }
	return w
}

// Visitor returns the client whose goroutine has locked the kernel. It is nil on the stock runtime.
func (w *World) Visitor() *Host {
	if h := w.Kernel.Visitor(); h != nil {
		return w.HostOf(h)
	}
	return nil
}

// HostOf returns the part that a kernel's host has in the run.
func (w *World) HostOf(h *kernel.Host) *Host { return w.hosts[h.ID()] }

// Unmodelled ends the run rather than invent an answer to a request.
func (w *World) Unmodelled(request string) {
	w.Stop(fmt.Errorf("the simulated server does not model %q", request))
}

func without[T comparable](list []T, item T) []T {
	for i, x := range list {
		if x == item {
			return append(list[:i], list[i+1:]...)
		}
	}
	return list
}
