// Command player plays the runs on its standard input, and prints the outcome of each until one is caught.
package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"testing"
	"time"

	"github.com/locksim/locksim/internal/mutants/switches"
	"github.com/locksim/locksim/internal/probe"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
	"github.com/locksim/locksim/sim/workloads"
)

// Variables, so that they are not inlined: sim knows its own adapters by their functions' names, and runs them faster.
var allLocks, allWorkloads = locks.All, workloads.All

// maxHeap stops a loop that allocates before it takes the machine's memory.
const maxHeap = 2 << 30

func main() {
	var runs []probe.Run
	if err := json.NewDecoder(os.Stdin).Decode(&runs); err != nil {
		log.Fatal(err)
	}
	debug.SetGCPercent(600)
	debug.SetMemoryLimit(maxHeap / 4) // so that garbage does not count
	debug.SetMaxStack(64 << 20)       // endless recursion crashes sooner
	// What decides a package variable bears on every run.
	atStart := switches.TakeReached()
	// Only the testing package can supply the T that synctest needs.
	testing.Main(func(_, _ string) (bool, error) { return true, nil }, []testing.InternalTest{{Name: "player", F: func(t *testing.T) {
		for _, run := range runs {
			outcome := playPatiently(t, run)
			outcome.Reached = append(switches.TakeReached(), atStart...)
			if err := json.NewEncoder(os.Stdout).Encode(outcome); err != nil {
				log.Fatal(err)
			}
			if outcome.Caught != "" {
				break
			}
		}
		os.Exit(0)
	}}}, nil, nil)
}

// playPatiently counts processor time, so that a busy machine makes no run look hung.
// The simulator itself notices a run that blocks.
func playPatiently(t *testing.T, run probe.Run) probe.Outcome {
	began, patience := processorTime(), cmp.Or(run.Patience, time.Minute)
	done := make(chan probe.Outcome, 1)
	go func() { done <- play(t, run) }()
	for processorTime()-began < patience {
		select {
		case outcome := <-done:
			outcome.Cost = processorTime() - began
			return outcome
		case <-time.After(250 * time.Millisecond):
		}
		heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		if metrics.Read(heap); heap[0].Value.Uint64() > maxHeap {
			return probe.Outcome{Caught: probe.Hang, Text: fmt.Sprintf("it uses over %d MiB", maxHeap>>20), Cost: processorTime() - began}
		}
	}
	return probe.Outcome{Caught: probe.Hang, Text: fmt.Sprintf("still running after %v", patience), Cost: patience}
}

func play(t *testing.T, run probe.Run) probe.Outcome {
	result, err := scenario(run).Play(t, sim.Trial{Seed: run.Seed})
	if err != nil {
		return probe.Outcome{Caught: probe.NoVerdict, Text: err.Error()}
	}
	for _, v := range result.Verdicts {
		if v.Status == model.Broken {
			return probe.Outcome{Caught: string(v.Property), Text: v.Violations[0].Text}
		}
	}
	return probe.Outcome{}
}

// scenario exits if there is no such thing, which must not pass for a catch.
func scenario(run probe.Run) sim.Scenario {
	lock := slices.IndexFunc(allLocks(), func(l sim.Lock) bool { return l.Name == run.Lock })
	workload := slices.IndexFunc(allWorkloads(), func(w sim.Workload) bool { return w.Name == run.Workload })
	if lock < 0 || workload < 0 {
		log.Fatalf("%v: no such lock or workload", run)
	}
	s := sim.Scenario{
		Lock: allLocks()[lock], Workload: allWorkloads()[workload], Topology: sim.Topology(run.Topology),
		Clients: run.Clients, Threads: run.Threads, Rounds: run.Rounds, Acks: run.Acks, Faults: run.Faults, Lease: run.Lease, Hold: run.Hold,
	}
	if _, err := s.Resolve(); err != nil {
		log.Fatalf("%v: %v", run, err)
	}
	return s
}
