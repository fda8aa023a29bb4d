package redisnode

import (
	"strings"
	"testing"

	"github.com/locksim/locksim/internal/realredis/redistest"
)

func TestClusterMatchesRedis(t *testing.T) {
	ctx, real := t.Context(), redistest.Cluster(t, 1)
	slot := Slot("{t}") // the last primary has it, and it will move to the first
	addrs := []string{real.Primaries[2].Addr, real.Primaries[0].Addr, real.Replicas[2].Addr}
	var (
		routes  [3]Route
		nodes   [3]*bench
		clients [3]twin
	)
	for i, addr := range addrs {
		nodes[i] = newBench(t, func(asked int) Route {
			if asked == slot {
				return routes[i]
			}
			owner := real.Primaries[asked*3/slots].Addr
			return Route{Owner: owner, Mine: owner == addr}
		})
		clients[i] = newTwin(t, nodes[i], addr)
		routes[i] = Route{Owner: addrs[0], Mine: i == 0}
	}
	source, target, replica := clients[0], clients[1], clients[2]
	nodes[2].SetPrimary(addrs[0])

	for _, key := range []string{"", "a", "{t}", "x{t}y{u}", "{}t", "{t", "t}{", "{{t}}", "é\xff"} {
		source.same("cluster keyslot <<" + key + ">>")
	}
	const script = "eval <<return redis.call('exists', KEYS[1])>> "
	probes := []string{
		"get {t}here", "get {t}none", "mget {t}here {t}none", "mget {t}none {t}none", "mget {t}none {t}other", "mget a b", "ping",
		script + "1 {t}here", script + "1 {t}none", script + "2 {t}here {t}none", script + "2 a b",
		"del {t}none", "publish {t}c m", "spublish {t}c m",
	}
	old := source.real.isOld()
	probe := func() {
		t.Helper()
		for _, c := range clients {
			for _, line := range probes {
				c.same(line, "asking", line, line)
				if !old || !strings.HasPrefix(line, "spublish") { // in EXEC, Redis 7.0 routes a shard channel as a key
					c.same("multi", line, "exec", "asking", "multi", line, line, "exec")
				}
			}
		}
	}
	source.same("set {t}here 1")
	source.real.expect("wait 1 0", ":1")
	nodes[2].Load(nodes[0].Snapshot(), 1)
	probe()
	source.same("multi", "get a", "get b", "exec", "exec", "eval <<return redis.call('get', 'a')>> 1 {t}here")
	target.both("get {t}here", "-MOVED")
	target.both("eval <<return redis.call('get', '{t}here')>> 0", "-ERR Script attempted to access a non local key")
	replica.same("readonly", "get {t}here", "set {t}here 2", script+"1 {t}here", "eval <<return redis.call('del', KEYS[1])>> 1 {t}here", "readwrite")

	listener := newTwin(t, nodes[0], addrs[0])
	listener.both("ssubscribe a b", "-CROSSSLOT")
	listener.same("ssubscribe {t}moving")
	target.both("ssubscribe {t}moving", "-MOVED")

	waiter := newTwin(t, nodes[0], addrs[0])
	waiter.block(source, 1, "blpop {t}jobs 0")
	source.same("select 0", "select 1")

	move, err := real.BeginMove(ctx, "{t}")
	check(t, err)
	routes[0].MigratingTo, routes[1].Importing = addrs[1], true
	source.both("get {t}none", "-ASK")
	source.both("mget {t}here {t}none", "-TRYAGAIN")
	source.both("eval <<return redis.call('get', '{t}none')>> 1 {t}here", "-ERR Script attempted")
	probe()

	check(t, move.MigrateKeys(ctx))
	nodes[1].Put([]Change{{Key: "{t}here", Value: nodes[0].Get("{t}here")}})
	nodes[0].Put([]Change{{Key: "{t}here"}})
	probe()

	check(t, move.Finish(ctx))
	replica.real.await("get {t}here", addrs[1])
	for i := range routes {
		routes[i] = Route{Owner: addrs[1], Mine: i == 1}
	}
	nodes[0].DropSlot(slot)
	listener.sameNext("the end of a moved slot's subscription")
	waiter.sameNext("the end of a wait for a moved slot's key")
	target.both("get {t}here", "$1")
	probe()
}
