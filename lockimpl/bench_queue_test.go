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

// BenchmarkDrain queues waiters on 10 clients behind a holder, and reports the processor time that
// Redis uses from its release until each has locked and unlocked.
func BenchmarkDrain(b *testing.B) {
	server := redistest.Single(b)
	var clients []*lockimpl.Client
	for range 10 {
		clients = append(clients, openLocks(b, single(server.Addr).redis(b)))
	}
	var few, many float64
	for b.Loop() {
		few, many = few+drain(b, server, clients, 500), many+drain(b, server, clients, 5000)
	}
	b.ReportMetric(0, "ns/op")
	b.Logf("500 waiters: %.0f ms   5,000 waiters: %.0f ms (%.1fx)", few*1000/float64(b.N), many*1000/float64(b.N), many/few)
}

func drain(b *testing.B, server *realredis.Server, clients []*lockimpl.Client, waiters int) (seconds float64) {
	ctx, name := b.Context(), uniqueName()
	hold := mustLock(ctx, b, clients[0].FairMutex(name))
	var calls sync.WaitGroup
	for i := range waiters {
		calls.Go(func() {
			time.Sleep(2 * time.Second * time.Duration(i) / time.Duration(waiters)) // so that their heartbeats are spread out
			if err := clients[i%len(clients)].FairMutex(name).Do(ctx, func(context.Context, int64) error { return nil }); err != nil {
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
