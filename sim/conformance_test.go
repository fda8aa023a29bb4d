package sim_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/faultnet"
	"github.com/locksim/locksim/internal/realredis/redistest"
	"github.com/locksim/locksim/sim"
)

// These tests take the same client steps on the simulated Sentinel topology and on a real one, and compare what the clients see.

// scriptedStep is one request by client 1 or 2. The plan's faults strike between steps by the
// simulated clock; on real servers, the step's own real function does the same just before it.
type scriptedStep struct {
	at     time.Duration // in seconds
	real   func(*realSentinelSet)
	client int
	ask    scriptedRequest
	want   string
	// misled marks a client that Sentinel has not yet told of a failover. A real one gets the old primary's address.
	misled bool
}

type scriptedRequest func(ctx context.Context, c *scriptedClient) string

type scriptedClient struct {
	rdb  *redis.Client
	kept *redis.Conn
}

// seenReply reduces a reply to what a lock could act on.
func seenReply(cmd *redis.Cmd) string {
	var refusal redis.Error
	switch value, err := cmd.Result(); {
	case err == nil:
		return fmt.Sprint(value)
	case errors.Is(err, redis.Nil):
		return "nil"
	case errors.As(err, &refusal):
		return strings.Fields(refusal.Error())[0]
	}
	return "no connection"
}

// command also tells if go-redis got its answer only after a read had timed out.
func command(args ...any) scriptedRequest {
	return func(ctx context.Context, c *scriptedClient) string {
		began := time.Now()
		seen := seenReply(c.rdb.Do(ctx, args...))
		if time.Since(began) >= c.rdb.Options().ReadTimeout {
			seen += " after a timeout"
		}
		return seen
	}
}

// onKeptConnection uses the same connection each time, and never opens another.
func onKeptConnection(args ...any) scriptedRequest {
	return func(ctx context.Context, c *scriptedClient) string {
		if c.kept == nil {
			c.kept = c.rdb.Conn()
		}
		return seenReply(c.kept.Do(ctx, args...))
	}
}

// acknowledged sets a key and counts the replicas that have it, after giving the expected ones ample time.
func acknowledged(key string, expected int) scriptedRequest {
	return func(ctx context.Context, c *scriptedClient) string {
		pipe := c.rdb.Pipeline()
		pipe.Set(ctx, key, 1, 0)
		pipe.Do(ctx, "wait", expected, 4000)
		count := pipe.Do(ctx, "wait", 2, 200)
		_, _ = pipe.Exec(ctx) // count has the error
		return seenReply(count)
	}
}

func TestConformanceOfWaitCounts(t *testing.T) {
	const s = time.Second
	conform(t, faults.Plan{
		{Kind: faults.Stall, Server: 3, At: 10 * s, Length: 10 * s},
		{Kind: faults.Partition, Mode: faults.ReplicaLinks, At: 30 * s, Length: 10 * s},
		{Kind: faults.Partition, Mode: faults.ReplicaLinks, OneWay: faults.Request, At: 50 * s, Length: 10 * s},
	}, []scriptedStep{
		{at: 1, client: 1, ask: acknowledged("a", 2), want: "2"},
		{at: 11, real: func(r *realSentinelSet) { r.must(r.Nodes[2].Pause()) }, client: 1, ask: acknowledged("b", 1), want: "1"},
		{at: 21, real: func(r *realSentinelSet) { r.must(r.Nodes[2].Resume()) }, client: 1, ask: acknowledged("c", 2), want: "2"},
		{at: 31, real: (*realSentinelSet).stopReplication, client: 1, ask: acknowledged("d", 0), want: "0"},
		{at: 41, real: (*realSentinelSet).healNetwork, client: 1, ask: acknowledged("e", 2), want: "2"},
		{at: 51, real: (*realSentinelSet).stopAcknowledgements, client: 1, ask: acknowledged("f", 0), want: "0"},
	})
}

func TestConformanceOfKilledPrimary(t *testing.T) {
	const s = time.Second
	conform(t, faults.Plan{
		{Kind: faults.Partition, Mode: faults.ReplicaLinks, At: 5 * s, Length: 10 * s},
		{Kind: faults.Failover, Mode: faults.Killed, At: 10 * s, Detect: 2 * s, Length: 20 * s},
	}, []scriptedStep{
		{at: 1, client: 1, ask: acknowledged("replicated", 2), want: "2"},
		{at: 2, client: 2, ask: onKeptConnection("get", "replicated"), want: "1"},
		{at: 6, real: (*realSentinelSet).stopReplication, client: 1, ask: command("set", "unreplicated", 1), want: "OK"},
		{at: 7, client: 2, ask: command("get", "unreplicated"), want: "1"},
		{at: 11, real: (*realSentinelSet).killPrimary, client: 2, ask: onKeptConnection("ping"), want: "no connection"},
		{at: 20, real: (*realSentinelSet).failOver, client: 1, ask: command("get", "replicated"), want: "1"},
		{at: 21, client: 2, ask: command("get", "unreplicated"), want: "nil"},
		{at: 22, client: 1, ask: acknowledged("a", 1), want: "1"},
		{at: 35, real: (*realSentinelSet).restartOldPrimary, client: 1, ask: acknowledged("b", 2), want: "2"},
	})
}

