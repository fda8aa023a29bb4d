package promises

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/lockimpl"
)

const maxTries = 4

// failure is a way in which a request fails, and what the lock must make of it.
type failure struct {
	err     error
	tries   int
	unknown bool   // the request may have run
	advice  string // words of the remedy that the error gives
}

var failures = []failure{
	{reply("OOM command not allowed when used memory > 'maxmemory'."), 1, false, ""},
	{reply("MISCONF Errors writing to the AOF file"), 1, false, ""},
	{reply("NOPERM User locks has no permissions to run the 'eval' command"), 1, false, "+evalsha"},
	{reply("CROSSSLOT Keys in request don't hash to the same slot"), 1, false, "hash tag"},
	{reply("ERR unknown command 'eval'"), 1, false, ""},
	{reply("READONLY You can't write against a read only replica."), maxTries, false, "ReplicaOnly"},
	{reply("NOREPLICAS Not enough good replicas to write."), maxTries, false, ""},
	{reply("TRYAGAIN Multiple keys request during rehashing of slot"), maxTries, false, ""},
	{reply("ERR the proxy lost its server"), 1, true, ""},
	{reply("upstream failure"), 1, true, ""},
	{io.EOF, maxTries, true, ""},
	{&net.OpError{Op: "read", Err: io.ErrUnexpectedEOF}, maxTries, true, ""},
	{&net.OpError{Op: "dial", Err: io.ErrUnexpectedEOF}, maxTries, false, ""},
	{redis.ErrPoolTimeout, maxTries, false, ""},
	{redis.ErrPoolExhausted, maxTries, false, ""},
	{redis.ErrClosed, 1, false, ""},
}

func (f failure) expectIn(s *scene, err error) {
	s.expect(errors.Is(err, f.err) && says(err, f.advice), "an error says what failed, and what to do about a set-up that causes it")
	s.expect(f.unknown && isExactly(err, lockimpl.ErrUnknownOutcome) || !f.unknown && isExactly(err),
		"the outcome is unknown exactly if a request may have run ("+f.err.Error()+")")
}

func (f failure) expectTries(s *scene, tries int) {
	s.expect(tries == f.tries, "a call makes four tries if the failure may pass, and otherwise one ("+f.err.Error()+")")
}

func tellsRefusalsFromUnknowns(s *scene) {
	l := s.link()
	for _, f := range failures {
		client := l.client()
		m := s.mutexOf(client, s.name)
		l.each(failWith(f.err))
		_, err := m.IsLocked(s.ctx)
		s.expect(errors.Is(err, f.err), "a query that fails says so")
		f.expectTries(s, len(l.tries()))
		l.each(failWith(f.err))
		_, err = m.TryLock(s.ctx)
		f.expectIn(s, err)
		f.expectTries(s, len(l.tries()))
		_ = client.Close()
	}
}

func saysWhyItFailed(s *scene) {
	l := s.link()
	for range 4 {
		var w witness
		f, client := pick(s, failures...), l.client(w.options(nil)...)
		m := s.mutexOf(client, s.name)
		l.each(nil)
		hold := s.take(m)
		l.each(failWith(f.err))
		held, err := m.IsHeld(hold.Context())
		s.expect(!held && errors.Is(err, f.err) && hold.Context().Err() == nil, "a query that fails affirms nothing, and ends no hold")
		l.next((*trip).send, failWith(f.err), failWith(f.err), failWith(f.err), failWith(f.err))
		freed, err := m.ForceUnlock(s.ctx)
		s.expect(!freed, "a ForceUnlock that fails does not say that it freed the lock")
		f.expectIn(s, err)

		l.each(failWith(f.err))
		f.expectIn(s, hold.Unlock(s.ctx))
		tries := len(l.seen())
		if lag > 0 && tries == f.tries+1 {
			tries-- // the background has begun
		}
		f.expectTries(s, tries)
		s.expect(hold.Context().Err() != nil && w.logged(`WARN msg="lock release"`), "after an Unlock that fails the hold has ended, and the failure is logged")
		s.pass(lease / 10)
		l.each(nil)
		s.pass(lease / 3)
		if f.tries > 1 {
			s.expect(!s.exists(s.name), "after an Unlock that fails, the client tries again in the background if the failure may pass")
		} else {
			s.expect(w.logged(`WARN msg="lock clean-up failed"`), "a clean-up that fails is logged at Warn")
			s.rdb.Del(s.ctx, s.name)
		}

		s.take(m)
		l.each(failWith(f.err))
		err = client.Close()
		f.expectIn(s, err)
		s.expect(len(l.seen()) == 1 && says(err, "1 locks are left"), "Close tries once, and reports the holds that it leaves to expire")
		s.rdb.Del(s.ctx, s.name)
	}
}

