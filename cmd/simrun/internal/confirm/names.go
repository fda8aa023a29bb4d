package confirm

import (
	"fmt"
	"regexp"
	"strings"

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

var serverName = regexp.MustCompile(`\bredis-\d+\b`)

func isServer(name string) bool { return name != "" && serverName.FindString(name) == name }

// clientIndex returns the number in a name such as "client-2", or "client-2.3" for a successor. It is 0 for a server.
func clientIndex(name string) (index int) {
	_, _ = fmt.Sscanf(name, "client-%d", &index)
	return index
}

// strandedReplica returns the other server that a failover's event speaks of, if any.
func strandedReplica(failover model.Event) string {
	for _, name := range serverName.FindAllString(failover.Text, -1) {
		if name != failover.Node {
			return name
		}
	}
	return ""
}

func evictedKey(eviction model.Event) string {
	_, key, _ := strings.Cut(eviction.Text, " evicts ")
	return key
}
