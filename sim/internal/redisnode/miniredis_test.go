package redisnode

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// ownDataCommands name keys and never ask miniredis: those of expiry, and the float counters.
var ownDataCommands = strings.Fields("expire pexpire expireat pexpireat ttl pttl expiretime pexpiretime persist incrbyfloat hincrbyfloat")

// A Tally counts the calls of one command, and those of them that miniredis ran.
type Tally struct{ Calls, InMiniredis int }

// TallyCommands counts, until the test ends, the data commands that every node runs and all that
// scripts call. Whether miniredis ran one is taken from miniredis's own counter.
func TallyCommands(t *testing.T) map[string]Tally {
	tallies := map[string]Tally{}
	for name, cmd := range commands {
		if name != cmd.name {
			continue
		}
		run := cmd.run
		t.Cleanup(func() { cmd.run = run })
		cmd.run = func(c *call, args []string) {
			if inScript := c.node.sandbox != nil && c.node.sandbox.call != nil; !inScript && !cmd.touchesData() {
				run(c, args)
				return
			}
			server := c.node.currentEngine().server
			before := server.TotalCommands()
			run(c, args)
			tally := tallies[name]
			if tally.Calls++; server.TotalCommands() > before {
				tally.InMiniredis++
			}
			tallies[name] = tally
		}
	}
	return tallies
}

// A newer miniredis may bring commands, each of which needs a decision.
func TestEachCommandOfMiniredisRunsOrSaysWhyNot(t *testing.T) {
	b := newBench(t, nil)
	c := b.connect(t)
	registered := reflect.ValueOf(b.currentEngine().server).Elem().FieldByName("cmds").MapKeys()
	if len(registered) < 200 {
		t.Fatalf("found only %d commands in miniredis", len(registered))
	}
	for _, key := range registered {
		if name := key.String(); find(name) == nil {
			if got := c.do(name).text; !strings.HasPrefix(got, unmodelledPrefix+name+" (") {
				t.Errorf("miniredis has %s, which is refused without a reason: %s", name, got)
			}
		}
	}
	for _, r := range refusals {
		for name := range strings.FieldsSeq(r.names) {
			if find(name) != nil || !b.engine.server.IsRegisteredCommand(name) {
				t.Errorf("%s needs no refusal", name)
			}
		}
	}
}

// When miniredis learns to add as Redis does, ours can go.
func TestMiniredisAddsFloatsOtherwiseThanRedis(t *testing.T) {
	b := newBench(t, nil)
	w := newTwin(t, b, startRedis(t))
	for _, line := range []string{"incrbyfloat a 1000.1", "hincrbyfloat h f 1000.1"} {
		args := words(line)
		bare := newBench(t, nil)
		own, _ := decode(bare.currentEngine().dispatch(nil, bare.clock, false, args[0], args[1:]))
		w.send(line)
		if real := w.sameNext(line); own.String() == real {
			t.Errorf("%s: miniredis now answers %s, as Redis does", line, real)
		}
	}
}

func TestPicksRepeatAndReachEveryMember(t *testing.T) {
	start := time.Unix(1000, 0)
	picks := func(line string, at time.Time) (picked []string) {
		b := newBench(t, nil)
		defer b.Release() // the next node gets an engine that has been used
		b.clock = at
		c := b.connect(t)
		for range 40 {
			for _, fill := range []string{"sadd s a b c", "hset h a 1 b 1 c 1", "zadd z 1 a 2 b 3 c"} {
				c.do(words(fill)...)
			}
			picked = append(picked, c.do(words(line)...).text)
		}
		return picked
	}
	for line, members := range map[string]string{
		"randomkey": "h s z", "spop s": "a b c", "srandmember s": "a b c", "hrandfield h": "a b c", "zrandmember z": "a b c",
	} {
		first := picks(line, start)
		if again := picks(line, start); !slices.Equal(first, again) {
			t.Errorf("%s picked %v, and then %v", line, first, again)
		}
		if slices.Equal(first, picks(line, start.Add(time.Microsecond))) {
			t.Errorf("%s picks the same in another run", line)
		}
		if got := slices.Compact(slices.Sorted(slices.Values(first))); !slices.Equal(got, words(members)) {
			t.Errorf("%s picked %v, want all of %s", line, got, members)
		}
	}
}

func TestStreamIDsFollowTheServerClockAndNeverGoBack(t *testing.T) {
	primary := newBench(t, nil)
	primary.clock = time.UnixMilli(5000)
	c := primary.connect(t)
	c.expect("xadd s * f v", "$5000-0")
	c.expect("xadd s * f v", "$5000-1")
	c.expect("xdel s 5000-1", ":1")

	heir := newBench(t, nil)
	heir.clock = time.UnixMilli(4000)
	for _, w := range primary.writes {
		heir.Apply(w)
	}
	c = heir.connect(t)
	c.expect("xadd s * f v", "$5000-2")
	heir.clock = time.UnixMilli(6000)
	c.expect("xadd s * f v", "$6000-0")
	c.expect("xlen s", ":3")
}
