// Package sweep runs many seeds on a pool of workers, and follows up what they find.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/locksim/locksim/cmd/simrun/internal/worker"
	"github.com/locksim/locksim/internal/search"
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

const (
	// batchTime is long enough that the parent costs nothing, and short enough that an interrupt loses little.
	batchTime = 200 * time.Millisecond
	// hopeless is how many seeds may fail, with none finishing, before the sweep gives up.
	hopeless = 10
)

// DefaultRecheck is the fraction of seeds that run twice, unless the user says otherwise.
const DefaultRecheck = 0.02

// Sweep is a scenario with the seeds to try.
type Sweep struct {
	Scenario sim.Scenario // resolved
	Seeds    reports.Span
	Recheck  float64
	Duration time.Duration // if set, no seed starts after it

	// Watch, if set, sees the unsettled summary as it grows, and returns false to end the sweep early.
	Watch func(reports.Summary) bool
}

type running struct {
	Sweep
	pool  *worker.Pool
	began time.Time

	mu      sync.Mutex
	sum     reports.Summary
	next    uint64 // the first seed not handed out
	stopped bool
}

// Run tries the seeds. If ctx ends or a worker cannot start, the summary has the results so far.
func (s Sweep) Run(ctx context.Context, pool *worker.Pool) (reports.Summary, error) {
	r := &running{Sweep: s, pool: pool, began: time.Now(), sum: reports.NewSummary(s.Scenario), next: s.Seeds.First}
	r.sum.Recheck = s.Recheck
	group, ctx := errgroup.WithContext(ctx)
	for range pool.Size() {
		group.Go(func() error { return r.feed(ctx) })
	}
	err := group.Wait()
	r.sum.Interrupted = r.sum.Interrupted || err != nil
	r.sum.Settle()
	return r.sum, err
}

// feed keeps one worker busy.
func (r *running) feed(ctx context.Context) error {
	for size := uint64(1); ; {
		seeds, more := r.take(size)
		if !more {
			return nil
		}
		took, err := r.batch(ctx, seeds)
		if err != nil {
			return err
		}
		size = min(2*size, max(1, seeds.Len()*uint64(batchTime)/uint64(max(took, 1))))
	}
}

func (r *running) take(size uint64) (reports.Span, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped || r.Duration > 0 && r.next != r.Seeds.First && time.Since(r.began) >= r.Duration {
		return reports.Span{}, false
	}
	if r.sum.Runs == 0 && r.sum.Untrusted >= hopeless {
		r.sum.Interrupted = true
		return reports.Span{}, false
	}
	step := r.Seeds.Step
	after := (r.Seeds.Last - r.next) / step
	size = min(size, after/uint64(r.pool.Size())+1) // so that the workers finish together
	seeds := reports.Span{First: r.next, Last: r.next + (size-1)*step, Step: step}
	r.next, r.stopped = seeds.Last+step, seeds.Last == r.Seeds.Last
	return seeds, true
}

// batch accounts for every one of the seeds, whatever becomes of the workers.
func (r *running) batch(ctx context.Context, seeds reports.Span) (time.Duration, error) {
	began := time.Now()
	for {
		answer, err := r.pool.Do(ctx, worker.Job{Scenario: r.Scenario.Settings(), Batch: &search.Job{Seeds: (*search.Seeds)(&seeds)}, Recheck: r.Recheck})
		if crash, ok := errors.AsType[*worker.Crash](err); ok {
			return time.Since(began), r.blame(ctx, seeds, crash)
		} else if err != nil {
			return 0, err
		}
		done := answer.Summary.Seeds[0].Last
		r.include(*answer.Summary)
		if done == seeds.Last {
			return time.Since(began), nil
		}
		seeds.First = done + seeds.Step
	}
}

// blame finds the seed that crashed a worker, by running the batch again one seed at a time.
func (r *running) blame(ctx context.Context, seeds reports.Span, crash *worker.Crash) error {
	trouble := reports.NewSummary(r.Scenario)
	if seeds.Len() == 1 {
		trouble.Seeds = []reports.Span{seeds}
		trouble.AddTrouble(seeds.First, crash.Error())
		r.include(trouble)
		return nil
	}
	before := r.untrusted()
	for i := range seeds.Len() {
		seed := seeds.First + i*seeds.Step
		if _, err := r.batch(ctx, reports.Span{First: seed, Last: seed, Step: seeds.Step}); err != nil {
			return err
		}
	}
	if r.untrusted() == before {
		trouble.AddTrouble(seeds.First, fmt.Sprintf("one of seeds %v crashed once, and not when run again: %v", seeds, crash))
		r.include(trouble)
	}
	return nil
}

func (r *running) untrusted() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sum.Untrusted
}

func (r *running) include(part reports.Summary) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sum.Include(part)
	if r.Watch != nil && !r.Watch(r.sum) {
		r.stopped = true
	}
}
