package redisnode

import (
	"math"
	"slices"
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
	n.replicas = nil
	var blocked []*Session
	for _, w := range n.waiting {
		blocked = append(blocked, w.session)
	}
	for _, p := range n.pops {
		blocked = append(blocked, p.session)
	}
	n.waiting, n.pops = nil, nil
	for _, s := range blocked {
		s.emit(resp.Error(nil, "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"), false)
		s.hangUp()
		s.resume()
	}
}

// A Replica is one that is connected, and the offset that it has acknowledged.
type Replica struct {
	Addr  string
	Acked int64
}

// SetReplicas records the connected replicas. It keeps the slice.
func (n *Node) SetReplicas(replicas []Replica) {
	n.replicas = replicas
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
	for _, r := range n.replicas {
		if r.Acked >= s.lastWrite {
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
