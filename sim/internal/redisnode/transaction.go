package redisnode

import (
	"slices"
	"strings"
)

type request struct {
	command *command
	args    []string
}

type transaction struct {
	queued  []request
	spoiled bool // a command was refused while queueing
}

func anyWrites(batch []request) bool {
	return slices.ContainsFunc(batch, func(r request) bool { return r.command.is(writes) })
}

func trimGenericCode(text string) string { return strings.TrimPrefix(text, "ERR ") }

func multi(c *call, _ []string) {
	if c.session.tx != nil {
		c.fail("ERR MULTI calls can not be nested")
		return
	}
	c.session.tx = &transaction{}
	c.ok()
}

func exec(c *call, _ []string) {
	s := c.session
	tx, watchBroken := s.tx, s.watchBroken
	if tx == nil {
		c.fail("ERR EXEC without MULTI")
		return
	}
	s.endTransaction()
	switch {
	case tx.spoiled:
		c.fail("EXECABORT Transaction discarded because of previous errors.")
	case watchBroken:
		c.out = appendNullArray(c.out, c.resp3)
	default:
		c.inExec = true
		c.array(len(tx.queued))
		for _, r := range tx.queued {
			c.run(r.command, r.args)
		}
	}
}

func discard(c *call, _ []string) {
	if c.session.tx == nil {
		c.fail("ERR DISCARD without MULTI")
		return
	}
	c.session.endTransaction()
	c.ok()
}

func watch(c *call, args []string) {
	s := c.session
	if s.tx != nil {
		c.fail("ERR WATCH inside MULTI is not allowed")
		return
	}
	for _, key := range args[1:] {
		if !slices.Contains(s.watched, key) {
			s.watched = append(s.watched, key)
			c.node.watchers[key] = append(c.node.watchers[key], s)
		}
	}
	c.ok()
}

func unwatch(c *call, _ []string) {
	c.session.endTransaction()
	c.ok()
}

func (n *Node) breakWatches(key string) {
	for _, s := range n.watchers[key] {
		s.watchBroken = true
	}
}

func (s *Session) spoilTransaction() {
	if s.tx != nil {
		s.tx.spoiled = true
	}
}

// endTransaction leaves MULTI and forgets the watched keys.
func (s *Session) endTransaction() {
	for _, key := range s.watched {
		removeSession(s.node.watchers, key, s)
	}
	s.tx, s.watched, s.watchBroken = nil, nil, false
}

func removeSession(index map[string][]*Session, name string, s *Session) {
	sessions := index[name]
	if i := slices.Index(sessions, s); len(sessions) > 1 {
		// A new slice, because a delivery may be ranging over the old one.
		index[name] = slices.Concat(sessions[:i], sessions[i+1:])
	} else {
		delete(index, name)
	}
}
