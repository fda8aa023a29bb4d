package redisnode

import (
	"strings"
	"testing"
)

// Each line runs with the key k and the arguments 10, 010 and text.
const scriptsWithSameReplies = `
return 1
return -3.99
return 2^53
return 'a', 'b'
return true
return false
return
return {1, 'a', {2, false, true}, 3.5, nil, 4}
return {}
return {ok = 'FINE'}
return {err = 'BAD thing'}
return {err = 'BAD'}
return {1, {err = 'BAD thing'}, {ok = 'two\r\nlines'}}
return {name = 'ignored', 'kept'}
return redis.status_reply('FINE')
return redis.error_reply('BAD thing')
return redis.error_reply('-BAD thing')
return redis.error_reply('bad')
return redis.sha1hex('')
return redis.sha1hex(12)
return redis.log(redis.LOG_DEBUG, 'x')
return redis.replicate_commands()
return {KEYS, ARGV, #KEYS, #ARGV, _VERSION}
return {type(redis.call('get', 'none')), type(redis.call('exists', 'none')), type(redis.call('ping'))}
return redis.call('set', KEYS[1], 1).ok
return redis.call('mget', 'none', KEYS[1])
redis.call('hset', KEYS[1], 'a', 1) return redis.call('hgetall', KEYS[1])
redis.call('zadd', KEYS[1], 1.5, 'a') return {redis.call('zscore', KEYS[1], 'a'), redis.call('zrange', KEYS[1], 0, -1, 'withscores')}
return {redis.call('echo', 1700000000123456), redis.call('echo', 2.5), redis.call('echo', -7), redis.call('echo', 2^53)}
return {tostring(1700000000123456), 1700000000123456 .. '', tostring(99999999999999), tostring(1e14), tostring(1e100)}
return {tostring(0.1), tostring(1/3), tostring(1e-5), tostring(1/0), tostring(-1/0), tostring(math.huge), tostring(10/2), tostring(nil)}
local n = 1700000000123456 return 'a' .. n .. 'b' .. (n + 1) .. 0.5
return table.concat({1700000000123456, 'a', 1.5}, ',')
return {table.concat({}, ','), table.concat({'a', 'b', 'c'}, '-', 2)}
return {string.len(1700000000123456), string.sub(12345, 2, '3'), string.rep('a', '2'), ('x'):upper()}
return {ARGV[1] + 1, ARGV[2] + 1, -ARGV[1], '0x10' * 1, ' 5 ' - 1, '1e2' / 1, 7 % -3, -7 % 3, 2 ^ '3'}
local sum = 0 for i = ARGV[2], ARGV[1] + 2 do sum = sum + i end return sum
return {tonumber('1e3'), tonumber('010'), tonumber(' 7 '), tonumber('0x1F'), tonumber('ff', 16), tonumber('.5') * 2, tonumber('+3')}
return {tostring(tonumber('')), tostring(tonumber('1_0')), tostring(tonumber('1 2')), tostring(tonumber(false)), tostring(tonumber(nil)), tostring(tonumber('0b1'))}
return {math.floor('2.5'), math.max(ARGV[1], 3), math.min(4, ARGV[1]), math.ceil(-0.5), math.abs(-2), math.fmod(-7, 3)}
return string.format('%d %.0f %s %5d|%-5d|%05d %x %g %f %% %i %.3s %e %u', 1700000000123456, 1700000000123456, 1700000000123456, 1, 2, 3, 255, 1234567.5, 0.5, '12', 'abcdef', 1500, 3)
return string.format('%d %020d', 2.9, ARGV[1])
return {string.match('a:12', '^(%a+):(%d+)$')}
return {select("#", string.match("a", "%d")), tostring(tonumber(string.match("a", "%d")))}
return {string.find('a.b', '.', 1, true), string.gsub('a b', '%s', '_')}
local out = {} for w in string.gmatch('a,b', '[^,]+') do out[#out + 1] = w end return out
return {('abc'):byte(2), string.char(65, 66), ('abc'):sub(-2), ('abc'):sub(5), ('abc'):reverse(), ('abc'):byte()}
local t = {3, 1} table.insert(t, 2) table.insert(t, 1, 9) table.sort(t) return {table.remove(t), table.remove(t, 1), t, table.getn(t)}
return {select('#', 1, 2), select(2, 'a', 'b'), unpack({1, 2, 3}, 2)}
local function count(...) return select('#', ...) end return count(unpack(ARGV))
local a, b = 1, 2 a, b = b, a return {a, b}
local a = 1 a = redis.call('get', 'none') and 2 return a
local function f(a) local kept = 'kept' a = (tostring(7)) return {a, kept} end return f(1)
for _, v in ipairs({1, 2}) do if false then return 0 end if v then break end end return 1
local f for i = 1, 2 do if i then local v = 'kept' f = function() return v end break end end local a, b, c, d, e, g = 1, 2, 3, 4, 5, 6 return f()
local n = 0 local function get() return n end pcall(function() pcall(get) error('x') end) n = 5 return get()
local n = 0 local function up() n = n + 1 end pcall(error, 'x') pcall(error, 'x') up() return n
local n = 0 local function up() n = n + 1 end pcall(up) pcall(redis.call, 'incrby', KEYS[1], 'x') up() return n
return {pcall(redis.call, 'incrby', KEYS[1], 'x')}
return {pcall(function() error('boom') end)}
return {pcall(function() return 1, 2 end)}
return {xpcall(function() error('boom') end, function(e) return 'got ' .. e end)}
local t = setmetatable({}, {__index = function(_, k) return k .. '!' end, __add = function() return 5 end}) return {t.a, t + 1}
return redis.pcall('incrby', KEYS[1], 'x')
return redis.pcall('incrby', KEYS[1], 'x').err
redis.call('set', KEYS[1], 1) return redis.call('hget', KEYS[1], 'a')
return redis.call('get')
return redis.call('get', {})
return redis.call('get', nil)
return redis.call()
return redis.pcall('get', true)
return redis.call('multi')
return redis.call('subscribe', 'a')
return redis.call('eval', 'return 1', 0)
error('boom')
error('100% boom')
error('boom', 0)
error({err = 'BAD thing'})
error(redis.error_reply('BAD thing'))
assert(false, 'boom')
return missing
leaked = 1
redis.call = nil
string.len = nil
_G.leaked = 1
KEYS = {}
KEYS[1] = 'mine' return KEYS
return redis.nothing
return cjson.encode({1, 'a/"\n\1', true, cjson.null, {}, {k = {1.5}}, 1700000000123456})
return cjson.encode({[1] = 1, [3] = 3})
local v = cjson.decode('{"a": [1, "b", null, true], "n": 1e3, "s": "\\u00e9"}') return {v.a[1], v.a[2], v.a[3] == cjson.null, v.a[4], v.n, v.s}
`

