package lockimpl_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/internal/realredis/redistest"
	"github.com/locksim/locksim/lockimpl"
)

// foreignKey is a key that someone else has put where the lock keeps one of its own.
type foreignKey struct {
	label, keyType string
	command        string
	args           []any
	expires        bool
	busy           bool // under a lock's name, it may be another library's lock
}

func foreignKeys() (keys []foreignKey) {
	for _, f := range []foreignKey{
		{label: "string", keyType: "string", command: "set", args: []any{"mine"}},
		{label: "record", keyType: "hash", command: "hset", args: []any{"status", "paid"}},
		{label: "numbers", keyType: "hash", command: "hset", args: []any{"apples", 1, "pears", 2}},
		{label: "text under an owner id", keyType: "hash", command: "hset", args: []any{javaOwner, "paid"}},
		{label: "one count", keyType: "hash", command: "hset", args: []any{"someone", 1}, busy: true},
		{label: "list", keyType: "list", command: "rpush", args: []any{"a"}},
		{label: "set", keyType: "set", command: "sadd", args: []any{"a"}},
		{label: "zset", keyType: "zset", command: "zadd", args: []any{1, "a"}},
		{label: "stream", keyType: "stream", command: "xadd", args: []any{"*", "a", "b"}},
	} {
		keys = append(keys, f)
		f.label, f.expires = f.label+" with a TTL", true
		f.busy = f.keyType == "string" || f.keyType == "hash"
		keys = append(keys, f)
	}
	return keys
}

// put replaces key, and returns a check that its value and its TTL are as they were put.
func (f foreignKey) put(t *testing.T, rdb *redis.Client, key string) (untouched func()) {
	ctx := t.Context()
	_, err := rdb.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		tx.Del(ctx, key)
		tx.Do(ctx, append([]any{f.command, key}, f.args...)...)
		if f.expires {
			tx.Expire(ctx, key, 24*time.Hour)
		}
		return nil
	})
	must(t, err)
	state := func() string {
		ttl := rdb.PTTL(ctx, key).Val()
		return fmt.Sprintf("%q, expires: %v, in %v", rdb.Dump(ctx, key).Val(), ttl > 0, ttl.Round(time.Hour))
	}
	before := state()
	return func() {
		t.Helper()
		equal(t, f.label+" at "+key, state(), before)
	}
}

func TestForeignKeyUnderTheName(t *testing.T) {
	t.Parallel()
	server := redistest.Single(t)
	locks := single(server.Addr).locks(t)
	for _, k := range kinds {
		for _, f := range foreignKeys() {
			t.Run(k.name+"/"+f.label, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				m := k.mutex(locks, t.Name())
				defer f.put(t, server.Client, m.Name())()

				freed, err := m.ForceUnlock(ctx)
				equal(t, "freed", freed, false)
				failsWith(t, err, "left alone")

				_, tryErr := m.TryLock(ctx)
				locked, lockedErr := m.IsLocked(ctx)
				_, _, ttlErr := m.TTL(ctx)
				held, heldErr := m.IsHeldBy(ctx, javaOwner)
				equal(t, "IsHeldBy", held, false)
				equal(t, "IsLocked", locked, f.busy)
				if f.busy {
					matches(t, tryErr, lockimpl.ErrBusy)
					equal(t, "the queries' errors", fmt.Sprint(lockedErr, ttlErr, heldErr), "<nil> <nil> <nil>")
					return
				}
				_, lockErr := m.Lock(ctx)
				for _, err := range []error{tryErr, lockErr, lockedErr, ttlErr, heldErr} {
					failsWith(t, err, "not a lock", "a "+f.keyType)
				}
			})
		}
	}
}

