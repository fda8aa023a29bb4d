package lockimpl_test

import (
	"context"
	"crypto/rand"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/internal/realredis"
	"github.com/locksim/locksim/internal/realredis/redistest"
	"github.com/locksim/locksim/lockimpl"
)

var bareRelease = redis.NewScript(`
redis.call('lpop', KEYS[1])
local next = redis.call('lindex', KEYS[1], 0)
if next then redis.call('publish', next, '') end
return 0`)

// bareHandOver is the least that a queue in Redis can do: a list whose head holds the lock. It has no lease, and survives no fault.
var bareHandOver = contender{"bare", func(b *testing.B, rdb *redis.Client) lockFunc {
	id := rand.Text()
	turns := rdb.Subscribe(b.Context(), id)
	b.Cleanup(func() { turns.Close() })
	_, err := turns.Receive(b.Context())
	must(b, err)
	return func(ctx context.Context, name string) (func(context.Context) error, error) {
		place, err := rdb.RPush(ctx, name, id).Result()
		if place > 1 {
			_, err = turns.ReceiveMessage(ctx)
		}
		return func(ctx context.Context) error { return bareRelease.Run(ctx, rdb, []string{name}).Err() }, err
	}
}}

// drained is a kind of lock with a queue: how to keep everyone out, and how to wait and leave at once.
type drained struct {
	name  string
	block func(ctx context.Context, locks *lockimpl.Client, name string) (*lockimpl.Hold, error)
	visit func(ctx context.Context, locks *lockimpl.Client, name string) error
}

func noWork(context.Context, int64) error { return nil }

var drainedKinds = []drained{
	{
		"FairMutex",
		func(ctx context.Context, c *lockimpl.Client, name string) (*lockimpl.Hold, error) {
			return c.FairMutex(name).Lock(ctx)
		},
		func(ctx context.Context, c *lockimpl.Client, name string) error {
			return c.FairMutex(name).Do(ctx, noWork)
		},
	},
	{
		"readers",
		func(ctx context.Context, c *lockimpl.Client, name string) (*lockimpl.Hold, error) {
			return c.RWMutex(name).Lock(ctx)
		},
		func(ctx context.Context, c *lockimpl.Client, name string) error {
			return c.RWMutex(name).RDo(ctx, noWork)
		},
	},
	{
		"Semaphore",
		func(ctx context.Context, c *lockimpl.Client, name string) (*lockimpl.Hold, error) {
			return c.Semaphore(name, 1000).Acquire(ctx, 1000)
		},
		func(ctx context.Context, c *lockimpl.Client, name string) error {
			return c.Semaphore(name, 1000).Do(ctx, 1, noWork)
		},
	},
}

// BenchmarkDrain queues waiters on 10 clients behind a holder, and reports the processor time that
// Redis uses from its release until each has locked and unlocked.
func BenchmarkDrain(b *testing.B) {
	for _, k := range drainedKinds {
		b.Run(k.name, func(b *testing.B) {
			server := redistest.Single(b)
			var clients []*lockimpl.Client
			for range 10 {
				clients = append(clients, openLocks(b, single(server.Addr).redis(b)))
			}
			var few, many float64
			for b.Loop() {
				few, many = few+k.drain(b, server, clients, 500), many+k.drain(b, server, clients, 5000)
			}
			b.ReportMetric(0, "ns/op")
			b.Logf("500 waiters: %.0f ms   5,000 waiters: %.0f ms (%.1fx)", few*1000/float64(b.N), many*1000/float64(b.N), many/few)
		})
	}
}

func (k drained) drain(b *testing.B, server *realredis.Server, clients []*lockimpl.Client, waiters int) (seconds float64) {
	ctx, name := b.Context(), uniqueName()
	hold, err := k.block(ctx, clients[0], name)
	must(b, err)
	var calls sync.WaitGroup
	for i := range waiters {
		calls.Go(func() {
			time.Sleep(2 * time.Second * time.Duration(i) / time.Duration(waiters)) // so that their heartbeats are spread out
			if err := k.visit(ctx, clients[i%len(clients)], name); err != nil {
				b.Error(err)
			}
		})
	}
	eventually(b, "a full queue", func() bool { return server.Client.LLen(ctx, queueKey(name)).Val() == int64(waiters) })
	before := processorTime(b, server)
	must(b, hold.Unlock(ctx))
	calls.Wait()
	return processorTime(b, server) - before
}

func processorTime(b *testing.B, server *realredis.Server) (seconds float64) {
	info, err := server.Client.InfoMap(b.Context(), "cpu").Result()
	must(b, err)
	for _, field := range []string{"used_cpu_user", "used_cpu_sys"} {
		part, err := strconv.ParseFloat(info["CPU"][field], 64)
		must(b, err)
		seconds += part
	}
	return seconds
}
