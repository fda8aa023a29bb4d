package redisnode

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/locksim/locksim/internal/realredis"
	"github.com/locksim/locksim/internal/realredis/redistest"
)

// These tests cover what a client asks in order to find its servers. The node gives fewer fields than Redis.

// fields reads a map, or RESP2's flat form of one.
func (r reply) fields() map[string]reply {
	fields := map[string]reply{}
	for pair := range slices.Chunk(r.items, 2) {
		fields[pair[0].text] = pair[1]
	}
	return fields
}

// wantFieldsOf fails unless Redis has every field that the node has, of the same type and, unless it varies, value.
func wantFieldsOf(t tester, sim, real reply, varying ...string) {
	t.Helper()
	if sim.kind != real.kind || len(sim.items) == 0 {
		t.Fatalf(" node: %s\nRedis: %s", sim, real)
	}
	for name, got := range sim.fields() {
		if want := real.fields()[name]; got.kind != want.kind || got.String() != want.String() && !slices.Contains(varying, name) {
			t.Fatalf("%s\n node: %s\nRedis: %s", name, got, want)
		}
	}
}

// sameInfo compares INFO as wantFieldsOf does, with each field named after its section.
func (w twin) sameInfo(line string, varying ...string) {
	w.t.Helper()
	asMap := func(c *conn) reply {
		r, section := c.do(words(line)...), ""
		for text := range strings.SplitSeq(strings.TrimPrefix(r.text, "txt:"), "\r\n") {
			if name, value, ok := strings.Cut(text, ":"); ok {
				r.items = append(r.items, reply{text: section + name}, reply{kind: '$', text: value})
			} else {
				section = strings.TrimPrefix(text, "# ") + "."
			}
		}
		r.text = ""
		return r
	}
	wantFieldsOf(w.t, asMap(w.sim), asMap(w.real), append(varying,
		"Server.redis_version", "Server.run_id", "Server.server_time_usec", "Server.uptime_in_seconds", "Server.uptime_in_days")...)
}

func TestInfoAndRoleMatchRedis(t *testing.T) {
	real := redistest.Replicated(t, 1)
	primaryAddr, replicaAddr := real.Nodes[0].Addr, real.Nodes[1].Addr
	primary, replica := newBench(t, nil), newBench(t, nil)
	primary.config.Addr, replica.config.Addr = primaryAddr, replicaAddr
	primary.SetReplicas([]Replica{{Addr: replicaAddr}})
	replica.SetPrimary(primaryAddr)
	p, r := newTwin(t, primary, primaryAddr), newTwin(t, replica, replicaAddr)
	p.same("set a 1", "set b 1 ex 1000")
	offsets := []string{"Replication.master_repl_offset", "Replication.slave_repl_offset", "Replication.slave0"}
	for _, protocol := range []string{"2", "3"} {
		p.useProtocol(protocol)
		for _, line := range []string{"info", "info everything", "info SERVER", "info keyspace memory", "info replication"} {
			p.sameInfo(line, append(offsets, "Clients.connected_clients", "Keyspace.db0")...)
		}
		r.sameInfo("info replication", offsets...)
	}
	for _, c := range []*conn{p.sim, p.real} {
		c.await("info keyspace", "db0:keys=2,expires=1,")
		c.await("info replication", ",state=online,offset=")
		c.await("role", " *[*[$127.0.0.1 $"+real.Nodes[1].Port()+" $")
	}
	for _, c := range []*conn{r.sim, r.real} {
		c.await("role", "*[$slave $127.0.0.1 :"+real.Nodes[0].Port()+" $connected :")
	}

	real.Nodes[0].Stop()
	replica.config.Linked = func() bool { return false }
	for _, c := range []*conn{r.sim, r.real} {
		c.await("role", "$connect :-1]")
	}
	r.sameInfo("info replication", offsets...)
}

func TestRestartShowsInInfo(t *testing.T) {
	b := newBench(t, nil)
	c := b.connect(t)
	runID := func() string {
		_, rest, _ := strings.Cut(c.do("info", "server").text, "run_id:")
		return rest[:40]
	}
	before := runID()
	b.Restarted()
	b.clock = b.clock.Add(3 * time.Second)
	if uptime := c.infoField("server", "uptime_in_seconds"); uptime != 3 || runID() == before {
		t.Errorf("3 s after a restart the uptime is %d, and the run id went from %s to %s", uptime, before, runID())
	}
}

