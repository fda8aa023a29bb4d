package reports

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/formats"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

var pauses = sim.Scenario{
	Lock:     sim.Lock{Name: "a lock", Open: func(*sim.Process) sim.Locker { return nil }},
	Workload: sim.Workload{Name: "a workload"}, Faults: []faults.Kind{faults.Pause},
}

func runWith(seed uint64, fired int, v model.Verdict) sim.Result {
	v.Property = model.Exclusion
	return sim.Result{
		Seed: seed, Digest: seed * 0x9e3779b97f4a7c15, Simulated: time.Duration(seed) * 1234567891,
		FaultsFired: map[faults.Kind]int{faults.Pause: fired}, Verdicts: model.Verdicts{v},
	}
}

var (
	heldRun     = model.Verdict{Status: model.Held, Exercised: true}
	idleRun     = model.Verdict{Status: model.Unknown}
	unfiredRun  = model.Verdict{Status: model.Unknown, Exercised: true}
	timedOutRun = model.Verdict{Status: model.Unknown, Exercised: true, TimedOut: true}
	limitRun    = model.Verdict{Status: model.Limit, Exercised: true, Violations: []model.Violation{{Cause: "pause"}, {Cause: "pause"}}}
	brokenRun   = model.Verdict{Status: model.Broken, Exercised: true, Violations: []model.Violation{{Cause: "unexplained"}}}
)

func TestStatusOfASweep(t *testing.T) {
	for _, c := range []struct {
		name    string
		fired   int
		runs    []model.Verdict
		want    model.Status
		first   uint64
		trusted bool
	}{
		{"no runs", 1, nil, model.Unknown, 0, true},
		{"never contended", 1, []model.Verdict{idleRun, idleRun}, model.Unknown, 0, true},
		{"a chosen fault never fired", 0, []model.Verdict{heldRun, heldRun}, model.Unknown, 0, true},
		{"an idle run spoils nothing", 1, []model.Verdict{idleRun, unfiredRun}, model.Held, 0, true},
		{"a time-out does", 1, []model.Verdict{heldRun, timedOutRun}, model.Unknown, 2, false},
		{"a limit", 1, []model.Verdict{heldRun, limitRun, limitRun}, model.Limit, 2, true},
		{"a limit hides no time-out", 1, []model.Verdict{timedOutRun, limitRun}, model.Limit, 2, false},
		{"the first seed shows the status", 1, []model.Verdict{limitRun, heldRun, brokenRun, limitRun, brokenRun}, model.Broken, 3, true},
	} {
		s := NewSummary(pauses)
		for i, v := range slices.Backward(c.runs) {
			s.Add(runWith(uint64(i+1), c.fired, v))
		}
		s.Settle()
		got, first := s.Properties[model.Exclusion], uint64(0)
		if got.FirstSeed != nil {
			first = *got.FirstSeed
		}
		if trusted := (Report{Summary: s}).Trusted(); got.Status != c.want || first != c.first || trusted != c.trusted || got.Causes["pause"] != got.Violations-got.Unexcused {
			t.Errorf("%s: got %+v, first seed %d, trusted %v", c.name, got, first, trusted)
		}
		required := Report{Summary: s, Required: []model.Property{model.Exclusion}}
		if passes := !required.Failed() && required.Trusted(); passes != (c.want == model.Held) {
			t.Errorf("%s: required, it passes: %v", c.name, passes)
		}
	}
}

// sweepOf stands for shard i of n over seeds 1 to 100.
func sweepOf(i, n int) Summary {
	s := NewSummary(pauses)
	s.Recheck = 0.1
	for seed := uint64(1); seed <= 100; seed++ {
		if int(seed)%n != i {
			continue
		}
		one, verdict := NewSummary(pauses), heldRun
		if seed%7 == 0 {
			verdict = limitRun
		}
		one.Add(runWith(seed, 1, verdict))
		one.Seeds = []Span{{seed, seed, uint64(n)}}
		if s.Samples(seed) {
			one.Rechecked = 1
		}
		s.Include(one)
	}
	if s.Rechecked += s.reportedUnsampled(); n > 1 {
		s.Shards = &Shards{Have: []int{i}, Of: n}
	}
	s.Settle()
	return s
}

func mergeThroughFiles(parts ...Summary) (Summary, error) {
	var stream []byte
	for _, part := range parts {
		stream = append(append(stream, "\uFEFF"...), encodeIndented(part)...)
	}
	read, err := ReadSummaries(bytes.NewReader(stream))
	if err != nil {
		return Summary{}, err
	}
	return Merge(read, []string{"a", "b", "c"})
}

func ExampleMerge() {
	merged, err := Merge([]Summary{sweepOf(0, 3), sweepOf(2, 3)}, []string{"0.json", "2.json"})
	fmt.Println(merged.Runs, Report{Summary: merged}.Doubts(), err)
	// Output: 66 [Partial: missing shard 1/3.] <nil>
}

