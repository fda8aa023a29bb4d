package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/locksim/locksim/cmd/simrun/internal/sweep"
	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

// withGrace returns a context that ends a little after ctx.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(2*time.Second, cancel) })
	return later, cancel
}

// followUp makes the report of a sweep. If it is to be written, that takes shrinking and a search for remedies.
func followUp(ctx context.Context, lab sweep.Lab, s sim.Scenario, sum reports.Summary, runs map[uint64]sim.Result, required []model.Property, out *output) reports.Report {
	report := reports.Report{Summary: sum, Required: required}
	if len(sum.Seeds) == 1 { // flags can give only one span
		report.Command = lab.Command(s.Settings(), slices.Concat(seedFlags(sum.Seeds[0], sum.Recheck), requireFlag(required))...)
	}
	if out.dir == "" || len(sum.Violated()) == 0 {
		return report
	}
	bar := newProgress(0)
	defer bar.clear()
	bar.show("Shrinking the cases and trying remedies")
	report.Findings = lab.Findings(s, sum, runs)
	// A case takes one worker, so the remedies have the others meanwhile.
	unshrunk := make(chan []string)
	go func() { unshrunk <- lab.ShrinkAll(ctx, report.Findings) }()

	var notes []string
	if sum.Shards != nil {
		notes = []string{"Remedies are tried once all the shards are merged."}
	} else if len(runs) > 0 {
		var err error
		report.Remedies, notes, err = lab.Remedies(ctx, s, sum)
		if err != nil && ctx.Err() == nil {
			notes = append(notes, fmt.Sprintf("The search for remedies failed: %v", err))
		}
	}
	report.Notes = append(<-unshrunk, notes...)
	if ctx.Err() != nil {
		note := "The interrupt cut short the shrinking of cases and the search for remedies."
		if !sum.Partial {
			note = "The sweep finished, and its verdicts stand. " + note
		}
		report.Notes = append(report.Notes, note)
	}
	return report
}

// seedFlags come from the summary, not the command line, so that merged shards give the command of one sweep.
func seedFlags(seeds reports.Span, recheck float64) (flags []string) {
	if seeds.First != 1 {
		flags = append(flags, "-start", fmt.Sprint(seeds.First))
	}
	flags = append(flags, "-seeds", fmt.Sprint(seeds.Last-seeds.First+1))
	if seeds.Step > 1 {
		flags = append(flags, "-shard", fmt.Sprintf("%d/%d", seeds.First%seeds.Step, seeds.Step))
	}
	if recheck != sweep.DefaultRecheck {
		flags = append(flags, "-recheck", fmt.Sprint(recheck))
	}
	return flags
}

func requireFlag(required []model.Property) []string {
	if len(required) == 0 {
		return nil
	}
	return []string{"-require", strings.ReplaceAll(textual.List(required), " ", "")}
}

// finish writes and prints the report, and returns its exit status. The results are printed even if the write fails.
func (o *output) finish(report reports.Report) (status int, err error) {
	if o.dir != "" {
		err = report.Write(o.dir)
	}
	switch {
	case report.Failed():
		status = ExitBroken
	case !report.Trusted():
		status = ExitUntrusted
	}
	if o.json {
		for _, doubt := range report.Doubts() {
			complain(errors.New(doubt))
		}
		return status, emit(o, report.Summary, "", "", err)
	}

	report.Findings, report.Remedies = slices.Clone(report.Findings), slices.Clone(report.Remedies)
	for i, f := range report.Findings {
		if err != nil {
			f.Replay = "" // its case was not written
		}
		report.Findings[i].Replay, report.Findings[i].Command = o.rerun.Here(f.Replay), o.rerun.Here(f.Command)
	}
	for i, remedy := range report.Remedies {
		report.Remedies[i].Command = o.rerun.Here(remedy.Command)
	}
	return status, emit(o, report.Summary, report.Text(terminal())+o.details(report.Summary), "index.html", err)
}

// details is what -v adds to the text.
func (o *output) details(sum reports.Summary) string {
	if !o.verbose {
		return ""
	}
	text := "\n"
	add := func(name, value string) { text += story.Plain(fmt.Sprintf("  %-10s %s", name, value)) + "\n" }
	add("build", sum.Build.String())
	if sum.Scenario != nil {
		add("digest", sum.Digest.String())
		add("rare paths", cmp.Or(textual.Counts(sum.Paths), "none"))
	}
	return text
}

// emit prints value as JSON, or else text and where the report's main file is. It passes on the error of writing the report.
func emit[T any](o *output, value T, text, mainFile string, writeErr error) (err error) {
	if writeErr != nil {
		writeErr = fmt.Errorf("cannot write the report: %w", writeErr)
	} else if o.dir != "" {
		text += "\nReport: " + story.Plain(filepath.Join(o.dir, mainFile)) + "\n"
	}
	if o.json {
		err = json.NewEncoder(os.Stdout).Encode(value)
	} else {
		_, err = os.Stdout.WriteString(text)
	}
	return errors.Join(writeErr, err)
}
