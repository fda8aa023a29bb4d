package redisnode

import (
	"flag"
	"os"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// forms lists, by the type of key they work on, the commands to generate. $name is a draw from that
// vocabulary, and ?name is a draw or nothing.
var forms = map[string][]string{
	"any": {
		"del $key ?key", "unlink $key", "exists $key ?key", "touch $key", "type $key", "dbsize", "keys $glob",
		"rename $key $key", "renamenx $key $key", "persist $key", "copy $key $key ?copying ?copying",
		"scan 0 ?paging ?typed", "randomkey",
		"expire $key $seconds ?when ?when", "pexpire $key $millis ?when", "expireat $key $second ?when", "pexpireat $key $milli ?when",
		"ttl $key", "pttl $key", "expiretime $key", "pexpiretime $key",
	},
	"string": {
		"get $key", "set $key $text", "set $key $int", "set $key $text ?condition ?expiry ?condition", "setnx $key $text",
		"setex $key $seconds $text", "psetex $key $millis $text", "getset $key $text", "getdel $key", "getex $key ?expiry",
		"mset $key $text $key ?text", "msetnx $key $text $key $text", "mget $key $key", "strlen $key",
		"getrange $key $index $index", "append $key $text",
		"incr $key", "decr $key", "incrby $key $int", "decrby $key $int", "incrbyfloat $key $float",
		"delex $key ?comparison",
	},
	"bits": {
		"set $key $text", "setrange $key $index $text", "setbit $key $offset $bit", "getbit $key $offset", "bitcount $key",
		"bitcount $key $index $index", "bitpos $key $bit ?index ?index", "bitop $operation $key $key ?key",
	},
	"sketch": {"pfadd $key ?member ?member", "pfadd $key $member", "pfcount $key ?key", "pfmerge $key ?key ?key"},
	"hash": {
		"hset $key $member $text", "hset $key $member $int $member ?text", "hmset $key $member $text", "hsetnx $key $member $text",
		"hget $key $member", "hmget $key $member $member", "hexists $key $member", "hstrlen $key $member", "hdel $key $member ?member",
		"hgetall $key", "hkeys $key", "hvals $key", "hlen $key", "hincrby $key $member $int", "hincrbyfloat $key $member $float",
		"hscan $key 0 ?paging", "hrandfield $key", "hrandfield $key $index ?withvalues",
	},
	"list": {
		"lpush $key $member ?member", "rpush $key $member $member ?member", "lpushx $key $member", "rpushx $key $member",
		"lpop $key ?index", "rpop $key ?index", "llen $key", "lindex $key $index", "lrange $key $index $index",
		"lrem $key $index $member", "ltrim $key $index $index", "lset $key $index $member", "linsert $key $side $member $member",
		"lpos $key $member ?search ?search", "rpoplpush $key $key", "lmove $key $key $end $end", "lmpop $keys $end ?count",
		"blpop $key ?key $timeout", "brpop $key $timeout", "brpoplpush $key $key $timeout", "blmove $key $key $end $end $timeout",
		"blmpop $timeout $keys $end ?count",
	},
	"set": {
		"sadd $key $member ?member ?member", "srem $key $member ?member", "scard $key", "smembers $key", "sismember $key $member",
		"smismember $key $member $member", "smove $key $key $member", "sinter $key ?key", "sunion $key ?key", "sdiff $key ?key",
		"sinterstore $key $key ?key", "sunionstore $key $key ?key", "sdiffstore $key $key ?key",
		"sintercard $keys ?atmost", "sscan $key 0 ?paging", "srandmember $key ?index", "spop $key ?index",
	},
	"zset": {
		"zadd $key $score $member $score $member", "zadd $key ?zflag ?zflag $score $member", "zincrby $key $score $member",
		"zrem $key $member ?member", "zrange $key $index $index ?withscores", "zcard $key", "zscore $key $member", "zmscore $key $member $member",
		"zrank $key $member ?withscore", "zrevrank $key $member ?withscore", "zcount $key $bound $bound",
		"zrange $key $index $index ?rev ?withscores", "zrange $key $bound $bound byscore ?rev ?limit ?withscores",
		"zrevrange $key $index $index ?withscores", "zrangebyscore $key $bound $bound ?withscores ?limit",
		"zrevrangebyscore $key $bound $bound ?withscores ?limit", "zremrangebyscore $key $bound $bound",
		"zremrangebyrank $key $index $index", "zpopmin $key ?index", "zpopmax $key ?index",
		"bzpopmin $key ?key $timeout", "bzpopmax $key $timeout", "bzmpop $timeout $keys $extreme ?count",
		"zmpop $keys $extreme ?count", "zscan $key 0 ?paging", "zrandmember $key", "zrandmember $key $index ?withscores",
	},
	"combined": {
		"zadd $key $score $member $score $member", "zadd $key $score $member", "sadd $key $member $member",
		"zdiff $keys ?withscores", "zdiffstore $key $keys", "zintercard $keys ?atmost",
		"zinter $weighted ?aggregate ?withscores", "zunion $weighted ?aggregate ?withscores",
		"zinterstore $key $weighted ?aggregate", "zunionstore $key $weighted ?aggregate",
	},
	"lexical": {
		"zadd $key 0 $member 0 $member", "zlexcount $key $lexical $lexical", "zrangebylex $key $lexical $lexical ?limit",
		"zrevrangebylex $key $lexical $lexical ?limit", "zrange $key $lexical $lexical bylex ?rev ?limit", "zremrangebylex $key $lexical $lexical",
	},
	"geo": {
		"geoadd $key $place", "geoadd $key $place $place", "geopos $key $member ?member", "geodist $key $member $member ?unit",
		"geosearch $key $centre $area $nearest ?with ?with", "georadius $key $point $radius $nearest ?with", "georadius_ro $key $point $radius $nearest",
		"georadiusbymember $key $member $radius $nearest ?with", "georadiusbymember_ro $key $member $radius $nearest",
	},
	"stream": {
		"xadd $key $newid $member $text", "xadd $key ?nomkstream ?trim $newid $member $text", "xlen $key", "xdel $key $id ?id", "xtrim $key $trim",
		"xrange $key $from $from ?count", "xrevrange $key $from $from ?count", "xread ?count streams $key $after", "xread streams a b $after $after",
	},
	"group": {
		"xadd $stream 1-* $member $text", "xadd $stream $newid $member $text", "xdel $stream $id",
		"xgroup create $stream $group $after ?mkstream", "xgroup create $stream $group 0 mkstream", "xgroup destroy $key $group",
		"xgroup createconsumer $stream $group $consumer", "xgroup delconsumer $stream $group $consumer",
		"xreadgroup group $group $consumer ?count streams $stream >", "xreadgroup group $group $consumer ?count streams $stream $unread",
		"xreadgroup group $group $consumer streams a b $unread $unread", "xack $stream $group $id ?id", "xackdel $stream $group ?references ids 1 $id",
		"xpending $stream $group", "xpending $stream $group ?idle $from $from $few ?consumer",
		"xclaim $stream $group $consumer $minidle $id ?id", "xautoclaim $stream $group $consumer $minidle $resume",
	},
	"lock": {
		"eval <<" + acquireScript + ">> 1 $key $millis $member",
		"eval <<" + releaseScript + ">> 1 $key $member",
		"set $key $member nx px $millis",
		"eval <<if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end return 0>> 1 $key $member",
		"eval <<if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('pexpire', KEYS[1], ARGV[2]) end return 0>> 1 $key $member $millis",
		"eval <<" + queueScript + ">> 2 $key $key $member $score",
	},
}

const queueScript = `
local head = redis.call('lindex', KEYS[1], 0)
if head and tonumber(redis.call('zscore', KEYS[2], head) or 0) <= (tonumber(ARGV[2]) or 0) then
  redis.call('zrem', KEYS[2], head)
  redis.call('lpop', KEYS[1])
end
if redis.call('zadd', KEYS[2], 'nx', ARGV[2], ARGV[1]) == 1 then redis.call('rpush', KEYS[1], ARGV[1]) end
return {head, redis.call('lrange', KEYS[1], 0, -1)}`

// vocabulary has each kind of argument's usual values and, after a bar, its odd ones.
var vocabulary = map[string]string{
	"key":        "a b | c",
	"member":     "x y z 1 | <<>>",
	"text":       "x 1 10 -3 2.5 | <<>> 007 +1 9223372036854775807 <<a\r\nb>>",
	"int":        "1 -1 0 5 | x 1.5 +1 01 9223372036854775807 -9223372036854775808",
	"index":      "0 1 -1 2 -2 | 100 -100 x +1",
	"float":      "1 0.5 -2.25 0.1 1000.1 | x 1e3 inf nan",
	"score":      "1 2 0 -1.5 1700000000123 | 1700000000123456 0.25 0.1 1e20 inf -inf nan x 1e3",
	"bound":      "-inf +inf 0 1 2 (1 | (2 1700000000123 x ( (-inf (+inf",
	"glob":       "* a | ? [ab] [^a] [a-b]* \\a",
	"when":       "nx xx gt lt | x",
	"condition":  "nx XX get | x",
	"expiry":     "ex,$seconds PX,$millis exat,$second pxat,$milli keepttl persist | ex",
	"side":       "before after | x",
	"end":        "left RIGHT | x",
	"search":     "rank,$index count,$index maxlen,$index | x",
	"zflag":      "nx xx gt lt ch incr | x",
	"rev":        "rev | x",
	"withscores": "withscores | x",
	"withscore":  "withscore | x",
	"limit":      "limit,$index,$index | limit",
	"seconds":    "@seconds | 0 -1 x 9223372036854775807",
	"millis":     "@millis | 0 -1 1.5 9223372036854775807",
	"second":     "@second | 1 0 x",
	"milli":      "@milli | 1 0 x",
	"timeout":    "0.002 | -1 x",
	"copying":    "replace db,0 | x",
	"paging":     "match,$glob count,1000 | count,0",
	"typed":      "type,string type,HASH type,zset type,stream | type",
	"comparison": "ifeq,$text IFNE,$text | x,x",
	"offset":     "0 1 7 9 30 | -1 x",
	"bit":        "0 1 | 2 x",
	"operation":  "and OR xor not | x",
	"withvalues": "withvalues | x",
	"keys":       "1,$key 2,$key,$key | 0,$key 3,$key",
	"weighted":   "$keys 2,$key,$key,weights,2,0.5 | 2,$key,$key,weights,1 1,$key,weights,x",
	"aggregate":  "aggregate,sum aggregate,MIN aggregate,max | aggregate,x",
	"count":      "count,1 COUNT,2 | count,0 count,x",
	"atmost":     "limit,0 limit,1 | limit,-1",
	"extreme":    "min MAX | x",
	"lexical":    "- + [x (x [y (z | [ ( x",
	"point":      "13.361389,38.115556 15.087269,37.502669 -0.1276,51.5072 14.9,-33.25 | 200,0 x,1",
	"place":      "13.361389,38.115556,x 13.5,38.25,x 15.087269,37.502669,y -0.1276,51.5072,z 14.9,-33.25,1 | 200,0,x x,1,y",
	"unit":       "m km mi ft | x",
	"radius":     "200,km 9000,mi 10,m | 1,x",
	"centre":     "frommember,$member fromlonlat,$point | x",
	"area":       "byradius,$radius bybox,400,400,km | x",
	"nearest":    "asc desc count,100 | count,0",
	"with":       "withdist withcoord | x",
	"id":         "1-0 1-1 1-2 2-0 | 0-0 x",
	"newid":      "$id 1-* 2-* 3 0-1 | 0-* 0 x",
	"from":       "- + 1 2 1-1 | 0 (1 (1-0 x",
	"resume":     "- 0 0-0 2 1-1 | + (1 x",
	"few":        "1 2 0 100 | -1 x",
	"after":      "0 $ 1 1-1 | x",
	"unread":     "> 0 1-0 | x",
	"nomkstream": "nomkstream | x",
	"mkstream":   "mkstream | x",
	"trim":       "maxlen,2 MAXLEN,=,1 maxlen,~,1000 minid,1-1 minid,2 | maxlen,0 maxlen,-1",
	"stream":     "a | a a b",
	"group":      "g | g g h",
	"consumer":   "p q | streams",
	"references": "keepref delref acked | x",
	"idle":       "idle,0 idle,9000000 | idle,x",
	"minidle":    "0 | 9000000 x",
}

// Real time passes while simulated time does not. So generated TTLs lie far apart, and times in
// replies may differ by up to slackSeconds.
const (
	spacingSeconds = 1000
	slackSeconds   = 300
)

type generator struct {
	t     *rapid.T
	start int64 // in Unix seconds
	ttls  int64
	odd   bool // the last command has an odd argument, or one too few or too many
}

func (g *generator) chance(oneIn int) bool {
	// rapid favours the ends of a range, so test for a value in the middle.
	return rapid.IntRange(0, oneIn-1).Draw(g.t, "chance") == oneIn/2
}

func (g *generator) expand(form []string) (args []string) {
	for _, part := range form {
		kind := strings.TrimLeft(part, "$?@")
		switch {
		case kind == part || kind == "":
			args = append(args, part)
		case part[0] == '@':
			args = append(args, g.time(kind))
		case part[0] == '$' || rapid.Bool().Draw(g.t, "present"):
			choices, odd, _ := strings.Cut(vocabulary[kind], "|")
			if g.chance(6) {
				choices, g.odd = odd, true
			}
			choice := rapid.SampledFrom(words(choices)).Draw(g.t, kind)
			args = append(args, g.expand(strings.Split(choice, ","))...)
		}
	}
	return args
}

func (g *generator) time(kind string) string {
	g.ttls++
	n := (rapid.Int64Range(0, 2).Draw(g.t, "size")*1000 + g.ttls) * spacingSeconds
	if !strings.HasSuffix(kind, "s") {
		n += g.start
	}
	if strings.HasPrefix(kind, "milli") {
		n *= 1000
	}
	return strconv.FormatInt(n, 10)
}

// openings give a theme something to work on, where its own commands would seldom get that far.
var openings = map[string][]string{
	"group": {"xgroup create a g 0 mkstream", "xadd a 1-0 f v", "xadd a 1-1 f v", "xadd a 1-2 f v", "xreadgroup group g p count 2 streams a >"},
}

// command mostly stays with one type, so that keys live long enough to become interesting.
func (g *generator) command(theme string) []string {
	if g.chance(5) {
		theme = "any"
	} else if g.chance(8) {
		theme = rapid.SampledFrom(sortedKeys(forms)).Draw(g.t, "type")
	}
	choices := rapid.Permutation(forms[theme]).Draw(g.t, "forms")
	g.odd = false
	args := g.expand(words(choices[0]))
	if len(args) > 1 && g.chance(40) {
		args, g.odd = args[:len(args)-1], true
	} else if g.chance(40) {
		args, g.odd = append(args, "x"), true
	}
	return args
}

// seedRapid makes a plain run short and repeatable, unless flags ask otherwise.
func seedRapid(t *testing.T) {
	checks := "600"
	if os.Getenv("LOCKSIM_DEEP") == "1" {
		checks = "30000"
	}
	settings := map[string]string{"rapid.seed": "1", "rapid.checks": checks, "rapid.nofailfile": "true"}
	flag.Visit(func(given *flag.Flag) { delete(settings, given.Name) })
	for name, value := range settings {
		check(t, flag.Set(name, value))
	}
}
