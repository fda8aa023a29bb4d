package redisnode

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// forms lists, by the type of key they work on, the commands to generate. $name is a draw from that
// vocabulary, and ?name is a draw or nothing.
var forms = map[string][]string{
	"any": {
		"del $key ?key", "unlink $key", "exists $key ?key", "touch $key", "type $key", "dbsize", "keys $glob",
		"rename $key $key", "renamenx $key $key", "persist $key",
		"expire $key $seconds ?when ?when", "pexpire $key $millis ?when", "expireat $key $second ?when", "pexpireat $key $milli ?when",
		"ttl $key", "pttl $key", "expiretime $key", "pexpiretime $key",
	},
	"string": {
		"get $key", "set $key $text", "set $key $int", "set $key $text ?condition ?expiry ?condition", "setnx $key $text",
		"setex $key $seconds $text", "psetex $key $millis $text", "getset $key $text", "getdel $key", "getex $key ?expiry",
		"mset $key $text $key ?text", "msetnx $key $text $key $text", "mget $key $key", "strlen $key",
		"getrange $key $index $index", "append $key $text",
		"incr $key", "decr $key", "incrby $key $int", "decrby $key $int", "incrbyfloat $key $float",
	},
	"hash": {
		"hset $key $member $text", "hset $key $member $int $member ?text", "hmset $key $member $text", "hsetnx $key $member $text",
		"hget $key $member", "hmget $key $member $member", "hexists $key $member", "hstrlen $key $member", "hdel $key $member ?member",
		"hgetall $key", "hkeys $key", "hvals $key", "hlen $key", "hincrby $key $member $int", "hincrbyfloat $key $member $float",
	},
	"list": {
		"lpush $key $member ?member", "rpush $key $member $member ?member", "lpushx $key $member", "rpushx $key $member",
		"lpop $key ?index", "rpop $key ?index", "llen $key", "lindex $key $index", "lrange $key $index $index",
		"lrem $key $index $member", "ltrim $key $index $index", "lset $key $index $member", "linsert $key $side $member $member",
		"lpos $key $member ?search ?search", "rpoplpush $key $key", "lmove $key $key $end $end",
	},
	"set": {
		"sadd $key $member ?member ?member", "srem $key $member ?member", "scard $key", "smembers $key", "sismember $key $member",
		"smismember $key $member $member", "smove $key $key $member", "sinter $key ?key", "sunion $key ?key", "sdiff $key ?key",
		"sinterstore $key $key ?key", "sunionstore $key $key ?key", "sdiffstore $key $key ?key",
	},
	"zset": {
		"zadd $key $score $member $score $member", "zadd $key ?zflag ?zflag $score $member", "zincrby $key $score $member",
		"zrem $key $member ?member", "zrange $key $index $index ?withscores", "zcard $key", "zscore $key $member", "zmscore $key $member $member",
		"zrank $key $member ?withscore", "zrevrank $key $member ?withscore", "zcount $key $bound $bound",
		"zrange $key $index $index ?rev ?withscores", "zrange $key $bound $bound byscore ?rev ?limit ?withscores",
		"zrevrange $key $index $index ?withscores", "zrangebyscore $key $bound $bound ?withscores ?limit",
		"zrevrangebyscore $key $bound $bound ?withscores ?limit", "zremrangebyscore $key $bound $bound",
		"zremrangebyrank $key $index $index", "zpopmin $key ?index", "zpopmax $key ?index",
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
	"bound":      "-inf +inf 0 1 2 (1 | (2 1700000000123 x (",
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
				choices = odd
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

// command mostly stays with one type, so that keys live long enough to become interesting.
func (g *generator) command(theme string) []string {
	if g.chance(5) {
		theme = "any"
	} else if g.chance(8) {
		theme = rapid.SampledFrom(sortedKeys(forms)).Draw(g.t, "type")
	}
	choices := rapid.Permutation(forms[theme]).Draw(g.t, "forms")
	args := g.expand(words(choices[0]))
	if len(args) > 1 && g.chance(40) {
		args = args[:len(args)-1]
	} else if g.chance(40) {
		args = append(args, "x")
	}
	return args
}

// seedRapid makes a plain run short and repeatable, unless flags ask otherwise.
func seedRapid(t *testing.T) {
	checks := "400"
	if os.Getenv("LOCKSIM_DEEP") == "1" {
		checks = "20000"
	}
	settings := map[string]string{"rapid.seed": "1", "rapid.checks": checks, "rapid.nofailfile": "true"}
	flag.Visit(func(given *flag.Flag) { delete(settings, given.Name) })
	for name, value := range settings {
		check(t, flag.Set(name, value))
	}
}

func TestGeneratedCommandsMatchRedis(t *testing.T) {
	seedRapid(t)
	addr := startRedis(t)
	observer := dial(t, addr)
	old, used := observer.isOld(), map[string]bool{}
	rapid.Check(t, func(t *rapid.T) {
		observer.do("flushall")
		b, replica := newBench(t, nil), newBench(t, nil)
		replica.SetPrimary("127.0.0.1:1")
		w := newTwin(t, b, addr)
		w.useProtocol(rapid.SampledFrom([]string{"2", "3"}).Draw(t, "protocol"))
		g := &generator{t: t, start: b.clock.Unix()}
		theme := rapid.SampledFrom(sortedKeys(forms)).Draw(t, "theme")
		var story []string
		changes := observer.changes()
		for range 30 {
			args := g.command(theme)
			name, named := args[0], args
			if old && differsBeforeRedis8(args) {
				continue
			}
			used[name] = true
			if name != "eval" && g.chance(5) {
				args = append([]string{"eval", "return redis." + rapid.SampledFrom([]string{"call", "pcall"}).Draw(t, "call") + "(unpack(ARGV))", "0"}, args...)
			}
			story = append(story, fmt.Sprintf("%q", args))
			changesBefore, offset := changes, b.Offset()
			sim, real := w.sim.do(args...), w.real.do(args...)
			changes = observer.changes()
			realWrote := changes > changesBefore
			if !equivalent(name, sim, real) {
				t.Fatalf("%s\n node: %q\nRedis: %q", strings.Join(story, "\n"), sim, real)
			}
			if wrote := b.Offset() > offset; wrote != realWrote {
				t.Fatalf("%s\nthe node wrote: %v; Redis wrote: %v", strings.Join(story, "\n"), wrote, realWrote)
			}
			for _, key := range Keys(named) {
				if sim, real := b.Get(key), realValue(observer, key); !sameValue(sim, real) {
					t.Fatalf("%s\nkey %s\n node: %+v\nRedis: %+v", strings.Join(story, "\n"), key, sim, real)
				}
			}
		}
		for _, write := range b.writes {
			replica.Apply(write)
		}
		if !reflect.DeepEqual(replica.Snapshot(), b.Snapshot()) {
			t.Fatalf("the writes do not add up to the primary's state")
		}
	})
	for name, cmd := range commands {
		if name == cmd.name && cmd.spec.step > 0 && !cmd.is(noScript|shardChannels) && !used[name] {
			t.Errorf("%s is modelled but was never generated", name)
		}
	}
}

// differsBeforeRedis8 reports whether Redis 7.0 answers a command otherwise than Redis 8 and the node.
func differsBeforeRedis8(args []string) bool {
	switch args[0] {
	case "zadd", "zincrby", "eval": // it prints the score 0.1 with 17 digits
		return slices.Contains(args, "0.1")
	case "zrank", "zrevrank": // it has no WITHSCORE
		return len(args) > 3
	case "set": // it stores a key that has expired already, and removes it later
		return slices.Contains(args, "1") && (slices.Contains(args, "exat") || slices.Contains(args, "pxat"))
	}
	return false
}

var (
	unordered = map[string]int{"hgetall": 2, "hkeys": 1, "hvals": 1, "keys": 1, "smembers": 1, "sinter": 1, "sunion": 1, "sdiff": 1}
	slack     = map[string]int64{"ttl": slackSeconds, "expiretime": slackSeconds, "pttl": slackSeconds * 1000, "pexpiretime": slackSeconds * 1000, "eval": slackSeconds * 1000}
)

func equivalent(name string, sim, real reply) bool {
	if group := unordered[name]; group > 0 {
		sim, real = sim.sorted(group), real.sorted(group)
	}
	if sim.kind == ':' && real.kind == ':' && slack[name] > 0 {
		a, _ := parseInt(sim.text)
		b, _ := parseInt(real.text)
		if min(a, b) > slack[name] {
			return max(a, b)-min(a, b) <= slack[name]
		}
	}
	return sim.String() == real.String()
}

// changes grows with each command that a real server would replicate.
func (c *conn) changes() int { return c.infoField("persistence", "rdb_changes_since_last_save") }

// realValue reads a key from a real server, over RESP2.
func realValue(c *conn, key string) *Value {
	v := &Value{Type: c.do("type", key).text}
	switch v.Type {
	case "none":
		return nil
	case "string":
		v.Text = c.do("get", key).text
	case "hash":
		for pair := range slices.Chunk(c.do("hgetall", key).sorted(2).texts(), 2) {
			v.Fields = append(v.Fields, Field{pair[0], pair[1]})
		}
	case "list":
		v.Items = c.do("lrange", key, "0", "-1").texts()
	case "set":
		v.Items = c.do("smembers", key).sorted(1).texts()
	case "zset":
		for pair := range slices.Chunk(c.do("zrange", key, "0", "-1", "withscores").texts(), 2) {
			score, _ := strconv.ParseFloat(pair[1], 64)
			v.Items, v.Scores = append(v.Items, pair[0]), append(v.Scores, score)
		}
	}
	if deadline, _ := parseInt(c.do("pexpiretime", key).text); deadline > 0 {
		v.ExpiresAt = time.UnixMilli(deadline)
	}
	return v
}

func sameValue(a, b *Value) bool {
	return a == b || sameContent(a, b) && a.ExpiresAt.Sub(b.ExpiresAt).Abs() <= slackSeconds*time.Second
}
