package redisnode

import (
	"slices"
	"strings"
	"testing"
)

func skipUnlessRedis70(t *testing.T, c *conn) {
	if !strings.Contains(c.do("info", "server").text, "redis_version:7.0.") {
		t.Skip("refusals follow Redis 7.0")
	}
}

func TestRefusalsFollowRedisFlags(t *testing.T) {
	server := dial(t, startRedis(t))
	skipUnlessRedis70(t, server)
	compared := 0
	for _, info := range server.do("command").items {
		cmd := commands[info.items[0].text]
		if cmd == nil {
			continue
		}
		forms := []reply{info}
		if subcommands := info.items[9].items; len(subcommands) > 0 {
			forms = subcommands
		}
		for _, form := range forms {
			args := strings.Split(form.items[0].text, "|")
			if args[len(args)-1] == "help" {
				continue
			}
			for flag, names := range map[string][]string{"loading": runWhileLoading, "allow_busy": runWhileBusy, "denyoom": needMemory} {
				if want := slices.Contains(form.items[2].texts(), flag); (request{cmd, args}).among(names) != want {
					t.Errorf("%s: in Redis, its flag %s is %v", args, flag, want)
				}
			}
			compared++
		}
	}
	if compared < 100 {
		t.Errorf("only %d commands were compared", compared)
	}
}

func TestOutOfMemoryIsAsInRedis(t *testing.T) {
	b, reports := newBench(t, nil), 0
	w := newTwin(t, b, startRedis(t))
	skipUnlessRedis70(t, w.real)
	w.same("set a 1", "set b 1")
	w.real.expect("config set maxmemory 1", "+OK")
	b.Refuse(OutOfMemory, func(*Session) { reports++ })

	w.both("set c 1", "-OOM")
	w.same("get a", "pexpire a 100000", "del b", "publish channel news")
	w.both("eval <<return redis.call('set', 'c', 1)>> 0", "-OOM")
	w.both("eval <<return redis.pcall('incr', 'c')>> 0", "-OOM")
	w.both("eval <<redis.call('del', 'absent') return redis.call('set', 'c', 1)>> 0", "+OK")
	w.both("eval <<redis.call('get', 'a') return redis.call('set', 'c', 1)>> 0", "-OOM")
	w.same("multi", "get a", "exec")
	if reports != 5 {
		t.Errorf("%d refusals were reported, want 5", reports)
	}
}

func TestBusyIsAsInRedis(t *testing.T) {
	b, addr := newBench(t, nil), startRedis(t)
	w := newTwin(t, b, addr)
	skipUnlessRedis70(t, w.real)
	w.real.expect("config set busy-reply-threshold 1", "+OK")
	dial(t, addr).send("eval", "while true do end", "0")
	w.real.await("ping", "BUSY")
	defer w.real.do("script", "kill")
	b.Refuse(Busy, func(*Session) {})

	w.both("get a", "-BUSY")
	w.same("ping", "subscribe channel", "eval <<return 1>> 0", "watch a", "multi", "set a 1", "exec")
}

func TestLoadingSparesPubSub(t *testing.T) {
	b := newBench(t, nil)
	c := b.connect(t)
	b.Refuse(Loading, func(*Session) {})
	c.expect("get a", "-LOADING Redis is loading the dataset in memory")
	c.expect("publish channel news", ":0")
	b.Refuse("", nil)
	c.expect("exists a", ":0")
}
