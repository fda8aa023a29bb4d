package promises

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/locksim/locksim/lockimpl"
)

// lasts reports whether the key was given a TTL of d a moment ago.
func (s *scene) lasts(key string, d time.Duration) bool {
	left := s.rdb.PTTL(s.ctx, key).Val()
	return d-3*promptly <= left && left <= d+time.Millisecond
}

func (s *scene) serverTime() time.Time {
	micros, _ := s.rdb.Eval(s.ctx, "local t = redis.call('time') return t[1] * 1000000 + t[2]", []string{s.name}).Int64()
	return time.UnixMicro(micros)
}

func keepsItsKeys(s *scene) {
	m, counter := s.mutex(), s.key("redisson_lock_token")
	before := s.serverTime().UnixMicro()
	hold := s.take(m)
	s.expect(before < hold.Token() && hold.Token() < before+promptly.Microseconds(), "a token is the server's time in microseconds")
	s.expect(s.rdb.Get(s.ctx, counter).Val() == strconv.FormatInt(hold.Token(), 10) && s.lasts(counter, retention), "the counter lasts 10 minutes")
	inner, _ := m.TryLock(hold.Context())
	step := s.key("lockimpl_step") + ":" + hold.Owner()
	s.expect(s.rdb.HGet(s.ctx, s.name, hold.Owner()).Val() == "2" && s.lasts(s.name, lease) && s.lasts(step, retention), "the key counts an owner's holds")
	s.release(inner)
	s.release(hold)
	client, _, _ := strings.Cut(hold.Owner(), ":")
	s.expect(!s.exists(s.name, step) && s.lasts(s.key("lockimpl_receipt")+":"+client, lease*4/3), "a release leaves only its receipt")

	ahead := hold.Token() + time.Hour.Microseconds()
	s.rdb.Set(s.ctx, counter, ahead, 0)
	hold = s.take(m)
	s.expect(hold.Token() == ahead+1 && s.rdb.PTTL(s.ctx, counter).Val() < 0, "a token is above the counter, and one without a TTL is never given one")
	s.release(hold)
	s.rdb.PExpire(s.ctx, counter, time.Minute)
	s.release(s.take(m))
	s.expect(s.lasts(counter, time.Hour+retention), "the counter expires 10 minutes after the time of its last token")
	s.rdb.Del(s.ctx, counter)
	s.release(s.take(s.mutex(lockimpl.WithPermanentTokens())))
	s.expect(s.rdb.PTTL(s.ctx, counter).Val() == -1, "permanent tokens are kept for ever")

	s.rdb.Del(s.ctx, counter)
	l := s.link()
	l.each((*trip).sendWithClockStopped)
	hold = s.take(l.mutex())
	s.release(hold)
	next := s.take(l.mutex())
	s.expect(next.Token() == hold.Token()+1, "tokens rise, even if the last one equals the server's time")
	s.release(next)

	for _, value := range []string{"no number", strconv.Itoa(1 << 53)} {
		s.rdb.Set(s.ctx, counter, value, 0)
		_, err := m.TryLock(s.ctx)
		s.expect(isExactly(err) && s.rdb.Get(s.ctx, counter).Val() == value, "a counter from which no higher token follows is an error")
	}
	s.rdb.Del(s.ctx, counter)
	s.rdb.RPush(s.ctx, counter, "data")
	_, err := m.TryLock(s.ctx)
	s.expect(isExactly(err) && says(err, "left alone") && s.rdb.LLen(s.ctx, counter).Val() == 1 && !s.exists(s.name),
		"a key of the wrong type in place of the counter is left alone")
}

func leavesOtherKeysAlone(s *scene) {
	m := s.mutex()
	for _, write := range [][]any{
		{"set", s.name, "data"}, {"rpush", s.name, "data"},
		{"hset", s.name, "status", "paid"}, {"hset", s.name, "stock", 0}, {"hset", s.name, "apples", 5, "pears", 7},
	} {
		s.rdb.Do(s.ctx, write...)
		kind := s.rdb.Type(s.ctx, s.name).Val()
		_, lockErr := m.Lock(s.ctx)
		_, queryErr := m.IsLocked(s.ctx)
		_, forceErr := m.ForceUnlock(s.ctx)
		for _, err := range []error{lockErr, queryErr, forceErr} {
			s.expect(isExactly(err) && says(err, kind+" with no TTL"), "a key that is no lock is an error that names its type")
		}
		s.expect(s.rdb.PTTL(s.ctx, s.name).Val() == -1 && s.rdb.Del(s.ctx, s.name).Val() == 1, "a key that is no lock is left alone")
	}
	s.rdb.RPush(s.ctx, s.name, "data")
	s.rdb.PExpire(s.ctx, s.name, time.Minute)
	_, err := m.Lock(s.ctx)
	_, queryErr := m.IsLocked(s.ctx)
	s.expect(says(err, "a list,") && says(queryErr, "a list,") && s.rdb.Del(s.ctx, s.name).Val() == 1, "a list is no lock, even with a TTL")

	s.rdb.HSet(s.ctx, s.name, "stock", 5)
	_, lockErr := m.TryLock(s.ctx)
	ttl, locked, _ := m.TTL(s.ctx)
	_, forceErr := m.ForceUnlock(s.ctx)
	s.expect(isExactly(lockErr, lockimpl.ErrBusy) && locked && ttl == lockimpl.NoExpiry && isExactly(forceErr) && s.rdb.Del(s.ctx, s.name).Val() == 1,
		"a count under another id is busy, and cannot be forced")
}

