package sweep

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
	"github.com/locksim/locksim/cmd/simrun/internal/worker"
	"github.com/locksim/locksim/internal/explored"
	"github.com/locksim/locksim/internal/search"
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

// Exploration is a scenario with the search to make of it.
type Exploration struct {
	Scenario sim.Scenario // resolved
	search.Search
	Recheck  float64
	Duration time.Duration // if set, no job starts after it

	// Watch, if set, sees the unsettled summary as it grows, and the share of the present depth that is done.
	Watch func(sum reports.Summary, depth int, share float64)
}

// Small returns s with the size of a search wherever it has none.
func Small(s sim.Settings) sim.Settings {
	s.Clients, s.Threads, s.Rounds = cmp.Or(s.Clients, search.Clients), cmp.Or(s.Threads, search.Threads), cmp.Or(s.Rounds, search.Rounds)
	return s
}

type exploring struct {
	Exploration
	pool  *worker.Pool
	began time.Time

	mu  sync.Mutex
	sum reports.Summary
}

// Run makes the search. If ctx ends or a worker cannot start, the summary has the results so far.
func (e Exploration) Run(ctx context.Context, pool *worker.Pool) (reports.Summary, error) {
	r := &exploring{Exploration: e, pool: pool, began: time.Now(), sum: reports.NewSummary(e.Scenario)}
	r.sum.Recheck, r.sum.Explored = e.Recheck, explored.New(e.Depth)
	if e.Shards > 1 {
		r.sum.Shards = &reports.Shards{Have: []int{e.Shard}, Of: e.Shards}
	}
	var err error
	e.Search.Run(func(level search.Level) (done []search.Done, _ bool) {
		done, err = r.level(ctx, level)
		r.sum.Interrupted = r.sum.Interrupted || err != nil
		return done, !r.sum.Interrupted
	})
	r.sum.Settle()
	return r.sum, err
}

func (r *exploring) level(ctx context.Context, level search.Level) ([]search.Done, error) {
	done, finished := make([]search.Done, len(level.Jobs)), 0
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.pool.Size())
	for i, job := range level.Jobs {
		if r.givesUp(ctx) {
			break
		}
		group.Go(func() error {
			answer, err := r.pool.Try(ctx, worker.Job{Scenario: r.Scenario.Settings(), Batch: &job, Recheck: r.Recheck})
			if err != nil {
				return err
			}
			r.mu.Lock()
			defer r.mu.Unlock()
			r.include(job, answer, level.Own[i])
			done[i] = search.Done{Deeper: answer.Done.Deeper, Families: answer.Done.Families}
			if finished++; r.Watch != nil {
				r.Watch(r.sum, level.Depth, float64(finished)/float64(len(level.Jobs)))
			}
			return nil
		})
	}
	return done, group.Wait()
}

func (r *exploring) givesUp(ctx context.Context) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sum.Interrupted = ctx.Err() != nil || len(r.sum.Troubles) > 0 || r.Duration > 0 && time.Since(r.began) >= r.Duration
	return r.sum.Interrupted
}

func (r *exploring) include(job search.Job, answer worker.Answer, own bool) {
	found := answer.Done.Found
	switch {
	case own && answer.Summary != nil:
		answer.Summary.Explored = &found
		r.sum.Include(*answer.Summary)
	case answer.Trouble != "" && job.Branch != nil:
		r.sum.AddTrouble(job.Branch.Prefix.Seed, fmt.Sprintf("while a %s was tried: %s", job.Branch.Family[0].Kind, answer.Trouble))
	case answer.Trouble != "":
		r.sum.AddTrouble(answer.Done.Seed, answer.Trouble)
	default:
		explored.Include(r.sum.Explored, explored.Explored{Schedules: found.Schedules})
	}
}

// ExploreCommand returns a command to paste that searches s, with some more flags. No schedules means the usual number.
func (l Lab) ExploreCommand(s sim.Settings, depth, schedules int, more ...string) string {
	// The two commands have different defaults for the size.
	unsized := s
	unsized.Clients, unsized.Threads, unsized.Rounds = 0, 0, 0
	usual, _ := l.Catalog.Resolve(unsized)
	flags := slices.Concat([]string{"explore", "-depth", fmt.Sprint(depth)}, l.Catalog.Flags(usual.Settings()), catalog.Changes(Small(unsized), s))
	if schedules > 0 && schedules != search.Schedules {
		flags = append(flags, "-schedules", fmt.Sprint(schedules))
	}
	return l.Rerun.Command(append(flags, more...)...)
}

// Smallest runs the smallest plan that shows each violated property of a search again,
// and returns those that repeat as findings. It tells of the others to differs.
func (l Lab) Smallest(ctx context.Context, s sim.Scenario, sum reports.Summary, differs func(seed uint64, how string)) (findings []reports.Finding, err error) {
	for _, p := range sum.Violated() {
		f, _ := explored.Shown(sum.Explored, p, sum.Properties[p].Status)
		answer, err := l.Pool.Try(ctx, worker.Job{Scenario: s.Settings(), Trial: sim.Trial{Seed: f.Seed, Faults: f.Faults, Trace: true}})
		switch {
		case err != nil:
			return findings, err
		case answer.Trouble != "":
			differs(f.Seed, answer.Trouble)
		case reports.Digest(answer.Run.Digest) != sum.Properties[p].FirstDigest:
			differs(f.Seed, fmt.Sprintf("the plan that violated %s did not repeat", p))
		default:
			findings = append(findings, l.Finding(s, *answer.Run, p, "cases/"+string(p)+".json"))
		}
	}
	return findings, nil
}
