package ordinary

import (
	"context"
	"crypto/rand"
	randv2 "math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestCodeOutsideARunIsAsItWas(t *testing.T) {
	type draw struct {
		text   string
		number uint64
	}
	draws, firstKeys := map[draw]bool{}, map[int]bool{}
	for range 50 {
		synctest.Test(t, func(*testing.T) {
			draws[draw{rand.Text(), 0}], draws[draw{"", randv2.Uint64()}] = true, true
			for key := range map[int]bool{1: true, 2: true, 3: true, 4: true} {
				firstKeys[key] = true
				break
			}
		})
	}
	if len(draws) != 100 || len(firstKeys) == 1 || time.Now().Year() < 2020 {
		t.Errorf("%d different draws of 100, first keys %v, and the time is %v", len(draws), firstKeys, time.Now())
	}
}

// Trap: a goroutine of the test's own, in real time, has a mutex that the run wants.
func TestAMutexThatIsHeldOutsideChangesNoRun(t *testing.T) {
	var metrics sync.Mutex
	s := shop(func(s *Service, ctx context.Context) error {
		metrics.Lock()
		metrics.Unlock() //nolint:staticcheck // only the wait matters
		return s.NextID(ctx)
	}, func(error) {})
	want := play(t, s, 1).Digest
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		for ctx.Err() == nil {
			metrics.Lock()
			time.Sleep(time.Millisecond)
			metrics.Unlock()
		}
	}()
	for range 10 {
		if got := play(t, s, 1).Digest; got != want {
			t.Fatalf("digest %x, not %x", got, want)
		}
	}
}
