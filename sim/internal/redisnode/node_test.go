package redisnode

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// takeWrites describes the writes since the last call, one string for each.
func (b *bench) takeWrites() (described []string) {
	for _, w := range b.writes {
		parts := []string{fmt.Sprint(w.Offset)}
		for _, change := range w.Changes {
			switch {
			case change.Expired:
				parts = append(parts, change.Key+" expired")
			case change.Value == nil:
				parts = append(parts, change.Key+" gone")
			default:
				parts = append(parts, change.Key+"="+change.Value.Text)
			}
		}
		for _, m := range w.Published {
			parts = append(parts, m.Channel+"<-"+m.Payload)
		}
		described = append(described, strings.Join(parts, ", "))
	}
	b.writes = nil
	return described
}

func (b *bench) expectWrites(t *testing.T, want ...string) {
	t.Helper()
	if got := b.takeWrites(); !slices.Equal(got, want) {
		t.Fatalf("writes %q, want %q", got, want)
	}
}

func TestEachAtomicStepIsOneWrite(t *testing.T) {
	b := newBench(t, nil)
	c := b.connect(t)
	for _, line := range []string{
		"eval <<redis.call('mset', 'b', 1, 'a', 1) redis.call('publish', 'c', 'm') redis.call('incr', 'b')>> 0",
		"get a", "setnx a 9", "del none",
		"pexpire a 5000", "pexpire a 5000",
		"multi", "del b", "set c 1", "exec",
		"eval <<redis.call('del', 'c') error('late')>> 0",
	} {
		c.do(words(line)...)
	}
	b.Put([]Change{{Key: "a"}})
	b.expectWrites(t, "1, b=2, a=1, c<-m", "2, a=1", "3, a=1", "4, b gone, c=1", "5, c gone", "6, a gone")
}

func TestWriteIsReportedBeforeItsReply(t *testing.T) {
	var order []string
	var s *Session
	n := New(Config{Now: time.Now, OnWrite: func(_ Write, by *Session) { order = append(order, fmt.Sprint("write ", by == s)) }})
	s = n.Open(func(b []byte, push bool) { order = append(order, fmt.Sprint(string(b[:3]), " ", push)) })
	s.Do(words("set a 1"))
	if want := []string{"write true", "+OK false"}; !slices.Equal(order, want) {
		t.Errorf("got %q, want %q", order, want)
	}
}

func TestExpiryFollowsTheServerClock(t *testing.T) {
	b := newBench(t, nil)
	start := time.Unix(1000, 0)
	b.clock = start.Add(900 * time.Microsecond) // Redis drops the fraction of a millisecond
	c := b.connect(t)
	for _, key := range []string{"b", "a"} {
		c.expect("set "+key+" 1 px 1500", "+OK")
	}
	c.expect("time", "*[$1000 $900]")
	c.expect("ttl a", ":2")
	b.takeWrites()

	b.clock = start.Add(-time.Second)
	c.expect("pttl a", ":2500")

	due, ok := b.NextExpiry()
	if want := start.Add(1501 * time.Millisecond); !ok || !due.Equal(want) {
		t.Fatalf("next expiry %v, %v; want %v", due, ok, want)
	}
	b.clock = due.Add(-time.Nanosecond)
	c.expect("pttl a", ":0")
	b.expectWrites(t)

	b.clock = due
	if b.Get("a") == nil {
		t.Error("Get processed an expiry")
	}
	c.expect("setnx a 2", ":1")
	b.expectWrites(t, "3, a expired, b expired", "4, a=2")
	if _, ok := b.NextExpiry(); ok {
		t.Error("an expiry is still due")
	}
}

func TestReplicaHidesExpiredKeysUntilPromoted(t *testing.T) {
	b := newBench(t, nil)
	b.SetPrimary("127.0.0.1:1")
	b.Load(map[string]*Value{"a": {Type: "list", Items: []string{"x"}, ExpiresAt: b.clock.Add(time.Second)}}, 7)
	c := b.connect(t)
	c.expect("llen a", ":1")
	b.clock = b.clock.Add(2 * time.Second)
	c.expect("llen a", ":0")
	if _, due := b.NextExpiry(); due || b.Get("a") == nil {
		t.Error("a replica expired a key by itself")
	}
	b.SetPrimary("")
	b.ExpireDue()
	b.expectWrites(t, "8, a expired")
}

func TestValuesNeverChange(t *testing.T) {
	b := newBench(t, nil)
	c := b.connect(t)
	run := func(lines ...string) {
		for _, line := range lines {
			c.do(words(line)...)
		}
	}
	run("hset h a 1 b 2", "rpush l a b", "zadd z 1 a", "sadd s a", "set n 1")
	held := b.Snapshot()
	copied := map[string]*Value{}
	for key, v := range held {
		copied[key] = &Value{v.Type, v.Text, slices.Clone(v.Fields), slices.Clone(v.Items), slices.Clone(v.Scores), v.ExpiresAt, v.stream}
	}
	run("hdel h a", "hincrby h b 1", "lset l 0 x", "lrem l 0 b", "zincrby z 1 a", "sadd s 0", "incr n", "expire n 9")
	if !reflect.DeepEqual(held, copied) {
		t.Error("a value changed after it was handed out")
	}
	b.Load(held, 1)
	c.expect("lrange l 0 -1", "*[$a $b]")
}

func TestWaitCoversOnlyItsOwnLastWrite(t *testing.T) {
	b := newBench(t, nil)
	early, late := b.connect(t), b.connect(t)
	early.do("set", "a", "1")
	late.do("set", "a", "2")
	b.SetReplicas([]Replica{{Acked: 1}, {Acked: 0}})
	early.expect("wait 1 0", ":1")
	b.connect(t).expect("wait 2 0", ":2")
	early.expect("eval <<return redis.pcall('wait', 0, 0)>> 0", "-ERR This Redis command is not allowed from script")

	late.send("wait", "2", "100")
	late.send("wait", "3", "100")
	late.send("del", "a")
	b.SetReplicas([]Replica{{Acked: 2}, {Acked: 1}})
	if len(late.unread) > 0 {
		t.Fatalf("WAIT answered early: %q", late.unread)
	}
	b.SetReplicas([]Replica{{Acked: 2}, {Acked: 2}})
	b.timers[0]() // the first WAIT's time-out must not end the second
	if got := string(late.unread); got != ":2\r\n" {
		t.Fatalf("got %q, want the first WAIT's answer alone", got)
	}
	late.session.Close()
	b.timers[1]()
	if len(late.unread) > len(":2\r\n") || b.Get("a") == nil {
		t.Error("a closed session went on")
	}
}

func TestSubscriptionsAreConfirmedInSortedOrder(t *testing.T) {
	c := newBench(t, nil).connect(t)
	c.expect("subscribe b a", "*[$subscribe $a :1]")
	if got := c.receive().String(); got != "*[$subscribe $b :2]" {
		t.Errorf("then came %s", got)
	}
}

func TestPooledPartsCrossBubblesAndCarryNoData(t *testing.T) {
	for range 3 {
		synctest.Test(t, func(t *testing.T) {
			c := newBench(t, nil).connect(t)
			c.expect("eval <<return select(2, pcall(redis.call, 'rpush', 'list', 'x'))>> 0", ":1")
		})
	}
}
