package redisnode

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"
)

func forBothProtocols(t *testing.T, test func(t *testing.T, b *bench, connect func() twin)) {
	for _, protocol := range []string{"2", "3"} {
		t.Run("RESP"+protocol, func(t *testing.T) {
			addr, b := startRedis(t), newBench(t, nil)
			test(t, b, func() twin {
				w := newTwin(t, b, addr)
				w.useProtocol(protocol)
				return w
			})
			if len(b.unmodelled) > 0 {
				t.Errorf("not modelled: %q", b.unmodelled)
			}
		})
	}
}

func TestConnectionMatchesRedis(t *testing.T) {
	forBothProtocols(t, func(t *testing.T, _ *bench, connect func() twin) {
		w := connect()
		w.same("ping", "PiNg a", "ping a b", "echo a", "select 0", "hello 4", "hello x",
			"client getname", "client setname <<a b>>", "client setname a", "client getname",
			"hello 3 auth a", "hello 3 what", "auth a b c", "client no-evict on", "client no-evict x", "client capa redirect",
			"client maint_notifications on", "asking", "readonly", "cluster keyslot a",
			"wait 0 0", "wait x 0", "wait 0 x", "wait 0 -1", "role", "flushall x", "flushdb async")
		for _, command := range []string{"hello", "time"} {
			sim, real := w.sim.do(command), w.real.do(command)
			if sim.kind != real.kind || len(sim.items) != len(real.items) {
				t.Errorf("%s\n node: %s\nRedis: %s", command, sim, real)
			}
		}
		w.same("quit")
	})
}

func TestCommandTableMatchesRedis(t *testing.T) {
	real := dial(t, startRedis(t))
	old := real.isOld()
	for _, sim := range newBench(t, nil).connect(t).do("command").items {
		name := sim.items[0].text
		want := real.do("command", "info", name).items[0]
		if want.items == nil && (name == "delex" || name == "xackdel" || name == "sentinel") { // of Redis 8.4, 8.2 and Sentinel
			continue
		}
		if name == "xgroup" { // Redis describes its subcommands
			want.items = append(want.items[:2], real.do("command", "info", "xgroup|create").items[0].items[2:]...)
		}
		for _, i := range []int{1, 3, 4, 5} { // the arity and where the keys are
			if sim.items[i].text != want.items[i].text && (!old || !strings.HasSuffix(name, "rank")) {
				t.Errorf("%s\n node: %v\nRedis: %v", name, sim.items, want.items[:6])
			}
		}
		traits := want.items[2].String()
		if commands[name].is(writes) != strings.Contains(traits, "+write") {
			t.Errorf("%s: Redis has the flags %s", name, traits)
		}
	}
}

func TestTransactionsMatchRedis(t *testing.T) {
	forBothProtocols(t, func(t *testing.T, b *bench, connect func() twin) {
		w, other := connect(), connect()
		w.same("exec", "discard", "multi", "exec", "multi", "set a 1", "discard", "get a")
		w.same("multi", "set a 1", "hget a f", "incr a", "wait 1 0", "eval <<return redis.call('get', 'a')>> 0", "hgetall h", "exec")
		w.same("multi", "set a 9", "get", "exec", "get a")
		w.same("multi", "set a 9", "exec x", "exec", "get a")
		w.same("multi", "multi", "watch a", "incr a", "exec")
		for _, interference := range []string{"set a 5", "set a 5", "get a", "pexpire a 100000", "setnx a 1", "del a", "del a", "sadd a x", "sadd a x", "flushall",
			"zadd a 1 x", "zadd a 1 x", "zadd a 2 x 1 x", "zadd a nx 2 x 1 x"} {
			w.same("watch a b")
			other.same(interference)
			w.same("multi", "incr c", "exec")
		}
		w.same("watch a", "set a 1", "unwatch", "multi", "incr c", "exec")

		w.same("set a 1 px 100000", "watch a")
		b.clock = b.clock.Add(101 * time.Second)
		other.real.do("pexpire", "a", "1")
		other.real.await("exists a", ":0")
		w.same("multi", "incr c", "exec")
	})
}

func TestPubSubMatchesRedis(t *testing.T) {
	forBothProtocols(t, func(t *testing.T, _ *bench, connect func() twin) {
		listener, second, w := connect(), connect(), connect()
		listener.same("unsubscribe", "punsubscribe", "sunsubscribe", "unsubscribe none", "subscribe a b")
		listener.sameNext("second confirmation")
		listener.same("subscribe a", "psubscribe a*", "ssubscribe a", "ping", "ping x", "get a", "multi", "discard")
		second.same("subscribe a")
		w.same("pubsub numsub a b c", "pubsub shardnumsub a b", "pubsub numpat", "pubsub channels b*", "pubsub shardchannels")

		w.same("publish a one", "publish none two", "spublish a three", "eval <<return redis.call('publish', 'ab', 4)>> 0")
		for _, what := range []string{"message", "pmessage", "smessage", "pmessage from a script"} {
			listener.sameNext(what)
		}
		second.sameNext("message")

		listener.same("unsubscribe b", "unsubscribe", "punsubscribe", "ping", "sunsubscribe a", "ping", "get a")
		second.sim.session.Close()
		second.real.socket.Close()
		w.real.await("pubsub numsub a", ":0")
		w.same("publish a five", "pubsub channels")
	})
}

