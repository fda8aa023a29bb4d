package promises

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/locksim/locksim/lockimpl"
)

// These scenes serve both the read-write lock and the semaphore.

const size = 3

// part is one way to ask for a name that several may hold.
type part struct {
	s    *scene
	lock func(context.Context) (*lockimpl.Hold, error)
	try  func(context.Context) (*lockimpl.Hold, error)
}

// some asks to read, or for one permit.
func (s *scene) some(client *lockimpl.Client, options ...lockimpl.MutexOption) part {
	if s.kind == Semaphore {
		return s.permits(client, 1, options...)
	}
	rw := client.RWMutex(s.name, options...)
	return part{s, rw.RLock, rw.TryRLock}
}

// all asks to write, or for every permit.
func (s *scene) all(client *lockimpl.Client, options ...lockimpl.MutexOption) part {
	if s.kind == Semaphore {
		return s.permits(client, size, options...)
	}
	rw := client.RWMutex(s.name, options...)
	return part{s, rw.Lock, rw.TryLock}
}

func (s *scene) permits(client *lockimpl.Client, n int, options ...lockimpl.MutexOption) part {
	semaphore := client.Semaphore(s.name, size, options...)
	return part{
		s, func(ctx context.Context) (*lockimpl.Hold, error) { return semaphore.Acquire(ctx, n) },
		func(ctx context.Context) (*lockimpl.Hold, error) { return semaphore.TryAcquire(ctx, n) },
	}
}

func (p part) take() *lockimpl.Hold { return p.takeIn(p.s.ctx) }

func (p part) takeIn(ctx context.Context) *lockimpl.Hold {
	hold, err := p.try(ctx)
	p.s.expect(err == nil, "a call that there is room for is granted")
	return hold
}

func (p part) isBusy() bool {
	_, err := p.try(p.s.ctx)
	return isExactly(err, lockimpl.ErrBusy)
}

func (p part) wait() *waiting {
	return p.s.start(func() (*lockimpl.Hold, error) { return p.lock(p.s.ctx) })
}

// patient has heartbeats that are far apart, so that they cannot pass for a message.
func (s *scene) patient() *lockimpl.Client { return s.client(lockimpl.WithLease(10 * lease)) }

func (s *scene) holdersKey() string {
	if s.kind == Semaphore {
		return "{" + s.name + "}:timeout"
	}
	return s.name
}

func servesInOrder(s *scene) {
	first, second := s.some(s.client()).take(), s.some(s.client()).take()
	s.expect(first.Token() < second.Token() && s.all(s.client()).isBusy() && len(s.queued()) == 0, "holders share a name, each with its own token")
	large := s.all(s.patient()).wait()
	s.expect(s.some(s.client()).isBusy(), "a later call does not pass one that waits for more")
	small := []*waiting{s.some(s.patient()).wait(), s.some(s.patient()).wait()}
	last := s.all(s.patient()).wait()
	s.release(first)
	s.pass(promptly)
	s.expect(!large.granted() && !small[0].granted(), "a later call does not pass one that waits for more")
	s.release(second)
	s.pass(promptly)
	s.expect(large.granted() && !small[0].granted(), "a release wakes the waiter that it makes room for")
	s.release(large.hold)
	s.pass(promptly)
	s.expect(small[0].granted() && small[1].granted() && !last.granted(), "a release wakes all the waiters that it makes room for")
	s.release(small[0].hold)
	s.release(small[1].hold)
	s.expect(last.result() == nil, "a release wakes the waiter that it makes room for")
	s.release(last.hold)
	s.expect(!s.exists(append(s.queueKeys(), s.name, s.holdersKey())...), "an idle name has no holders, count or queue")
}

