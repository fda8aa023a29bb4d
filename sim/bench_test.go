package sim_test

import (
	"context"
	"flag"
	"math/rand"
	"net"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
	"github.com/locksim/locksim/sim/workloads"
)

var standardRun = sim.Scenario{
	Lock: locks.Redsync(), Workload: workloads.Counter(), Topology: sim.Single, Faults: []faults.Kind{},
	Clients: 4, Threads: 1, Rounds: 10, Hold: time.Second, Think: 2 * time.Second,
}

// baseline is the standard run as a team would write it without the simulator:
// redsync on miniredis in a plain bubble, with no faults, history or checker.
func baseline(t *testing.T, seed int64) (acquisitions int) {
	synctest.Test(t, func(t *testing.T) {
		server := miniredis.NewMiniRedis()
		defer server.Close()
		server.ClockTTL(true)
		var clients sync.WaitGroup
		for i := range standardRun.Clients {
			clients.Go(func() {
				rdb := redis.NewClient(&redis.Options{
					Addr:   "127.0.0.1:1",
					Dialer: func(context.Context, string, string) (net.Conn, error) { return server.Dial() },
				})
				defer rdb.Close()
				library, random := redsync.New(goredis.NewPool(rdb)), rand.New(rand.NewSource(seed*100+int64(i)))
				for range standardRun.Rounds {
					time.Sleep(time.Duration(random.Int63n(int64(standardRun.Think))))
					mutex := library.NewMutex("counter", redsync.WithExpiry(30*time.Second), redsync.WithTries(1<<30))
					if err := mutex.Lock(); err != nil {
						t.Error(err)
					}
					time.Sleep(time.Duration(random.Int63n(int64(standardRun.Hold))))
					if _, err := mutex.Unlock(); err != nil {
						t.Error(err)
					}
				}
			})
		}
		clients.Wait()
	})
	return standardRun.Clients * standardRun.Rounds
}

// meter adds up the work done by runs, and the time that they took.
type meter struct {
	runs, acquisitions int
	simulated, elapsed time.Duration
}

func (m *meter) play(t *testing.T, s sim.Scenario) {
	m.runs++
	start := time.Now()
	r, err := s.Play(t, sim.Trial{Seed: uint64(m.runs)})
	if err != nil {
		t.Fatal(err)
	}
	m.acquisitions, m.simulated, m.elapsed = m.acquisitions+r.Acquisitions, m.simulated+r.Simulated, m.elapsed+time.Since(start)
}

func (m *meter) rate() float64 { return float64(m.acquisitions) / m.elapsed.Seconds() }

var measure = flag.Bool("measure", false, "run the benchmarks in TestSpeed")

// TestSpeed hosts the benchmarks, because synctest needs a T. It reports ratios and asserts none.
func TestSpeed(t *testing.T) {
	if !*measure {
		baseline(t, 1) // fails if it has stopped working
		return
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for name, benchmark := range map[string]func(*testing.T, *testing.B){
		"AgainstBaseline": againstBaseline, "DefaultScenario": defaultScenario, "TenTimesTheRounds": tenTimesTheRounds,
		"KindsOfRun": kindsOfRun,
	} {
		t.Run(name, func(t *testing.T) { t.Log(testing.Benchmark(func(b *testing.B) { benchmark(t, b) })) })
	}
}

// againstBaseline takes turns, in blocks long enough for each side to pay for its own garbage.
func againstBaseline(t *testing.T, b *testing.B) {
	var ours, theirs meter
	for b.Loop() {
		for range 20 {
			ours.play(t, standardRun)
		}
		start := time.Now()
		for range 4 {
			theirs.runs++
			theirs.acquisitions += baseline(t, int64(theirs.runs))
		}
		theirs.elapsed += time.Since(start)
	}
	b.ReportMetric(ours.rate(), "acquisitions/s")
	b.ReportMetric(theirs.rate(), "baseline-acquisitions/s")
	b.ReportMetric(ours.rate()/theirs.rate(), "×baseline")
}

func defaultScenario(t *testing.T, b *testing.B) {
	var m meter
	for b.Loop() {
		m.play(t, sim.Scenario{Lock: locks.Lockimpl(), Workload: workloads.Orders()})
	}
	b.ReportMetric(m.simulated.Seconds()/m.elapsed.Seconds(), "×real-time")
}

// kindsOfRun gives the time of other runs as a multiple of the default scenario's.
func kindsOfRun(t *testing.T, b *testing.B) {
	ours, orders := locks.Lockimpl(), workloads.Orders()
	kinds := []struct {
		name     string
		scenario sim.Scenario
		meter
	}{
		{name: "default", scenario: sim.Scenario{Lock: ours, Workload: orders}},
		{name: "tiny-single", scenario: sim.Scenario{Lock: ours, Workload: orders, Topology: sim.Single, Clients: 2, Threads: 1, Rounds: 1}},
		{name: "tiny-sentinel", scenario: sim.Scenario{Lock: ours, Workload: orders, Clients: 2, Threads: 1, Rounds: 1}},
		{name: "contract", scenario: sim.Scenario{Lock: ours, Workload: workloads.Contract()}},
		{name: "fair", scenario: sim.Scenario{Lock: locks.LockimplFair(), Workload: orders}},
	}
	for b.Loop() {
		for i := range kinds {
			kinds[i].play(t, kinds[i].scenario)
		}
	}
	for _, kind := range kinds[1:] {
		b.ReportMetric(kind.elapsed.Seconds()/kinds[0].elapsed.Seconds(), "×"+kind.name)
	}
}

func tenTimesTheRounds(t *testing.T, b *testing.B) {
	short, long := standardRun, standardRun
	short.Rounds, long.Rounds = 100, 1000
	var few, many meter
	for b.Loop() {
		for range 10 {
			few.play(t, short)
		}
		many.play(t, long)
	}
	b.ReportMetric(10*many.elapsed.Seconds()/few.elapsed.Seconds(), "×time")
}
