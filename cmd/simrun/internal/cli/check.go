package cli

import (
	"errors"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/thisbuild"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

const checkIntro = `simrun check HISTORY judges a JSON Lines history, recorded anywhere, with the simulator's checkers.
Without a file, or with "-", it reads stdin.

  simrun -seed 7 -history run.jsonl   write an example of the format
  simrun check run.jsonl
`

// orStdin stands in stdin for no files, unless that would sit waiting on the keyboard.
func orStdin(paths []string) []string {
	if len(paths) == 0 && !term.IsTerminal(int(os.Stdin.Fd())) {
		return []string{"-"}
	}
	return paths
}

func check(_ catalog.Catalog, args []string) (int, error) {
	f := newFlags(checkIntro)
	out, required := f.output("the summary", reportLayout), f.require()
	paths, err := f.parse(args)
	if err != nil {
		return 0, err
	}
	if paths = orStdin(paths); len(paths) != 1 {
		return 0, errors.New("check takes one history: a file, or - for stdin")
	}
	history, err := readFile(paths[0], historyFile, model.ReadHistory)
	if err != nil {
		return 0, err
	}

	run := judge(history)
	report := reports.Report{Summary: reports.SummaryOf(nil, run), Required: *required}
	for _, p := range report.Summary.Violated() {
		report.Findings = append(report.Findings, reports.Finding{Property: p, Status: run.Verdicts.Of(p).Status, Run: run})
	}
	if start := history.Setup.Start; !start.IsZero() && len(report.Findings) > 0 {
		report.Notes = []string{"Times are in seconds since " + start.Format(time.RFC3339Nano) + "."}
	}
	if err := refuseSkipped(*required, report.Summary); err != nil {
		return 0, err
	}
	if report.Summary.Build, err = thisbuild.Describe(); err != nil {
		return 0, err
	}
	out.aside, out.inputs = "check", paths
	if err := out.prepare(); err != nil {
		return 0, err
	}
	if name, lasts := lastingName(paths[0]); lasts {
		report.Command = out.rerun.Command(append([]string{"check", name}, requireFlag(*required)...)...)
	}
	return out.finish(report)
}

// judge gives a history the form of a simulated run.
func judge(h model.History) sim.Result {
	run := sim.Result{History: h, Verdicts: model.Judge(h), Acquisitions: len(h.Waits()), FaultsFired: map[faults.Kind]int{}}
	for _, e := range h.Events {
		run.Simulated = max(run.Simulated, e.At)
		if e.Kind == model.Fault {
			run.FaultsFired[faults.Kind(e.Cause)]++
		}
	}
	return run
}
