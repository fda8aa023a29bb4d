package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Span is the seeds First, First+Step and so on, up to Last.
type Span struct {
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
	Step  uint64 `json:"step"`
}

// Shards says which parts of a sweep a summary holds, when it does not hold them all.
type Shards struct {
	Have []int `json:"have"`
	Of   int   `json:"of"`
}

// Len counts the seeds.
func (s Span) Len() uint64 { return (s.Last-s.First)/s.Step + 1 }

// String describes the seeds in words.
func (s Span) String() string {
	switch {
	case s.First == s.Last:
		return fmt.Sprint(s.First)
	case s.Step == 1:
		return fmt.Sprintf("%d to %d", s.First, s.Last)
	}
	return fmt.Sprintf("%d to %d in steps of %d", s.First, s.Last, s.Step)
}

// shared returns the lowest seed that both spans have.
func (s Span) shared(o Span) (uint64, bool) {
	if s.First < o.First {
		s, o = o, s
	}
	if s.Step == o.Step {
		return s.First, s.First <= o.Last && (s.First-o.First)%s.Step == 0
	}
	for i := range min(s.Len(), o.Step) { // after that, the remainders repeat
		if seed := s.First + i*s.Step; seed <= o.Last && (seed-o.First)%o.Step == 0 {
			return seed, true
		}
	}
	return 0, false
}

// joinSpans joins spans that continue one another. No seed may be in two of them.
func joinSpans(spans []Span) []Span {
	slices.SortFunc(spans, func(a, b Span) int {
		return cmp.Or(cmp.Compare(a.Step, b.Step), cmp.Compare(a.First%a.Step, b.First%b.Step), cmp.Compare(a.First, b.First))
	})
	var joined []Span
	for _, s := range spans {
		if n := len(joined) - 1; n >= 0 && joined[n].Step == s.Step && joined[n].Last+s.Step == s.First {
			joined[n].Last = s.Last
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// weave turns spans that fill a range between them, as shards do, into that range.
func weave(spans []Span) []Span {
	if len(spans) < 2 {
		return spans
	}
	whole, count := Span{First: spans[0].First, Step: 1}, uint64(0)
	for _, s := range spans {
		whole.First, whole.Last, count = min(whole.First, s.First), max(whole.Last, s.Last), count+s.Len()
	}
	if whole.Len() == count {
		return []Span{whole}
	}
	return spans
}

func (s *Shards) missing() []int {
	var missing []int
	for i := range s.Of {
		if _, have := slices.BinarySearch(s.Have, i); !have {
			missing = append(missing, i)
		}
	}
	return missing
}

func (s *Shards) describe(shards []int) string {
	names := make([]string, len(shards))
	for i, shard := range shards {
		names[i] = fmt.Sprintf("%d/%d", shard, s.Of)
	}
	if len(names) == 1 {
		return "shard " + names[0]
	}
	return "shards " + strings.Join(names, ", ")
}
