package promises

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/locksim/locksim/lockimpl"
)

const (
	handOverGrace = 100 * time.Millisecond
	longWait      = 100 * time.Millisecond
	redissonWait  = 5 * time.Minute
)

func handsOver(s *scene) {
	const long, timeout = 10 * lease, 5 * time.Second
	l := s.link()
	hold := s.takeForAMinute()
	m := l.mutex(lockimpl.WithLease(long), lockimpl.WithReplicaAcks(0))
	w := s.wait(m)
	trips := l.seen()
	l.each(nil)
	s.release(hold)
	s.pass(promptly)
	s.expect(w.granted() && len(l.seen()) == 0 && s.count(w.hold) == "1" && len(s.queued()) == 0, "a release hands the lock to the next in line, with no request of its own")
	s.expect(w.hold.Token() > hold.Token() && s.rdb.Get(s.ctx, s.key("redisson_lock_token")).Val() == fmt.Sprint(w.hold.Token()) &&
		s.lasts(s.key("redisson_lock_token"), retention), "a lock that is handed over has a new token")
	s.expect(s.lasts(s.name, timeout) && within(w.hold.ValidUntil().Sub(trips[len(trips)-1].at), validity(timeout), 0),
		"a lock is handed over for the queue time-out, counted from the waiter's last request")
	s.pass(handOverGrace)
	s.expect(s.lasts(s.name, long) && time.Until(w.hold.ValidUntil()) > long/2, "a lock that was handed over gets its lease after 100 ms")

	// The first renewal is hurried along as befits the short lease.
	next := s.wait(m)
	l.next((*trip).send, pick(s, (*trip).loseRequest, (*trip).swallow))
	s.release(w.hold)
	s.pass(handOverGrace + timeout/10 + promptly)
	s.expect(next.granted() && time.Until(next.hold.ValidUntil()) > long/2, "the renewal of a lock that was handed over is retried in time")
	l.each(failWith(reply("OOM command not allowed")))
	s.pass(long/3 + long/16)
	s.expect(len(l.seen()) <= 3, "later renewals keep the pace of the full lease")
}

func handsOverOnlyWhatIsSafe(s *scene) {
	l := s.link()
	plain := lockimpl.WithReplicaAcks(0)
	for i, m := range []*lockimpl.Mutex{
		l.mutex(lockimpl.WithReplicaAcks(1)), s.mutexOf(l.client(plain), s.name, lockimpl.WithFixedLease(lease)),
		l.mutex(plain, lockimpl.WithLease(lease/10)), l.mutex(plain),
	} {
		hold := s.takeForAMinute()
		if l.each(nil); i == 3 {
			l.next((*trip).loseReply)
		}
		w := s.wait(m)
		s.pass(promptly)
		l.each(failWith(reply("LOADING Redis is loading the dataset in memory")))
		s.release(hold)
		s.expect(!s.exists(s.name), "a waiter is only woken if it needs acknowledgements, a fixed or a brief lease, or has a request unanswered")
		l.each(nil)
		s.expect(w.result() == nil, "a release wakes a waiter")
		s.release(w.hold)
	}

	hold := s.takeForAMinute()
	w := s.wait(s.mutex(plain, lockimpl.WithPermanentTokens()))
	s.release(hold)
	s.expect(w.result() == nil && s.rdb.PTTL(s.ctx, s.key("redisson_lock_token")).Val() == -1, "a hand-over keeps the counter as its waiter would")

	next := s.wait(s.mutex(plain))
	s.rdb.HSet(s.ctx, s.name, "a note", "data")
	s.release(w.hold)
	s.pass(promptly)
	s.expect(!next.granted() && s.rdb.HLen(s.ctx, s.name).Val() == 1, "a name that holds data is not handed over")
}

