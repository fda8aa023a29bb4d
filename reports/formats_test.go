package reports

import (
	"encoding/xml"
	"fmt"
	"strings"
	"testing"

	"github.com/locksim/locksim/internal/story/storytest"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

func TestJUnitAgreesWithTheExitStatus(t *testing.T) {
	for _, c := range []struct {
		run              model.Verdict
		required         []model.Property
		failures, errors int
	}{
		{heldRun, nil, 0, 0},
		{limitRun, nil, 0, 0},
		{limitRun, []model.Property{model.Exclusion}, 1, 0},
		{brokenRun, nil, 1, 0},
		{idleRun, []model.Property{model.Exclusion}, 0, 1},
		{timedOutRun, nil, 0, 1},
	} {
		r := Report{Summary: SummaryOf(nil, runWith(1, 1, c.run)), Required: c.required}
		file, err := r.junit()
		var got junitSuites
		if err == nil {
			err = xml.Unmarshal(file, &got)
		}
		if err != nil || got.Suite.Failures != c.failures || got.Suite.Errors != c.errors || r.Failed() != (c.failures > 0) || r.Trusted() != (c.errors == 0) {
			t.Errorf("%+v: %v\n%s", c, err, file)
		}
	}
}

func TestMarkdownFitsAComment(t *testing.T) {
	r := Report{Summary: NewSummary(pauses)}
	long := strings.Repeat(storytest.Hostile, 1000)
	for seed := range uint64(100) {
		r.Summary.AddTrouble(seed, long)
	}
	for _, p := range model.Properties() {
		run := sim.Result{Verdicts: model.Verdicts{{Property: p, Violations: []model.Violation{{Text: long}}}}}
		r.Findings = append(r.Findings, Finding{Property: p, Status: model.Broken, Run: run})
	}
	if md := string(r.markdown()); len(md) > 65536 || strings.Contains(md, "<b>") || strings.Contains(md, "\x1b") {
		t.Errorf("got %d bytes:\n%.1000s", len(md), md)
	}
}

func TestColourOnlyWhenAsked(t *testing.T) {
	r := Report{Summary: sweepOf(0, 1)}
	if strings.Contains(r.Text(Terminal{}), "\x1b") || !strings.Contains(r.Text(Terminal{Color: true}), "\x1b[1;33mlimit") {
		t.Errorf("got %q and %q", r.Text(Terminal{}), r.Text(Terminal{Color: true}))
	}
}

func TestTerminalExplainsItself(t *testing.T) {
	lossy := sweepOf(0, 1)
	lossy.Properties[model.Data] = lossy.Properties[model.Exclusion]
	lossy.Settle()
	for want, r := range map[string]Report{
		"Faults that this kind of lock cannot survive let two callers hold the lock at once (exclusion).\n":                             {Summary: sweepOf(0, 1)},
		"This set-up can lose data: it did in 14 of 100 runs. The cause is faults that this kind of lock cannot survive. They also let": {Summary: lossy},
		"limit means: Violated":         {Summary: lossy},
		"overlap promises: Two callers": {Summary: lossy},
		"cannot be trusted\n  overlap is required, but has no verdict (not exercised": {Summary: lossy, Required: []model.Property{model.Overlap}},
	} {
		if text := r.Text(Terminal{}); !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func ExampleSummary_Detail() {
	fmt.Println(sweepOf(0, 1).Detail(model.Exclusion))
	// Output: violated in 14 of 100 runs (pause 14); first seed 7
}