func TestSentinelMatchesRedis(t *testing.T) {
	const name = realredis.MasterName
	real := redistest.Sentinel(t, 1, 300*time.Millisecond)
	old, heir := netip.MustParseAddrPort(real.Nodes[0].Addr), netip.MustParseAddrPort(real.Nodes[1].Addr)
	known := Monitored{Name: "unused", Primary: Member{Addr: old}, Replicas: []Member{{Addr: heir}}}
	b := newBench(t, nil)
	b.config.Addr, b.config.Monitored = real.Sentinels[0].Addr, func() Monitored { return known }

	var listeners []twin
	for _, protocol := range []string{"2", "3"} {
		w := newTwin(t, b, b.config.Addr)
		wantFieldsOf(t, w.sim.do("hello", protocol), w.real.do("hello", protocol), "version", "id", "modules")
		w.same("ping", "client setname a", "client tracking on optin", "sentinel get-master-addr-by-name "+name, "SENTINEL SENTINELS "+name,
			"sentinel ckquorum "+name, "role", "unsubscribe +sdown")
		w.sameInfo("info")
		w.send("sentinel master " + name)
		wantFieldsOf(t, w.sim.receive(), w.real.receive(), "flags") // a busy machine may seem down
		for _, line := range []string{"sentinel masters", "sentinel replicas " + name, "sentinel slaves " + name} {
			w.send(line)
			wantFieldsOf(t, w.sim.receive().items[0], w.real.receive().items[0], "slave-repl-offset")
		}
		w.same("subscribe +switch-master", "psubscribe +sw*", "ping")
		listeners = append(listeners, w)
	}

	real.Nodes[0].Stop()
	for _, w := range listeners {
		w.sim.unread = slices.Concat(w.sim.session.SwitchMessages(old, heir)...)
		w.sameNext("the switch")
		w.sameNext("the switch, by a pattern")
	}
	known.Primary, known.Replicas = Member{Addr: heir}, []Member{{Addr: old, Down: true}}
	w := listeners[1]
	w.same("sentinel get-master-addr-by-name " + name)
	for _, c := range []*conn{w.sim, w.real} {
		c.await("sentinel replicas "+name, "$flags $s_down,slave,disconnected")
		c.await("sentinel replicas "+name, "$s-down-time")
	}
}

func TestMisdirectedCommandsStopTheRun(t *testing.T) {
	server, sentinel := newBench(t, nil), newBench(t, nil)
	sentinel.config.Monitored = func() Monitored { return Monitored{} }
	for line, b := range map[string]*bench{"sentinel masters": server, "set k v": sentinel} {
		if got := b.connect(t).do(words(line)...); got.kind != '-' || len(b.unmodelled) != 1 || !strings.Contains(b.unmodelled[0], "master name") {
			t.Errorf("%s gave %s, and reported %q", line, got, b.unmodelled)
		}
	}
}

func TestClusterMapMatchesRedis(t *testing.T) {
	real := redistest.OneShard(t, 1)
	servers := []netip.AddrPort{netip.MustParseAddrPort(real.Primaries[0].Addr), netip.MustParseAddrPort(real.Replicas[0].Addr)}
	b := newBench(t, func(int) Route { return Route{Owner: servers[0].String(), Mine: true} })
	b.config.Slots = func(*Session) []SlotRange { return []SlotRange{{0, slots - 1, servers}} }
	w := newTwin(t, b, servers[0].String())
	w.real.await("cluster slots", ":"+real.Replicas[0].Port())
	for _, protocol := range []string{"2", "3"} {
		wantFieldsOf(t, w.sim.do("hello", protocol), w.real.do("hello", protocol), "version", "id", "modules")
		w.sameInfo("info cluster")

		sim, want := w.sim.do("cluster", "slots"), w.real.do("cluster", "slots")
		for i := range servers {
			sim.items[0].items[2+i].items[2] = want.items[0].items[2+i].items[2] // the id
		}
		if sim.String() != want.String() {
			t.Errorf("CLUSTER SLOTS\n node: %s\nRedis: %s", sim, want)
		}

		sim, want = w.sim.do("cluster", "shards").items[0], w.real.do("cluster", "shards").items[0]
		wantFieldsOf(t, sim, want, "nodes")
		for _, node := range sim.fields()["nodes"].items {
			nodes := want.fields()["nodes"].items
			i := slices.IndexFunc(nodes, func(r reply) bool { return r.fields()["port"].text == node.fields()["port"].text })
			wantFieldsOf(t, node, nodes[i], "id", "replication-offset")
		}
	}
}
