package redisnode

import "strings"

type flags uint16

const (
	writes         flags = 1 << iota // refused by replicas and by min-replicas-to-write
	alwaysCounts                     // is replicated even when it leaves the key as it was
	replaces                         // writes only its first key, and drops that key's TTL
	namesMembers                     // changes only sorted-set members that are among its arguments
	noScript                         // not allowed in scripts
	whenSubscribed                   // allowed on a subscribed RESP2 connection
	immediate                        // not queued by MULTI
	shardChannels                    // its keys are shard channels
)

// A keySpec says which arguments are keys.
type keySpec struct {
	first, last, step int  // a negative last counts from the end
	counted           bool // the argument before the first key is the number of keys
}

var (
	noKeys      = keySpec{}
	oneKey      = keySpec{first: 1, last: 1, step: 1}
	twoKeys     = keySpec{first: 1, last: 2, step: 1}
	allKeys     = keySpec{first: 1, last: -1, step: 1}
	pairedKeys  = keySpec{first: 1, last: -1, step: 2}
	countedKeys = keySpec{first: 3, step: 1, counted: true}
)

type handler func(c *call, args []string)

type command struct {
	name, upperName string
	arity           int // counts the name; if negative, it is a minimum
	flags           flags
	spec            keySpec
	run             handler
}

// commands holds everything that is modelled, under its lower-case and its upper-case name.
var commands = map[string]*command{}

func define(names string, arity int, f flags, spec keySpec, run handler) {
	for name := range strings.FieldsSeq(names) {
		cmd := &command{name, strings.ToUpper(name), arity, f, spec, run}
		commands[cmd.name], commands[cmd.upperName] = cmd, cmd
	}
}

func init() {
	defineServerCommands()
	defineKeyCommands()
	defineStringCommands()
	defineHashCommands()
	defineDelegatedCommands()
}

func defineServerCommands() {
	define("hello", -1, noScript, noKeys, hello)
	define("client", -2, noScript, noKeys, client)
	define("command", -1, 0, noKeys, describeCommands)
	define("ping", -1, whenSubscribed, noKeys, ping)
	define("echo", 2, 0, noKeys, echo)
	define("select", 2, 0, noKeys, selectDatabase)
	define("quit", -1, noScript|whenSubscribed|immediate, noKeys, quit)
	define("time", 1, 0, noKeys, serverTime)

	define("asking readonly readwrite", 1, 0, noKeys, setClusterMode)
	define("cluster", -2, 0, noKeys, cluster)
	define("wait", 3, noScript, noKeys, waitForReplicas)
	define("role", 1, noScript, noKeys, role)
	define("info", -1, 0, noKeys, info)

	define("multi", 1, noScript|immediate, noKeys, multi)
	define("exec", 1, noScript|immediate, noKeys, exec)
	define("discard", 1, noScript|immediate, noKeys, discard)
	define("watch", -2, noScript|immediate, allKeys, watch)
	define("unwatch", 1, noScript, noKeys, unwatch)

	define("subscribe", -2, noScript|whenSubscribed, noKeys, classic.subscribe)
	define("psubscribe", -2, noScript|whenSubscribed, noKeys, patterned.subscribe)
	define("ssubscribe", -2, noScript|whenSubscribed|shardChannels, allKeys, sharded.subscribe)
	define("unsubscribe", -1, noScript|whenSubscribed, noKeys, classic.unsubscribe)
	define("punsubscribe", -1, noScript|whenSubscribed, noKeys, patterned.unsubscribe)
	define("sunsubscribe", -1, noScript|whenSubscribed|shardChannels, allKeys, sharded.unsubscribe)
	define("publish", 3, 0, noKeys, classic.publish)
	define("spublish", 3, shardChannels, oneKey, sharded.publish)
	define("pubsub", -2, 0, noKeys, inspectPubSub)

	define("eval evalsha eval_ro evalsha_ro", -3, noScript, countedKeys, eval)
	define("script", -2, noScript, noKeys, manageScripts)
}

func defineKeyCommands() {
	define("del unlink", -2, writes, allKeys, del)
	define("exists touch", -2, 0, allKeys, exists)
	define("type", 2, 0, oneKey, typeOf)
	define("rename renamenx", 3, writes, twoKeys, rename)
	define("keys", 2, 0, noKeys, listKeys)
	define("dbsize", 1, 0, noKeys, countKeys)
	define("flushall flushdb", -1, writes, noKeys, flush)

	define("expire", -3, writes, oneKey, inSeconds.expire)
	define("pexpire", -3, writes, oneKey, inMillis.expire)
	define("expireat", -3, writes, oneKey, atSecond.expire)
	define("pexpireat", -3, writes, oneKey, atMilli.expire)
	define("ttl", 2, 0, oneKey, inSeconds.report)
	define("pttl", 2, 0, oneKey, inMillis.report)
	define("expiretime", 2, 0, oneKey, atSecond.report)
	define("pexpiretime", 2, 0, oneKey, atMilli.report)
	define("persist", 2, writes, oneKey, persist)
}

