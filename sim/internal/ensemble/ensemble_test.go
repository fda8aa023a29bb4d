package ensemble_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
	"github.com/locksim/locksim/sim/workloads"
)

const (
	lease = 30 * time.Second
	tick  = 2 * time.Second
)

// holding has each client take one lock once, and keep it for d.
func holding(clients int, d time.Duration) sim.Scenario {
	return sim.Scenario{Lock: locks.ZooKeeper(), Clients: clients, Rounds: 1, Think: time.Millisecond, Workload: sim.Workload{Start: func(run *sim.Run) {
		run.Serve(func(*sim.Process) sim.Handler {
			return func(t *sim.Thread) error {
				h, err := t.Lock(t.Context(), sim.Request{Name: "a/b"})
				if err != nil {
					return err
				}
				_ = t.Sleep(h.Context(), d)
				return h.Unlock()
			}
		})
	}}}
}

func play(t *testing.T, s sim.Scenario, seed uint64, plan ...faults.Fault) sim.Result {
	t.Helper()
	r, err := s.Play(t, sim.Trial{Seed: seed, Faults: plan})
	if err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	return r
}

func events(r sim.Result, kind model.Kind) []model.Event {
	return slices.DeleteFunc(slices.Clone(r.History.Events), func(e model.Event) bool { return e.Kind != kind })
}

func wantNothingBroken(t *testing.T, r sim.Result) {
	t.Helper()
	for _, v := range r.Verdicts {
		if v.Status == model.Broken {
			t.Errorf("seed %d broke %s: %s", r.Seed, v.Property, v.Violations[0].Text)
		}
	}
}

func TestAnElectionTakesTimeAndKeepsTheQueue(t *testing.T) {
	const struck, detect = time.Second, 4 * time.Second
	for _, mode := range faults.Failover.Modes() {
		r := play(t, holding(3, 2*time.Second), 1, faults.Fault{Kind: faults.Failover, Mode: mode, At: struck, Detect: detect, Length: 15 * time.Second})
		wantNothingBroken(t, r)
		if r.Paths["zookeeper: a leader was elected"] != 1 {
			t.Errorf("%s: want one election, got %v", mode, r.Paths)
		}
		queued, stored := events(r, model.Queued), events(r, model.Stored)
		for i := range 3 {
			if queued[i].At > struck || stored[i].Hold != queued[i].Hold {
				t.Errorf("%s: place %d in the queue was %+v, but grant %d was %+v", mode, i+1, queued[i], i+1, stored[i])
			}
		}
		if stored[1].At < struck+detect {
			t.Errorf("%s: the lock changed hands at %v, before the election could end", mode, stored[1].At)
		}
	}
}

func TestOnlyAMajorityGrants(t *testing.T) {
	const outage = 20 * time.Second
	for name, c := range map[string]struct {
		servers []int
		grants  bool
	}{"one follower": {[]int{2}, true}, "the leader": {[]int{1}, true}, "both followers": {[]int{2, 3}, false}, "the leader and a follower": {[]int{1, 3}, false}} {
		for _, f := range []faults.Fault{{Kind: faults.Restart}, {Kind: faults.Partition, Mode: faults.ServerLinks}, {Kind: faults.Partition, Mode: faults.ReplicaLinks}} {
			var plan faults.Plan
			for _, server := range c.servers {
				f.Server, f.Length = server, outage
				plan = append(plan, f)
			}
			r := play(t, holding(2, time.Second), 1, plan...)
			if first := events(r, model.Stored)[0].At; (first < outage) != c.grants {
				t.Errorf("with %s out for %v (%s %s), the first grant was at %v", name, outage, f.Kind, f.Mode, first)
			}
		}
	}
}

func TestAServerCutOffFromItsPeersDropsItsHolderBeforeTheSessionExpires(t *testing.T) {
	told := 0
	for server := 1; server <= 3; server++ {
		r := play(t, holding(1, 2*lease), 1, faults.Fault{Kind: faults.Partition, Mode: faults.ReplicaLinks, Server: server, At: time.Second, Length: 3 * lease})
		wantNothingBroken(t, r)
		for _, e := range events(r, model.Notice) {
			if told++; e.At < 5*tick || e.At > 7*tick {
				t.Errorf("with server %d cut off, the holder was told at %v", server, e.At)
			}
		}
	}
	// The leader's loss reaches everyone, a follower's only its own clients.
	if told != 1 && told != 2 {
		t.Errorf("the holder was told in %d of 3 runs", told)
	}
}

// The leader and the other follower are a majority, so this fault explains no wait of their clients.
func TestAFollowersFaultTouchesOnlyItsOwnClients(t *testing.T) {
	const struck = 3 * time.Millisecond // while sessions open and the first writes wait for their commit
	for _, f := range []faults.Fault{{Kind: faults.Stall}, {Kind: faults.Partition, Mode: faults.ServerLinks, OneWay: faults.Reply}} {
		f.Server, f.At, f.Length = 2, struck, lease/2
		own, others := 0, 0
		for seed := range uint64(8) {
			r, err := holding(3, time.Second).Play(t, sim.Trial{Seed: seed, Faults: faults.Plan{f}, Trace: true})
			if err != nil {
				t.Fatal(err)
			}
			wantNothingBroken(t, r)
			for _, e := range events(r, model.Hit) {
				if own++; e.Client == "" || e.Node != "zk-2" {
					t.Errorf("%s, seed %d: %+v", f.Kind, seed, e)
				}
			}
			others += len(slices.DeleteFunc(events(r, model.Message), func(e model.Event) bool { return e.Node == "zk-2" || e.At < struck || e.At > f.Length }))
		}
		if own == 0 || others == 0 {
			t.Errorf("%s: %d hits, and %d messages of other servers meanwhile", f.Kind, own, others)
		}
	}
}