func TestConformanceOfCutOffPrimary(t *testing.T) {
	const s = time.Second
	// The promotion is at 12 s and client 2 hears of it at 22 s. The old primary is demoted at 35 s, and client 1 hears at 40 s.
	conform(t, faults.Plan{
		{Kind: faults.Failover, Mode: faults.CutOff, Client: 1, At: 10 * s, Detect: 2 * s, Notify: 10 * s, Length: 20 * s},
	}, []scriptedStep{
		{at: 1, client: 2, ask: acknowledged("before", 2), want: "2"},
		{at: 2, client: 1, ask: onKeptConnection("get", "before"), want: "1", misled: true},
		{at: 11, real: (*realSentinelSet).cutOffPrimary, client: 1, ask: acknowledged("extra", 0), want: "0", misled: true},
		// Without +switch-master, this would wait on its connection to the old primary.
		{at: 23, real: (*realSentinelSet).failOver, client: 2, ask: command("set", "lock", "two", "nx"), want: "OK"},
		{at: 24, client: 2, ask: command("get", "extra"), want: "nil"},
		{at: 25, client: 1, ask: onKeptConnection("set", "lock", "one", "nx"), want: "OK", misled: true},
		{at: 36, real: (*realSentinelSet).reunite, client: 1, ask: onKeptConnection("ping"), want: "no connection", misled: true},
		{at: 37, client: 1, ask: command("get", "extra"), want: "nil", misled: true},
		{at: 38, client: 1, ask: command("get", "lock"), want: "two", misled: true},
		{at: 39, client: 1, ask: command("set", "late", 1), want: "READONLY", misled: true},
		{at: 45, client: 1, ask: acknowledged("after", 2), want: "2"},
	})
}

func conform(t *testing.T, plan faults.Plan, steps []scriptedStep) {
	simulated := simulatedSteps(t, plan, steps)
	set := startRealSentinelSet(t)
	for i, step := range steps {
		if step.real != nil {
			step.real(set)
		}
		client := set.clients[step.client]
		if step.misled {
			client = set.misled
		}
		if onReal := step.ask(t.Context(), client); onReal != step.want || simulated[i] != step.want {
			t.Errorf("at %d s, client %d sees %q on real servers and %q on simulated ones; want %q", step.at, step.client, onReal, simulated[i], step.want)
		}
	}
}

func simulatedSteps(t *testing.T, plan faults.Plan, steps []scriptedStep) []string {
	seen := make([]string, len(steps))
	start := func(run *sim.Run) {
		began := time.Now()
		run.Serve(func(p *sim.Process) sim.Handler {
			client := &scriptedClient{rdb: p.Redis().(*redis.Client)}
			return func(thread *sim.Thread) error {
				for i, step := range steps {
					if thread.Round() == 0 && step.client == p.Index() && thread.Sleep(thread.Context(), step.at*time.Second-time.Since(began)) == nil {
						seen[i] = step.ask(thread.Context(), client)
					}
				}
				return nil
			}
		})
	}
	scenario := sim.Scenario{Topology: sim.Sentinel, Workload: sim.Workload{Name: "scripted", Clients: 2, Rounds: 1, Start: start}}
	if _, err := scenario.Play(t, sim.Trial{Seed: 1, Faults: plan}); err != nil {
		t.Fatal(err)
	}
	return seen
}

type realSentinelSet struct {
	*faultnet.Set
	t       *testing.T
	ctx     context.Context
	old     *faultnet.Node // the first primary
	clients map[int]*scriptedClient
	misled  *scriptedClient // client 1, with the first primary's address
	heal    func()
}

func startRealSentinelSet(t *testing.T) *realSentinelSet {
	redistest.Single(t).Stop() // skips the test if there is no Redis
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	set, err := faultnet.Start(ctx, []string{"redis-1", "redis-2", "redis-3"}, func(string) []string { return nil })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(set.Stop)
	connect := func(index int, addr, masterName string) *scriptedClient {
		dialer := faultnet.Dialer(fmt.Sprint("client-", index))
		rdb := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: []string{addr}, MasterName: masterName, Dialer: dialer})
		t.Cleanup(func() { rdb.Close() })
		return &scriptedClient{rdb: rdb.(*redis.Client)}
	}
	addr, masterName := set.Entry()
	return &realSentinelSet{
		Set: set, t: t, ctx: ctx, old: set.Nodes[0], misled: connect(1, set.Nodes[0].Front, ""),
		clients: map[int]*scriptedClient{1: connect(1, addr, masterName), 2: connect(2, addr, masterName)},
	}
}

func (r *realSentinelSet) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *realSentinelSet) stopReplication() {
	r.heal = r.Silence(func(from, to string) bool { return from == r.old.Name && strings.HasPrefix(to, "redis-") })
}

func (r *realSentinelSet) stopAcknowledgements() {
	r.heal = r.Silence(func(from, to string) bool { return strings.HasPrefix(from, "redis-") && to == r.old.Name })
}

func (r *realSentinelSet) healNetwork() { r.heal() }

func (r *realSentinelSet) cutOffPrimary() { r.heal = r.Isolate(r.old.Name, "client-1") }

func (r *realSentinelSet) killPrimary() {
	r.old.Kill()
	for _, replica := range r.Nodes[1:] {
		r.Disconnect(replica.Name, r.old.Name)
	}
	r.heal()
}

func (r *realSentinelSet) failOver() {
	heir, err := r.Detect(r.ctx, r.old, time.Second)
	r.must(err)
	r.must(r.AwaitSwitch(r.ctx, heir))
	r.must(heir.AwaitReplicas(r.ctx, 1))
}

func (r *realSentinelSet) restartOldPrimary() {
	r.must(r.old.Restart(r.ctx))
	r.must(r.old.AwaitRejoin(r.ctx))
}

func (r *realSentinelSet) reunite() {
	r.heal()
	r.must(r.old.AwaitRejoin(r.ctx))
}
