package redisnode

import (
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/locksim/locksim/sim/internal/resp"
)

// A wait is a blocked WAIT.
type wait struct {
	session  *Session
	replicas int64
}

// SetPrimary makes the node a replica of addr, or a primary if addr is empty.
func (n *Node) SetPrimary(addr string) {
	n.primary = addr
	if addr == "" {
		return
	}
	n.acked = nil
	for len(n.waiting) > 0 {
		s := n.waiting[0].session
		n.waiting = n.waiting[1:]
		s.emit(resp.Error(nil, "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"), false)
		s.hangUp()
		s.resume()
	}
}

// SetReplicas records the offset that each connected replica has acknowledged.
func (n *Node) SetReplicas(acked []int64) {
	n.acked = append(n.acked[:0], acked...)
	for {
		i := slices.IndexFunc(n.waiting, func(w *wait) bool { return n.acknowledgements(w.session) >= w.replicas })
		if i < 0 {
			return
		}
		n.finishWait(n.waiting[i])
	}
}

// RefuseWrites says whether min-replicas-to-write is unmet.
func (n *Node) RefuseWrites(refuse bool) { n.refuseWrites = refuse }

// writeRefusal is the error that a write would get now, if any.
func (n *Node) writeRefusal() string {
	switch {
	case n.primary != "":
		return "READONLY You can't write against a read only replica."
	case n.refuseWrites:
		return "NOREPLICAS Not enough good replicas to write."
	}
	return ""
}

// acknowledgements counts the replicas that have the session's own last write. A session that
// never wrote counts every connected replica, however far behind.
func (n *Node) acknowledgements(s *Session) (count int64) {
	for _, offset := range n.acked {
		if offset >= s.lastWrite {
			count++
		}
	}
	return count
}

func waitForReplicas(c *call, args []string) {
	n, s := c.node, c.session
	replicas, replicasOK := parseInt(args[1])
	millis, millisOK := parseInt(args[2])
	switch count := n.acknowledgements(s); {
	case n.primary != "":
		c.fail("ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 if a replica " +
			"is configured to be writable (which is not the default) writes to replicas are just local and are not propagated.")
	case !replicasOK:
		c.fail(errNotInteger)
	case !millisOK:
		c.fail("ERR timeout is not an integer or out of range")
	case millis < 0:
		c.fail("ERR timeout is negative")
	case count >= replicas || c.inExec:
		c.integer(count)
	default:
		w := &wait{s, replicas}
		s.blocked = true
		n.waiting = append(n.waiting, w)
		if millis > 0 && millis < math.MaxInt64/int64(time.Millisecond) {
			n.config.After(time.Duration(millis)*time.Millisecond, func() { n.finishWait(w) })
		}
	}
}

// finishWait answers a WAIT, unless it has ended already.
func (n *Node) finishWait(w *wait) {
	i := slices.Index(n.waiting, w)
	if i < 0 {
		return
	}
	n.waiting = slices.Delete(n.waiting, i, i+1)
	w.session.emit(resp.Int(nil, n.acknowledgements(w.session)), false)
	w.session.resume()
}

// A node does not know its replicas' addresses, so ROLE and INFO give one that nobody can dial.
const replicaHost, replicaPort = "127.0.0.1", "0"

func role(c *call, _ []string) {
	n := c.node
	if n.primary == "" {
		c.array(3)
		c.bulk("master")
		c.integer(n.offset)
		c.array(len(n.acked))
		for _, offset := range n.acked {
			c.out = resp.Strings(c.out, replicaHost, replicaPort, strconv.FormatInt(offset, 10))
		}
		return
	}
	host, portText, _ := net.SplitHostPort(n.primary)
	port, _ := parseInt(portText)
	c.array(5)
	c.bulk("slave")
	c.bulk(host)
	c.integer(port)
	c.bulk("connected")
	c.integer(n.offset)
}

func info(c *call, args []string) {
	if len(args) != 2 || !strings.EqualFold(args[1], "replication") {
		c.unmodelledForm(args...)
		return
	}
	n, text := c.node, "# Replication\r\n"
	if n.primary == "" {
		text += "role:master\r\n"
	} else {
		host, port, _ := net.SplitHostPort(n.primary)
		text += fmt.Sprintf("role:slave\r\nmaster_host:%s\r\nmaster_port:%s\r\nslave_repl_offset:%d\r\n", host, port, n.offset)
	}
	text += fmt.Sprintf("connected_slaves:%d\r\n", len(n.acked))
	for i, offset := range n.acked {
		text += fmt.Sprintf("slave%d:ip=%s,port=%s,state=online,offset=%d,lag=0\r\n", i, replicaHost, replicaPort, offset)
	}
	text += fmt.Sprintf("master_repl_offset:%d\r\n", n.offset)
	if c.resp3 {
		c.out = fmt.Appendf(c.out, "=%d\r\ntxt:%s\r\n", len("txt:")+len(text), text)
	} else {
		c.bulk(text)
	}
}
