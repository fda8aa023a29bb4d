// Package redistest starts real Redis servers for a test, and stops them when it ends.
// Without redis-server the test is skipped, or fails if LOCKSIM_NO_SKIP=1.
package redistest

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/locksim/locksim/internal/realredis"
)

// Single is [realredis.Start].
func Single(t testing.TB, config ...string) *realredis.Server {
	t.Helper()
	s, err := realredis.Start(t.Context(), config...)
	return keep(t, s, err)
}

// Replicated is [realredis.StartReplicated].
func Replicated(t testing.TB, replicas int, config ...string) *realredis.Replicated {
	t.Helper()
	r, err := realredis.StartReplicated(t.Context(), replicas, config...)
	return keep(t, r, err)
}

// Sentinel is [realredis.StartSentinel].
func Sentinel(t testing.TB, replicas int, downAfter time.Duration, config ...string) *realredis.Replicated {
	t.Helper()
	r, err := realredis.StartSentinel(t.Context(), replicas, downAfter, config...)
	return keep(t, r, err)
}

// Cluster is [realredis.StartCluster].
func Cluster(t testing.TB, replicasEach int, config ...string) *realredis.Cluster {
	t.Helper()
	c, err := realredis.StartCluster(t.Context(), replicasEach, config...)
	return keep(t, c, err)
}

// OneShard is [realredis.StartOneShard].
func OneShard(t testing.TB, replicas int, config ...string) *realredis.Cluster {
	t.Helper()
	c, err := realredis.StartOneShard(t.Context(), replicas, config...)
	return keep(t, c, err)
}

func keep[T interface{ Stop() }](t testing.TB, started T, err error) T {
	t.Helper()
	if errors.Is(err, realredis.ErrNotInstalled) && os.Getenv("LOCKSIM_NO_SKIP") != "1" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(started.Stop)
	return started
}
