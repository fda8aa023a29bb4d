package ordinary

import (
	"context"
	"errors"
	"flag"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-redsync/redsync/v4"
	redsyncredis "github.com/go-redsync/redsync/v4/redis"
	"github.com/go-redsync/redsync/v4/redis/redigo"
	redigoclient "github.com/gomodule/redigo/redis"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidislock"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/lockimpl"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

var clientSeeds = flag.Uint64("client-seeds", 12, "seeds for each Redis client on each topology")

const clientLease = 5 * time.Second

// guard runs work under a lock.
type guard func(ctx context.Context, work func()) error

// ownClients get nothing from the simulator but addresses.
var ownClients = []struct {
	name       string
	topologies []sim.Topology
	open       func(addrs []string, masterName string) (g guard, closeClient func(), err error)
}{
	{"redigo", []sim.Topology{sim.Single, sim.Endpoint, sim.Quorum}, openRedigo},
	{"go-redis", []sim.Topology{sim.Single, sim.Sentinel, sim.Cluster, sim.Endpoint}, openGoRedis},
	{"rueidislock", []sim.Topology{sim.Single, sim.Sentinel, sim.Cluster, sim.Endpoint}, openRueidis},
}

func openRedigo(addrs []string, _ string) (guard, func(), error) {
	var pools []*redigoclient.Pool
	var adapted []redsyncredis.Pool
	for _, addr := range addrs {
		pool := &redigoclient.Pool{MaxIdle: 2, Dial: func() (redigoclient.Conn, error) {
			return redigoclient.Dial("tcp", addr, redigoclient.DialConnectTimeout(time.Second), redigoclient.DialReadTimeout(time.Second))
		}}
		pools, adapted = append(pools, pool), append(adapted, redigo.NewPool(pool))
	}
	locks := redsync.New(adapted...)
	closePools := func() {
		for _, pool := range pools {
			_ = pool.Close()
		}
	}
	return func(ctx context.Context, work func()) error {
		mutex := locks.NewMutex("job", redsync.WithExpiry(clientLease))
		if err := mutex.LockContext(ctx); err != nil {
			return err
		}
		work()
		_, err := mutex.UnlockContext(ctx)
		return err
	}, closePools, nil
}

// openGoRedis makes a plain Client for one server, and a FailoverClient or a ClusterClient for several.
func openGoRedis(addrs []string, masterName string) (guard, func(), error) {
	rdb := redis.NewUniversalClient(&redis.UniversalOptions{
		Addrs: addrs, MasterName: masterName, MaxRetries: 1,
		DialTimeout: 300 * time.Millisecond, ReadTimeout: 200 * time.Millisecond, WriteTimeout: 200 * time.Millisecond,
	})
	locks := lockimpl.New(rdb, lockimpl.WithLease(clientLease))
	return func(ctx context.Context, work func()) error {
		hold, err := locks.Mutex("job").Lock(ctx)
		if err != nil {
			return err
		}
		work()
		return hold.Unlock(ctx)
	}, func() { _, _ = locks.Close(), rdb.Close() }, nil
}

// openRueidis keeps the library's defaults, which take two of three keys.
func openRueidis(addrs []string, masterName string) (guard, func(), error) {
	locks, err := rueidislock.NewLocker(rueidislock.LockerOption{
		ClientOption: rueidis.ClientOption{InitAddress: addrs, Sentinel: rueidis.SentinelOption{MasterSet: masterName}},
	})
	if err != nil {
		return nil, nil, err
	}
	return func(ctx context.Context, work func()) error {
		_, release, err := locks.WithContext(ctx, "job")
		if err != nil {
			return err
		}
		defer release()
		work()
		return nil
	}, locks.Close, nil
}

// guarded has three processes take turns at a job. Two of them at once is a breach.
func guarded(topology sim.Topology, open func([]string, string) (guard, func(), error)) sim.Scenario {
	return sim.Scenario{Topology: topology, Lease: clientLease, Rounds: 3, Workload: sim.Workload{Start: func(run *sim.Run) {
		begun, overlapped := new(atomic.Int64), new(atomic.Bool)
		run.Invariant(func() error {
			if overlapped.Load() {
				return errors.New("two processes did the job at once")
			}
			return nil
		})
		run.Serve(func(p *sim.Process) sim.Handler {
			var locked guard
			return func(t *sim.Thread) error {
				if locked == nil {
					opened, closeClient, err := open(p.RedisAddrs(), p.RedisMasterName())
					if err != nil {
						return err
					}
					locked = opened
					p.OnExit(closeClient)
				}
				ctx, cancel := context.WithTimeout(t.Context(), 4*clientLease)
				defer cancel()
				return locked(ctx, func() {
					mine := begun.Add(1)
					time.Sleep(300 * time.Millisecond)
					if begun.Load() != mine {
						overlapped.Store(true)
					}
				})
			}
		})
	}}}
}

func forEachOwnClient(t *testing.T, test func(t *testing.T, s sim.Scenario)) {
	for _, client := range ownClients {
		for _, topology := range client.topologies {
			t.Run(client.name+"/"+string(topology), func(t *testing.T) { test(t, guarded(topology, client.open)) })
		}
	}
}

func TestAClientWithOnlyAddressesRepeats(t *testing.T) {
	forEachOwnClient(t, func(t *testing.T, s sim.Scenario) {
		counts := map[model.Kind]int{}
		for seed := range *clientSeeds {
			run, err := s.Play(t, sim.Trial{Seed: seed + 1})
			if err == nil {
				err = s.Repeat(t, run)
			}
			if err != nil {
				t.Fatalf("seed %d: %v", seed+1, err)
			}
			for _, e := range run.History.Events {
				counts[e.Kind]++
			}
		}
		t.Logf("%d seeds: %d faults, %d grants, %d breaches", *clientSeeds, counts[model.Fault], counts[model.Stored], counts[model.Breach])
		if counts[model.Fault] == 0 || counts[model.Stored] == 0 {
			t.Error("the runs show nothing")
		}
	})
}

func TestAFaultFindsTheMomentsOfAnyClient(t *testing.T) {
	forEachOwnClient(t, func(t *testing.T, s sim.Scenario) {
		if calm := play(t, s, 1); texts(calm, model.Breach) != "" {
			t.Errorf("with no fault, %s", texts(calm, model.Breach))
		}
		for _, moment := range []faults.Moment{faults.AcquireSent, faults.Granted, faults.Holding, faults.ReleaseSent, faults.Released} {
			run := play(t, s, 1, faults.Fault{Kind: faults.Pause, Moment: moment, Length: 2 * clientLease})
			if !slices.ContainsFunc(run.History.Events, func(e model.Event) bool { return e.Kind == model.Fault }) {
				t.Errorf("the moment %s never came", moment)
			}
			if told := strings.Join(story.Tell(run.History, model.Violation{}), "\n"); !strings.Contains(told, "stores client-") || strings.Contains(told, `job" for client-`) {
				t.Errorf("with a pause at %s, the lock is told as:\n%s", moment, told)
			}
		}
	})
}
