package main

import (
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/dice"
	"github.com/locksim/locksim/internal/probe"
)

var deployments = []probe.Run{
	{Topology: "single"},
	{Topology: "sentinel"},
	{Topology: "cluster"},
	{Topology: "sentinel", Acks: 2},
	{Topology: "cluster", Acks: 1},
}

// The fair lock has the most scenes, and so comes twice.
var mixedLocks = []string{"lockimpl", "lockimpl-fair", "lockimpl-rw", "lockimpl-semaphore", "lockimpl-multi", "lockimpl-election", "lockimpl-fair"}

// mix returns the runs of seeds 1 to n. Most are of the given workload, under every kind of fault.
func mix(workload string, n int) []probe.Run {
	runs := make([]probe.Run, n)
	for i := range runs {
		run := deployments[i/len(mixedLocks)%len(deployments)]
		run.Lock, run.Workload, run.Seed = mixedLocks[i%len(mixedLocks)], workload, uint64(i+1)
		d := dice.Dice(run.Seed).For("mix")
		if d.Intn(8) == 0 {
			run.Workload, run.Threads, run.Rounds = []string{"counter", "orders"}[d.Intn(2)], 2, 3
		}
		switch lot := d.Intn(10); {
		case lot == 0:
			run.Faults = []faults.Kind{}
		case lot <= 3 && run.Acks > 0: // what acknowledgements are for
			run.Faults = []faults.Kind{faults.Failover, faults.Partition}
		}
		// A long lease costs a queued waiter many heartbeats.
		run.Lease = [...]time.Duration{0, 2 * time.Second, 6 * time.Second, 6 * time.Second}[d.Intn(4)]
		runs[i] = run
	}
	return runs
}
