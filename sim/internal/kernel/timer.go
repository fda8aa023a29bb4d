package kernel

import (
	"container/heap"
	"math"
	"time"
)

// Timer is an event that has not happened yet.
type Timer struct {
	at     time.Duration
	serial uint64
	host   *Host
	run    func()
}

// Cancel keeps the event from happening. It may be called on nil.
func (t *Timer) Cancel() {
	if t != nil {
		t.run = nil
	}
}

// Pending reports whether the event is still to come.
func (t *Timer) Pending() bool { return t != nil && t.run != nil }

// After schedules an event.
func (k *Kernel) After(d time.Duration, f func()) *Timer {
	t := &Timer{run: f}
	k.schedule(t, d)
	return t
}

// After schedules an event of the host's own: it waits while the host is paused, and dies with it.
func (h *Host) After(d time.Duration, f func()) *Timer {
	t := h.k.After(d, f)
	t.host = h
	return t
}

func (k *Kernel) schedule(t *Timer, d time.Duration) {
	k.serial++
	t.at, t.serial = k.now+max(d, 0), k.serial
	heap.Push(&k.timers, t)
}

func (t *Timer) fire() {
	if t.host != nil && t.host.Frozen() {
		t.host.held = append(t.host.held, t)
		return
	}
	run := t.run
	t.run = nil
	run()
}

type timerHeap []*Timer

var never = Timer{at: math.MaxInt64 / 4, run: func() { panic("kernel: a run with no events left did not stop") }}

// first drops cancelled timers, so that no time is spent sleeping to them.
func (h *timerHeap) first() *Timer {
	for len(*h) > 0 {
		if t := (*h)[0]; t.run != nil {
			return t
		}
		heap.Pop(h)
	}
	last := never
	heap.Push(h, &last)
	return &last
}

func (h timerHeap) Len() int      { return len(h) }
func (h timerHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h timerHeap) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].serial < h[j].serial
}
func (h *timerHeap) Push(x any) { *h = append(*h, x.(*Timer)) }
func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return t
}