func TestMergedShardsAreOneSweep(t *testing.T) {
	half, err := mergeThroughFiles(sweepOf(2, 3), sweepOf(0, 3))
	if err != nil || !half.Partial {
		t.Fatalf("partial is %v: %v", half.Partial, err)
	}
	merged, err := mergeThroughFiles(sweepOf(1, 3), half)
	if got, want := encode(merged), encode(sweepOf(0, 1)); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%v\n got %s\nwant %s", err, got, want)
	}
}

func TestMergeRefuses(t *testing.T) {
	for want, change := range map[string]func(*Summary){
		"seed 2 is counted twice: in a and in b": func(s *Summary) { *s = sweepOf(0, 1) },
		"b: it is of another scenario: its acks": func(s *Summary) { s.Scenario.Acks = 2 },
		`its hold is "1s", but a has unset`:      func(s *Summary) { s.Scenario.Hold = time.Second },
		"clients must be from 1 to 64, not 9999": func(s *Summary) { s.Scenario.Clients = 9999 },
		"another build":                          func(s *Summary) { s.Build.ID = "other" },
		"one of 4 shards":                        func(s *Summary) { *s = sweepOf(1, 4) },
		"is newer than this build":               func(s *Summary) { s.Format = formats.Summary + 1 },
		"it is held, but unjudged": func(s *Summary) {
			s.Properties[model.Data], s.Unjudged = Tally{Status: model.Held}, []model.Property{model.Data}
		},
		"51 runs of 50 seeds":                func(s *Summary) { s.Runs++ },
		"in steps of 0 is impossible":        func(s *Summary) { s.Seeds[0].Step = 0 },
		"exclusion is missing":               func(s *Summary) { delete(s.Properties, model.Exclusion) },
		`status "broken" does not go with 0`: func(s *Summary) { s.Properties[model.Data] = Tally{Status: model.Broken} },
	} {
		other := sweepOf(1, 2)
		change(&other)
		if _, err := mergeThroughFiles(sweepOf(0, 2), other); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestEveryPropertyHasAFormat(t *testing.T) {
	for _, p := range model.Properties() {
		if emptySummary().predates(p) {
			t.Errorf("%s is new: raise formats.Summary, and give that number in formats.FirstSummary", p)
		}
	}
}

func TestAPropertyThatCameLaterIsNeverHeld(t *testing.T) {
	const late = model.Fairness
	first := formats.FirstSummary[late]
	t.Cleanup(func() { formats.FirstSummary[late] = first })
	formats.FirstSummary[late] = formats.Summary + 1

	older := func(i int) Summary {
		s := sweepOf(i, 3)
		delete(s.Properties, late)
		return s
	}
	newer := func(i int, tally Tally) Summary {
		s := sweepOf(i, 3)
		s.Properties[late] = tally
		return s
	}
	held := Tally{Status: model.Held, Exercised: 30}
	broken := Tally{Status: model.Broken, Exercised: 30, Violations: 1, Unexcused: 1, FirstSeed: new(uint64(2))}
	for name, c := range map[string]struct {
		parts []Summary
		want  model.Status
	}{
		"all older":           {[]Summary{older(0), older(1), older(2)}, model.Unknown},
		"the first is older":  {[]Summary{older(0), newer(1, held), newer(2, held)}, model.Unknown},
		"the last is older":   {[]Summary{newer(0, held), newer(1, held), older(2)}, model.Unknown},
		"none is older":       {[]Summary{newer(0, held), newer(1, held), newer(2, held)}, model.Held},
		"a newer one is hurt": {[]Summary{older(0), newer(1, held), newer(2, broken)}, model.Broken},
	} {
		atOnce, err := Merge(c.parts, nil)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		inSteps, err := mergeThroughFiles(c.parts[:2]...)
		if err == nil {
			inSteps, err = mergeThroughFiles(inSteps, c.parts[2])
		}
		if err != nil || !bytes.Equal(encode(inSteps), encode(atOnce)) {
			t.Errorf("%s: %v\nin steps %s\n at once %s", name, err, encode(inSteps), encode(atOnce))
		}
		atOnce.Settle() // as a user of the package may
		if detail := atOnce.Detail(late); strings.HasPrefix(detail, "not judged") != (c.want == model.Unknown) {
			t.Errorf("%s: the detail is %q", name, detail)
		}
		required := Report{Summary: atOnce, Required: []model.Property{late}}
		if got, passes := atOnce.Properties[late].Status, !required.Failed() && required.Trusted(); got != c.want || passes != (c.want == model.Held) {
			t.Errorf("%s: it is %s, and passes when required: %v; want %s", name, got, passes, c.want)
		}
		if got, want := atOnce.Properties[model.Exclusion], sweepOf(0, 1).Properties[model.Exclusion]; !bytes.Equal(encode(got), encode(want)) {
			t.Errorf("%s: exclusion is %+v, want %+v", name, got, want)
		}
	}
}

func TestMergeKeepsNamesThatItDoesNotKnow(t *testing.T) {
	s := sweepOf(0, 1)
	s.Paths["a path since renamed"], s.Properties[model.Exclusion].Causes["a cause since renamed"] = 3, 2
	if merged, err := mergeThroughFiles(s); err != nil || !bytes.Equal(encode(merged), encode(s)) {
		t.Errorf("%v\n got %s\nwant %s", err, encode(merged), encode(s))
	}
}

func TestMergeNeedsNoNames(t *testing.T) {
	if _, err := Merge([]Summary{sweepOf(0, 2), sweepOf(0, 2)}, []string{"a"}); err == nil || !strings.Contains(err.Error(), "in a and in summary 2") {
		t.Error(err)
	}
	if _, err := Merge([]Summary{{}}, nil); err == nil {
		t.Error("a summary without a scenario was merged")
	}
}

func TestMergeNamesGaps(t *testing.T) {
	part := func(seeds Span, timed bool) Summary {
		s := NewSummary(pauses)
		for i := range seeds.Len() {
			s.Add(runWith(seeds.First+i*seeds.Step, 1, heldRun))
		}
		if s.Seeds = []Span{seeds}; seeds.Step > 1 {
			s.Shards = &Shards{Have: []int{int(seeds.First % seeds.Step)}, Of: int(seeds.Step), Timed: timed}
		}
		s.Settle()
		return s
	}
	for _, c := range []struct {
		seeds          []Span
		timed, partial bool
		want           string
	}{
		{[]Span{{3, 12, 3}, {1, 1, 3}, {2, 11, 3}}, false, true, "missing seeds 4 to 10 in steps of 3."},
		{[]Span{{3, 12, 3}, {1, 1, 3}, {2, 11, 3}}, true, false, "not run    seeds 4 to 10 in steps of 3\n"},
		{[]Span{{2, 8, 2}, {101, 105, 2}}, true, true, "missing seeds 3, 102."},
		{[]Span{{2, 8, 2}, {1, 5, 2}, {102, 104, 2}}, true, true, "missing seed 103."},
		{[]Span{{2, 8, 2}, {1, 5, 2}, {102, 104, 2}, {101, 109, 2}}, true, false, "not run"},
		{[]Span{{2, 6, 2}, {1, 3, 2}, {5, 5, 1}}, false, false, "(seeds 1 to 6)"},
		{[]Span{{1, 5, 1}, {9, 9, 1}}, false, false, "not run    seeds 6 to 8\n"},
		{[]Span{{2, 4, 2}, {1, 3, 2}, {12, 14, 2}, {11, 13, 2}}, false, false, "seeds 5 to 9 in steps of 2, 6 to 10 in steps of 2\n"},
	} {
		var parts []Summary
		for _, seeds := range c.seeds {
			parts = append(parts, part(seeds, c.timed))
		}
		for range 2 { // merging the result again hides nothing
			merged, err := mergeThroughFiles(parts...)
			r := Report{Summary: merged}
			if text := r.Text(Terminal{}); err != nil || merged.Partial != c.partial || r.Trusted() == c.partial || !strings.Contains(text, c.want) {
				t.Errorf("%+v: %v\n%s", c, err, text)
			}
			parts = []Summary{merged}
		}
	}
}

func TestSharedSeedAgreesWithCounting(t *testing.T) {
	var spans []Span
	for n := range uint64(7 * 5 * 4) {
		first, step, count := n%7, 1+n/7%5, n/35*2
		spans = append(spans, Span{first, first + step*count, step})
	}
	has := func(s Span, seed uint64) bool { return seed >= s.First && seed <= s.Last && (seed-s.First)%s.Step == 0 }
	for _, a := range spans {
		for _, b := range spans {
			want := uint64(0)
			for want < 50 && (!has(a, want) || !has(b, want)) {
				want++
			}
			if got, both := a.shared(b); both != (want < 50) || both && got != want {
				t.Fatalf("%v and %v: got %d, %v; want %d", a, b, got, both, want)
			}
			for seed := uint64(0); seed < 50 && a.Step%b.Step == 0; seed++ {
				if rest := a.without(b); slices.ContainsFunc(rest, func(s Span) bool { return has(s, seed) }) != (has(a, seed) && !has(b, seed)) {
					t.Fatalf("%v without %v: got %v", a, b, rest)
				}
			}
		}
	}
}

func TestSummaryDoesNotGrowWithSeeds(t *testing.T) {
	s, sampled := NewSummary(pauses), 0
	s.Recheck = 0.02
	for seed := range uint64(10_000) {
		s.Include(Summary{Seeds: []Span{{seed ^ 1, seed ^ 1, 1}}})
		if s.AddTrouble(seed^1, "it hung"); s.Samples(seed) {
			sampled++
		}
	}
	if len(s.Seeds) != 1 || len(s.Troubles) != maxTroubles || s.Troubles[0].Seed != 0 || s.Untrusted != 10_000 {
		t.Errorf("got %d spans, %d untrusted and troubles %v", len(s.Seeds), s.Untrusted, s.Troubles)
	}
	if sampled < 150 || sampled > 250 {
		t.Errorf("sampled %d of 10,000 seeds, want about 200", sampled)
	}
}
