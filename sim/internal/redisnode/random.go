package redisnode

import "math/rand/v2"

// nextSeed follows from the run, and differs even for two picks in one script, where time stands still.
func (n *Node) nextSeed() int64 {
	n.picks++
	return n.now.UnixNano() + n.picks<<20
}

// seed decides miniredis's next pick. The engine is pooled, so nothing may carry over.
func (n *Node) seed() { n.currentEngine().redis.Seed(int(n.nextSeed())) }

// pickKey is RANDOMKEY. miniredis's own walks a map, so no seed makes it repeat.
func pickKey(c *call, _ []string) {
	keys := c.allKeys()
	if len(keys) == 0 {
		c.null()
		return
	}
	c.bulk(keys[rand.New(rand.NewPCG(uint64(c.node.nextSeed()), 0)).IntN(len(keys))])
}

// pick serves SRANDMEMBER, HRANDFIELD and ZRANDMEMBER.
func pick(c *call, args []string) {
	c.node.seed()
	start := len(c.out)
	switch len(args) {
	case 2: // without a count, miniredis takes an empty member for none
		if picked, ok := c.fetch(c.command.upperName, args[1], "1"); len(picked) == 1 {
			c.bulk(picked[0])
		} else if ok {
			c.null()
		}
	case 3:
		c.forward(args)
	default:
		c.forward(args)
		c.nestPairs(start)
	}
}

// popAtRandom is SPOP.
func popAtRandom(c *call, args []string) {
	c.node.seed()
	start := len(c.out)
	if delegate(c, args); c.resp3 && c.out[start] == '*' {
		c.out[start] = '~'
	}
}
