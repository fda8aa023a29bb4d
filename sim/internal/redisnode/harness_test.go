package redisnode

import (
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/locksim/locksim/internal/realredis/redistest"
	"github.com/locksim/locksim/sim/internal/resp"
)

// patience bounds every wait for a real server. It is long because the machine may be busy.
const patience = time.Minute

func startRedis(t *testing.T, config ...string) (addr string) {
	t.Helper()
	return redistest.Single(t, config...).Addr
}

// A tester is a *testing.T or a *rapid.T.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// A reply is one decoded value.
type reply struct {
	kind  byte
	text  string
	items []reply
}

// decode reads the value that b starts with, and its size, which is 0 if it is incomplete.
func decode(b []byte) (reply, int) {
	token, size, _ := resp.Next(b)
	if size == 0 {
		return reply{}, 0
	}
	r := reply{kind: token.Kind, text: string(token.Text)}
	if token.Len < 0 {
		r.text = "(nil)"
	}
	for range token.Children() {
		item, n := decode(b[size:])
		if n == 0 {
			return reply{}, 0
		}
		r.items, size = append(r.items, item), size+n
	}
	return r, size
}

// String is the type byte, then the text or the items: `:1`, `$(nil)`, `*[$a $b]`.
func (r reply) String() string {
	if r.text == "" && strings.IndexByte("*~%>", r.kind) >= 0 {
		return fmt.Sprintf("%c%v", r.kind, r.items)
	}
	return string(r.kind) + r.text
}

func (r reply) texts() (texts []string) {
	for _, item := range r.items {
		texts = append(texts, item.text)
	}
	return texts
}

// sorted orders the items, taken in groups, of a reply whose order Redis leaves open.
func (r reply) sorted(group int) reply {
	groups := slices.SortedFunc(slices.Chunk(r.items, group), func(a, b []reply) int {
		return strings.Compare(a[0].text, b[0].text)
	})
	r.items = slices.Concat(groups...)
	return r
}

// A bench is a node with a hand-driven clock and a record of its callbacks.
type bench struct {
	*Node
	clock      time.Time
	timers     []func()
	writes     []Write
	unmodelled []string
	hungUp     int
}

func newBench(t tester, route func(slot int) Route) *bench {
	b := &bench{clock: time.Now()}
	b.Node = New(Config{
		Now:          func() time.Time { return b.clock },
		After:        func(_ time.Duration, f func()) { b.timers = append(b.timers, f) },
		OnWrite:      func(w Write, _ *Session) { b.writes = append(b.writes, w) },
		OnUnmodelled: func(command string) { b.unmodelled = append(b.unmodelled, command) },
		OnHangUp:     func(*Session) { b.hungUp++ },
		Route:        route,
		Linked:       func() bool { return true },
	})
	t.Cleanup(b.Release)
	return b
}

// A conn is a client of a simulated or a real server.
type conn struct {
	t       tester
	session *Session
	socket  net.Conn
	unread  []byte
}

func (b *bench) connect(t tester) *conn {
	c := &conn{t: t}
	c.session = b.Open(func(reply []byte, _ bool) { c.unread = append(c.unread, reply...) })
	return c
}

func dial(t tester, addr string) *conn {
	t.Helper()
	socket, err := net.Dial("tcp", addr)
	check(t, err)
	t.Cleanup(func() { socket.Close() })
	return &conn{t: t, socket: socket}
}

func (c *conn) send(args ...string) {
	if c.session != nil {
		c.session.Do(args)
	} else if _, err := c.socket.Write(resp.Strings(nil, args...)); err != nil {
		c.t.Fatalf("%v", err)
	}
}

func (c *conn) receive() reply {
	c.t.Helper()
	for {
		if r, size := decode(c.unread); size > 0 {
			c.unread = c.unread[size:]
			return r
		}
		if c.session != nil {
			c.t.Fatalf("the node sent no whole reply: %q", c.unread)
		}
		_ = c.socket.SetReadDeadline(time.Now().Add(patience))
		var buffer [4096]byte
		n, err := c.socket.Read(buffer[:])
		if err != nil {
			c.t.Fatalf("reading from Redis: %v", err)
		}
		c.unread = append(c.unread, buffer[:n]...)
	}
}

func (c *conn) do(args ...string) reply {
	c.t.Helper()
	c.send(args...)
	return c.receive()
}

var word = regexp.MustCompile(`<<(?s:.*?)>>|\S+`)

// words splits a command at spaces, except between << and >>.
func words(line string) []string {
	args := word.FindAllString(line, -1)
	for i, arg := range args {
		args[i] = strings.TrimSuffix(strings.TrimPrefix(arg, "<<"), ">>")
	}
	return args
}

func (c *conn) expect(line, want string) {
	c.t.Helper()
	if got := c.do(words(line)...).String(); got != want {
		c.t.Fatalf("%s\n got %s\nwant %s", line, got, want)
	}
}

// await repeats a command until the reply contains want.
func (c *conn) await(line, want string) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		got := c.do(words(line)...).String()
		if strings.Contains(got, want) {
			return
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("%s never gave %s; last it gave %s", line, want, got)
		}
	}
}

// infoField reads a number from INFO.
func (c *conn) infoField(section, name string) int {
	c.t.Helper()
	match := regexp.MustCompile(name + `:(\d+)`).FindStringSubmatch(c.do("info", section).text)
	if match == nil {
		c.t.Fatalf("INFO %s has no %s", section, name)
	}
	n, _ := strconv.Atoi(match[1])
	return n
}

// isOld reports whether a real server is from before Redis 8, which the node follows where they differ.
func (c *conn) isOld() bool { return c.infoField("server", "redis_version") < 8 }

// A twin is one connection to a simulated server and one to a real server in the same state.
type twin struct {
	t         tester
	sim, real *conn
}

func newTwin(t tester, b *bench, addr string) twin { return twin{t, b.connect(t), dial(t, addr)} }

// same runs each command on both servers, and fails unless the replies are equal.
func (w twin) same(lines ...string) {
	w.t.Helper()
	for _, line := range lines {
		w.send(line)
		w.sameNext(line)
	}
}

func (w twin) send(line string) {
	w.sim.send(words(line)...)
	w.real.send(words(line)...)
}

// sameNext compares the next value that each server sends.
func (w twin) sameNext(what string) string {
	w.t.Helper()
	sim, real := w.sim.receive().String(), w.real.receive().String()
	if sim != real {
		w.t.Fatalf("%s\n node: %q\nRedis: %q", what, sim, real)
	}
	return real
}

// both runs a command on both servers, and fails unless the replies are equal and start with prefix.
func (w twin) both(line, prefix string) {
	w.t.Helper()
	w.send(line)
	if got := w.sameNext(line); !strings.HasPrefix(got, prefix) {
		w.t.Fatalf("%s: both gave %q, want %q", line, got, prefix)
	}
}

func (w twin) useProtocol(version string) {
	w.sim.do("hello", version)
	w.real.do("hello", version)
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
