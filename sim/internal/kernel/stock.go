package kernel

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"
)

// On the stock runtime goroutines race, so the kernel sorts what they ask for, and keeps their wake-ups nanoseconds apart.
// On the seeded runtime all of this is off.

type stock struct{ dialSlots map[time.Duration]bool }

// Order ranks the things that one host's goroutines ask for in a single step. Equal ones must be interchangeable.
type Order struct {
	Rank int
	ID   int64
	Text func() string // asked for only to break a tie
	age  uint64
}

// ThenByAge breaks a tie of texts by the number of the calling goroutine, so that goroutines
// that were started in a loop, and ask for the same thing, go in the order of the loop.
func (k *Kernel) ThenByAge(o Order) Order {
	o.age = k.Goroutine()
	return o
}

// parseGoroutine identifies the calling goroutine. It walks the whole stack, so it is slow.
func parseGoroutine() (number uint64) {
	var header [32]byte
	_, _ = fmt.Sscanf(string(header[:runtime.Stack(header[:], false)]), "goroutine %d", &number)
	return number
}

// The ranks of an Order.
const (
	RankRecord = iota
	RankWrite
	RankClose
	RankDeadline
	RankCommand
	RankThread
)

func comparePosts(a, b post) int {
	c := cmp.Or(cmp.Compare(a.host.id, b.host.id), cmp.Compare(a.order.Rank, b.order.Rank), cmp.Compare(a.order.ID, b.order.ID))
	if c != 0 || a.order.Text == nil || b.order.Text == nil {
		return c
	}
	return cmp.Or(cmp.Compare(a.order.Text(), b.order.Text()), cmp.Compare(a.order.age, b.order.age))
}

func (k *Kernel) sortPosts() {
	if len(k.posts) > 1 && !k.Seeded() {
		slices.SortStableFunc(k.posts, comparePosts)
	}
}

// wakeOffset has goroutines wake at distinct instants, so that the timers which they set never tie.
func (h *Host) wakeOffset() time.Duration {
	if h.k.Seeded() {
		return 1
	}
	h.wakes++
	return time.Duration(1 + (h.id*101+h.wakes*7)%997)
}

// wakeOffset is the same for the reader of a socket.
func (s *Socket) wakeOffset() time.Duration {
	if s.Host.k.Seeded() {
		return 0
	}
	return time.Duration(1 + s.number%499)
}

// DialSlot returns an instant just after t at which no other dial ends. Slots are
// further apart than back-offs differ, so the dials that follow cannot tie either.
func (k *Kernel) DialSlot(t time.Duration) time.Duration {
	const gap = 2 * time.Microsecond
	if k.Seeded() {
		return t
	}
	if k.dialSlots == nil {
		k.dialSlots = map[time.Duration]bool{}
	}
	for t = t.Truncate(gap) + gap; k.dialSlots[t]; {
		t += gap
	}
	k.dialSlots[t] = true
	return t
}

// Gate is Yield with no time passing, for a goroutine that is about to do I/O. It runs then just before waking it.
func (h *Host) Gate(order Order, then func()) bool {
	return h.Await(context.Background(), order, func(wake func()) {
		h.After(0, func() { then(); wake() })
	})
}
