package search

import (
	"math"
	"slices"
	"time"

	"github.com/locksim/locksim/internal/survey"
	"github.com/locksim/locksim/model"
)

const never = time.Duration(math.MaxInt64)

// firstFelt returns when the run with one more fault first parts from the run without. That the fault began and ended is no difference.
func firstFelt(alone, with Run, fault int) time.Duration {
	began := never
	with.Events = slices.DeleteFunc(slices.Clone(with.Events), func(e model.Event) bool {
		if e.Fault == fault && e.Kind == model.Fault {
			began = e.At
		}
		return e.Fault == fault && (e.At == began || e.Kind == model.FaultEnd)
	})
	return firstDifference(alone, with)
}

// without returns the run with nothing in its history of a fault, so that only its effects are left.
func (r Run) without(fault int) Run {
	r.Events = slices.DeleteFunc(slices.Clone(r.Events), func(e model.Event) bool { return e.Fault == fault })
	return r
}

// firstDifference returns when two runs part, in their traffic or their history, or never if they do not before the rounds end.
func firstDifference(a, b Run) time.Duration {
	at := min(trafficParts(a, b), parting(a.Events, b.Events, func(e model.Event) time.Duration { return e.At }))
	if at >= a.Survey.End && a.Survey.End == b.Survey.End {
		return never
	}
	return min(at, a.Survey.End, b.Survey.End)
}

func trafficParts(a, b Run) time.Duration {
	return parting(a.Survey.Packets, b.Survey.Packets, func(p survey.Packet) time.Duration { return p.At })
}

// parting returns the time of the first item that only one of two lists has.
func parting[T comparable](a, b []T, timeOf func(T) time.Duration) time.Duration {
	i := 0
	for i < min(len(a), len(b)) && a[i] == b[i] {
		i++
	}
	at := never
	for _, list := range [][]T{a, b} {
		if i < len(list) {
			at = min(at, timeOf(list[i]))
		}
	}
	return at
}