// These fail on both servers, in other words.
const scriptsThatFail = `
return (
return nil + 1
return 'a' .. nil
return ARGV[3] + 1
return ARGV[1] < 5
return ARGV[9].x
return #false
return cjson.decode('{')
return cjson.encode(1/0)
return string.format('%d', 'x')
rawset(_G, 'leaked', 1)
rawset(redis, 'call', 1)
setmetatable(_G, nil)
setmetatable(1, {})
table.insert(math, 1)
getmetatable('').__index.len = nil
getmetatable(_G).__index = nil
return arg
return print
return setfenv
return require
local function f() return 1 + f() end return f()
goto done ::done:: return 1
`

func evalArgs(source string) []string {
	return []string{"eval", source, "1", "k", "10", "010", "text"}
}

func TestScriptsMatchRedis(t *testing.T) {
	addr := startRedis(t)
	for _, protocol := range []string{"2", "3"} {
		w := newTwin(t, newBench(t, nil), addr)
		w.useProtocol(protocol)
		for source := range strings.SplitSeq(strings.TrimSpace(scriptsThatFail), "\n") {
			if sim, real := w.sim.do(evalArgs(source)...), w.real.do(evalArgs(source)...); sim.kind != '-' || real.kind != '-' {
				t.Errorf("%s\n node: %q\nRedis: %q", source, sim, real)
			}
		}
		for source := range strings.SplitSeq(strings.TrimSpace(scriptsWithSameReplies), "\n") {
			w.same("flushall")
			source = "-- a first line, to test line numbers\n" + source
			if sim, real := w.sim.do(evalArgs(source)...), w.real.do(evalArgs(source)...); sim.String() != real.String() {
				t.Errorf("RESP%s %s\n node: %q\nRedis: %q", protocol, source, sim, real)
			}
		}
	}
}

