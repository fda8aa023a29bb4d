package sim_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
	"github.com/locksim/locksim/sim/workloads"
)

func brokenIn(r sim.Result) (text string) {
	for _, v := range r.Verdicts {
		if v.Status == model.Broken {
			text += fmt.Sprintf("%s: %s\n", v.Property, v.Violations[0].Text)
		}
	}
	return text
}

// firstBroken returns what is broken in the first of so many seeds that has anything broken.
func firstBroken(t *testing.T, s sim.Scenario, seeds uint64) string {
	t.Helper()
	for seed := range seeds {
		if text := brokenIn(mustPlay(t, s, sim.Trial{Seed: seed + 1})); text != "" {
			return fmt.Sprintf("seed %d: %s", seed+1, text)
		}
	}
	return ""
}

func TestTheContractFindsEachFlawAndPassesTheSoundLock(t *testing.T) {
	evict, crash, none := []faults.Kind{faults.Evict}, []faults.Kind{faults.Crash}, []faults.Kind{}
	scenario := func(f flaw, kinds []faults.Kind) sim.Scenario {
		return sim.Scenario{Lock: flawedLock(f), Workload: workloads.Contract(), Topology: sim.Single, Faults: kinds, Lease: 5 * time.Second}
	}
	for _, kinds := range [][]faults.Kind{evict, crash, none} {
		if text := firstBroken(t, scenario(sound, kinds), 25); text != "" {
			t.Errorf("the sound lock, under %v: %s", kinds, text)
		}
	}
	for _, c := range []struct {
		flaw  flaw
		kinds []faults.Kind
		want  string
	}{
		{deafRenewal, evict, "was gone, but the hold went on"},
		{deafBareRenewal, evict, "was gone, but the hold went on"},
		{deafReentry, evict, "although the server had answered without its record"},
		{givesUpEarly, none, "the lock gave up after"},
		{countsFromCall, none, "liveness"},
		{renewsFixedLease, none, "for a fixed lease of"},
		{ownerPerProcess, none, "Two callers held"},
		{unlockNeverReturns, none, "called Unlock on"},
	} {
		if text := firstBroken(t, scenario(c.flaw, c.kinds), 200); !strings.Contains(text, c.want) {
			t.Errorf("%s: got %q, want %q in it", c.flaw, text, c.want)
		}
	}
}

// twoCallers has client 1 hold a name for a while, and client 2 ask for it a second in.
func twoCallers(lock sim.Lock, hold time.Duration, second sim.Request) sim.Scenario {
	return sim.Scenario{Lock: lock, Topology: sim.Single, Lease: 5 * time.Second, Clients: 2, Rounds: 1, Workload: serving(func(p *sim.Process, t *sim.Thread) error {
		request, hold := sim.Request{Name: second.Name}, hold
		if t.Round() > 0 {
			return nil
		}
		if p.Index() == 2 {
			request, hold = second, time.Second
			_ = t.Sleep(t.Context(), time.Second)
		}
		h, err := t.Lock(t.Context(), request)
		if err != nil {
			return err
		}
		_ = t.Sleep(h.Context(), hold)
		return h.Unlock()
	})}
}

func TestTimeIsJudged(t *testing.T) {
	dies := faults.Plan{{Kind: faults.Crash, At: 2 * time.Second, Length: time.Minute}}
	for _, c := range []struct {
		flaw    flaw
		hold    time.Duration
		request sim.Request
		plan    faults.Plan
		want    string
	}{
		{overshoots, 20 * time.Minute, sim.Request{Name: "x", Wait: time.Second}, faults.Plan{}, "but the call went on for"},
		{missesExpiry, 3 * time.Second, sim.Request{Name: "x", Wait: 20 * time.Second}, dies, "Nobody held"},
		{countsFromCall, 10 * time.Second, sim.Request{Name: "x", Lease: 5 * time.Second}, faults.Plan{}, "was worth only"},
	} {
		for f, want := range map[flaw]string{c.flaw: c.want, sound: ""} {
			got := brokenIn(mustPlay(t, twoCallers(flawedLock(f), c.hold, c.request), sim.Trial{Seed: 1, Faults: c.plan}))
			if !strings.Contains(got, want) || want == "" && got != "" {
				t.Errorf("%s, beside %q: got %q, want %q", f, c.flaw, got, want)
			}
		}
	}
}

