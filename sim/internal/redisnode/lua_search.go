package redisnode

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// searches are the functions of Lua's string library that take a pattern.
var searches = map[string]lua.LGFunction{"find": stringFind, "match": stringMatch, "gmatch": stringGmatch, "gsub": stringGsub}

func textArgument(l *lua.LState, n int) string {
	l.Replace(n, asText(l.CheckAny(n)))
	return l.CheckString(n)
}

func integerArgument(l *lua.LState, n, otherwise int) int {
	if l.Get(n) == lua.LNil {
		return otherwise
	}
	l.Replace(n, asNumber(l.Get(n)))
	return int(truncate(float64(l.CheckNumber(n))))
}

// searchArguments reads the text and the pattern, which in Lua 5.1 ends at a zero byte.
func searchArguments(l *lua.LState) (s searcher, pattern string) {
	s = searcher{l: l, text: textArgument(l, 1)}
	pattern, _, _ = strings.Cut(textArgument(l, 2), "\x00")
	return s, pattern
}

// startArgument is the offset at which find and match begin.
func (s *searcher) startArgument() int {
	from := integerArgument(s.l, 3, 1)
	if from < 0 {
		from += len(s.text) + 1
	}
	return min(max(from-1, 0), len(s.text))
}

// search returns the first match from an offset on. Its end is noMatch if there is none.
func (s *searcher) search(start int, pattern string, anchored bool) (found capture) {
	for ; start <= len(s.text); start++ {
		if end := s.matchAt(start, pattern); end != noMatch || anchored {
			return capture{start, end}
		}
	}
	return capture{end: noMatch}
}

// value returns a capture of the last match. In a pattern with none, the first is the whole match.
func (s *searcher) value(i int, whole capture) lua.LValue {
	c := whole
	if i < len(s.captures) {
		c = s.captures[i]
	} else if i > 0 {
		s.l.RaiseError("invalid capture index")
	}
	switch c.end {
	case unclosed:
		s.l.RaiseError("unfinished capture")
	case position:
		return lua.LNumber(c.start + 1)
	}
	return lua.LString(s.text[c.start:c.end])
}

func (s *searcher) pushValues(whole capture) (count int) {
	count = max(len(s.captures), 1)
	for i := range count {
		s.l.Push(s.value(i, whole))
	}
	return count
}

func stringFind(l *lua.LState) int {
	s, pattern := searchArguments(l)
	from, found := s.startArgument(), capture{end: noMatch}
	if !l.ToBool(4) && strings.ContainsAny(pattern, "^$*+?.([%-") {
		pattern, anchored := strings.CutPrefix(pattern, "^")
		found = s.search(from, pattern, anchored)
	} else if at := strings.Index(s.text[from:], l.CheckString(2)); at >= 0 {
		found = capture{from + at, from + at + len(l.CheckString(2))}
	}
	if found.end == noMatch {
		return result(l, lua.LNil)
	}
	l.Push(lua.LNumber(found.start + 1))
	l.Push(lua.LNumber(found.end))
	if len(s.captures) == 0 {
		return 2
	}
	return 2 + s.pushValues(found)
}

func stringMatch(l *lua.LState) int {
	s, pattern := searchArguments(l)
	pattern, anchored := strings.CutPrefix(pattern, "^")
	found := s.search(s.startArgument(), pattern, anchored)
	if found.end == noMatch {
		return result(l, lua.LNil)
	}
	return s.pushValues(found)
}

func stringGmatch(l *lua.LState) int {
	s, pattern := searchArguments(l)
	from := 0
	return result(l, l.NewFunction(func(l *lua.LState) int {
		s.l = l // pcall has a stack of its own
		found := s.search(from, pattern, false)
		if found.end == noMatch {
			return 0
		}
		from = max(found.end, found.start+1)
		return s.pushValues(found)
	}))
}

func stringGsub(l *lua.LState) int {
	s, pattern := searchArguments(l)
	pattern, anchored := strings.CutPrefix(pattern, "^")
	l.CheckTypes(3, lua.LTString, lua.LTNumber, lua.LTTable, lua.LTFunction)
	with, limit := asText(l.Get(3)), int(int32(integerArgument(l, 4, len(s.text)+1))) // a C int
	var out []byte
	copied, count := 0, 0
	for from := 0; count < limit && (count == 0 || !anchored); count++ {
		found := s.search(from, pattern, anchored)
		if found.end == noMatch {
			break
		}
		out = s.appendReplacement(append(out, s.text[copied:found.start]...), found, with)
		copied, from = found.end, max(found.end, found.start+1)
	}
	l.Push(lua.LString(append(out, s.text[copied:]...)))
	l.Push(lua.LNumber(count))
	return 2
}

func (s *searcher) appendReplacement(out []byte, found capture, with lua.LValue) []byte {
	l := s.l
	var value lua.LValue
	switch with := with.(type) {
	case lua.LString:
		return s.appendExpanded(out, found, string(with))
	case *lua.LTable:
		value = l.GetTable(with, s.value(0, found))
	default:
		l.Push(with)
		l.Call(s.pushValues(found), 1)
		value = l.Get(-1)
		l.Pop(1)
	}
	if lua.LVIsFalse(value) {
		return append(out, s.text[found.start:found.end]...)
	}
	text, ok := asText(value).(lua.LString)
	if !ok {
		l.RaiseError("invalid replacement value (a %s)", value.Type())
	}
	return append(out, text...)
}

// appendExpanded fills in a template's %0 to %9.
func (s *searcher) appendExpanded(out []byte, found capture, template string) []byte {
	for {
		plain, rest, more := strings.Cut(template, "%")
		out = append(out, plain...)
		switch {
		case !more:
			return out
		case rest == "":
			return append(out, 0) // Lua 5.1 copies the end of its C string
		case rest[0] == '0':
			out = append(out, s.text[found.start:found.end]...)
		case '1' <= rest[0] && rest[0] <= '9':
			out = append(out, lua.LVAsString(asText(s.value(int(rest[0]-'1'), found)))...)
		default:
			out = append(out, rest[0])
		}
		template = rest[1:]
	}
}
