package sim_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/lockimpl"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

// toldOf returns the whole story of two clients that each do something with Redis, one after the other.
func toldOf(t *testing.T, do func(ctx context.Context, rdb redis.UniversalClient)) string {
	t.Helper()
	s := handling(func(thread *sim.Thread, p *sim.Process, _ *sim.Service) error {
		time.Sleep(time.Duration(p.Index()) * time.Second)
		do(thread.Context(), p.Redis())
		return nil
	})
	s.Topology, s.Rounds, s.Think = sim.Single, 1, time.Minute
	return strings.Join(story.Tell(mustPlay(t, s, sim.Trial{Seed: 1, Faults: faults.Plan{}}).History, model.Violation{}), "\n")
}

func TestAStoryCallsNoOtherKeyALock(t *testing.T) {
	const limiter = `local n = redis.call("get", KEYS[1]) redis.call("set", KEYS[1], (n or 0) + 1, "ex", 9)`
	for name, do := range map[string]func(context.Context, redis.UniversalClient){
		"a cache entry": func(ctx context.Context, rdb redis.UniversalClient) {
			rdb.Set(ctx, "k", "page", time.Minute)
			rdb.Del(ctx, "k")
		},
		"a cache entry that is added if missing": func(ctx context.Context, rdb redis.UniversalClient) {
			rdb.Get(ctx, "k")
			rdb.SetNX(ctx, "k", "page", time.Minute)
			rdb.Del(ctx, "k")
		},
		"a counter": func(ctx context.Context, rdb redis.UniversalClient) {
			rdb.Incr(ctx, "k")
			rdb.Expire(ctx, "k", time.Minute)
		},
		"a counter that is begun if missing": func(ctx context.Context, rdb redis.UniversalClient) {
			rdb.SetNX(ctx, "k", 0, time.Minute)
			rdb.Incr(ctx, "k")
			rdb.Del(ctx, "k")
		},
		"a counter in a script": func(ctx context.Context, rdb redis.UniversalClient) { rdb.Eval(ctx, limiter, []string{"k"}) },
		"an idempotency key":    func(ctx context.Context, rdb redis.UniversalClient) { rdb.SetNX(ctx, "k", "seen", time.Minute) },
		"a session": func(ctx context.Context, rdb redis.UniversalClient) {
			rdb.HSet(ctx, "k", "user", "ann", "role", "admin")
			rdb.Expire(ctx, "k", time.Minute)
		},
	} {
		if told := toldOf(t, do); strings.Contains(told, "lock") || !strings.Contains(told, `stores key "k" for client-1`) {
			t.Errorf("%s is told as:\n%s", name, told)
		}
	}
}

func TestAStoryKnowsALockAndItsHolder(t *testing.T) {
	for name, do := range map[string]func(context.Context, redis.UniversalClient){
		"with one value for all": func(ctx context.Context, rdb redis.UniversalClient) {
			rdb.SetNX(ctx, "k", 1, time.Minute)
			rdb.Del(ctx, "k")
		},
		"that looks before it deletes": func(ctx context.Context, rdb redis.UniversalClient) {
			rdb.SetNX(ctx, "k", "mine", time.Minute)
			rdb.Get(ctx, "k")
			rdb.Del(ctx, "k")
		},
		"of redsync": func(ctx context.Context, rdb redis.UniversalClient) {
			if mutex := redsync.New(goredis.NewPool(rdb)).NewMutex("k"); mutex.LockContext(ctx) == nil {
				_, _ = mutex.UnlockContext(ctx)
			}
		},
		"of lockimpl": func(ctx context.Context, rdb redis.UniversalClient) {
			client := lockimpl.New(rdb)
			defer client.Close()
			if hold, err := client.Mutex("k").Lock(ctx); err == nil {
				_ = hold.Unlock(ctx)
			}
		},
	} {
		told := toldOf(t, do)
		if !strings.Contains(told, `stores client-1's lock "k"`) || !strings.Contains(told, `stores client-2's lock "k"`) || strings.Contains(told, "key") {
			t.Errorf("a lock %s is told as:\n%s", name, told)
		}
	}
}

func TestACacheEntryIsNoGrant(t *testing.T) {
	s := handling(func(thread *sim.Thread, p *sim.Process, _ *sim.Service) error {
		p.Redis().Set(thread.Context(), "cache", "page", time.Minute)
		return p.Redis().SetNX(thread.Context(), "job", "mine", time.Minute).Err()
	})
	s.Clients, s.Rounds = 1, 1
	last := ""
	for _, e := range s.Script(t, faults.Fault{Kind: faults.Pause, Moment: faults.Granted, Length: time.Second}).History.Events {
		if e.Kind == model.Fault {
			break
		}
		last = e.Name
	}
	if last != "job" {
		t.Errorf("the first grant is of %q, want job", last)
	}
}

func TestATraceShowsNoPasswordAndNoRawBytes(t *testing.T) {
	run := onceOn(t, sim.Single, nil, func(thread *sim.Thread, p *sim.Process) {
		p.Redis().Pipelined(thread.Context(), func(pipe redis.Pipeliner) error { //nolint:errcheck // the trace tells
			pipe.Do(thread.Context(), "auth", "secret")
			pipe.Do(thread.Context(), "hello", 3, "auth", "ann", "secret")
			return pipe.Echo(thread.Context(), "\xff\x00").Err()
		})
	})
	if sent := eventsOf(run, model.Message); len(sent) == 0 || sent[0].Text != "AUTH; HELLO 3; ECHO 0xff00" {
		t.Errorf("the messages are %+v", sent)
	}
}