func servesALongQueue(s *scene) {
	const front, many = 32, 34 // the last waiter just fits
	client := s.patient()
	some, all := s.some(client), s.all(client)
	if s.kind == Semaphore {
		semaphore := client.Semaphore(s.name, many)
		some.lock = func(ctx context.Context) (*lockimpl.Hold, error) { return semaphore.Acquire(ctx, 1) }
		all.try = func(ctx context.Context) (*lockimpl.Hold, error) { return semaphore.TryAcquire(ctx, many) }
	}
	hold := all.take()
	paused := pick(s, front-1, front)
	for i := range paused {
		s.enqueue(fmt.Sprintf("lockimpl-dead:%d 1", i), lease/4)
	}
	dropped := time.Now().Add(lease / 4)
	line := []*waiting{some.wait(), some.wait(), some.wait()}
	served := func() bool { return !slices.ContainsFunc(line, func(w *waiting) bool { return !w.granted() }) }
	s.release(hold)
	s.pass(promptly)
	s.expect(served() == (paused < front) && line[0].granted() == served(), "the first 32 waiters are served, and each grant lets in the next")
	s.pass(time.Until(dropped) + promptly)
	s.expect(served(), "a dead waiter loses its place after its time-out")
}

func passesOnAnExpiry(s *scene) {
	const brief = lease / 10
	l := s.link()
	hold := s.all(s.patient()).take()
	short := s.all(s.patient(), lockimpl.WithFixedLease(brief)).wait()
	first, second := s.some(s.patient()).wait(), s.some(s.patient()).wait()
	s.all(s.patient()).wait()
	s.release(hold)
	s.pass(promptly)
	s.some(l.client(lockimpl.WithLease(10 * lease))).wait()
	l.each(nil)
	s.pass(brief)
	s.expect(short.granted() && first.granted() && second.granted(), "when a lease runs out, all the waiters that it kept out are served")
	s.expect(len(l.seen()) == 0, "between its heartbeats a waiter sends nothing")
}

func passesOnAnExpiryToANewcomer(s *scene) {
	const brief = lease / 10
	l := s.link()
	hold := s.all(s.patient()).take()
	s.all(s.patient(), lockimpl.WithFixedLease(brief)).wait()
	s.some(l.client(lockimpl.WithLease(10 * lease))).wait()
	second := s.some(s.patient()).wait()
	s.release(hold)
	s.pass(promptly)
	l.next(delayed(lease/5, (*trip).send))
	s.pass(brief + promptly)
	s.some(s.patient()).take()
	s.pass(promptly)
	s.expect(second.granted(), "a call that is the first to find a lease run out wakes the waiters")
}

func passesOnAPlace(s *scene) {
	s.some(s.patient()).take()
	l, quitter := s.link(), s.patient()
	s.all(quitter).wait()
	next := s.some(l.client(lockimpl.WithLease(10 * lease))).wait()
	l.each(nil)
	s.pass(lease / 3)
	s.expect(len(l.seen()) == 0 && s.lasts(s.key("redisson_lock_queue"), 5*time.Second-lease/3), "between its heartbeats a waiter sends nothing")
	_ = quitter.Close()
	s.pass(promptly)
	s.expect(next.granted(), "a waiter that gives up wakes those that it kept out")

	// One that dies keeps its place for its time-out.
	const left = lease / 5
	s.enqueue(map[Kind]string{ReadWrite: "lockimpl-dead:1 all", Semaphore: "lockimpl-dead:1 3"}[s.kind], left)
	dropped := time.Now().Add(left)
	w := s.some(s.patient()).wait()
	s.pass(time.Until(dropped) - promptly)
	s.expect(!w.granted(), "a waiter keeps its place until its time-out")
	s.pass(2 * promptly)
	s.expect(w.granted(), "a dead waiter loses its place after its time-out")

	s.release(w.hold)
	s.release(next.hold)
	s.enqueue(map[Kind]string{ReadWrite: "lockimpl-dead:2 all", Semaphore: "lockimpl-dead:2 3"}[s.kind], time.Minute)
	w = s.some(s.patient()).wait()
	s.rdb.ZRem(s.ctx, s.key("redisson_lock_timeout"), s.queued()[0])
	_, _ = pick(s, s.some, s.all)(s.client()).try(s.ctx)
	s.pass(promptly)
	s.expect(w.granted(), "a waiter is woken when the dead one ahead of it is dropped")
}

