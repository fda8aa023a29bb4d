package locks_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
	"github.com/locksim/locksim/sim/workloads"
)

// seeds is quick in a plain run, and deep with LOCKSIM_DEEP set.
func seeds(quick, deep uint64) uint64 {
	if os.Getenv("LOCKSIM_DEEP") != "" {
		return deep
	}
	return quick
}

func play(t *testing.T, s sim.Scenario, trial sim.Trial) sim.Result {
	t.Helper()
	result, err := s.Play(t, trial)
	if err != nil {
		t.Fatalf("seed %d: %v", trial.Seed, err)
	}
	return result
}

// firstBroken returns the first of n seeds that breaks p on a single server, or 0.
func firstBroken(t *testing.T, lock sim.Lock, p model.Property, n uint64) uint64 {
	s := sim.Scenario{Lock: lock, Workload: workloads.Orders(), Topology: sim.Single}
	for seed := uint64(1); seed <= n; seed++ {
		if play(t, s, sim.Trial{Seed: seed}).Verdicts.Of(p).Status == model.Broken {
			return seed
		}
	}
	return 0
}

func TestSweepsFindEachHomemadeFlaw(t *testing.T) {
	for p, flawed := range map[model.Property][]sim.Lock{
		model.Liveness:  {locks.Setnx(), locks.SetnxExpire()},
		model.Exclusion: {locks.Local(), locks.SetnxTTL(), locks.SetnxOwner()},
	} {
		for _, lock := range flawed {
			if firstBroken(t, lock, p, 500) == 0 {
				t.Errorf("no seed breaks %s of %s", p, lock.Name)
			}
		}
	}
	if seed := firstBroken(t, locks.SetnxLua(), model.Exclusion, seeds(50, 500)); seed != 0 {
		t.Errorf("seed %d breaks exclusion of setnx-lua", seed)
	}
}

func TestLocksAreSoundWithoutFaults(t *testing.T) {
	for _, lock := range []sim.Lock{
		locks.Setnx(), locks.SetnxExpire(), locks.SetnxTTL(), locks.SetnxOwner(), locks.SetnxLua(),
		locks.Redisson(), locks.Redsync(), locks.Redislock(),
	} {
		t.Run(lock.Name, func(t *testing.T) {
			s := sim.Scenario{Lock: lock, Workload: workloads.Orders(), Topology: sim.Single, Faults: []faults.Kind{}, Hold: time.Second}
			s.Sweep(t, int(seeds(10, 500)))
		})
	}
	t.Run("local, in one process", func(t *testing.T) {
		sim.Scenario{Lock: locks.Local(), Workload: workloads.Counter(), Clients: 1, Threads: 3, Faults: []faults.Kind{}}.Sweep(t, 10)
	})
}

func TestOtherPeoplesLocksRepeat(t *testing.T) {
	for _, s := range []sim.Scenario{
		{Lock: locks.Redsync()}, {Lock: locks.Redsync(), Topology: sim.Quorum},
		{Lock: locks.Redislock()}, {Lock: locks.Redisson()}, {Lock: locks.Redisson(), Topology: sim.Cluster},
	} {
		s.Workload = workloads.Orders()
		for seed := range seeds(5, 2000) {
			if err := s.Repeat(t, play(t, s, sim.Trial{Seed: seed + 1})); err != nil {
				t.Fatalf("%s %s: %v", s.Lock.Name, s.Topology, err)
			}
		}
	}
}

// Client 1 sleeps through its release, so its lock expires. Client 2 has slept with the TTL on its way to it.
func TestLockimplWaiterThatReadsATTLLateStillWakesAtTheExpiry(t *testing.T) {
	s := sim.Scenario{Lock: locks.Lockimpl(), Workload: workloads.Orders(), Topology: sim.Single, Clients: 2, Threads: 1, Rounds: 1}
	r := play(t, s, sim.Trial{Seed: 183, Faults: faults.Plan{
		{Kind: faults.Pause, Moment: faults.Answered, Nth: 16, Client: 1, Length: 22389 * time.Millisecond},
		{Kind: faults.Pause, Moment: faults.Answered, Nth: 18, Client: 2, Length: 5002 * time.Millisecond},
	}})
	expiry := slices.IndexFunc(r.History.Events, func(e model.Event) bool { return e.Kind == model.Removed })
	if expiry < 0 || r.History.Events[expiry].Cause != "expired" || !slices.ContainsFunc(r.History.Events[:expiry], func(e model.Event) bool { return e.Fault == 2 }) {
		t.Fatal("the first lock does not expire after both pauses have begun")
	}
	if v := r.Verdicts.Of(model.Liveness); v.Status != model.Held {
		t.Errorf("liveness is %s: %+v", v.Status, v.Violations)
	}
}

func TestCasesInTheDocsStillShowTheirViolations(t *testing.T) {
	paths, _ := filepath.Glob("../../docs/cases/*.json")
	if len(paths) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			file, err := os.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			c, err := sim.ReadCase(file)
			if err != nil {
				t.Fatal(err)
			}
			lock := slices.IndexFunc(locks.All(), func(l sim.Lock) bool { return l.Name == c.Scenario.Lock })
			workload := slices.IndexFunc(workloads.All(), func(w sim.Workload) bool { return w.Name == c.Scenario.Workload })
			if lock < 0 || workload < 0 {
				t.Fatalf("no lock %q, or no workload %q", c.Scenario.Lock, c.Scenario.Workload)
			}
			v := play(t, c.Scenario.Scenario(locks.All()[lock], workloads.All()[workload]), c.Trial()).Verdicts.Of(c.Property)
			if v.Status != c.Status || !slices.ContainsFunc(v.Violations, func(v model.Violation) bool { return v.Cause == c.Cause }) {
				t.Errorf("%s is %s, want %s with cause %s", c.Property, v.Status, c.Status, c.Cause)
			}
		})
	}
}