func TestACrashedHoldersSessionExpires(t *testing.T) {
	r := play(t, holding(2, time.Second), 1, faults.Fault{Kind: faults.Crash, Moment: faults.Holding, Length: 2 * lease})
	wantNothingBroken(t, r)
	removed := events(r, model.Removed)[0]
	if silence := removed.At - events(r, model.Fault)[0].At; removed.Cause != "expired" || silence < lease-10*time.Millisecond || silence > lease+tick+10*time.Millisecond {
		t.Errorf("the node went after %v, as %q", silence, removed.Cause)
	}
}

func TestSessionsFollowTheMonotonicClock(t *testing.T) {
	jump := play(t, holding(2, lease), 1, faults.Fault{Kind: faults.Clock, Mode: faults.Jump, Server: 1, At: time.Second, Shift: 10 * lease})
	if lost := slices.Concat(events(jump, model.Lost), events(jump, model.Notice)); len(lost) > 0 {
		t.Errorf("a jump of the wall clock ended a hold: %+v", lost)
	}
	drift := play(t, holding(2, lease), 1, faults.Fault{Kind: faults.Crash, Moment: faults.Holding, Length: 2 * lease},
		faults.Fault{Kind: faults.Clock, Mode: faults.Drift, Server: 1, Length: lease, Shift: lease / 2})
	wantNothingBroken(t, drift)
	if lost := events(drift, model.Lost); len(lost) == 0 || lost[0].Cause != "clock" {
		t.Errorf("a racing clock should have ended a session early, got %+v", lost)
	}
}

func TestEveryMomentIsReached(t *testing.T) {
	for _, m := range faults.Moments() {
		if m == faults.Read || m == faults.WriteSent { // the database's
			continue
		}
		r := play(t, holding(2, lease), 1, faults.Fault{Kind: faults.Pause, Moment: m, Length: time.Second})
		if r.FaultsFired[faults.Pause] != 1 {
			t.Errorf("no fault struck at %s", m)
		}
	}
}

func TestARequestThatIsNotServedStopsTheRun(t *testing.T) {
	s := sim.Scenario{Lock: locks.ZooKeeper(), Workload: sim.Workload{Start: func(run *sim.Run) {
		run.Serve(func(p *sim.Process) sim.Handler {
			return func(*sim.Thread) error {
				_, _, err := p.ZooKeeper(nil).GetACL("/")
				return err
			}
		})
	}}}
	if _, err := s.Play(t, sim.Trial{Faults: faults.Plan{}}); err == nil || !strings.Contains(err.Error(), "getACL") {
		t.Errorf("got %v, want an error that names getACL", err)
	}
}

func TestTheSavedCasesStillShowTheClientsWeaknesses(t *testing.T) {
	for file, property := range map[string]model.Property{"zookeeper-orphan.json": model.Liveness, "zookeeper-pause.json": model.Exclusion} {
		saved, err := os.ReadFile("../../../docs/cases/" + file)
		if err != nil {
			t.Fatal(err)
		}
		c, err := sim.ReadCase(bytes.NewReader(saved))
		if err != nil {
			t.Fatal(err)
		}
		s := c.Scenario.Scenario(locks.ZooKeeper(), workloads.Orders())
		if got := play(t, s, c.Seed, c.Faults...).Verdicts.Of(property).Status; got != model.Broken {
			t.Errorf("%s: %s is %s", file, property, got)
		}
	}
}

// Under every kind of fault, only the two known weaknesses of the client show, and every run repeats.
func TestSweep(t *testing.T) {
	count := uint64(40)
	if os.Getenv("LOCKSIM_DEEP") == "1" {
		count = 2000
	}
	// In the first five a fault stands between a client's server and the majority. In 1344 two contenders retry at one instant.
	seeds := []uint64{550, 570, 1354, 1886, 1948, 1344}
	for seed := range count {
		seeds = append(seeds, seed)
	}
	s := sim.Scenario{Lock: locks.ZooKeeper(), Workload: workloads.Counter(), Fence: sim.FenceClaim, Clients: 2, Threads: 2, Rounds: 3}
	for _, seed := range seeds {
		r := play(t, s, seed)
		if err := s.Repeat(t, r); err != nil {
			t.Error(err)
		}
		orphaned := r.Paths["zookeeper: a session queued behind its own node"] > 0
		notAFalseBusy := func(v model.Violation) bool {
			return !v.Excused && !strings.Contains(v.Text, "told that someone else had the lock")
		}
		known := map[model.Property]bool{
			model.Liveness:  orphaned,
			model.Outcome:   orphaned && !slices.ContainsFunc(r.Verdicts.Of(model.Outcome).Violations, notAFalseBusy),
			model.Exclusion: r.FaultsFired[faults.Pause] > 0, model.Overlap: r.FaultsFired[faults.Pause] > 0,
		}
		r.Verdicts = slices.DeleteFunc(r.Verdicts, func(v model.Verdict) bool { return known[v.Property] })
		wantNothingBroken(t, r)
	}
}
