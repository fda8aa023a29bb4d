package redisnode

import "slices"

// combineSets serves SINTER, SUNION and SDIFF, which miniredis answers in map order.
func combineSets(c *call, args []string) {
	if members, ok := c.fetch(c.command.upperName, args[1:]...); ok {
		slices.Sort(members)
		c.set(members)
	}
}
