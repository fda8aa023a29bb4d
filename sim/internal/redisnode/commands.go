package redisnode

// Every command that is modelled. From defineKeyCommands on, miniredis runs them: directly where the
// handler is delegate, and otherwise behind a handler that guards a corner in which it differs from Redis.

func init() {
	defineServerCommands()
	defineExpiryCommands()
	defineFloatCounters()
	defineKeyCommands()
	defineStringCommands()
	defineHashCommands()
	defineListCommands()
	defineSetCommands()
	defineSortedSetCommands()
	defineGeoCommands()
	defineStreamCommands()
	defineBlockingPops()
}

func defineServerCommands() {
	define("hello", -1, noScript, noKeys, hello)
	define("auth", -2, noScript, noKeys, authenticate)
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
	define("sentinel", -2, noScript, noKeys, askSentinel)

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

	define("eval evalsha eval_ro evalsha_ro", -3, noScript, keysCountedAt(2), eval)
	define("script", -2, noScript, noKeys, manageScripts)
}

func defineExpiryCommands() {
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

func defineFloatCounters() {
	define("incrbyfloat", 3, writes, oneKey, onBytes(incrementByFloat))
	define("hincrbyfloat", 4, writes, oneKey, hashIncrementByFloat)
}

// scanOptions follow the only cursor there is, since every scan ends in its first page.
const scanOptions = `0( match $word| count $positive)*`

func defineKeyCommands() {
	define("del unlink", -2, writes, allKeys, delegate)
	define("exists touch", -2, 0, allKeys, delegate)
	define("type", 2, 0, oneKey, typeOf)
	define("rename renamenx", 3, writes, twoKeys, rename)
	define("copy", -3, writes, twoKeys, shaped(`$word $word( db 0| replace)*`, copyKey))
	define("keys", 2, 0, noKeys, listKeys)
	define("scan", -2, 0, noKeys, shaped(`0( match $word| count $positive| type (string|hash|list|set|zset|stream))*`, scan))
	define("randomkey", 1, 0, noKeys, pickKey)
	define("dbsize", 1, 0, noKeys, countKeys)
	define("flushall flushdb", -1, writes, noKeys, flush)
}

func defineStringCommands() {
	define("get strlen", 2, 0, oneKey, onBytes(delegate))
	define("mget", -2, 0, allKeys, onBytes(delegate))
	define("set", -3, writes, oneKey, set)
	define("setnx", 3, writes, oneKey, delegate)
	define("mset", -3, writes|alwaysCounts|dropsTTL, pairedKeys, setMany)
	define("msetnx", -3, writes, pairedKeys, setMany)
	define("setex", 4, writes, oneKey, inSeconds.set)
	define("psetex", 4, writes, oneKey, inMillis.set)
	define("getset", 3, writes, oneKey, getSet)
	define("getdel", 2, writes, oneKey, onBytes(delegate))
	define("getex", -2, writes, oneKey, onBytes(getEx))
	define("delex", -2, writes, oneKey, shaped(`$word( (ifeq|ifne) $word)?`, onBytes(deleteIf)))
	define("append", 3, writes|alwaysCounts, oneKey, onBytes(delegate))
	define("getrange", 4, 0, oneKey, onBytes(withByteRange))
	define("setrange", 4, writes|alwaysCounts, oneKey, onBytes(setRange))
	define("incr decr", 2, writes, oneKey, onBytes(delegate))
	define("incrby decrby", 3, writes|alwaysCounts, oneKey, onBytes(withIntegers(1)))

	define("getbit", 3, 0, oneKey, shaped(`$word $int`, onBytes(delegate)))
	define("setbit", 4, writes, oneKey, shaped(`$word $int $int`, onBytes(delegate)))
	define("bitcount", -2, 0, oneKey, shaped(`$word( $int $int)?`, onBytes(withByteRange)))
	define("bitpos", -3, 0, oneKey, shaped(`$word [01]( $int){0,2}`, onBytes(delegate)))
	define("bitop", -4, stores, keySpec{first: 2, last: -1, step: 1}, shaped(`(and|or|xor)( $word)+|not $word $word`, onBytes(delegate)))

	define("pfadd", -2, writes, oneKey, onSketches(addToSketch))
	define("pfcount", -2, 0, allKeys, onSketches(countSketches))
	define("pfmerge", -2, writes, allKeys, onSketches(mergeSketches))
}

func defineHashCommands() {
	define("hset hmset", -4, writes, oneKey, hashSet)
	define("hsetnx", 4, writes, oneKey, delegate)
	define("hdel", -3, writes, oneKey, hashDelete)
	define("hincrby", 4, writes, oneKey, hashIncrement)
	define("hget hexists hstrlen", 3, 0, oneKey, delegate)
	define("hmget", -3, 0, oneKey, delegate)
	define("hlen hgetall hkeys", 2, 0, oneKey, delegate)
	define("hvals", 2, 0, oneKey, hashValues)
	define("hscan", -3, 0, oneKey, shaped(`$word `+scanOptions, scan))
	define("hrandfield", -2, 0, oneKey, shaped(`$word( $int( withvalues)?)?`, pick))
}

func defineListCommands() {
	define("llen", 2, 0, oneKey, delegate)
	define("lindex", 3, 0, oneKey, atListIndex)
	define("lrange", 4, 0, oneKey, withIntegers(2))
	define("lpos", -3, 0, oneKey, listPosition)
	define("lpush rpush lpushx rpushx", -3, writes, oneKey, delegate)
	define("lpop rpop", -2, writes, oneKey, pop)
	define("lmpop", -4, writes, keysCountedAt(1), afterKeys(1, ` (left|right)( count $positive)?`, delegate))
	define("lset", 4, writes|alwaysCounts, oneKey, atListIndex)
	define("linsert", 5, writes, oneKey, delegate)
	define("lrem", 4, writes, oneKey, withIntegers(1))
	define("ltrim", 4, writes, oneKey, withIntegers(2))
	define("rpoplpush", 3, writes|alwaysCounts, twoKeys, delegate)
	define("lmove", 5, writes|alwaysCounts, twoKeys, delegate)
}

func defineSetCommands() {
	define("scard smembers", 2, 0, oneKey, delegate)
	define("sismember", 3, 0, oneKey, delegate)
	define("smismember", -3, 0, oneKey, delegate)
	define("sinter sunion sdiff", -2, 0, allKeys, combineSets)
	define("sintercard", -3, 0, keysCountedAt(1), afterKeys(1, `( limit $count)?`, delegate))
	define("sadd srem", -3, writes, oneKey, delegate)
	define("smove", 4, writes, twoKeys, delegate)
	define("sinterstore sunionstore sdiffstore", -3, stores, allKeys, delegate)
	define("sscan", -3, 0, oneKey, shaped(`$word `+scanOptions, scan))
	define("srandmember", -2, 0, oneKey, shaped(`$word( $int)?`, pick))
	define("spop", -2, writes, oneKey, shaped(`$word( $count)?`, popAtRandom))
}

func defineSortedSetCommands() {
	define("zcard", 2, 0, oneKey, delegate)
	define("zscore", 3, 0, oneKey, delegate)
	define("zmscore", -3, 0, oneKey, delegate)
	define("zrank zrevrank", -3, 0, oneKey, sortedRank)
	define("zcount", 4, 0, oneKey, withScoreBounds)
	define("zrange zrevrange zrangebyscore zrevrangebyscore", -4, 0, oneKey, sortedRange)
	define("zadd", -4, writes, oneKey, sortedAdd)
	define("zincrby", 4, writes, oneKey, delegate)
	define("zrem", -3, writes, oneKey, sortedRemove)
	define("zremrangebyscore", 4, writes, oneKey, withScoreBounds)
	define("zremrangebyrank", 4, writes, oneKey, withIntegers(2))
	define("zpopmin zpopmax", -2, writes, oneKey, pop)
	define("zmpop", -4, writes, keysCountedAt(1), afterKeys(1, ` (min|max)( count $positive)?`, delegate))
	define("zscan", -3, 0, oneKey, shaped(`$word `+scanOptions, scan))
	define("zrandmember", -2, 0, oneKey, shaped(`$word( $int( withscores)?)?`, pick))

	define("zlexcount", 4, 0, oneKey, withLexicalBounds)
	define("zrangebylex zrevrangebylex", -4, 0, oneKey, shaped(`$word $word $word( limit $int $int)?`, withLexicalBounds))
	define("zremrangebylex", 4, writes, oneKey, withLexicalBounds)

	const weighted = `( weights( $decimal)+)?( aggregate (sum|min|max))?`
	define("zdiff", -3, 0, keysCountedAt(1), afterKeys(1, `( withscores)?`, delegate))
	define("zdiffstore", -4, stores, resultAndCountedKeys, afterKeys(2, ``, delegate))
	define("zinter zunion", -3, 0, keysCountedAt(1), afterKeys(1, weighted+`( withscores)?`, combineSorted))
	define("zinterstore zunionstore", -4, writes, resultAndCountedKeys, afterKeys(2, weighted, storeSorted))
	define("zintercard", -3, 0, keysCountedAt(1), afterKeys(1, `( limit $count)?`, delegate))
}

func defineBlockingPops() {
	define("blpop brpop bzpopmin bzpopmax", -3, writes, keysBeforeTimeout, blockingPop)
	define("brpoplpush", 4, writes, twoKeys, blockingMove)
	define("blmove", 6, writes, twoKeys, blockingMove)
	define("blmpop", -5, writes, keysCountedAt(2), afterKeys(2, ` (left|right)( count $positive)?`, blockingMultiPop))
	define("bzmpop", -5, writes, keysCountedAt(2), afterKeys(2, ` (min|max)( count $positive)?`, blockingMultiPop))
}

func defineGeoCommands() {
	const (
		unit    = ` (m|km|mi|ft)`
		radius  = ` $distance` + unit
		point   = ` $longitude $latitude`
		options = `( withcoord| withdist| asc| desc| count $positive)*`
	)
	define("geoadd", -5, writes, oneKey, shaped(`$word(`+point+` $word)+`, addPlaces))
	define("geopos", -2, 0, oneKey, onPlaces(delegate))
	define("geodist", -4, 0, oneKey, shaped(`$word $word $word(`+unit+`)?`, onPlaces(delegate)))
	define("geosearch", -7, 0, oneKey, shaped(
		`$word( frommember $word| fromlonlat`+point+`)( byradius| bybox $distance)`+radius+options, onPlaces(searchPlaces)))
	for suffix, f := range map[string]flags{"": writes, "_ro": 0} {
		define("georadius"+suffix, -6, f, oneKey, shaped(`$word`+point+radius+options, onPlaces(searchPlaces)))
		define("georadiusbymember"+suffix, -5, f, oneKey, shaped(`$word $word`+radius+options, onPlaces(searchPlaces)))
	}
}

func defineStreamCommands() {
	const (
		trim  = ` (maxlen( [=~])? $count|minid( [=~])? $id)`
		start = ` ([-+]|\(?$id)`
		end   = ` ([-+]|$id|\($positive(-$count)?)`
		limit = `( count $count)?`
	)
	define("xadd", -5, writes, oneKey, shaped(`$word( nomkstream)?(`+trim+`)? (\*|$count-\*|$id)( $word $word)+`, streamAdd))
	define("xlen", 2, 0, oneKey, delegate)
	define("xrange", -4, 0, oneKey, shaped(`$word`+start+end+limit, streamRange))
	define("xrevrange", -4, 0, oneKey, shaped(`$word`+end+start+limit, streamRange))
	define("xread", -4, 0, streamKeys, unlessBlocking(1, shaped(`(count $count )?streams( $word)+`, streamRead)))
	define("xdel", -3, writes, oneKey, shaped(`$word( $fullid)+`, changeStream))
	define("xtrim", -4, writes, oneKey, shaped(`$word`+trim, changeStream))

	define("xgroup", -2, writes, keySpec{first: 2, last: 2, step: 1}, shaped(
		`create $word $word ([$]|$id)( mkstream)?|destroy $word $word|(create|del)consumer $word $word $word`, manageGroup))
	define("xreadgroup", -7, writes, streamKeys, unlessBlocking(4, shaped(`group $word $word`+limit+` streams( $word)+`, readGroup)))
	define("xack", -4, writes, oneKey, shaped(`$word $word( $fullid)+`, changeStream))
	define("xackdel", -6, writes, oneKey, shaped(`$word $word( keepref| delref| acked)? ids $positive( $fullid)+`, changeStream))
	define("xpending", -3, 0, oneKey, shaped(`$word $word(( idle $millis)?( [-+]| $id){2} $count( $word)?)?`, listPending))
	define("xclaim", -6, writes, oneKey, shaped(`$word $word $word $millis( $fullid)+`, claim))
	define("xautoclaim", -6, writes, oneKey, shaped(`$word $word $word $millis (-|$id)( count $positive)?`, claim))
}
