package sim

import (
	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/sim/internal/observe"
)

// OpenOn opens the Lock of a resolved scenario outside any simulation, on real servers, as process number index.
// It is how simrun confirm runs an adapter. [Process.Redis] gives rdb, and any other client gets the Addrs,
// MasterName and Dialer of servers. What the adapter gives to [Process.OnExit] is never called.
func (s Scenario) OpenOn(rdb redis.UniversalClient, servers redis.UniversalOptions, index int) Locker {
	p := &Process{run: &Run{scenario: s}, host: &observe.Host{Index: index}}
	p.outside = &servers
	p.connect.Do(func() { p.clients = []redis.UniversalClient{rdb} })
	return s.Lock.Open(p)
}

func (p *Process) openOutside(options redis.UniversalOptions) redis.UniversalClient {
	options.Addrs, options.MasterName, options.Dialer, options.TLSConfig = p.RedisAddrs(), p.outside.MasterName, p.outside.Dialer, nil
	options.IsClusterMode = p.run.scenario.Topology == Cluster
	return redis.NewUniversalClient(&options)
}
