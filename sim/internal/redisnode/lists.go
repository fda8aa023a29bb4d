package redisnode

import (
	"math"
	"slices"
	"strings"
)

// atListIndex serves LINDEX and LSET, which look at the key before the index.
func atListIndex(c *call, args []string) {
	if _, ok := parseInt(args[2]); !ok {
		if list := c.node.lookup(args[1]); list != nil && list.Type == "list" {
			c.fail(errNotInteger)
			return
		}
		args = slices.Clone(args)
		args[2] = "0"
	}
	delegate(c, args)
}

// pop serves LPOP, RPOP, ZPOPMIN and ZPOPMAX.
func pop(c *call, args []string) {
	sortedSet := c.command.name[0] == 'z'
	count, ok := parseInt(args[len(args)-1])
	switch {
	case len(args) > 3 && sortedSet:
		c.fail(errSyntax)
	case len(args) > 3:
		c.fail(errArity(c.command.name))
	case len(args) == 3 && (!ok || count < 0):
		c.fail("ERR value is out of range, must be positive")
	default:
		start := len(c.out)
		delegate(c, args)
		if sortedSet && len(args) == 3 {
			c.nestPairs(start)
		}
	}
}

func listPosition(c *call, args []string) {
	for option := range slices.Chunk(args[3:], 2) {
		name := strings.ToUpper(option[0])
		n, ok := parseInt(option[len(option)-1])
		switch {
		case len(option) < 2 || name != "RANK" && name != "COUNT" && name != "MAXLEN":
			c.fail(errSyntax)
		case name != "RANK" && (!ok || n < 0):
			c.fail("ERR " + name + " can't be negative")
		case !ok:
			c.fail(errNotInteger)
		case name == "RANK" && n == 0:
			c.fail("ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... " +
				"or use negative to start from the end of the list")
		case name == "COUNT" && n > math.MaxUint16: // miniredis makes room for that many
			c.unmodelledArguments(args)
		default:
			continue
		}
		return
	}
	delegate(c, args)
}
