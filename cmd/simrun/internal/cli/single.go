package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
	"github.com/locksim/locksim/cmd/simrun/internal/worker"
	"github.com/locksim/locksim/internal/seededruntime"
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

// loadCase reads a case file, and refuses one whose values are impossible.
func loadCase(known catalog.Catalog, path string) (sim.Case, sim.Scenario, error) {
	saved, err := readFile(path, caseFile, sim.ReadCase)
	if err != nil {
		return saved, sim.Scenario{}, err
	}
	scenario, err := known.Resolve(saved.Scenario)
	if err != nil {
		if unnamed := saved.Scenario.Lock == "" || saved.Scenario.Workload == ""; unnamed && saved.Digest != 0 || strings.Contains(filepath.ToSlash(path), "testdata/locksim/") {
			return saved, scenario, fmt.Errorf(`%s: it looks like a case saved by "go test", whose code is in that test: run the test, which tries its saved cases first`, path)
		}
		return saved, scenario, fmt.Errorf("%s: scenario: %w", path, err)
	}
	if err := scenario.Admits(saved.Faults); err != nil {
		return saved, scenario, fmt.Errorf("%s: %w", path, err)
	}
	return saved, scenario, nil
}

func (r request) replayCase(known catalog.Catalog) (int, error) {
	saved, scenario, err := loadCase(known, r.replay)
	if err != nil {
		return 0, err
	}
	return r.single(known, scenario, saved.Trial(), &saved)
}

// single runs one trial twice, and tells its story. It comes from a case if saved is set.
func (r request) single(known catalog.Catalog, scenario sim.Scenario, trial sim.Trial, saved *sim.Case) (int, error) {
	if err := checkHistoryTarget(r.history, r.replay); err != nil {
		return 0, err
	}
	r.out.aside, r.out.inputs = fmt.Sprintf("seed-%d", trial.Seed), []string{r.replay}
	sum, settings := reports.NewSummary(scenario), scenario.Settings()
	build, err := r.prepare(sum)
	if err != nil {
		return 0, err
	}
	ctx, lab, closeLab := openLab(known, *r.workers, r.out.rerun)
	defer closeLab()

	trial.Trace = r.out.dir != ""
	answer, err := lab.Pool.Try(ctx, worker.Job{Scenario: settings, Trial: trial, Repeat: true})
	if err != nil && ctx.Err() == nil {
		return ExitUntrusted, err
	}
	if answer.Run != nil {
		sum = reports.SummaryOf(&settings, *answer.Run)
		sum.Rechecked = 1
	}
	if answer.Trouble != "" {
		sum.AddTrouble(trial.Seed, answer.Trouble)
	}
	if sum.Build, sum.Recheck = build, 1; err != nil {
		sum.Interrupted = true
		sum.Settle()
	} else if saved == nil {
		sum.Seeds = []reports.Span{{First: trial.Seed, Last: trial.Seed, Step: 1}}
	}

	report := reports.Report{Summary: sum, Required: *r.required, Run: answer.Run}
	if saved == nil {
		report.Command = lab.Command(settings, append([]string{"-seed", fmt.Sprint(trial.Seed)}, requireFlag(*r.required)...)...)
	} else if name, lasts := lastingName(r.replay); lasts {
		report.Command = lab.Rerun.Command(append([]string{"-replay", name}, requireFlag(*r.required)...)...)
	}
	if answer.Run == nil {
		return r.out.finish(report)
	}
	if r.out.dir != "" {
		report.Findings = lab.Findings(scenario, sum, map[uint64]sim.Result{trial.Seed: *answer.Run})
	}
	if saved == nil {
		report.Notes = lab.ShrinkAll(ctx, report.Findings)
	} else if report.Notes = []string{compare(*saved, *answer.Run)}; r.out.json {
		complain(errors.New(report.Notes[0]))
	}
	report.Notes = append(report.Notes, lab.Hints(scenario, sum, sum.Violated())...)
	historyErr := writeHistory(r.history, answer.Run.History)
	status, err := r.out.finish(report)
	return status, errors.Join(historyErr, err)
}

// compare says whether a case still shows what it showed when it was saved.
func compare(saved sim.Case, run sim.Result) string {
	note := "The run is the same as when the case was saved."
	switch saved.Digest {
	case run.Digest:
	case 0:
		note = "The case has no digest to compare the run with."
	default:
		note = "The run has changed since the case was saved: the code or the case is not the same."
	}
	note = cmp.Or(seededruntime.CaseNote(saved.Seeded, saved.Digest), note)
	switch now := run.Verdicts.Of(saved.Property); {
	case saved.Property == "":
		return note
	case now.TimedOut && len(now.Violations) == 0:
		return fmt.Sprintf("%s Whether the violation of %s remains is unknown: the checker timed out.", note, saved.Property)
	case len(now.Violations) == 0:
		return fmt.Sprintf("%s The violation of %s is gone from this run; sweep again to see whether it only moved.", note, saved.Property)
	default:
		return fmt.Sprintf("%s The violation of %s is still there (%s, cause: %s).", note, saved.Property, now.Status, now.Violations[0].Cause)
	}
}