func waitsForAnotherLibrary(s *scene) {
	const interval = 100 * time.Millisecond
	l := s.link()
	m := l.mutex()
	for _, write := range [][]any{{"set", s.name, "theirs"}, {"hset", s.name, "owner", "theirs"}, {"hset", s.name, "theirs", 1}} {
		s.rdb.Do(s.ctx, write...)
		s.rdb.PExpire(s.ctx, s.name, time.Minute)
		locked, _ := m.IsLocked(s.ctx)
		_, forceErr := m.ForceUnlock(s.ctx)
		w := s.wait(m)
		l.each(nil)
		s.pass(2 * interval)
		s.expect(locked && isExactly(forceErr) && !w.granted() && s.rdb.Del(s.ctx, s.name).Val() == 1, "a string or hash with a TTL is busy, and cannot be forced")
		s.pass(interval)
		polls := l.seen()
		s.expect(w.granted() && len(polls) > 1 && within(polls[1].at.Sub(polls[0].at), interval, promptly/10), "another library's lock is polled every 100 ms")
		s.release(w.hold)
	}
	// Some of these arrive in the key's last millisecond.
	for range 6 {
		s.rdb.Set(s.ctx, s.name, "theirs", time.Millisecond)
		ttl, _, err := m.TTL(s.ctx)
		s.expect(err == nil && ttl >= 0, "a lock that is about to expire has a TTL")
	}
}

func losesAnOverwrittenKey(s *scene) {
	m := s.mutex()
	hold := s.take(m)
	s.rdb.Set(s.ctx, s.name, "data", 0)
	var err error
	switch s.IntN(4) {
	case 0:
		err = hold.Unlock(s.ctx)
	case 1:
		_, err = m.TryLock(hold.Context())
	case 2:
		if held, queryErr := m.IsHeld(hold.Context()); !held && queryErr == nil {
			err = lockimpl.ErrLost
		}
	default:
		s.pass(lease/3 + promptly)
		err = lockimpl.ErrLost
	}
	s.expect(errors.Is(err, lockimpl.ErrLost) && hold.Context().Err() != nil, "a hold whose key is overwritten is lost")
	s.expect(s.rdb.PTTL(s.ctx, s.name).Val() == -1 && s.rdb.Del(s.ctx, s.name).Val() == 1, "the new value and its TTL are left alone")
}

func sparesDataInItsHash(s *scene) {
	m := s.mutex()
	hasData := func() bool {
		return s.rdb.HGet(s.ctx, s.name, "a note").Val() == "data" && s.rdb.Del(s.ctx, s.name).Val() == 1
	}
	takeWithData := func() *lockimpl.Hold {
		hold := s.take(m)
		s.rdb.HSet(s.ctx, s.name, "a note", "data")
		return hold
	}
	hold := takeWithData()
	s.pass(lease / 2)
	held, _ := m.IsHeld(hold.Context())
	s.expect(held && hold.Unlock(s.ctx) == nil && hasData(), "a field in the lock's hash costs no hold, and is never removed")

	takeWithData()
	freed, _ := m.ForceUnlock(s.ctx)
	s.expect(freed && hasData(), "ForceUnlock removes the owner's field alone")

	hold = takeWithData()
	s.rdb.Persist(s.ctx, s.name)
	s.pass(lease/3 + promptly)
	s.expect(hold.Context().Err() != nil && s.rdb.PTTL(s.ctx, s.name).Val() == -1 && hasData(), "if the TTL is taken off a hash with data, the hold is lost")

	hold = s.take(m)
	s.rdb.Persist(s.ctx, s.name)
	s.pass(lease/3 + promptly)
	s.expect(hold.Context().Err() == nil && s.rdb.PTTL(s.ctx, s.name).Val() > 0, "a lock whose TTL is taken off is renewed")
}

func sparesDataInItsLine(s *scene) {
	keys := []string{s.key("lockimpl_line")}
	if s.fair {
		keys = []string{s.key("redisson_lock_queue"), s.key("redisson_lock_timeout"), s.key("lockimpl_waiters")}
	}
	for _, key := range keys {
		hold := s.take(s.mutex())
		s.rdb.Set(s.ctx, key, "data", 0)
		_, err := s.mutex().TryLockFor(s.ctx, promptly)
		s.expect(isExactly(err) && says(err, "left alone"), "a call that needs a key of the wrong type fails, and says so")
		s.pass(lease + lease/3)
		s.release(hold)
		s.expect(s.rdb.PTTL(s.ctx, key).Val() == -1 && s.rdb.Del(s.ctx, keys...).Val() == 1, "a key of the wrong type in place of the line or the queue is left alone")
	}
}