func handsOverOnlyItsOwnName(s *scene) {
	client := s.client(lockimpl.WithReplicaAcks(0))
	names := []string{s.name, "{" + s.name + "}"}
	if s.IntN(2) == 0 {
		slices.Reverse(names)
	}
	other, wanted := s.take(client.FairMutex(names[0])), s.take(client.FairMutex(names[1]))
	w := s.wait(client.FairMutex(names[1]))
	s.release(other)
	s.pass(promptly)
	s.expect(!w.granted() && !s.exists(names[0]), "a and {a} are two locks")
	s.release(wanted)
	s.expect(w.result() == nil, "a release wakes a waiter")
}

func survivesALostHandOver(s *scene) {
	const long, timeout = 10 * lease, 5 * time.Second
	l := s.link()
	m := l.mutex(lockimpl.WithLease(long), lockimpl.WithReplicaAcks(0))
	hold := s.takeForAMinute()
	w := s.wait(m)
	s.pass(longWait)
	l.locked(func() { l.subscriptions[0].deaf = true })
	s.release(hold)
	s.pass(timeout/3 + promptly)
	s.expect(w.granted() && time.Until(w.hold.ValidUntil()) > long/2 && s.rdb.PTTL(s.ctx, s.name).Val() > long/2, "a heartbeat finds a grant whose message was lost")

	// Word of a grant that came before the waiter's latest refusal is no grant.
	next := s.wait(s.mutex(lockimpl.WithReplicaAcks(0)))
	owner := s.queued()[0]
	client, _, _ := strings.Cut(owner, ":")
	s.rdb.Publish(s.ctx, s.key("redisson_lock__channel")+":"+client, owner+" 1 42")
	s.pass(promptly)
	s.expect(!next.granted(), "a hand-over that names an earlier request is discarded")
}

func handsOverToTheDead(s *scene) {
	for _, silence := range []time.Duration{0, lease / 2} {
		l := s.link()
		hold := s.takeForAMinute()
		dead := l.client(lockimpl.WithReplicaAcks(0))
		s.wait(s.mutexOf(dead, s.name))
		lapses := time.Now().Add(lease)
		l.each((*trip).swallow)
		l.locked(func() { l.subscriptions[0].deaf = true })
		next := s.wait(s.mutex())
		s.pass(silence)
		s.release(hold)
		s.expect(s.exists(s.name) == (silence == 0), "a waiter that has missed a heartbeat is only woken")
		s.pass(time.Until(lapses) + promptly)
		s.expect(next.granted(), "a dead waiter delays the next by its queue time-out, whether or not the lock was handed to it")
		s.release(next.hold)
		l.each(nil)
		_ = dead.Close()
	}

	// Its time-out is over before the next one's heartbeat.
	brief := pick(s, 750*time.Millisecond, 1200*time.Millisecond)
	l := s.link()
	hold := s.takeForAMinute()
	s.wait(l.mutex(lockimpl.WithLease(brief), lockimpl.WithReplicaAcks(0)))
	l.each((*trip).swallow)
	l.locked(func() { l.subscriptions[0].deaf = true })
	next := s.wait(s.mutex(lockimpl.WithLease(10 * lease)))
	s.release(hold)
	s.pass(brief)
	s.expect(next.granted(), "a waiter falls back on the lock's TTL")
	l.each(nil)
}

func (s *scene) score(waiter string) time.Duration {
	return time.UnixMilli(int64(s.rdb.ZScore(s.ctx, s.key("redisson_lock_timeout"), waiter).Val())).Sub(s.serverTime())
}

func (s *scene) queueKeys() []string {
	return []string{s.key("redisson_lock_queue"), s.key("redisson_lock_timeout"), s.key("lockimpl_waiters")}
}

func (s *scene) queueIsForEver() bool {
	for _, key := range s.queueKeys() {
		if s.rdb.PTTL(s.ctx, key).Val() != -1 {
			return false
		}
	}
	return true
}

