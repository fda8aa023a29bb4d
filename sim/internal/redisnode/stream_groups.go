package redisnode

import (
	"bytes"
	"slices"
	"strings"

	"github.com/locksim/locksim/sim/internal/resp"
)

// Changes to a stream's groups are replicated, but do not break a WATCH.

// manageGroup is XGROUP.
func manageGroup(c *call, args []string) {
	n, key, verb := c.node, args[2], strings.ToLower(args[1])
	before, removesConsumer := n.lookup(key), false
	if verb == "create" && args[4] == "$" {
		args = slices.Clone(args)
		args[4] = before.top().String()
	}
	if verb == "delconsumer" { // its reply is 0 for an idle consumer and for none
		removesConsumer = !c.addConsumer(key, args[3], args[4])
	}
	reply := c.forward(args)
	if reply.Kind == '-' || isZero(reply) && !removesConsumer {
		return
	}
	if before == nil {
		n.modified(key)
	}
	n.recordStep(args, 2, streamID{})
}

// addConsumer reports whether a group lacked a consumer that it has now. It replies nothing.
func (c *call) addConsumer(key, group, consumer string) bool {
	start := len(c.out)
	reply := c.ask("XGROUP", "CREATECONSUMER", key, group, consumer)
	c.out = c.out[:start]
	return reply.Kind == ':' && !isZero(reply)
}

// enrol makes a consumer known, as Redis does even when there is nothing for it.
func (c *call) enrol(key, group, consumer string) {
	if c.addConsumer(key, group, consumer) {
		c.node.recordStep([]string{"XGROUP", "CREATECONSUMER", key, group, consumer}, 2, streamID{})
	}
}

var groupReadIDs = matcher(`( >| $id)+`)

// readGroup is XREADGROUP.
func readGroup(c *call, args []string) {
	if !c.readable(args, groupReadIDs) {
		return
	}
	n, group, consumer := c.node, args[2], args[3]
	keys, ids := streamsAndIDs(args)
	options := args[:len(args)-2*len(keys)]
	// miniredis would deliver from one stream before it finds that the next has no such group.
	for _, key := range keys {
		if _, ok := c.fetch("XREADGROUP", "GROUP", group, consumer, "STREAMS", key, "18446744073709551615"); !ok {
			return
		}
	}
	for _, key := range keys {
		c.enrol(key, group, consumer)
	}
	if c.forward(args).IsNull() {
		return
	}
	for i, key := range keys {
		n.recordStep(slices.Concat(options, []string{key, ids[i]}), len(options), streamID{})
	}
}

// claim serves XCLAIM and XAUTOCLAIM, which also drop deleted entries from the pending list.
func claim(c *call, args []string) {
	key, group := args[1], args[2]
	c.enrol(key, group, args[3])
	start := len(c.out)
	c.ask("XPENDING", key, group)
	pending := bytes.Clone(c.out[start:])
	c.out = c.out[:start]
	if c.forward(args).Kind == '-' {
		return
	}
	end := len(c.out)
	c.ask("XPENDING", key, group)
	claimed := false
	for token := range resp.Tokens(c.out[start:end]) {
		claimed = claimed || token.Kind == '$' && string(token.Text) != "0-0"
	}
	if claimed || !bytes.Equal(pending, c.out[end:]) {
		c.node.recordStep(args, 1, streamID{})
	}
	c.out = c.out[:end]
}

// listPending is XPENDING. After the clock has jumped back, miniredis would leave out an entry
// delivered in the future, which Redis shows as idle for no time.
func listPending(c *call, args []string) {
	if len(args) == 3 {
		c.forward(args)
		return
	}
	idle, rest := "0", args[3:]
	if strings.EqualFold(rest[0], "idle") {
		idle, rest = rest[1], rest[2:]
	}
	if idle == "0" {
		idle = "-999999999999"
	}
	start := len(c.out)
	c.forward(slices.Concat(args[:3], []string{"IDLE", idle, rest[0], wholeMillisecond(rest[1])}, rest[2:]))
	reply := bytes.Clone(c.out[start:])
	c.out = c.out[:start]
	for token, text := range resp.Tokens(reply) {
		if token.Kind == ':' && token.Text[0] == '-' {
			c.integer(0)
		} else {
			c.out = append(c.out, text...)
		}
	}
}
