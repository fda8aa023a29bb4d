package ordinary

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
	"github.com/locksim/locksim/sim/workloads"
)

func TestAPauseStopsEveryGoroutineAndTimer(t *testing.T) {
	firsts := map[string]bool{}
	for seed := range uint64(30) {
		woke := make(chan string, 3)
		s := alone(firstRound(func(*sim.Thread) {
			began := time.Now()
			var all sync.WaitGroup
			note := func(who string) {
				if time.Since(began) < 5*time.Second {
					t.Errorf("%s ran after %v", who, time.Since(began))
				}
				woke <- who
			}
			all.Go(func() { time.Sleep(2 * time.Second); note("a sleeper") })
			all.Go(func() { <-time.Tick(3 * time.Second); note("a ticker") })
			all.Add(1)
			time.AfterFunc(4*time.Second, func() { note("a function"); all.Done() })
			all.Wait()
		}))
		play(t, s, seed, faults.Fault{Kind: faults.Pause, At: time.Second, Length: 5 * time.Second})
		firsts[<-woke] = true
	}
	if len(firsts) != 3 {
		t.Errorf("only these ever woke first: %v", firsts)
	}
}

func TestAnOverdueTimerFiresOnWakingWhateverTheClockDoes(t *testing.T) {
	s := alone(func(run *sim.Run) {
		mail := run.Service("mail")
		firstRound(func(t *sim.Thread) {
			time.Sleep(3 * time.Second)
			_ = mail.Call(t.Context(), "send", func() {})
		})(run)
	})
	run := play(t, s, 1, faults.Fault{Kind: faults.Pause, At: time.Second, Length: 19 * time.Second},
		faults.Fault{Kind: faults.Skew, Mode: faults.Drift, At: 2 * time.Second, Length: 8 * time.Second, Shift: 2 * time.Second})
	i := slices.IndexFunc(run.History.Events, func(e model.Event) bool { return e.Kind == model.Note })
	if at := run.History.Events[i].At; at.Round(10*time.Millisecond) != 20*time.Second {
		t.Errorf("the call came at %v", at)
	}
}

func TestAPauseCanStrikeBetweenTwoLines(t *testing.T) {
	var gaps []time.Duration
	s := alone(firstRound(func(*sim.Thread) {
		time.Sleep(time.Second)
		steps := make(chan int, 5)
		for i := range cap(steps) {
			before := time.Now()
			steps <- i
			gaps = append(gaps, time.Since(before).Truncate(time.Second))
		}
	}))
	run := play(t, s, 1, faults.Fault{Kind: faults.Pause, At: time.Second / 2, Step: 3, Length: 7 * time.Second})
	if gaps[2] != 7*time.Second || gaps[1] != 0 || !strings.Contains(texts(run, model.Fault), "ordinary/process_test.go:") {
		t.Errorf("the sends took %v, and the fault is told as %q", gaps, texts(run, model.Fault))
	}
}

func TestACrashRunsNoDeferredCallWithinTheRun(t *testing.T) {
	s := alone(func(run *sim.Run) {
		gateway, refunds, first := run.Service("gateway"), 0, true
		var unwound atomic.Bool
		run.Invariant(func() error {
			if refunds > 0 || unwound.Load() {
				t.Errorf("%d refunds were made; unwound: %v", refunds, unwound.Load())
			}
			return nil
		})
		run.Serve(func(*sim.Process) sim.Handler {
			return func(*sim.Thread) error {
				if first {
					first = false
					defer func() {
						unwound.Store(true)
						run.Tally("deferred", 1)
						_ = gateway.Call(context.Background(), "refund", func() { refunds++ })
					}()
					time.Sleep(2 * time.Second)
				}
				return nil
			}
		})
	})
	run := play(t, s, 1, faults.Fault{Kind: faults.Crash, At: time.Second, Length: time.Second})
	if run.Tallies["deferred"] != 0 || run.Work == 0 || texts(run, model.Leak) != "" {
		t.Errorf("tallies %v, work %d, leak %q", run.Tallies, run.Work, texts(run, model.Leak))
	}
}

