package model

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"
	"time"
)

// forever is later than any event, and leaves room to add a lease to it.
const forever = time.Duration(math.MaxInt64 / 2)

// span is a closed interval of time.
type span struct{ from, to time.Duration }

func instant(t time.Duration) span { return span{t, t} }

func (s span) bounds() span          { return s }
func (s span) length() time.Duration { return s.to - s.from }
func (s span) meets(o span) bool     { return s.from <= o.to && o.from <= s.to }
func (s span) covers(o span) bool    { return s.from <= o.from && o.to <= s.to }
func (s span) clip(o span) span      { return span{max(s.from, o.from), min(s.to, o.to)} }

func compareSpans(a, b span) int {
	return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to))
}

// union sorts spans and joins those that meet. It reuses their storage.
func union(spans []span) []span {
	slices.SortFunc(spans, compareSpans)
	joined := spans[:0]
	for _, s := range spans {
		if last := len(joined) - 1; last >= 0 && s.from <= joined[last].to {
			joined[last].to = max(joined[last].to, s.to)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// meeting returns the part of a union that meets s.
func meeting(joined []span, s span) []span {
	joined = joined[sort.Search(len(joined), func(i int) bool { return joined[i].to >= s.from }):]
	return joined[:sort.Search(len(joined), func(i int) bool { return joined[i].from > s.to })]
}

// without yields what is left of s outside a union. An instant survives only if no cut meets it.
func (s span) without(cuts []span) iter.Seq[span] {
	return func(yield func(span) bool) {
		cuts := meeting(cuts, s)
		if len(cuts) == 0 {
			yield(s)
			return
		}
		from := s.from
		for _, cut := range cuts {
			if from < cut.from && !yield(span{from, cut.from}) {
				return
			}
			from = cut.to
		}
		if from < s.to {
			yield(span{from, s.to})
		}
	}
}

// lengthWithout returns how much of s lies outside a union.
func (s span) lengthWithout(cuts []span) (length time.Duration) {
	for part := range s.without(cuts) {
		length += max(part.length(), 0)
	}
	return length
}

// atLeast returns the times that n or more of the spans cover.
func atLeast(n int, spans []span) []span {
	if n <= 1 {
		return union(spans)
	}
	ends := make([]time.Duration, len(spans))
	for i, s := range spans {
		ends[i] = s.to
	}
	slices.Sort(ends)
	slices.SortFunc(spans, compareSpans)
	// Once i+1 spans have begun, n of them are open until i+2-n have ended.
	var covered []span
	for i := n - 1; i < len(spans); i++ {
		if s := (span{spans[i].from, ends[i+1-n]}); s.from <= s.to {
			covered = append(covered, s)
		}
	}
	return union(covered)
}

// timeline finds the items that meet a span. Items are added in the order in which they begin.
type timeline[T interface{ bounds() span }] struct {
	items []T
	reach []time.Duration // reach[i] is the latest end among items[:i+1]
}

// during yields the items that meet s. Their ends must not change after the first call.
func (t *timeline[T]) during(s span) iter.Seq[T] {
	return func(yield func(T) bool) {
		if t == nil {
			return
		}
		for i := len(t.reach); i < len(t.items); i++ {
			end := t.items[i].bounds().to
			if i > 0 {
				end = max(end, t.reach[i-1])
			}
			t.reach = append(t.reach, end)
		}
		first, _ := slices.BinarySearch(t.reach, s.from)
		for _, item := range t.items[first:] {
			b := item.bounds()
			if b.from > s.to || b.to >= s.from && !yield(item) {
				return
			}
		}
	}
}
