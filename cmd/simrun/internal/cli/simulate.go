package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
	"github.com/locksim/locksim/cmd/simrun/internal/sweep"
	"github.com/locksim/locksim/internal/thisbuild"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

const defaultSeeds = 500

const intro = `simrun runs a lock under faults on a simulated clock, and says whether it can lose data.

  simrun                                        sweep seeds of lockimpl under every fault
  simrun -replay simrun-report/cases/data.json  run a case that it saved
  simrun -faults failover -seeds 1000           can a failover give the lock to two holders?
  simrun -faults failover -seed 17              tell the story of one of those runs
  simrun -fence claim -require data             fail unless fencing keeps the data safe
  simrun -lock redsync -topology quorum         test another lock

  simrun audit URL         can the settings of this live Redis lose a lock?
  simrun explore -depth 1  try every single fault, at every step of a small scenario
  simrun list              the locks, workloads, topologies, faults and properties
  simrun matrix            every lock against every fault, with and without remedies
  simrun margin            the shortest fault that does harm
  simrun confirm CASE      try a case on real Redis servers
  simrun check HISTORY     judge a history recorded anywhere
  simrun merge SUMMARY...  join the shards of a sweep or a search
  simrun go test ./...     run the go command with the seeded runtime

Exit status: 0 nothing is broken; 1 a property is broken, or a required one is violated;
2 bad usage or input; 3 the result cannot be trusted. Defaults are in parentheses.
`

// request is the main command's flags.
type request struct {
	seed, start, seeds uint64
	duration           time.Duration
	shard, shards      int
	recheck            float64
	replay, history    string

	required *[]model.Property
	workers  *int
	out      *output
}

func simulate(known catalog.Catalog, args []string) (int, error) {
	f := newFlags(intro)
	settings, scenarioFlags := f.scenario(known)
	r := request{start: 1, seeds: defaultSeeds, shards: 1, recheck: sweep.DefaultRecheck}
	f.group()
	number(f, &r.seeds, "seeds", 1, math.MaxInt64, fmt.Sprintf("sweep `N` seeds (%d)", defaultSeeds))
	number(f, &r.start, "start", 0, math.MaxUint64, "begin at seed `N` (1)")
	f.duration(&r.duration, "duration", "sweep until `D` has passed")
	f.add("shard", "run part `I/N` of the seeds, I from 0", r.setShard)
	f.add("recheck", "run the fraction `F` of the seeds twice, to prove that they repeat (0.02)", r.setRecheck)
	r.workers = f.workers()
	f.group()
	number(f, &r.seed, "seed", 0, math.MaxUint64, "run seed `N` alone, and tell its story")
	f.text(&r.replay, "replay", "run the case in `FILE`")
	f.text(&r.history, "history", "with -seed or -replay, write the run's history to `FILE`")
	r.out = f.output("the summary", reportLayout)
	r.required = f.require()
	var version bool
	f.toggle(&version, "version", "print the version")
	if err := f.parseOnly(args); err != nil {
		return 0, err
	}

	if version {
		build, err := thisbuild.Describe()
		fmt.Println("simrun:", build)
		return ExitOK, err
	}
	if r.replay != "" {
		if other := f.given(append(scenarioFlags, "seed", "seeds", "start", "duration", "shard")...); other != "" {
			return 0, fmt.Errorf("-%s cannot go with -replay: the case holds its own scenario and seed", other)
		}
		return r.replayCase(known)
	}
	scenario, err := known.Resolve(*settings)
	switch {
	case err != nil:
		return 0, err
	case f.given("seed") != "": // it overrides the sweep's flags, so it can be added to the sweep's command
		return r.single(known, scenario, sim.Trial{Seed: r.seed}, nil)
	case r.history != "":
		return 0, errors.New("-history needs -seed or -replay: a history is of one run")
	case r.duration > 0 && f.given("seeds") == "":
		r.seeds = min(math.MaxInt64-1, math.MaxUint64-r.start) + 1
	case r.seeds-1 > math.MaxUint64-r.start:
		return 0, fmt.Errorf("-start %d with -seeds %d goes past the last seed, %d", r.start, r.seeds, uint64(math.MaxUint64))
	}
	return r.sweep(known, scenario)
}

func (r *request) setShard(value string) error {
	i, n, _ := strings.Cut(strings.TrimSpace(value), "/")
	var iErr, nErr error
	r.shard, iErr = strconv.Atoi(i)
	r.shards, nErr = strconv.Atoi(n)
	if iErr != nil || nErr != nil || r.shard < 0 || r.shard >= r.shards || r.shards > reports.MaxShards {
		return fmt.Errorf("want I/N, such as 0/4, with I from 0 to N-1 and N up to %d", reports.MaxShards)
	}
	return nil
}

func (r *request) setRecheck(value string) (err error) {
	if r.recheck, err = strconv.ParseFloat(strings.TrimSpace(value), 64); err == nil && r.recheck >= 0 && r.recheck <= 1 {
		return nil
	}
	return errors.New("want a fraction from 0 to 1")
}

// span returns this shard's seeds: those that leave its number when divided by the number of shards.
func (r request) span() (seeds reports.Span, some bool) {
	step := uint64(r.shards)
	skip := (uint64(r.shard) + step - r.start%step) % step
	if skip >= r.seeds {
		return seeds, false
	}
	first := r.start + skip
	return reports.Span{First: first, Last: first + (r.seeds-1-skip)/step*step, Step: step}, true
}

func (r request) sweep(known catalog.Catalog, scenario sim.Scenario) (int, error) {
	build, err := r.prepare(reports.NewSummary(scenario))
	if err != nil {
		return 0, err
	}
	ctx, lab, closeLab := openLab(known, *r.workers, r.out.rerun)
	defer closeLab()
	sum, runs := r.runSeeds(ctx, lab, scenario)
	sum.Build = build
	return r.out.finish(followUp(ctx, lab, scenario, sum, runs, *r.required, r.out))
}

// runSeeds sweeps, and returns the runs of the reported seeds too.
func (r request) runSeeds(ctx context.Context, lab sweep.Lab, scenario sim.Scenario) (reports.Summary, map[uint64]sim.Result) {
	var err error
	sum := reports.NewSummary(scenario)
	sum.Recheck = r.recheck
	if seeds, some := r.span(); some {
		bar := newProgress(r.duration)
		watch := func(so reports.Summary) bool {
			bar.sweep(so, seeds.Len())
			return true
		}
		sum, err = sweep.Sweep{Scenario: scenario, Seeds: seeds, Recheck: r.recheck, Duration: r.duration, Watch: watch}.Run(ctx, lab.Pool)
		bar.clear()
		if err != nil && ctx.Err() == nil {
			complain(err)
		}
	}
	if r.shards > 1 {
		sum.Shards = &reports.Shards{Have: []int{r.shard}, Of: r.shards, Timed: r.duration > 0}
	}

	// Even after an interrupt, a reported seed is rechecked; that takes a few runs.
	recheckCtx, cancel := withGrace(ctx)
	defer cancel()
	runs, unsampled, err := lab.Recheck(recheckCtx, &sum, r.out.dir == "")
	sum.Rechecked += unsampled
	sum.Interrupted = sum.Interrupted || err != nil
	sum.Settle()
	return sum, runs
}

// prepare refuses what would make the run pointless, before it starts.
func (r request) prepare(empty reports.Summary) (reports.Build, error) {
	if err := refuseSkipped(*r.required, empty); err != nil {
		return reports.Build{}, err
	}
	if err := r.out.prepare(); err != nil {
		return reports.Build{}, err
	}
	return thisbuild.Describe()
}