func TestACallNeedsNoContext(t *testing.T) {
	s := alone(func(run *sim.Run) {
		mail := run.Service("mail")
		run.Serve(func(*sim.Process) sim.Handler {
			return func(*sim.Thread) error {
				sent := make(chan error)
				time.AfterFunc(time.Second, func() { sent <- mail.Call(context.Background(), "send", func() {}) })
				return <-sent
			}
		})
	})
	s.Clients = 2
	if notes := texts(play(t, s, 1), model.Note); !strings.Contains(notes, "send for client-1") || !strings.Contains(notes, "send for client-2") {
		t.Errorf("the calls are told as:\n%s", notes)
	}
}

func TestEachProcessHasItsOwnClocks(t *testing.T) {
	type reading struct{ wall, monotonic time.Duration }
	for _, c := range []struct {
		skew   faults.Fault
		want   reading
		endsAt time.Duration
	}{
		{faults.Fault{Mode: faults.Jump, Shift: -time.Hour}, reading{10*time.Second - time.Hour, 10 * time.Second}, 10 * time.Second},
		{faults.Fault{Mode: faults.Drift, Shift: -2 * time.Second, Length: 5 * time.Second}, reading{10 * time.Second, 10 * time.Second}, 12 * time.Second},
		{faults.Fault{Mode: faults.Drift, Shift: time.Second, Length: 5 * time.Second}, reading{10 * time.Second, 10 * time.Second}, 9 * time.Second},
	} {
		var got [3]reading
		s := alone(func(run *sim.Run) {
			mail := run.Service("mail")
			run.Serve(func(p *sim.Process) sim.Handler {
				return func(t *sim.Thread) error {
					if began := time.Now(); t.Round() == 0 {
						time.Sleep(10 * time.Second)
						got[p.Index()] = reading{time.Since(began.Round(0)).Round(time.Second / 10), time.Since(began).Round(time.Second / 10)}
						return mail.Call(t.Context(), "send", func() {})
					}
					return nil
				}
			})
		})
		s.Clients, c.skew.Kind, c.skew.At = 2, faults.Skew, time.Second
		run := play(t, s, 1, c.skew)
		if got[1] != c.want || got[2] != (reading{10 * time.Second, 10 * time.Second}) {
			t.Errorf("%+v: the clocks moved by %v", c.skew, got[1:])
		}
		for _, e := range run.History.Events {
			if strings.HasSuffix(e.Text, "send for client-1") && e.At.Round(time.Second/10) != c.endsAt {
				t.Errorf("%+v: the sleep ended at %v", c.skew, e.At)
			}
		}
	}
}

// timerLock is lockimpl with a context that only a timer ends, as most locks have.
func timerLock() sim.Lock {
	lock := locks.Lockimpl()
	open := lock.Open
	lock.Open = func(p *sim.Process) sim.Locker { return timerLocker{open(p)} }
	return lock
}

type timerLocker struct{ sim.Locker }

func (l timerLocker) Lock(ctx context.Context, r sim.Request) (sim.Hold, error) {
	hold, err := l.Locker.Lock(ctx, r)
	if err == nil {
		var cancel context.CancelFunc
		hold.Context, cancel = context.WithCancel(hold.Context)
		context.AfterFunc(hold.Context, cancel)
	}
	return hold, err
}

func TestALockIsJudgedByWhatItSaysOnWaking(t *testing.T) {
	s := sim.Scenario{Lock: locks.Lockimpl(), Workload: workloads.Counter(), Topology: sim.Single, Clients: 2, Rounds: 1, Hold: time.Second}
	pause := faults.Fault{Kind: faults.Pause, Moment: faults.Holding, Length: time.Minute}
	for seed := range uint64(30) {
		if v := play(t, s, seed, pause).Verdicts; v.Of(model.Exclusion).Status != model.Held || v.Of(model.Outcome).Status != model.Held {
			t.Fatalf("seed %d: %+v", seed, v)
		}
	}
	s.Lock = timerLock()
	if text := firstBroken(t, s, model.Outcome, 30, pause).Verdicts.Of(model.Outcome).Violations[0].Text; !strings.Contains(text, "was told that it was live") {
		t.Error(text)
	}
}

// holdingToTheEnd has two clients, one after the other, work for as long as their holds last.
func holdingToTheEnd(lock sim.Lock) sim.Scenario {
	return sim.Scenario{Lock: lock, Topology: sim.Single, Clients: 2, Rounds: 1, Think: 1, Workload: sim.Workload{Start: func(run *sim.Run) {
		run.Serve(func(p *sim.Process) sim.Handler {
			return func(t *sim.Thread) error {
				_ = t.Sleep(t.Context(), time.Duration(p.Index())*time.Second)
				hold, err := t.Lock(t.Context(), sim.Request{Name: "x", Lease: 20 * time.Second})
				if err == nil {
					_ = t.Sleep(hold.Context(), time.Minute)
					_ = hold.Unlock()
				}
				return err
			}
		})
	}}}
}

