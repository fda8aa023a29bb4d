package workloads

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/locksim/locksim/lockimpl"
	"github.com/locksim/locksim/sim"
)

// Once has every caller try to run one job in each tick, with lockimpl's Every and OncePer.
// No tick may have two runs and, in calm time, none may be left out. If the scenario is Idempotent, the job takes its tick as the key.
func Once() sim.Workload {
	return sim.Workload{
		Name: "once", About: "run a job once in each period, with lockimpl", OwnLock: "lockimpl",
		Clients: 3, Threads: 1, Rounds: 3, Start: startOnce,
	}
}

// cronJob is the job, and its runs so far.
type cronJob struct {
	scenario sim.Scenario
	period   time.Duration
	ran      func(p *sim.Process, tick int64)

	mu    sync.Mutex
	ticks []time.Time
}

func startOnce(run *sim.Run) {
	period := (run.Scenario().Lease / 3).Round(time.Millisecond)
	job := &cronJob{scenario: run.Scenario(), period: period, ran: run.Once(fmt.Sprint("lockimpl_tick:{report}:", period.Milliseconds()))}
	run.Serve(func(p *sim.Process) sim.Handler {
		locks := openLockimpl(p)
		return func(t *sim.Thread) error { return job.round(t, p, locks) }
	})
}

func openLockimpl(p *sim.Process) *lockimpl.Client {
	s := p.Scenario()
	locks := lockimpl.New(p.Redis(), lockimpl.WithLease(s.Lease), lockimpl.WithReplicaAcks(s.Acks))
	p.OnExit(func() { _ = locks.Close() })
	return locks
}

func (j *cronJob) round(t *sim.Thread, p *sim.Process, locks *lockimpl.Client) error {
	if t.IntN(2) == 0 { // it may come when a short job is over
		_ = t.Sleep(t.Context(), time.Duration(t.IntN(100))*j.period/1000)
	}
	// From no time at all to longer than a period.
	length := time.Duration(t.IntN(3)) * time.Duration(t.IntN(1000)) * j.period / 1000
	work := func(ctx context.Context, tick time.Time, _ int64) {
		j.begin(p, tick)
		select {
		case <-ctx.Done():
		case <-time.After(length):
		}
	}
	if t.IntN(3) == 0 {
		_, err := locks.OncePer(t.Context(), "report", j.period, func(ctx context.Context, tick time.Time, token int64) error {
			work(ctx, tick, token)
			return nil
		})
		return err
	}

	periods := 2 + t.IntN(4)
	calm, before := t.Calm(), j.runsSince(0)
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- locks.Every(ctx, "report", j.period, work) }()
	_ = t.Sleep(ctx, time.Duration(periods)*j.period+j.period/4+time.Duration(t.IntN(1000))*j.period/2000)
	stop()
	<-stopped
	if ticks := j.runsSince(len(before)); calm && !j.followOn(ticks, periods) {
		t.Wrong(fmt.Sprintf("In calm time, while a caller lived for over %d periods, the job ran for the ticks %v.", periods, ticks))
	}
	return nil
}

func (j *cronJob) begin(p *sim.Process, tick time.Time) {
	j.mu.Lock()
	repeat := slices.ContainsFunc(j.ticks, tick.Equal)
	j.ticks = append(j.ticks, tick.UTC())
	j.mu.Unlock()
	if !repeat || !j.scenario.Idempotent {
		j.ran(p, tick.UnixMilli())
	}
}

func (j *cronJob) runsSince(count int) []time.Time {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.ticks[count:])
}

// followOn reports whether there are at least that many ticks, and none is left out between them.
func (j *cronJob) followOn(ticks []time.Time, least int) bool {
	for i := 1; i < len(ticks); i++ {
		if ticks[i].Sub(ticks[i-1]) != j.period {
			return false
		}
	}
	return len(ticks) >= least
}
