package redisset_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/seededruntime"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/bubble"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/redisset"
)

// key is the one watched lock, at which faults are aimed.
const key = "lock"

// user is one client of a deployment.
type user struct {
	redis.UniversalClient
	all   []redis.UniversalClient
	t     *testing.T
	ctx   context.Context
	start time.Time
	open  func(redis.UniversalOptions) redis.UniversalClient
}

// play runs script as the only client of a deployment, under a plan, all of which must take effect.
func play(t *testing.T, config redisset.Config, plan faults.Plan, script func(u user)) history {
	t.Helper()
	var k *observe.World
	var failure error
	config.Clients = 1
	leak, err := bubble.Run(t, 1, func(progress *atomic.Int64, hooks seededruntime.Hooks, _ *bubble.Outside) bool {
		k = observe.New(kernel.New(1, progress, hooks), false)
		set, host := redisset.New(k, config), k.AddHost("client", observe.Client, 1)
		k.Topology = set
		failure = k.Run(func() {
			set.Watch(key, observe.Keys{Lock: key})
			k.Using(key)
			k.Arm(plan)
			k.After(time.Hour, func() { k.Stop(errors.New("the script did not end")) })
			k.Go(func() {
				all := set.Connect(host)
				open := func(options redis.UniversalOptions) redis.UniversalClient { return set.Open(host, options) }
				script(user{all[0], all, t, context.Background(), k.Start(), open})
				for _, client := range all {
					_ = client.Close()
				}
				k.Locked(func() { k.After(time.Minute, func() { k.Stop(nil) }) })
			})
		})
		time.Sleep(time.Minute) // for go-redis's goroutines to end
		return true
	})
	if err = errors.Join(err, failure); err != nil || leak != "" {
		t.Fatal(err, leak)
	}
	if fired := history(k.Events).of(model.Fault); len(fired) != len(plan) {
		t.Fatalf("of %d faults, these took effect: %+v", len(plan), fired)
	}
	return k.Events
}

// with returns the user with another client, which the caller must close.
func (u user) with(options redis.UniversalOptions) user {
	u.UniversalClient = u.open(options)
	return u
}

func (u user) sleepUntil(at time.Duration) { time.Sleep(time.Until(u.start.Add(at))) }

func (u user) put(key string, ttl time.Duration) {
	u.t.Helper()
	if err := u.Set(u.ctx, key, "owner", ttl).Err(); err != nil {
		u.t.Errorf("SET %s: %v", key, err)
	}
}

func (u user) wantKey(key string, want bool) {
	u.t.Helper()
	if n, err := u.Exists(u.ctx, key).Result(); err != nil || (n == 1) != want {
		u.t.Errorf("at %v, EXISTS %s gave %d, %v; want %v", time.Since(u.start), key, n, err, want)
	}
}

type history []model.Event

func (h history) of(kind model.Kind) history {
	return slices.DeleteFunc(slices.Clone(h), func(e model.Event) bool { return e.Kind != kind })
}

func (h history) wantCauses(t *testing.T, kind model.Kind, want ...string) {
	t.Helper()
	var got []string
	for _, e := range h.of(kind) {
		got = append(got, e.Cause)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the causes of %q are %q, want %q", kind, got, want)
	}
}
