package redisnode

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/alicebob/miniredis/v2/fpconv"
	lua "github.com/yuin/gopher-lua"

	"github.com/locksim/locksim/sim/internal/resp"
)

const (
	// maxInstructions stops an endless script. Real Redis would answer BUSY from then on.
	maxInstructions = 20_000_000
	// maxDepth stops the conversion of a table that contains itself.
	maxDepth = 1000
	// maxProtectedDepth bounds the stacks that an interpreter keeps for pcall.
	maxProtectedDepth = 32
)

var interpreters pool[interpreter]

// An interpreter is a Lua state that runs one script after another. Scripts reach what is shared only
// through read-only views, so none can leave anything behind.
type interpreter struct {
	state   *lua.LState   // the stack in use
	stacks  []*lua.LState // one more for each level of pcall
	depth   int           // how many of those are in use
	globals *lua.LTable
	views   map[*lua.LTable]*lua.LTable // the table behind each read-only view
	onError *lua.LFunction
	budget  budget

	// The rest belongs to the running script.
	call      *call
	readOnly  bool
	stopped   bool // it needed something that is not modelled
	errorLine int
	args      []string
}

// A budget is a context that ends after a number of instructions: gopher-lua asks Done before each one.
type budget struct {
	context.Context
	left int
}

// spent is made outside every synctest bubble, so all of them may read it.
var spent = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

func (b *budget) Done() <-chan struct{} {
	if b.left--; b.left < 0 {
		return spent
	}
	return nil
}

func (b *budget) Err() error { return context.Canceled }

func (in *interpreter) run(c *call, s *script, keys, argv []string, readOnly bool) {
	l := in.state
	in.call, in.readOnly, in.stopped, in.budget.left = c, readOnly, false, maxInstructions
	in.globals.RawSetString("KEYS", stringTable(l, keys))
	in.globals.RawSetString("ARGV", stringTable(l, argv))
	function := l.NewFunctionFromProto(s.proto)
	if !s.setsGlobals {
		function.Env = in.globals // quicker than the view, and it can only be read
	}
	l.Push(function)
	err := l.PCall(0, 1, in.onError)
	switch {
	case in.stopped:
		c.fail(unmodelledPrefix + "something that this script needs")
	case in.budget.left < 0:
		c.unmodelled(fmt.Sprintf("a script that runs for over %d instructions", maxInstructions))
	case err != nil:
		c.fail(fmt.Sprintf("%s script: %s, on @%s:%d.", errorText(thrown(err)), s.sha, chunkName, in.errorLine))
	default:
		c.replyLua(l.Get(-1), 0)
	}
	l.SetTop(0)
	in.call = nil
}

// noteErrorLine is the error handler: it runs while the failed script's stack is still there.
func (in *interpreter) noteErrorLine(l *lua.LState) int {
	for level := range 4 {
		if line, ok := strings.CutPrefix(l.Where(level), chunkName+":"); ok {
			in.errorLine, _ = strconv.Atoi(strings.TrimSuffix(line, ":"))
			break
		}
	}
	return 1
}

// unmodelled stops the run and the script, which cannot catch it.
func (in *interpreter) unmodelled(what string) int {
	start := len(in.call.out)
	in.call.unmodelled(what)
	in.call.out = in.call.out[:start]
	return in.stop()
}

func (in *interpreter) stop() int {
	in.stopped, in.budget.left = true, 0
	in.state.RaiseError("not modelled")
	return 0
}

// thrown returns the Lua value behind an error of PCall.
func thrown(err error) lua.LValue {
	return err.(*lua.ApiError).Object //nolint:errorlint // PCall wraps nothing
}

func errorText(v lua.LValue) string {
	if t, ok := v.(*lua.LTable); ok {
		if text, ok := t.RawGetString("err").(lua.LString); ok {
			return string(text)
		}
		return "ERR unknown error"
	}
	return "ERR " + lua.LVAsString(asText(v))
}