func TestGlobsMatchRedis(t *testing.T) {
	w := newTwin(t, newBench(t, nil), startRedis(t))
	for _, key := range []string{"", "a", "ab", "a/b", "aab", "a*", "]", "-", `\`, "lock:{x}:y"} {
		w.same("flushall", "set <<"+key+">> 1")
		for _, pattern := range words(`<<>> * ** ? a* *b a*b *a*b a?b a\* [ab] [^a] [b-a]* [a [ [] []] [a-] [\]] \ a*? lock:{*}:*`) {
			w.same("keys <<" + pattern + ">>")
		}
	}
}

func TestExpiryMatchesRedis(t *testing.T) {
	b := newBench(t, nil)
	w := newTwin(t, b, startRedis(t))
	second := b.clock.Unix() + 100_000
	for _, millis := range []int{0, 499, 500, 999} {
		at := fmt.Sprintf("%d%03d", second, millis)
		w.same("set a 1 pxat "+at, "pexpiretime a", "expiretime a", "pexpireat a "+at+" gt", "pexpireat a "+at+" lt")
	}
	w.same("set a 1 px 1", "rpush b x", "pexpire b 1")
	b.clock = b.clock.Add(2 * time.Millisecond)
	w.real.await("exists a b", ":0")
	w.same("get a", "pttl a", "rpush b y", "pttl b", "set a 2 nx", "pttl a")
	// However long a script runs, a key does not expire in the middle of it.
	w.both("eval <<redis.call('set', 'a', 1, 'px', 1) for i = 1, 2000000 do end return redis.call('exists', 'a')>> 0", ":1")
}

func TestReplicationMatchesRedis(t *testing.T) {
	const write = "eval <<return redis.call('set', 'k', ARGV[1])>> 0 v"
	primaryAddr := startRedis(t, "repl-diskless-sync-delay 0")
	host, port, _ := net.SplitHostPort(primaryAddr)
	replicaAddr := startRedis(t)
	primary, replica := newBench(t, nil), newBench(t, nil)
	p, r := newTwin(t, primary, primaryAddr), newTwin(t, replica, replicaAddr)
	replicate := func() {
		for _, w := range primary.writes[replica.Offset():] {
			replica.Apply(w)
		}
		primary.SetReplicas([]Replica{{replicaAddr, replica.Offset()}})
	}
	refusals := func(w twin, code string) {
		t.Helper()
		w.both("set k v", code)
		w.both(write, code)
		w.same("del none", "get k", "publish c m", "eval <<return redis.call('get', 'k')>> 0", "eval <<return redis.pcall('del', 'k')>> 0",
			"multi", "set k v", "exec", "multi", write, "exec")
	}

	p.same("multi", "set k v")
	admin := dial(t, primaryAddr)
	admin.expect("config set min-replicas-to-write 1", "+OK")
	primary.RefuseWrites(true)
	p.both("exec", "-EXECABORT")
	refusals(p, "-NOREPLICAS")
	admin.expect("config set min-replicas-to-write 0", "+OK")
	primary.RefuseWrites(false)

	// Demotion ends a blocked WAIT, and its connection.
	waiter := newTwin(t, replica, replicaAddr)
	waiter.send("wait 1 0")
	r.real.await("info clients", "blocked_clients:1")
	r.real.expect("replicaof "+host+" "+port, "+OK")
	replica.SetPrimary(primaryAddr)
	waiter.sameNext("a WAIT cut short")
	if _, err := waiter.real.socket.Read(make([]byte, 1)); err == nil || replica.hungUp != 1 {
		t.Errorf("Redis's connection gave %v, and the node hung up %d times", err, replica.hungUp)
	}
	r.real.await("info replication", "master_link_status:up")
	refusals(r, "-READONLY")
	r.both("wait 0 0", "-ERR")

	listener := newTwin(t, replica, replicaAddr)
	listener.same("subscribe c")
	p.same(write, "publish c m")
	p.send("wait 1 0")
	p.send("echo queued")
	replicate()
	p.sameNext("WAIT")
	p.sameNext("the command behind WAIT")
	listener.sameNext("a replicated message")
	r.both("get k", "$v")

	// A replica that applies nothing more counts only for connections whose writes it has.
	r.real.expect("client pause 600000 write", "+OK")
	late := newTwin(t, primary, primaryAddr)
	late.same("set k late")
	late.send("wait 1 20")
	primary.timers[0]()
	if got := late.sameNext("WAIT after its time-out"); got != ":0" {
		t.Errorf("WAIT counted a replica that lacks the write: %s", got)
	}
	if !admin.isOld() { // Redis 7.0 waits for every connection's writes
		p.same("set k again nx")
		p.both("wait 1 20", ":1")
		newTwin(t, primary, primaryAddr).both("wait 1 20", ":1")
	}
	r.real.expect("client unpause", "+OK")
	replicate()
	late.both("wait 1 0", ":1")

	r.real.expect("replicaof no one", "+OK")
	replica.SetPrimary("")
	r.same("get k", write)
}
