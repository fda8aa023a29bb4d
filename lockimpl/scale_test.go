package lockimpl_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/locksim/locksim/internal/realredis/redistest"
	"github.com/locksim/locksim/lockimpl"
)

// Not parallel: it counts the process's goroutines.
func TestManyHoldsAndWaitersShareAndCloseLeavesNothing(t *testing.T) {
	const holds, waiters, lease = 10_000, 1_000, 12 * time.Second
	ctx := t.Context()
	server := redistest.Single(t)
	loadScripts(t, server.Client)
	l := new(link)
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr, PoolSize: 10, PoolTimeout: patience})
	defer rdb.Close()
	rdb.AddHook(l)
	must(t, rdb.Ping(ctx).Err())
	before, goroutines := goleak.IgnoreCurrent(), runtime.NumGoroutine()

	locks := openLocks(t, rdb, lockimpl.WithLease(lease))
	start := time.Now()
	var last *lockimpl.Hold
	for i := range holds {
		last = mustLock(context.Background(), t, kinds[i%2].mutex(locks, fmt.Sprint("lock:", i)))
	}
	awaitRenewal(t, last, lease)
	rounds := l.roundTrips() - holds
	if rounds > holds/100 {
		t.Errorf("%d round trips renewed %d holds in %v", rounds, holds, time.Since(start))
	}
	if extra := runtime.NumGoroutine() - goroutines; extra > 20 {
		t.Errorf("%d holds need %d goroutines", holds, extra)
	}

	var calls []*pending
	for i := range waiters {
		calls = append(calls, startLock(ctx, kinds[i%2].mutex(locks, fmt.Sprint("lock:", i))))
	}
	eventually(t, "every waiter's subscription", func() bool { return len(server.Client.PubSubChannels(ctx, "*").Val()) == waiters*3/2 }) // the first in a fair queue has two
	subscribers, err := server.Client.Do(ctx, "client", "list", "type", "pubsub").Text()
	must(t, err)
	equal(t, "subscription connections", strings.Count(subscribers, "\n"), 1)
	must(t, last.Context().Err())

	must(t, locks.Close())
	for _, call := range calls {
		<-call.done
	}
	goleak.VerifyNone(t, before)
	equal(t, "locks left", len(server.Client.Keys(ctx, "lock:*").Val()), 0)
}