// command serves redis.call, which raises an error reply, and redis.pcall, which returns it.
func (in *interpreter) command(l *lua.LState, raise bool) int {
	c := in.call
	start, resp3 := len(c.out), c.resp3
	if problem := in.collectArgs(l); problem != "" {
		c.fail(problem)
	} else {
		c.resp3 = false
		c.runFromScript(in.args, in.readOnly)
		c.resp3 = resp3
	}
	reply := c.out[start:]
	c.out = c.out[:start]
	value, _ := replyToLua(l, reply)
	if reply[0] == '-' {
		if bytes.HasPrefix(reply[1:], []byte(unmodelledPrefix)) {
			return in.stop()
		}
		if raise {
			l.Error(value, 0)
		}
	}
	l.Push(value)
	return 1
}

func (in *interpreter) collectArgs(l *lua.LState) (problem string) {
	in.args = in.args[:0]
	for i := range l.GetTop() {
		switch v := l.Get(i + 1).(type) {
		case lua.LString:
			in.args = append(in.args, string(v))
		case lua.LNumber:
			in.args = append(in.args, formatArgument(float64(v)))
		default:
			return "ERR Lua redis lib command arguments must be strings or integers"
		}
	}
	if len(in.args) == 0 {
		return "ERR Please specify at least one argument for this redis lib call"
	}
	return ""
}

// formatArgument keeps every digit, unlike tostring.
func formatArgument(f float64) string {
	if f == math.Trunc(f) && math.Abs(f) <= math.MaxInt64/2 {
		return strconv.FormatInt(int64(f), 10)
	}
	return fpconv.Dtoa(f)
}

// replyToLua converts the RESP2 value that b starts with, and returns what follows it.
func replyToLua(l *lua.LState, b []byte) (lua.LValue, []byte) {
	t, size, _ := resp.Next(b)
	b = b[size:]
	switch {
	case t.IsNull():
		return lua.LFalse, b
	case t.Kind == ':':
		n, _ := strconv.ParseInt(string(t.Text), 10, 64)
		return lua.LNumber(n), b
	case t.Kind == '+':
		return fieldTable(l, "ok", string(t.Text)), b
	case t.Kind == '-':
		return fieldTable(l, "err", string(t.Text)), b
	case t.Kind == '*':
		table := l.CreateTable(t.Len, 0)
		for i := range t.Len {
			var item lua.LValue
			item, b = replyToLua(l, b)
			table.RawSetInt(i+1, item)
		}
		return table, b
	}
	return lua.LString(t.Text), b
}

// replyLua answers with a script's result.
func (c *call) replyLua(v lua.LValue, depth int) {
	switch v := v.(type) {
	case lua.LString:
		c.bulk(string(v))
	case lua.LNumber:
		c.integer(truncate(float64(v)))
	case *lua.LTable:
		c.replyTable(v, depth)
	default:
		if v == lua.LTrue {
			c.integer(1)
		} else {
			c.null()
		}
	}
}

// truncate converts as Redis on x86-64 does. Go leaves the result for a number out of range to the machine.
func truncate(f float64) int64 {
	if math.Abs(f) < 1<<63 {
		return int64(f)
	}
	return math.MinInt64
}

func (c *call) replyTable(t *lua.LTable, depth int) {
	if depth > maxDepth {
		c.fail("ERR reached lua stack limit")
		return
	}
	if text, ok := t.RawGetString("err").(lua.LString); ok {
		c.fail(string(text))
		return
	}
	if text, ok := t.RawGetString("ok").(lua.LString); ok {
		c.out = resp.Simple(c.out, string(text))
		return
	}
	for _, kind := range [...]string{"double", "big_number", "verbatim_string", "map", "set"} {
		if t.RawGetString(kind) != lua.LNil {
			c.unmodelled("a script that returns a RESP3 " + kind)
			return
		}
	}
	length := 0
	for t.RawGetInt(length+1) != lua.LNil {
		length++
	}
	c.array(length)
	for i := range length {
		c.replyLua(t.RawGetInt(i+1), depth+1)
	}
}

func stringTable(l *lua.LState, items []string) *lua.LTable {
	table := l.CreateTable(len(items), 0)
	for i, item := range items {
		table.RawSetInt(i+1, lua.LString(item))
	}
	return table
}

func fieldTable(l *lua.LState, name, text string) *lua.LTable {
	table := l.CreateTable(0, 1)
	table.RawSetString(name, lua.LString(text))
	return table
}
