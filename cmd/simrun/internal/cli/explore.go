package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
	"github.com/locksim/locksim/cmd/simrun/internal/sweep"
	"github.com/locksim/locksim/internal/explored"
	"github.com/locksim/locksim/internal/search"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

const exploreIntro = `simrun explore tries every plan of up to N faults, at every step of a small scenario:
two clients with one thread and one round each, unless the flags say otherwise.

  simrun explore -depth 1
  simrun explore -depth 2 -topology single -faults pause,drop
  simrun explore -depth 1 -lock setnx-owner -clients 3 -faults pause

The exit statuses are those of a sweep. A search that is cut short exits 3, unless it has found a reason to exit 1.
`

func explore(known catalog.Catalog, args []string) (int, error) {
	f := newFlags(exploreIntro)
	plan := search.Search{Depth: 1, Schedules: search.Choice{Count: search.Schedules}}
	r := request{shards: 1, recheck: sweep.DefaultRecheck}
	f.group()
	number(f, &plan.Depth, "depth", 1, explored.MaxDepth, "plans of up to `N` faults (1)")
	number(f, &plan.Schedules.Count, "schedules", 1, explored.MaxSchedules, fmt.Sprintf("start from `N` runs that differ in hold times and ways of locking (%d)", search.Schedules))
	f.duration(&r.duration, "duration", "start nothing new once `D` has passed, and then claim nothing")
	f.add("shard", "run part `I/N` of the plans, I from 0", r.setShard)
	f.add("recheck", "run the fraction `F` of the plans twice, to prove that they repeat (0.02)", r.setRecheck)
	r.workers = f.workers()
	settings, _ := f.scenario(known)
	r.out, r.required = f.output("the summary", reportLayout), f.require()
	if err := f.parseOnly(args); err != nil {
		return 0, err
	}
	scenario, err := known.Resolve(sweep.Small(*settings))
	if err != nil {
		return 0, err
	}
	build, err := r.prepare(reports.NewSummary(scenario))
	if err != nil {
		return 0, err
	}

	ctx, lab, closeLab := openLab(known, *r.workers, r.out.rerun)
	defer closeLab()
	plan.Shard, plan.Shards = r.shard, r.shards
	bar := &searchProgress{progress: newProgress(0), of: plan.Depth}
	sum, err := sweep.Exploration{Scenario: scenario, Search: plan, Recheck: r.recheck, Duration: r.duration, Watch: bar.watch}.Run(ctx, lab.Pool)
	if bar.clear(); err != nil && ctx.Err() == nil {
		complain(err)
	}
	sum.Build = build
	return r.out.finish(searchReport(ctx, lab, scenario, sum, plan.Schedules.Count, *r.required, build))
}

// searchReport replays the findings of a search. They need no shrinking.
// A search that stopped early has chosen no schedules, so its summary cannot tell how many were asked for.
func searchReport(ctx context.Context, lab sweep.Lab, s sim.Scenario, sum reports.Summary, schedules int, required []model.Property, build reports.Build) reports.Report {
	more := requireFlag(required)
	if shards := sum.Shards; shards != nil && len(shards.Have) == 1 {
		more = append(more, "-shard", fmt.Sprintf("%d/%d", shards.Have[0], shards.Of))
	}
	if sum.Shards != nil && !sum.Partial { // it can only fail them; whether they hold is for merge to say
		required = slices.DeleteFunc(slices.Clone(required), func(p model.Property) bool { return sum.Properties[p].Violations == 0 })
	}
	report := reports.Report{Summary: sum, Required: required, Command: lab.ExploreCommand(s.Settings(), sum.Explored.Depth, schedules, more...)}
	differs := report.Summary.AddTrouble
	if build != sum.Build { // a plan owes the same run only to the build that found it
		differs = func(uint64, string) {}
		report.Notes = append(report.Notes, otherBuild(build))
	}
	ctx, cancel := withGrace(ctx)
	defer cancel()
	findings, err := lab.Smallest(ctx, s, sum, differs)
	report.Findings, report.Summary.Interrupted = findings, sum.Interrupted || err != nil
	if report.Summary.Settle(); len(findings) > 0 {
		report.Notes = append(report.Notes, "A search looks for no remedies. A sweep of the same scenario does.")
	}
	return report
}