func queuesBesideRedisson(s *scene) {
	const promise = "a waiter's score allows five minutes for each of Redisson's ahead of it"
	isAbout := func(d, want time.Duration) bool { return want-lease/2 < d && d <= want }
	s.takeForAMinute()
	s.wait(s.mutex())
	s.enqueue(redissonOwner, redissonWait)
	s.pass(lease / 3)
	s.expect(s.queueIsForEver(), "a queue that has one of Redisson's waiters has no TTL")
	s.enqueue(redissonOwner+"0", 2*redissonWait)
	l := s.link()
	s.wait(l.mutex())
	s.wait(s.mutex())
	line := s.queued()
	s.expect(isAbout(s.score(line[0]), lease) && isAbout(s.score(line[3]), 2*redissonWait+lease) && isAbout(s.score(line[4]), 2*redissonWait+lease), promise)
	s.rdb.LRem(s.ctx, s.key("redisson_lock_queue"), 1, line[1])
	s.rdb.ZRem(s.ctx, s.key("redisson_lock_timeout"), line[1])
	s.pass(lease / 3)
	s.expect(isAbout(s.score(line[3]), redissonWait+lease) && isAbout(s.score(line[4]), redissonWait+lease), promise)

	// The one with the high score dies, and those ahead of it go.
	l.each((*trip).swallow)
	s.rdb.LRem(s.ctx, s.key("redisson_lock_queue"), 1, line[2])
	s.rdb.ZRem(s.ctx, s.key("redisson_lock_timeout"), line[2])
	_ = s.clients[1].Close()
	s.pass(lease + lease/3)
	s.expect(len(s.queued()) == 1 && s.queueIsForEver(), "a dead waiter of ours loses its place after its time-out, whatever its score")
	l.each(nil)
}

func warnsRedissonBehindTheDead(s *scene) {
	hold := s.take(s.mutex())
	for i := range pick(s, 1, 2, 15) {
		s.enqueue(fmt.Sprint("lockimpl-dead:", i), lease)
	}
	s.enqueue(redissonOwner, redissonWait)
	heard := s.hears(s.key("redisson_lock__channel")+":"+redissonOwner, func() { s.release(hold) })
	s.expect(slices.Equal(heard, []string{"0"}), "our release wakes Redisson's first waiter, in case ours ahead of it are dead")
}

func countsRedissonFromFarBack(s *scene) {
	const crowd = 70
	s.takeForAMinute()
	for i := range crowd {
		s.enqueue(fmt.Sprint(redissonOwner, i), time.Hour)
	}
	s.wait(s.mutex())
	s.enqueue(redissonOwner, time.Hour)
	s.wait(s.mutex())
	s.pass(lease / 3)
	last := s.score(s.queued()[crowd+2])
	s.expect((crowd+1)*redissonWait < last && last <= (crowd+1)*redissonWait+lease, "a waiter's score allows five minutes for each of Redisson's ahead of it")
}

func keepsASharedQueue(s *scene) {
	s.takeAsRedisson()
	client := s.client()
	s.wait(s.mutexOf(client, s.name))
	s.expect(s.queueIsForEver(), "a queue behind one of Redisson's holders has no TTL")
	_ = client.Close()
	s.expect(s.rdb.Del(s.ctx, append(s.queueKeys(), s.name)...).Val() == 1, "the queue lasts as long as its waiters")

	s.takeForAMinute()
	s.rdb.HSet(s.ctx, s.key("lockimpl_waiters"), "lockimpl-dead:1", "1 0")
	w := s.wait(s.mutex(lockimpl.WithPermanentTokens()))
	s.expect(s.queueIsForEver() && s.rdb.HLen(s.ctx, s.key("lockimpl_waiters")).Val() == 1, "with permanent tokens the queue has no TTL, and no notes on waiters that are gone")
	s.pass(longWait)
	s.releaseAsRedisson("publish")
	s.expect(w.granted(), "Redisson's forced release wakes the first in line, once that has waited 100 ms")
}
