package resp

import (
	"strconv"
	"strings"
)

const (
	renderedWidth = 120 // items that would start past this column become "..."
	renderedText  = 100 // characters kept of one string
)

// Render describes a reply in one short line that is safe to print.
func Render(reply []byte) string {
	var out strings.Builder
	render(&out, reply)
	return out.String()
}

// render writes the first value of b. It returns what follows, or false once it has given up.
func render(out *strings.Builder, b []byte) (rest []byte, more bool) {
	t, size, _ := Next(b)
	if size == 0 || out.Len() > renderedWidth {
		out.WriteString("...")
		return nil, false
	}
	rest, more = b[size:], true
	switch {
	case t.IsNull():
		out.WriteString("nil")
	case t.Kind == '$' || t.Kind == '=':
		out.WriteString(quote(t.Text))
	case t.Text != nil:
		quoted := quote(t.Text)
		out.WriteString(quoted[1 : len(quoted)-1])
	default:
		out.WriteByte('[')
		for i := 0; i < t.Children() && more; i++ {
			if i > 0 {
				out.WriteByte(' ')
			}
			rest, more = render(out, rest)
		}
		out.WriteByte(']')
	}
	return rest, more
}

func quote(text []byte) string {
	if len(text) > renderedText {
		return strconv.Quote(strings.ToValidUTF8(string(text[:renderedText]), "") + "...")
	}
	return strconv.Quote(string(text))
}
