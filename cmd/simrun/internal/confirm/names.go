package confirm

import (
	"fmt"
	"slices"

	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

// Real processes go by the names that the simulator gave theirs.

func serverNames(t sim.Topology) []string {
	if t == sim.Single {
		return []string{"redis-1"}
	}
	return []string{"redis-1", "redis-2", "redis-3"}
}

func isServer(name string) bool { return slices.Contains(serverNames(sim.Sentinel), name) }

// clientIndex returns the number in a name such as "client-2", or "client-2.3" for a successor. It is 0 for a server.
func clientIndex(name string) (index int) {
	_, _ = fmt.Sscanf(name, "client-%d", &index)
	return index
}

// strandedReplica returns the replica that a failover left on the old primary's side, if any.
func strandedReplica(failover model.Event) string {
	if failover.Value == 0 {
		return ""
	}
	return fmt.Sprintf("redis-%d", failover.Value)
}
