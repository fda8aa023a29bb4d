package lockimpl_test

import (
	"context"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// javaPeer stands in for one thread of a Redisson 4.7 client. It is written from Redisson's state
// transitions and shares no code with the lock. Like Redisson it never polls: it sleeps out the TTL it was told.
type javaPeer struct {
	t       tester
	rdb     redis.UniversalClient
	name    string
	owner   string
	fair    bool
	fenced  bool
	sharded bool
}

const javaFairWait = 300_000

const javaPrelude = `
local lock, queue, timeouts, counter = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local owner, lease, wait, now = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local fair, fenced, publish, channel = ARGV[5] == '1', ARGV[6] == '1', ARGV[7], ARGV[8]
local head = fair and redis.call('lindex', queue, 0)
while head do
  local score = redis.call('zscore', timeouts, head)
  if not score or tonumber(score) > now then break end
  redis.call('lpop', queue)
  redis.call('zrem', timeouts, head)
  head = redis.call('lindex', queue, 0)
end
`

// It answers {-1, token} for a grant, else {ms to sleep, 0}.
const javaAcquire = javaPrelude + `
local free = redis.call('exists', lock) == 0
if (free and (not head or head == owner)) or redis.call('hexists', lock, owner) == 1 then
  if fair and free then
    redis.call('lrem', queue, 1, owner)
    redis.call('zrem', timeouts, owner)
    for _, other in ipairs(redis.call('zrange', timeouts, 0, -1)) do redis.call('zincrby', timeouts, -wait, other) end
  end
  redis.call('hincrby', lock, owner, 1)
  redis.call('pexpire', lock, lease)
  return {-1, fenced and redis.call('incr', counter) or 0}
end
local ttl = math.max(redis.call('pttl', lock), 0)
if fair and not redis.call('zscore', timeouts, owner) then
  local tail = redis.call('lindex', queue, -1)
  local after = tail and redis.call('zscore', timeouts, tail)
  redis.call('zadd', timeouts, (after and tonumber(after) or now + ttl) + wait, owner)
  redis.call('rpush', queue, owner)
end
return {ttl, 0}
`

const javaRelease = javaPrelude + `
if redis.call('hexists', lock, owner) == 0 then return redis.error_reply('not the owner') end
if redis.call('hincrby', lock, owner, -1) > 0 then return {0} end
redis.call('del', lock)
if not fair then
  redis.call(publish, channel, 0)
elseif head then
  redis.call(publish, channel .. ':' .. head, 0)
end
return {1}
`

func (j *javaPeer) run(script string) []int64 {
	publish := "publish"
	if j.sharded {
		publish = "spublish"
	}
	answer, err := j.rdb.Eval(j.t.Context(), script,
		[]string{j.name, queueKey(j.name), timeoutsKey(j.name), counterKey(j.name)},
		j.owner, longLease.Milliseconds(), javaFairWait, time.Now().UnixMilli(), j.fair, j.fenced, publish, channelOf(j.name),
	).Int64Slice()
	must(j.t, err)
	return answer
}

// try asks once, and joins the queue if the lock is fair.
func (j *javaPeer) try() (token int64, granted bool) {
	answer := j.run(javaAcquire)
	return answer[1], answer[0] == -1
}

func (j *javaPeer) lock() (token int64) {
	j.t.Helper()
	token, granted := j.try()
	if !granted {
		j.t.Fatal("the Java peer was refused")
	}
	return token
}

const javaForce = javaPrelude + `
if redis.call('del', lock) == 1 and head then redis.call(publish, channel .. ':' .. head, 0) end
return {1}
`

// thread returns another thread of the same client.
func (j *javaPeer) thread(id int) *javaPeer {
	other := *j
	other.owner += strconv.Itoa(id)
	return &other
}

// block is Redisson's lock(): it sleeps until a message, or the TTL that it was told.
func (j *javaPeer) block() {
	pubsub := j.rdb.Subscribe(j.t.Context(), channelOf(j.name)+":"+j.owner)
	defer pubsub.Close()
	_, _ = pubsub.Receive(j.t.Context())
	for answer := j.run(javaAcquire); answer[0] != -1; answer = j.run(javaAcquire) {
		_, _ = pubsub.ReceiveTimeout(j.t.Context(), time.Duration(max(answer[0], 1))*time.Millisecond)
	}
}

func (j *javaPeer) unlock() { j.run(javaRelease) }

// wait is refused, and returns a function that waits to be woken and then takes the lock.
func (j *javaPeer) wait() (woken func() (token int64)) {
	j.t.Helper()
	if _, granted := j.try(); granted {
		j.t.Fatal("the Java peer got a lock that is held")
	}
	channel, subscribe := channelOf(j.name), j.rdb.Subscribe
	if j.fair {
		channel += ":" + j.owner
	}
	if j.sharded {
		subscribe = j.rdb.SSubscribe
	}
	pubsub := subscribe(j.t.Context(), channel)
	_, err := pubsub.ReceiveTimeout(j.t.Context(), patience)
	must(j.t, err)
	return func() int64 {
		j.t.Helper()
		defer pubsub.Close()
		ctx, cancel := context.WithTimeout(j.t.Context(), patience)
		defer cancel()
		message, err := pubsub.ReceiveMessage(ctx)
		must(j.t, err)
		equal(j.t, "message", message.Payload, "0")
		return j.lock()
	}
}
