package redisnode

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/alicebob/miniredis/v2/fpconv"

	"github.com/locksim/locksim/sim/internal/resp"
)

// miniredis runs the list, set and sorted-set commands. These handlers go before it where it checks
// arguments less strictly than Redis or in another order, and after it where its RESP3 differs.
// They answer a fair queue's most frequent reads themselves, for speed.

// integers reports whether all args are integers, and replies with an error if not.
func (c *call) integers(args ...string) bool {
	for _, arg := range args {
		if _, ok := parseInt(arg); !ok {
			c.fail(errNotInteger)
			return false
		}
	}
	return true
}

// withIntegers serves a command whose key is followed by count integers.
func withIntegers(count int) handler {
	return func(c *call, args []string) {
		if c.integers(args[2 : 2+count]...) {
			delegate(c, args)
		}
	}
}

// atListIndex serves LINDEX and LSET, which look at the key before the index.
func atListIndex(c *call, args []string) {
	switch list, ok := c.typed(args[1], "list"); {
	case !ok:
	case list == nil && c.command.name == "lset":
		c.fail("ERR no such key")
	case list == nil:
		c.null()
	case !c.integers(args[2]):
	case c.command.name == "lset":
		delegate(c, args)
	default:
		index, _ := parseInt(args[2])
		length := int64(len(list.Items))
		if index < -length || index >= length {
			c.null()
		} else {
			c.bulk(list.Items[(index+length)%length])
		}
	}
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

// nestPairs regroups the flat array of members and scores at start, as RESP3 has it.
func (c *call) nestPairs(start int) {
	if !c.resp3 || c.out[start] != '*' {
		return
	}
	flat := bytes.Clone(c.out[start:])
	head, size, _ := resp.Next(flat)
	c.out = resp.ArrayHeader(c.out[:start], head.Len/2)
	for i := range head.Len {
		if i%2 == 0 {
			c.array(2)
		}
		flat = flat[size:]
		_, size, _ = resp.Next(flat)
		c.out = append(c.out, flat[:size]...)
	}
}

func listPosition(c *call, args []string) {
	if list := c.node.lookup(args[1]); len(args) == 3 && list != nil && list.Type == "list" {
		if at := slices.Index(list.Items, args[2]); at >= 0 {
			c.count(at)
		} else {
			c.null()
		}
		return
	}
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
		default:
			continue
		}
		return
	}
	delegate(c, args)
}

// combineSets serves SINTER, SUNION and SDIFF.
func combineSets(c *call, args []string) {
	start := len(c.out)
	delegate(c, args)
	if c.resp3 && c.out[start] == '*' {
		c.out[start] = '~'
	}
}

// withScoreBounds serves a command whose key is followed by two score bounds.
func withScoreBounds(c *call, args []string) {
	for i := 2; i <= 3; i++ {
		if args[i] == "" || args[i] == "(" { // Redis reads no digits as zero
			args = slices.Clone(args)
			args[i] += "0"
		}
	}
	delegate(c, args)
}

// sortedRange serves ZRANGE, ZREVRANGE and their BYSCORE forms.
func sortedRange(c *call, args []string) {
	general, byScore := c.command.name == "zrange", strings.HasSuffix(c.command.name, "byscore")
	for i := 4; i < len(args); i++ {
		switch option := strings.ToLower(args[i]); {
		case option == "withscores" || general && option == "rev":
		case general && option == "byscore":
			byScore = true
		case general && option == "bylex":
			c.unmodelledForm("zrange", option)
			return
		case option == "limit" && i+2 < len(args):
			if !c.integers(args[i+1 : i+3]...) {
				return
			}
			i += 2
		default:
			c.fail(errSyntax)
			return
		}
	}
	switch {
	case byScore:
		withScoreBounds(c, args)
	case !c.integers(args[2:4]...):
	case general && (len(args) == 4 || len(args) == 5 && strings.EqualFold(args[4], "withscores")):
		rangeByRank(c, args)
	default:
		delegate(c, args)
	}
}

// rangeByRank is the plain ZRANGE of a fair queue, for which miniredis would sort the whole set.
func rangeByRank(c *call, args []string) {
	v, ok := c.typed(args[1], "zset")
	if !ok {
		return
	}
	if v == nil {
		c.array(0)
		return
	}
	rank := func(arg string) int64 {
		n, _ := parseInt(arg)
		if n < 0 {
			n += int64(len(v.Items))
		}
		return min(max(n, -1), int64(len(v.Items)))
	}
	first, end := max(rank(args[2]), 0), min(rank(args[3])+1, int64(len(v.Items)))
	if first = min(first, end); len(args) == 4 {
		c.out = resp.Strings(c.out, v.Items[first:end]...)
		return
	}
	start := len(c.out)
	c.array(2 * int(end-first))
	for i := first; i < end; i++ {
		c.bulk(v.Items[i])
		if score := fpconv.Dtoa(v.Scores[i]); c.resp3 {
			c.out = fmt.Appendf(c.out, ",%s\r\n", score)
		} else {
			c.bulk(score)
		}
	}
	c.nestPairs(start)
}

// sortedRank serves ZRANK and ZREVRANK.
func sortedRank(c *call, args []string) {
	if len(args) > 4 {
		c.fail(errArity(c.command.name))
		return
	}
	delegate(c, args)
}

// sortedAdd is ZADD, which objects to its options before it reads a score.
func sortedAdd(c *call, args []string) {
	rest := args[2:]
	for len(rest) > 0 && slices.Contains([]string{"nx", "xx", "gt", "lt", "ch", "incr"}, strings.ToLower(rest[0])) {
		rest = rest[1:]
	}
	has := func(option string) bool {
		return slices.ContainsFunc(args[2:len(args)-len(rest)], func(arg string) bool { return strings.EqualFold(arg, option) })
	}
	switch {
	case len(rest) == 0 || len(rest)%2 != 0:
		c.fail(errSyntax)
	case has("nx") && has("xx"):
		c.fail("ERR XX and NX options at the same time are not compatible")
	case has("nx") && (has("gt") || has("lt")) || has("gt") && has("lt"):
		c.fail("ERR GT, LT, and/or NX options at the same time are not compatible")
	default:
		before, start := c.node.lookup(args[1]), len(c.out)
		delegate(c, args)
		unconditional := !has("nx") && !has("gt") && !has("lt")
		if len(rest) > 2 && unconditional && c.out[start] != '-' && rescores(before, rest) {
			c.node.write(Change{Key: args[1], Value: c.node.lookup(args[1])}) // even if a later pair undid it
		}
	}
}

// rescores reports whether any pair of score and member differs from what a sorted set, which may be nil, has.
func rescores(set *Value, pairs []string) bool {
	for i := 0; set != nil && i < len(pairs); i += 2 {
		score, _ := strconv.ParseFloat(pairs[i], 64)
		if at := slices.Index(set.Items, pairs[i+1]); at >= 0 && set.Scores[at] != score {
			return true
		}
	}
	return false
}
