package redisnode

import (
	"slices"
	"strings"

	"github.com/locksim/locksim/sim/internal/resp"
)

func del(c *call, args []string) {
	removed := 0
	for _, key := range args[1:] {
		if c.node.lookup(key) != nil {
			c.node.write(Change{Key: key})
			removed++
		}
	}
	c.count(removed)
}

func exists(c *call, args []string) {
	found := 0
	for _, key := range args[1:] {
		if c.node.lookup(key) != nil {
			found++
		}
	}
	c.count(found)
}

func typeOf(c *call, args []string) {
	kind := "none"
	if v := c.node.lookup(args[1]); v != nil {
		kind = v.Type
	}
	c.out = resp.Simple(c.out, kind)
}

func rename(c *call, args []string) {
	n, from, to := c.node, args[1], args[2]
	v, onlyIfFree := n.lookup(from), c.command.name == "renamenx"
	if v == nil {
		c.fail("ERR no such key")
		return
	}
	moves := from != to && (!onlyIfFree || n.lookup(to) == nil)
	if moves {
		n.write(Change{Key: from})
		n.write(Change{Key: to, Value: v})
	}
	if onlyIfFree {
		c.boolean(moves)
	} else {
		c.ok()
	}
}

func listKeys(c *call, args []string) {
	c.out = resp.Strings(c.out, slices.DeleteFunc(sortedKeys(c.node.keys), func(key string) bool {
		return c.node.lookup(key) == nil || args[1] != "*" && !matchGlob(args[1], key)
	})...)
}

func countKeys(c *call, _ []string) { c.count(len(c.node.keys)) }

func flush(c *call, args []string) {
	if len(args) > 2 || len(args) == 2 && !isFlushMode(args[1]) {
		c.fail(errSyntax)
		return
	}
	for _, key := range sortedKeys(c.node.keys) {
		c.node.write(Change{Key: key})
	}
	c.ok()
}

func isFlushMode(arg string) bool {
	return strings.EqualFold(arg, "sync") || strings.EqualFold(arg, "async")
}
