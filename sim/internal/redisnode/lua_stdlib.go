package redisnode

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// correctLibraries replaces what gopher-lua does differently from the Lua 5.1 in Redis.
func (in *interpreter) correctLibraries(text, table, maths *lua.LTable) {
	l := in.state
	toNumberInBase := in.globals.RawGetString("tonumber").(*lua.LFunction).GFunction
	l.SetFuncs(in.globals, map[string]lua.LGFunction{
		asTextName:   func(l *lua.LState) int { return result(l, asText(l.Get(1))) },
		asNumberName: func(l *lua.LState) int { return result(l, asNumber(l.Get(1))) },
		"tostring":   in.toString,
		"pcall":      in.pcall,
		"xpcall":     in.xpcall,
		"tonumber": func(l *lua.LState) int {
			if l.OptInt(2, 10) != 10 {
				return toNumberInBase(l)
			}
			if n := asNumber(l.CheckAny(1)); n.Type() == lua.LTNumber {
				return result(l, n)
			}
			return result(l, lua.LNil)
		},
	})
	text.RawSetString("format", l.NewFunction(in.format))
	l.SetFuncs(text, searches)
	before(text, "byte len lower rep reverse sub upper", func(l *lua.LState) {
		l.Replace(1, asText(l.CheckAny(1)))
	})
	before(text, "byte rep sub", func(l *lua.LState) { coerceNumbers(l, 2) })
	before(text, "byte", func(l *lua.LState) {
		if l.GetTop() == 1 {
			l.Push(lua.LNumber(1))
		}
	})
	before(maths, "abs ceil exp floor fmod log log10 max min modf pow sqrt", func(l *lua.LState) { coerceNumbers(l, 1) })
	maths.RawSetString("huge", lua.LNumber(math.Inf(1)))
	before(table, "concat", func(l *lua.LState) {
		items := l.CheckTable(1)
		texts := l.CreateTable(items.Len(), 0)
		for i := range items.Len() {
			texts.RawSetInt(i+1, asText(items.RawGetInt(i+1)))
		}
		l.Replace(1, texts)
	})
}

func coerceNumbers(l *lua.LState, from int) {
	for i := from; i <= l.GetTop(); i++ {
		l.Replace(i, asNumber(l.Get(i)))
	}
}

// asText turns a number into a string, and leaves any other value alone.
func asText(v lua.LValue) lua.LValue {
	if n, ok := v.(lua.LNumber); ok {
		return lua.LString(formatNumber(float64(n)))
	}
	return v
}

// formatNumber is C's %.14g, which drops the last digits of a time in microseconds.
func formatNumber(f float64) string {
	switch {
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case math.IsNaN(f):
		return "nan"
	case f != 0 && f == math.Trunc(f) && math.Abs(f) < 1e14:
		return strconv.FormatInt(int64(f), 10)
	}
	return strconv.FormatFloat(f, 'g', 14, 64)
}

