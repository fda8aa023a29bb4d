// Package testreport makes a failing test write the HTML report of its finding, and print where it is.
// Import it in any test file of the package:
//
//	import _ "github.com/locksim/locksim/reports/testreport"
//
// It serves [sim.Scenario.Sweep], [sim.Scenario.Rapid], [sim.Scenario.Script] and saved cases. The report goes
// beside the test's saved cases, in a folder that git ignores and the test's next failure writes over.
// With go test -artifacts it goes in the test's artifact folder instead.
//
// A failure that has no violation to show, such as a hang or a sweep that proved nothing, has no report.
package testreport

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/testhook"
	"github.com/locksim/locksim/internal/thisbuild"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

func init() { testhook.WriteReport = write }

func write(dir string, found testhook.Finding) error {
	var saved sim.Case
	var run sim.Result
	build, err := thisbuild.Describe()
	if err := cmp.Or(err, json.Unmarshal(found.Case, &saved), json.Unmarshal(found.Run, &run)); err != nil {
		return err
	}
	settings := saved.Scenario
	settings.Workload = cmp.Or(settings.Workload, found.Test)
	if run.Verdicts.Of(model.Exclusion).Status == model.Skipped {
		settings.Lock = "" // the run judged none, whatever the scenario names
	}
	// The report is of one run, which had only these of the kinds that the scenario allows.
	settings.Faults = slices.DeleteFunc(faults.Kinds(), func(kind faults.Kind) bool {
		return !slices.ContainsFunc(run.Faults, func(f faults.Fault) bool { return f.Kind == kind })
	})
	sum := reports.SummaryOf(&settings, run)
	sum.Build = build
	if found.Doubt == "" {
		sum.Recheck, sum.Rechecked = 1, 1
	} else {
		sum.AddTrouble(run.Seed, found.Doubt)
	}
	return reports.Report{
		Summary: sum, Command: found.Repeat, Required: []model.Property{saved.Property}, Run: &run,
		Findings: findings(sum.Violated(), saved, run, found.Repeat),
		Notes:    []string{fmt.Sprintf("%s failed on %s. This report is of the one run that shows why, not of all that the test tried.", found.Test, saved.Property)},
	}.Write(dir)
}

// findings leads with the violation for which the test failed. The run's others follow.
func findings(violated []model.Property, saved sim.Case, run sim.Result, repeat string) []reports.Finding {
	all := []reports.Finding{{
		Property: saved.Property, Status: saved.Status, Run: run, Replay: repeat,
		Case: &saved, File: "cases/" + string(saved.Property) + ".json",
	}}
	for _, p := range violated {
		if p != saved.Property {
			all = append(all, reports.Finding{Property: p, Status: run.Verdicts.Of(p).Status, Run: run, Replay: repeat})
		}
	}
	return all
}
