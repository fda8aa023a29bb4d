package promises

import (
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/lockimpl"
)

// oneWayDelay is how long a message in a cluster waits for its copy.
const oneWayDelay = 2 * time.Millisecond

func sharesAChannel(s *scene) {
	holder, waiter, twin := s.client(), s.client(), "{"+s.name+"}"
	first, second := s.take(holder.Mutex(s.name)), s.take(holder.Mutex(twin))
	forFirst, forSecond := s.wait(waiter.Mutex(s.name)), s.wait(waiter.Mutex(twin))
	s.release(second)
	s.pass(promptly)
	s.expect(forSecond.granted() && !forFirst.granted(), "a and {a} are two locks")
	s.release(first)
	s.pass(promptly)
	s.expect(forFirst.granted(), "a release wakes a waiter")
}

func takesTurns(s *scene) {
	hold := s.take(s.mutex())
	var line []*waiting
	for range 4 {
		line = append(line, s.wait(s.mutex()))
	}
	// The first in line goes without a word, as a process that dies would, if it waits for a plain lock.
	_ = s.clients[1].Close()
	for _, next := range line[1:] {
		s.release(hold)
		s.pass(promptly)
		s.expect(next.granted(), "waiting clients take turns, oldest first, and one that gives up delays the next by 5 ms")
		hold = next.hold
	}
	s.release(hold)
	s.expect(!s.exists(s.key("lockimpl_line"), s.key("redisson_lock_queue"), s.key("redisson_lock_timeout")),
		"the line and the queue last as long as their waiters")
}

// takeForAMinute holds the scene's lock on another client, without renewals.
func (s *scene) takeForAMinute() *lockimpl.Hold {
	return s.take(s.mutexOf(s.client(), s.name, lockimpl.WithFixedLease(time.Minute)))
}

func wakesAtOnce(s *scene) {
	l := s.link()
	m := s.mutexOf(l.client(), s.name, lockimpl.WithFixedLease(lease)) // which is never handed over
	hold := s.takeForAMinute()
	w := s.wait(m)
	l.each(nil)
	s.release(hold)
	s.pass(promptly)
	s.expect(w.granted() && within(l.reaction(), 0, exactly), "a release wakes a waiter at once")
	s.release(w.hold)

	s.takeAsRedisson()
	w = s.wait(m)
	l.each(nil)
	s.releaseAsRedisson("publish")
	delay := time.Duration(0)
	if s.inCluster() {
		delay = oneWayDelay
	}
	s.expect(w.granted() && within(l.reaction(), delay, exactly), "Redisson's release takes effect at once, or in a cluster 2 ms later")
}

func tendsItsSubscription(s *scene) {
	var logs witness
	l := s.link()
	hold := s.takeForAMinute()
	w := s.wait(l.mutex(logs.options(nil)...))
	first := l.soleSubscription()
	pings := func(c *subscription) (times []time.Time) {
		l.locked(func() { times = slices.Clone(c.pings) })
		return times
	}
	s.pass(lease + lease/4)
	sent := pings(first)
	s.expect(l.soleSubscription() == first && len(sent) == 2 && within(sent[1].Sub(sent[0]), lease/2, exactly), "the connection is pinged every half lease")

	l.locked(func() { first.deaf = true })
	s.pass(lease + lease/8)
	second := l.soleSubscription()
	s.expect(second != first && logs.logged(`WARN msg="lock subscription failed"`), "a connection that is silent is replaced, and that is logged")
	s.release(hold)
	s.pass(promptly)
	s.expect(w.granted(), "a release wakes a waiter")

	s.release(w.hold)
	s.pass(lease)
	before := len(pings(second))
	s.pass(lease)
	s.expect(len(pings(second)) == before, "the connection is pinged only while it is in use")
	hold = s.takeForAMinute()
	w = s.wait(s.mutexOf(s.clients[1], s.name))
	l.soleSubscription()
	s.release(hold)
	s.pass(promptly)
	s.expect(w.granted(), "a release wakes a waiter")
}

func pollsWithoutChannels(s *scene) {
	l := s.link()
	l.refusals = map[string]string{"subscribe": "NOPERM No permissions to access a channel", "ssubscribe": "NOPERM No permissions to access a channel"}
	hold := s.takeForAMinute()
	w := s.wait(l.mutex())
	s.pass(lease / 6)
	s.expect(len(l.seen()) < 20, "without the channels, waiters poll and do not hammer")
	s.release(hold)
	s.pass(lease / 3)
	s.expect(w.granted(), "without the channels the lock still works")
}

