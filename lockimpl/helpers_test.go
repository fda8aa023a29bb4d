package lockimpl_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/lockimpl"
)

// tester is what a *testing.T, a *testing.B and a *rapid.T have in common.
type tester interface {
	Helper()
	Cleanup(func())
	Context() context.Context
	Errorf(format string, args ...any)
	Fatal(args ...any)
	Fatalf(format string, args ...any)
}

// kind is one of the two locks.
type kind struct {
	name  string
	mutex func(*lockimpl.Client, string, ...lockimpl.MutexOption) *lockimpl.Mutex
}

var (
	plain = kind{"plain", (*lockimpl.Client).Mutex}
	fair  = kind{"fair", (*lockimpl.Client).FairMutex}
	kinds = []kind{plain, fair}
)

func openLocks(t tester, rdb redis.UniversalClient, opts ...lockimpl.Option) *lockimpl.Client {
	locks := lockimpl.New(rdb, opts...)
	t.Cleanup(func() { locks.Close() })
	return locks
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustLock(ctx context.Context, t tester, m *lockimpl.Mutex) *lockimpl.Hold {
	t.Helper()
	hold, err := m.TryLock(ctx)
	must(t, err)
	return hold
}

var namesUsed atomic.Int64

func uniqueName() string { return fmt.Sprint("name:", namesUsed.Add(1)) }

// holdMany takes n locks, of each kind in turn.
func holdMany(t tester, locks *lockimpl.Client, n int) (holds []*lockimpl.Hold, names []string) {
	t.Helper()
	for i := range n {
		names = append(names, uniqueName())
		holds = append(holds, mustLock(t.Context(), t, kinds[i%2].mutex(locks, names[i])))
	}
	return holds, names
}

func equal[T comparable](t tester, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

var sentinels = []error{
	lockimpl.ErrBusy, lockimpl.ErrNotHeld, lockimpl.ErrLost, lockimpl.ErrUnknownOutcome,
	lockimpl.ErrNotReplicated, lockimpl.ErrClosed, lockimpl.ErrUpgrade, lockimpl.ErrOtherSize, context.Canceled, context.DeadlineExceeded,
}

// matches checks that err is each of want, and none of the other errors that a caller might test for.
func matches(t tester, err error, want ...error) {
	t.Helper()
	if err == nil {
		t.Errorf("got no error, want %v", want)
		return
	}
	for _, sentinel := range sentinels {
		if wanted := errors.Is(errors.Join(want...), sentinel); errors.Is(err, sentinel) != wanted {
			t.Errorf("errors.Is(%q, %q) should be %v", err, sentinel, wanted)
		}
	}
}

func says(t tester, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v, want an error that says %q", err, word)
		}
	}
}

// failsWith checks that err has the words, and is none of the errors that a caller might test for.
func failsWith(t tester, err error, words ...string) {
	t.Helper()
	matches(t, err)
	says(t, err, words...)
}

// patience bounds a wait on the real clock. Only a test that fails ever uses it up.
const patience = 20 * time.Second

func eventually(t tester, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// pending is a Lock call on another goroutine.
type pending struct {
	cancel context.CancelFunc
	done   chan struct{}
	hold   *lockimpl.Hold
	err    error
	ended  time.Time
}

func startLock(ctx context.Context, m *lockimpl.Mutex) *pending { return startCall(ctx, m.Lock) }

// taker is one way to ask for a hold.
type taker func(context.Context) (*lockimpl.Hold, error)

func startCall(ctx context.Context, take taker) *pending {
	p := &pending{done: make(chan struct{})}
	ctx, p.cancel = context.WithCancel(ctx)
	go func() {
		defer close(p.done)
		p.hold, p.err = take(ctx)
		p.ended = time.Now()
	}()
	return p
}

func (p *pending) waiting() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

func (p *pending) granted(t tester, within time.Duration) *lockimpl.Hold {
	t.Helper()
	select {
	case <-p.done:
	case <-time.After(within):
		t.Fatalf("the waiter did not get the lock within %v", within)
	}
	must(t, p.err)
	return p.hold
}

func (p *pending) giveUp() error {
	p.cancel()
	<-p.done
	return p.err
}

func awaitEnd(t tester, hold *lockimpl.Hold, within time.Duration) error {
	t.Helper()
	select {
	case <-hold.Context().Done():
	case <-time.After(within):
		t.Fatalf("the hold did not end within %v", within)
	}
	return context.Cause(hold.Context())
}

// Redisson's names, spelled out here so that a change to the lock's own is caught.
func queueKey(name string) string    { return "redisson_lock_queue:{" + name + "}" }
func timeoutsKey(name string) string { return "redisson_lock_timeout:{" + name + "}" }
func counterKey(name string) string  { return "redisson_lock_token:{" + name + "}" }
func channelOf(name string) string   { return "redisson_lock__channel:{" + name + "}" }

func lineKey(name string) string { return "lockimpl_line:{" + name + "}" }
