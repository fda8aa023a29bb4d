package matrix

import (
	"context"
	"slices"

	"github.com/locksim/locksim/cmd/simrun/internal/sweep"
	"github.com/locksim/locksim/internal/explored"
	"github.com/locksim/locksim/internal/search"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

// looksSafe reports whether a sweep ran to its end, lost no data and broke nothing.
func looksSafe(sum reports.Summary) bool {
	return reports.Report{Summary: sum}.Trusted() &&
		!slices.ContainsFunc(sum.Violated(), func(p model.Property) bool { return p == model.Data || sum.Properties[p].Status == model.Broken })
}

func exploration(lab sweep.Lab, s sim.Settings, depth int, schedules []uint64) sweep.Exploration {
	s.Clients, s.Threads, s.Rounds = 0, 0, 0
	small, _ := lab.Catalog.Resolve(sweep.Small(s)) // it differs from a valid scenario only in being smaller
	plan := search.Search{Depth: depth, Schedules: search.Choice{Count: search.Schedules, Among: schedules}}
	return sweep.Exploration{Scenario: small, Search: plan, Recheck: sweep.DefaultRecheck}
}

// schedulesOf chooses the schedules once for a row, since they do not depend on the faults. If that fails, each cell will say why.
func schedulesOf(ctx context.Context, lab sweep.Lab, s sim.Settings) (seeds []uint64) {
	sum, _ := exploration(lab, s, 0, nil).Run(ctx, lab.Pool)
	for _, schedule := range sum.Explored.Schedules {
		seeds = append(seeds, schedule.Seed)
	}
	return seeds
}

// search tries every single fault of a cell's kind.
func (p Plan) search(ctx context.Context, lab sweep.Lab, cell *reports.MatrixCell, schedules []uint64, file string) error {
	agrees := func(sum reports.Summary) bool {
		return reports.Report{Summary: sum}.Trusted() && !explored.Worsens(sum.Explored, len(cell.Summary.Violated()) > 0)
	}
	e := exploration(lab, *cell.Summary.Scenario, 1, schedules)
	// The first schedule is the cheaper by far, and what it finds is enough.
	e.Schedules.Count = 1
	sum, err := e.Run(ctx, lab.Pool)
	if agrees(sum) {
		e.Schedules.Count = search.Schedules
		sum, err = e.Run(ctx, lab.Pool)
	}
	sum.Build, cell.Search = cell.Summary.Build, &sum
	if agrees(sum) {
		return err
	}
	if cell.Command = lab.ExploreCommand(e.Scenario.Settings(), sum.Explored.Depth, len(sum.Explored.Schedules)); err != nil {
		return err
	}
	findings, err := lab.Smallest(ctx, e.Scenario, sum, sum.AddTrouble)
	if sum.Settle(); p.Cases && len(findings) > 0 {
		cell.Finding = savedAs(lab, shown(findings), file)
	}
	return err
}