func leasesEachHolder(s *scene) {
	brief := pick(s, lease/10, lease/3) // both end before a patient waiter's next heartbeat
	kept := s.some(s.client()).take()
	s.some(s.client(), lockimpl.WithFixedLease(brief)).take()
	long := s.some(s.client(), lockimpl.WithFixedLease(2*lease)).take()
	ends := time.Now().Add(2 * lease)
	w := s.all(s.patient(), lockimpl.WithFixedLease(brief)).wait()
	next := s.all(s.patient()).wait()
	s.pass(lease + lease/3)
	s.expect(kept.Context().Err() == nil, "a holder is renewed, whatever becomes of the others")
	s.release(kept)
	s.pass(time.Until(ends) - promptly)
	s.expect(!w.granted() && s.exists(s.holdersKey()), "no holder's renewal or release cuts another's lease")
	s.pass(2 * promptly)
	s.expect(w.granted() && !next.granted(), "what a dead holder had comes back when its lease is over")
	s.pass(brief)
	s.expect(next.granted(), "a waiter falls back on the holder's lease")
	s.expect(isExactly(long.Unlock(s.ctx), lockimpl.ErrLost, lockimpl.ErrNotHeld) && s.some(s.client()).isBusy(), "a late release frees nothing")
}

func outlastsABriefHolder(s *scene) {
	const brief = lease / 10
	long := s.some(s.client()).take()
	lapsed := s.some(s.client(), lockimpl.WithFixedLease(promptly)).take()
	s.pass(2 * promptly)
	s.expect(isExactly(lapsed.Unlock(s.ctx), lockimpl.ErrLost, lockimpl.ErrNotHeld), "a holder's lease is its own, though others keep the name alive")
	s.some(s.client(), lockimpl.WithFixedLease(brief)).take()
	w := s.all(s.patient()).wait()
	s.release(long)
	s.pass(brief)
	s.expect(w.granted(), "a waiter falls back on the last holder's lease")
}

func countsSharesOnce(s *scene) {
	const promise = "a request that is lost, repeated or late changes nothing"
	l := s.link()
	p := pick(s, s.some, s.all)(l.client())
	state := func() string {
		return fmt.Sprint(s.rdb.HGetAll(s.ctx, s.name).Val(), s.rdb.Get(s.ctx, s.name).Val(), s.rdb.ZRange(s.ctx, "{"+s.name+"}:timeout", 0, -1).Val())
	}
	var sent []*trip
	replayAll := func() {
		before := state()
		for sent = append(sent, l.seen()...); len(sent) > 8; {
			sent = sent[1:]
		}
		for _, t := range sent {
			s.replay(t)
			s.expect(state() == before, promise)
		}
	}
	l.next(func(t *trip) {
		t.loseReply()
		time.Sleep(lease / 2)
	})
	hold := p.take()
	s.expect(s.lasts(s.holdersKey(), lease) && hold.Token() > 0, "a repeated request renews the lease that it finds")
	replayAll()
	s.pass(lease + lease/4)
	s.expect(hold.Context().Err() == nil && s.all(s.client()).isBusy(), "a holder is renewed")
	l.next((*trip).loseReply)
	s.expect(hold.Unlock(s.ctx) == nil && !s.exists(s.name, s.holdersKey()), promise)
	replayAll()
	s.release(s.all(s.client()).take())

	l.each((*trip).sendUnacknowledged)
	_, err := pick(s, s.some, s.all)(l.client(lockimpl.WithReplicaAcks(1))).try(s.ctx)
	s.expect(isExactly(err, lockimpl.ErrNotReplicated) && !s.exists(s.name, s.holdersKey()), "a grant that lacks acknowledgements is undone")
}

