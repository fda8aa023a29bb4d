// Package bubble runs a function in a synctest bubble, with the process's
// sources of randomness seeded, and turns a hang into an error.
package bubble

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"math"
	"math/rand"
	randv2 "math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/locksim/locksim/internal/dice"
	"github.com/locksim/locksim/internal/seededruntime"
)

// turn lets one bubble at a time have the process's global state.
var turn sync.Mutex

// Body is what runs in the bubble. It adds to progress while it is getting somewhere,
// and reports whether timers or channels of the bubble may be left in a sync.Pool.
// If it finds progress negative, it was given up as hung, and must go no further.
// The hooks are nil on the stock runtime.
type Body func(progress *atomic.Int64, hooks seededruntime.Hooks, outside *Outside) (pooled bool)

// Run runs body. It returns where a goroutine was started that outlived body, if one did.
func Run(t *testing.T, seed uint64, body Body) (leak string, err error) {
	turn.Lock()
	defer turn.Unlock()
	hooks, err := seededruntime.Find()
	if err != nil {
		return "", err
	}
	redis.SetLogger(quiet{})
	defer logging.Enable()
	if hooks == nil {
		defer seedGlobals(seed)()
	}
	outside := newOutside()
	defer outside.close()
	var progress atomic.Int64
	type ending struct {
		leak   string
		pooled bool
		err    error
	}
	ended := make(chan ending, 1)
	go func() {
		var end ending
		defer func() {
			switch cause := recover(); {
			case strings.HasPrefix(fmt.Sprint(cause), "deadlock: all goroutines"):
				end.err = errors.New("the run hung: the workload's Start, or a function that a Service runs, waits for a mutex or channel that nothing frees")
			case strings.HasPrefix(fmt.Sprint(cause), "deadlock"):
				end.leak = leakSite()
			case cause != nil:
				end.err = Panic(cause)
			}
			ended <- end
		}()
		if hooks != nil {
			hooks.SeedNextBubble(seed)
		}
		synctest.Test(t, func(*testing.T) {
			defer func() {
				if cause := recover(); cause != nil {
					end.pooled, end.err = true, Panic(cause)
				}
			}()
			end.pooled = body(&progress, hooks, outside)
		})
	}()
	end, hang := watch(ended, &progress, &outside.busy)
	if hang != nil {
		progress.Store(math.MinInt64)
	}
	if end.pooled || hang != nil {
		EmptyPools()
	}
	if hang != nil {
		return "", Hang{hang}
	}
	return end.leak, end.err
}

// Hang is the error of a run that stopped getting anywhere.
type Hang struct{ error }

// EmptyPools clears every sync.Pool. A timer that crosses from one bubble to another kills the process.
// On the seeded runtime, processes use no pools.
func EmptyPools() {
	if !seededruntime.Active() {
		runtime.GC()
		runtime.GC()
	}
}

// Panic describes a recovered panic. Call it in the deferred function.
func Panic(cause any) error {
	return fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
}

type seededReader struct {
	mu   sync.Mutex
	dice dice.Dice
}

func (r *seededReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.dice.Read(p)
}

type quiet struct{}

func (quiet) Printf(context.Context, string, ...any) {}

//nolint:staticcheck // rand.Seed is the only way to reach the stream that go-redis and redsync draw from
func seedGlobals(seed uint64) (restore func()) {
	settings, hadSettings := os.LookupEnv("GODEBUG")
	reader := cryptorand.Reader
	_ = os.Setenv("GODEBUG", settings+",randseednop=0")
	rand.Seed(int64(seed))
	cryptorand.Reader = &seededReader{dice: dice.Dice(seed).For("crypto/rand")}
	return func() {
		cryptorand.Reader = reader
		rand.Seed(randv2.Int64())
		if hadSettings {
			_ = os.Setenv("GODEBUG", settings)
		} else {
			_ = os.Unsetenv("GODEBUG")
		}
	}
}
