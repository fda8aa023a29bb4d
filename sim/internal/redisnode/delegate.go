package redisnode

import "github.com/locksim/locksim/sim/internal/resp"

// ask runs a command on miniredis and replies as it does. It returns the reply's first token.
func (c *call) ask(name string, args ...string) resp.Token {
	n, start := c.node, len(c.out)
	e := n.currentEngine()
	if n.primary != "" {
		n.hideExpired()
	}
	c.out = e.dispatch(c.out, n.now, c.resp3, name, args)
	reply, _, _ := resp.Next(c.out[start:])
	return reply
}

// forward is ask for the running command.
func (c *call) forward(args []string) resp.Token { return c.ask(c.command.upperName, args[1:]...) }

// fetch runs a command on miniredis and returns the strings in its reply, or replies with its error.
func (c *call) fetch(name string, args ...string) (texts []string, ok bool) {
	start, resp3 := len(c.out), c.resp3
	c.resp3 = false
	reply := c.ask(name, args...)
	if c.resp3 = resp3; reply.Kind == '-' {
		return nil, false
	}
	for token := range resp.Tokens(c.out[start:]) {
		if token.Kind == '$' && !token.IsNull() {
			texts = append(texts, string(token.Text))
		}
	}
	c.out = c.out[:start]
	return texts, true
}

func isZero(reply resp.Token) bool { return reply.Kind == ':' && string(reply.Text) == "0" }

// delegate runs a command on miniredis and records what it changed.
func delegate(c *call, args []string) {
	n, cmd, reply := c.node, c.command, c.forward(args)
	if !cmd.is(writes) || reply.Kind == '-' || reply.IsNull() { // null: there was nothing to take
		return
	}
	keys := cmd.keys(args)
	if cmd.is(firstKeyOnly) {
		keys = keys[:1]
	}
	for _, key := range keys {
		before, after := n.lookup(key), n.engine.read(key)
		if after != nil && (after.Type == "stream" || after.Type == "hll") {
			continue // named, but none of these commands can write one
		}
		if !differ(before, after) && (after == nil || !cmd.is(alwaysCounts)) {
			continue
		}
		if after != nil && !cmd.is(dropsTTL) {
			after.ExpiresAt = before.deadline()
		}
		n.record(Change{Key: key, Value: after})
	}
}

// withIntegers serves a command whose key is followed by count integers, which miniredis reads too leniently.
func withIntegers(count int) handler {
	return func(c *call, args []string) {
		if c.integers(args[2 : 2+count]...) {
			delegate(c, args)
		}
	}
}
