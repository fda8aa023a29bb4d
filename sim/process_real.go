package sim

import (
	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/internal/realhook"
	"github.com/locksim/locksim/sim/internal/observe"
)

func init() { realhook.OpenLock = openOnRealServers }

func openOnRealServers(scenario any, rdb redis.UniversalClient, servers redis.UniversalOptions, index int) any {
	s := scenario.(Scenario)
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
