package redisnode

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/locksim/locksim/sim/internal/resp"
)

// miniredis would block a goroutine, and wake the waiters in an order that does not repeat.
// So the node does the waiting, and miniredis runs the plain pop once there is something to take.

// A blockedPop is a command that waits for one of its keys to be filled.
type blockedPop struct {
	session *Session
	args    []string // as the client sent them
	keys    []string // as they are stored
	kind    string   // the type that it takes from
	timeout time.Duration
}

// blockingPop serves BLPOP, BRPOP, BZPOPMIN and BZPOPMAX.
func blockingPop(c *call, args []string) {
	last, kind, width := len(args)-1, "list", 2
	if c.command.name[1] == 'z' {
		kind, width = "zset", 3
	}
	key, found := c.awaitKey(args[1:last], kind, args[last])
	if !found {
		return
	}
	c.array(width)
	c.bulk(key)
	start := len(c.out)
	c.runPlain(key)
	if head, size, _ := resp.Next(c.out[start:]); head.Kind == '*' { // the member and its score go beside the key
		c.out = slices.Delete(c.out, start, start+size)
	}
}

// blockingMove serves BLMOVE and BRPOPLPUSH.
func blockingMove(c *call, args []string) {
	last := len(args) - 1
	for _, side := range args[3:last] {
		if !strings.EqualFold(side, "left") && !strings.EqualFold(side, "right") {
			c.fail(errSyntax)
			return
		}
	}
	if _, ok := c.parseTimeout(args[last]); !ok {
		return
	}
	if c.mayBlock() { // otherwise even the null is the plain command's
		if _, found := c.awaitKey(args[1:2], "list", args[last]); !found {
			return
		}
	}
	c.runPlain(args[1:last]...)
}

// blockingMultiPop serves BLMPOP and BZMPOP.
func blockingMultiPop(c *call, args []string) {
	kind := "list"
	if c.command.name == "bzmpop" {
		kind = "zset"
	}
	if _, found := c.awaitKey(c.command.keys(args), kind, args[1]); found {
		c.runPlain(args[2:]...)
	}
}

// runPlain runs the form of the running command that does not block, whose name lacks the B.
func (c *call) runPlain(args ...string) {
	c.command = commands[c.command.name[1:]]
	c.command.run(c, slices.Concat([]string{c.command.name}, args))
}

func (c *call) mayBlock() bool { return !c.inExec && !c.inScript }

// awaitKey returns the first of keys that has something to take. If there is none, it replies or blocks.
func (c *call) awaitKey(keys []string, kind, seconds string) (key string, found bool) {
	timeout, ok := c.parseTimeout(seconds)
	if !ok {
		return "", false
	}
	for _, key := range keys {
		if v, ok := c.typed(key, kind); v != nil || !ok {
			return key, ok
		}
	}
	if c.mayBlock() {
		c.blocks = &blockedPop{session: c.session, keys: keys, kind: kind, timeout: timeout}
	} else {
		c.out = appendNullArray(c.out, c.resp3)
	}
	return "", false
}

// parseTimeout returns 0 for no limit. It replies with an error if it returns false.
func (c *call) parseTimeout(text string) (timeout time.Duration, ok bool) {
	switch seconds, err := strconv.ParseFloat(text, 64); {
	case err != nil || math.IsNaN(seconds):
		c.fail("ERR timeout is not a float or out of range")
	case seconds < 0:
		c.fail("ERR timeout is negative")
	case seconds > math.MaxInt64/1000:
		c.fail("ERR timeout is out of range")
	case seconds == 0 || seconds > math.MaxInt32: // longer than any run
		return 0, true
	default:
		return max(time.Duration(math.Round(seconds*1000)), 1) * time.Millisecond, true
	}
	return 0, false
}

func (n *Node) block(p *blockedPop) {
	p.session.blocked = true
	n.pops = append(n.pops, p)
	if p.timeout > 0 {
		n.config.After(p.timeout, func() {
			if n.unblock(p) {
				p.session.emit(appendNullArray(nil, p.session.resp3), false)
				p.session.resume()
			}
		})
	}
}

// unblock takes a pop out of the line, and reports whether it was still in it.
func (n *Node) unblock(p *blockedPop) bool {
	i := slices.Index(n.pops, p)
	if i >= 0 {
		n.pops = slices.Delete(n.pops, i, i+1)
	}
	return i >= 0
}

// servePops runs again, in order of arrival, the pops that wait for a key that has been written.
// What their sessions sent meanwhile comes after them all, so that it overtakes no waiter.
func (n *Node) servePops() {
	var served []*Session
	for ; len(n.filled) > 0; n.filled = n.filled[1:] {
		key := n.filled[0]
		for _, p := range slices.Clone(n.pops) {
			if v := n.lookup(key); v != nil && v.Type == p.kind && slices.Contains(p.keys, key) && n.unblock(p) {
				p.session.blocked = false
				p.session.execute(p.args)
				served = append(served, p.session)
			}
		}
	}
	for _, s := range served {
		s.runBacklog()
	}
}

// redirectPops sends on those who wait for a key of a slot that has left.
func (n *Node) redirectPops(slot int) {
	for _, p := range slices.Clone(n.pops) {
		if Slot(p.keys[0]) == slot && n.unblock(p) {
			p.session.emit(resp.Error(nil, "MOVED "+strconv.Itoa(slot)+" "+n.config.Route(slot).Owner), false)
			p.session.resume()
		}
	}
}
