package kernel

import (
	"math/big"
	"time"
)

const million = 1_000_000

// clock is what the kernel must know of a process's clock to turn its times into true ones.
type clock struct {
	born  time.Time // as the process read it
	jump  time.Duration
	fast  int64 // the present rate
	rates []rate
}

// rate is a stretch in which the monotonic clock ran fast by so many parts in a million.
type rate struct {
	since time.Duration // in true time
	shown time.Duration // by the clock then, since the process was born
	fast  int64
}

func scaled(d time.Duration, times, over int64) time.Duration {
	if times == over {
		return d
	}
	n := big.NewInt(int64(d))
	if n.Quo(n.Mul(n, big.NewInt(times)), big.NewInt(over)); !n.IsInt64() {
		return d
	}
	return time.Duration(n.Int64())
}

// Jump moves the host's wall clock. Its monotonic clock goes on as it was. It needs the seeded runtime.
func (h *Host) Jump(by time.Duration) {
	if h.jump += by; h.number != 0 {
		h.setRate(h.fast)
	}
}

// Drift has the host's clocks run fast by so many parts in a million, for d. It needs the seeded runtime.
func (h *Host) Drift(fast int64, d time.Duration) {
	last, now := h.rates[len(h.rates)-1], h.k.now
	shown := last.shown + now - last.since
	h.rates = append(h.rates, rate{now, shown, fast}, rate{now + d, shown + scaled(d, million+fast, million), 0})
	h.setRate(fast)
	h.k.After(d, func() { h.setRate(0) })
}

// Drifts reports whether the host's clocks run at the wrong rate.
func (h *Host) Drifts() bool { return h.fast != 0 }

func (h *Host) setRate(fast int64) {
	h.fast = fast
	h.k.hooks.SetClock(h.number, int64(h.jump), fast)
}

// When turns a time on the host's clock into the time since the run began, as far as the faults so far tell.
func (h *Host) When(t time.Time) time.Duration {
	if h.number == 0 || t.IsZero() {
		return t.Sub(h.k.start)
	}
	shown := min(max(t.Sub(h.born), -never.at), never.at)
	if t == t.Round(0) { //nolint:staticcheck // == tells whether t has a monotonic reading
		shown -= h.jump
	}
	i := len(h.rates) - 1
	for i > 0 && h.rates[i].shown > shown {
		i--
	}
	r := h.rates[i]
	return r.since + scaled(shown-r.shown, million, million+r.fast)
}