func TestCostShowsAFlood(t *testing.T) {
	for f, over := range map[flaw]bool{floods: true, sound: false} {
		cost := mustPlay(t, twoCallers(flawedLock(f), 11*time.Second, sim.Request{Name: "x"}), sim.Trial{Seed: 1, Faults: faults.Plan{}}).Cost
		if cost.Grants != 2 || cost.RequestsPerGrant() > 4000 != over || cost.LongestCall.Round(time.Second) != 10*time.Second {
			t.Errorf("%s: %+v", f, cost)
		}
	}
}

// extendedRedsync is redsync with a goroutine that extends it, and that ends the hold's validity if that fails.
func extendedRedsync(options ...redsync.Option) sim.Lock {
	return sim.Lock{Name: "extended", Renews: true, Open: func(p *sim.Process) sim.Locker {
		library, lease := redsync.New(goredis.NewPool(p.Redis())), p.Scenario().Lease
		return lockFunc(func(ctx context.Context, r sim.Request) (sim.Hold, error) {
			mutex := library.NewMutex(r.Name, append(options, redsync.WithExpiry(lease))...)
			if err := mutex.LockContext(ctx); err != nil {
				return sim.Hold{}, err
			}
			var until atomic.Pointer[time.Time]
			until.Store(new(mutex.Until()))
			extending, stop := context.WithCancel(context.WithoutCancel(ctx))
			go func() {
				for {
					select {
					case <-extending.Done():
						return
					case <-time.After(lease / 3):
					}
					if kept, _ := mutex.ExtendContext(extending); !kept {
						until.Store(new(time.Now()))
						return
					}
					until.Store(new(mutex.Until()))
				}
			}()
			return sim.Hold{ValidUntil: func() time.Time { return *until.Load() }, Unlock: func(ctx context.Context) error {
				stop()
				if released, _ := mutex.UnlockContext(ctx); !released {
					return sim.ErrNotHeld
				}
				return nil
			}}, nil
		})
	}}
}

func TestAKeyThatExtendMakesAgainIsNoExcuse(t *testing.T) {
	overwrite := sim.Workload{Clients: 2, Rounds: 1, Start: func(run *sim.Run) {
		db := run.Database(sim.Table{})
		run.Serve(func(p *sim.Process) sim.Handler {
			return func(t *sim.Thread) error {
				if t.Round() > 0 {
					return nil
				}
				work := time.Minute
				if p.Index() == 2 {
					work = 0
					_ = t.Sleep(t.Context(), 2300*time.Millisecond)
				}
				h, err := t.Lock(t.Context(), sim.Request{Name: "x"})
				if err != nil {
					return err
				}
				defer h.Unlock() //nolint:errcheck // judged by the checkers
				n, err := db.Read(h, "x")
				return errors.Join(err, t.Sleep(h.Context(), work), db.Write(h, "x", n+1))
			}
		})
		run.Invariant(func() error {
			if db.Peek("x") != int64(len(db.Log())) {
				return sim.Breach{Key: "x", Problem: "an update was lost"}
			}
			return nil
		})
	}}
	trial := sim.Trial{Seed: 1, Faults: faults.Plan{{Kind: faults.Evict, At: 2 * time.Second}}}
	s := sim.Scenario{Lock: extendedRedsync(redsync.WithSetNXOnExtend()), Workload: overwrite, Topology: sim.Single}
	if got := mustPlay(t, s, trial).Verdicts.Of(model.Data); got.Status != model.Broken {
		t.Errorf("with WithSetNXOnExtend: %+v", got)
	}
	s.Lock = extendedRedsync()
	if r := mustPlay(t, s, trial); brokenIn(r) != "" || r.Verdicts.Of(model.Data).Status != model.Held {
		t.Errorf("without it: %+v", r.Verdicts)
	}
}

