package resp

import (
	"bytes"
	"fmt"
	"iter"
	"strconv"
)

// maxLength is Redis's default limit on one string, proto-max-bulk-len.
const maxLength = 512 << 20

// A Token is one scalar, or the header of an aggregate.
type Token struct {
	Kind byte   // the type byte, such as '+' or '*'
	Text []byte // a scalar's text, pointing into the input
	Len  int    // a string's length or an aggregate's count; -1 for RESP2's nulls
}

// Children is the number of values that follow the token as its content.
func (t Token) Children() int {
	switch t.Kind {
	case '*', '~', '>':
		return max(t.Len, 0)
	case '%':
		return 2 * max(t.Len, 0)
	}
	return 0
}

// IsNull reports whether the token is a null of either protocol version.
func (t Token) IsNull() bool { return t.Kind == '_' || t.Len < 0 }

// Next reads the token that b starts with, and its size. The size is 0 if the token is incomplete.
func Next(b []byte) (Token, int, error) {
	end := bytes.IndexByte(b, '\n')
	if end < 0 {
		return Token{}, 0, nil
	}
	if end < 2 || b[end-1] != '\r' {
		return Token{}, 0, fmt.Errorf("protocol error: malformed line %.40q", b[:end+1])
	}
	t, size := Token{Kind: b[0], Text: b[1 : end-1]}, end+1
	switch t.Kind {
	case '+', '-', ':', '_', ',', '#', '(':
		return t, size, nil
	case '$', '=', '*', '~', '>', '%':
	default:
		return Token{}, 0, fmt.Errorf("protocol error: unknown type %q", t.Kind)
	}
	length, err := strconv.Atoi(string(t.Text))
	if err != nil || length < -1 || length > maxLength {
		return Token{}, 0, fmt.Errorf("protocol error: invalid length %.40q", t.Text)
	}
	t.Text, t.Len = nil, length
	if length < 0 || t.Kind != '$' && t.Kind != '=' {
		return t, size, nil
	}
	end = size + length
	if len(b) < end+2 {
		return Token{}, 0, nil
	}
	if b[end] != '\r' || b[end+1] != '\n' {
		return Token{}, 0, fmt.Errorf("protocol error: a string runs past its length of %d", length)
	}
	t.Text = b[size:end]
	return t, end + 2, nil
}

// Tokens yields the whole tokens that b starts with, each with its bytes.
func Tokens(b []byte) iter.Seq2[Token, []byte] {
	return func(yield func(Token, []byte) bool) {
		for t, size, _ := Next(b); size > 0 && yield(t, b[:size]); t, size, _ = Next(b) {
			b = b[size:]
		}
	}
}

// Parse reads the request that b starts with, and its size n, which is 0 if the request is incomplete.
// A whole request has at least one argument. The arguments do not point into b.
func Parse(b []byte) (args []string, n int, err error) {
	head, n, err := Next(b)
	if n == 0 {
		return nil, 0, err
	}
	if head.Kind != '*' || head.Len < 1 {
		return nil, 0, fmt.Errorf("protocol error: a request must be an array of strings, not %.40q", b[:n])
	}
	type span struct{ from, to int }
	spans := make([]span, 0, 16)
	for range head.Len {
		arg, size, err := Next(b[n:])
		if size == 0 {
			return nil, 0, err
		}
		if arg.Kind != '$' || arg.Len < 0 {
			return nil, 0, fmt.Errorf("protocol error: an argument must be a string, not %.40q", b[n:n+size])
		}
		n += size
		spans = append(spans, span{n - 2 - arg.Len, n - 2})
	}
	request := string(b[:n]) // one copy serves every argument
	args = make([]string, len(spans))
	for i, s := range spans {
		args[i] = request[s.from:s.to]
	}
	return args, n, nil
}
