package redisset

import (
	"cmp"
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

// clientOf returns what is known of a process's requests, whichever library sends them.
func (set *Set) clientOf(host *observe.Host) *client {
	if set.clients[host] == nil {
		set.clients[host] = &client{k: set.k, host: host, stockClient: stockClient{crowded: &set.Crowded, unmarked: set.Discover}}
	}
	return set.clients[host]
}

// ClientAddrs lists the addresses that a client is configured with.
func (set *Set) ClientAddrs() []string {
	switch set.Layout {
	case Sentinel:
		return []string{set.sentinel.host.Addr}
	case Endpoint:
		return []string{endpointAddr}
	}
	return set.Addrs()
}

// MasterName is what a client asks the Sentinels for, or "" if there are none.
func (set *Set) MasterName() string {
	if set.Layout == Sentinel {
		return masterName
	}
	return ""
}

// Connect returns an unmodified go-redis client for each independent part of the deployment:
// one, except in a quorum. It is for client goroutines.
func (set *Set) Connect(host *observe.Host) []redis.UniversalClient {
	addrs := set.ClientAddrs()
	if set.Layout != Quorum {
		addrs = addrs[:1]
	}
	clients := make([]redis.UniversalClient, len(addrs))
	for i := range clients {
		clients[i] = set.Open(host, redis.UniversalOptions{Addrs: addrs[i : i+1], DisableIdentity: true})
	}
	return clients
}

// Open returns an unmodified go-redis client with the given options, but for where it connects and how.
// In a quorum its server is the first of options.Addrs, if that is one of them. It is for client goroutines.
func (set *Set) Open(host *observe.Host, options redis.UniversalOptions) redis.UniversalClient {
	var c *client
	set.k.Locked(func() { c = set.clientOf(host) })
	server := 0
	if set.Layout == Quorum && len(options.Addrs) > 0 {
		server = max(slices.Index(set.Addrs(), options.Addrs[0]), 0)
	}
	options.Addrs, options.MasterName, options.Dialer, options.TLSConfig = set.ClientAddrs()[server:], set.MasterName(), c.dial, nil
	options.PoolSize = cmp.Or(options.PoolSize, PoolSize)
	options.ReadBufferSize, options.WriteBufferSize = cmp.Or(options.ReadBufferSize, bufferSize), cmp.Or(options.WriteBufferSize, bufferSize)
	options.PipelineReadBufferSize = cmp.Or(options.PipelineReadBufferSize, options.ReadBufferSize)
	options.PipelineWriteBufferSize = cmp.Or(options.PipelineWriteBufferSize, options.WriteBufferSize)
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	backoff := c.redialBackoff(options.DialerRetryTimeout)
	var rdb *redis.Client
	switch set.Layout {
	case Cluster:
		cluster := options.Cluster()
		cluster.DialerRetryBackoff = backoff
		return set.openCluster(c, cluster)
	case Sentinel:
		failover := options.Failover()
		failover.DialerRetryBackoff = backoff
		rdb = redis.NewFailoverClient(failover)
	default:
		simple := options.Simple()
		simple.DialerRetryBackoff = backoff
		rdb = redis.NewClient(simple)
	}
	rdb.AddHook(hook{c, server})
	return rdb
}

func (set *Set) openCluster(c *client, options *redis.ClusterOptions) *redis.ClusterClient {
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
	conn, err := c.connect(ctx, addr)
	if err != nil {
		return nil, err
	}
	// Nothing reads the mark before the first write, which locks the kernel.
	if ss, ok := observe.ConnOf(conn).Session().(*session); ok {
		ss.hooked = true
	}
	return conn, nil
}

func (c *client) connect(ctx context.Context, addr string) (net.Conn, error) {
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
	cmd := &command{parts: parts, call: observe.CallOf(ctx), callers: callersOf(parts)}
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