func TestOverwrittenLockIsLost(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	server := redistest.Single(t)
	d := single(server.Addr)
	renewing, resting := d.with(lockimpl.WithLease(shortLease)).locks(t), d.locks(t)
	bystander := mustLock(ctx, t, renewing.Mutex("bystander"))

	finders := map[string]func(m *lockimpl.Mutex, hold *lockimpl.Hold) error{
		"Unlock": func(_ *lockimpl.Mutex, hold *lockimpl.Hold) error { return hold.Unlock(ctx) },
		"re-entry": func(m *lockimpl.Mutex, hold *lockimpl.Hold) error {
			_, err := m.Lock(hold.Context())
			return err
		},
		"IsHeld": func(m *lockimpl.Mutex, hold *lockimpl.Hold) error {
			equal(t, "IsHeld of "+m.Name(), answer(m.IsHeld(hold.Context())), "false <nil>")
			return context.Cause(hold.Context())
		},
	}
	for _, k := range kinds {
		for _, f := range foreignKeys() {
			for label, find := range finders {
				m := k.mutex(resting, k.name+f.label+label)
				hold := mustLock(ctx, t, m)
				defer f.put(t, server.Client, m.Name())()
				matches(t, find(m, hold), lockimpl.ErrLost, lockimpl.ErrNotHeld)
			}
			m := k.mutex(renewing, k.name+f.label)
			hold := mustLock(ctx, t, m)
			defer f.put(t, server.Client, m.Name())()
			defer func() {
				matches(t, awaitEnd(t, hold, patience), lockimpl.ErrLost, lockimpl.ErrNotHeld)
				matches(t, hold.Unlock(ctx), lockimpl.ErrLost, lockimpl.ErrNotHeld)
			}()
		}
	}
	awaitRenewal(t, bystander, shortLease)
}

func TestDataBesideTheOwnerIsKept(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	server := redistest.Single(t)
	rdb, locks := server.Client, single(server.Addr).with(lockimpl.WithLease(shortLease)).locks(t)
	holds, names := holdMany(t, locks, 3)
	for _, name := range names {
		must(t, rdb.HSet(ctx, name, "status", "paid").Err())
	}
	equal(t, "ForceUnlock", answer(locks.Mutex(names[0]).ForceUnlock(ctx)), "true <nil>")
	equal(t, "what it left", fmt.Sprint(rdb.HGetAll(ctx, names[0]).Val()), "map[status:paid]")

	must(t, rdb.Persist(ctx, names[1]).Err())
	matches(t, awaitEnd(t, holds[1], patience), lockimpl.ErrLost, lockimpl.ErrNotHeld)
	equal(t, "the TTL of data that was meant to stay", rdb.PTTL(ctx, names[1]).Val(), -1)

	awaitRenewal(t, holds[2], shortLease)
	must(t, holds[2].Unlock(ctx))
	equal(t, "what Unlock left", fmt.Sprint(rdb.HGetAll(ctx, names[2]).Val()), "map[status:paid]")
}

// This is how redsync and redislock keep a lock. They publish nothing, and the TTL is far off.
func TestSetNXLockIsPolled(t *testing.T) {
	t.Parallel()
	server := redistest.Single(t)
	for _, k := range kinds {
		t.Run(k.name, func(t *testing.T) {
			ctx, rdb := t.Context(), server.Client
			theirs := func() bool { return rdb.SetNX(ctx, k.name, "random", time.Hour).Val() }
			equal(t, "they lock", theirs(), true)
			l, own := new(link), single(server.Addr).redis(t)
			own.AddHook(l)
			waiter := startLock(ctx, k.mutex(openLocks(t, own, lockimpl.WithLease(longLease)), k.name))
			eventually(t, "polls", func() bool { return l.roundTrips() > 15 || !waiter.waiting() })
			must(t, rdb.Del(ctx, k.name).Err())
			hold := waiter.granted(t, patience)
			equal(t, "they lock beside us", theirs(), false)
			must(t, hold.Unlock(ctx))
			equal(t, "they lock after us", theirs(), true)
		})
	}
}

func TestForeignKeyUnderAHelperKey(t *testing.T) {
	t.Parallel()
	server := redistest.Single(t)
	locks := single(server.Addr).locks(t)
	for _, helper := range []struct {
		kind
		key     func(name string) string
		ownType string
	}{
		{plain, counterKey, ""}, {fair, counterKey, ""},
		{plain, lineKey, "list"}, {fair, queueKey, "list"}, {fair, timeoutsKey, "zset"},
	} {
		for _, f := range foreignKeys() {
			if f.keyType == helper.ownType {
				continue // nothing tells it from ours
			}
			t.Run(helper.name+"/"+helper.key("")+"/"+f.label, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				for _, force := range []bool{false, true} {
					m := helper.mutex(locks, uniqueName())
					hold := mustLock(ctx, t, m)
					untouched := f.put(t, server.Client, helper.key(m.Name()))
					_, err := m.Lock(ctx)
					failsWith(t, err, "left alone")
					must(t, mustLock(hold.Context(), t, m).Unlock(ctx))
					if force {
						equal(t, "ForceUnlock", answer(m.ForceUnlock(ctx)), "true <nil>")
					} else {
						must(t, hold.Unlock(ctx))
					}
					equal(t, "IsLocked", answer(m.IsLocked(ctx)), "false <nil>")
					untouched()
				}
			})
		}
	}
}
