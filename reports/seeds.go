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
	// Timed is set if the sweep had a time limit, so that its shards may end at different seeds.
	Timed bool `json:"timed,omitempty"`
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

// without returns the seeds of s that are not in o, whose step must divide that of s.
func (s Span) without(o Span) (rest []Span) {
	if o.Last < s.First || s.Last < o.First || s.First%o.Step != o.First%o.Step {
		return []Span{s}
	}
	if s.First < o.First {
		rest = append(rest, Span{s.First, s.First + (o.First-1-s.First)/s.Step*s.Step, s.Step})
	}
	if o.Last < s.Last {
		rest = append(rest, Span{s.Last - (s.Last-o.Last-1)/s.Step*s.Step, s.Last, s.Step})
	}
	return rest
}

// absent returns the seeds from first to last that leave shard when divided by step, and are in none of the spans.
func absent(spans []Span, first, last, shard, step uint64) []Span {
	skip := (shard + step - first%step) % step
	if skip > last-first {
		return nil
	}
	first += skip
	left := []Span{{first, last - (last-first)%step, step}}
	for _, have := range spans {
		if step%have.Step != 0 || shard%have.Step != have.First%have.Step {
			continue
		}
		var rest []Span
		for _, s := range left {
			rest = append(rest, s.without(have)...)
		}
		left = rest
	}
	return left
}

// missingSeeds returns the seeds that one shard shows to be in the sweep, and that the shard they fall to lacks.
// Timed shards may end anywhere, so they owe only their first seed.
func (s *Shards) missingSeeds(spans []Span) (missing []Span) {
	var swept []Span
	for _, span := range slices.SortedFunc(slices.Values(spans), byFirst) {
		switch n := len(swept) - 1; {
		case span.Step != uint64(s.Of):
		case n >= 0 && s.sameSweep(swept[n], span):
			swept[n].Last = max(swept[n].Last, span.Last)
		default:
			swept = append(swept, span)
		}
	}
	for _, sweep := range swept {
		if s.Timed {
			sweep.Last = sweep.First + min(sweep.Last-sweep.First, sweep.Step-1)
		}
		for _, shard := range s.Have {
			missing = append(missing, absent(spans, sweep.First, sweep.Last, uint64(shard), sweep.Step)...)
		}
	}
	return missing
}

// sameSweep reports whether a span, which starts no earlier than a sweep, is part of it.
func (s *Shards) sameSweep(sweep, span Span) bool {
	if s.Timed {
		return span.First-sweep.First < span.Step
	}
	return span.First <= sweep.Last
}

// gaps returns the seeds between the lowest and the highest that did not run. Of an unfinished merge, doubts tells.
func (s Summary) gaps() (gaps []Span) {
	if len(s.Seeds) < 2 || s.Shards != nil {
		return nil
	}
	all := s.Seeds[0]
	for _, span := range s.Seeds {
		all = Span{min(all.First, span.First), max(all.Last, span.Last), max(all.Step, span.Step)}
	}
	if slices.ContainsFunc(s.Seeds, func(span Span) bool { return all.Step%span.Step != 0 }) {
		return nil // they have no short description
	}
	for shard := range all.Step {
		gaps = append(gaps, absent(s.Seeds, all.First, all.Last, shard, all.Step)...)
	}
	return gaps
}

func byFirst(a, b Span) int { return cmp.Compare(a.First, b.First) }

// describeSeeds names the lowest few of the spans.
func describeSeeds(spans []Span) string {
	const most = 5
	switch {
	case len(spans) == 0:
		return ""
	case len(spans) == 1 && spans[0].Len() == 1:
		return "seed " + spans[0].String()
	}
	var names []string
	for _, span := range slices.SortedFunc(slices.Values(spans), byFirst)[:min(len(spans), most)] {
		names = append(names, span.String())
	}
	if len(spans) > most {
		names = append(names, "and "+plural(len(spans)-most, "more range"))
	}
	return "seeds " + strings.Join(names, ", ")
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