func listensBothWays(s *scene) {
	l := s.link()
	s.takeAsRedisson()
	w := s.wait(l.mutex())
	if s.IntN(2) == 0 {
		// A server ends the sharded subscriptions of a slot that moves.
		_, _ = l.soleSubscription().Conn.Write(encode("sunsubscribe", s.redissonChannel()))
		s.pass(lease / 8)
	}
	s.releaseAsRedisson("spublish")
	s.expect(w.granted(), "Redisson's sharded message wakes our waiter")
	s.expectWakesRedisson(w.hold, s.rdb.SSubscribe)

	old := s.link()
	old.refusals = map[string]string{"ssubscribe": "ERR unknown command 'ssubscribe'"}
	hold := s.take(s.mutexOf(s.client(), s.sibling(1)))
	w = s.wait(s.mutexOf(old.client(), s.sibling(1)))
	s.release(hold)
	s.pass(promptly)
	s.expect(w.granted(), "on Redis 6.2 a cluster uses classic messages alone")
}

// followsItsSlot has one waiter's slot seem to move between two polls, and another wait on the node that it left.
func followsItsSlot(s *scene) {
	l, elsewhere := s.link(), s.link()
	swapNodes := func() { l.locked(func() { l.nodes, elsewhere.nodes = elsewhere.nodes, l.nodes }) }
	client := l.client()
	s.rdb.Set(s.ctx, s.sibling(1), "theirs", time.Minute)
	moved := s.start(func() (*lockimpl.Hold, error) { return s.mutexOf(client, s.sibling(1)).TryLockFor(s.ctx, lease/20) })
	swapNodes()
	s.expect(isExactly(moved.result(), lockimpl.ErrBusy), "a wait outlasts the move of its slot")
	swapNodes()

	s.takeAsRedisson()
	w := s.wait(s.mutexOf(client, s.name))
	s.releaseAsRedisson("publish")
	s.expect(w.granted(), "a release wakes a waiter, although another has left its node")
}

func waitsInSilence(s *scene) {
	const ttl = lease * 2 / 3
	l := s.link()
	m := l.mutex()
	s.take(s.mutexOf(s.client(), s.name, lockimpl.WithFixedLease(ttl)))
	expires := time.Now().Add(ttl)
	_, _ = m.TryLock(s.ctx)
	s.expect(!s.exists(s.key("lockimpl_line")), "only clients that wait are in the line")
	first, second := s.wait(m), s.wait(m)
	s.expect(s.lasts(s.key("lockimpl_line"), lease) && s.rdb.LLen(s.ctx, s.key("lockimpl_line")).Val() == 1, "the line has each client once, for a lease")
	l.each(nil)
	s.pass(time.Until(expires) - ttl/20)
	s.expect(len(l.seen()) == 0, "a waiter asks again only when the TTL that it was told runs out")
	s.pass(ttl/20 + promptly)
	s.expect(first.granted() && !second.granted(), "a waiter falls back on the lock's TTL")

	third := s.wait(m)
	l.each(nil)
	s.pass(2 * lease)
	s.expect(len(l.seen()) <= 6+4, "a wait costs requests for each client and name, not for each waiter") // six are renewals
	s.wait(m)
	l.each(nil)
	s.release(first.hold)
	s.pass(promptly)
	s.expect(second.granted() && !third.granted() && len(l.seen()) <= 3, "a release wakes one waiter of a client, which hands on to the next")
}

func yieldsToThoseAhead(s *scene) {
	const turn = 5 * time.Millisecond
	line := s.key("lockimpl_line")
	for _, dead := range []int{1, 3, 25} {
		l, hold := s.link(), s.takeForAMinute()
		var clients []any
		for i := range dead {
			clients = append(clients, fmt.Sprint("lockimpl-dead", i))
		}
		s.rdb.RPush(s.ctx, line, clients...)
		w := s.wait(l.mutex())
		l.each(nil)
		if dead == 3 && !s.inCluster() { // the first of them has its turn
			s.rdb.Publish(s.ctx, s.redissonChannel(), "0")
			dead--
		}
		s.release(hold)
		s.pass(20*turn + promptly)
		s.expect(w.granted() && within(l.reaction(), min(time.Duration(dead), 20)*turn, exactly), "dead waiters delay the next by 5 ms each, and 100 ms at most")
		s.expect(!s.exists(line), "clients that let their turn pass leave the line")
		s.release(w.hold)
	}
}