// permits is a shop behind a semaphore of its own, whose two permits expire after ttl if that is set.
func permits(ttl time.Duration, stock int64) sim.Scenario {
	return handling(func(t *sim.Thread, p *sim.Process, _ *sim.Service) error {
		ctx, rdb := t.Context(), p.Redis()
		for range 50 {
			for _, permit := range []string{"permit:1", "permit:2"} {
				if !rdb.SetNX(ctx, permit, "taken", ttl).Val() {
					continue
				}
				defer rdb.Del(ctx, permit)
				if _ = t.Sleep(ctx, time.Second); rdb.Incr(ctx, "sold").Val() > stock {
					return errors.New("sold out")
				}
				return nil
			}
			_ = t.Sleep(ctx, 100*time.Millisecond)
		}
		return errors.New("no permit")
	})
}

func TestAHandlerWithItsOwnLockMakesProgress(t *testing.T) {
	var bothCrash faults.Plan
	for client := range 2 {
		bothCrash = append(bothCrash, faults.Fault{Kind: faults.Crash, Client: client + 1, At: 500 * time.Millisecond, Length: time.Second})
	}
	for name, c := range map[string]struct {
		ttl     time.Duration
		stock   int64
		starved bool
	}{
		"no expiry": {0, 100, true}, "an expiry": {2 * time.Second, 100, false},
		"an expiry of many leases": {10 * time.Minute, 100, false}, "sold out": {2 * time.Second, 3, false},
	} {
		s := permits(c.ttl, c.stock)
		s.Clients, s.Threads = 2, 1
		if got := brokenIn(mustPlay(t, s, sim.Trial{Seed: 1, Faults: bothCrash})); strings.Contains(got, "failed in every round") != c.starved {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestLockimplKeepsItsContract(t *testing.T) {
	for _, lock := range []sim.Lock{locks.Lockimpl(), locks.LockimplFair()} {
		for topology, acks := range map[sim.Topology]int{sim.Single: 0, sim.Sentinel: 2, sim.Cluster: 0} {
			t.Run(lock.Name+"/"+string(topology), func(t *testing.T) {
				sim.Scenario{Lock: lock, Workload: workloads.Contract(), Topology: topology, Acks: acks}.Sweep(t, sweepLength(6, 20))
			})
		}
	}
}

// A re-entry is cancelled on its way, and only its clean-up hears that the record is gone.
func TestLockimplTellsItsHolderWhatACleanUpHears(t *testing.T) {
	s := sim.Scenario{Lock: locks.Lockimpl(), Topology: sim.Single, Clients: 1, Rounds: 1, Workload: serving(func(_ *sim.Process, t *sim.Thread) error {
		h, err := t.Lock(t.Context(), sim.Request{Name: "x"})
		if err != nil {
			return err
		}
		defer h.Unlock() //nolint:errcheck // judged by the checkers
		_ = t.Sleep(h.Context(), time.Second)
		brief, cancel := context.WithTimeout(h.Context(), 50*time.Microsecond)
		defer cancel()
		if inner, err := t.Lock(brief, sim.Request{Name: "x"}); err == nil {
			return inner.Unlock()
		}
		return t.Sleep(h.Context(), time.Second)
	})}
	r := mustPlay(t, s, sim.Trial{Seed: 1, Faults: faults.Plan{{Kind: faults.Evict, At: 500 * time.Millisecond}}})
	if brokenIn(r) != "" || r.Paths["holder told of loss"] != 1 {
		t.Errorf("%s%v", brokenIn(r), r.Paths)
	}
}

func TestTheOtherKindsKeepTheirContract(t *testing.T) {
	scenarios := []sim.Scenario{{Lock: locks.LockimplElection(), Workload: workloads.Leader()}, {Workload: workloads.Once(), Acks: 1, Idempotent: true}}
	for _, lock := range []sim.Lock{locks.LockimplRW(), locks.LockimplSemaphore(), locks.LockimplMulti()} {
		scenarios = append(scenarios, sim.Scenario{Lock: lock, Workload: workloads.Contract(), Clients: 2})
	}
	for _, s := range scenarios {
		for _, s.Topology = range []sim.Topology{sim.Sentinel, sim.Cluster} {
			t.Run(s.Lock.Name+"/"+s.Workload.Name+"/"+string(s.Topology), func(t *testing.T) {
				s.Lease = 6 * time.Second
				s.Sweep(t, sweepLength(5, 15))
			})
		}
	}
}

func TestAMisusedLockCallLeavesNoVerdict(t *testing.T) {
	for _, c := range []struct {
		lock    sim.Lock
		permits int
		names   []string
		want    string
	}{
		{locks.LockimplSemaphore(), -1, []string{"a"}, "Permits is -1"},
		{locks.LockimplSemaphore(), 4, []string{"a"}, "the lock has 3"},
		{locks.LockimplMulti(), 0, nil, "one or more names"},
		{locks.LockimplMulti(), 0, []string{"a", "b", "a"}, "names that differ"},
		{locks.Lockimpl(), 0, []string{"a", "b"}, "Abilities.LockAll"},
	} {
		s := alone(func(run *sim.Run) {
			firstRound(run, func(*sim.Process) sim.Handler {
				return func(th *sim.Thread) error {
					_, err := th.LockAll(th.Context(), sim.Request{Permits: c.permits}, c.names...)
					return err
				}
			})
		})
		s.Lock = c.lock
		if _, err := s.Play(t, sim.Trial{}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	if _, err := (sim.Scenario{Lock: locks.Lockimpl(), Workload: workloads.Leader()}).Resolve(); err == nil || !strings.Contains(err.Error(), "lockimpl-election") {
		t.Errorf("got %v, want the name of the lock that the workload is for", err)
	}
}

func TestAWaitersOwnReleaseIsNoWordOfALoss(t *testing.T) {
	s := sim.Scenario{Lock: locks.LockimplSemaphore(), Workload: workloads.Counter(), Faults: []faults.Kind{}, Hold: time.Second, Think: time.Millisecond}
	kinds := map[model.Kind]int{}
	for _, e := range mustPlay(t, s, sim.Trial{Seed: 1}).History.Events {
		kinds[e.Kind]++
	}
	if kinds[model.Queued] == 0 || kinds[model.Heard] > 0 {
		t.Errorf("%d calls queued, and %d heard that their record was gone", kinds[model.Queued], kinds[model.Heard])
	}
}

func TestAJobThatNeverRunsProvesNothing(t *testing.T) {
	s := alone(func(run *sim.Run) {
		run.Once("marker")
		firstRound(run, func(*sim.Process) sim.Handler { return func(*sim.Thread) error { return nil } })
	})
	if data := mustPlay(t, s, sim.Trial{}).Verdicts.Of(model.Data); data.Status != model.Skipped {
		t.Errorf("data is %s", data.Status)
	}
}

func TestALostMarkerRunsAJobTwice(t *testing.T) {
	s := sim.Scenario{Workload: workloads.Once(), Faults: []faults.Kind{faults.Restart}, Topology: sim.Single, Persist: sim.PersistNone}
	for seed := range uint64(200) {
		if data := mustPlay(t, s, sim.Trial{Seed: seed}).Verdicts.Of(model.Data); len(data.Violations) > 0 {
			if data.Status != model.Limit || data.Violations[0].Cause != "restart" {
				t.Errorf("seed %d: %+v", seed, data)
			}
			return
		}
	}
	t.Error("no restart made a job run twice")
}
