package promises

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/locksim/locksim/lockimpl"
)

func (s *scene) readLease(owner string, number int) string {
	return fmt.Sprintf("{%s}:%s:rwlock_timeout:%d", s.name, owner, number)
}

func (s *scene) hashIs(want map[string]string) bool {
	return maps.Equal(s.rdb.HGetAll(s.ctx, s.name).Val(), want)
}

func downgrades(s *scene) {
	const layout = "the hash has the mode and each side's count, as Redisson's does"
	l := s.link()
	client := l.client()
	reader, writer := s.some(client), s.all(client)
	write := writer.take()
	owner := write.Owner()
	held, _ := client.Mutex(s.name).IsHeld(write.Context())
	inner := writer.takeIn(write.Context())
	s.expect(s.hashIs(map[string]string{"mode": "write", owner + ":write": "2"}) && !s.exists(s.readLease(owner, 1)), layout)
	s.release(reader.takeIn(write.Context()))
	s.expect(s.hashIs(map[string]string{"mode": "write", owner + ":write": "2"}) && !s.exists(s.readLease(owner, 1)), layout)
	read := reader.takeIn(write.Context())
	freed, err := client.Mutex(s.name).ForceUnlock(s.ctx)
	s.expect(!held && !freed && says(err, "left alone"), "a Mutex of the same name leaves a read-write lock alone")
	s.release(inner)
	s.release(writer.takeIn(read.Context()))
	s.expect(s.hashIs(map[string]string{"mode": "write", owner + ":write": "1", owner: "1"}) && s.lasts(s.readLease(owner, 1), lease), layout)

	other, last := s.some(s.patient()).wait(), s.all(s.patient()).wait()
	s.expect(slices.Equal(s.hears(s.key("redisson_rwlock"), func() { s.release(write) }), []string{"1", "0"}), "a downgrade wakes Redisson's readers")
	s.expect(other.granted() && !last.granted() && read.Token() == write.Token(), "a downgrade lets readers in at once, and no writer")
	downgraded := map[string]string{"mode": "read", owner: "1", other.hold.Owner(): "1"}
	for _, t := range l.seen() {
		s.rdb.Del(s.ctx, s.key("lockimpl_step")+":"+owner)
		if s.replay(t); t != l.seen()[0] {
			s.expect(s.hashIs(downgraded), "a late request does not undo a downgrade")
		}
	}
	_, err = writer.lock(read.Context())
	s.expect(isExactly(err, lockimpl.ErrUpgrade) && read.Context().Err() == nil, "an upgrade is refused, and costs no hold")
	again := reader.takeIn(read.Context())
	s.release(other.hold)
	s.pass(lease + lease/4)
	s.expect(again.Context().Err() == nil && s.hashIs(map[string]string{"mode": "read", owner: "2"}), "a reader re-enters past a waiting writer, and is renewed after a downgrade")
	s.release(read)
	s.expect(slices.Equal(s.hears(s.key("redisson_rwlock"), func() { s.release(again) }), []string{"1", "0"}), "a release that frees the lock wakes Redisson's waiters")
	s.expect(last.granted() && !s.exists(s.readLease(owner, 1)), "the last reader's release wakes the writer")
}

