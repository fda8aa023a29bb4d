package ordinary

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
	"github.com/locksim/locksim/sim/workloads"
)

var (
	repeats = flag.Uint64("repeats", 300, "seeds to run in two processes each")
	part    = flag.String("part", "", `for those processes: "FIRST COUNT FILE"`)
)

func smallCounter(lock sim.Lock, topology sim.Topology) sim.Scenario {
	return sim.Scenario{Lock: lock, Workload: workloads.Counter(), Topology: topology, Clients: 2, Threads: 2, Rounds: 1, Lease: 5 * time.Second}
}

// scenarioFor goes round the handlers of this module, and every lock on every topology that it can use.
var scenarioFor = func() func(seed uint64) sim.Scenario {
	var all []sim.Scenario
	for _, name := range slices.Sorted(maps.Keys(handlers)) {
		s := shop(handlers[name], func(error) {})
		s.Workload.Name = name
		all = append(all, s, s)
	}
	for _, lock := range locks.All() {
		for _, topology := range sim.Topologies() {
			if s, err := smallCounter(lock, topology).Resolve(); err == nil {
				all = append(all, s)
			}
		}
	}
	return func(seed uint64) sim.Scenario { return all[seed%uint64(len(all))] }
}()

// digestsOf returns a line for each seed, from a new process.
func digestsOf(t *testing.T, first, count uint64, env ...string) []string {
	file := filepath.Join(t.TempDir(), "digests")
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", fmt.Sprintf("-part=%d %d %q", first, count, file))
	cmd.Env = append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	text, _ := os.ReadFile(file) // it is missing only after an error
	if err != nil || strings.Count(string(text), "\n") != int(count) {
		t.Errorf("from seed %d with %v: %v\n%.3000s", first, env, err, output)
	}
	return slices.Sorted(strings.Lines(string(text)))
}

func writeDigests(t *testing.T) {
	var first, count uint64
	var file string
	if _, err := fmt.Sscanf(*part, "%d %d %q", &first, &count, &file); err != nil {
		t.Fatal(err)
	}
	var lines []byte
	for i := range count {
		seed := first + i
		if os.Getenv("BACKWARDS") != "" { // so that other runs come before each
			seed = first + count - 1 - i
		}
		s := scenarioFor(seed)
		run, err := s.Play(t, sim.Trial{Seed: seed})
		if err != nil {
			t.Errorf("%s %s on %s, seed %d: %v", s.Lock.Name, s.Workload.Name, s.Topology, seed, err)
		}
		lines = fmt.Appendf(lines, "seed %d of %s %s on %s: %016x\n", seed, s.Lock.Name, s.Workload.Name, s.Topology, run.Digest)
	}
	if err := os.WriteFile(file, lines, 0o600); err != nil {
		t.Fatal(err)
	}
}

// Half of the seeds have their second run with frequent collections, while more threads want a core than the machine has.
func TestSeedsRepeatInAnotherProcess(t *testing.T) {
	if *part != "" {
		writeDigests(t)
		return
	}
	cores, size := []string{"GOMAXPROCS=1", "GOMAXPROCS=2", "GOMAXPROCS=8"}, min(max(*repeats/6, 1), 500)
	places := make(chan struct{}, runtime.NumCPU()+1)
	var batches sync.WaitGroup
	for i := range (*repeats + size - 1) / size {
		places <- struct{}{}
		batches.Go(func() {
			defer func() { <-places }()
			first := digestsOf(t, i*size, size, cores[i%3], "GOGC=400")
			second := digestsOf(t, i*size, size, cores[(i+1)%3], []string{"GOGC=400", "GOGC=20"}[i%2], "BACKWARDS=1")
			for j := range min(len(first), len(second)) {
				if first[j] != second[j] {
					t.Errorf("%sand then %s", first[j], second[j])
				}
			}
		})
	}
	batches.Wait()
}

// The simulator keeps its servers' engines for later runs. In this seed, one goroutine more
// in the first run changes which of a client's goroutines wakes first from a pause.
func TestAProgramsFirstRunIsLikeItsLaterOnes(t *testing.T) {
	s := smallCounter(locks.SetnxOwner(), sim.Sentinel)
	var digests []uint64
	for _, s.Isolated = range []bool{true, false, false} {
		run, err := s.Play(t, sim.Trial{Seed: 46758})
		if err != nil {
			t.Fatal(err)
		}
		digests = append(digests, run.Digest)
	}
	if digests[0] != digests[1] || digests[0] != digests[2] {
		t.Errorf("digests %x", digests)
	}
}
