package redisnode

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// A searcher matches one of Lua 5.1's patterns as Lua does, by reading it as it goes.
// gopher-lua compiles the pattern at every call, which takes far longer than the match.
type searcher struct {
	l        *lua.LState // for errors
	text     string
	captures []capture
}

// A capture is a part of the text. Its end is an offset, or else unclosed or position.
type capture struct{ start, end int }

const (
	noMatch = -1

	unclosed = -1
	position = -2 // written ()

	maxCaptures = 32
)

// matchAt returns where a match that starts at an offset ends, or noMatch.
func (s *searcher) matchAt(at int, pattern string) int {
	s.captures = s.captures[:0]
	return s.match(at, pattern)
}

func (s *searcher) match(at int, pattern string) int {
	for at != noMatch && pattern != "" {
		var escaped byte
		if pattern[0] == '%' && len(pattern) > 1 {
			escaped = pattern[1]
		}
		switch {
		case strings.HasPrefix(pattern, "()"):
			return s.open(capture{at, position}, pattern[2:])
		case pattern[0] == '(':
			return s.open(capture{at, unclosed}, pattern[1:])
		case pattern[0] == ')':
			return s.close(at, pattern[1:])
		case pattern == "$":
			if at < len(s.text) {
				return noMatch
			}
			return at
		case escaped == 'b':
			at, pattern = s.balanced(at, pattern[2:])
		case escaped == 'f':
			at, pattern = s.frontier(at, pattern[2:])
		case '0' <= escaped && escaped <= '9':
			at, pattern = s.again(at, int(escaped)-'1'), pattern[2:]
		default:
			item, rest := s.cutItem(pattern)
			if rest != "" && (rest[0] == '*' || rest[0] == '+' || rest[0] == '?' || rest[0] == '-') {
				return s.repeat(at, item, rest[0], rest[1:])
			}
			if !s.fits(at, item) {
				return noMatch
			}
			at, pattern = at+1, rest
		}
	}
	return at
}

func (s *searcher) repeat(at int, item string, suffix byte, rest string) int {
	if suffix == '-' {
		for ; ; at++ {
			if end := s.match(at, rest); end != noMatch || !s.fits(at, item) {
				return end
			}
		}
	}
	furthest := at
	for s.fits(furthest, item) && (suffix != '?' || furthest == at) {
		furthest++
	}
	if suffix == '+' {
		at++
	}
	for ; furthest >= at; furthest-- {
		if end := s.match(furthest, rest); end != noMatch {
			return end
		}
	}
	return noMatch
}

func (s *searcher) open(c capture, rest string) int {
	if len(s.captures) == maxCaptures {
		s.l.RaiseError("too many captures")
	}
	s.captures = append(s.captures, c)
	end := s.match(c.start, rest)
	if end == noMatch {
		s.captures = s.captures[:len(s.captures)-1]
	}
	return end
}

func (s *searcher) close(at int, rest string) int {
	i := len(s.captures) - 1
	for i >= 0 && s.captures[i].end != unclosed {
		i--
	}
	if i < 0 {
		s.l.RaiseError("invalid pattern capture")
	}
	s.captures[i].end = at
	end := s.match(at, rest)
	if end == noMatch {
		s.captures[i].end = unclosed
	}
	return end
}

// again matches the text of an earlier capture.
func (s *searcher) again(at, i int) int {
	if i < 0 || i >= len(s.captures) || s.captures[i].end == unclosed {
		s.l.RaiseError("invalid capture index")
	}
	c := s.captures[i]
	if c.end == position || !strings.HasPrefix(s.text[at:], s.text[c.start:c.end]) {
		return noMatch
	}
	return at + c.end - c.start
}

// balanced matches what follows %b.
func (s *searcher) balanced(at int, pattern string) (end int, rest string) {
	if len(pattern) < 2 {
		s.l.RaiseError("unbalanced pattern")
	}
	if !strings.HasPrefix(s.text[at:], pattern[:1]) {
		return noMatch, ""
	}
	for end, depth := at+1, 1; end < len(s.text); end++ {
		switch s.text[end] {
		case pattern[1]:
			if depth--; depth == 0 {
				return end + 1, pattern[2:]
			}
		case pattern[0]:
			depth++
		}
	}
	return noMatch, ""
}

// frontier matches what follows %f. The text counts as having a zero byte at either end.
func (s *searcher) frontier(at int, pattern string) (end int, rest string) {
	if !strings.HasPrefix(pattern, "[") {
		s.l.RaiseError("missing '[' after '%%f' in pattern")
	}
	set, rest := s.cutItem(pattern)
	var last, next byte
	if at > 0 {
		last = s.text[at-1]
	}
	if at < len(s.text) {
		next = s.text[at]
	}
	if inSet(last, set) || !inSet(next, set) {
		return noMatch, ""
	}
	return at, rest
}

// cutItem cuts off the part of a pattern that stands for one byte.
func (s *searcher) cutItem(pattern string) (item, rest string) {
	size := 1
	switch pattern[0] {
	case '%':
		size = 2
	case '[':
		if strings.HasPrefix(pattern, "[^") {
			size++
		}
		// A ] that comes first is a member.
		for first := size; size < len(pattern) && (size == first || pattern[size] != ']'); size++ {
			if pattern[size] == '%' {
				size++
			}
		}
		size++
	}
	if size > len(pattern) {
		s.l.RaiseError("malformed pattern")
	}
	return pattern[:size], pattern[size:]
}

func (s *searcher) fits(at int, item string) bool {
	if at == len(s.text) {
		return false
	}
	switch item[0] {
	case '.':
		return true
	case '%':
		return inClass(s.text[at], item[1])
	case '[':
		return inSet(s.text[at], item)
	}
	return s.text[at] == item[0]
}

// inSet takes the set with its brackets.
func inSet(b byte, set string) bool {
	members, negated := strings.CutPrefix(set[1:], "^")
	for found := false; len(members) > 1; {
		switch {
		case members[0] == '%':
			found, members = inClass(b, members[1]), members[2:]
		case len(members) > 3 && members[1] == '-':
			found, members = members[0] <= b && b <= members[2], members[3:]
		default:
			found, members = members[0] == b, members[1:]
		}
		if found {
			return !negated
		}
	}
	return negated
}

// inClass takes the byte after a %. A capital stands for the complement, and anything but a class's letter for itself.
func inClass(b, class byte) bool {
	const small = 'a' - 'A'
	letter, digit := 'a' <= b|small && b|small <= 'z', '0' <= b && b <= '9'
	var in bool
	switch class | small {
	case 'a':
		in = letter
	case 'c':
		in = b < ' ' || b == 0x7f
	case 'd':
		in = digit
	case 'l':
		in = letter && b >= 'a'
	case 'p':
		in = ' ' < b && b < 0x7f && !letter && !digit
	case 's':
		in = b == ' ' || '\t' <= b && b <= '\r'
	case 'u':
		in = letter && b < 'a'
	case 'w':
		in = letter || digit
	case 'x':
		in = digit || letter && b|small <= 'f'
	case 'z':
		in = b == 0
	default:
		return b == class
	}
	return in == (class >= 'a')
}
