package main

import (
	"testing"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/workloads"
)

// Add faults.Drop, and the test shows what a request that go-redis sends twice does to this lock.
func TestLockSurvivesCrashes(t *testing.T) {
	sim.Scenario{Lock: myLock, Workload: workloads.Contract(), Faults: []faults.Kind{faults.Crash}}.Sweep(t, 30)
}
