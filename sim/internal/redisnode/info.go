package redisnode

import (
	"crypto/sha1"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/locksim/locksim/sim/internal/resp"
)

// version is what HELLO and INFO report: the first with every command that is modelled.
const version = "8.4.0"

// A section is a part of INFO. It has only the fields that the simulation can vouch for.
type section struct {
	title  string
	fields func(c *call) []string
}

var (
	serverSections = []section{
		{"Server", serverInfo}, {"Clients", clientsInfo}, {"Memory", memoryInfo}, {"Persistence", persistenceInfo},
		{"Replication", replicationInfo}, {"Cluster", clusterInfo}, {"Keyspace", keyspaceInfo},
	}
	sentinelSections = []section{{"Server", serverInfo}, {"Sentinel", sentinelInfo}}
)

func info(c *call, args []string) {
	sections := serverSections
	if c.node.isSentinel() {
		sections = sentinelSections
	}
	all, asked := len(args) == 1, map[string]bool{}
	for _, arg := range args[1:] {
		i := slices.IndexFunc(sections, func(s section) bool { return strings.EqualFold(s.title, arg) })
		switch {
		case i >= 0:
			asked[sections[i].title] = true
		case slices.Contains([]string{"default", "all", "everything"}, strings.ToLower(arg)):
			all = true
		default:
			c.unmodelledForm("info", arg)
			return
		}
	}
	var parts []string
	for _, s := range sections {
		if all || asked[s.title] {
			parts = append(parts, strings.Join(append([]string{"# " + s.title}, s.fields(c)...), "\r\n")+"\r\n")
		}
	}
	if text := strings.Join(parts, "\r\n"); c.resp3 && !c.node.isSentinel() {
		c.out = fmt.Appendf(c.out, "=%d\r\ntxt:%s\r\n", len("txt:")+len(text), text)
	} else {
		c.bulk(text)
	}
}

// Restarted begins a new uptime, under a new run id. A lock may go by either to notice that data was lost.
func (n *Node) Restarted() {
	n.started = n.config.Now()
	n.restarts++
}

func (n *Node) mode() string {
	switch {
	case n.isSentinel():
		return "sentinel"
	case n.config.Route != nil:
		return "cluster"
	}
	return "standalone"
}

func serverInfo(c *call) []string {
	n := c.node
	_, port, _ := net.SplitHostPort(n.config.Addr)
	uptime := int64(n.now.Sub(n.started) / time.Second)
	return []string{
		"redis_version:" + version, "redis_mode:" + n.mode(), "arch_bits:64",
		fmt.Sprintf("run_id:%x", sha1.Sum(fmt.Append(nil, n.config.Addr, " ", n.restarts))), "tcp_port:" + port,
		fmt.Sprint("server_time_usec:", n.now.UnixMicro()), fmt.Sprint("uptime_in_seconds:", uptime), fmt.Sprint("uptime_in_days:", uptime/(24*60*60)),
	}
}

func clientsInfo(c *call) []string {
	return []string{fmt.Sprint("connected_clients:", len(c.node.sessions)), fmt.Sprint("blocked_clients:", len(c.node.waiting)+len(c.node.pops))}
}

// memoryInfo gives Redis's defaults. The faults that evict and refuse take no notice of them.
func memoryInfo(*call) []string { return []string{"maxmemory:0", "maxmemory_policy:noeviction"} }

func persistenceInfo(c *call) []string { return []string{bit("loading", c.node.refusal == Loading)} }

func clusterInfo(c *call) []string {
	return []string{bit("cluster_enabled", c.node.config.Route != nil)}
}

func bit(name string, set bool) string {
	if set {
		return name + ":1"
	}
	return name + ":0"
}

func keyspaceInfo(c *call) (fields []string) {
	keys, expiring := map[int]int{}, map[int]int{}
	for stored, e := range c.node.keys {
		db, _ := c.node.config.Homes.identify(stored)
		if keys[db]++; !e.value.ExpiresAt.IsZero() {
			expiring[db]++
		}
	}
	for _, db := range slices.Sorted(maps.Keys(keys)) {
		fields = append(fields, fmt.Sprintf("db%d:keys=%d,expires=%d,avg_ttl=0", db, keys[db], expiring[db]))
	}
	return fields
}

func replicationInfo(c *call) []string {
	n, fields := c.node, []string{"role:master"}
	if n.primary != "" {
		host, port, _ := net.SplitHostPort(n.primary)
		link := "down"
		if n.config.Linked() {
			link = "up"
		}
		fields = []string{"role:slave", "master_host:" + host, "master_port:" + port, "master_link_status:" + link, fmt.Sprint("slave_repl_offset:", n.offset)}
	}
	fields = append(fields, fmt.Sprint("connected_slaves:", len(n.replicas)))
	for i, r := range n.replicas { // noted seeds of Redisson have this stand-in address in their digests
		fields = append(fields, fmt.Sprintf("slave%d:ip=127.0.0.1,port=0,state=online,offset=%d,lag=0", i, r.Acked))
	}
	return append(fields, fmt.Sprint("master_repl_offset:", n.offset))
}

func sentinelInfo(c *call) []string {
	m, names, status := c.node.config.Monitored(), c.node.masterNames(), "ok"
	if m.Primary.Down {
		status = "sdown"
	}
	fields := []string{fmt.Sprint("sentinel_masters:", len(names))}
	for i, name := range names {
		fields = append(fields, fmt.Sprintf("master%d:name=%s,status=%s,address=%s,slaves=%d,sentinels=1", i, name, status, m.Primary.Addr, len(m.Replicas)))
	}
	return fields
}

func role(c *call, _ []string) {
	switch n := c.node; {
	case n.isSentinel():
		c.array(2)
		c.bulk("sentinel")
		c.out = resp.Strings(c.out, c.node.masterNames()...)
	case n.primary == "":
		c.array(3)
		c.bulk("master")
		c.integer(n.offset)
		c.array(len(n.replicas))
		for _, r := range n.replicas {
			host, port, _ := net.SplitHostPort(r.Addr)
			c.out = resp.Strings(c.out, host, port, strconv.FormatInt(r.Acked, 10))
		}
	default:
		host, portText, _ := net.SplitHostPort(n.primary)
		port, _ := parseInt(portText)
		state, offset := "connect", int64(-1)
		if n.config.Linked() {
			state, offset = "connected", n.offset
		}
		c.array(5)
		c.bulk("slave")
		c.bulk(host)
		c.integer(port)
		c.bulk(state)
		c.integer(offset)
	}
}
