package redisnode

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// correctLibraries replaces what gopher-lua does differently from the Lua 5.1 in Redis.
func (in *interpreter) correctLibraries(text, table, maths *lua.LTable) {
	l := in.state
	passOn := l.NewFunction(func(*lua.LState) int { return 1 })
	toNumberInBase := in.globals.RawGetString("tonumber").(*lua.LFunction).GFunction
	l.SetFuncs(in.globals, map[string]lua.LGFunction{
		asTextName:   func(l *lua.LState) int { return result(l, asText(l.Get(1))) },
		asNumberName: func(l *lua.LState) int { return result(l, asNumber(l.Get(1))) },
		"tostring":   in.toString,
		"pcall":      func(l *lua.LState) int { return protectedCall(l, passOn) },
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
	before(text, "byte find gmatch gsub len lower match rep reverse sub upper", func(l *lua.LState) {
		l.Replace(1, asText(l.CheckAny(1)))
	})
	before(text, "byte rep sub", func(l *lua.LState) { coerceNumbers(l, 2) })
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

// protectedCall is Redis's pcall, which gives a command's error as a string. Without a handler,
// gopher-lua would cut every closure of the script off from its variables.
func protectedCall(l *lua.LState, handler *lua.LFunction) int {
	l.CheckAny(1)
	err := l.PCall(l.GetTop()-1, lua.MultRet, handler)
	if err == nil {
		l.Insert(lua.LTrue, 1)
		return l.GetTop()
	}
	failure := thrown(err)
	if t, ok := failure.(*lua.LTable); ok && t.RawGetString("err").Type() == lua.LTString {
		failure = t.RawGetString("err")
	}
	l.Push(lua.LFalse)
	l.Push(failure)
	return 2
}

var formatDirective = regexp.MustCompile(`^%[-+ #0]*\d{0,2}(\.\d{0,2})?(?s:.)`)

// format is string.format. gopher-lua hands the pattern to Go's fmt, whose verbs are not C's.
func (in *interpreter) format(l *lua.LState) int {
	var out []byte
	pattern := l.CheckString(1)
	for arg := 2; ; arg++ {
		at := strings.IndexByte(pattern, '%')
		if at < 0 {
			return result(l, lua.LString(append(out, pattern...)))
		}
		out, pattern = append(out, pattern[:at]...), pattern[at:]
		directive := formatDirective.FindString(pattern)
		if directive == "" {
			l.RaiseError("invalid option '%%' to 'format'")
		}
		pattern = pattern[len(directive):]
		if directive == "%%" {
			out, arg = append(out, '%'), arg-1
			continue
		}
		out = in.appendFormatted(out, directive, arg)
	}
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
