package redisnode

import "slices"

// A HyperLogLog, or sketch, is a string in Redis, and in miniredis a type of its own whose bytes
// cannot be read. So its Value lists what has been added.

// onBytes guards a command that reads strings.
func onBytes(run handler) handler {
	return func(c *call, args []string) {
		if !c.refusesSketches(c.command.keys(args)...) {
			run(c, args)
		}
	}
}

func (c *call) refusesSketches(keys ...string) bool {
	for _, key := range keys {
		if v := c.node.lookup(key); v != nil && v.Type == "hll" {
			c.unmodelled("the bytes of a HyperLogLog")
			return true
		}
	}
	return false
}

// onSketches guards a command whose keys must be sketches. miniredis has one error for every other type.
func onSketches(run handler) handler {
	return func(c *call, args []string) {
		for _, key := range c.command.keys(args) {
			if v := c.node.lookup(key); v != nil && v.Type == "string" {
				break
			} else if v != nil && v.Type != "hll" {
				c.fail(errWrongType)
				return
			}
		}
		run(c, args)
	}
}

// addToSketch is PFADD. After a count, miniredis would take an old item for new.
func addToSketch(c *call, args []string) {
	key, before := args[1], c.node.lookup(args[1])
	fresh := slices.DeleteFunc(slices.Clone(args[2:]), func(item string) bool {
		_, seen := slices.BinarySearch(before.items(), item)
		return seen
	})
	if reply := c.ask("PFADD", append([]string{key}, fresh...)...); reply.Kind != '-' && !isZero(reply) {
		c.node.recordSketch(key, fresh)
	}
}

// countSketches is PFCOUNT. For several keys miniredis would add up their counts.
func countSketches(c *call, args []string) {
	if len(args) == 2 {
		c.forward(args)
		return
	}
	if _, ok := c.fetch("PFMERGE", append([]string{scratchKey}, args[1:]...)...); ok {
		c.ask("PFCOUNT", scratchKey)
		c.node.outdate(scratchKey)
	}
}

func mergeSketches(c *call, args []string) {
	if c.forward(args).Kind == '-' {
		return
	}
	var merged []string
	for _, key := range args[2:] {
		merged = append(merged, c.node.lookup(key).items()...)
	}
	c.node.recordSketch(args[1], merged)
}

func (n *Node) recordSketch(key string, added []string) {
	before := n.lookup(key)
	items := slices.Concat(before.items(), added)
	slices.Sort(items)
	n.record(Change{Key: key, Value: &Value{Type: "hll", Items: slices.Compact(items), ExpiresAt: before.deadline()}})
}
