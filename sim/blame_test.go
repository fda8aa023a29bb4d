package sim_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
	"github.com/locksim/locksim/sim/workloads"
)

func TestSeedsThatOnceBlamedTheCorrectLock(t *testing.T) {
	for seed, s := range map[uint64]sim.Scenario{
		65: {Lock: locks.Lockimpl(), Workload: workloads.Counter(), Acks: 2, Threads: 2, Rounds: 3},
		6729: {
			Lock: locks.LockimplFair(), Workload: workloads.Orders(), Store: sim.InRedis, Acks: 1, Persist: sim.PersistNone,
			Lease: 5519 * time.Millisecond, Clients: 2, Threads: 2, Rounds: 4,
		},
		5000267: {Lock: locks.Lockimpl(), Workload: workloads.Orders(), Topology: sim.Cluster, Acks: 1, Lease: 2 * time.Second},
	} {
		for _, v := range mustPlay(t, s, sim.Trial{Seed: seed}).Verdicts {
			if v.Status == model.Broken {
				t.Errorf("seed %d: %s", seed, v.Violations[0].Text)
			}
		}
	}
}

type lockFunc func(ctx context.Context, r sim.Request) (sim.Hold, error)

func (f lockFunc) Lock(ctx context.Context, r sim.Request) (sim.Hold, error) { return f(ctx, r) }

// Two calls send the same bytes. The first finds the server down, so the second is sent while it waits to dial again.
func TestARequestBelongsToTheCallThatSentIt(t *testing.T) {
	for name, count := range map[string]func(context.Context, redis.UniversalClient) *redis.IntCmd{
		"a command": func(ctx context.Context, rdb redis.UniversalClient) *redis.IntCmd { return rdb.Incr(ctx, "n") },
		"a pipeline": func(ctx context.Context, rdb redis.UniversalClient) *redis.IntCmd {
			pipe := rdb.Pipeline()
			pipe.Echo(ctx, "same")
			cmd := pipe.Incr(ctx, "n")
			_, _ = pipe.Exec(ctx)
			return cmd
		},
	} {
		got := map[string]int64{}
		lock := sim.Lock{Open: func(p *sim.Process) sim.Locker {
			return lockFunc(func(ctx context.Context, r sim.Request) (sim.Hold, error) {
				got[r.Name] = count(ctx, p.Redis()).Val()
				return sim.Hold{}, sim.ErrBusy
			})
		}}
		staggered := serving(func(_ *sim.Process, t *sim.Thread) error {
			if err := t.Sleep(t.Context(), time.Duration(t.Index())*60*time.Millisecond); err != nil || t.Round() > 0 {
				return err
			}
			_, err := t.Lock(t.Context(), sim.Request{Name: fmt.Sprint("thread-", t.Index())})
			return err
		})
		s := sim.Scenario{Lock: lock, Workload: staggered, Topology: sim.Single, Clients: 1, Threads: 2, Rounds: 1}
		r := mustPlay(t, s, sim.Trial{Trace: true, Faults: faults.Plan{{Kind: faults.Restart, Length: 100 * time.Millisecond}}})
		if got["thread-1"] != 2 || got["thread-2"] != 1 {
			t.Fatalf("%s: the second call did not overtake the first: %v", name, got)
		}
		for call, n := range got {
			if !slices.ContainsFunc(r.History.Events, func(e model.Event) bool {
				return e.Kind == model.Message && e.Reply && e.Name == call && strings.HasSuffix(e.Text, fmt.Sprint(n))
			}) {
				t.Errorf("%s: %s was answered %d, but the history gives that reply to another call", name, call, n)
			}
		}
	}
}

// The lock's slot moves to a shard whose only replica is down, or is about to be, while a call waits or before it begins.
func TestAFaultOnAnyShardThatASlotMovesToTouchesItsCalls(t *testing.T) {
	const s = time.Second
	for _, movesAt := range []time.Duration{s / 2, 5 * s} {
		for _, downAt := range []time.Duration{s / 4, 8 * s} {
			failed := 0
			for replica := 4; replica <= 6; replica++ {
				scenario := sim.Scenario{Lock: locks.Lockimpl(), Workload: duel, Topology: sim.Cluster, Acks: 1}
				r := mustPlay(t, scenario, sim.Trial{Seed: 1, Faults: faults.Plan{
					{Kind: faults.Reshard, At: movesAt, Length: s / 10}, {Kind: faults.Restart, Server: replica, At: downAt, Length: 60 * s},
				}})
				failed += r.Paths["lock call ended unknown"]
				if got := violated(r); len(got) > 0 {
					t.Errorf("moved at %v, redis-%d down at %v: %q", movesAt, replica, downAt, got)
				}
			}
			if failed == 0 {
				t.Errorf("moved at %v, a replica down at %v: no call failed", movesAt, downAt)
			}
		}
	}
}

