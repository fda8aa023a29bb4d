package redisset

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/sim/internal/observe"
)

// command is a command or a pipeline that go-redis has under way.
//
// A write is tied to it by all of its bytes, and by the goroutine that writes them. On the stock runtime that
// is slow to ask, so it is asked only of a twin: the later of two commands whose calls send the same bytes at one time.
type command struct {
	parts     []redis.Cmder
	call      *observe.Call
	callers   []*caller // by part, for those that say whose they are
	twin      bool
	goroutine uint64
	discovers bool // it asks for the cluster's slots
	finished  atomic.Bool
	written   []*request // its latest write, whose replies go-redis will return
}

// caller is whom one part of a pipeline is for. A lock that sends several calls' requests together gives each command a Context method.
type caller struct {
	ctx  context.Context
	call *observe.Call
}

func callersOf(parts []redis.Cmder) []*caller {
	callers := make([]*caller, len(parts))
	for i, part := range parts {
		if own, ok := part.(interface{ Context() context.Context }); ok {
			callers[i] = &caller{own.Context(), observe.CallOf(own.Context())}
		}
	}
	return callers
}

func (c *command) text() string {
	var text strings.Builder
	for _, part := range c.parts {
		fmt.Fprintln(&text, part.Args()...)
	}
	return text.String()
}

func (c *client) add(cmd *command) {
	c.commands = slices.DeleteFunc(c.commands, func(c *command) bool { return c.finished.Load() })
	c.commands = append(c.commands, cmd)
}

// writer returns the number of the calling goroutine if that is needed, and otherwise 0.
func (c *client) writer() uint64 {
	if c == nil || !c.k.Seeded() && !slices.ContainsFunc(c.commands, func(cmd *command) bool { return cmd.twin && !cmd.finished.Load() }) {
		return 0
	}
	return c.k.Goroutine()
}

// commandBehind finds the command that this write is, or nil.
func (c *client) commandBehind(write []*request, writer uint64) (found *command) {
	if c == nil {
		return nil
	}
	for _, cmd := range c.commands {
		switch {
		case cmd.finished.Load():
		case c.k.Seeded() && cmd.goroutine == writer && slices.EqualFunc(cmd.parts, write, isSentAs), cmd.twin && cmd.goroutine == writer:
			return cmd
		case !cmd.twin && slices.EqualFunc(cmd.parts, write, isSentAs):
			found = cmd
		}
	}
	return found
}

func isSentAs(part redis.Cmder, r *request) bool {
	return slices.EqualFunc(part.Args(), r.args, func(arg any, sent string) bool {
		text, known := wireForm(arg)
		return !known || text == sent
	})
}

func mayBeSame(a, b any) bool {
	textA, knownA := wireForm(a)
	textB, knownB := wireForm(b)
	return !knownA || !knownB || textA == textB
}

// wireForm returns what go-redis sends for an argument, if that is plain to see.
func wireForm(arg any) (text string, known bool) {
	switch arg := arg.(type) {
	case string:
		return arg, true
	case []byte:
		return string(arg), true
	case int:
		return strconv.Itoa(arg), true
	case int64:
		return strconv.FormatInt(arg, 10), true
	}
	return "", false
}