func TestDriftIsALimitOnlyBeyondTheMargin(t *testing.T) {
	s := holdingToTheEnd(locks.Lockimpl())
	for _, c := range []struct {
		margin float64
		slow   time.Duration // in 100 s
		want   model.Status
	}{{0.01, 900 * time.Millisecond, model.Held}, {0.01, 10 * time.Second, model.Limit}, {0.2, 10 * time.Second, model.Broken}} {
		s.Lock.MaxDrift = c.margin
		run := play(t, s, 1, faults.Fault{Kind: faults.Skew, Mode: faults.Drift, Shift: -c.slow, Length: 100 * time.Second})
		if v := run.Verdicts.Of(model.Exclusion); v.Status != c.want {
			t.Errorf("with a margin of %v and a clock %v slow in 100 s: %+v", c.margin, c.slow, v)
		}
	}
}

func TestTimesOfTwoProcessesAreComparedByTheWallClock(t *testing.T) {
	var apart time.Duration
	s := alone(func(run *sim.Run) {
		read := make(chan time.Time, 1)
		run.Serve(func(p *sim.Process) sim.Handler {
			return func(t *sim.Thread) error {
				if t.Round() == 0 {
					time.Sleep(time.Duration(p.Index()) * time.Second)
					if p.Index() == 1 {
						read <- time.Now()
					} else {
						apart = time.Now().Sub(<-read).Round(time.Second) //nolint:staticcheck // Since has a path of its own
					}
				}
				return nil
			}
		})
	})
	s.Clients = 2
	if play(t, s, 1, faults.Fault{Kind: faults.Skew, Shift: time.Hour}); apart != time.Second-time.Hour {
		t.Errorf("they are %v apart", apart)
	}
}

func TestATickerKeepsItsPhaseOverAPause(t *testing.T) {
	var ticks []time.Duration
	play(t, alone(firstRound(func(*sim.Thread) {
		began, ticker := time.Now(), time.Tick(time.Second)
		for range 4 {
			<-ticker
			ticks = append(ticks, time.Since(began).Round(time.Second/10)/time.Millisecond)
		}
	})), 1, faults.Fault{Kind: faults.Pause, At: 1500 * time.Millisecond, Length: 2200 * time.Millisecond})
	if !slices.Equal(ticks, []time.Duration{1000, 3700, 4000, 5000}) {
		t.Errorf("it ticked at %d ms", ticks)
	}
}

// wallLocker is a plain lock that keeps its deadline on the wall clock, and says how much is left.
type wallLocker struct{ rdb redis.UniversalClient }

func (l wallLocker) Lock(ctx context.Context, r sim.Request) (sim.Hold, error) {
	for ; ctx.Err() == nil; time.Sleep(time.Second / 10) {
		deadline := time.Now().Add(9 * time.Second).Round(0)
		if l.rdb.SetNX(ctx, r.Name, uuid.NewString(), 10*time.Second).Val() {
			return sim.Hold{
				Unlock:     func(context.Context) error { return sim.ErrNotHeld },
				ValidUntil: func() time.Time { return time.Now().Add(time.Until(deadline)) },
			}, nil
		}
	}
	return sim.Hold{}, ctx.Err()
}

func TestALockThatTrustsTheWallClockIsCaught(t *testing.T) {
	s := holdingToTheEnd(sim.Lock{Open: func(p *sim.Process) sim.Locker { return wallLocker{p.Redis()} }})
	for _, c := range []struct {
		at, shift time.Duration
		want      model.Status
	}{{0, 5 * time.Second, model.Held}, {0, -5 * time.Second, model.Held}, {5 * time.Second, -5 * time.Second, model.Broken}} {
		if v := play(t, s, 1, faults.Fault{Kind: faults.Skew, At: c.at, Shift: c.shift}).Verdicts.Of(model.Exclusion); v.Status != c.want {
			t.Errorf("with a jump of %v at %v: %+v", c.shift, c.at, v)
		}
	}
}
