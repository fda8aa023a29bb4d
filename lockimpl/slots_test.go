package lockimpl_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/locksim/locksim/internal/realredis/redistest"
	"github.com/locksim/locksim/lockimpl"
)

// A plain client of a cluster with one shard sees what a client of Redis Enterprise does.
func TestOneAddressInFrontOfSlots(t *testing.T) {
	t.Parallel()
	server := redistest.OneShard(t, 1).Primaries[0]
	for acks := range 2 {
		t.Run(fmt.Sprint(acks, " acks"), func(t *testing.T) {
			t.Parallel()
			d := single(server.Addr).with(lockimpl.WithReplicaAcks(acks))
			d.cluster = true
			locks := d.with(lockimpl.WithLease(shortLease)).locks(t)
			holds, names := holdMany(t, locks, 6)
			awaitRenewals(t, holds) // the first is refused
			awaitRenewals(t, holds)
			must(t, locks.Close())
			for _, name := range names {
				equal(t, name+" exists after Close", server.Client.Exists(t.Context(), name).Val(), 0)
			}
			runContract(t, d)
		})
	}
}

// A waiter with one client ahead leaves it a turn, and strikes it off the line if the turn passes.
// One that took a release for two would ask at once, and leave the line as it is.
func TestClusterReleaseCountsOnce(t *testing.T) {
	t.Parallel()
	const rounds = 9
	ctx := t.Context()
	servers := redistest.OneShard(t, 0)
	node, d := servers.Primaries[0].Client, viaCluster(servers)
	holder, other := d.locks(t), d.locks(t)
	turnsLeft := 0
	for round := range rounds {
		name := fmt.Sprint("lock:", round)
		hold := mustLock(ctx, t, holder.Mutex(name))
		must(t, node.RPush(ctx, lineKey(name), "a client that has gone").Err())
		waiter := startLock(ctx, other.Mutex(name))
		eventually(t, "a subscription", func() bool { return node.PubSubNumSub(ctx, channelOf(name)).Val()[channelOf(name)] == 1 })
		time.Sleep(200 * time.Millisecond) // for the request that a new subscription causes
		must(t, hold.Unlock(ctx))
		waiter.granted(t, patience)
		if node.Exists(ctx, lineKey(name)).Val() == 0 {
			turnsLeft++
		}
	}
	if turnsLeft <= rounds/2 { // a busy machine may spoil a round
		t.Errorf("the waiter left the client ahead its turn in %d of %d rounds", turnsLeft, rounds)
	}
}
