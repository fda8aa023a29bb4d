// Package matrix sweeps every lock, with and without remedies, under each kind of fault.
package matrix

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
	"github.com/locksim/locksim/cmd/simrun/internal/shell"
	"github.com/locksim/locksim/cmd/simrun/internal/sweep"
	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

// Plan says what a matrix covers.
type Plan struct {
	Locks    []sim.Lock
	Workload string
	Rounds   int
	Seeds    int  // in each cell
	Search   bool // search the cells of one kind of fault in which the seeds lose no data and break nothing
	Cases    bool // shrink a case for each cell with a violation

	// Progress, if set, is called as each cell ends, by any goroutine.
	Progress func(done, total int)
}

type column struct {
	name  string
	kinds []faults.Kind
}

func columns() []column {
	all := []column{{"none", []faults.Kind{}}}
	for _, kind := range faults.Kinds() {
		all = append(all, column{string(kind), []faults.Kind{kind}})
	}
	return append(all, column{"all", nil})
}

// setUps returns the lock as it comes, and then with each remedy that it can use.
func (p Plan) setUps(known catalog.Catalog, lock sim.Lock) ([]sim.Settings, error) {
	scenario, err := known.Resolve(sim.Settings{Lock: lock.Name, Workload: p.Workload, Rounds: p.Rounds})
	if err != nil {
		return nil, err
	}
	plain := scenario.Settings()
	all := []sim.Settings{plain}
	for _, change := range []func(*sim.Settings){
		func(s *sim.Settings) { s.Acks, s.Persist = 2, sim.PersistAlways },
		func(s *sim.Settings) { s.Fence = sim.FenceClaim },
		func(s *sim.Settings) {
			if lock.Name != "none" { // more servers are no remedy for having no lock
				s.Topology = sim.Quorum
			}
		},
		func(s *sim.Settings) { s.Idempotent = p.Workload == "payment" },
	} {
		changed := plain
		change(&changed)
		isNew := len(catalog.Changes(plain, changed)) > 0
		changed.Faults = nil
		if _, err := known.Resolve(changed); err == nil && isNew {
			all = append(all, changed)
		}
	}
	return all, nil
}

// Run fills the matrix. If ctx ends, the unfinished cells are partial.
func (p Plan) Run(ctx context.Context, lab sweep.Lab, build reports.Build) (reports.Matrix, error) {
	m := reports.Matrix{Build: build, Workload: p.Workload, Seeds: p.Seeds}
	for _, c := range columns() {
		m.Columns = append(m.Columns, c.name)
	}
	var work []func() error
	for _, lock := range p.Locks {
		all, err := p.setUps(lab.Catalog, lock)
		if err != nil {
			return m, err
		}
		for _, settings := range all {
			plain := all[0]
			plain.Topology, plain.Faults = settings.Topology, settings.Faults
			row := reports.MatrixRow{
				Lock: lock.Name, Topology: string(settings.Topology), Remedy: shell.Join(catalog.Changes(plain, settings)...),
				Cells: make([]reports.MatrixCell, len(m.Columns)),
			}
			m.Rows = append(m.Rows, row)
			schedules := sync.OnceValue(func() []uint64 { return schedulesOf(ctx, lab, settings) })
			for i, c := range columns() {
				if len(c.kinds) == 1 && !slices.Contains(settings.Topology.Faults(), c.kinds[0]) {
					continue
				}
				settings := settings
				settings.Faults = c.kinds
				scenario, err := lab.Catalog.Resolve(settings)
				if err != nil {
					return m, err
				}
				file := fmt.Sprintf("cases/%02d-%s-%s.json", len(m.Rows), unsafeInFileName.ReplaceAllString(fmt.Sprintf("%.40s", lock.Name), "_"), c.name)
				work = append(work, func() error {
					cell := &row.Cells[i]
					if err := p.fill(ctx, lab, cell, scenario, build, file); err != nil || !p.Search || len(c.kinds) != 1 || !looksSafe(*cell.Summary) {
						return err
					}
					return p.search(ctx, lab, cell, schedules(), file)
				})
			}
		}
	}

	var group errgroup.Group
	var done atomic.Int64
	group.SetLimit(lab.Pool.Size())
	for _, fill := range work {
		group.Go(func() error {
			err := fill()
			if p.Progress != nil {
				p.Progress(int(done.Add(1)), len(work))
			}
			return err
		})
	}
	return m, group.Wait()
}

// shown picks the finding that a cell opens. Lost data comes first there, as it does in the cell.
func shown(findings []reports.Finding) reports.Finding {
	i := slices.IndexFunc(findings, func(f reports.Finding) bool { return f.Property == model.Data })
	return findings[max(i, 0)]
}

func savedAs(lab sweep.Lab, f reports.Finding, file string) *reports.Finding {
	f.File, f.Replay = file, lab.Rerun.Replay(file)
	return &f
}

var unsafeInFileName = regexp.MustCompile(`[^A-Za-z0-9-]+`)

func (p Plan) fill(ctx context.Context, lab sweep.Lab, cell *reports.MatrixCell, s sim.Scenario, build reports.Build, file string) error {
	seeds := reports.Span{First: 1, Last: uint64(p.Seeds), Step: 1}
	sum, err := sweep.Sweep{Scenario: s, Seeds: seeds, Recheck: sweep.DefaultRecheck}.Run(ctx, lab.Pool)
	sum.Build = build
	cell.Summary, cell.Command = &sum, lab.Command(s.Settings(), "-seeds", fmt.Sprint(p.Seeds))
	if err != nil {
		return err
	}
	runs, unsampled, err := lab.Recheck(ctx, &sum, !p.Cases)
	sum.Rechecked += unsampled
	if findings := lab.Findings(s, sum, runs); err == nil && p.Cases && len(findings) > 0 {
		cell.Finding = savedAs(lab, shown(findings), file)
		if err := lab.Shrink(ctx, cell.Finding); err != nil && ctx.Err() == nil {
			sum.AddTrouble(cell.Finding.Case.Seed, err.Error())
		}
	}
	return err
}
