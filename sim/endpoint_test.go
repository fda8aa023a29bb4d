package sim_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/topologies"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
	"github.com/locksim/locksim/sim/workloads"
)

var replicatedTopologies = []sim.Topology{sim.Sentinel, sim.Cluster, sim.Endpoint}

// The grant reaches every replica but the one that is promoted.
func TestOnlyAcksOfEveryReplicaSurviveAFailover(t *testing.T) {
	split := faults.Fault{Kind: faults.Failover, Mode: faults.CutOffWithReplica, Moment: faults.AcquireSent, Detect: 2 * time.Second, Length: 4 * time.Second}
	for _, topology := range replicatedTopologies {
		for replicas := 1; replicas <= 5; replicas++ {
			for acks, want := range map[int]model.Status{replicas - 1: model.Limit, replicas: model.Held} {
				s := sim.Scenario{Lock: locks.Lockimpl(), Workload: duel, Topology: topology, Replicas: replicas, Acks: acks}
				r := mustPlay(t, s, sim.Trial{Seed: 1, Faults: faults.Plan{split}})
				if got := r.Verdicts.Of(model.Exclusion).Status; got != want || r.FaultsFired[faults.Failover] != 1 {
					t.Errorf("%s, %d of %d replicas: exclusion is %s, want %s; %q", topology, acks, replicas, got, want, violated(r))
				}
			}
		}
	}
}

func TestNamingTheDefaultReplicasChangesNoRun(t *testing.T) {
	for _, topology := range replicatedTopologies {
		s := sim.Scenario{Lock: locks.Lockimpl(), Workload: workloads.Counter(), Topology: topology, Rounds: 2}
		unnamed := mustPlay(t, s, sim.Trial{Seed: 3})
		s.Replicas = topologies.Named(topology).Replicas
		if named := mustPlay(t, s, sim.Trial{Seed: 3}); named.Digest != unnamed.Digest {
			t.Errorf("%s: digests %x and %x", topology, unnamed.Digest, named.Digest)
		}
	}
}

func TestFailoversWaitOutTheTimeOutUnlessPlanned(t *testing.T) {
	const timeout = 45 * time.Second
	for _, topology := range replicatedTopologies {
		s := sim.Scenario{Lock: locks.Lockimpl(), Workload: duel, Topology: topology, Faults: []faults.Kind{faults.Failover}, FailoverTimeout: timeout}
		planned, timedOut, lingering := 0, 0, 0
		for seed := range uint64(15) {
			for _, f := range mustPlay(t, s, sim.Trial{Seed: seed}).Faults {
				switch {
				case f.Detect <= 3*time.Second:
					planned++
				case f.Detect >= timeout && f.Detect <= timeout+2*time.Second:
					timedOut++
				default:
					t.Errorf("%s, seed %d: a failover takes %v", topology, seed, f.Detect)
				}
				if f.Linger {
					lingering++
				}
			}
		}
		if planned == 0 || timedOut <= planned || (lingering > 0) != (topology == sim.Endpoint) {
			t.Errorf("%s: %d planned, %d timed out, %d lingering", topology, planned, timedOut, lingering)
		}
	}
}

func TestDialFollowsTheEndpoint(t *testing.T) {
	dies := faults.Fault{Kind: faults.Failover, At: time.Second, Detect: time.Second, Notify: 5 * time.Second, Length: 2 * time.Second}
	var replies []string
	onceOn(t, sim.Endpoint, faults.Plan{dies}, func(thread *sim.Thread, p *sim.Process) {
		for range 3 {
			conn, err := p.Dial(thread.Context(), "tcp", p.RedisAddrs()[0])
			if err != nil {
				t.Error(err)
				return
			}
			fmt.Fprint(conn, "*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n")
			reply, _ := bufio.NewReader(conn).ReadString('\n')
			replies = append(replies, strings.Fields(reply)[0])
			conn.Close()
			time.Sleep(5 * time.Second)
		}
	})
	if want := []string{":1", "-READONLY", ":2"}; !slices.Equal(replies, want) {
		t.Errorf("got %q, want %q", replies, want)
	}
}

func TestEveryLockRunsOnAnEndpointOrIsRefused(t *testing.T) {
	for _, lock := range locks.All() {
		if lock.NeedsSeededRuntime {
			continue // .ci/ordinary runs it
		}
		s := sim.Scenario{Lock: lock, Workload: workloads.Counter(), Topology: sim.Endpoint, OneSlot: true, NoWait: true, Rounds: 2, Hold: time.Second}
		r, err := s.Play(t, sim.Trial{Seed: 1, Faults: faults.Plan{}})
		if lock.Name == locks.ZooKeeper().Name {
			if !strings.Contains(fmt.Sprint(err), "only on: ensemble") {
				t.Errorf("%s: %v", lock.Name, err)
			}
		} else if err != nil || r.Work == 0 || lock.Name != "none" && lock.Name != "local" && len(violated(r)) > 0 {
			t.Errorf("%s: work %d, violated %q, error %v", lock.Name, r.Work, violated(r), err)
		}
	}
}