func givesUpOnSilence(s *scene) {
	l := s.linkWith(2 * time.Second)
	for _, c := range []struct{ lease, patience time.Duration }{{lease / 10, 250 * time.Millisecond}, {lease, lease / 3}, {2 * lease, 2 * time.Second}} {
		client := l.client(lockimpl.WithLease(c.lease))
		l.each((*trip).swallow)
		_, err := s.mutexOf(client, s.name).TryLock(pick(s, s.ctx, context.WithoutCancel(s.ctx)))
		s.expect(isExactly(err, lockimpl.ErrUnknownOutcome) && !errors.Is(err, context.DeadlineExceeded), "a request without a reply may have run")
		tries := l.tries()
		s.expect(len(tries) == maxTries && within(tries[1].at.Sub(tries[0].at), c.patience, promptly),
			"TryLock makes four tries, each for a third of a lease and 250 ms at least")
		l.expectReload()
		_ = client.Close()
	}

	// The read time-out does not bound a reply that comes after a slow dial.
	l = s.linkWith(time.Second)
	m := l.mutex(lockimpl.WithLease(2 * lease))
	l.next(delayReply(time.Second))
	hold, err := m.TryLockFor(s.ctx, promptly)
	s.expect(err == nil, "TryLockFor waits up to 1 s past its limit for a reply")
	s.release(hold)
	l.next(delayReply(2 * time.Second))
	began := time.Now()
	_, err = m.TryLockFor(context.WithoutCancel(s.ctx), promptly)
	s.expect(isExactly(err, lockimpl.ErrUnknownOutcome) && within(time.Since(began), promptly+time.Second, promptly) && !s.exists(s.name),
		"TryLockFor waits no more than 1 s past its limit, and cleans up")
}

func ridesOutAnOutage(s *scene) {
	const loading = reply("LOADING Redis is loading the dataset in memory")
	l := s.link()
	m := l.mutex()
	s.rdb.Set(s.ctx, s.name, "theirs", time.Minute)
	w := s.wait(m)
	for range 2 {
		l.each(failWith(loading))
		s.pass(lease * 3 / 4)
		l.expectReload()
		l.each(nil)
		s.pass(lease / 3)
	}
	s.rdb.Del(s.ctx, s.name)
	s.expect(w.result() == nil, "Lock retries until failures have lasted a lease")

	l.next((*trip).send, (*trip).swallow)
	_, err := l.mutex().Lock(s.contextFor(lease / 7)) // a new client asks again once it has subscribed
	s.expect(isExactly(err, lockimpl.ErrBusy) && errors.Is(err, context.DeadlineExceeded), "a wait that ends during a request, after a refusal, matches ErrBusy")
	s.release(w.hold)

	l.each(failWith(loading))
	began := time.Now()
	_, err = m.Lock(s.ctx)
	s.expect(isExactly(err) && within(time.Since(began), lease, lease/3), "Lock ends when failures have lasted a lease")
	_, err = m.Lock(s.contextFor(lease / 7))
	s.expect(isExactly(err) && errors.Is(err, context.DeadlineExceeded) && errors.Is(err, loading), "a wait that ends during an outage says both")
	began = time.Now()
	_, err = m.TryLockFor(s.ctx, lease/7)
	s.expect(isExactly(err) && within(time.Since(began), lease/7, exactly), "TryLockFor retries until its wait ends")
}

func undoesGrantsThatDoNotCount(s *scene) {
	l := s.link()
	client := l.client(lockimpl.WithReplicaAcks(2))
	m := s.mutexOf(client, s.name)
	for _, unacknowledged := range []func(*trip){(*trip).sendUnacknowledged, func(t *trip) {
		if t.send(); t.wait != nil {
			t.wait.SetErr(reply("UNBLOCKED force unblock from blocking operation"))
		}
	}} {
		l.each(unacknowledged)
		_, err := m.Lock(s.ctx)
		s.expect(isExactly(err, lockimpl.ErrNotReplicated) && len(l.tries()) == maxTries && !s.exists(s.name),
			"a grant that lacks acknowledgements ends the call at the fourth, and is undone")
	}
	l.each(delayReply(promptly))
	_, err := s.mutexOf(client, s.name, lockimpl.WithFixedLease(promptly)).Lock(s.ctx)
	s.expect(isExactly(err) && len(l.tries()) == maxTries, "a grant that comes too late ends the call at the fourth")

	l.each(nil)
	hold := s.take(m)
	inner := s.reenter(m, hold)
	l.each((*trip).sendUnacknowledged)
	_, err = m.TryLock(hold.Context())
	s.expect(isExactly(err, lockimpl.ErrNotReplicated) && s.count(hold) == "2", "a re-entry that lacks acknowledgements is undone")
	s.release(inner)

	// The second re-entry tells Redis of the first too.
	l.next(delayed(2*promptly, failWith(reply("OOM command not allowed"))))
	refused := s.start(func() (*lockimpl.Hold, error) { return m.TryLock(hold.Context()) })
	s.reenter(m, hold)
	s.expect(isExactly(refused.result()) && s.count(hold) == "2", "a re-entry that is refused changes nothing")

	brief := s.take(s.mutexOf(client, s.sibling(1), lockimpl.WithFixedLease(2*promptly)))
	l.next(delayReply(3 * promptly))
	_, err = s.mutexOf(client, s.sibling(1)).TryLock(context.WithoutCancel(brief.Context()))
	s.expect(isExactly(err, lockimpl.ErrLost), "a re-entry whose hold runs out before the reply is ErrLost")
}

