package workloads_test

import (
	"fmt"

	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
	"github.com/locksim/locksim/sim/workloads"
)

// A workload has its own default size.
func ExampleStock() {
	s, err := sim.Scenario{Lock: locks.Lockimpl(), Workload: workloads.Stock()}.Resolve()
	fmt.Println(s.Clients, "servers with", s.Threads, "buyers each;", err)
	// Output: 2 servers with 50 buyers each; <nil>
}
