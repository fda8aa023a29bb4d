package redisnode

import (
	"net"
	"slices"
	"strings"
	"testing"
	"time"
)

// unasked returns all that a connection has been sent and has not read.
func (c *conn) unasked() (values []string) {
	c.t.Helper()
	// Redis sends what BCAST has gathered only after a round of commands.
	for range 2 {
		c.send("ping", "end")
		for r := c.receive(); r.text != "end" && !slices.Equal(r.texts(), []string{"pong", "end"}); r = c.receive() {
			values = append(values, r.String())
		}
	}
	return values
}

// told fails unless both servers have sent just these values since the last one that was read.
func (w twin) told(want ...string) {
	w.t.Helper()
	if sim, real := w.sim.unasked(), w.real.unasked(); !slices.Equal(sim, want) || !slices.Equal(real, want) {
		w.t.Fatalf("\n node: %q\nRedis: %q\n want: %q", sim, real, want)
	}
}

func invalid(keys ...string) string { return ">[$invalidate *[$" + strings.Join(keys, " $") + "]]" }

const allInvalid = ">[$invalidate _]"

// trackingTwins returns a RESP3 connection that tracks with some options, and one that does not.
func trackingTwins(t *testing.T, options string) (b *bench, reader, writer twin) {
	addr := startRedis(t)
	b = newBench(t, nil)
	reader, writer = newTwin(t, b, addr), newTwin(t, b, addr)
	reader.useProtocol("3")
	reader.both("client tracking on "+options, "+OK")
	return b, reader, writer
}

func TestTrackingOptionsMatchRedis(t *testing.T) {
	forBothProtocols(t, func(_ *testing.T, _ *bench, connect func() twin) {
		w := connect()
		settings := []string{
			"off", "on", "maybe", "on optin", "on optout noloop", "on optin optout", "on bcast", "on bcast optin", "on prefix a", "on bcast prefix",
			"on bcast prefix a prefix b", "on bcast prefix c prefix cd", "on bcast prefix ab", "on redirect x", "on redirect 99999", "off what",
		}
		for _, first := range settings {
			for _, second := range settings {
				w.same("client tracking off", "client tracking "+first, "client tracking "+second, "client caching yes", "client caching no", "client caching x")
			}
		}
	})
}

func TestInvalidationsMatchRedis(t *testing.T) {
	b, reader, writer := trackingTwins(t, "")
	reader.same("get a", "mget b c", "pttl d", "hget h f", "set unread 1", "watch w", "unwatch")
	writer.same("set a 1", "set a 2", "del b", "mset d 1 c 1", "hset h f 1", "set unread 2", "set w 1")
	reader.told(invalid("a"), invalid("d"), invalid("c"), invalid("h"))

	reader.same("get a", "get h")
	writer.same("setnx a 3", "get a")
	reader.told()
	writer.same("pexpire a 100000", "del h")
	reader.told(invalid("a"), invalid("h"))

	reader.same("xlen s")
	writer.same("xadd s 1-1 f v")
	reader.told(invalid("s"))

	// Its own write is told after the reply, and never inside that of a transaction or a script.
	reader.same("get a", "set a 4")
	reader.told(invalid("a"))
	reader.same("multi", "get a", "incr a", "get c", "exec")
	reader.told(invalid("a"))
	const readAndWrite = "eval <<redis.call('get', KEYS[1]) redis.call('incr', KEYS[1]) return redis.call('get', KEYS[1])>> 1 a"
	reader.same(readAndWrite)
	reader.told(invalid("a"))
	writer.same("del c a")
	reader.told(invalid("c"), invalid("a"))

	if !writer.real.isOld() { // Redis 7.0 tracks the keys that a script declares
		reader.same("eval <<return redis.call('get', 'read')>> 1 declared", "eval_ro <<return 1>> 1 declared")
		writer.same("mset declared 1 read 1")
		reader.told(invalid("read"))
	}

	reader.same("multi", "set brief 1 px 20", "get brief", "exec")
	b.clock = b.clock.Add(time.Second)
	b.ExpireDue()
	if got := reader.sameNext("an expiry that nobody touched"); got != invalid("brief") {
		t.Errorf("got %s", got)
	}

	reader.same("get a", "get read")
	writer.same("flushall", "set a 1")
	reader.told(allInvalid)
	reader.same("get a", "client tracking off")
	writer.same("set a 2", "flushall")
	reader.told()
}

