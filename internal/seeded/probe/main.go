// Command probe runs a fixed list of ordinary sweeps, a seed of each at a time, and reports the first broken property.
package main

import (
	"encoding/json"
	"log"
	"os"
	"strconv"
	"testing"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
	"github.com/locksim/locksim/sim/workloads"
)

var sweeps = []struct {
	name string
	sim.Scenario
}{
	{"plain", sim.Scenario{Lock: locks.Lockimpl(), Workload: workloads.Counter(), Topology: sim.Single, Threads: 2, Rounds: 3}},
	{"fair", sim.Scenario{Lock: locks.LockimplFair(), Workload: workloads.Counter(), Topology: sim.Single, Rounds: 3}},
	{"cluster", sim.Scenario{Lock: locks.Lockimpl(), Workload: workloads.Orders(), Topology: sim.Cluster}},
	{"acks", sim.Scenario{Lock: locks.Lockimpl(), Workload: workloads.Counter(), Acks: 2, Faults: []faults.Kind{faults.Failover, faults.Partition}}},
}

type catch struct {
	Seed            int
	Property, Sweep string
}

func search(t *testing.T, seeds int) catch {
	for seed := 1; seed <= seeds; seed++ {
		for _, sweep := range sweeps {
			result, err := sweep.Play(t, sim.Trial{Seed: uint64(seed)})
			if err != nil {
				log.Fatalf("%s, seed %d: %v", sweep.name, seed, err)
			}
			for _, v := range result.Verdicts {
				if v.Status == model.Broken {
					return catch{seed, string(v.Property), sweep.name}
				}
			}
		}
	}
	return catch{}
}

func main() {
	seeds, err := strconv.Atoi(os.Args[len(os.Args)-1])
	if err != nil {
		log.Fatal("usage: probe SEEDS")
	}
	// Only the testing package can supply the T that synctest needs.
	testing.Main(func(_, _ string) (bool, error) { return true, nil }, []testing.InternalTest{{Name: "probe", F: func(t *testing.T) {
		if err := json.NewEncoder(os.Stdout).Encode(search(t, seeds)); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	}}}, nil, nil)
}