func defineStringCommands() {
	define("get", 2, 0, oneKey, get)
	define("mget", -2, 0, allKeys, getMany)
	define("set", -3, writes, oneKey, set)
	define("setnx", 3, writes, oneKey, setMany)
	define("mset msetnx", -3, writes, pairedKeys, setMany)
	define("setex", 4, writes, oneKey, inSeconds.set)
	define("psetex", 4, writes, oneKey, inMillis.set)
	define("getset", 3, writes, oneKey, getSet)
	define("getdel", 2, writes, oneKey, getDel)
	define("getex", -2, writes, oneKey, getEx)
	define("getrange", 4, 0, oneKey, getRange)
	define("incr decr", 2, writes, oneKey, increment)
	define("incrby decrby", 3, writes, oneKey, increment)
	define("incrbyfloat", 3, writes, oneKey, incrementByFloat)
}

func defineHashCommands() {
	define("hset hmset", -4, writes, oneKey, hashSet)
	define("hsetnx", 4, writes, oneKey, onHash(hashSetIfFree))
	define("hdel", -3, writes, oneKey, onHash(hashDelete))
	define("hincrby", 4, writes, oneKey, hashIncrement)
	define("hincrbyfloat", 4, writes, oneKey, hashIncrementByFloat)
	define("hget", 3, 0, oneKey, onHash(hashGet))
	define("hmget", -3, 0, oneKey, onHash(hashGet))
	define("hexists", 3, 0, oneKey, onHash(hashExists))
	define("hstrlen", 3, 0, oneKey, onHash(hashFieldLength))
	define("hlen hgetall hkeys hvals", 2, 0, oneKey, onHash(hashList))
}

// defineDelegatedCommands lists what miniredis runs, wholly or in part.
func defineDelegatedCommands() {
	const counts = writes | alwaysCounts

	define("strlen", 2, 0, oneKey, delegate)
	define("append", 3, counts, oneKey, delegate)

	define("llen", 2, 0, oneKey, delegate)
	define("lindex", 3, 0, oneKey, atListIndex)
	define("lrange", 4, 0, oneKey, withIntegers(2))
	define("lpos", -3, 0, oneKey, listPosition)
	define("lpush rpush lpushx rpushx", -3, writes, oneKey, delegate)
	define("lpop rpop", -2, writes, oneKey, pop)
	define("lset", 4, counts, oneKey, atListIndex)
	define("linsert", 5, writes, oneKey, delegate)
	define("lrem", 4, writes, oneKey, withIntegers(1))
	define("ltrim", 4, writes, oneKey, withIntegers(2))
	define("rpoplpush", 3, counts, twoKeys, delegate)
	define("lmove", 5, counts, twoKeys, delegate)

	define("scard smembers", 2, 0, oneKey, delegate)
	define("sismember", 3, 0, oneKey, delegate)
	define("smismember", -3, 0, oneKey, delegate)
	define("sinter sunion sdiff", -2, 0, allKeys, combineSets)
	define("sadd srem", -3, writes, oneKey, delegate)
	define("smove", 4, writes, twoKeys, delegate)
	define("sinterstore sunionstore sdiffstore", -3, counts|replaces, allKeys, delegate)

	define("zcard", 2, 0, oneKey, delegate)
	define("zscore", 3, 0, oneKey, delegate)
	define("zmscore", -3, 0, oneKey, delegate)
	define("zrank zrevrank", -3, 0, oneKey, sortedRank)
	define("zcount", 4, 0, oneKey, withScoreBounds)
	define("zrange zrevrange zrangebyscore zrevrangebyscore", -4, 0, oneKey, sortedRange)
	define("zadd", -4, writes|namesMembers, oneKey, sortedAdd)
	define("zincrby", 4, writes|namesMembers, oneKey, delegate)
	define("zrem", -3, writes|namesMembers, oneKey, delegate)
	define("zremrangebyscore", 4, writes, oneKey, withScoreBounds)
	define("zremrangebyrank", 4, writes, oneKey, withIntegers(2))
	define("zpopmin zpopmax", -2, writes, oneKey, pop)
}

func find(name string) *command {
	if cmd := commands[name]; cmd != nil {
		return cmd
	}
	return commands[strings.ToLower(name)]
}

func (cmd *command) is(f flags) bool { return cmd.flags&f != 0 }

func (cmd *command) accepts(args []string) bool {
	return len(args) == cmd.arity || cmd.arity < 0 && len(args) >= -cmd.arity
}

// keys returns the keys among args, which the command must accept.
func (cmd *command) keys(args []string) []string {
	switch spec := cmd.spec; {
	case spec.counted:
		count, ok := parseInt(args[spec.first-1])
		if !ok || count < 0 || count > int64(len(args)-spec.first) {
			return nil
		}
		return args[spec.first:][:count:count]
	case spec.step == 0:
		return nil
	case spec.last > 0:
		return args[spec.first : spec.last+1 : spec.last+1]
	case spec.step == 1:
		return args[spec.first:]
	default:
		var keys []string
		for i := spec.first; i < len(args); i += spec.step {
			keys = append(keys, args[i])
		}
		return keys
	}
}

// Keys returns the keys, or shard channels, that a command names. The result may share memory with args.
func Keys(args []string) []string {
	if len(args) == 0 {
		return nil
	}
	if cmd := find(args[0]); cmd != nil && cmd.accepts(args) {
		return cmd.keys(args)
	}
	return nil
}
