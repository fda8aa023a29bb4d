package sim_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
	"github.com/locksim/locksim/sim/workloads"
)

// t stands for the argument of the test function that each example would be the body of.
var t *testing.T

func ExampleScenario_Sweep() {
	sim.Scenario{Lock: locks.Lockimpl(), Workload: workloads.Orders(), Fence: sim.FenceClaim}.Sweep(t, 200)
}

func ExampleScenario_Rapid() {
	sim.Scenario{Lock: locks.LockimplFair(), Workload: workloads.Counter(), Fence: sim.FenceClaim}.Rapid(t)
}

// Lose the reply to the second renewal.
func ExampleScenario_Script() {
	s := sim.Scenario{Lock: locks.Lockimpl(), Workload: workloads.Counter(), Hold: 2 * time.Minute}
	s.Script(t, faults.Fault{Kind: faults.Drop, Mode: faults.Reply, Moment: faults.Renewed, Nth: 2})
}

// Play leaves it to the caller to say which verdicts matter.
func ExampleScenario_Play() {
	s := sim.Scenario{Lock: locks.Redsync(), Workload: workloads.Orders(), Topology: sim.Quorum}
	result, err := s.Play(t, sim.Trial{Seed: 7})
	if err != nil {
		t.Fatal(err)
	}
	if v := result.Verdicts.Of(model.Exclusion); v.Status == model.Broken {
		t.Error(v.Violations[0].Text)
	}
}

func ExampleScenario_Resolve() {
	s, err := sim.Scenario{Lock: locks.Redsync(), Workload: workloads.Orders()}.Resolve()
	fmt.Println(s.Topology, s.Lease, err)

	s.Fence = sim.FenceClaim
	_, err = s.Resolve()
	fmt.Println(err)
	// Output:
	// sentinel 30s <nil>
	// fence claim needs a lock with tokens, and "redsync" has none: use fence none
}
