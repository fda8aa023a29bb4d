package redisset_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/redisset"
)

const (
	second = time.Second
	lease  = 5 * time.Minute
)

var (
	single   = redisset.Config{Layout: redisset.Single}
	sentinel = redisset.Config{Layout: redisset.Sentinel}
	cluster  = redisset.Config{Layout: redisset.Cluster}
)

func TestEveryLayoutLogsALocksLife(t *testing.T) {
	for name, config := range map[string]redisset.Config{"single": single, "sentinel": sentinel, "cluster": cluster, "quorum": {Layout: redisset.Quorum}} {
		t.Run(name, func(t *testing.T) {
			h := play(t, config, nil, func(u user) {
				u.put(key, second)
				u.Del(u.ctx, key)
				u.put(key, second)
				u.PExpire(u.ctx, key, 3*second)
				u.sleepUntil(2 * second)
				u.wantKey(key, true)
			})
			h.wantCauses(t, model.Removed, "deleted", "expired")
			h.wantCauses(t, model.Lost)
			stored, renewed, removed := h.of(model.Stored), h.of(model.Renewed), h.of(model.Removed)
			if len(stored) != 2 || len(renewed) != 1 || len(removed) != 2 {
				t.Fatalf("got %+v", h)
			}
			// Nobody asks for the key then, so the server must notice by itself.
			if late := removed[1].At - renewed[0].At - 3*second; late.Abs() > 2*time.Millisecond {
				t.Errorf("the key expired %v late", late)
			}
		})
	}
}

func TestAQuorumsServersShareNothing(t *testing.T) {
	play(t, redisset.Config{Layout: redisset.Quorum}, nil, func(u user) {
		u.put(key, lease)
		var has []int64
		for _, server := range u.all {
			has = append(has, server.Exists(u.ctx, key).Val())
		}
		if fmt.Sprint(has) != "[1 0 0]" {
			t.Errorf("the servers have %v", has)
		}
	})
}

func TestWhatARestartKeeps(t *testing.T) {
	for mode, c := range map[faults.Mode]struct {
		old, recent bool
		lost        []string
	}{
		faults.KeepNone:     {false, false, []string{"restart"}},
		faults.KeepEverysec: {true, false, []string{"restart"}},
		faults.KeepAlways:   {true, true, nil},
	} {
		t.Run(string(mode), func(t *testing.T) {
			play(t, single, faults.Plan{{Kind: faults.Restart, Mode: mode, At: 5 * second, Length: second}}, func(u user) {
				u.put("old", 0)
				u.sleepUntil(4500 * time.Millisecond)
				u.put(key, lease)
				u.sleepUntil(10 * second)
				u.wantKey("old", c.old)
				u.wantKey(key, c.recent)
			}).wantCauses(t, model.Lost, c.lost...)
		})
	}
}

func TestAFailoverLosesOnlyWhatNoReplicaHad(t *testing.T) {
	for name, config := range map[string]redisset.Config{"sentinel": sentinel, "cluster": cluster} {
		for _, replicated := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s/replicated=%v", name, replicated), func(t *testing.T) {
				plan, lost := faults.Plan{{Kind: faults.Failover, Mode: faults.Killed, At: 3 * second, Detect: 5 * second, Length: 10 * second}}, []string{}
				if !replicated {
					plan, lost = append(plan, faults.Fault{Kind: faults.Partition, Mode: faults.ReplicaLinks, At: second, Length: 3 * second}), []string{"failover"}
				}
				play(t, config, plan, func(u user) {
					u.put("{lock}early", 0)
					u.sleepUntil(2 * second)
					u.put(key, lease)
					u.sleepUntil(30 * second)
					u.wantKey("{lock}early", true)
					u.wantKey(key, replicated)
					u.put("{lock}late", 0)
				}).wantCauses(t, model.Lost, lost...)
			})
		}
	}
}

