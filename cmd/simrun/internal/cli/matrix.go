package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
	"github.com/locksim/locksim/cmd/simrun/internal/matrix"
	"github.com/locksim/locksim/internal/bounded"
	"github.com/locksim/locksim/internal/folder"
	"github.com/locksim/locksim/internal/seededruntime"
	"github.com/locksim/locksim/internal/thisbuild"
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

// Many short runs find more in the time than a few long ones.
const (
	matrixSeeds  = 60
	matrixRounds = 2
)

const maxPageBytes = 16 << 20

const matrixIntro = `simrun matrix sweeps every lock, with and without remedies, under each kind of fault, and draws a heat map.
Some of the locks are broken on purpose, so it exits 1 only for a stale page.

  simrun matrix
  simrun matrix -lock lockimpl -lock redsync -seeds 1000
  simrun matrix -page docs/safety.md -check

`

func runMatrix(known catalog.Catalog, args []string) (int, error) {
	plan := matrix.Plan{Workload: known.Workloads[0].Name, Seeds: matrixSeeds, Rounds: matrixRounds}
	var lockFlags []string
	var pagePath string
	var onlyCheck bool
	depth := 1
	f := newFlags(matrixIntro)
	f.add("lock", "only the lock of this `NAME`; can be given again (all)", func(name string) error {
		s, err := known.Resolve(sim.Settings{Lock: name, Workload: known.Workloads[0].Name})
		if !slices.Contains(lockFlags, s.Lock.Name) {
			plan.Locks, lockFlags = append(plan.Locks, s.Lock), append(lockFlags, "-lock", s.Lock.Name)
		}
		return err
	})
	f.text(&plan.Workload, "workload", fmt.Sprintf("the workload's `NAME` (%q)", plan.Workload))
	number(f, &plan.Rounds, "rounds", 1, 1e9, fmt.Sprintf("`N` acquisitions by each goroutine (%d)", matrixRounds))
	number(f, &plan.Seeds, "seeds", 1, 1e9, fmt.Sprintf("`N` seeds in each cell (%d)", matrixSeeds))
	number(f, &depth, "depth", 0, 1, "where they lose no data and break nothing under one kind of fault, search to depth `N`, 0 or 1 (1)")
	workers, out := f.workers(), f.output("the cells' summaries", matrixLayout)
	f.text(&pagePath, "page", "put the tables in this Markdown `FILE`, between its markers; write a report only if -out is given")
	f.toggle(&onlyCheck, "check", "leave the -page as it is, and exit 1 if its statuses are stale")
	if err := f.parseOnly(args); err != nil {
		return 0, err
	}
	if plan.Locks == nil {
		plan.Locks = slices.DeleteFunc(slices.Clone(known.Locks), func(l sim.Lock) bool { return l.NeedsSeededRuntime && !seededruntime.Active() })
	}
	scenario, err := known.Resolve(sim.Settings{Lock: plan.Locks[0].Name, Workload: plan.Workload, Rounds: plan.Rounds})
	if err != nil {
		return 0, err
	}
	out.inputs = []string{pagePath}
	_, err = readPage(pagePath, onlyCheck)
	if err == nil && (pagePath == "" || out.dir != "") {
		err = out.prepare()
	}
	if err != nil {
		return 0, err
	}
	build, err := thisbuild.Describe()
	if err != nil {
		return 0, err
	}

	ctx, lab, closeLab := openLab(known, *workers, out.rerun)
	defer closeLab()
	bar := newProgress(0)
	plan.Workload, plan.Cases, plan.Search = scenario.Workload.Name, out.dir != "", depth > 0
	plan.Progress = func(done, total int) { bar.count(done, uint64(total), "cells", "") }
	m, err := plan.Run(ctx, lab, build)
	if bar.clear(); err != nil && ctx.Err() == nil {
		return ExitUntrusted, err
	}
	if depth == 0 {
		lockFlags = append(lockFlags, "-depth", "0")
	}
	m.Command = out.rerun.Command(slices.Concat([]string{"matrix"}, lockFlags, []string{"-workload", plan.Workload, "-rounds", fmt.Sprint(plan.Rounds), "-seeds", fmt.Sprint(plan.Seeds)})...)
	if out.dir != "" {
		err = m.Write(out.dir)
	}
	if err = emit(out, m, m.Text(terminal())+out.details(reports.Summary{Build: build}), "index.html", err); len(m.Doubts()) > 0 || ctx.Err() != nil {
		return ExitUntrusted, err
	}
	if err != nil || pagePath == "" {
		return ExitOK, err
	}
	return updatePage(pagePath, m, onlyCheck, plan.Search)
}

func readPage(path string, mustExist bool) (matrix.Page, error) {
	if path == "" && mustExist {
		return "", errors.New("-check needs -page")
	}
	data, err := bounded.ReadFile(path, maxPageBytes)
	if errors.Is(err, fs.ErrNotExist) && !mustExist {
		return matrix.Blank, nil
	}
	if err == nil {
		err = matrix.Page(data).Validate()
	}
	if err != nil {
		return "", fmt.Errorf("-page %s: %w", path, err)
	}
	return matrix.Page(data), nil
}

// updatePage reads the page anew, since it may have been edited while the matrix ran.
func updatePage(path string, m reports.Matrix, onlyCheck, searched bool) (int, error) {
	page, err := readPage(path, onlyCheck)
	if err != nil {
		return 0, err
	}
	if onlyCheck {
		stale, err := page.Stale(m, searched)
		if len(stale) > 0 {
			return ExitBroken, fmt.Errorf("the statuses in %s are stale; run again without -check to renew them\n%s", path, strings.Join(stale, "\n"))
		}
		return ExitOK, err
	}
	if page, err = page.With(m); err != nil {
		return 0, err
	}
	return ExitOK, folder.Rewrite(path, []byte(page))
}