func boundsWAIT(s *scene) {
	const ms = time.Millisecond
	for _, c := range []struct{ lease, readTimeout, want time.Duration }{
		{lease / 10, 5 * time.Second, 125 * ms}, {lease, -1, 500 * ms}, {10 * lease, 5 * time.Second, time.Second}, {lease, 600 * ms, 300 * ms}, {lease, 1, ms},
	} {
		l := s.linkWith(c.readTimeout)
		l.each(failWith(reply("OOM command not allowed")))
		_, _ = l.mutex(lockimpl.WithLease(c.lease), lockimpl.WithReplicaAcks(2)).TryLock(s.ctx)
		wait := l.seen()[0].wait
		s.expect(wait != nil && wait.Args()[1] == 2 && wait.Args()[2] == c.want.Milliseconds(),
			"WAIT gets a sixth of the lease, between 125 ms and 1 s, and at most half of the read time-out")
	}
}

func ownsUpToHalfAScript(s *scene) {
	const denial, promise = "NOPERM no permissions", "a script that fails after it has changed the lock has an unknown outcome"
	l := s.link()
	m := l.mutex()
	l.each(deny(denial, "time"))
	_, err := m.TryLock(s.ctx)
	s.expect(isExactly(err) && says(err, "+time") && !s.exists(s.name), "a denied call changes nothing, and quotes the ACL rules")
	l.each(deny(denial, "pexpire"))
	_, err = m.TryLock(s.ctx)
	s.expect(isExactly(err, lockimpl.ErrUnknownOutcome) && !s.exists(s.name), promise)

	l.each(nil)
	hold := s.take(m)
	l.each(deny(denial, "hexists"))
	_, err = m.TryLock(hold.Context())
	s.expect(isExactly(err) && hold.Context().Err() == nil, "a denied re-entry is no loss")
	if s.fair {
		l.each(deny(denial, "zadd"))
		_, err = m.Lock(s.ctx)
		s.expect(isExactly(err, lockimpl.ErrUnknownOutcome) && !s.exists(s.key("redisson_lock_queue")), promise)
	}
	l.each(deny(denial, "set"))
	_, err = m.TryLock(hold.Context())
	s.expect(isExactly(err, lockimpl.ErrUnknownOutcome), promise)
	s.expect(isExactly(hold.Unlock(s.ctx), lockimpl.ErrUnknownOutcome), promise)
	s.pass(promptly)
	l.each(deny(denial, "publish", "spublish"))
	s.release(s.take(m))
}

func refusesAReplica(s *scene) {
	l := s.link()
	m := l.mutex()
	l.each(deny("READONLY You can't write against a read only replica.", "set", "hset", "hdel", "pexpire", "rpush", "zadd"))
	for _, write := range [][]any{{"del", s.name}, {"hset", s.name, redissonOwner, 1}, {"set", s.name, "data"}} {
		s.rdb.Do(s.ctx, write...)
		_, lockErr := m.TryLock(s.ctx)
		_, queryErr := m.IsLocked(s.ctx)
		s.expect(isExactly(lockErr) && says(lockErr, "READONLY") && says(queryErr, "READONLY"), "on a replica, lock calls and queries fail with READONLY")
	}
}

func ownsUpToAFailedCleanUp(s *scene) {
	s.takeForAMinute()
	l := s.link()
	m := l.mutex()
	l.next((*trip).loseReply)
	ctx, cancel := context.WithCancel(s.ctx)
	w := s.start(func() (*lockimpl.Hold, error) { return m.Lock(ctx) })
	s.pass(promptly)
	l.each(pick(s, (*trip).swallow, failWith(reply("OOM command not allowed"))))
	cancel()
	s.expect(isExactly(w.result(), lockimpl.ErrUnknownOutcome), "a call that cannot bar an unanswered request does not pass for busy")
}
