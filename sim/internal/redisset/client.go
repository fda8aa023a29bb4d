package redisset

import (
	"context"
	"net"
	"slices"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
)

// PoolSize is go-redis's default on two cores. Its default follows the machine, and a seed must not.
const PoolSize = 20

// bufferSize only saves allocation: a simulated connection takes any amount at once.
const bufferSize = 1024

// client is the go-redis hook of one process. It knows whose command a write is.
type client struct {
	k           *observe.World
	host        *observe.Host
	commands    []*command // under way, oldest first
	owedScripts int        // NOSCRIPT replies not yet followed by an EVAL
	stockClient
}

// Connect returns an unmodified go-redis client for each independent part of the deployment:
// one, except in a quorum. It is for client goroutines.
func (set *Set) Connect(host *observe.Host) []redis.UniversalClient {
	c := &client{k: set.k, host: host, stockClient: stockClient{crowded: &set.Crowded, unmarked: set.Discover}}
	set.k.Locked(func() { set.clients[host] = c })
	options := redis.UniversalOptions{
		Dialer:   c.dial,
		PoolSize: PoolSize, ReadBufferSize: bufferSize, WriteBufferSize: bufferSize, DisableIdentity: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	var clients []redis.UniversalClient
	switch set.Layout {
	case Sentinel:
		options.Addrs, options.MasterName = []string{set.sentinel.host.Addr}, masterName
		failover := options.Failover()
		failover.DialerRetryBackoff = c.redialBackoff()
		clients = append(clients, redis.NewFailoverClient(failover))
	case Cluster:
		return []redis.UniversalClient{set.connectCluster(c, options.Cluster())}
	default:
		for _, s := range set.servers {
			options.Addrs = []string{s.host.Addr}
			simple := options.Simple()
			simple.DialerRetryBackoff = c.redialBackoff()
			clients = append(clients, redis.NewClient(simple))
		}
	}
	for i, rdb := range clients {
		rdb.AddHook(hook{c, i})
	}
	return clients
}

func (set *Set) connectCluster(c *client, options *redis.ClusterOptions) *redis.ClusterClient {
	options.Addrs, options.DialerRetryBackoff = set.Addrs(), c.redialBackoff()
	var rdb *redis.ClusterClient
	if set.k.Seeded() {
		rdb = redis.NewClusterClient(options)
	} else {
		rdb = set.clusterWithoutDiscovery(c, options)
	}
	rdb.OnNewNode(func(node *redis.Client) { node.AddHook(hook{c, slices.Index(set.Addrs(), node.Options().Addr)}) })
	return rdb
}

// dial is go-redis's dialer.
func (c *client) dial(ctx context.Context, _, addr string) (net.Conn, error) {
	if !c.host.DialHangs(addr) || !c.k.Seeded() && !c.mayWaitToDial() {
		return c.host.Dial(addr)
	}
	deadline, _ := ctx.Deadline()
	return c.host.DialBy(deadline, kernel.Order{Rank: kernel.RankCommand, ID: -2, Text: func() string { return addr }}, addr)
}

type hook struct {
	*client
	server int
}

func (hook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h hook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		command := h.admit(ctx, cmd)
		err := next(ctx, cmd)
		h.finish(ctx, command, func(int) error { return err })
		return err
	}
}

func (h hook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		command := h.admit(ctx, cmds...)
		err := next(ctx, cmds)
		h.finish(ctx, command, func(i int) error { return cmds[i].Err() })
		return err
	}
}

// admit notes a command as under way.
func (h hook) admit(ctx context.Context, parts ...redis.Cmder) *command {
	cmd := &command{parts: parts, call: observe.CallOf(ctx)}
	if len(parts) == 0 {
		return cmd
	}
	if !h.k.Seeded() {
		h.admitInTurn(cmd)
		return cmd
	}
	growStack(len(parts))
	cmd.goroutine = h.k.Goroutine()
	h.k.Peek(func() {
		h.add(cmd)
		if cmd.discovers = parts[0].Name() == "cluster"; cmd.discovers {
			h.host.Discovering++
		}
	})
	return cmd
}

// growStack makes room for go-redis's deep calls in one step, while there is little to copy.
// Locks start a goroutine for each request, and doubling its stack three times was a fifth of a run.
//
//go:noinline
func growStack(i int) byte {
	var frame [10 << 10]byte
	return frame[i%len(frame)]
}
