package simtest

import (
	"database/sql/driver"
	"flag"
	"testing"
	"time"

	"github.com/locksim/locksim/examples/service/orders"
)

var benchmark = flag.Bool("benchmark", false, "measure the runs a second")

// versions take turns, so that transactions, row locks and the Redis lock all come up.
var versions = []orders.Config{
	{Guard: orders.Claim, IdempotencyKeys: true},
	{Guard: orders.UnlockBeforeCommit},
	{Guard: orders.LockOnly},
}

func TestSeedsRepeat(t *testing.T) {
	onEachEngine(t, func(t *testing.T, database driver.Connector) {
		digests := map[uint64]bool{}
		for seed := uint64(1); seed <= uint64(*seeds); seed++ {
			s := shop(database, versions[seed%3])
			first, second := play(t, s, seed).Digest, play(t, s, seed).Digest
			if digests[first] = true; first != second {
				t.Errorf("seed %d gives %x, and then %x", seed, first, second)
			}
		}
		if len(digests) != *seeds {
			t.Errorf("%d seeds give only %d digests", *seeds, len(digests))
		}
	})
}

// A run needs a *testing.T, so this benchmark is a test that judges nothing and runs only when asked.
func TestBenchmark(t *testing.T) {
	if !*benchmark {
		t.Skip("run with -benchmark")
	}
	onEachEngine(t, func(t *testing.T, database driver.Connector) {
		began := time.Now()
		for seed := uint64(1); seed <= uint64(*seeds); seed++ {
			play(t, shop(database, versions[seed%3]), seed)
		}
		t.Logf("%.1f runs a second", float64(*seeds)/time.Since(began).Seconds())
	})
}
