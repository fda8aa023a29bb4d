package redisnode

import (
	"context"
	"net"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/bsm/redislock"
	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/lockimpl"
	"github.com/locksim/locksim/sim/internal/resp"
)

// record runs use with a real go-redis client on a node, and returns the commands that named keys,
// with every script spelled out.
func record(t testing.TB, use func(ctx context.Context, rdb *redis.Client)) (recorded [][]string) {
	var (
		mu      sync.Mutex
		serving sync.WaitGroup
		b       = newBench(t, nil)
	)
	serve := func(socket net.Conn) {
		replies := make(chan []byte, 1000) // a pipe has no buffer, and the client may still be writing
		defer close(replies)
		serving.Go(func() {
			for reply := range replies {
				_, _ = socket.Write(reply)
			}
		})
		mu.Lock()
		session := b.Open(func(reply []byte, _ bool) { replies <- reply })
		mu.Unlock()
		var unread []byte
		for buffer, open := make([]byte, 4096), true; open; {
			n, err := socket.Read(buffer)
			unread, open = append(unread, buffer[:n]...), err == nil
			mu.Lock()
			for args, size, _ := resp.Parse(unread); size > 0; args, size, _ = resp.Parse(unread) {
				unread = unread[size:]
				session.Do(args)
				if args[0] == "evalsha" && b.scripts[args[1]] != nil {
					args = slices.Concat([]string{"eval", sourceOf(args[1])}, args[2:])
				}
				if len(Keys(args)) > 0 && args[0] != "evalsha" {
					recorded = append(recorded, args)
				}
			}
			if !open {
				session.Close()
			}
			mu.Unlock()
		}
	}
	rdb := redis.NewClient(&redis.Options{Addr: "127.0.0.1:1", Dialer: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		serving.Go(func() { serve(far) })
		return near, nil
	}})
	use(t.Context(), rdb)
	check(t, rdb.Close())
	serving.Wait()
	if len(b.unmodelled) > 0 {
		t.Fatalf("not modelled: %q", b.unmodelled)
	}
	return recorded
}

func sourceOf(sha string) string {
	compiled.Lock()
	defer compiled.Unlock()
	for source, s := range compiled.bySource {
		if s.sha == sha {
			return source
		}
	}
	return ""
}

func useLockimpl(t testing.TB, mutex func(*lockimpl.Client, string, ...lockimpl.MutexOption) *lockimpl.Mutex) func(context.Context, *redis.Client) {
	return func(ctx context.Context, rdb *redis.Client) {
		locks := lockimpl.New(rdb, lockimpl.WithLease(time.Hour))
		defer locks.Close()
		m := mutex(locks, "order")
		for range 2 {
			hold, err := m.Lock(ctx)
			check(t, err)
			again, err := m.Lock(hold.Context())
			check(t, err)
			if _, err := m.TryLockFor(ctx, 20*time.Millisecond); err == nil {
				t.Fatal("a held lock was granted")
			}
			_, _, err = m.TTL(ctx)
			check(t, err)
			check(t, again.Unlock(ctx))
			check(t, hold.Unlock(ctx))
		}
	}
}

// Real locks run on a node through go-redis. What they sent is then replayed on a node and on real Redis.
func TestLocksMatchRedis(t *testing.T) {
	for name, use := range map[string]func(context.Context, *redis.Client){
		"lockimpl":      useLockimpl(t, (*lockimpl.Client).Mutex),
		"lockimpl-fair": useLockimpl(t, (*lockimpl.Client).FairMutex),
		"redsync": func(ctx context.Context, rdb *redis.Client) {
			locks := redsync.New(goredis.NewPool(rdb))
			m := locks.NewMutex("order", redsync.WithExpiry(time.Hour))
			check(t, m.LockContext(ctx))
			if locks.NewMutex("order").TryLockContext(ctx) == nil {
				t.Fatal("a held lock was granted")
			}
			_, err := m.ExtendContext(ctx)
			check(t, err)
			_, err = m.UnlockContext(ctx)
			check(t, err)
		},
		"redislock": func(ctx context.Context, rdb *redis.Client) {
			lock, err := redislock.Obtain(ctx, rdb, "order", time.Hour, nil)
			check(t, err)
			if _, err := redislock.Obtain(ctx, rdb, "order", time.Hour, nil); err == nil {
				t.Fatal("a held lock was granted")
			}
			_, err = lock.TTL(ctx)
			check(t, err)
			check(t, lock.Refresh(ctx, 2*time.Hour, nil))
			check(t, lock.Release(ctx))
		},
	} {
		recorded := record(t, use)
		t.Run(name, func(t *testing.T) { replay(t, recorded) })
	}
}

