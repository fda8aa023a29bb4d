package lockimpl

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"
)

// OncePer runs job unless some caller has begun it in the present tick, and reports whether it did. Ticks begin at each
// multiple of period since 1970 on the server's clock. The period is a whole number of milliseconds, from 10 ms to a year.
//
// The job runs as under [Mutex.Do], and is not run again if it fails. If Redis loses the marker, it may be:
// use tick, the start of the tick, as an idempotency key. Jobs of different ticks, or periods, do not exclude each other.
func (c *Client) OncePer(ctx context.Context, name string, period time.Duration, job func(ctx context.Context, tick time.Time, token int64) error) (ran bool, err error) {
	t, err := c.newSchedule(name, period).claim(ctx)
	if t.hold == nil {
		return false, err
	}
	return true, t.hold.do(ctx, func(ctx context.Context, token int64) error { return job(ctx, t.start, token) })
}

// Every is [Client.OncePer] for the present tick and each later one, so that all callers together run job once in each.
// Each job has a goroutine of its own, where a panic ends the process. Every rides out failures of Redis that may pass.
// It returns why it has stopped, such as the end of ctx, once its jobs have returned.
func (c *Client) Every(ctx context.Context, name string, period time.Duration, job func(ctx context.Context, tick time.Time, token int64)) error {
	s := c.newSchedule(name, period)
	var jobs sync.WaitGroup
	defer jobs.Wait()
	for {
		t, err := s.claim(ctx)
		if t.hold != nil {
			jobs.Go(func() {
				_ = t.hold.do(ctx, func(ctx context.Context, token int64) error { // the hooks hear of a loss
					job(ctx, t.start, token)
					return nil
				})
			})
		}
		pause := min(time.Until(t.over)+time.Millisecond, c.lease) // the server's clock may jump
		if err != nil {
			if ended(ctx) != nil || !s.mutex.mayRecover(err) {
				return err
			}
			c.warn("lock schedule failed", err)
			pause = min(c.maxBackoff(), period/4)
		}
		if err := c.sleep(ctx, pause, nil); err != nil {
			return named(name, err)
		}
	}
}

type schedule struct {
	mutex  *Mutex
	period time.Duration
	marker string
}

func (c *Client) newSchedule(name string, period time.Duration) schedule {
	m := c.newMutex(name, nil, nil)
	if period < minLease || period > maxLease || period%time.Millisecond != 0 {
		m.invalid = errors.Join(m.invalid, fmt.Errorf("lockimpl: a period must be whole milliseconds, from %v to a year, not %v", minLease, period))
	}
	return schedule{m, period, m.keys.marker(period)}
}

// turn is a caller's part in one tick.
type turn struct {
	start time.Time // on the server's clock
	over  time.Time // on ours
	hold  *Hold     // nil unless the job is this caller's to run
}

// claim looks again after a refusal, which may mean that a new tick has begun.
func (s schedule) claim(ctx context.Context) (turn, error) {
	var refused time.Time
	for refusals := 0; ; {
		t, taken, err := s.look(ctx)
		if err != nil {
			return t, err
		}
		if taken {
			s.recordTurn(ctx, t)
			return t, nil
		}
		// Nobody else will run a job once it is marked, so a claim that is on its way gets a moment to finish.
		claiming, cancel := context.WithCancel(context.WithoutCancel(ctx))
		stop := context.AfterFunc(ctx, func() { time.AfterFunc(waitGrace, cancel) })
		t.hold, err = s.lockOf(t.start).TryLock(claiming)
		stop()
		cancel()
		if err == nil {
			s.recordTurn(ctx, t)
		}
		if !errors.Is(err, ErrBusy) {
			return t, err
		}
		switch refusals++; {
		case refusals < maxTries:
			refused = t.start
		case t.start.Equal(refused): // the job runs, though its marker is lost
			return t, nil
		default:
			return t, named(s.mutex.name, errTicksMissed)
		}
	}
}

func (s schedule) look(ctx context.Context) (t turn, taken bool, err error) {
	m, sent := s.mutex, time.Now() // the reply may be late
	r, err := m.query(ctx, request{script: tickInspectScript, keys: []string{s.marker}, args: []any{m.client.id, s.period.Milliseconds()}})
	return turn{start: time.UnixMilli(r.number(0)), over: sent.Add(time.Duration(r.number(1)) * time.Millisecond)}, r.number(2) == 1, err
}

// lockOf returns the lock under which one tick's job runs. It shares the name's other keys.
func (s schedule) lockOf(start time.Time) *Mutex {
	m := *s.mutex
	m.protocol = tick{period: s.period, start: start.UnixMilli(), marker: s.marker}
	m.keys.lock = s.marker + ":" + strconv.FormatInt(start.UnixMilli(), 10)
	return &m
}

// tick is the protocol of one tick's job.
type tick struct {
	plain
	period time.Duration
	start  int64
	marker string
}

func (p tick) acquire(m *Mutex, q question) request {
	return q.request(m, tickAcquireScript, []string{p.marker}, p.period.Milliseconds(), p.start)
}

func (p tick) release(m *Mutex, r resignation) request {
	if !r.unused {
		return p.plain.release(m, r)
	}
	return r.request(m, tickReturnScript, []string{p.marker}, p.start, m.keys.channel, m.client.cluster != nil)
}

func (tick) reenters(*owner) (bool, error) { return false, nil }
