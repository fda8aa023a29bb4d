package redisnode

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// A trial gives the same commands to Redis and to two nodes. The standby has its data from the first
// node's Values before each command, as after a restart or a failover, and must answer in the same bytes.
type trial struct {
	twin
	node, standby *bench
	second        *conn // to the standby
	observer      *conn // to Redis, over RESP2
	story         []string
	changes       int
	db            int
	old           bool // Redis is from before 8
}

func (r *trial) failf(format string, args ...any) {
	r.t.Helper()
	r.t.Fatalf("%s\n%s", strings.Join(r.story, "\n"), fmt.Sprintf(format, args...))
}

// refusedThoughValid names what the generator makes that Redis accepts and that stops a run.
var refusedThoughValid = []string{
	"the bytes of a HyperLogLog", "a lexical range over unequal scores", "combining huge or infinite scores", "a score that is no place",
	"COPY to another database",
}

// step runs args, which is the command named or a script that calls it. It returns the node's reply,
// and false if the two servers can no longer be compared.
func (r *trial) step(named, args []string, odd bool) (reply, bool) {
	name, offset := named[0], r.node.Offset()
	r.story = append(r.story, fmt.Sprintf("%q", args))
	r.standby.Load(r.node.Snapshot(), offset)
	r.sim.send(args...)
	r.second.send(args...)
	r.node.timeOut()
	r.standby.timeOut()
	sim, again, real := r.sim.receive(), r.second.receive(), r.real.do(args...)
	if sim.String() != again.String() {
		r.failf("   node: %q\nstandby: %q", sim, again)
	}
	changes := r.observer.changes()
	wrote, realWrote := r.node.Offset() > offset, changes > r.changes
	r.changes = changes
	if refused := r.node.unmodelled; refused != nil {
		r.node.unmodelled = nil
		// Redis overlooks some malformed arguments, for instance when the key is missing.
		malformed := strings.HasPrefix(refused[0], strings.ToUpper(name)+" ") && (real.kind == '-' || odd)
		if wrote || !malformed && !slices.Contains(refusedThoughValid, refused[0]) {
			r.failf("refused: %s; wrote: %v; Redis: %q", refused, wrote, real)
		}
		return sim, !realWrote
	}
	if r.old && (name[0] == 'z' || strings.HasPrefix(name, "bz")) {
		real = real.withShortScores()
	}
	if !equivalent(named, sim, real) {
		r.failf(" node: %q\nRedis: %q", sim, real)
	}
	if wrote != realWrote && !countsOtherwise(named, wrote) {
		r.failf("the node wrote: %v; Redis wrote: %v", wrote, realWrote)
	}
	if name == "spop" && sim.kind != '-' && sim.sorted(1).String() != real.sorted(1).String() {
		r.observer.do(append([]string{"sadd", named[1]}, real.picked()...)...)
		r.observer.expect("srem "+named[1]+" <<"+strings.Join(sim.picked(), ">> <<")+">>", ":"+strconv.Itoa(len(sim.picked())))
	}
	r.compareKeys(Keys(named))
	r.changes = r.observer.changes()
	return sim, true
}

// selectDatabase moves every connection to a database. In any but 0, the key a is stored under an alias.
func (r *trial) selectDatabase(db int) {
	r.db, r.node.config.Homes["a"], r.standby.config.Homes = db, 0, r.node.config.Homes
	for _, c := range []*conn{r.sim, r.second, r.real, r.observer} {
		c.expect("select "+strconv.Itoa(db), "+OK")
	}
}

// countsOtherwise names the two cases in which the node and Redis disagree on what is a write.
func countsOtherwise(args []string, nodeWrote bool) bool {
	if !nodeWrote {
		return args[0] == "pfcount" // Redis caches the result in the key
	}
	if args[0] != "xreadgroup" {
		return false
	}
	// Reading pending entries again raises their delivery counts, which Redis does not replicate.
	_, ids := streamsAndIDs(args)
	return slices.ContainsFunc(ids, func(id string) bool { return id != ">" })
}

// compareKeys checks both what miniredis holds and the Value that replicas get.
func (r *trial) compareKeys(keys []string) {
	inspector := r.node.connect(r.t)
	inspector.do("select", strconv.Itoa(r.db))
	for _, key := range keys {
		v := r.node.Get(r.node.config.Homes.storedAs(r.db, key, false))
		sketch := v != nil && v.Type == "hll"
		sim, real := inspect(inspector, key, sketch), inspect(r.observer, key, sketch)
		if !sameValue(sim, real) || !sameValue(v, real) && (v == nil || v.Type != "stream" && !sketch) {
			r.failf("key %s\n node: %+v\nValue: %+v\nRedis: %+v", key, sim, v, real)
		}
	}
}