func keepsEachSidesLease(s *scene) {
	client := s.client()
	write := s.all(client, lockimpl.WithFixedLease(lease/10)).take()
	read := s.some(client).takeIn(write.Context())
	s.expect(s.lasts(s.name, lease) && s.lasts(s.readLease(read.Owner(), 1), lease), "a re-entry has its own lease")
	other := s.some(s.patient()).wait()
	s.pass(lease / 3)
	s.expect(other.granted() && read.Context().Err() == nil, "a write hold that has lapsed is not kept alive by its owner's read hold")
	s.release(other.hold)
	long := s.some(client, lockimpl.WithFixedLease(3*lease)).takeIn(read.Context())
	s.pass(lease / 2)
	s.expect(s.lasts(s.readLease(read.Owner(), 1), 3*lease-lease/2), "a renewal leaves a long fixed lease as it is")

	s.rdb.Del(s.ctx, s.readLease(read.Owner(), 1))
	_, err := s.some(client).try(long.Context())
	s.expect(isExactly(err, lockimpl.ErrLost, lockimpl.ErrNotHeld) && read.Context().Err() != nil, "a reader whose lease Redis has lost is lost")
	s.release(s.all(client).take())

	l := s.link()
	read = s.some(l.client()).take()
	l.each(nil)
	s.pass(lease / 2)
	renewal := l.seen()[0].scripts[0]
	s.expect(slices.Contains(renewal.Args()[3:3+keyCount(renewal)], any(s.readLease(read.Owner(), 1))), "a reader's renewal names its lease's key, which a moving slot may have parted from the lock")
	s.release(read)

	rw, sides := client.RWMutex(s.name), ""
	note := func(context.Context, int64) error {
		sides += s.rdb.HGet(s.ctx, s.name, "mode").Val()
		return nil
	}
	_, _ = rw.Do(s.ctx, note), rw.RDo(s.ctx, note)
	s.expect(sides == "writeread", "Do writes, and RDo reads")
}

func (s *scene) readAsRedisson(holds int, lease time.Duration) {
	s.rdb.HSet(s.ctx, s.name, "mode", "read", redissonOwner, holds)
	s.rdb.Set(s.ctx, s.readLease(redissonOwner, holds), 1, lease)
	s.rdb.PExpire(s.ctx, s.name, time.Minute)
}

// endReadAsRedisson also gives a waiter time to take the lock.
func (s *scene) endReadAsRedisson() {
	s.rdb.Eval(s.ctx, "redis.call('del', KEYS[1]) redis.call('publish', ARGV[1], '0')", []string{s.name}, s.key("redisson_rwlock"))
	s.pass(promptly)
}

func waitsForRedissonsReader(s *scene) {
	hold := s.some(s.client()).take()
	w := s.all(s.patient()).wait()
	s.readAsRedisson(1, time.Minute)
	s.release(hold)
	s.pass(promptly)
	s.endReadAsRedisson()
	s.expect(w.granted(), "Redisson's release wakes our waiter, even if it came in after that waiter's last request")
}

func readsBesideRedisson(s *scene) {
	s.readAsRedisson(2, time.Minute)
	s.release(s.some(s.client()).take())
	s.expect(s.hashIs(map[string]string{"mode": "read", redissonOwner: "2"}) && s.lasts(s.name, time.Minute), "we read beside Redisson's reader, and leave its hold and lease alone")
	w := s.all(s.patient()).wait()
	s.endReadAsRedisson()
	s.expect(w.granted(), "Redisson's release wakes our waiter")
	s.release(w.hold)

	s.readAsRedisson(1, lease/10)
	w = s.all(s.patient()).wait()
	s.pass(lease / 10)
	s.expect(w.granted(), "Redisson's reader keeps us out only for its own lease")
	s.release(w.hold)

	holds := 1 + s.IntN(3)
	s.readAsRedisson(holds, lease)
	s.rdb.HSet(s.ctx, s.name, redissonOwner, 3)
	s.expect(s.all(s.client()).isBusy(), "Redisson's reader holds while any of its holds has a lease")
	s.rdb.Del(s.ctx, s.name, s.readLease(redissonOwner, holds))

	s.rdb.HSet(s.ctx, s.name, "mode", "write", redissonOwner+":write", 1)
	s.rdb.PExpire(s.ctx, s.name, time.Minute)
	w = s.some(s.patient()).wait()
	s.expect(!w.granted(), "Redisson's writer keeps our reader out")
	s.rdb.HDel(s.ctx, s.name, redissonOwner+":write")
	s.readAsRedisson(1, time.Minute)
	s.pass(250 * time.Millisecond)
	s.expect(w.granted(), "Redisson's downgrade, which it does not announce, lets our reader in within 250 ms")

	s.release(w.hold)
	s.rdb.Del(s.ctx, s.readLease(redissonOwner, 1))
	s.rdb.HSet(s.ctx, s.name, "a note", "data")
	s.expect(s.all(s.client()).isBusy() && s.rdb.HGet(s.ctx, s.name, "a note").Val() == "data", "a field in the lock's hash is never removed")
}
