package main

import (
	"testing"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/workloads"
)

// Add faults.Pause, and the test shows how a holder that is held up loses an update.
func TestLockSurvivesCrashes(t *testing.T) {
	sim.Scenario{Lock: myLock, Workload: workloads.Counter(), Faults: []faults.Kind{faults.Crash}}.Sweep(t, 30)
}
