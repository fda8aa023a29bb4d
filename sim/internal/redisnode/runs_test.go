package redisnode_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/internal/redisnode"
	"github.com/locksim/locksim/sim/locks"
	"github.com/locksim/locksim/sim/workloads"
)

// These tests look at nodes in whole runs, with every fault that the topology has.

func play(t *testing.T, s sim.Scenario, seed uint64) sim.Result {
	t.Helper()
	r, err := s.Play(t, sim.Trial{Seed: seed})
	if err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	return r
}

// The counter is kept outside Redis, so every command here is the lock's. Publishing counts against the share.
func TestLocksRunInMiniredis(t *testing.T) {
	const wantPercent = 80
	aside := []string{"time", "pexpire", "pexpireat", "pttl", "persist"}
	for _, s := range []sim.Scenario{
		{Lock: locks.Lockimpl(), Topology: sim.Sentinel},
		{Lock: locks.Lockimpl(), Topology: sim.Cluster},
		{Lock: locks.LockimplFair(), Topology: sim.Sentinel},
		{Lock: locks.LockimplFair(), Topology: sim.Cluster},
		{Lock: locks.Redsync(), Topology: sim.Sentinel},
		{Lock: locks.Redsync(), Topology: sim.Quorum},
	} {
		t.Run(fmt.Sprint(s.Lock.Name, "/", s.Topology), func(t *testing.T) {
			s.Workload = workloads.Counter()
			tallies := redisnode.TallyCommands(t)
			for seed := range uint64(5) {
				play(t, s, seed+1)
			}
			var calls, inMiniredis int
			for name, tally := range tallies {
				if slices.Contains(aside, name) {
					continue
				}
				calls, inMiniredis = calls+tally.Calls, inMiniredis+tally.InMiniredis
				if tally.InMiniredis < tally.Calls && !strings.HasSuffix(name, "publish") {
					t.Errorf("miniredis ran only %d of %d calls of %s", tally.InMiniredis, tally.Calls, name)
				}
			}
			if calls < 100 || 100*inMiniredis < wantPercent*calls {
				t.Fatalf("miniredis ran %d of %d commands, want %d%%: %v", inMiniredis, calls, wantPercent, tallies)
			}
			t.Logf("miniredis ran %d%% of %d commands", 100*inMiniredis/calls, calls)
		})
	}
}

func TestScansStreamsAndPicksRepeatUnderFaults(t *testing.T) {
	lines := []string{
		"sadd set a b c d", "hset hash a 1 b 2 c 3", "pfadd sketch a b", "setbit bits 9 1", "xadd stream * f v",
		"xgroup create stream g 0 mkstream", "xreadgroup group g c streams stream >", "xrange stream - +", "xpending stream g - + 9",
		"scan 0", "sscan set 0", "hscan hash 0", "pfcount sketch", "spop set", "hrandfield hash", "randomkey",
	}
	answered := map[string]bool{}
	replies := func(seed uint64) (seen []string) {
		play(t, sim.Scenario{Topology: sim.Sentinel, Workload: sim.Workload{Name: "commands", Clients: 2, Rounds: 3, Start: func(run *sim.Run) {
			run.Serve(func(p *sim.Process) sim.Handler {
				return func(thread *sim.Thread) error {
					for _, line := range lines {
						var args []any
						for arg := range strings.FieldsSeq(line) {
							args = append(args, arg)
						}
						reply, err := p.Redis().Do(thread.Context(), args...).Result()
						seen, answered[line] = append(seen, fmt.Sprint(line, reply, err)), answered[line] || err == nil
					}
					return nil
				}
			})
		}}}, seed)
		return seen
	}
	for seed := range uint64(5) {
		if first, again := replies(seed+1), replies(seed+1); !slices.Equal(first, again) {
			t.Errorf("seed %d gave\n%q\nand then\n%q", seed+1, first, again)
		}
	}
	for _, line := range lines {
		if !answered[line] {
			t.Errorf("%s was never answered", line)
		}
	}
}
