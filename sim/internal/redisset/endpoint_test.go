package redisset_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/redisset"
)

var endpoint = redisset.Config{Layout: redisset.Endpoint}

const unreachable = "no connection"

// line is one connection, which is dialled at its first command and never replaced.
type line struct {
	user
	conn *redis.Conn
}

func (u user) newLine() line {
	u = u.with(redis.UniversalOptions{MaxRetries: -1, DialerRetries: 1, DisableIdentity: true})
	return line{u, u.UniversalClient.(*redis.Client).Conn()}
}

// want sends a command at a time, and compares its reply, or the first word of its error.
func (l line) want(at time.Duration, want string, args ...any) {
	l.t.Helper()
	l.sleepUntil(at)
	value, err := l.conn.Do(l.ctx, args...).Result()
	got := fmt.Sprint(value)
	if refusal, ok := errors.AsType[redis.Error](err); ok {
		got = strings.Fields(refusal.Error())[0]
	} else if err != nil {
		got = unreachable
	}
	if got != want {
		l.t.Errorf("at %v, %v gave %q, want %q", at, args, got, want)
	}
}

// wantAfresh is want on a new connection.
func (u user) wantAfresh(at time.Duration, want string, args ...any) {
	u.t.Helper()
	l := u.newLine()
	defer l.Close()
	l.want(at, want, args...)
}

// The primary dies at 1 s, is replaced at 2 s and is back as a replica at 6 s. The address moves at 12 s.
func TestTheAddressMovesLate(t *testing.T) {
	for linger, afterMove := range map[bool]string{false: unreachable, true: "READONLY"} {
		plan := faults.Plan{{Kind: faults.Failover, Mode: faults.Killed, At: second, Detect: second, Notify: 10 * second, Length: 5 * second, Linger: linger}}
		play(t, endpoint, plan, func(u user) {
			early, late := u.newLine(), u.newLine()
			defer early.Close()
			defer late.Close()
			early.want(0, "OK", "set", "a", 1)
			early.want(3*second, unreachable, "ping")
			u.wantAfresh(4*second, unreachable, "ping")
			late.want(7*second, "1", "get", "a")
			u.wantAfresh(11*second, "READONLY", "set", "a", 2)
			u.wantAfresh(13*second, "OK", "set", "a", 2)
			late.want(14*second, afterMove, "set", "a", 3)
		})
	}
}

// The address moves at 2 s, and the old primary learns at 11 s.
func TestALingeringConnectionIsServedByTheOldPrimary(t *testing.T) {
	plan := faults.Plan{{Kind: faults.Failover, Mode: faults.CutOff, At: second, Detect: second, Length: 10 * second, Linger: true}}
	h := play(t, endpoint, plan, func(u user) {
		old := u.newLine()
		defer old.Close()
		old.want(0, "PONG", "ping")
		old.want(5*second, "OK", "set", key, "one", "nx", "ex", 300)
		u.wantAfresh(6*second, "OK", "set", key, "two", "nx", "ex", 300)
		old.want(7*second, "one", "get", key)
		old.want(20*second, "two", "get", key)
	})
	h.wantCauses(t, model.Lost, "failover")
}

func TestAFailoverExplainsOnlyAConnectionsFirstReadOnly(t *testing.T) {
	plan := faults.Plan{{Kind: faults.Failover, Mode: faults.CutOff, At: second, Detect: second, Length: 2 * second, Linger: true}}
	h := play(t, endpoint, plan, func(u user) {
		_, err := u.Pipelined(u.ctx, func(pipe redis.Pipeliner) error { return pipe.Ping(u.ctx).Err() })
		// go-redis keeps a connection if only a later command of a pipeline is refused.
		for _, at := range []time.Duration{20 * second, 30 * second} {
			u.sleepUntil(at)
			pipe := u.Pipeline()
			pipe.Ping(u.ctx)
			refused := pipe.Set(u.ctx, key, "owner", lease)
			if _, _ = pipe.Exec(u.ctx); err != nil || !redis.IsReadOnlyError(refused.Err()) {
				t.Errorf("at %v: %v, %v", at, err, refused.Err())
			}
		}
	})
	late := slices.DeleteFunc(h.of(model.Hit), func(e model.Event) bool { return e.At < 10*second })
	if len(late) != 1 || late[0].At.Round(second) != 20*second {
		t.Errorf("got %+v, want one hit at 20 s", late)
	}
}

