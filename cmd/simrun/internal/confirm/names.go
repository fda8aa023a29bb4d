package confirm

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/locksim/locksim/internal/topologies"
	"github.com/locksim/locksim/sim"
)

// Real processes go by the names that the simulator gave theirs.

const serverPrefix = "redis-"

func serverName(index int) string { return fmt.Sprint(serverPrefix, index) }

func serverNames(s sim.Scenario) (names []string) {
	for i := range 1 + topologies.Named(s.Topology).ReplicasEach(s.Replicas) {
		names = append(names, serverName(i+1))
	}
	return names
}

func isServer(name string) bool {
	_, err := strconv.Atoi(strings.TrimPrefix(name, serverPrefix))
	return err == nil && strings.HasPrefix(name, serverPrefix)
}

// clientIndex returns the number in a name such as "client-2", or "client-2.3" for a successor. It is 0 for a server.
func clientIndex(name string) (index int) {
	_, _ = fmt.Sscanf(name, "client-%d", &index)
	return index
}
