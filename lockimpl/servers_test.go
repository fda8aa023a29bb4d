package lockimpl_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/internal/realredis"
	"github.com/locksim/locksim/internal/realredis/redistest"
	"github.com/locksim/locksim/lockimpl"
)

// These tests do to real servers what only real servers can show.

func viaSentinel(r *realredis.Replicated) deployment {
	return deployment{connect: func() redis.UniversalClient { return redis.NewFailoverClient(r.FailoverOptions()) }}
}

func viaCluster(c *realredis.Cluster) deployment {
	return deployment{connect: func() redis.UniversalClient { return redis.NewClusterClient(c.Options()) }, cluster: true}
}

func needsSIGSTOP(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs SIGSTOP")
	}
}

func isRedis6(t *testing.T, s *realredis.Server) bool {
	return strings.Contains(s.Client.Info(t.Context(), "server").Val(), "redis_version:6.")
}

func needsRedis7(t *testing.T, s *realredis.Server, why string) {
	if isRedis6(t, s) {
		t.Skip("Redis 6 " + why)
	}
}

// awaitRenewal returns once a renewal that was sent after this call has counted.
func awaitRenewal(t *testing.T, hold *lockimpl.Hold, lease time.Duration) {
	t.Helper()
	awaitValidity(t, hold, time.Now().Add(lease*98/100))
}

// shortLease is as short as a busy machine allows, for tests that wait for renewals.
const shortLease = 6 * time.Second

// awaitRenewals is awaitRenewal for holds with a shortLease.
func awaitRenewals(t *testing.T, holds []*lockimpl.Hold) {
	t.Helper()
	beyond := time.Now().Add(shortLease * 98 / 100)
	for _, hold := range holds {
		awaitValidity(t, hold, beyond)
	}
}

func awaitValidity(t *testing.T, hold *lockimpl.Hold, beyond time.Time) {
	t.Helper()
	eventually(t, "a renewal", func() bool {
		must(t, context.Cause(hold.Context()))
		return hold.ValidUntil().After(beyond)
	})
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	const lease = 20 * time.Second
	ctx := t.Context()
	servers := redistest.Sentinel(t, 2, 2*time.Second)
	d := viaSentinel(servers)
	holder, other := d.with(lockimpl.WithReplicaAcks(2)).locks(t), d.locks(t)
	var holds []*lockimpl.Hold
	var waiters []*pending
	for _, k := range kinds {
		holds = append(holds, mustLock(ctx, t, k.mutex(holder, k.name)))
		waiters = append(waiters, startLock(ctx, k.mutex(other, k.name)))
	}
	unacked := mustLock(ctx, t, d.with(lockimpl.WithLease(lease)).locks(t).Mutex("renewed"))
	old, err := servers.Primary(ctx)
	must(t, err)
	must(t, old.AwaitReplicas(ctx, 2))

	old.Kill()
	_, err = servers.AwaitFailover(ctx, old)
	must(t, err)
	awaitRenewal(t, unacked, lease)
	for i, hold := range holds {
		equal(t, "the waiter waits", waiters[i].waiting(), true)
		must(t, hold.Unlock(ctx))
		equal(t, "the token rises", waiters[i].granted(t, patience).Token() > hold.Token(), true)
	}
	runContract(t, viaSentinel(servers))
}

func TestGrantNeedsItsAcks(t *testing.T) {
	t.Parallel()
	needsSIGSTOP(t)
	const lease = 3 * time.Second
	ctx := t.Context()
	servers := redistest.Replicated(t, 1)
	primary := servers.Nodes[0]
	loadScripts(t, primary.Client)
	d := single(primary.Addr).with(lockimpl.WithLease(lease), lockimpl.WithReplicaAcks(1))
	hold := mustLock(ctx, t, d.locks(t).Mutex("renewed"))
	must(t, servers.Nodes[1].Pause())

	// The repeat comes on a new connection, where WAIT counts even a frozen replica unless the script writes.
	l := new(link)
	rdb := redis.NewClient(&redis.Options{Addr: primary.Addr, ConnMaxLifetime: time.Nanosecond})
	defer rdb.Close()
	rdb.AddHook(l)
	l.breakNext(loseReply)
	_, err := openLocks(t, rdb, d.options...).Mutex(name).Lock(ctx)
	equal(t, fmt.Sprint(err, " is ErrNotReplicated"), errors.Is(err, lockimpl.ErrNotReplicated), true)
	eventually(t, "the grant to be undone", func() bool { return primary.Client.Exists(ctx, name).Val() == 0 })
	matches(t, awaitEnd(t, hold, patience), lockimpl.ErrLost)
}

func TestUnlockNeedsNoAcks(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	servers := redistest.Replicated(t, 1)
	mutex := single(servers.Nodes[0].Addr).with(lockimpl.WithReplicaAcks(1)).locks(t).Mutex(name)
	outer := mustLock(ctx, t, mutex)
	inner := mustLock(outer.Context(), t, mutex)
	servers.Nodes[1].Kill()
	must(t, servers.Nodes[0].Client.ConfigResetStat(ctx).Err())
	must(t, inner.Unlock(ctx))
	must(t, outer.Unlock(ctx))
	equal(t, "WAITs", servers.Nodes[0].Client.InfoMap(ctx, "commandstats").Item("Commandstats", "cmdstat_wait"), "")
}

