package redisnode

import (
	"math"
	"slices"
	"strings"
)

// addPlaces is GEOADD, a place at a time: to Redis it is a write even if a later place undoes an earlier one.
func addPlaces(c *call, args []string) {
	start, added := len(c.out), 0
	for place := range slices.Chunk(args[2:], 3) {
		if delegate(c, slices.Concat(args[:2], place)); c.out[start] == '-' {
			return
		}
		if string(c.out[start:]) == ":1\r\n" {
			added++
		}
		c.out = c.out[:start]
	}
	c.count(added)
}

// onPlaces guards a command that reads a sorted set's scores as places.
func onPlaces(run handler) handler {
	return func(c *call, args []string) {
		notPlace := func(score float64) bool { return score < 0 || score >= 1<<52 || score != math.Trunc(score) }
		switch v, ok := c.typed(args[1], "zset"); {
		case !ok:
		case v != nil && slices.ContainsFunc(v.Scores, notPlace):
			c.unmodelled("a score that is no place")
		default:
			run(c, args)
		}
	}
}

// searchPlaces serves GEOSEARCH and the GEORADIUS family.
func searchPlaces(c *call, args []string) {
	if c.node.lookup(args[1]) == nil { // miniredis has null for some of them
		c.array(0)
		return
	}
	// With COUNT, Redis takes the nearest unless told otherwise. The last order given holds.
	options := len(args)
	for !isUnit(args[options-1]) {
		options--
	}
	c.forward(slices.Insert(slices.Clone(args), options, "ASC"))
}

func isUnit(arg string) bool {
	return slices.Contains([]string{"m", "km", "mi", "ft"}, strings.ToLower(arg))
}
