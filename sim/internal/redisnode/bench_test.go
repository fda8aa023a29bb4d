package redisnode

import (
	"strconv"
	"testing"
	"time"

	"github.com/locksim/locksim/sim/internal/resp"
)

const (
	acquireScript = `
if redis.call('exists', KEYS[1]) == 0 or redis.call('hexists', KEYS[1], ARGV[2]) == 1 then
  redis.call('hincrby', KEYS[1], ARGV[2], 1)
  redis.call('pexpire', KEYS[1], ARGV[1])
  return nil
end
return redis.call('pttl', KEYS[1])`
	releaseScript = `
if redis.call('hexists', KEYS[1], ARGV[1]) == 0 then return nil end
if redis.call('hincrby', KEYS[1], ARGV[1], -1) > 0 then return 0 end
redis.call('del', KEYS[1])
redis.call('publish', 'freed:' .. KEYS[1], 0)
return 1`
)

func benchConfig() Config {
	return Config{Now: func() time.Time { return time.Unix(946684800, 0) }}
}

// BenchmarkLockScripts runs two scripts in each iteration: an acquire and a release.
func BenchmarkLockScripts(b *testing.B) {
	n := New(benchConfig())
	defer n.Release()
	var last []byte
	s := n.Open(func(reply []byte, _ bool) { last = reply })
	s.Do([]string{"script", "load", acquireScript})
	s.Do([]string{"script", "load", releaseScript})
	acquire := []string{"evalsha", sha1Hex(acquireScript), "1", "order:42", "30000", "owner"}
	release := []string{"evalsha", sha1Hex(releaseScript), "1", "order:42", "owner"}
	b.ReportAllocs()
	for b.Loop() {
		s.Do(acquire)
		s.Do(release)
	}
	if got := resp.Render(last); got != "1" {
		b.Fatalf("release answered %s", got)
	}
}

// BenchmarkLongQueue has a waiter leave and rejoin a fair queue of 1,000.
func BenchmarkLongQueue(b *testing.B) {
	n := New(benchConfig())
	defer n.Release()
	s := n.Open(func([]byte, bool) {})
	join := func(i int) {
		s.Do([]string{"rpush", "queue", strconv.Itoa(i)})
		s.Do([]string{"zadd", "timeouts", strconv.Itoa(i), strconv.Itoa(i)})
	}
	const length = 1000
	for i := range length {
		join(i)
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		s.Do([]string{"lrem", "queue", "1", strconv.Itoa(i)})
		s.Do([]string{"zrem", "timeouts", strconv.Itoa(i)})
		join(length + i)
		s.Do([]string{"zrange", "timeouts", "-1", "-1", "withscores"})
	}
}

// BenchmarkShortLivedNode makes a node, runs one script on it, and releases it.
func BenchmarkShortLivedNode(b *testing.B) {
	acquire := []string{"eval", acquireScript, "1", "order:42", "30000", "owner"}
	b.ReportAllocs()
	for b.Loop() {
		n := New(benchConfig())
		n.Open(func([]byte, bool) {}).Do(acquire)
		n.Release()
	}
}
