package sim

import (
	"context"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/locksim/locksim/sim/internal/ensemble"
)

// ZooKeeper is a go-zookeeper connection to the [Ensemble]. For a run to repeat,
// only one goroutine at a time may make requests on it: open one for each contender.
//
// The checkers take Keys.Lock as the path under which contenders create sequential nodes, and the lowest as the holder's.
type ZooKeeper struct {
	*zk.Conn
	client *ensemble.Client
}

// ZooKeeper opens a new connection, whose session timeout is the scenario's Lease. onEvent, which
// may be nil, gets its session and watch events and must not block. It is closed when the run is over.
func (p *Process) ZooKeeper(onEvent func(zk.Event)) *ZooKeeper {
	servers, ok := p.run.k.Topology.(*ensemble.Ensemble)
	if !ok {
		panic(fmt.Sprintf("topology %s has no ZooKeeper", p.run.scenario.Topology))
	}
	client := servers.Connect(p.host, onEvent)
	p.OnExit(client.Close)
	return &ZooKeeper{client.Conn, client}
}

// Use says which lock or release call the next requests belong to, since they carry no context.
// Pass it the context given to Locker.Lock or Hold.Unlock. Call it again before each retry of a recipe:
// contenders that retry at one instant then draw their nodes' random names in the same order in every run.
func (z *ZooKeeper) Use(ctx context.Context) { z.client.Use(ctx) }

// Close closes the connection and its session, without waiting for the server's answer.
func (z *ZooKeeper) Close() { z.client.Close() }
