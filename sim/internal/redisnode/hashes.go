package redisnode

import "math"

// hashSet serves HSET and HMSET.
func hashSet(c *call, args []string) {
	if n, key := c.node, args[1]; c.forward(args).Kind != '-' {
		n.record(Change{Key: key, Value: n.engine.readFields(key, n.lookup(key), args[2:])})
	}
}

func hashDelete(c *call, args []string) {
	if reply := c.forward(args); reply.Kind == ':' && !isZero(reply) {
		c.node.record(Change{Key: args[1], Value: c.node.lookup(args[1]).withoutFields(args[2:])})
	}
}

// hashIncrement is HINCRBY. miniredis reads numbers too leniently, and wraps round.
func hashIncrement(c *call, args []string) {
	by, byOK := parseInt(args[3])
	old, oldOK := parseInt(c.node.lookup(args[1]).fieldOr(args[2], "0"))
	switch {
	case !byOK:
		c.fail(errNotInteger)
	case !oldOK:
		c.fail("ERR hash value is not an integer")
	case by > 0 && old > math.MaxInt64-by || by < 0 && old < math.MinInt64-by:
		c.fail("ERR increment or decrement would overflow")
	default:
		hashSet(c, args)
	}
}

// hashValues is HVALS, whose order must be that of HKEYS. miniredis's own sorts the values.
func hashValues(c *call, args []string) {
	if pairs, ok := c.fetch("HGETALL", args[1]); ok {
		c.array(len(pairs) / 2)
		for i := 1; i < len(pairs); i += 2 {
			c.bulk(pairs[i])
		}
	}
}
