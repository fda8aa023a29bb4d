package redisnode

import (
	"slices"
	"strings"

	"github.com/locksim/locksim/sim/internal/resp"
)

func typeOf(c *call, args []string) {
	start := len(c.out)
	if reply := c.forward(args); string(reply.Text) == "hll" {
		c.out = resp.Simple(c.out[:start], redisType("hll"))
	}
}

// redisType is Redis's name for one of miniredis's types.
func redisType(kind string) string {
	if kind == "hll" {
		return "string"
	}
	return kind
}

// rename serves RENAME and RENAMENX. The deadline moves with the key.
func rename(c *call, args []string) {
	n, from, to := c.node, args[1], args[2]
	if reply := c.forward(args); reply.Kind != '-' && !isZero(reply) && from != to {
		v := n.lookup(from)
		n.record(Change{Key: from})
		n.record(Change{Key: to, Value: v})
	}
}

func copyKey(c *call, args []string) {
	n, from, to := c.node, args[1], args[2]
	if c.session.db != 0 && slices.ContainsFunc(args[3:], func(option string) bool { return strings.EqualFold(option, "db") }) {
		c.unmodelled("COPY to another database")
		return
	}
	v := n.lookup(from)
	if v != nil && from != to && slices.ContainsFunc(args[3:], func(option string) bool { return strings.EqualFold(option, "replace") }) {
		n.write(Change{Key: to}) // miniredis would leave a value of another type under the copy
	}
	if reply := c.forward(args); reply.Kind != '-' && !isZero(reply) {
		n.record(Change{Key: to, Value: v})
	}
}

// listKeys is KEYS. miniredis makes a pattern a regular expression, which means something else or panics.
func listKeys(c *call, args []string) {
	c.out = resp.Strings(c.out, slices.DeleteFunc(c.allKeys(), func(key string) bool { return !selects(args[1], key) })...)
}

func (c *call) allKeys() []string {
	stored, _ := c.fetch("KEYS", "*")
	return c.session.selected(stored)
}

// countKeys is DBSIZE. On a replica it includes the expired keys that are hidden.
func countKeys(c *call, _ []string) { c.count(len(c.session.selected(sortedKeys(c.node.keys)))) }

func selects(pattern, name string) bool { return pattern == "*" || matchGlob(pattern, name) }

// scan serves SCAN, HSCAN, SSCAN and ZSCAN, in one page: miniredis's cursors skip members if others are removed.
func scan(c *call, args []string) {
	cursorAt, width := 2, 2
	switch c.command.name {
	case "scan":
		cursorAt, width = 1, 1
	case "sscan":
		width = 1
	}
	options := map[string]string{"match": "*"}
	for option := range slices.Chunk(args[cursorAt+1:], 2) {
		options[strings.ToLower(option[0])] = option[1]
	}
	texts, ok := c.fetch(c.command.upperName, args[1:cursorAt+1]...)
	if !ok {
		return
	}
	items := texts[1:]
	if c.command.name == "scan" {
		items = c.session.selected(items)
	}
	typeOf := func(key string) string {
		return redisType(c.node.lookup(c.node.config.Homes.storedAs(c.session.db, key, false)).Type)
	}
	var page []string
	for item := range slices.Chunk(items, width) {
		kind := options["type"]
		if selects(options["match"], item[0]) && (kind == "" || strings.EqualFold(kind, typeOf(item[0]))) {
			page = append(page, item...)
		}
	}
	c.array(2)
	c.bulk(texts[0])
	c.out = resp.Strings(c.out, page...)
}

func flush(c *call, args []string) {
	if len(args) > 2 || len(args) == 2 && !isFlushMode(args[1]) {
		c.fail(errSyntax)
		return
	}
	c.forward(args[:1]) // miniredis does not know SYNC
	n := c.node
	n.pending.flushed = true
	n.invalidateAll()
	for _, key := range sortedKeys(n.keys) {
		if db, _ := n.config.Homes.identify(key); c.command.name == "flushdb" && db != c.session.db {
			n.outdate(key) // miniredis has dropped it too
			continue
		}
		n.breakWatches(key)
		n.recordUnwatched(Change{Key: key})
	}
}

func isFlushMode(arg string) bool {
	return strings.EqualFold(arg, "sync") || strings.EqualFold(arg, "async")
}
