package redisnode

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/locksim/locksim/sim/internal/resp"
)

// nestPairs regroups the flat array or the map at start into pairs, as RESP3 has members with scores or values.
func (c *call) nestPairs(start int) {
	if !c.resp3 || c.out[start] == '-' {
		return
	}
	flat := bytes.Clone(c.out[start:])
	head, size, _ := resp.Next(flat)
	c.out = resp.ArrayHeader(c.out[:start], head.Children()/2)
	for i := range head.Children() {
		if i%2 == 0 {
			c.array(2)
		}
		flat = flat[size:]
		_, size, _ = resp.Next(flat)
		c.out = append(c.out, flat[:size]...)
	}
}

// withScoreBounds serves a command whose key is followed by two score bounds.
func withScoreBounds(c *call, args []string) {
	for i := 2; i <= 3; i++ {
		switch strings.ToLower(args[i]) {
		case "", "(": // Redis reads no digits as zero
			args = slices.Clone(args)
			args[i] += "0"
		case "(+inf", "(-inf": // spelt so, miniredis would include the bound
			args = slices.Clone(args)
			args[i] += "inity"
		}
	}
	delegate(c, args)
}

// withLexicalBounds serves a command whose key is followed by two members as bounds.
func withLexicalBounds(c *call, args []string) {
	misread := func(bound string) bool { return len(bound) == 2 && (bound[1] == '-' || bound[1] == '+') } // as infinite
	switch v := c.node.lookup(args[1]); {
	case misread(args[2]) || misread(args[3]):
		c.unmodelledArguments(args)
	case v != nil && v.Type == "zset" && v.Scores[0] != v.Scores[len(v.Scores)-1]:
		c.unmodelled("a lexical range over unequal scores") // Redis leaves the result open
	default:
		delegate(c, args)
	}
}

var lexicalRange = shaped(`$word $word $word( bylex| rev| limit $int $int)+`, withLexicalBounds)

// sortedRange serves ZRANGE, ZREVRANGE and their BYSCORE forms.
func sortedRange(c *call, args []string) {
	general, byScore := c.command.name == "zrange", strings.HasSuffix(c.command.name, "byscore")
	for i := 4; i < len(args); i++ {
		switch option := strings.ToLower(args[i]); {
		case option == "withscores" || general && option == "rev":
		case general && option == "byscore":
			byScore = true
		case general && option == "bylex":
			lexicalRange(c, args)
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
	case c.integers(args[2:4]...):
		delegate(c, args)
	}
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
		n, key := c.node, args[1]
		before := n.lookup(key)
		if c.forward(args).Kind == '-' {
			return
		}
		after := n.engine.readScores(key, before, rest)
		unconditional := !has("nx") && !has("gt") && !has("lt")
		mayBeUndone := len(rest) > 2 && unconditional // by a later pair, and Redis still counts it
		if differ(before, after) || mayBeUndone && rescores(before, rest) {
			n.record(Change{Key: key, Value: after})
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

// sortedRemove is ZREM.
func sortedRemove(c *call, args []string) {
	if reply := c.forward(args); reply.Kind == ':' && !isZero(reply) {
		c.node.record(Change{Key: args[1], Value: c.node.lookup(args[1]).withoutMembers(args[2:])})
	}
}

// combineSorted serves ZINTER and ZUNION. miniredis's own ZINTER does not order by score.
func combineSorted(c *call, args []string) {
	inputs, withScores := c.command.keys(args), []string(nil)
	if last := len(args) - 1; last >= 2+len(inputs) && strings.EqualFold(args[last], "withscores") {
		args, withScores = args[:last], args[last:]
	}
	start := len(c.out)
	if c.combineInScratch(c.command.upperName+"STORE", inputs, args[1:]) {
		c.out = c.out[:start]
		c.ask("ZRANGE", append([]string{scratchKey, "0", "-1"}, withScores...)...)
		c.node.outdate(scratchKey)
	}
}

// storeSorted serves ZINTERSTORE and ZUNIONSTORE. miniredis mishandles a destination that is also an input.
func storeSorted(c *call, args []string) {
	if !c.combineInScratch(c.command.upperName, c.command.keys(args)[1:], args[2:]) {
		return
	}
	c.node.outdate(scratchKey)
	if result := c.node.engine.read(scratchKey); result != nil || c.node.lookup(args[1]) != nil {
		c.node.write(Change{Key: args[1], Value: result})
	}
}

// combineInScratch runs a command that stores a sorted set, and reports whether it succeeded.
func (c *call) combineInScratch(name string, inputs, args []string) bool {
	options := args[1+len(inputs):]
	if at := slices.IndexFunc(options, func(arg string) bool { return strings.EqualFold(arg, "aggregate") }); at >= 0 {
		options = options[:at]
	}
	if len(options) > 0 && len(options) != 1+len(inputs) { // miniredis has other errors for it
		c.unmodelled(c.command.upperName + " without one weight for each key")
		return false
	}
	for _, key := range inputs {
		switch v := c.node.lookup(key); {
		case v == nil || v.Type == "set":
		case v.Type != "zset":
			c.fail(errWrongType)
			return false
		case max(-v.Scores[0], v.Scores[len(v.Scores)-1]) > math.MaxFloat32: // miniredis would keep a NaN that Redis makes 0
			c.unmodelled("combining huge or infinite scores")
			return false
		}
	}
	return c.ask(name, append([]string{scratchKey}, args...)...).Kind != '-'
}
