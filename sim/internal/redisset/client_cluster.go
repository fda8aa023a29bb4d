package redisset

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
)

func (set *Set) connectCluster(c *client, options *redis.ClusterOptions) *redis.ClusterClient {
	var loaded atomic.Bool
	options.Addrs, options.DialerRetryBackoff = nil, c.redialAfter
	options.ClusterSlots = func(context.Context) (slots []redis.ClusterSlot, _ error) {
		// A reload races the command that started it. The first load may hold a subscription's mutex.
		if loaded.Swap(true) {
			c.host.Yield(kernel.Order{Rank: kernel.RankCommand, ID: -1})
		}
		set.k.Locked(func() { slots = set.slotsFor(c.host) })
		return slots, nil
	}
	rdb := redis.NewClusterClient(options)
	rdb.OnNewNode(func(node *redis.Client) { node.AddHook(hook{c, slices.Index(set.Addrs(), node.Options().Addr)}) })
	rdb.AddHook(firstUse{hook{client: c}, &loaded})
	return rdb
}

// firstUse has a cluster client's first commands take turns. They would race
// to load the slots, which comes before any server's own hook.
type firstUse struct {
	hook
	loaded *atomic.Bool
}

func (f firstUse) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		f.takeTurn(ctx, cmd)
		return next(ctx, cmd)
	}
}

func (f firstUse) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		f.takeTurn(ctx, cmds...)
		return next(ctx, cmds)
	}
}

func (f firstUse) takeTurn(ctx context.Context, parts ...redis.Cmder) {
	if !f.loaded.Load() {
		f.host.Gate(f.order(&command{parts: parts, call: observe.CallOf(ctx)}), func() {})
	}
}
