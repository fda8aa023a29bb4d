package realredis_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/internal/realredis"
	"github.com/locksim/locksim/internal/realredis/redistest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRestartKeepsWhatWasSaved(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	s := redistest.Single(t, "appendonly yes", "appendfsync always")
	must(t, s.Client.Set(ctx, "k", "v", 0).Err())
	must(t, s.Restart(ctx))
	if got := s.Client.Get(ctx, "k").Val(); got != "v" {
		t.Errorf("after a restart: %q", got)
	}
	s.Stop()
	if s.Running() {
		t.Error("still running after Stop")
	}
}

func TestStartSaysWhyItFailed(t *testing.T) {
	redistest.Single(t)
	if _, err := realredis.Start(t.Context(), "no-such-setting 1"); err == nil || !strings.Contains(err.Error(), "no-such-setting") {
		t.Errorf("bad config: %v", err)
	}
	t.Setenv("LOCKSIM_REDIS_SERVER", "no-such-program")
	if _, err := realredis.Start(t.Context()); !errors.Is(err, realredis.ErrNotInstalled) {
		t.Errorf("missing program: %v", err)
	}
}

func TestSentinelPromotesAReplica(t *testing.T) {
	t.Parallel()
	r := redistest.Sentinel(t, 1, time.Second)
	r.Nodes[0].Kill()
	primary, err := r.AwaitFailover(t.Context(), r.Nodes[0])
	must(t, err)
	must(t, primary.Client.Set(t.Context(), "k", "v", 0).Err())
}

func TestSlotMoves(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	c := redistest.Cluster(t, 0)
	move, err := c.BeginMove(ctx, "k")
	must(t, err)
	if _, ok := redis.IsAskError(move.From.Client.Get(ctx, "k").Err()); !ok {
		t.Error("no ASK during the move")
	}
	must(t, move.Finish(ctx))
	if addr, _ := redis.IsMovedError(move.From.Client.Get(ctx, "k").Err()); addr != move.To.Addr {
		t.Errorf("MOVED points to %q, not %s", addr, move.To.Addr)
	}
}
