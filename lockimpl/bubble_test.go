package lockimpl_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/lockimpl"
)

// Tests of timing and of faults run on miniredis under a fake clock, where they are exact and take no time.

const (
	lease = 30 * time.Second
	// instant is long enough for every request and message, and too short for any fallback timer.
	instant = time.Millisecond
	name    = "order:42"
)

// world is a miniredis in a bubble.
type world struct {
	tester
	kind
	server *miniredis.Miniredis
	rdb    *redis.Client // for looking inside
	ctx    context.Context
}

// inBubble runs a test once for each of the kinds.
func inBubble(t *testing.T, kinds []kind, test func(w *world)) {
	for _, k := range kinds {
		t.Run(k.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(newWorld(t, k)) })
		})
	}
}

func newWorld(t tester, k kind) *world {
	w := &world{tester: t, kind: k, server: miniredis.NewMiniRedis(), ctx: t.Context()}
	w.server.ClockTTL(true)
	t.Cleanup(w.server.Close)
	w.rdb = w.connect(new(link))
	loadScripts(t, w.rdb)
	return w
}

func loadScripts(t tester, rdb redis.UniversalClient) {
	for _, source := range lockimpl.ScriptSources() {
		must(t, rdb.ScriptLoad(context.Background(), source).Err())
	}
}

func (w *world) connect(l *link) *redis.Client {
	rdb := redis.NewClient(&redis.Options{
		Addr:     "127.0.0.1:1",
		PoolSize: 100, // a full pool uses timers that must not pass from one bubble to the next
		Dialer: func(context.Context, string, string) (net.Conn, error) {
			conn, err := w.server.Dial()
			return l.wrap(conn), err
		},
	})
	rdb.AddHook(l)
	w.Cleanup(func() { rdb.Close() })
	return rdb
}

// process is a client of the lock, with a link of its own that a test can break.
type process struct {
	*lockimpl.Mutex
	*link
	locks *lockimpl.Client
}

func (w *world) process(opts ...lockimpl.Option) process {
	l := new(link)
	locks := openLocks(w, w.connect(l), opts...)
	return process{w.mutex(locks, name), l, locks}
}

func (w *world) lock(p process) *lockimpl.Hold { return mustLock(w.ctx, w, p.Mutex) }

// wait returns once a Lock call is asleep.
func (w *world) wait(m *lockimpl.Mutex) *pending {
	p := startLock(w.ctx, m)
	time.Sleep(instant)
	return p
}

func (w *world) count(owner string) string { return w.rdb.HGet(w.ctx, name, owner).Val() }
func (w *world) locked() bool              { return w.rdb.Exists(w.ctx, name).Val() == 1 }
func (w *world) ttl() time.Duration        { return w.rdb.PTTL(w.ctx, name).Val() }

// A fault decides the fate of a request. It may call send, at once or later, or not at all.
type fault func(send func() error) error

func loseRequest(func() error) error { return io.ErrUnexpectedEOF }

func loseReply(send func() error) error {
	_ = send()
	return io.ErrUnexpectedEOF
}

func sendTwice(send func() error) error {
	_ = send()
	return send()
}

func lateReply(d time.Duration) fault {
	return func(send func() error) error {
		defer time.Sleep(d)
		return send()
	}
}

func lateRequest(d time.Duration) fault {
	return func(send func() error) error {
		time.Sleep(d)
		return send()
	}
}

type callKey struct{}

// link is a go-redis hook that records the lock's requests and applies faults to them.
type link struct {
	mu       sync.Mutex
	next     []fault
	standing fault
	sent     [][]any // each script command
	calls    []any   // each round trip's value for callKey
	conns    []*wire
}

// breakNext applies each fault to one of the coming requests.
func (l *link) breakNext(faults ...fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.next = faults
}

// breakAll applies f to every request from now on; nil heals the link.
func (l *link) breakAll(f fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.standing = f
}

func (l *link) requests() [][]any {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.sent)
}

func (l *link) roundTrips() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.calls)
}

func (l *link) carry(ctx context.Context, cmds []redis.Cmder, send func(context.Context) error) error {
	if verb := cmds[0].Name(); verb != "evalsha" && verb != "eval" {
		return send(ctx)
	}
	l.mu.Lock()
	l.calls = append(l.calls, ctx.Value(callKey{}))
	for _, cmd := range cmds {
		l.sent = append(l.sent, cmd.Args())
	}
	f := l.standing
	if len(l.next) > 0 {
		f, l.next = l.next[0], l.next[1:]
	}
	l.mu.Unlock()
	if f == nil {
		return send(ctx)
	}
	// A request that is on its way cannot be called back.
	err := f(func() error { return send(context.WithoutCancel(ctx)) })
	for _, cmd := range cmds {
		if err != nil {
			cmd.SetErr(err)
		}
	}
	return err
}

func (l *link) DialHook(next redis.DialHook) redis.DialHook { return next }

func (l *link) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		return l.carry(ctx, []redis.Cmder{cmd}, func(ctx context.Context) error { return next(ctx, cmd) })
	}
}

func (l *link) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		return l.carry(ctx, cmds, func(ctx context.Context) error { return next(ctx, cmds) })
	}
}

// wire is a connection that can go deaf.
type wire struct {
	net.Conn
	subscribed, deaf atomic.Bool
}

func (l *link) wrap(conn net.Conn) net.Conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conns = append(l.conns, &wire{Conn: conn})
	return l.conns[len(l.conns)-1]
}

func (w *wire) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte("\r\nsubscribe\r\n")) {
		w.subscribed.Store(true)
	}
	return w.Conn.Write(p)
}

func (w *wire) Read(p []byte) (int, error) {
	for {
		if n, err := w.Conn.Read(p); err != nil || !w.deaf.Load() {
			return n, err
		}
	}
}

func (l *link) subscriptions() []*wire {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.conns), func(w *wire) bool { return !w.subscribed.Load() })
}
