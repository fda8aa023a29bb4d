package redisset

import (
	"bytes"
	"context"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
)

// On the stock runtime goroutines race, and one that waits for a mutex stops simulated time. So commands take turns,
// and what go-redis does with a mutex held takes no time. On the seeded runtime all of this is off.

// crowd is how many commands at once may exhaust one of go-redis's pools.
const crowd = 8

type stockClient struct {
	admitted atomic.Int64
	crowded  *bool
	unmarked bool // its commands carry no Call to tell them apart
}

// admitInTurn gives a command a step of its own, so that goroutines never race for connections.
func (h hook) admitInTurn(cmd *command) {
	if slices.Contains(handshake, cmd.parts[0].Name()) {
		return
	}
	growStack(len(cmd.parts))
	h.host.Gate(h.order(cmd), func() {
		h.admitted.Add(1)
		h.add(cmd)
		cmd.twin = h.hasTwin(cmd)
		*h.crowded = *h.crowded || len(h.commands) >= crowd
	})
	if cmd.twin {
		cmd.goroutine = h.k.Goroutine()
	}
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

func (c *client) hasTwin(cmd *command) bool {
	return slices.ContainsFunc(c.commands, func(other *command) bool {
		return other.call != cmd.call && slices.EqualFunc(other.parts, cmd.parts, func(a, b redis.Cmder) bool {
			return slices.EqualFunc(a.Args(), b.Args(), mayBeSame)
		})
	})
}

// redialBackoff is the user's wait or go-redis's default, plus nanoseconds that differ from one command to the next. Dials take
// no time, so redials would otherwise tie: with a caller's round time-out, or with those of a command
// that was refused at the same instant, and then the two would race for math/rand.
func (c *client) redialBackoff(wait time.Duration) func(int) time.Duration {
	if c.k.Seeded() {
		return nil
	}
	if wait <= 0 {
		wait = 100 * time.Millisecond
	}
	return func(int) time.Duration { return wait + time.Duration(1009+c.admitted.Load()%997) }
}

// mayWaitToDial reports whether the dial is on one of the goroutines that go-redis's pool starts for dialling, which hold
// no mutex. A subscription dials with its own held. Nothing that the dialer is given tells the two apart.
func (c *client) mayWaitToDial() bool {
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.Contains(frame.Function, "(*ConnPool).queuedNewConn") || strings.Contains(frame.Function, "(*ConnPool).tryDial") {
			// A dial outlives the command that gave up on it, so a few commands can fill the pool.
			c.k.Locked(func() { *c.crowded = true })
			return true
		}
	}
	return false
}

// handshakeAtOnce answers a write in zero time, if it is all handshake.
func (ss *session) handshakeAtOnce(data []byte) ([]byte, bool) {
	// The name of the first command is near the start, and most writes can be dismissed by it.
	_, rest, _ := bytes.Cut(data, []byte("\r\n$"))
	_, rest, _ = bytes.Cut(rest, []byte("\r\n"))
	name, _, _ := bytes.Cut(rest, []byte("\r\n"))
	if len(ss.partial) > 0 || !slices.ContainsFunc(handshake, func(c string) bool { return bytes.EqualFold(name, []byte(c)) }) {
		return nil, false
	}
	commands, _, _ := parseAll(data)
	if len(commands) == 0 || slices.ContainsFunc(commands, func(args []string) bool { return !isCommand(args, handshake...) }) {
		return nil, false
	}
	var reply []byte
	ss.inline = &reply
	for _, args := range commands {
		ss.redis.Do(args)
	}
	ss.inline = nil
	return reply, true
}

// clusterWithoutDiscovery returns a client that is told of the slots, as its first question may be asked with a subscription's mutex held.
func (set *Set) clusterWithoutDiscovery(c *client, options *redis.ClusterOptions) *redis.ClusterClient {
	var loaded atomic.Bool
	options.Addrs = nil
	options.ClusterSlots = func(context.Context) (slots []redis.ClusterSlot, _ error) {
		if loaded.Swap(true) { // a reload races the command that started it
			c.host.Yield(kernel.Order{Rank: kernel.RankCommand, ID: -1})
		}
		set.k.Locked(func() {
			for _, r := range set.slotsFor(c.host) {
				slots = append(slots, redis.ClusterSlot{Start: r.First, End: r.Last, Nodes: []redis.ClusterNode{{Addr: r.Servers[0].String()}}})
			}
		})
		return slots, nil
	}
	rdb := redis.NewClusterClient(options)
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
