package reports

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/locksim/locksim/model"
)

// cutShort stands for an attempt at sweepOf(i, n) that was interrupted after these seeds, which all gave one verdict.
func cutShort(i, n int, verdict model.Verdict, seeds ...uint64) Summary {
	s := NewSummary(pauses)
	for _, seed := range seeds {
		s.Add(runWith(seed, 1, verdict))
		s.Seeds = joinSpans(append(s.Seeds, Span{seed, seed, uint64(n)}))
	}
	s.Recheck, s.Interrupted, s.Shards = 0.1, true, sweepOf(i, n).Shards
	s.Settle()
	return s
}

func TestARetryStandsForItsInterruptedAttempt(t *testing.T) {
	even, odd, whole := sweepOf(0, 2), sweepOf(1, 2), sweepOf(0, 1)
	for name, parts := range map[string][]Summary{
		"a shard":         {even, cutShort(1, 2, heldRun, 1, 3, 9), odd},
		"before any seed": {even, cutShort(1, 2, heldRun), odd},
		"three times":     {cutShort(1, 2, heldRun, 1, 3), cutShort(1, 2, heldRun, 1, 3), even, cutShort(1, 2, heldRun, 5), odd},
		"a whole sweep":   {cutShort(0, 1, heldRun, 1, 2), whole},
	} {
		for range 2 {
			merged, err := mergeThroughFiles(parts...)
			if got, want := encode(merged), encode(whole); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%s: %v\n got %s\nwant %s", name, err, got, want)
			}
			slices.Reverse(parts)
		}
	}
}

func TestARetryHidesNothing(t *testing.T) {
	even, odd := sweepOf(0, 2), sweepOf(1, 2)
	hung := cutShort(1, 2, heldRun, 1)
	hung.AddTrouble(3, "it hung")
	differs := odd
	differs.Interrupted, differs.Digest = true, odd.Digest+1
	for _, c := range []struct {
		parts []Summary
		want  string
	}{
		{[]Summary{even, cutShort(1, 2, heldRun, 1, 3)}, "interrupted"},
		{[]Summary{even, cutShort(1, 2, heldRun)}, "interrupted"},
		{[]Summary{even, cutShort(1, 2, heldRun, 1), cutShort(1, 2, heldRun, 1, 3)}, "interrupted"},
		{[]Summary{even, cutShort(1, 2, heldRun, 1), cutShort(1, 2, heldRun, 1)}, "interrupted"},
		{[]Summary{even, odd, cutShort(1, 2, heldRun, 101)}, "interrupted"},
		{[]Summary{sweepOf(0, 1), cutShort(0, 1, heldRun)}, "interrupted"},
		{[]Summary{odd, cutShort(1, 2, heldRun, 1)}, "missing shard 0/2"},
		{[]Summary{even, odd, hung}, "Seed 3: it hung"},
		{[]Summary{even, odd, differs}, "counted twice"},
		{[]Summary{even, odd, cutShort(1, 2, brokenRun, 1)}, "counted twice"},
		{[]Summary{even, odd, cutShort(1, 2, heldRun, 99, 101)}, "counted twice"},
		{[]Summary{sweepOf(0, 1), cutShort(0, 1, heldRun, 50)}, "counted twice"},
	} {
		merged, err := mergeThroughFiles(c.parts...)
		said := strings.Join(Report{Summary: merged}.Doubts(), "\n")
		if err != nil {
			said = err.Error()
		}
		if !strings.Contains(said, c.want) || err == nil && (Report{Summary: merged}).Trusted() {
			t.Errorf("got %q, want %q", said, c.want)
		}
	}
}

func TestSummariesAreReadFromALog(t *testing.T) {
	judged := sweepOf(0, 1)
	for p, tally := range judged.Properties {
		tally.Exercised = 1
		judged.Properties[p] = tally
	}
	judged.Settle()
	line := func(s Summary) string { return string(encode(s)) + "\n" }
	even, odd, whole := line(sweepOf(0, 2)), string(encodeIndented(sweepOf(1, 2))), line(judged)
	const stderr = "simrun: Partial: interrupted, with the results of 1 run.\n"
	for _, c := range []struct {
		text      string
		summaries int
		refusal   string
	}{
		{stderr + even + "2025/01/31 a user's main {starts}\r\n\n" + odd + "panic: cut", 2, ""},
		{line(cutShort(0, 1, heldRun, 1)) + stderr + whole, 2, ""},
		{whole + "\nsimrun: fork failed\n", 0, "line 3: not a summary: simrun: fork failed"},
		{stderr, 0, "line 1: not a summary"},
		{stderr + even + even[:200], 0, "line 3: the file is cut short"},
		{stderr + even[:200] + "\n" + odd, 0, "not JSON"},
		{stderr + even + "[pod/1] " + even, 0, "line 3: not JSON"},
		{" \n", 0, "the file is empty"},
	} {
		got, err := ReadSummaries(strings.NewReader(c.text))
		if len(got) != c.summaries || (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("got %d summaries, %v; want %d, %s", len(got), err, c.summaries, c.refusal)
		}
	}
}
