package sim_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
)

// duel has client 1 take the lock, read, work for 20 s and write, while client 2 asks a second later and works for 15 s.
var duel = sim.Workload{Name: "duel", Clients: 2, Rounds: 1, Start: func(run *sim.Run) {
	db := run.Database(sim.Table{})
	run.Serve(func(p *sim.Process) sim.Handler {
		return func(t *sim.Thread) error {
			second := time.Duration(p.Index() - 1)
			if err := t.Sleep(t.Context(), second*time.Second); err != nil {
				return err
			}
			h, err := t.Lock(t.Context(), sim.Request{Name: "row"})
			if err != nil {
				return err
			}
			defer h.Unlock() //nolint:errcheck // the checkers judge it
			n, err := db.Read(h, "row")
			if err != nil {
				return err
			}
			if err := t.Sleep(h.Context(), (20-5*second)*time.Second); err != nil {
				return err
			}
			return db.Write(h, "row", n+1)
		}
	})
	run.Invariant(func() error {
		log := db.Log()
		for i := 1; i < len(log); i++ {
			if log[i].Value <= log[i-1].Value {
				return sim.Breach{Key: "row", Problem: "an update was lost"}
			}
		}
		return nil
	})
}}

func violated(r sim.Result) []string {
	var found []string
	for _, v := range r.Verdicts {
		if len(v.Violations) > 0 {
			found = append(found, fmt.Sprintf("%s %s %s", v.Property, v.Status, v.Violations[0].Cause))
		}
	}
	return found
}

// Each schedule is paired with one just on the safe side of it.
func TestScriptedFaultsDoWhatTheySay(t *testing.T) {
	const s = time.Second
	type settings = sim.Scenario
	latePause := func(d time.Duration) faults.Fault {
		return faults.Fault{Kind: faults.Pause, Moment: faults.WriteSent, Length: d}
	}
	failover := func(mode faults.Mode, at faults.Moment) faults.Fault {
		return faults.Fault{Kind: faults.Failover, Mode: mode, Moment: at, Detect: 2 * s, Length: 60 * s}
	}
	restart := func(keeps faults.Mode, after time.Duration) faults.Fault {
		return faults.Fault{Kind: faults.Restart, Mode: keeps, Moment: faults.Holding, At: after, Length: s / 10}
	}
	briefSplit := faults.Fault{Kind: faults.Failover, Mode: faults.CutOffWithReplica, Moment: faults.AcquireSent, Detect: 2 * s, Length: 4 * s}
	both := func(cause string) []string { return []string{"exclusion limit " + cause, "overlap limit " + cause} }
	single := settings{Topology: sim.Single}
	for _, c := range []struct {
		name  string
		given settings
		fault faults.Fault
		want  []string // all of these, or nothing if empty
	}{
		{"a pause within the lease", single, latePause(15 * s), nil},
		{"a pause past the lease", single, latePause(35 * s), []string{"overlap limit pause", "data limit pause"}},
		{"a stale write before the new one, fenced on write", settings{Fence: sim.FenceWrite}, latePause(35 * s), []string{"data limit pause"}},
		{"a stale write after the new one, fenced on write", settings{Fence: sim.FenceWrite}, latePause(80 * s), []string{"overlap limit pause", "no data"}},
		{"a stale write, fenced by claim", settings{Fence: sim.FenceClaim}, latePause(35 * s), []string{"overlap limit pause", "no data"}},
		{"a late write, whose holder renews and waits", single, faults.Fault{Kind: faults.Delay, Mode: faults.Request, Moment: faults.WriteSent, Length: 100 * s}, nil},
		{"a write held by a partition", single, faults.Fault{Kind: faults.Partition, Moment: faults.WriteSent, Length: 35 * s}, []string{"data limit partition"}},
		{"a grant lost in failover", settings{}, failover(faults.Killed, faults.Granted), both("failover")},
		{"a grant lost in a cluster's failover", settings{Topology: sim.Cluster}, faults.Fault{Kind: faults.Failover, Mode: faults.CutOff, Moment: faults.AcquireSent, Detect: s, Length: 200 * s}, []string{"exclusion limit failover"}},
		{"a failover after the grant was copied", settings{}, failover(faults.Killed, faults.Renewed), nil},
		{"one of two replicas acknowledges", settings{Acks: 1}, briefSplit, both("failover")},
		{"both replicas must acknowledge", settings{Acks: 2}, briefSplit, nil},
		{"a restart with nothing", single, restart(faults.KeepNone, 3*s), both("restart")},
		{"a restart that loses its last second", single, restart(faults.KeepEverysec, s/2), both("restart")},
		{"a restart after the grant was synced", single, restart(faults.KeepEverysec, 3*s), nil},
		{"a restart with persistence always", settings{Topology: sim.Single, Persist: sim.PersistAlways}, restart(faults.KeepNone, s/2), nil},
		{"a clock jump past the lease", single, faults.Fault{Kind: faults.Clock, At: s / 2, Shift: 31 * s}, both("clock")},
		{"a clock jump that a renewal repairs", single, faults.Fault{Kind: faults.Clock, At: s / 2, Shift: 15 * s}, nil},
		{"an eviction", single, faults.Fault{Kind: faults.Evict, At: s / 2}, both("evict")},
		{"a crash", single, faults.Fault{Kind: faults.Crash, Moment: faults.Holding, Length: s}, nil},
		{"a lost grant reply", single, faults.Fault{Kind: faults.Drop, Moment: faults.Granted}, nil},
		{"a lost release reply", single, faults.Fault{Kind: faults.Drop, Moment: faults.Released}, nil},
		{"a stall", single, faults.Fault{Kind: faults.Stall, Moment: faults.RenewalSent, Length: 8 * s}, nil},
		{"a slot move", settings{Topology: sim.Cluster}, faults.Fault{Kind: faults.Reshard, Moment: faults.Holding, Length: 12 * s}, nil},
		{"a failover that loses the data itself", settings{Store: sim.InRedis}, failover(faults.CutOff, faults.Read), []string{"data limit store-failover"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			scenario := c.given
			scenario.Lock, scenario.Workload = locks.Lockimpl(), duel
			r, err := scenario.Play(t, sim.Trial{Seed: 1, Faults: faults.Plan{c.fault}})
			if err != nil {
				t.Fatal(err)
			}
			if r.FaultsFired[c.fault.Kind] != 1 {
				t.Fatalf("the fault did not take effect: %v", r.FaultsFired)
			}
			got := violated(r)
			if len(c.want) == 0 && len(got) > 0 {
				t.Errorf("got %q, want no violation", got)
			}
			for _, want := range c.want {
				if want == "no data" && r.Verdicts.Of(model.Data).Status != model.Held || want != "no data" && !slices.Contains(got, want) {
					t.Errorf("got %q, want %q", got, want)
				}
			}
		})
	}
}

