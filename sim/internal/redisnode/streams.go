package redisnode

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/locksim/locksim/sim/internal/resp"
)

// A streamStep is a command that changed a stream. miniredis does not show a stream's groups, so
// a stream's Value is the chain of commands that builds it again.
type streamStep struct {
	previous *streamStep
	at       time.Time
	args     []string
	keyAt    int      // which of args is the key, since the stream may be renamed
	top      streamID // the highest id ever added
}

type streamID [2]uint64

func parseStreamID(text string) (id streamID) {
	millis, sequence, _ := strings.Cut(text, "-")
	id[0], _ = strconv.ParseUint(millis, 10, 64)
	id[1], _ = strconv.ParseUint(sequence, 10, 64)
	return id
}

func (id streamID) String() string {
	return strconv.FormatUint(id[0], 10) + "-" + strconv.FormatUint(id[1], 10)
}

// top is the highest id ever added to a stream, which may be nil. miniredis often takes its last entry for that.
func (v *Value) top() streamID {
	if v == nil || v.stream == nil {
		return streamID{}
	}
	return v.stream.top
}

func (e *engine) replay(key string, last *streamStep) {
	var steps []*streamStep
	for step := last; step != nil; step = step.previous {
		steps = append(steps, step)
	}
	for _, step := range slices.Backward(steps) {
		args := slices.Clone(step.args)
		args[step.keyAt] = key
		e.dispatch(nil, step.at, false, args[0], args[1:])
	}
}

// recordStep notes a command that miniredis has run on the stream args[keyAt].
func (n *Node) recordStep(args []string, keyAt int, added streamID) {
	key, before := args[keyAt], n.lookup(args[keyAt])
	step := &streamStep{at: n.now, args: slices.Clone(args), keyAt: keyAt, top: added}
	if before != nil {
		step.previous = before.stream
	}
	if added == (streamID{}) {
		step.top = before.top()
	}
	n.recordUnwatched(Change{Key: key, Value: &Value{Type: "stream", ExpiresAt: before.deadline(), stream: step}})
}

// streamAdd is XADD.
func streamAdd(c *call, args []string) {
	n, key, at := c.node, args[1], 2
	optional := strings.EqualFold(args[at], "nomkstream")
	if optional {
		at++
	}
	if strings.EqualFold(args[at], "maxlen") || strings.EqualFold(args[at], "minid") {
		if at += 2; args[at-1] == "=" || args[at-1] == "~" {
			at++
		}
	}
	v, id := n.lookup(key), parseStreamID(args[at])
	top, open := v.top(), strings.HasSuffix(args[at], "*")
	switch {
	case args[at] == "*":
	case !open && id == streamID{}:
		c.fail("ERR The ID specified in XADD must be greater than 0-0")
		return
	case id[0] < top[0] || !open && id[0] == top[0] && id[1] <= top[1]:
		c.fail("ERR The ID specified in XADD is equal or smaller than the target stream top item")
		return
	case open && id[0] == top[0]:
		args = slices.Clone(args)
		args[at] = streamID{top[0], top[1] + 1}.String()
	}
	if reply := c.forward(args); reply.Kind == '$' && !reply.IsNull() {
		n.modified(key)
		n.recordStep(args, 1, parseStreamID(string(reply.Text)))
	}
}

// streamRange serves XRANGE and XREVRANGE.
func streamRange(c *call, args []string) {
	c.forward(slices.Concat(args[:2], []string{wholeMillisecond(args[2]), wholeMillisecond(args[3])}, args[4:]))
}

// wholeMillisecond respells the bound 0, which miniredis takes for 0-0 even at the end of a range.
func wholeMillisecond(bound string) string {
	if bound == "0" {
		return "00"
	}
	return bound
}

// changeStream serves XDEL, XTRIM, XACK and XACKDEL, whose replies say whether they did anything.
func changeStream(c *call, args []string) {
	n, key, start := c.node, args[1], len(c.out)
	entries, _ := n.currentEngine().db.Stream(key)
	c.forward(args)
	for token := range resp.Tokens(c.out[start:]) {
		if token.Kind == ':' && !isZero(token) && token.Text[0] != '-' {
			if left, _ := n.engine.db.Stream(key); len(left) != len(entries) {
				n.modified(key)
			}
			n.recordStep(args, 1, streamID{})
			return
		}
	}
}

// streamsAndIDs splits what follows STREAMS in XREAD or XREADGROUP.
func streamsAndIDs(args []string) (keys, ids []string) {
	from := 1
	if strings.EqualFold(args[1], "group") {
		from = 4 // the group or the consumer may be called streams
	}
	at := slices.IndexFunc(args[from:], func(arg string) bool { return strings.EqualFold(arg, "streams") })
	rest := args[from+at+1:]
	if at < 0 || len(rest)%2 != 0 {
		return nil, nil
	}
	half := len(rest) / 2
	return rest[:half:half], rest[half:]
}

// unlessBlocking refuses XREAD or XREADGROUP, whose options start at args[from], if BLOCK is among them.
func unlessBlocking(from int, run handler) handler {
	return func(c *call, args []string) {
		for _, option := range args[from:] {
			if strings.EqualFold(option, "streams") {
				break
			}
			if strings.EqualFold(option, "block") {
				c.unmodelled(c.command.upperName + " BLOCK (" + whyNoBlocking + ")")
				return
			}
		}
		run(c, args)
	}
}

// readable reports whether miniredis reads these streams as Redis does, and stops the run if not.
func (c *call) readable(args []string, idsMatch func([]string) bool) bool {
	keys, ids := streamsAndIDs(args)
	distinct := len(slices.Compact(slices.Sorted(slices.Values(keys))))
	if len(keys) == 0 || distinct < len(keys) || !idsMatch(ids) {
		c.unmodelledArguments(args)
		return false
	}
	return true
}

var readIDs = matcher(`( [$]| $id)+`)

// streamRead is XREAD. miniredis takes a key of another type for an empty stream.
func streamRead(c *call, args []string) {
	if !c.readable(args, readIDs) {
		return
	}
	for _, key := range c.command.keys(args) {
		if _, ok := c.typed(key, "stream"); !ok {
			return
		}
	}
	c.forward(args)
}