// Client 1 holds the lock when the primary dies, and replicas restart before one is promoted.
func TestSentinelPromotesAReplicaThatRestartedEmpty(t *testing.T) {
	const s = time.Second
	restart := func(server int, at, length time.Duration) faults.Fault {
		return faults.Fault{Kind: faults.Restart, Server: server, At: at, Length: length}
	}
	dies := faults.Fault{Kind: faults.Failover, At: s / 2, Detect: 2 * s, Length: 60 * s}
	lost := []string{"exclusion limit restart", "overlap limit restart"}
	for _, c := range []struct {
		name  string
		given sim.Scenario
		plan  faults.Plan
		want  []string
	}{
		{"both restart", sim.Scenario{Acks: 1}, faults.Plan{dies, restart(2, s, s/10), restart(3, s, s/10)}, lost},
		{"both are down when it dies", sim.Scenario{Acks: 1}, faults.Plan{dies, restart(2, s/4, s), restart(3, s/4, s)}, lost},
		{"one restarts and one stays down", sim.Scenario{}, faults.Plan{dies, restart(2, s, s/10), restart(3, s, 30*s)}, lost},
		{"every replica acknowledged", sim.Scenario{Acks: 2}, faults.Plan{
			{Kind: faults.Failover, At: s / 2, Detect: 2 * s, Length: 3 * s}, restart(2, s, s/10), restart(3, s, s/10)}, lost},
		{"the other still has the data", sim.Scenario{}, faults.Plan{dies, restart(2, s, s/10)}, nil},
		{"they keep their data", sim.Scenario{Persist: sim.PersistAlways}, faults.Plan{dies, restart(2, s, s/10), restart(3, s, s/10)}, nil},
		{"a cluster does not", sim.Scenario{Topology: sim.Cluster}, faults.Plan{dies, restart(4, s, s/10), restart(5, s, s/10), restart(6, s, s/10)}, nil},
		{"they never had the grant", sim.Scenario{}, faults.Plan{
			{Kind: faults.Failover, Moment: faults.Granted, Detect: 2 * s, Length: 60 * s}, restart(2, s, s/10), restart(3, s, s/10)},
			[]string{"exclusion limit failover", "overlap limit failover"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			scenario := c.given
			scenario.Lock, scenario.Workload = locks.Lockimpl(), duel
			r := mustPlay(t, scenario, sim.Trial{Seed: 1, Faults: c.plan})
			got := slices.DeleteFunc(violated(r), func(v string) bool {
				return len(c.want) > 0 && !strings.Contains(v, "broken") && !strings.HasPrefix(v, "exclusion") && !strings.HasPrefix(v, "overlap")
			})
			if r.FaultsFired[faults.Failover] != 1 || !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q; faults %v", got, c.want, r.FaultsFired)
			}
		})
	}
}

// A primary is cut off with a client's machine, so with whichever process runs there.
func TestAFailoverTouchesTheProcessThatReplacesItsClient(t *testing.T) {
	const s = time.Second
	for name, crash := range map[string]time.Duration{"before the failover": s / 4, "during it": 3 * s} {
		scenario := serving(func(_ *sim.Process, t *sim.Thread) error { return nil })
		r := mustPlay(t, sim.Scenario{Lock: locks.Lockimpl(), Workload: scenario, Acks: 1}, sim.Trial{Seed: 1, Faults: faults.Plan{
			{Kind: faults.Crash, Client: 2, At: crash, Length: 5 * s},
			{Kind: faults.Failover, Mode: faults.CutOff, Client: 2, At: s, Detect: s, Length: 20 * s},
			{Kind: faults.Crash, Client: 1, At: crash, Length: 5 * s},
			{Kind: faults.Crash, Client: 2, At: 30 * s, Length: s},
		}})
		var touched []string
		for _, hit := range eventsOf(r, model.Hit) {
			if hit.Until > 20*s {
				touched = append(touched, hit.Client)
			}
		}
		if !slices.Equal(touched, []string{"client-2", "client-2.2"}) {
			t.Errorf("a crash %s: the failover touched %q to its end", name, touched)
		}
	}
}
