package sim_test

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"math/rand"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/lockimpl"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
	"github.com/locksim/locksim/sim/workloads"
)

// handling is a scenario whose handler takes no lock from the simulator, and whose invariant always holds.
func handling(handle func(t *sim.Thread, p *sim.Process, db *sim.Service) error) sim.Scenario {
	return sim.Scenario{Clients: 2, Rounds: 2, Workload: sim.Workload{Start: func(run *sim.Run) {
		db := run.Service("database")
		run.Invariant(func() error { return nil })
		run.Serve(func(p *sim.Process) sim.Handler {
			return func(t *sim.Thread) error { return handle(t, p, db) }
		})
	}}}
}

func ping(t *sim.Thread, p *sim.Process, _ *sim.Service) error {
	return p.Redis().Ping(t.Context()).Err()
}

// underRedsync works under redsync, with a watchdog of its own, a time-out and a sleep.
func underRedsync(t *sim.Thread, p *sim.Process, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	mutex := redsync.New(goredis.NewPool(p.Redis())).NewMutex(fmt.Sprint("job-", t.Round()))
	if err := mutex.LockContext(ctx); err != nil {
		return err
	}
	defer mutex.Unlock() //nolint:errcheck
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() {
		time.Sleep(time.Second)
		_, _ = mutex.Extend()
	})
	time.Sleep(2 * time.Second)
	return work(ctx)
}

func ordinary(t *sim.Thread, p *sim.Process, db *sim.Service) error {
	return underRedsync(t, p, func(ctx context.Context) error { return db.Call(ctx, "save", func() {}) })
}

// fansOut has goroutines make the same call at once.
func fansOut(t *sim.Thread, p *sim.Process, db *sim.Service) error {
	return underRedsync(t, p, func(ctx context.Context) error {
		errs, arrivals := make([]error, 3), make(chan int, 3)
		var calls sync.WaitGroup
		for i := range errs {
			calls.Go(func() { errs[i] = db.Call(ctx, "fetch", func() { arrivals <- i }) })
		}
		calls.Wait()
		if err := errors.Join(errs...); err != nil {
			return err
		}
		return db.Call(ctx, fmt.Sprint("save ", <-arrivals), func() {})
	})
}

func TestOrdinaryHandlerCodeRepeats(t *testing.T) {
	s := handling(fansOut)
	for seed := range uint64(20) {
		result, err := s.Play(t, sim.Trial{Seed: seed})
		if err == nil {
			err = s.Repeat(t, result)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestFaultsAimAtAHandlersOwnLock(t *testing.T) {
	viaLockimpl := func(t *sim.Thread, p *sim.Process, _ *sim.Service) error {
		client := lockimpl.New(p.Redis(), lockimpl.WithLease(3*time.Second))
		defer client.Close()
		hold, err := client.Mutex("job").Lock(t.Context())
		if err != nil {
			return err
		}
		time.Sleep(1500 * time.Millisecond)
		return hold.Unlock(t.Context())
	}
	// What the server has done with the lock by the time that each moment first comes.
	want := map[faults.Moment][]model.Kind{
		faults.AcquireSent: nil,
		faults.Granted:     {model.Stored},
		faults.Holding:     {model.Stored},
		faults.RenewalSent: {model.Stored},
		faults.Renewed:     {model.Stored, model.Renewed},
		faults.ReleaseSent: {model.Stored, model.Renewed},
		faults.Released:    {model.Stored, model.Renewed, model.Removed},
	}
	for name, s := range map[string]sim.Scenario{"redsync": handling(ordinary), "lockimpl": handling(viaLockimpl)} {
		s.Clients, s.Rounds = 1, 1
		for moment, before := range want {
			var seen []model.Kind
			for _, e := range s.Script(t, faults.Fault{Kind: faults.Pause, Moment: moment, Length: time.Millisecond}).History.Events {
				if e.Kind == model.Fault {
					break
				}
				if e.Name == "job" || e.Name == "job-0" {
					seen = append(seen, e.Kind)
				}
			}
			if !slices.Equal(seen, before) {
				t.Errorf("%s: %s came after %v, want %v", name, moment, seen, before)
			}
		}
	}
}

func TestScriptLosesTheReplyToTheSecondRenewal(t *testing.T) {
	s := sim.Scenario{Lock: locks.Lockimpl(), Workload: workloads.Counter(), Hold: 2 * time.Minute}
	result := s.Script(t, faults.Fault{Kind: faults.Drop, Mode: faults.Reply, Moment: faults.Renewed, Nth: 2})
	if v := result.Verdicts.Of(model.Liveness); v.Status != model.Held {
		t.Errorf("liveness is %s", v.Status)
	}
}

func TestProcessWideStateIsPutBack(t *testing.T) {
	t.Setenv("GODEBUG", "panicnil=0")
	reader := cryptorand.Reader
	var draws [2]int64
	for i := range draws {
		handling(ping).Script(t)
		draws[i] = rand.Int63()
	}
	if draws[0] == draws[1] {
		t.Error("math/rand is still seeded")
	}
	if cryptorand.Reader != reader {
		t.Error("crypto/rand is still seeded")
	}
	if got := os.Getenv("GODEBUG"); got != "panicnil=0" {
		t.Errorf("GODEBUG is %q", got)
	}
}
