package cli

import (
	"errors"
	"fmt"

	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
	"github.com/locksim/locksim/reports"
)

const mergeIntro = `simrun merge SUMMARY... joins summaries into the digest, verdicts and report of one sweep or search.
Without a file, or with "-", it reads stdin. A file may hold several summaries, or the logs of shards.

  simrun -seeds 100000 -shard 0/2 -json > 0.json   on one machine
  simrun -seeds 100000 -shard 1/2 -json > 1.json   on another
  simrun merge 0.json 1.json
`

func merge(known catalog.Catalog, args []string) (int, error) {
	f := newFlags(mergeIntro)
	out, required, workers := f.output("the summary", reportLayout), f.require(), f.workers()
	paths, err := f.parse(args)
	if err != nil {
		return 0, err
	}
	out.inputs = orStdin(paths)
	sum, err := mergeFiles(out.inputs)
	if err != nil {
		return 0, err
	}
	build, err := request{required: required, out: out}.prepare(sum)
	if err != nil {
		return 0, err
	}
	scenario, err := known.Resolve(*sum.Scenario)
	switch {
	case err != nil && build == sum.Build:
		return 0, fmt.Errorf("the summaries name this build, which cannot have run their scenario: %w", err)
	case out.dir == "":
		return out.finish(reports.Report{Summary: sum, Required: *required})
	case err != nil:
		note := fmt.Sprintf("There are no cases or remedies, because this build cannot run the scenario: %v", err)
		return out.finish(reports.Report{Summary: sum, Required: *required, Notes: []string{note}})
	}
	ctx, lab, closeLab := openLab(known, *workers, out.rerun)
	defer closeLab()

	if sum.Explored != nil {
		return out.finish(searchReport(ctx, lab, scenario, sum, len(sum.Explored.Schedules), *required, build))
	}
	// A seed owes the same run only to the build that swept it.
	rechecked := sum
	rechecked.Troubles = append([]reports.Trouble(nil), sum.Troubles...)
	runs, _, err := lab.Recheck(ctx, &rechecked, false)
	if err != nil && ctx.Err() == nil {
		return ExitUntrusted, err
	}
	if build == sum.Build {
		sum = rechecked
	}
	report := followUp(ctx, lab, scenario, sum, runs, *required, out)
	if build != sum.Build {
		report.Notes = append(report.Notes, otherBuild(build))
	}
	return out.finish(report)
}

func otherBuild(this reports.Build) string {
	return fmt.Sprintf("The seeds ran on another build than this one (%v). Only those that repeat here have cases.", this)
}

func mergeFiles(paths []string) (reports.Summary, error) {
	if len(paths) == 0 {
		return reports.Summary{}, errors.New("merge takes summaries: files, or - for stdin")
	}
	var parts []reports.Summary
	var names []string
	for _, path := range paths {
		more, err := readFile(path, summaryFile, reports.ReadSummaries)
		if err != nil {
			return reports.Summary{}, err
		}
		for i := range more {
			if name := inputName(path); len(more) == 1 {
				names = append(names, name)
			} else {
				names = append(names, fmt.Sprintf("summary %d of %s", i+1, name))
			}
		}
		parts = append(parts, more...)
	}
	return reports.Merge(parts, names)
}