var timeCall = regexp.MustCompile(`(?i)(redis\.)?call\(.time.\)`)

// replay compares replies, and the state after each command. All of it is one transaction, and scripts
// get a fixed TIME, so that the real clock has no say.
func replay(t *testing.T, recorded [][]string) {
	const dump = `local keys, state = redis.call('keys', '*'), {}
table.sort(keys)
for i, key in ipairs(keys) do
  state[i] = {key, redis.call('pttl', key), redis.pcall('get', key), redis.pcall('hgetall', key),
    redis.pcall('lrange', key, 0, -1), redis.pcall('zrange', key, 0, -1, 'withscores')}
end
return state`
	if len(recorded) < 4 {
		t.Fatalf("only %d commands were recorded", len(recorded))
	}
	w := newTwin(t, newBench(t, nil), startRedis(t))
	for _, c := range []*conn{w.sim, w.real} {
		c.do("multi")
		for _, args := range recorded {
			args[1] = timeCall.ReplaceAllString(args[1], "({'1700000000', '123456'})")
			c.do(args...)
			c.do("eval", dump, "0")
		}
	}
	sim, real := w.sim.do("exec"), w.real.do("exec")
	for i := range 2 * len(recorded) {
		if !equalButForTTLs(sim.items[i], real.items[i]) {
			t.Fatalf("%q\n node: %s\nRedis: %s", recorded[i/2], sim.items[i], real.items[i])
		}
	}
}

// equalButForTTLs allows for Redis 7.0, whose PTTL runs on inside a transaction. Counts and tokens must be equal.
func equalButForTTLs(sim, real reply) bool {
	if a, _ := parseInt(sim.text); sim.kind == ':' && real.kind == ':' && a > 1000 && a < 1e9 {
		b, _ := parseInt(real.text)
		return b >= 0 && max(a-b, b-a) < patience.Milliseconds()
	}
	return sim.kind == real.kind && sim.text == real.text && slices.EqualFunc(sim.items, real.items, equalButForTTLs)
}

// BenchmarkLockimplScripts runs two scripts in each iteration: lockimpl's acquire and its release.
func BenchmarkLockimplScripts(b *testing.B) {
	recorded := record(b, func(ctx context.Context, rdb *redis.Client) {
		locks := lockimpl.New(rdb)
		defer locks.Close()
		for range 2 { // two owners, since an owner's repeated request takes a short cut
			check(b, locks.Mutex("order").Do(ctx, func(context.Context, int64) error { return nil }))
		}
	})
	n := New(benchConfig())
	defer n.Release()
	s := n.Open(func([]byte, bool) {})
	for _, args := range recorded {
		s.Do([]string{"script", "load", args[1]})
		args[0], args[1] = "evalsha", sha1Hex(args[1])
	}
	b.ReportAllocs()
	for b.Loop() {
		s.Do(recorded[0])
		s.Do(recorded[1])
		recorded[0], recorded[1], recorded[2], recorded[3] = recorded[2], recorded[3], recorded[0], recorded[1]
	}
	if n.Offset() != 2*int64(b.N) {
		b.Fatalf("%d writes in %d iterations", n.Offset(), b.N)
	}
}
