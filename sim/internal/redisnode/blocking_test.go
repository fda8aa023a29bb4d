package redisnode

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/locksim/locksim/sim/internal/resp"
)

// block sends commands, of which the first blocks, and returns once both servers have that many blocked clients.
func (w twin) block(observer twin, blocked int, lines ...string) {
	w.t.Helper()
	var pipeline []byte
	for _, line := range lines {
		w.sim.send(words(line)...)
		pipeline = append(pipeline, resp.Strings(nil, words(line)...)...)
	}
	_, err := w.real.socket.Write(pipeline)
	check(w.t, err)
	observer.awaitBlocked(blocked)
}

func (w twin) awaitBlocked(count int) {
	w.t.Helper()
	for _, c := range []*conn{w.real, w.sim} {
		c.await("info clients", fmt.Sprintf("blocked_clients:%d\r", count))
	}
}

// timeOut lets every time-out that has been set run out.
func (b *bench) timeOut() {
	timers := b.timers
	b.timers = nil
	for _, f := range timers {
		f()
	}
}

func TestWaitersAreServedAsInRedis(t *testing.T) {
	forBothProtocols(t, func(_ *testing.T, _ *bench, connect func() twin) {
		w, waiters := connect(), []twin{connect(), connect(), connect()}
		for _, c := range []struct {
			waits []string
			fill  string
		}{
			{[]string{"blpop a 0", "brpop b a 0", "blmpop 0 1 a left count 2"}, "rpush a 1 2 3 4 5"},
			{[]string{"bzpopmax a 0", "bzpopmin b a 0", "bzmpop 0 1 a min"}, "zadd a 1 x 2.5 y 3 z"},
			{[]string{"blpop c 0", "blmove b c left right 0", "brpoplpush a b 0"}, "lpush a 1"},
			{[]string{"blpop a 0", "blpop a 0", "blpop b 0"}, "eval <<redis.call('rpush', 'b', 1) redis.call('rpush', 'a', 2, 3, 4) return redis.call('lpop', 'a')>> 0"},
			{[]string{"brpoplpush a text 0", "blpop a 0"}, "rpush a 1"},
			{[]string{"blpop a 0"}, "rename list a"},
		} {
			w.same("flushall", "set text 1", "rpush list 1")
			for i, line := range c.waits {
				waiters[i].block(w, i+1, line)
			}
			w.same(c.fill)
			for i, line := range c.waits {
				waiters[i].sameNext(line)
			}
			w.same("exists a", "exists b", "exists c")
		}
	})
}

func TestAWaiterStaysAsInRedis(t *testing.T) {
	forBothProtocols(t, func(_ *testing.T, _ *bench, connect func() twin) {
		w, gone, first, second := connect(), connect(), connect(), connect()
		gone.block(w, 1, "blpop a 0")
		first.block(w, 2, "blpop a 0", "lpop a")
		second.block(w, 3, "blpop a 0")
		gone.sim.session.Close()
		gone.real.socket.Close()
		w.same("set a 1", "del a", "zadd a 1 x", "flushall", "multi", "rpush a 1", "del a", "exec", "select 1", "rpush a 1", "select 0")
		w.awaitBlocked(2)
		w.same("rpush a 1 2")
		first.sameNext("the first waiter")
		first.sameNext("its next command, which overtakes nobody")
		second.sameNext("the second waiter")

		first.same("select 1")
		first.both("blpop a 0", "*[$a $1]")
		first.block(w, 1, "blpop a 0")
		w.same("rpush a 0", "select 1", "rpush a 2")
		first.sameNext("a waiter in another database")
	})
}

func TestPopsGiveUpAsInRedis(t *testing.T) {
	forBothProtocols(t, func(_ *testing.T, b *bench, connect func() twin) {
		w, other := connect(), connect()
		for _, line := range []string{"blpop a b 0.01", "bzpopmin a 0.01", "blmove a b left left 0.01", "brpoplpush a b 1e-2", "blmpop .01 1 a left"} {
			w.send(line)
			b.timeOut()
			w.sameNext(line)
			w.same("multi", line, "exec")
		}
		w.same("blpop a -1", "blpop a x", "blpop a <<>>", "blpop a nan", "blmove a b up left x")

		w.block(other, 1, "blpop a 0")
		other.real.expect("replicaof 127.0.0.1 "+fmt.Sprint(other.real.infoField("server", "tcp_port")), "+OK")
		b.SetPrimary("127.0.0.1:1")
		w.sameNext("the end of a wait on a demoted server")
	})
}

func TestAPopTimesOutOnlyOnce(t *testing.T) {
	b := newBench(t, nil)
	var limits []time.Duration
	after := b.config.After
	b.config.After = func(d time.Duration, f func()) { limits = append(limits, d); after(d, f) }
	waiter, c := b.connect(t), b.connect(t)
	waiter.send("blpop", "a", "1.1")
	waiter.send("blpop", "a", "0")
	c.expect("rpush a 1", ":1")
	b.timeOut()
	if got := waiter.receive().String(); got != "*[$a $1]" || len(waiter.unread) > 0 {
		t.Errorf("got %s and then %q, want the first pop's answer alone", got, waiter.unread)
	}
	if !slices.Equal(limits, []time.Duration{1100 * time.Millisecond}) {
		t.Errorf("the time-outs were %v, want only 1.1s", limits)
	}
	if len(b.writes) != 2 || b.writes[1].Changes[0] != (Change{Key: "a"}) {
		t.Errorf("replicas get %+v, want the push and then the pop", b.writes)
	}
}