func TestScriptCacheMatchesRedis(t *testing.T) {
	sha := sha1Hex("return 7")
	newBench(t, nil).connect(t).expect("eval <<return 7>> 0", ":7") // another node's cache must not count
	newTwin(t, newBench(t, nil), startRedis(t)).same(
		"evalsha "+sha+" 0", "evalsha short 0", "script exists "+sha,
		"script load <<return 7>>", "evalsha "+strings.ToUpper(sha)+" 0", "script exists "+sha+" other",
		"script flush", "evalsha "+sha+" 0", "eval <<return 7>> 0", "evalsha_ro "+sha+" 0",
		"eval x 2 a", "eval x -1", "eval x y", "eval_ro <<return redis.call('del', 'a')>> 0",
		"eval <<redis.call('set', 'a', 1) error('boom')>> 0", "get a",
	)
}

func TestScriptsLeaveNothingBehind(t *testing.T) {
	c := newBench(t, nil).connect(t)
	for _, source := range []string{
		"leaked = 1", "pcall(function() leaked = 1 end)", "function leaked() end", "_G.leaked = 1", "rawset(_G, 'leaked', 1)", "rawset(string, 'leaked', 1)", "redis.leaked = 1",
		"table.insert(string, 1)", "getmetatable('').__index = {leaked = 1}", "getmetatable(_G).__index.leaked = 1",
		"setmetatable(string, {__index = {leaked = 1}})", "setmetatable(cjson.null, {__index = {leaked = 1}})",
		"setmetatable('', {__index = {leaked = 1}})", "KEYS.leaked = 1", "setmetatable(ARGV, {__index = {leaked = 1}})",
	} {
		c.do("eval", source, "0")
		c.expect(`eval <<return pcall(function() return leaked end) or pcall(function() return cjson.null.leaked end) or
			string.leaked or string[1] or redis.leaked or ('').leaked or KEYS.leaked or ARGV.leaked or 'clean'>> 0`, "$clean")
	}
}

func TestUnmodelledStopsTheRun(t *testing.T) {
	for line, want := range map[string]string{
		"xread block 0 streams k $":       "XREAD BLOCK (" + whyNoBlocking + ")",
		"sscan k 7":                       "SSCAN k 7",
		"waitaof 1 0 0":                   "WAITAOF",
		"move k 1":                        "MOVE (a key stays in its database)",
		"set k v ifeq old nx":             "SET IFEQ NX",
		"client pause 1":                  "CLIENT PAUSE",
		"set k v ifdeq old":               "SET IFDEQ",
		"info server cpu":                 "INFO CPU",
		"eval <<#!lua\nreturn 1>> 0":      "a script with a #! line",
		"eval <<return bit.bor(1, 2)>> 0": "Lua's bit",
		"eval <<return math.random()>> 0": "Lua's math.random",
		"eval <<return tostring({})>> 0":  "tostring of a Lua table, which is an address",
		"eval <<pcall(redis.call, 'dump', 'k') redis.call('set', 'k', 1)>> 0":  "DUMP (miniredis does not answer it as Redis does)",
		"eval <<while true do pcall(function() while true do end end) end>> 0": "a script that runs for over 20000000 instructions",
	} {
		b := newBench(t, nil)
		c := b.connect(t)
		if got := c.do(words(line)...); got.kind != '-' || len(b.unmodelled) != 1 || b.unmodelled[0] != want || b.Offset() != 0 {
			t.Errorf("%s: reply %s, reports %q, %d writes; want an error, %q and no write", line, got, b.unmodelled, b.Offset(), want)
		}
		c.expect("eval <<return 1>> 0", ":1")
	}
}