// The subscription stays on the old primary, which is a replica from 3 s. The message goes out at 22 s.
func TestALingeringSubscriptionIsExcusedOnlyWhileItsReplicaIsHeldUp(t *testing.T) {
	failover := faults.Fault{Kind: faults.Failover, Mode: faults.CutOff, At: second, Detect: second, Length: 2 * second, Linger: true}
	partition := func(length time.Duration) faults.Fault {
		return faults.Fault{Kind: faults.Partition, Mode: faults.ReplicaLinks, At: 15 * second, Length: length}
	}
	for _, c := range []struct {
		plan faults.Plan
		want []string
	}{{faults.Plan{failover}, nil}, {faults.Plan{failover, partition(second)}, nil}, {faults.Plan{failover, partition(10 * second)}, []string{"partition"}}} {
		h := play(t, redisset.Config{Layout: redisset.Endpoint, Replicas: 1}, c.plan, func(u user) {
			subscription := u.Subscribe(u.ctx, "news")
			defer subscription.Close()
			u.wantAfresh(22*second, "0", "publish", "news", "free")
			u.sleepUntil(30 * second)
		})
		slices.DeleteFunc(h, func(e model.Event) bool { return e.At < 22*second }).wantCauses(t, model.Hit, c.want...)
	}
}

// Otherwise WAIT on such a connection would wait for a write that the first failover threw away.
func TestAPromotionResetsTheConnectionsLeftOnThatServer(t *testing.T) {
	plan := faults.Plan{
		{Kind: faults.Failover, Mode: faults.CutOff, At: second, Detect: second, Length: 5 * second, Linger: true},
		{Kind: faults.Failover, Mode: faults.Killed, At: 10 * second, Detect: second, Length: 2 * second, Linger: true},
	}
	play(t, redisset.Config{Layout: redisset.Endpoint, Replicas: 1}, plan, func(u user) {
		old := u.newLine()
		defer old.Close()
		old.want(0, "PONG", "ping")
		old.want(3*second, "OK", "set", "a", 1)
		old.want(9*second, "PONG", "ping")
		old.want(20*second, unreachable, "wait", 1, 1000)
	})
}

func TestOneSlot(t *testing.T) {
	const setBoth = `redis.call('set', ARGV[1], 1) return redis.call('set', ARGV[2], 1)`
	for oneSlot, apart := range map[bool]string{false: "OK", true: "CROSSSLOT"} {
		play(t, redisset.Config{Layout: redisset.Endpoint, OneSlot: oneSlot}, nil, func(u user) {
			for other, want := range map[string]string{"{a}b": "OK", "b": apart} {
				u.wantAfresh(0, want, "mset", "a", 1, other, 1)
				u.wantAfresh(0, want, "eval", `return redis.status_reply('OK')`, 2, "a", other)
				u.wantAfresh(0, want, "eval", setBoth, 1, "a", "a", other)
				u.wantAfresh(0, want, "eval", setBoth, 0, "a", other)
				_, err := u.TxPipelined(u.ctx, func(tx redis.Pipeliner) error {
					return errors.Join(tx.Set(u.ctx, "a", 1, 0).Err(), tx.Set(u.ctx, other, 1, 0).Err())
				})
				if refused := redis.HasErrorPrefix(err, "CROSSSLOT"); refused != (want != "OK") {
					t.Errorf("one slot %v: a transaction on a and %s gave %v", oneSlot, other, err)
				}
			}
		})
	}
}

func TestNoWait(t *testing.T) {
	for noWait, want := range map[bool]string{false: "2", true: "ERR"} {
		play(t, redisset.Config{Layout: redisset.Endpoint, NoWait: noWait}, nil, func(u user) { u.wantAfresh(0, want, "wait", 2, 100) })
	}
}

func TestWaitCountsAsManyReplicasAsThereAre(t *testing.T) {
	for _, layout := range []redisset.Layout{redisset.Sentinel, redisset.Endpoint} {
		for replicas := 1; replicas <= 5; replicas++ {
			play(t, redisset.Config{Layout: layout, Replicas: replicas}, nil, func(u user) {
				u.put(key, lease)
				if got, err := u.Do(u.ctx, "wait", 9, 100).Int(); got != replicas {
					t.Errorf("layout %s: WAIT gave %d, %v; want %d", layout, got, err, replicas)
				}
			})
		}
	}
}