func TestOptingInAndOutMatchesRedis(t *testing.T) {
	for options, answer := range map[string]string{"optin": "yes", "optout": "no"} {
		_, reader, writer := trackingTwins(t, options)
		caching := "client caching " + answer
		reader.same("get a", caching, "get b", "get c", caching, "multi", "pttl d", "get e", "exec", "get f", caching, "client getname",
			"eval <<return redis.call('get', KEYS[1])>> 1 g")
		writer.same("mset a 1 b 1 c 1 d 1 e 1 f 1 g 1")
		if options == "optin" {
			reader.told(invalid("b"), invalid("d"), invalid("e"), invalid("g"))
		} else {
			reader.told(invalid("a"), invalid("c"), invalid("f"))
		}
	}
}

func TestNoLoopMatchesRedis(t *testing.T) {
	_, reader, writer := trackingTwins(t, "optout noloop")
	reader.same("get a", "set a 1", "eval <<redis.call('set', KEYS[1], 1) return redis.call('get', KEYS[1])>> 1 b")
	writer.same("set a 2", "set b 2")
	reader.told(invalid("b")) // its own write of a ended the tracking of a
	reader.send("flushall")
	for _, c := range []*conn{reader.sim, reader.real} { // versions of Redis differ in the order
		if got := slices.Sorted(slices.Values(c.unasked())); !slices.Equal(got, []string{"+OK", allInvalid}) {
			t.Errorf("its own flush gave %q", got)
		}
	}
}

func TestBroadcastsMatchRedis(t *testing.T) {
	_, reader, writer := trackingTwins(t, "bcast prefix a: prefix b: noloop")
	writer.same("mset a:2 1 c:1 1 a:1 1 b:1 1")
	reader.told(invalid("a:1", "a:2"), invalid("b:1"))
	reader.same("get c:1", "set a:1 2")
	writer.same("set c:1 2", "multi", "incr a:2", "incr a:2", "exec")
	reader.told(invalid("a:2"))
	writer.same("flushall")
	reader.told(allInvalid)
	reader.same("client tracking off", "client tracking on bcast", "set any 1")
	reader.told(invalid("any"))
}

func TestRedirectedInvalidationsMatchRedis(t *testing.T) {
	forBothProtocols(t, func(_ *testing.T, _ *bench, connect func() twin) {
		reader, listener, writer := connect(), connect(), connect()
		reader.sim.expect("client tracking on redirect "+listener.sim.do("client", "id").text, "+OK")
		id := listener.real.do("client", "id").text
		reader.real.expect("client tracking on redirect "+id, "+OK")
		listener.same("subscribe __redis__:invalidate")
		reader.same("get a", "get b")
		writer.same("set a 1")
		listener.sameNext("an invalidation")
		writer.same("flushall")
		listener.sameNext("the invalidation of all")
		listener.told()
		reader.told()

		reader.same("get a")
		listener.sim.session.Close()
		writer.real.expect("client kill id "+id, ":1")
		writer.same("set a 1")
		if !reader.sim.session.resp3 {
			reader.told()
			return
		}
		for _, c := range []*conn{reader.sim, reader.real} {
			if got := c.receive().String(); !strings.HasPrefix(got, ">[$tracking-redir-broken :") {
				reader.t.Fatalf("got %s", got)
			}
		}
	})
}

func TestInvalidationsOnAReplicaMatchRedis(t *testing.T) {
	primary, primaryAddr := newBench(t, nil), startRedis(t, "repl-diskless-sync-delay 0")
	writer := newTwin(t, primary, primaryAddr)
	replica, reader, admin := trackingTwins(t, "")
	host, port, _ := net.SplitHostPort(primaryAddr)
	admin.real.expect("replicaof "+host+" "+port, "+OK")
	admin.real.await("info replication", "master_link_status:up")
	replica.SetPrimary(primaryAddr)
	replica.Load(primary.Snapshot(), primary.Offset())
	reader.told(allInvalid)

	for _, step := range [][2]string{{"mset a 1 b 1", invalid("a")}, {"flushall", allInvalid}, {"flushall", allInvalid}} {
		line, want := step[0], step[1]
		reader.same("get a")
		writer.same(line)
		writer.real.expect("wait 1 0", ":1")
		replica.Apply(primary.writes[replica.Offset()])
		reader.told(want)
	}
}