func TestRestartWithNoData(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	server := redistest.Single(t)
	d := single(server.Addr)
	hold := mustLock(ctx, t, d.locks(t).Mutex(name))
	waiter := startLock(ctx, d.locks(t).Mutex(name))
	must(t, server.Restart(ctx))
	equal(t, "the token rises", waiter.granted(t, patience).Token() > hold.Token(), true)
	if err := hold.Unlock(ctx); !errors.Is(err, lockimpl.ErrLost) && !errors.Is(err, lockimpl.ErrUnknownOutcome) {
		t.Errorf("Unlock of a hold that Redis forgot: %v", err)
	}
}

func TestSlotMove(t *testing.T) {
	t.Parallel()
	for acks := range 2 {
		t.Run(fmt.Sprint(acks, " acks"), func(t *testing.T) {
			t.Parallel()
			const lease = shortLease
			ctx := t.Context()
			servers := redistest.Cluster(t, acks)
			d := viaCluster(servers).with(lockimpl.WithReplicaAcks(acks))
			holder, other := d.with(lockimpl.WithLease(lease)).locks(t), d.locks(t)
			var holds []*lockimpl.Hold
			var waiters []*pending
			for _, k := range kinds {
				holds = append(holds, mustLock(ctx, t, k.mutex(holder, "{slot}"+k.name)))
				waiters = append(waiters, startLock(ctx, k.mutex(other, "{slot}"+k.name)))
			}
			writer, err := holder.RWMutex("{slot}rw").Lock(ctx)
			must(t, err)

			move, err := servers.BeginMove(ctx, "slot")
			must(t, err)
			must(t, move.MigrateKeys(ctx))
			awaitRenewals(t, append(holds, writer)) // by ASK
			must(t, move.Finish(ctx))
			for i, hold := range holds {
				awaitRenewal(t, hold, lease)
				equal(t, "the waiter waits", waiters[i].waiting(), true)
				must(t, hold.Unlock(ctx))
				waiters[i].granted(t, patience)
			}
			runContract(t, d)
		})
	}
}

func TestAReaderWhoseLeaseHasYetToMoveKeepsWritersOut(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	servers := redistest.Cluster(t, 0)
	d := viaCluster(servers)
	granted := func(hold *lockimpl.Hold, err error) *lockimpl.Hold {
		must(t, err)
		return hold
	}
	// A receipt, a re-entry and a waiter: now every key that the release has a use for exists.
	rw := d.locks(t).RWMutex(name)
	must(t, granted(rw.RLock(ctx)).Unlock(ctx))
	leaving := granted(rw.RLock(ctx))
	must(t, granted(rw.RLock(leaving.Context())).Unlock(ctx))
	staying := granted(d.locks(t).RWMutex(name).RLock(ctx))
	go func() { _, _ = rw.Lock(ctx) }()
	eventually(t, "a waiting writer", func() bool { return d.redis(t).LLen(ctx, queueKey(name)).Val() == 1 })

	move, err := servers.BeginMove(ctx, name)
	must(t, err)
	keys := move.From.Client.ClusterGetKeysInSlot(ctx, move.Slot, 100).Val()
	must(t, move.Migrate(ctx, slices.DeleteFunc(keys, func(key string) bool { return strings.Contains(key, staying.Owner()) })...))
	_ = leaving.Unlock(ctx) // it goes on in the background
	must(t, move.Finish(ctx))
	eventually(t, "the release", func() bool { return !move.To.Client.HExists(ctx, name, leaving.Owner()).Val() })
	equal(t, "the other reader is still there", move.To.Client.HExists(ctx, name, staying.Owner()).Val(), true)
}

func TestFrozenShardHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	needsSIGSTOP(t)
	const lease = 4 * time.Second
	ctx := t.Context()
	servers := redistest.Cluster(t, 0, "cluster-require-full-coverage no")
	locks := viaCluster(servers).with(lockimpl.WithLease(lease)).locks(t)
	_, frozen, err := servers.Owner(ctx, "a")
	must(t, err)
	doomed, spared := mustLock(ctx, t, locks.Mutex("a")), mustLock(ctx, t, locks.Mutex("b")) // slots 15495 and 3300
	must(t, frozen.Pause())
	matches(t, awaitEnd(t, doomed, patience), lockimpl.ErrLost)
	awaitRenewal(t, spared, lease)
	must(t, frozen.Resume())
}

func TestForbiddenChannelsOnlyDelay(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	server := redistest.Single(t, "user default on nopass ~* resetchannels +@all")
	d := single(server.Addr)
	hold := mustLock(ctx, t, d.locks(t).Mutex(name))
	waiter := startLock(ctx, d.locks(t).Mutex(name))
	eventually(t, "a refused subscription", func() bool { return len(server.Client.ACLLog(ctx, 1).Val()) > 0 })
	must(t, hold.Unlock(ctx))
	waiter.granted(t, patience)
}
