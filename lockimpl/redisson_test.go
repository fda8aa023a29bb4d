package lockimpl_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/internal/realredis/redistest"
	"github.com/locksim/locksim/lockimpl"
)

const javaOwner = "8743c9c0-0795-4907-87fd-6c719a6b4586:1"

func TestBesideRedisson(t *testing.T) {
	t.Parallel()
	servers := redistest.Cluster(t, 0)
	cluster := viaCluster(servers)
	for _, setup := range []struct {
		label string
		deployment
		sharded bool
	}{
		{"single", single(redistest.Single(t).Addr), false},
		{"cluster", cluster, false},
		{"sharded cluster", cluster, true},
	} {
		for _, lock := range []string{"plain", "fenced", "fair"} {
			t.Run(setup.label+"/"+lock, func(t *testing.T) {
				if setup.sharded {
					needsRedis7(t, servers.Primaries[0], "has no sharded channels")
				}
				java := &javaPeer{
					t: t, rdb: setup.redis(t), name: t.Name(), owner: javaOwner,
					fair: lock == "fair", fenced: lock == "fenced", sharded: setup.sharded,
				}
				takeTurnsWithJava(t, setup.deployment, java, func() {})
			})
		}
	}
	t.Run("sharded cluster/slot moves", func(t *testing.T) {
		needsRedis7(t, servers.Primaries[0], "has no sharded channels")
		java := &javaPeer{t: t, rdb: cluster.redis(t), name: t.Name(), owner: javaOwner, sharded: true}
		takeTurnsWithJava(t, cluster, java, func() {
			move, err := servers.BeginMove(t.Context(), java.name)
			must(t, err)
			must(t, move.Finish(t.Context()))
			eventually(t, "a subscription on the new node", func() bool {
				return len(move.To.Client.PubSubShardChannels(t.Context(), channelOf(java.name)).Val()) == 1
			})
		})
	})
}

// takeTurnsWithJava passes a lock from Go to Java and back. It calls meanwhile once Go is asleep.
func takeTurnsWithJava(t *testing.T, d deployment, java *javaPeer, meanwhile func()) {
	ctx := t.Context()
	k := plain
	if java.fair {
		k = fair
	}
	if java.fenced {
		d = d.with(lockimpl.WithPermanentTokens())
	}
	m := k.mutex(d.locks(t), java.name)

	first := mustLock(ctx, t, m)
	woken := java.wait()
	must(t, first.Unlock(ctx))
	javaToken := woken()
	_, err := m.TryLock(ctx)
	matches(t, err, lockimpl.ErrBusy)
	equal(t, "IsHeldBy", answer(m.IsHeldBy(ctx, javaOwner)), "true <nil>")

	waiter := startLock(ctx, m)
	eventually(t, "Go to listen where Java publishes", func() bool {
		channel := channelOf(java.name)
		if java.fair {
			channel += ":" + java.rdb.LIndex(ctx, queueKey(java.name), 0).Val()
		}
		return listeners(t, java, channel) == 1
	})
	meanwhile()
	java.unlock()
	second := waiter.granted(t, patience)
	if java.fenced && (first.Token() >= javaToken || javaToken >= second.Token()) {
		t.Errorf("tokens of Go, Java and Go: %d, %d, %d", first.Token(), javaToken, second.Token())
	}
	must(t, second.Unlock(ctx))
}

func listeners(t *testing.T, java *javaPeer, channel string) int64 {
	node := java.rdb
	if cluster, ok := node.(*redis.ClusterClient); ok {
		var err error
		node, err = cluster.MasterForKey(t.Context(), java.name)
		must(t, err)
	}
	if java.sharded {
		return node.PubSubShardNumSub(t.Context(), channel).Val()[channel]
	}
	return node.PubSubNumSub(t.Context(), channel).Val()[channel]
}

// On the fake clock, a message cannot be mistaken for a heartbeat.
func TestRedissonWakesAWaiterAtOnce(t *testing.T) {
	inBubble(t, kinds, func(w *world) {
		java := &javaPeer{t: w, rdb: w.rdb, name: name, owner: javaOwner, fair: w.name == fair.name}
		java.lock()
		waiter := w.wait(w.process().Mutex)
		java.unlock()
		waiter.granted(w, instant)
	})
}