func TestGeneratedCommandsMatchRedis(t *testing.T) {
	seedRapid(t)
	addr := startRedis(t, "hz 500") // so that pops time out promptly
	observer := dial(t, addr)
	old, answered, tallies := observer.isOld(), map[string]bool{}, TallyCommands(t)
	lacks := func(name string) bool { return observer.do("command", "info", name).items[0].items == nil }
	missing := map[string]bool{"delex": lacks("delex"), "xackdel": lacks("xackdel")}
	rapid.Check(t, func(t *rapid.T) {
		observer.do("flushall")
		b := newBench(t, nil)
		r := &trial{twin: newTwin(t, b, addr), node: b, standby: newBench(t, nil), observer: observer, changes: observer.changes(), old: old}
		r.second, r.standby.clock = r.standby.connect(t), b.clock
		protocol := rapid.SampledFrom([]string{"2", "3"}).Draw(t, "protocol")
		r.useProtocol(protocol)
		r.second.do("hello", protocol)
		r.selectDatabase(rapid.SampledFrom([]int{0, 3}).Draw(t, "database"))
		g := &generator{t: t, start: b.clock.Unix()}
		theme := rapid.Permutation(sortedKeys(forms)).Draw(t, "themes")[0]
		for _, line := range openings[theme] {
			r.step(words(line), words(line), false)
		}
		for range 30 {
			named := g.command(theme)
			name, args := named[0], named
			if missing[name] || old && differsBeforeRedis8(named) {
				continue
			}
			if old {
				for _, enrol := range enrolments(named) {
					r.step(enrol, enrol, false)
				}
			}
			scriptable := name != "eval" && (!old || !slices.Contains(blockingPops, name))
			if scriptable && g.chance(5) {
				args = append([]string{"eval", "return redis." + rapid.SampledFrom([]string{"call", "pcall"}).Draw(t, "call") + "(unpack(ARGV))", "0"}, args...)
			}
			got, comparable := r.step(named, args, g.odd)
			if !comparable {
				break
			}
			answered[name] = answered[name] || got.kind != '-'
		}
		replica := newBench(t, nil)
		replica.SetPrimary("127.0.0.1:1")
		for _, write := range b.writes {
			replica.Apply(write)
		}
		if !reflect.DeepEqual(replica.Snapshot(), b.Snapshot()) {
			t.Fatalf("the writes do not add up to the primary's state")
		}
	})
	for name, cmd := range commands {
		switch {
		case name != cmd.name || !cmd.touchesData() || missing[name]:
		case !answered[name]:
			t.Errorf("%s is modelled, but no generated case of it was answered", name)
		case tallies[name].InMiniredis == 0 && !slices.Contains(ownDataCommands, name):
			t.Errorf("%s never ran in miniredis", name)
		}
	}
}

// Redis 7.0 lets no script call these.
var blockingPops = strings.Fields("blpop brpop brpoplpush blmove blmpop bzpopmin bzpopmax bzmpop")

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

// enrolments create the consumer that a command names, in each of its streams. Redis 7.0 does so only when it has an entry for it.
func enrolments(args []string) (commands [][]string) {
	switch args[0] {
	case "xclaim", "xautoclaim":
		return [][]string{{"xgroup", "createconsumer", args[1], args[2], args[3]}}
	case "xreadgroup":
		keys, _ := streamsAndIDs(args)
		for _, key := range keys {
			commands = append(commands, []string{"xgroup", "createconsumer", key, args[2], args[3]})
		}
	}
	return commands
}

// picked lists the members in a reply of SPOP.
func (r reply) picked() []string {
	if r.kind == '$' {
		return []string{r.text}
	}
	return r.texts()
}

// changes grows with each command that a real server would replicate.
func (c *conn) changes() int { return c.infoField("persistence", "rdb_changes_since_last_save") }

// inspect reads a key by commands, over RESP2. A stream or a sketch is described in Text.
func inspect(c *conn, key string, sketch bool) *Value {
	v := &Value{Type: c.do("type", key).text}
	switch v.Type {
	case "none":
		return nil
	case "string":
		if sketch {
			v.Text = c.do("pfcount", key, key).text // with two keys it caches nothing
		} else {
			v.Text = c.do("get", key).text
		}
	case "stream":
		v.Text = fmt.Sprint(c.do("xrange", key, "-", "+"), settled("xpending", c.do("xpending", key, "g", "-", "+", "100")))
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
	return !differ(a, b) && a.deadline().Sub(b.deadline()).Abs() <= slackSeconds*time.Second
}
