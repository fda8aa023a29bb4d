package redisnode

import (
	"math"
	"strings"
	"time"
)

// A timeUnit is one of the four ways in which a command states when a key expires.
type timeUnit struct {
	millis   int64
	absolute bool
}

var (
	inSeconds = timeUnit{1000, false}
	inMillis  = timeUnit{1, false}
	atSecond  = timeUnit{1000, true}
	atMilli   = timeUnit{1, true}
)

// origin is the Unix millisecond from which the unit counts.
func (u timeUnit) origin(n *Node) int64 {
	if u.absolute {
		return 0
	}
	return n.now.UnixMilli()
}

// deadline converts an argument, which must be at least minimum, to Unix milliseconds, or replies with an error.
func (u timeUnit) deadline(c *call, arg string, minimum int64) (int64, bool) {
	amount, ok := parseInt(arg)
	if !ok {
		c.fail(errNotInteger)
		return 0, false
	}
	origin := u.origin(c.node)
	if amount < minimum || amount < math.MinInt64/u.millis || amount > (math.MaxInt64-max(origin, 0))/u.millis {
		c.fail("ERR invalid expire time in '" + c.command.name + "' command")
		return 0, false
	}
	return origin + amount*u.millis, true
}

func (u timeUnit) expire(c *call, args []string) {
	var nx, xx, gt, lt bool
	for _, option := range args[3:] {
		switch strings.ToLower(option) {
		case "nx":
			nx = true
		case "xx":
			xx = true
		case "gt":
			gt = true
		case "lt":
			lt = true
		default:
			c.fail("ERR Unsupported option " + option)
			return
		}
	}
	if nx && (xx || gt || lt) {
		c.fail("ERR NX and XX, GT or LT options at the same time are not compatible")
		return
	}
	if gt && lt {
		c.fail("ERR GT and LT options at the same time are not compatible")
		return
	}
	deadline, ok := u.deadline(c, args[2], math.MinInt64)
	if !ok {
		return
	}
	v := c.node.lookup(args[1])
	var refused bool
	switch {
	case v == nil:
		refused = true
	case v.ExpiresAt.IsZero():
		refused = xx || gt
	default:
		current := v.ExpiresAt.UnixMilli()
		refused = nx || gt && deadline <= current || lt && deadline >= current
	}
	if !refused {
		c.node.expireAt(args[1], v, deadline)
	}
	c.boolean(!refused)
}

// report serves TTL and its relatives.
func (u timeUnit) report(c *call, args []string) {
	switch v := c.node.lookup(args[1]); {
	case v == nil:
		c.integer(-2)
	case v.ExpiresAt.IsZero():
		c.integer(-1)
	default:
		c.integer((v.ExpiresAt.UnixMilli() - u.origin(c.node) + u.millis/2) / u.millis)
	}
}

func persist(c *call, args []string) {
	c.boolean(c.node.persist(args[1], c.node.lookup(args[1])))
}

func (n *Node) persist(key string, v *Value) bool {
	if v == nil || v.ExpiresAt.IsZero() {
		return false
	}
	n.setExpiry(key, v, time.Time{})
	return true
}

// expireAt gives a key a deadline, or deletes it if the deadline is not in the future.
func (n *Node) expireAt(key string, v *Value, deadline int64) {
	if deadline <= n.now.UnixMilli() {
		n.write(Change{Key: key})
		return
	}
	n.setExpiry(key, v, time.UnixMilli(deadline))
}

func (n *Node) setExpiry(key string, v *Value, at time.Time) {
	updated := *v
	updated.ExpiresAt = at
	n.record(Change{Key: key, Value: &updated})
}
