package redisnode

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/locksim/locksim/sim/internal/resp"
)

// Monitored is what a Sentinel knows of its one primary, which answers to any name.
type Monitored struct {
	Name     string // what it is called until a client has asked for it by a name
	Primary  Member
	Replicas []Member
}

// A Member is a server as a Sentinel sees it.
type Member struct {
	Addr   netip.AddrPort
	Down   bool
	Offset int64
}

var runOnSentinel = strings.Fields(`auth client hello info ping psubscribe punsubscribe quit role sentinel subscribe unsubscribe`)

func (n *Node) isSentinel() bool { return n.config.Monitored != nil }

// misdirected stops the run if a command has gone to the wrong kind of server. Redis's own error
// would leave a run in which no client does anything, and which therefore looks safe.
func (c *call) misdirected(cmd *command) bool {
	switch sentinel := c.node.isSentinel(); {
	case sentinel && !slices.Contains(runOnSentinel, cmd.name):
		c.unmodelled(cmd.upperName + " on a Sentinel (give the client a master name)")
	case !sentinel && cmd.name == "sentinel":
		c.unmodelled("SENTINEL on a server that is no Sentinel (use the sentinel topology, or give the client no master name)")
	default:
		return false
	}
	return true
}

// masterNames returns every name under which the primary is known, sorted.
func (n *Node) masterNames() []string {
	if n.askedNames == nil {
		return []string{n.config.Monitored().Name}
	}
	return n.askedNames
}

// SwitchMessages returns what a session of a Sentinel is to be sent about a failover, if it listens.
func (s *Session) SwitchMessages(old, heir netip.AddrPort) (messages [][]byte) {
	for _, name := range s.node.masterNames() {
		m := Message{Channel: "+switch-master", Payload: fmt.Sprint(name, " ", old.Addr(), " ", old.Port(), " ", heir.Addr(), " ", heir.Port())}
		if s.Listens(m.Channel) {
			messages = append(messages, s.pushed("message", m.Channel, m.Payload))
		}
		for _, pattern := range s.subscriptions[patterned] {
			if m.Matches(pattern) {
				messages = append(messages, s.pushed("pmessage", pattern, m.Channel, m.Payload))
			}
		}
	}
	return messages
}

// askSentinel is SENTINEL.
func askSentinel(c *call, args []string) {
	n, sub, m := c.node, strings.ToLower(args[1]), c.node.config.Monitored()
	if sub == "masters" && len(args) == 2 {
		names := n.masterNames()
		c.array(len(names))
		for _, name := range names {
			c.describePrimary(name, m)
		}
		return
	}
	if len(args) != 3 {
		c.unmodelledForm(args[:2]...)
		return
	}
	if at, found := slices.BinarySearch(n.askedNames, args[2]); !found {
		n.askedNames = slices.Insert(n.askedNames, at, args[2])
	}
	switch sub {
	case "get-master-addr-by-name":
		c.out = resp.Strings(c.out, m.Primary.Addr.Addr().String(), port(m.Primary.Addr))
	case "master":
		c.describePrimary(args[2], m)
	case "replicas", "slaves":
		c.array(len(m.Replicas))
		for _, replica := range m.Replicas {
			link := "ok"
			if replica.Down || m.Primary.Down {
				link = "err"
			}
			c.describeMember(replica.Addr.String(), "slave", replica, "master-link-status", link, "master-host", m.Primary.Addr.Addr().String(),
				"master-port", port(m.Primary.Addr), "slave-priority", "100", "slave-repl-offset", strconv.FormatInt(replica.Offset, 10))
		}
	case "sentinels": // the others: this one stands for all
		c.array(0)
	case "ckquorum":
		c.out = resp.Simple(c.out, "OK 1 usable Sentinels. Quorum and failover authorization can be reached")
	default:
		c.unmodelledForm(args[:2]...)
	}
}

func (c *call) describePrimary(name string, m Monitored) {
	c.describeMember(name, "master", m.Primary, "num-slaves", strconv.Itoa(len(m.Replicas)), "num-other-sentinels", "0", "quorum", "1")
}

func (c *call) describeMember(name, role string, m Member, more ...string) {
	flags := role
	if m.Down {
		flags, more = "s_down,"+role+",disconnected", append(more, "s-down-time", "0")
	}
	fields := append([]string{"name", name, "ip", m.Addr.Addr().String(), "port", port(m.Addr), "flags", flags, "role-reported", role}, more...)
	c.pairs(len(fields) / 2)
	for _, text := range fields {
		c.bulk(text)
	}
}

func port(addr netip.AddrPort) string { return strconv.Itoa(int(addr.Port())) }
