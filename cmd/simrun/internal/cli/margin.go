package cli

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
	"github.com/locksim/locksim/cmd/simrun/internal/margin"
	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/folder"
	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

const marginSeeds = 180

const marginIntro = `simrun margin searches for the shortest pause, partition, delay and clock jump that violates each property.

  simrun margin -lease 10s
  simrun margin -lock redsync -faults pause
`

// marginReport is what margin prints, and its margin.json.
type marginReport struct {
	Verdict  string        `json:"verdict"`
	Format   int           `json:"format"`
	Build    reports.Build `json:"build"`
	Scenario sim.Settings  `json:"scenario"`
	Longest  float64       `json:"longest_seconds"`
	Margins  []marginEntry `json:"margins"`
	Partial  bool          `json:"partial"`
	Troubles []string      `json:"troubles,omitempty"`
}

type marginEntry struct {
	Kind     faults.Kind    `json:"fault"`
	Property model.Property `json:"property"`
	Seconds  float64        `json:"seconds"`
	Status   model.Status   `json:"status"`
	File     string         `json:"file"`
	Case     *sim.Case      `json:"case"`
}

func runMargin(known catalog.Catalog, args []string) (int, error) {
	f := newFlags(marginIntro)
	settings, _ := f.scenario(known)
	search := margin.Search{Seeds: marginSeeds}
	f.group()
	number(f, &search.Seeds, "seeds", 1, 1e9, fmt.Sprintf("try `N` seeds for each kind of fault (%d)", marginSeeds))
	workers, out, required := f.workers(), f.output("the margins"), f.require()
	err := f.parseOnly(args)
	if err != nil {
		return 0, err
	}
	if search.Scenario, err = known.Resolve(*settings); err != nil {
		return 0, err
	}
	search.Kinds = slices.DeleteFunc(margin.Kinds(), func(k faults.Kind) bool { return !slices.Contains(search.Scenario.Faults, k) })
	if len(search.Kinds) == 0 || len(search.Kinds) < len(settings.Faults) {
		return 0, fmt.Errorf("-faults: margin searches only: %s", textual.List(margin.Kinds()))
	}
	build, err := request{required: required, out: out}.prepare(reports.NewSummary(search.Scenario))
	if err != nil {
		return 0, err
	}

	ctx, lab, closeLab := openLab(known, *workers)
	defer closeLab()
	var done atomic.Int64
	bar := newProgress(0)
	search.Lab = lab
	search.Progress = func() { bar.count(int(done.Add(1)), uint64(search.Seeds*len(search.Kinds)), "seeds", "") }
	outcome, err := search.Run(ctx)
	if bar.clear(); err != nil && ctx.Err() == nil {
		return ExitUntrusted, err
	}

	report := newMarginReport(search, outcome)
	report.Build, report.Partial = build, err != nil
	if err = nil; out.dir != "" {
		err = report.write(out.dir)
	}
	err = emit(out, report, report.text(search, outcome, out.dir), "margin.json", err)
	switch {
	case slices.ContainsFunc(report.Margins, func(m marginEntry) bool { return m.Status == model.Broken || slices.Contains(*required, m.Property) }):
		return ExitBroken, err
	case report.Partial || len(report.Troubles) > 0:
		return ExitUntrusted, err
	}
	return ExitOK, err
}

func newMarginReport(search margin.Search, outcome margin.Outcome) marginReport {
	r := marginReport{
		Verdict: "These are the shortest faults found, not a proof that shorter ones are harmless.", Format: 1,
		Scenario: search.Scenario.Settings(), Longest: search.Longest().Seconds(), Margins: []marginEntry{}, Troubles: outcome.Troubles,
	}
	for _, m := range outcome.Margins {
		if m.Case != nil {
			r.Margins = append(r.Margins, marginEntry{m.Kind, m.Property, m.Length.Seconds(), m.Case.Status, marginFile(m), m.Case})
		}
	}
	if slices.ContainsFunc(r.Margins, func(m marginEntry) bool { return m.Property == model.Data }) {
		r.Verdict = "This set-up can lose data. " + r.Verdict
	}
	return r
}

func marginFile(m margin.Margin) string {
	return fmt.Sprintf("cases/margin-%s-%s.json", m.Kind, m.Property)
}

// write has a manifest of its own, so that margins and a sweep's report can share a folder.
func (r marginReport) write(dir string) (err error) {
	files := map[string][]byte{}
	if files["margin.json"], err = json.Marshal(r); err != nil {
		return err
	}
	for _, m := range r.Margins {
		if files[m.File], err = json.MarshalIndent(m.Case, "", "  "); err != nil {
			return err
		}
	}
	return folder.Replace(dir, ".simrun-margin-files", files)
}

func (r marginReport) text(search margin.Search, outcome margin.Outcome, dir string) string {
	lines := []string{r.Verdict}
	for _, kind := range search.Kinds {
		noun := strings.Replace(string(kind), "clock", "clock jump", 1)
		lines = append(lines, "")
		var unharmed []model.Property
		for _, m := range outcome.Margins {
			switch {
			case m.Kind != kind:
				continue
			case m.Case == nil:
				unharmed = append(unharmed, m.Property)
				continue
			case m.Length == 0:
				lines = append(lines, fmt.Sprintf("It takes no %s at all to violate %s (%s).", noun, m.Property, m.Case.Status))
			default:
				lines = append(lines, fmt.Sprintf("With a %s lease, a %s of %s is enough to violate %s (%s).",
					seconds(r.Scenario.Lease), noun, seconds(m.Length), m.Property, m.Case.Status))
			}
			lines = append(lines, "  "+search.Lab.Replay(filepath.Join(dir, marginFile(m))))
		}
		if len(unharmed) > 0 {
			lines = append(lines, fmt.Sprintf("No %s of up to %s was found to violate: %s.", noun, seconds(search.Longest()), textual.List(unharmed)))
		}
	}
	if r.Partial {
		lines = append(lines, "", "Partial: the search was interrupted.")
	}
	for _, trouble := range r.Troubles {
		lines = append(append(lines, ""), strings.Split(trouble, "\n")...)
	}
	for i := range lines {
		lines[i] = story.Plain(lines[i])
	}
	return strings.Join(lines, "\n") + "\n"
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.6g s", d.Seconds()) }