func TestADeposedPrimaryGrantsInVain(t *testing.T) {
	plan := faults.Plan{{Kind: faults.Failover, Mode: faults.CutOff, At: second, Detect: second, Length: 10 * second}}
	play(t, sentinel, plan, func(u user) {
		u.sleepUntil(5 * second)
		u.put(key, lease)
		u.wantKey(key, true)
		u.sleepUntil(30 * second)
		u.wantKey(key, false)
	}).wantCauses(t, model.Lost, "failover")
}

func TestWaitCountsTheReplicasInReach(t *testing.T) {
	plan := faults.Plan{{Kind: faults.Partition, Mode: faults.ServerLinks, Server: 2, At: 5 * second, Length: 5 * second}}
	play(t, sentinel, plan, func(u user) {
		for i, want := range []int64{2, 1, 2} {
			u.sleepUntil(time.Duration(i) * 6 * second)
			u.put(key, lease)
			if got, err := u.Do(u.ctx, "wait", 2, 500).Int64(); got != want {
				t.Errorf("WAIT %d gave %d, %v; want %d", i+1, got, err, want)
			}
		}
	})
}

func TestMinReplicasRefusesWritesOnlyAfterTenSilentSeconds(t *testing.T) {
	plan := faults.Plan{{Kind: faults.Partition, Mode: faults.ReplicaLinks, Length: 20 * second}}
	play(t, redisset.Config{Layout: redisset.Sentinel, MinReplicas: 1}, plan, func(u user) {
		u.sleepUntil(9 * second)
		u.put(key, lease)
		u.sleepUntil(11 * second)
		if err := u.Set(u.ctx, key, "owner", lease).Err(); !strings.HasPrefix(fmt.Sprint(err), "NOREPLICAS") {
			t.Errorf("got %v", err)
		}
		u.sleepUntil(21 * second)
		u.put(key, lease)
	})
}

func TestAClockJumpMovesAnExpiry(t *testing.T) {
	for shift, lost := range map[time.Duration][]string{8 * second: {"clock"}, -8 * second: nil} {
		play(t, single, faults.Plan{{Kind: faults.Clock, Mode: faults.Jump, At: second, Shift: shift}}, func(u user) {
			u.put(key, 10*second)
			u.sleepUntil(9*second + second/2 - shift)
			u.wantKey(key, true)
			u.sleepUntil(11*second - shift)
			u.wantKey(key, false)
		}).wantCauses(t, model.Lost, lost...)
	}
}

func TestEvictionSparesKeysWithoutATTL(t *testing.T) {
	play(t, single, faults.Plan{{Kind: faults.Evict, At: second}, {Kind: faults.Evict, At: 3 * second}}, func(u user) {
		u.put("a-kept", 0)
		u.put("b-other", lease)
		u.put(key, lease)
		u.sleepUntil(2 * second)
		u.wantKey(key, false)
		u.wantKey("b-other", true)
		u.sleepUntil(4 * second)
		u.wantKey("b-other", false)
		u.wantKey("a-kept", true)
	}).wantCauses(t, model.Lost, "evict")
}

func TestAMovingSlotKeepsItsKeys(t *testing.T) {
	h := play(t, cluster, faults.Plan{{Kind: faults.Reshard, At: second, Length: 6 * second}}, func(u user) {
		u.put(key, lease)
		u.put("{lock}other", 0)
		for _, at := range []time.Duration{2 * second, 5 * second, 10 * second} {
			u.sleepUntil(at)
			u.wantKey("{lock}other", true)
			if left, err := u.PTTL(u.ctx, key).Result(); (lease - at - left).Abs() > second {
				t.Errorf("at %v the key has %v left (%v)", at, left, err)
			}
		}
	})
	h.wantCauses(t, model.Lost)
	if stored := h.of(model.Stored); len(stored) != 2 || stored[0].Node == stored[1].Node {
		t.Errorf("the key did not move: %+v", stored)
	}
}