func TestAnEndpointsCaseShrinksAndReplays(t *testing.T) {
	s := sim.Scenario{Lock: locks.Lockimpl(), Workload: duel, Topology: sim.Endpoint, Replicas: 3, FailoverTimeout: 4 * time.Second, OneSlot: true, NoWait: true}
	found := mustPlay(t, s, sim.Trial{Seed: 1, Faults: faults.Plan{
		{Kind: faults.Stall, At: 200 * time.Second, Length: time.Second},
		{Kind: faults.Failover, Mode: faults.Killed, Moment: faults.Granted, Detect: 6 * time.Second, Notify: time.Second, Length: time.Minute, Linger: true},
	}})
	small, shrunk, err := s.Shrink(t, found, model.Exclusion)
	if err != nil {
		t.Fatal(err)
	}
	if len(shrunk.Faults) != 1 || shrunk.Faults[0].Linger || shrunk.Faults[0].Detect < s.FailoverTimeout {
		t.Errorf("want one plain failover that waits out the time-out, got %+v", shrunk.Faults)
	}
	file, err := json.Marshal(s.Case(found, model.Exclusion))
	if err != nil || !bytes.Contains(file, []byte(`"format":2`)) {
		t.Fatalf("%s, %v", file, err)
	}
	read, err := sim.ReadCase(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	if again := mustPlay(t, read.Scenario.Scenario(s.Lock, s.Workload), read.Trial()); again.Digest != found.Digest || !again.Faults[1].Linger || small.Replicas != 3 {
		t.Errorf("digests %x and %x, plan %+v, %d replicas", found.Digest, again.Digest, again.Faults, small.Replicas)
	}
}

func TestBadServerSettingsSayWhatIsAllowed(t *testing.T) {
	for _, c := range []struct {
		s    sim.Scenario
		want string
	}{
		{sim.Scenario{Replicas: 6}, "replicas must be from 1 to 5"},
		{sim.Scenario{Replicas: -1}, "replicas must be from 1 to 5"},
		{sim.Scenario{FailoverTimeout: time.Hour}, "failover-timeout must be from 1ms to 10m"},
		{sim.Scenario{FailoverTimeout: -time.Second}, "failover-timeout must be from 1ms to 10m"},
		{sim.Scenario{Topology: sim.Single, Replicas: 1}, "only on: sentinel, cluster, endpoint"},
		{sim.Scenario{Topology: sim.Single, FailoverTimeout: time.Second}, "only on: sentinel, cluster, endpoint"},
		{sim.Scenario{Topology: sim.Cluster, OneSlot: true}, "need topology endpoint"},
		{sim.Scenario{NoWait: true}, "need topology endpoint"},
		{sim.Scenario{Topology: sim.Endpoint, NoWait: true, Acks: 1}, "acks needs WAIT"},
		{sim.Scenario{Topology: sim.Endpoint, Replicas: 3, Acks: 4}, "acks must be from 0 to 3"},
		{sim.Scenario{Replicas: 1, MinReplicas: 2}, "min-replicas must be from 0 to 1"},
		{sim.Scenario{Topology: sim.Endpoint, Faults: []faults.Kind{faults.Reshard}}, "topology endpoint has no reshard"},
		{sim.Scenario{Topology: sim.Sentinel}, "linger needs topology endpoint"},
		{sim.Scenario{Topology: sim.Endpoint, Replicas: 1}, "server must be from 0 to 2"},
	} {
		c.s.Lock, c.s.Workload = locks.Lockimpl(), duel
		err := c.s.Admits(faults.Plan{{Kind: faults.Failover, Server: 3, Length: time.Second, Linger: true}})
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

// Client 1's acquire is late on its way to the new primary, and its repeat is granted on a lingering connection.
// The late one then stores the record where the renewals go, after client 2 has held the lock there.
func TestALateAcquireHidesNoLostGrant(t *testing.T) {
	const s = time.Second
	lateAndRepeated := sim.Workload{Name: "late", Clients: 2, Rounds: 1, Start: func(run *sim.Run) {
		db := run.Database(sim.Table{})
		firstRound(run, func(p *sim.Process) sim.Handler {
			return func(t *sim.Thread) error {
				start, work := 10*s, s
				if p.Index() == 1 { // its only connection is busy until the first acquire has dialled another
					go p.Redis().BLPop(t.Context(), 4*s, "nothing")
					start, work = 3*s, 40*s
				}
				time.Sleep(start)
				h, err := t.Lock(t.Context(), sim.Request{Name: "row"})
				if err != nil {
					return err
				}
				defer h.Unlock() //nolint:errcheck // the checkers judge it
				n, err := db.Read(h, "row")
				if err = errors.Join(err, t.Sleep(h.Context(), work)); err != nil {
					return err
				}
				return db.Write(h, "row", n+1)
			}
		})
		run.Invariant(func() error {
			if log := db.Log(); len(log) == 2 && log[0] == log[1] {
				return sim.Breach{Key: "row", Problem: "an update was lost"}
			}
			return nil
		})
	}}
	plan := faults.Plan{
		{Kind: faults.Failover, Mode: faults.CutOff, At: s, Detect: s, Length: 15 * s, Linger: true},
		{Kind: faults.Delay, Mode: faults.Request, Moment: faults.AcquireSent, Length: 11 * s},
	}
	for _, lock := range []sim.Lock{locks.Lockimpl(), locks.LockimplFair(), locks.LockimplRW()} {
		r := mustPlay(t, sim.Scenario{Lock: lock, Workload: lateAndRepeated, Topology: sim.Endpoint}, sim.Trial{Seed: 1, Faults: plan})
		if got, want := violated(r), []string{"exclusion limit failover", "overlap limit failover"}; !slices.Equal(got, want) {
			t.Errorf("%s: %q, want %q", lock.Name, got, want)
		}
	}
}