func sendsHeartbeats(s *scene) {
	s.takeForAMinute()
	for _, c := range []struct{ lease, timeout time.Duration }{{lease / 10, 750 * time.Millisecond}, {lease, lease}, {10 * lease, 5 * time.Second}} {
		l := s.link()
		client := l.client(lockimpl.WithLease(c.lease))
		s.wait(s.mutexOf(client, s.name))
		s.pass(longWait)
		s.expect(s.lasts(s.key("redisson_lock_queue"), c.timeout) && s.lasts(s.key("redisson_lock_timeout"), c.timeout),
			"the queue time-out is the lease, kept between 750 ms and 5 s")
		l.each(nil)
		s.pass(c.timeout * 5 / 6)
		beats := l.seen()
		s.expect(len(beats) == 2 && within(beats[1].at.Sub(beats[0].at), c.timeout/3, promptly/10), "a waiter sends a heartbeat every third of the queue time-out")
		_ = client.Close()
	}
}

// enqueue puts another client's waiter in the fair queue, with that much time left.
func (s *scene) enqueue(owner string, left time.Duration) {
	s.rdb.RPush(s.ctx, s.key("redisson_lock_queue"), owner)
	s.rdb.ZAdd(s.ctx, s.key("redisson_lock_timeout"), redis.Z{Member: owner, Score: float64(s.serverTime().Add(left).UnixMilli())})
}

func (s *scene) queued() []string {
	return s.rdb.LRange(s.ctx, s.key("redisson_lock_queue"), 0, -1).Val()
}

func dropsDeadWaiters(s *scene) {
	const left = lease / 5
	l := s.link()
	m := l.mutex()
	s.enqueue("lockimpl-dead:1", left)
	s.enqueue("lockimpl-dead:2", left)
	dropped := time.Now().Add(left)
	_, err := m.TryLock(s.ctx)
	s.expect(isExactly(err, lockimpl.ErrBusy) && len(s.queued()) == 2, "TryLock neither jumps the queue nor joins it")
	w := s.wait(m)
	l.each(nil)
	s.pass(time.Until(dropped) - promptly)
	s.expect(!w.granted() && len(l.seen()) == 0, "a waiter keeps its place until its time-out")
	s.pass(2 * promptly)
	s.expect(w.granted() && !s.exists(s.key("redisson_lock_queue"), s.key("redisson_lock_timeout")), "dead waiters lose their places together, after their time-out")

	// Whoever drops a dead head wakes the next.
	s.enqueue("lockimpl-dead:3", time.Minute)
	next := s.wait(s.mutex())
	s.release(w.hold)
	s.rdb.ZRem(s.ctx, s.key("redisson_lock_timeout"), "lockimpl-dead:3")
	_, _ = m.TryLock(s.ctx)
	s.pass(promptly)
	s.expect(next.granted(), "a waiter is woken when the dead one ahead of it is dropped")
}

func keepsItsQueue(s *scene) {
	const brief = lease / 15
	hold := s.takeForAMinute()
	first, second := s.wait(s.mutexOf(s.client(), s.name, lockimpl.WithFixedLease(brief))), s.wait(s.mutex())
	s.release(hold)
	s.pass(promptly)
	s.expect(first.granted() && len(s.queued()) == 1 && s.rdb.ZCard(s.ctx, s.key("redisson_lock_timeout")).Val() == 1, "the queue has only those who wait")
	s.pass(brief)
	s.expect(second.granted(), "a waiter falls back on the lock's TTL")

	patient := s.patient()
	s.wait(s.mutexOf(patient, s.name))
	s.wait(s.mutex(lockimpl.WithLease(brief)))
	s.expect(s.lasts(s.key("redisson_lock_queue"), 5*time.Second), "the queue lasts as long as its most patient waiter")
	_, _ = s.clients[len(s.clients)-1].Close(), patient.Close()

	s.enqueue(redissonOwner, time.Minute)
	s.wait(s.mutex())
	s.rdb.RPop(s.ctx, s.key("redisson_lock_queue"))
	s.pass(250 * time.Millisecond)
	s.expect(len(s.queued()) == 2, "a waiter that Redisson drops rejoins within 250 ms if it was right behind a Java client")
}
