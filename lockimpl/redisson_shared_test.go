package lockimpl_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/internal/realredis/redistest"
	"github.com/locksim/locksim/lockimpl"
)

// Redisson's read-write lock and expirable semaphore, written from their state transitions, for a thread with one hold.
// Each answers {1} for a success.
const (
	javaRead = `
local mode = redis.call('hget', KEYS[1], 'mode')
if mode == 'write' then return {0} end
redis.call('hset', KEYS[1], 'mode', 'read', ARGV[1], 1)
redis.call('set', '{' .. KEYS[1] .. '}:' .. ARGV[1] .. ':rwlock_timeout:1', 1, 'px', ARGV[2])
redis.call('pexpire', KEYS[1], math.max(redis.call('pttl', KEYS[1]), tonumber(ARGV[2])))
return {1}`

	javaWrite = `
if redis.call('hget', KEYS[1], 'mode') then return {0} end
redis.call('hset', KEYS[1], 'mode', 'write', ARGV[1] .. ':write', 1)
redis.call('pexpire', KEYS[1], ARGV[2])
return {1}`

	javaEndRead = `
local function hold_key(field, k) return '{' .. KEYS[1] .. '}:' .. field .. ':rwlock_timeout:' .. k end
if redis.call('hdel', KEYS[1], ARGV[1]) == 0 then return {0} end
redis.call('del', hold_key(ARGV[1], 1))
local longest = 0
for _, field in ipairs(redis.call('hkeys', KEYS[1])) do
  for k = 1, tonumber(redis.call('hget', KEYS[1], field)) or 0 do
    longest = math.max(longest, redis.call('pttl', hold_key(field, k)))
  end
end
if longest > 0 then
  redis.call('pexpire', KEYS[1], longest)
else
  redis.call('del', KEYS[1])
  redis.call('publish', 'redisson_rwlock:{' .. KEYS[1] .. '}', 0)
end
return {1}`

	javaTakePermit = `
local permits = '{' .. KEYS[1] .. '}:timeout'
for _, due in ipairs(redis.call('zrangebyscore', permits, 0, ARGV[3], 'limit', 0, 1)) do
  redis.call('zrem', permits, due)
  redis.call('incr', KEYS[1])
end
if tonumber(redis.call('get', KEYS[1]) or 0) < 1 then return {0} end
redis.call('decr', KEYS[1])
redis.call('zadd', permits, ARGV[3] + ARGV[2], ARGV[1])
return {1}`

	javaGivePermit = `
if redis.call('zrem', '{' .. KEYS[1] .. '}:timeout', ARGV[1]) == 0 then return {0} end
redis.call('publish', 'redisson_sc:{' .. KEYS[1] .. '}', redis.call('incr', KEYS[1]))
return {1}`
)

func (j *javaPeer) does(what, script string, want bool) {
	j.t.Helper()
	answer, err := j.rdb.Eval(j.t.Context(), script, []string{j.name}, j.owner, longLease.Milliseconds(), time.Now().UnixMilli()).Int64Slice()
	must(j.t, err)
	equal(j.t, "Java "+what, answer[0] == 1, want)
}

func TestSharedKindsBesideRedisson(t *testing.T) {
	t.Parallel()
	d := single(redistest.Single(t).Addr)
	begin := func(t *testing.T) (*contract, *javaPeer) {
		c := &contract{T: t, deployment: d, ctx: t.Context(), rdb: d.redis(t), key: uniqueName()}
		return c, &javaPeer{t: t, rdb: c.rdb, name: c.key, owner: javaOwner}
	}
	t.Run("read-write", func(t *testing.T) {
		c, java := begin(t)
		rw := c.locks(c).RWMutex(c.key)
		read := c.take(c.take(c.ctx, rw.RLock).Context(), rw.RLock)
		java.does("writes beside our reader", javaWrite, false)
		java.does("reads", javaRead, true)
		java.does("ends its read", javaEndRead, true)
		java.does("writes after that", javaWrite, false)
		java.does("reads", javaRead, true)
		must(c, read.Unlock(c.ctx))

		c, java = begin(t)
		rw = c.locks(c).RWMutex(c.key)
		java.does("reads", javaRead, true)
		writer := c.await(rw.Lock)
		java.does("ends its read", javaEndRead, true)
		write := writer.granted(c, patience)
		java.does("reads beside our writer", javaRead, false)
		read = c.take(write.Context(), rw.RLock)
		must(c, write.Unlock(c.ctx))
		java.does("reads after our downgrade", javaRead, true)
		java.does("ends its read", javaEndRead, true)
		must(c, read.Unlock(c.ctx))
		java.does("writes", javaWrite, true)
		c.refuses(c.ctx, rw.TryRLock, lockimpl.ErrBusy)
	})
	t.Run("a live reader among many dead ones", func(t *testing.T) {
		for range 5 { // Redis scans a large hash in pages, and the reader may be on any
			c, java := begin(t)
			rw := c.locks(c).RWMutex(c.key)
			c.take(c.ctx, rw.RLock)
			var dead []string
			for i := range 1000 {
				dead = append(dead, java.thread(i).owner, "1")
			}
			must(c, c.rdb.HSet(c.ctx, c.key, dead).Err())
			c.refuses(c.ctx, rw.TryLock, lockimpl.ErrBusy)
		}
	})
	t.Run("semaphore", func(t *testing.T) {
		c, java := begin(t)
		must(c, c.rdb.Set(c.ctx, c.key, 3, 0).Err()) // trySetPermits
		s := c.locks(c).Semaphore(c.key, 3)
		two := c.take(c.ctx, permits(s, 2, 0))
		java.does("takes the last permit", javaTakePermit, true)
		java.thread(2).does("takes one more", javaTakePermit, false)
		waiter := c.await(permits(s, 3, patience))
		must(c, two.Unlock(c.ctx))
		java.does("gives its permit back", javaGivePermit, true)
		must(c, waiter.granted(c, patience).Unlock(c.ctx))
		equal(c, "free permits", c.rdb.Get(c.ctx, c.key).Val(), "3")
	})
	t.Run("a single permit that comes back is announced", func(t *testing.T) {
		c, _ := begin(t)
		must(c, c.rdb.Set(c.ctx, c.key, 1, 0).Err())
		hold := c.take(c.ctx, permits(c.locks(c).Semaphore(c.key, 1), 1, 0))
		java := c.rdb.Subscribe(c.ctx, "redisson_sc:{"+c.key+"}")
		defer java.Close()
		_, err := java.ReceiveTimeout(c.ctx, patience) // the subscription stands
		must(c, err)
		must(c, hold.Unlock(c.ctx))
		message, err := java.ReceiveTimeout(c.ctx, patience)
		must(c, err)
		equal(c, "free permits", message.(*redis.Message).Payload, "1")
	})
	t.Run("semaphore that Go made", func(t *testing.T) {
		c, java := begin(t)
		hold := c.take(c.ctx, permits(c.locks(c).Semaphore(c.key, 3), 1, 0))
		java.does("takes a permit", javaTakePermit, true)
		must(c, hold.Unlock(c.ctx))
		// Java extends no TTL, so its later permits would be forgotten, and given out again.
		for _, key := range []string{c.key, "{" + c.key + "}:timeout"} {
			equal(c, "the TTL of "+key, c.rdb.PTTL(c.ctx, key).Val(), -1)
		}
	})
}
