package lockimpl_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/lockimpl"
)

func TestContention(t *testing.T) {
	for _, cluster := range []bool{false, true} {
		addr := miniredis.RunT(t).Addr()
		rdb := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: []string{addr}, IsClusterMode: cluster})
		defer rdb.Close()
		locks := lockimpl.New(rdb, lockimpl.WithLease(time.Second))
		defer locks.Close()
		for _, m := range []*lockimpl.Mutex{locks.Mutex("a"), locks.FairMutex("b")} {
			var wg sync.WaitGroup
			for i := range 4 {
				wg.Go(func() {
					err := m.Do(context.Background(), func(ctx context.Context, _ int64) error {
						if _, err := m.TryLock(lockimpl.WithoutOwnership(ctx)); !errors.Is(err, lockimpl.ErrBusy) {
							t.Errorf("TryLock: %v", err)
						}
						if i == 0 {
							time.Sleep(1100 * time.Millisecond)
						}
						return m.Do(ctx, func(ctx context.Context, _ int64) error {
							if n, err := m.HoldCount(ctx); n != 2 {
								t.Errorf("count %d, %v", n, err)
							}
							return nil
						})
					})
					if err != nil {
						t.Error(err)
					}
				})
			}
			wg.Wait()
		}
	}
}
