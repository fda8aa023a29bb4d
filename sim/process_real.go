package sim

import (
	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/internal/bridge"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/redisset"
)

func init() { bridge.RealProcess = realProcess }

// realProcess returns a process that is already connected, to real servers.
func realProcess(s Scenario, index int, rdb redis.UniversalClient) *Process {
	p := &Process{run: &Run{scenario: s, redis: new(redisset.Set)}, host: &kernel.Host{Index: index}}
	p.connect.Do(func() { p.clients = []redis.UniversalClient{rdb} })
	return p
}
