// Package workloads has the workloads that simrun knows by name, each written against the public API of package sim.
//
// They are careful callers: they stop when a hold ends, and check it just before each write.
package workloads

import "github.com/locksim/locksim/sim"

// All returns every workload, the default first.
func All() []sim.Workload {
	return []sim.Workload{Orders(), Stock(), Counter(), Payment(), Contract(), Once(), Leader()}
}