func tellsASharerOfALoss(s *scene) {
	l := s.link()
	hold := pick(s, s.some, s.all)(l.client(lockimpl.WithReplicaAcks(1))).take()
	l.each((*trip).sendUnacknowledged)
	s.pass(lease)
	s.expect(hold.Context().Err() != nil, "a renewal counts only once the replicas have it")
	l.each(nil)
	_ = hold.Unlock(s.ctx)

	hold = pick(s, s.some, s.all)(s.client()).take()
	s.rdb.Del(s.ctx, s.holdersKey())
	s.pass(lease/3 + promptly)
	s.expect(isExactly(context.Cause(hold.Context()), lockimpl.ErrLost, lockimpl.ErrNotHeld), "a holder learns at its next renewal that Redis has lost it")
	s.release(s.all(s.client()).take())

	hold = s.some(l.client()).take()
	l.each(deny("READONLY You can't write against a read only replica.", "set", "hset", "hdel", "pexpire", "rpush", "zadd"))
	_, err := s.all(l.client()).try(s.ctx)
	s.expect(says(err, "READONLY"), "on a replica, lock calls fail with READONLY")
	s.rdb.Del(s.ctx, s.holdersKey())
	s.pass(lease/3 + promptly)
	s.expect(hold.Context().Err() == nil, "a replica's answer ends no hold")
}

func sharesNoOtherKey(s *scene) {
	p := pick(s, s.some, s.all)(s.client())
	for _, write := range [][]any{{"set", s.name, "data"}, {"rpush", s.name, "data"}, {"hset", s.name, "mode", "fast"}, {"hset", s.name, "mode", "read"}} {
		s.rdb.Do(s.ctx, write...)
		kind := s.rdb.Type(s.ctx, s.name).Val()
		_, err := p.lock(s.ctx)
		s.expect(isExactly(err) && says(err, kind+" with no TTL") && s.rdb.PTTL(s.ctx, s.name).Val() == -1 && s.rdb.Del(s.ctx, s.name).Val() == 1,
			"a key that is no lock is an error that names its type, and is left alone")
	}
	hold := p.take()
	s.rdb.Set(s.ctx, s.name, "data", 0)
	s.pass(lease/3 + promptly)
	_ = hold.Unlock(s.ctx)
	s.expect(s.rdb.PTTL(s.ctx, s.name).Val() == -1 && s.rdb.GetDel(s.ctx, s.name).Val() == "data", "a key that is overwritten is left alone")

	plain := s.take(s.client().Mutex(s.name))
	_, err := s.some(s.clients[len(s.clients)-1]).try(plain.Context())
	s.expect(err != nil && s.rdb.HLen(s.ctx, s.name).Val() == 1, "another kind of lock is not broken into")
	if s.kind == ReadWrite {
		w := p.wait()
		s.release(plain)
		s.pass(100*time.Millisecond + promptly)
		s.expect(w.granted(), "another kind of lock is polled every 100 ms")
		_, err = s.clients[0].Mutex(s.name).TryLock(w.hold.Context())
		s.expect(isExactly(err, lockimpl.ErrBusy), "a Mutex does not re-enter another kind of lock")
		s.release(w.hold)
		s.rdb.Set(s.ctx, s.name, "another library's", lease/10)
		s.expect(p.wait().result() == nil, "another library's lock is waited for")
	}
}

func ownsUpToHalfAShare(s *scene) {
	const promise = "a script that fails after it has changed the lock has an unknown outcome"
	l := s.link()
	p := pick(s, s.some, s.all)(l.client())
	l.each(deny("NOPERM no permissions", "pexpire"))
	_, err := p.try(s.ctx)
	s.expect(isExactly(err, lockimpl.ErrUnknownOutcome), promise)
	s.rdb.Del(s.ctx, s.name, s.holdersKey())
	l.each(nil)
	hold := p.take()
	l.each(deny("NOPERM no permissions", "set", "del", "hset"))
	s.expect(isExactly(hold.Unlock(s.ctx), lockimpl.ErrUnknownOutcome), promise)
}

// hears reports whether do publishes on the channel, and what.
func (s *scene) hears(channel string, do func()) (messages []string) {
	listener := s.rdb.Subscribe(s.ctx, channel)
	defer listener.Close()
	_, _ = listener.ReceiveTimeout(s.ctx, promptly)
	do()
	for {
		received, err := listener.ReceiveTimeout(s.ctx, promptly)
		if err != nil {
			return slices.Compact(messages)
		}
		_, payload, _ := strings.Cut(strings.TrimSuffix(fmt.Sprint(received), ">"), ": ")
		messages = append(messages, payload)
	}
}