// asNumber turns a string that C's strtod accepts into a number, and leaves any other value alone.
func asNumber(v lua.LValue) lua.LValue {
	s, ok := v.(lua.LString)
	if !ok {
		return v
	}
	if n, ok := parseInt(string(s)); ok {
		return lua.LNumber(n)
	}
	text := strings.Trim(string(s), " \t\n\v\f\r")
	if strings.ContainsAny(text, "xX") && !strings.ContainsAny(text, "pP") {
		text += "p0" // Go wants an exponent on a hexadecimal number
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil && !math.IsInf(f, 0) || strings.Contains(text, "_") {
		return v
	}
	return lua.LNumber(f)
}

func (in *interpreter) toString(l *lua.LState) int {
	v := l.CheckAny(1)
	if t := v.Type(); (t == lua.LTTable || t == lua.LTFunction || t == lua.LTUserData) && l.GetMetaField(v, "__tostring") == lua.LNil {
		return in.unmodelled("tostring of a Lua " + t.String() + ", which is an address")
	}
	return result(l, l.ToStringMeta(asText(v)))
}

// pcall gives a command's error as a string, as Redis's does.
func (in *interpreter) pcall(l *lua.LState) int {
	l.CheckAny(1)
	failure := in.protect(l)
	if t, ok := failure.(*lua.LTable); ok && t.RawGetString("err").Type() == lua.LTString {
		l.Replace(2, t.RawGetString("err"))
	}
	return l.GetTop()
}

func (in *interpreter) xpcall(l *lua.LState) int {
	handler := l.CheckAny(2)
	l.SetTop(1)
	if in.protect(l) != nil {
		l.Insert(handler, 2)
		l.Call(1, 1)
	}
	return l.GetTop()
}

// protect calls the function on l's stack, and leaves true and its results there, or false and the failure.
// The call gets a stack of its own, because an error in gopher-lua cuts every closure on the stack
// off from its variables.
func (in *interpreter) protect(l *lua.LState) (failure lua.LValue) {
	if in.depth == maxProtectedDepth {
		in.unmodelled(fmt.Sprintf("pcall nested over %d deep", maxProtectedDepth))
	}
	if in.depth == len(in.stacks) {
		stack := lua.NewState(stateOptions)
		stack.G, stack.Env = l.G, l.Env
		stack.SetContext(&in.budget)
		in.stacks = append(in.stacks, stack)
	}
	inner := in.stacks[in.depth]
	l.XMoveTo(inner, l.GetTop())
	in.state, in.depth = inner, in.depth+1
	err := inner.PCall(inner.GetTop()-1, lua.MultRet, nil)
	in.state, in.depth = l, in.depth-1
	l.Push(lua.LBool(err == nil))
	if err != nil {
		failure = thrown(err)
		inner.Push(failure)
	}
	inner.XMoveTo(l, inner.GetTop())
	return failure
}

// format is string.format. gopher-lua hands the pattern to Go's fmt, whose verbs are not C's.
func (in *interpreter) format(l *lua.LState) int {
	out := make([]byte, 0, 32)
	pattern := l.CheckString(1)
	for arg := 2; ; arg++ {
		at := strings.IndexByte(pattern, '%')
		if at < 0 {
			return result(l, lua.LString(append(out, pattern...)))
		}
		out, pattern = append(out, pattern[:at]...), pattern[at:]
		width, verb := cutDigits(strings.TrimLeft(pattern[1:], "-+ #0"))
		precision := ""
		if strings.HasPrefix(verb, ".") {
			precision, verb = cutDigits(verb[1:])
		}
		if verb == "" || len(width) > 2 || len(precision) > 2 {
			l.RaiseError("invalid format")
		}
		directive := pattern[:len(pattern)-len(verb)+1]
		pattern = pattern[len(directive):]
		if directive == "%%" {
			out, arg = append(out, '%'), arg-1
			continue
		}
		out = in.appendFormatted(out, directive, arg)
	}
}

func cutDigits(text string) (digits, rest string) {
	end := 0
	for end < len(text) && '0' <= text[end] && text[end] <= '9' {
		end++
	}
	return text[:end], text[end:]
}

func (in *interpreter) appendFormatted(out []byte, directive string, arg int) []byte {
	l := in.state
	options, verb := directive[:len(directive)-1], directive[len(directive)-1]
	if verb == 's' {
		l.Replace(arg, asText(l.CheckAny(arg)))
		return fmt.Appendf(out, directive, l.CheckString(arg))
	}
	if !strings.ContainsRune("diuoxXeEfgG", rune(verb)) {
		in.unmodelled("Lua's string.format with " + directive)
	}
	l.Replace(arg, asNumber(l.CheckAny(arg)))
	f := float64(l.CheckNumber(arg))
	switch {
	case directive == "%d" || directive == "%.0f" && f >= 1 && f < 1<<53 && f == math.Trunc(f): // what locks use, made quick
		return strconv.AppendInt(out, truncate(f), 10)
	case verb == 'd' || verb == 'i':
		return fmt.Appendf(out, options+"d", truncate(f))
	case verb == 'u':
		return fmt.Appendf(out, options+"d", uint64(truncate(f)))
	case verb == 'o' || verb == 'x' || verb == 'X':
		return fmt.Appendf(out, directive, uint64(truncate(f)))
	case math.IsInf(f, 0) || math.IsNaN(f):
		return append(out, formatNumber(f)...)
	case !strings.Contains(options, "."):
		options += ".6" // C's default precision
	}
	return fmt.Appendf(out, options+string(verb), f)
}
