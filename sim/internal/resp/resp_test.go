package resp

import (
	"slices"
	"strings"
	"testing"
)

func TestParseWaitsForAWholeRequest(t *testing.T) {
	want := []string{"set", "", "two\r\nlines"}
	request := Strings(nil, want...)
	for cut := range len(request) {
		if args, n, err := Parse(request[:cut]); n != 0 || err != nil {
			t.Fatalf("the first %d bytes gave %q, %d, %v", cut, args, n, err)
		}
	}
	input := Strings(request, "next")
	args, n, err := Parse(input)
	clear(input)
	if !slices.Equal(args, want) || n != len(request) || err != nil {
		t.Fatalf("got %q, %d, %v", args, n, err)
	}
}

func TestParseRefusesWhatIsNotARequest(t *testing.T) {
	for _, input := range []string{
		"PING\r\n", "\r\n", "*1\n", "*0\r\n", "*-1\r\n", "*x\r\n", "+OK\r\n", "*1\r\n:1\r\n",
		"*1\r\n$-1\r\n", "*1\r\n$1\r\nab\r\n", "*1\r\n$9223372036854775807\r\n",
	} {
		if args, _, err := Parse([]byte(input)); err == nil {
			t.Errorf("%q was accepted as %q", input, args)
		}
	}
}

func TestRender(t *testing.T) {
	for _, c := range []struct {
		reply []byte
		want  string
	}{
		{Simple(nil, "OK"), "OK"},
		{Error(nil, "ERR two\nlines"), "ERR two lines"},
		{Int(nil, -2), "-2"},
		{Null(nil), "nil"},
		{NullBulk(nil), "nil"},
		{Bulk(nil, "\x1b[31m"), `"\x1b[31m"`},
		{Int(Bulk(MapHeader(nil, 1), "a"), 1), `["a" 1]`},
		{Strings(Int(PushHeader(nil, 2), 1), ""), `[1 [""]]`},
		{Int(ArrayHeader(nil, 2), 1), "[1 ...]"},
	} {
		if got := Render(c.reply); got != c.want {
			t.Errorf("%q gave %s, want %s", c.reply, got, c.want)
		}
	}
	long := Strings(nil, slices.Repeat([]string{strings.Repeat("é", 500)}, 500)...)
	if got := Render(long); len(got) > 2*renderedWidth {
		t.Errorf("a long reply gave %d bytes", len(got))
	}
}
