package promises

import (
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/lockimpl"
)

func (s *scene) free() string { return s.rdb.Get(s.ctx, s.name).Val() }

func countsItsPermits(s *scene) {
	client := s.client()
	for _, c := range []struct{ size, n int }{{0, 1}, {1_000_001, 1}, {size, 0}, {size, size + 1}, {2000, 1001}} {
		_, err := client.Semaphore(s.name, c.size).TryAcquire(s.ctx, c.n)
		s.expect(isExactly(err) && says(err, "from 1 to"), "a size or a count that is out of range is an error that says so")
	}
	for _, size := range []int{1, 1_000_000} {
		hold, err := client.Semaphore(s.name, size).TryAcquire(s.ctx, 1)
		s.expect(err == nil && hold.Unlock(s.ctx) == nil, "an idle semaphore takes any size")
	}

	two := s.permits(client, 2).take()
	s.expect(s.free() == "1" && s.rdb.ZCard(s.ctx, s.holdersKey()).Val() == 2 && s.lasts(s.name, lease) && s.lasts(s.holdersKey(), lease),
		"the count and the permits are Redisson's, and last as long as the last permit")
	s.expect(s.permits(client, 2).isBusy() && s.free() == "1", "a call takes all of its permits or none")
	s.pass(lease + lease/3)
	for _, other := range []int{size - 1, size + 1} {
		_, err := s.client().Semaphore(s.name, other).Acquire(s.ctx, 1)
		s.expect(isExactly(err, lockimpl.ErrOtherSize) && says(err, "size: 3"), "a caller that disagrees on the size is refused")
	}
	one := s.some(client).takeIn(two.Context())
	s.expect(one.Owner() != two.Owner() && s.free() == "0", "a semaphore does not re-enter")

	s.rdb.Del(s.ctx, s.name)
	s.expect(s.some(client).isBusy(), "a count that is lost invents no permit")
	s.release(one)
	s.expect(s.free() == "1", "a count that is lost comes back")
	s.rdb.ZRem(s.ctx, s.holdersKey(), two.Owner()+"#2")
	s.rdb.Incr(s.ctx, s.name)
	s.expect(isExactly(two.Unlock(s.ctx), lockimpl.ErrLost, lockimpl.ErrNotHeld) && !s.exists(s.name), "a hold that has lost one permit is lost, and gives back the rest")

	s.rdb.Set(s.ctx, s.sibling(1), 2, time.Minute)
	_, err := client.Semaphore(s.sibling(1), size).TryAcquire(s.ctx, 1)
	s.expect(isExactly(err, lockimpl.ErrOtherSize) && s.rdb.Get(s.ctx, s.sibling(1)).Val() == "2", "someone's number under the name is left alone")
}

func leavesRoomForThoseAhead(s *scene) {
	held := s.permits(s.client(), 2).take()
	l := s.link()
	slow := s.permits(l.client(), 2).wait()
	one, last := s.some(s.patient()).wait(), s.some(s.patient()).wait()
	s.expect(!one.granted(), "a later call does not pass one that waits for more")
	l.each(delayed(3*promptly, (*trip).send))
	s.release(held)
	s.pass(promptly)
	s.expect(one.granted() && !last.granted(), "a call is granted if that leaves room for everyone ahead of it")
	s.expect(slow.result() == nil, "a release wakes the waiter that it makes room for")
}

const redissonReturnsPermit = "redis.call('del', KEYS[2]) redis.call('publish', ARGV[1], redis.call('incr', KEYS[1]))"

func (s *scene) lendAsRedisson(permit string, lease time.Duration) {
	s.rdb.Decr(s.ctx, s.name)
	s.rdb.ZAdd(s.ctx, s.holdersKey(), redis.Z{Member: permit, Score: float64(s.serverTime().Add(lease).UnixMilli())})
}

func lendsBesideRedisson(s *scene) {
	isForEver := func() bool {
		return s.rdb.PTTL(s.ctx, s.name).Val() == -1 && s.rdb.PTTL(s.ctx, s.holdersKey()).Val() == -1
	}
	first := s.some(s.client()).take()
	second := s.some(s.client(lockimpl.WithPermanentTokens())).take()
	s.pass(lease / 2)
	s.expect(isForEver(), "with permanent tokens the count has no TTL, and one without is never given one")
	s.release(second)
	s.expect(slices.Equal(s.hears(s.key("redisson_sc"), func() { s.release(first) }), []string{"3"}) && s.free() == "3", "our release wakes Redisson's waiters")
	_, err := s.client().Semaphore(s.name, size+1).TryAcquire(s.ctx, 1)
	s.expect(isExactly(err, lockimpl.ErrOtherSize) && says(err, "delete the key"), "a count without a TTL fixes the size")

	s.lendAsRedisson("\xff\x00 theirs", time.Hour)
	w := s.all(s.patient()).wait()
	s.expect(!w.granted(), "Redisson's permits count")
	s.rdb.Eval(s.ctx, redissonReturnsPermit, []string{s.name, s.holdersKey()}, s.key("redisson_sc"))
	s.pass(promptly)
	s.expect(w.granted() && isForEver(), "Redisson's release wakes our waiter")
	s.release(w.hold)

	s.lendAsRedisson("\xff\x00 theirs", promptly)
	s.pass(2 * promptly)
	s.expect(len(s.hears(s.key("redisson_sc"), func() { s.some(s.client()).take() })) > 0 && s.free() == "2", "a permit that is overdue comes back, and that is announced")
}

func outlastsRedissonsPermits(s *scene) {
	hold := s.some(s.client()).take()
	if s.IntN(2) == 0 {
		s.lendAsRedisson("\xff\x00 theirs", time.Hour)
		s.pass(lease / 2) // for a renewal
	} else {
		s.lendAsRedisson("\xff\x00 theirs", lease/2)
		s.release(hold)
	}
	s.expect(s.rdb.PTTL(s.ctx, s.name).Val() == -1 && s.rdb.PTTL(s.ctx, s.holdersKey()).Val() == -1, "a count does not expire under Redisson's permits")
}

func announcesANewCount(s *scene) {
	heard := s.hears(s.key("redisson_sc"), func() { s.some(s.client(lockimpl.WithPermanentTokens())).take() })
	s.expect(slices.Equal(heard, []string{"2"}), "a count that we create for good wakes Redisson's waiters")
}

func waitsForRedissonsPermit(s *scene) {
	hold := s.some(s.client()).take()
	w := s.all(s.patient()).wait()
	s.lendAsRedisson("\xff\x00 theirs", time.Hour)
	s.release(hold)
	s.pass(promptly)
	s.rdb.Eval(s.ctx, redissonReturnsPermit, []string{s.name, s.holdersKey()}, s.key("redisson_sc"))
	s.pass(promptly)
	s.expect(w.granted(), "Redisson's release wakes our waiter, even if it came in after that waiter's last request")
}
