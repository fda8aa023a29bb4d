package sim_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/realhook"
	"github.com/locksim/locksim/internal/realredis/redistest"
	"github.com/locksim/locksim/sim"
)

var redisTopologies = map[sim.Topology]int{sim.Single: 1, sim.Sentinel: 1, sim.Cluster: 6, sim.Endpoint: 1, sim.Quorum: 3}

// onceOn runs f in the first round of a scenario's only client.
func onceOn(t *testing.T, topology sim.Topology, plan faults.Plan, f func(*sim.Thread, *sim.Process)) sim.Result {
	t.Helper()
	ran := false
	s := handling(func(thread *sim.Thread, p *sim.Process, _ *sim.Service) error {
		if !ran {
			ran = true
			f(thread, p)
		}
		return nil
	})
	s.Topology, s.Clients = topology, 1
	return mustPlay(t, s, sim.Trial{Seed: 1, Faults: append(faults.Plan{}, plan...), Trace: true})
}

func TestRedisWithKeepsTheUsersTimeOut(t *testing.T) {
	for topology, addresses := range redisTopologies {
		var plan faults.Plan
		for server := range min(addresses, 3) {
			plan = append(plan, faults.Fault{Kind: faults.Stall, Server: server + 1, At: time.Second, Length: time.Minute})
		}
		onceOn(t, topology, plan, func(thread *sim.Thread, p *sim.Process) {
			if got := p.RedisAddrs(); len(got) != addresses {
				t.Errorf("%s has the addresses %v, want %d", topology, got, addresses)
			}
			if name := p.RedisMasterName(); (name != "") != (topology == sim.Sentinel) {
				t.Errorf("%s has the master name %q", topology, name)
			}
			rdb := p.RedisWith(redis.UniversalOptions{
				Addrs: []string{"redis.invalid:6379"}, ReadTimeout: 70 * time.Millisecond, MaxRetries: -1, MaxRedirects: -1, DisableIdentity: true,
			})
			if err := errors.Join(rdb.Set(thread.Context(), "key", "1", 0).Err(), p.Redis().Get(thread.Context(), "key").Err()); err != nil {
				t.Errorf("%s: %v", topology, err)
			}
			time.Sleep(2 * time.Second)
			began := time.Now()
			err := rdb.Get(thread.Context(), "key").Err()
			if took := time.Since(began).Round(time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) || took != 70*time.Millisecond {
				t.Errorf("%s: a stalled server gave %v after %v, want a time-out after 70ms", topology, err, took)
			}
		})
	}
}

func TestRedisWithChoosesAServerOfAQuorum(t *testing.T) {
	onceOn(t, sim.Quorum, nil, func(thread *sim.Thread, p *sim.Process) {
		p.RedisWith(redis.UniversalOptions{Addrs: p.RedisAddrs()[1:2]}).Set(thread.Context(), "key", "1", 0)
		var has []int64
		for _, node := range p.RedisNodes() {
			has = append(has, node.Exists(thread.Context(), "key").Val())
		}
		if fmt.Sprint(has) != "[0 1 0]" {
			t.Errorf("the servers that have the key are %v, want only the second", has)
		}
	})
}

func TestAnAdapterReachesRealServersByEveryWay(t *testing.T) {
	server := redistest.Single(t)
	opened := false
	s := sim.Scenario{Topology: sim.Single, Lock: sim.Lock{Open: func(p *sim.Process) sim.Locker {
		opened = true
		rdb := p.RedisWith(redis.UniversalOptions{DB: 1})
		defer rdb.Close()
		if err := rdb.Set(t.Context(), "key", "1", 0).Err(); err != nil || p.Redis().Exists(t.Context(), "key").Val() != 0 {
			t.Errorf("the key is not in database 1 alone: %v", err)
		}
		if got := p.RedisAddrs(); !slices.Equal(got, []string{server.Addr}) {
			t.Errorf("the addresses are %v, want %s", got, server.Addr)
		}
		return nil
	}}}
	if realhook.OpenLock(s, server.Client, redis.UniversalOptions{Addrs: []string{server.Addr}}, 1); !opened {
		t.Error("the lock was not opened")
	}
}