// Client 1 is cut off with the old primary. It reads there after client 2 has written to the new one, and writes after the heal.
func TestAStaleReadFromADeposedPrimaryIsTheStoresFault(t *testing.T) {
	const s = time.Second
	inTurn := sim.Workload{Name: "in-turn", Clients: 2, Rounds: 1, Start: func(run *sim.Run) {
		db := run.Database(sim.Table{})
		increment := func(t *sim.Thread, name string, after, work time.Duration) error {
			if err := t.Sleep(t.Context(), after); err != nil {
				return err
			}
			h, err := t.Lock(t.Context(), sim.Request{Name: name})
			if err != nil {
				return err
			}
			defer h.Unlock() //nolint:errcheck // the checkers judge it
			n, err := db.Read(h, name)
			if err = errors.Join(err, t.Sleep(h.Context(), work)); err != nil {
				return err
			}
			return db.Write(h, name, n+1)
		}
		run.Serve(func(p *sim.Process) sim.Handler {
			return func(t *sim.Thread) error {
				if p.Index() == 2 {
					return increment(t, "row", 5*s, 0)
				}
				return errors.Join(increment(t, "other", 0, 0), increment(t, "row", 20*s, 5*s))
			}
		})
		run.Invariant(func() error {
			if log := db.Log(); len(log) >= 2 && log[0] == log[1] {
				return sim.Breach{Key: "row", Problem: "an update was lost"}
			}
			return nil
		})
	}}
	cutOff := faults.Fault{Kind: faults.Failover, Mode: faults.CutOff, Moment: faults.AcquireSent, Detect: s, Length: 22 * s}
	r, err := sim.Scenario{Lock: locks.Lockimpl(), Workload: inTurn, Store: sim.InRedis}.Play(t, sim.Trial{Seed: 1, Faults: faults.Plan{cutOff}})
	if err != nil {
		t.Fatal(err)
	}
	data := r.Verdicts.Of(model.Data)
	if data.Status != model.Limit || !slices.ContainsFunc(data.Violations, func(v model.Violation) bool {
		return v.Name == "row" && v.Cause == "store-failover" && strings.Contains(v.Text, "never got that write")
	}) {
		t.Errorf("%+v", data)
	}
}

