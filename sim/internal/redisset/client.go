package redisset

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
)

// PoolSize is go-redis's default on two cores. Its default follows the machine, and a seed must not.
const PoolSize = 20

// crowd is how many commands at once may exhaust one of go-redis's pools.
const crowd = 8

// bufferSize only saves allocation: a simulated connection takes any amount at once.
const bufferSize = 1024

// client is the go-redis hook of one process. It gives each command a step of its
// own, so that goroutines never race for connections, and knows whose command it is.
type client struct {
	k           *observe.World
	host        *observe.Host
	commands    []*command // under way, oldest first
	owedScripts int        // NOSCRIPT replies not yet followed by an EVAL
	admitted    atomic.Int64
	crowded     *bool
	unmarked    bool // its commands carry no Call to tell them apart
}

// Connect returns an unmodified go-redis client for each independent part of the deployment:
// one, except in a quorum. It is for client goroutines.
func (set *Set) Connect(host *observe.Host) []redis.UniversalClient {
	c := &client{k: set.k, host: host, crowded: &set.Crowded, unmarked: set.Discover}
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
		failover.DialerRetryBackoff = c.redialAfter
		clients = append(clients, redis.NewFailoverClient(failover))
	case Cluster:
		return []redis.UniversalClient{set.connectCluster(c, options.Cluster())}
	default:
		for _, s := range set.servers {
			options.Addrs = []string{s.host.Addr}
			simple := options.Simple()
			simple.DialerRetryBackoff = c.redialAfter
			clients = append(clients, redis.NewClient(simple))
		}
	}
	for i, rdb := range clients {
		rdb.AddHook(hook{c, i})
	}
	return clients
}

// redialAfter is go-redis's default, plus nanoseconds that differ from one command to the next. Dials take
// no time, so redials would otherwise tie: with a caller's round time-out, or with those of a command
// that was refused at the same instant, and then the two would race for math/rand.
func (c *client) redialAfter(int) time.Duration {
	return 100*time.Millisecond + time.Duration(1009+c.admitted.Load()%997)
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

func (h hook) admit(ctx context.Context, parts ...redis.Cmder) *command {
	cmd := &command{parts: parts, call: observe.CallOf(ctx)}
	if len(parts) == 0 || slices.Contains(handshake, parts[0].Name()) {
		return cmd
	}
	growStack(len(parts))
	h.host.Gate(h.order(cmd), func() {
		h.admitted.Add(1)
		h.add(cmd)
		*h.crowded = *h.crowded || len(h.commands) >= crowd
	})
	if cmd.twin {
		cmd.goroutine = h.k.Goroutine()
	}
	return cmd
}

func (h hook) order(cmd *command) kernel.Order {
	order := kernel.Order{Rank: kernel.RankCommand, ID: int64(h.server), Text: cmd.text}
	if cmd.call != nil {
		order.ID += cmd.call.Hold << 8
	} else if h.unmarked {
		order = h.k.ThenByAge(order)
	}
	return order
}

// growStack makes room for go-redis's deep calls in one step, while there is little to copy.
// Locks start a goroutine for each request, and doubling its stack three times was a fifth of a run.
//
//go:noinline
func growStack(i int) byte {
	var frame [10 << 10]byte
	return frame[i%len(frame)]
}
