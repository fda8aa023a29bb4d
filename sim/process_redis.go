package sim

import (
	"fmt"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/sim/internal/redisset"
)

// redisClients is a process's way to Redis.
type redisClients struct {
	connect sync.Once
	clients []redis.UniversalClient
	// outside reaches the real servers of simrun confirm. It is nil in a simulation.
	outside *redis.UniversalOptions
}

// Redis returns the process's go-redis client: a Client, FailoverClient or ClusterClient,
// as the topology needs. In a quorum it is the first of RedisNodes.
func (p *Process) Redis() redis.UniversalClient { return p.RedisNodes()[0] }

// RedisNodes returns a client for each server of a quorum. In other topologies it returns the one client.
func (p *Process) RedisNodes() []redis.UniversalClient {
	servers := p.redisServers()
	p.connect.Do(func() {
		p.clients = servers.Connect(p.host)
		for _, rdb := range p.clients {
			p.OnExit(func() { _ = rdb.Close() })
		}
	})
	return slices.Clone(p.clients)
}

// RedisWith opens another go-redis client, with your own time-outs, retries, credentials and other options,
// and closes it when the run is over. The topology decides the kind of client, its addresses and its master name.
// It dials the simulated network, without TLS or maintenance notifications, and its pool has 20 connections unless you say.
//
// In a quorum, put one of RedisAddrs in options.Addrs to choose the server. Otherwise it is the first.
func (p *Process) RedisWith(options redis.UniversalOptions) redis.UniversalClient {
	var rdb redis.UniversalClient
	if p.outside != nil {
		rdb = p.openOutside(options)
	} else {
		rdb = p.redisServers().Open(p.host, options)
	}
	p.OnExit(func() { _ = rdb.Close() })
	return rdb
}

// RedisAddrs returns the addresses that a Redis client is configured with:
// the server or endpoint, the Sentinels, the cluster's nodes, or every server of a quorum.
func (p *Process) RedisAddrs() []string {
	if p.outside != nil {
		return slices.Clone(p.outside.Addrs)
	}
	return p.redisServers().ClientAddrs()
}

// RedisMasterName returns the name by which the Sentinels know the primary. It is empty in other topologies.
func (p *Process) RedisMasterName() string {
	if p.outside != nil {
		return p.outside.MasterName
	}
	return p.redisServers().MasterName()
}

func (p *Process) redisServers() *redisset.Set {
	if p.run.redis == nil && p.outside == nil {
		panic(fmt.Sprintf("topology %s has no Redis", p.run.scenario.Topology))
	}
	return p.run.redis
}