func TestAClockThatGoesBackLengthensLeases(t *testing.T) {
	const s = time.Second
	play := func(clients int, plan ...faults.Fault) sim.Result {
		r, err := sim.Scenario{Lock: locks.Redislock(), Workload: duel, Clients: clients}.Play(t, sim.Trial{Seed: 1, Faults: plan})
		if err != nil {
			t.Fatal(err)
		}
		return r
	}
	// redislock asks for its TTL after the grant, and so relies on the longer lease.
	r := play(2, faults.Fault{Kind: faults.Clock, Moment: faults.Granted, Shift: -60 * s},
		faults.Fault{Kind: faults.Evict, At: s / 2}, faults.Fault{Kind: faults.Pause, Client: 1, At: s / 2, Length: 80 * s},
		faults.Fault{Kind: faults.Pause, Client: 2, At: s / 2, Length: 40 * s})
	if got := r.Verdicts.Of(model.Exclusion); got.Status != model.Limit {
		t.Errorf("after an eviction, exclusion is %+v", got)
	}
	// The release fails, and the replica inherits a deadline from a clock that was 200 s ahead of its own.
	r = play(1, faults.Fault{Kind: faults.Clock, Shift: 200 * s},
		faults.Fault{Kind: faults.Failover, Moment: faults.WriteSent, Detect: 10 * s, Length: 12 * s})
	if got := r.Verdicts.Of(model.Liveness); len(got.Violations) > 0 {
		t.Errorf("after a failover, liveness is %+v", got)
	}
}

// A lock that spends its whole lease, with no margin, is to blame for what a clock 0.9% fast does to it.
func TestDriftWithinOnePercentExcusesNothing(t *testing.T) {
	for shift, wantLoss := range map[time.Duration]bool{900 * time.Millisecond: false, 5 * time.Second: true} {
		scenario := sim.Scenario{Lock: locks.Lockimpl(), Workload: duel, Topology: sim.Single}
		r, err := scenario.Play(t, sim.Trial{Seed: 1, Faults: faults.Plan{
			{Kind: faults.Clock, Mode: faults.Drift, Shift: shift, Length: 100 * time.Second},
			{Kind: faults.Crash, Moment: faults.Holding, Length: time.Minute},
		}})
		if err != nil {
			t.Fatal(err)
		}
		if lost := slices.ContainsFunc(r.History.Events, func(e model.Event) bool { return e.Kind == model.Lost }); lost != wantLoss {
			t.Errorf("a drift of %v in 100 s: early expiry recorded as a loss: %v", shift, lost)
		}
	}
}

func TestMinReplicasStopsACutOffPrimary(t *testing.T) {
	scenario := sim.Scenario{Lock: locks.Lockimpl(), Workload: duel, MinReplicas: 1}
	r, err := scenario.Play(t, sim.Trial{Seed: 1, Faults: faults.Plan{
		{Kind: faults.Failover, Mode: faults.CutOff, Moment: faults.Holding, Detect: 2 * time.Second, Length: time.Minute},
	}})
	if err != nil || r.Paths["NOREPLICAS reply"] == 0 {
		t.Errorf("paths %v, error %v", r.Paths, err)
	}
}

// The pause ends both holds while Redis still has their record. The inner Unlock removes it; the outer must not claim to.
func TestUnlockingTwoEndedHoldsTellsTheTruth(t *testing.T) {
	nested := serving(func(_ *sim.Process, t *sim.Thread) error {
		ctx := t.Context()
		for range 2 {
			h, err := t.Lock(ctx, sim.Request{Name: "row"})
			if err != nil {
				return err
			}
			defer h.Unlock() //nolint:errcheck // the checkers judge it
			ctx = h.Context()
		}
		return t.Sleep(ctx, time.Second)
	})
	r := mustPlay(t, sim.Scenario{Lock: locks.Lockimpl(), Workload: nested, Clients: 1, Rounds: 1}, sim.Trial{Faults: faults.Plan{
		{Kind: faults.Pause, Moment: faults.Holding, Nth: 2, Length: 29600 * time.Millisecond},
	}})
	if got := violated(r); len(got) > 0 || r.Paths["holder told of loss"] != 2 {
		t.Errorf("violations %q, paths %v", got, r.Paths)
	}
}