func fairJava(w *world) *javaPeer {
	return &javaPeer{t: w, rdb: w.rdb, name: name, owner: javaOwner, fair: true}
}

func TestMixedFairQueueTakesTurns(t *testing.T) {
	inBubble(t, onlyFair, func(w *world) {
		const hold = 5 * time.Millisecond
		m, end := w.process().Mutex, time.Now().Add(60*hold)
		var turns [3]int
		var callers sync.WaitGroup
		for i := range turns {
			callers.Go(func() {
				for java := fairJava(w).thread(i); time.Now().Before(end); turns[i]++ {
					if i == 0 {
						must(w, m.Do(w.ctx, func(context.Context, int64) error { time.Sleep(hold); return nil }))
						continue
					}
					java.block()
					time.Sleep(hold)
					java.unlock()
				}
			})
		}
		callers.Wait()
		if slices.Max(turns[:])-slices.Min(turns[:]) > 1 || turns[0] < 19 {
			w.Errorf("the turns of Go, Java and Java: %v", turns)
		}
	})
}

func TestMixedFairQueueOutlastsALongHold(t *testing.T) {
	inBubble(t, onlyFair, func(w *world) {
		first, last := fairJava(w).thread(1), fairJava(w).thread(2)
		hold := w.lock(w.process())
		firstWoken := first.wait()
		waiter := w.wait(w.process().Mutex)
		lastWoken := last.wait()
		must(w, hold.Unlock(w.ctx))
		firstWoken()
		time.Sleep(6 * time.Second)
		first.unlock()
		must(w, waiter.granted(w, instant).Unlock(w.ctx))
		lastWoken()
		equal(w, "queue", fmt.Sprint(w.rdb.LRange(w.ctx, queueKey(name), 0, -1).Val()), "[]")
	})
}

func TestDeadWaiterCostsRedissonNoPlace(t *testing.T) {
	for _, holder := range []string{"Java", "Go", "Go with permanent tokens"} {
		inBubble(t, onlyFair, func(w *world) {
			java := fairJava(w)
			unlock, dying := java.unlock, w.process()
			if holder == "Java" {
				java.lock()
			} else {
				hold := w.lock(w.process())
				unlock = func() { must(w, hold.Unlock(w.ctx)) }
			}
			if holder == "Go with permanent tokens" {
				dying = w.process(lockimpl.WithPermanentTokens())
			}
			w.wait(dying.Mutex)
			woken := java.thread(2).wait()
			if holder == "Go" {
				time.Sleep(2 * time.Second) // for a heartbeat to find Java in the queue
			}
			dying.breakAll(loseRequest)
			time.Sleep(10 * time.Second)
			unlock()
			woken()
		})
	}
}

func TestRedissonsForcedReleaseWakesAWaiter(t *testing.T) {
	inBubble(t, onlyFair, func(w *world) {
		w.lock(w.process())
		waiter := w.wait(w.process().Mutex)
		time.Sleep(110 * time.Millisecond)
		fairJava(w).run(javaForce)
		waiter.granted(w, instant)
	})
}

func TestRedissonIsServedSoonBehindDeadWaiters(t *testing.T) {
	for _, opts := range [][]lockimpl.MutexOption{nil, {lockimpl.WithFixedLease(longLease)}} { // with and without a hand-over
		inBubble(t, onlyFair, func(w *world) {
			hold, dying := w.lock(w.process()), w.process(lockimpl.WithPermanentTokens())
			w.wait(dying.locks.FairMutex(name, opts...))
			w.wait(dying.locks.FairMutex(name, opts...))
			served := make(chan struct{})
			go func() {
				defer close(served)
				fairJava(w).block()
			}()
			time.Sleep(time.Millisecond)
			dying.breakAll(loseRequest)
			released := time.Now()
			must(w, hold.Unlock(w.ctx))
			if <-served; time.Since(released) > 5*time.Second+instant {
				w.Errorf("Java waited %v for a free lock", time.Since(released))
			}
		})
	}
}
