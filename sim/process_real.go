package sim

import (
	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/redisset"
)

// OpenOn opens the Lock of a resolved scenario outside any simulation, on a client of real servers, as process
// number index. It is how simrun confirm runs an adapter. What the adapter gives to [Process.OnExit] is never called.
func (s Scenario) OpenOn(rdb redis.UniversalClient, index int) Locker {
	p := &Process{run: &Run{scenario: s, redis: new(redisset.Set)}, host: &observe.Host{Index: index}}
	p.connect.Do(func() { p.clients = []redis.UniversalClient{rdb} })
	return s.Lock.Open(p)
}
