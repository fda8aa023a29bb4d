package redisnode

import (
	"slices"
	"strings"

	"github.com/locksim/locksim/sim/internal/resp"
)

// A family is one of the three separate kinds of subscription.
type family int

const (
	classic family = iota
	patterned
	sharded
	families
)

// Deliver sends a message to this node's subscribers, in the order in which they subscribed.
func (n *Node) Deliver(m Message) {
	kind, f := "message", classic
	if m.Sharded {
		kind, f = "smessage", sharded
	}
	for _, s := range n.subscribers[f][m.Channel] {
		s.push(kind, m.Channel, m.Payload)
	}
	for _, pattern := range n.matchingPatterns(m) {
		for _, s := range n.subscribers[patterned][pattern] {
			s.push("pmessage", pattern, m.Channel, m.Payload)
		}
	}
}

// DropSlot ends the sharded subscriptions and blocked pops of a slot that has moved away, and tells their sessions.
func (n *Node) DropSlot(slot int) {
	n.redirectPops(slot)
	for _, channel := range sortedKeys(n.subscribers[sharded]) {
		if Slot(channel) != slot {
			continue
		}
		for _, s := range n.subscribers[sharded][channel] {
			s.leave(sharded, channel)
			s.emit(s.appendConfirmation(nil, "sunsubscribe", sharded, channel), true)
		}
	}
}

func (n *Node) matchingPatterns(m Message) []string {
	if m.Sharded {
		return nil
	}
	return slices.DeleteFunc(sortedKeys(n.subscribers[patterned]), func(pattern string) bool {
		return !matchGlob(pattern, m.Channel)
	})
}

func (f family) publish(c *call, args []string) {
	n, m := c.node, Message{Channel: args[1], Payload: args[2], Sharded: f == sharded}
	receivers := len(n.subscribers[f][m.Channel])
	for _, pattern := range n.matchingPatterns(m) {
		receivers += len(n.subscribers[patterned][pattern])
	}
	n.pending.Published = append(n.pending.Published, m)
	c.count(receivers)
}

// subscribe confirms channels in sorted order, because go-redis sends them in map order.
func (f family) subscribe(c *call, args []string) {
	if c.inExec {
		c.unmodelledForm(args[0], "inside multi")
		return
	}
	for _, name := range slices.Sorted(slices.Values(args[1:])) {
		c.session.join(f, name)
		c.out = c.session.appendConfirmation(c.out, c.command.name, f, name)
	}
}

func (f family) unsubscribe(c *call, args []string) {
	if c.inExec {
		c.unmodelledForm(args[0], "inside multi")
		return
	}
	s, names := c.session, args[1:]
	if len(names) == 0 {
		names = s.subscriptions[f]
	}
	if len(names) == 0 {
		c.out = resp.Bulk(s.appendPushHeader(c.out, 3), c.command.name)
		c.null()
		c.count(s.subscriptionCount(f))
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		s.leave(f, name)
		c.out = s.appendConfirmation(c.out, c.command.name, f, name)
	}
}

func inspectPubSub(c *call, args []string) {
	sub, index := strings.ToLower(args[1]), c.node.subscribers[classic]
	if strings.HasPrefix(sub, "shard") {
		index = c.node.subscribers[sharded]
	}
	switch {
	case sub == "numsub" || sub == "shardnumsub":
		c.array(2 * len(args[2:]))
		for _, channel := range args[2:] {
			c.bulk(channel)
			c.count(len(index[channel]))
		}
	case (sub == "channels" || sub == "shardchannels") && len(args) <= 3:
		c.out = resp.Strings(c.out, slices.DeleteFunc(sortedKeys(index), func(channel string) bool {
			return len(args) == 3 && !matchGlob(args[2], channel)
		})...)
	case sub == "numpat" && len(args) == 2:
		c.count(len(c.node.subscribers[patterned]))
	default:
		c.unmodelledForm(args[:2]...)
	}
}

func (s *Session) join(f family, name string) {
	i, found := slices.BinarySearch(s.subscriptions[f], name)
	if found {
		return
	}
	s.subscriptions[f] = slices.Insert(s.subscriptions[f], i, name)
	if s.node.subscribers[f] == nil {
		s.node.subscribers[f] = map[string][]*Session{}
	}
	s.node.subscribers[f][name] = append(s.node.subscribers[f][name], s)
}

func (s *Session) leave(f family, name string) {
	if i, found := slices.BinarySearch(s.subscriptions[f], name); found {
		s.subscriptions[f] = slices.Delete(s.subscriptions[f], i, i+1)
		removeSession(s.node.subscribers[f], name, s)
	}
}

// subscriptionCount is the number that confirmations carry. Shard channels are counted apart.
func (s *Session) subscriptionCount(f family) int {
	if f == sharded {
		return len(s.subscriptions[sharded])
	}
	return len(s.subscriptions[classic]) + len(s.subscriptions[patterned])
}

// onlyListens reports whether the session is in RESP2's subscribed mode, which allows few commands.
func (s *Session) onlyListens() bool {
	return !s.resp3 && s.subscriptionCount(classic)+s.subscriptionCount(sharded) > 0
}

// Listens reports whether the session has subscribed to a channel by its name.
func (s *Session) Listens(channel string) bool {
	return slices.Contains(s.subscriptions[classic], channel)
}

func (s *Session) push(parts ...string) { s.emit(s.pushed(parts...), true) }

func (s *Session) pushed(parts ...string) []byte {
	b := s.appendPushHeader(make([]byte, 0, 128), len(parts))
	for _, part := range parts {
		b = resp.Bulk(b, part)
	}
	return b
}

func (s *Session) appendConfirmation(dst []byte, kind string, f family, name string) []byte {
	dst = resp.Bulk(resp.Bulk(s.appendPushHeader(dst, 3), kind), name)
	return resp.Int(dst, int64(s.subscriptionCount(f)))
}

func (s *Session) appendPushHeader(dst []byte, items int) []byte {
	if s.resp3 {
		return resp.PushHeader(dst, items)
	}
	return resp.ArrayHeader(dst, items)
}
