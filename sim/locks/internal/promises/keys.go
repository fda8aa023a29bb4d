package promises

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/lockimpl"
)

func (s *scene) lasts(key string, d time.Duration) bool {
	left := s.rdb.PTTL(s.ctx, key).Val()
	return d-promptly <= left && left <= d+time.Millisecond
}

func keepsItsKeys(s *scene) {
	const retention = 10 * time.Minute
	m, counter := s.mutex(), s.key("redisson_lock_token")
	before := s.rdb.Eval(s.ctx, "local t = redis.call('time') return t[1] * 1000000 + t[2]", []string{s.name}).Val().(int64)
	hold := s.take(m)
	s.expect(before < hold.Token() && hold.Token() < before+promptly.Microseconds(), "a token is the server's time in microseconds")
	s.expect(s.rdb.Get(s.ctx, counter).Val() == strconv.FormatInt(hold.Token(), 10) && s.lasts(counter, retention), "the counter lasts 10 minutes")
	inner, _ := m.TryLock(hold.Context())
	step := s.key("lockimpl_step") + ":" + hold.Owner()
	s.expect(s.rdb.HGet(s.ctx, s.name, hold.Owner()).Val() == "2" && s.lasts(s.name, lease) && s.lasts(step, retention), "the key counts an owner's holds")
	s.release(inner)
	s.release(hold)
	client, _, _ := strings.Cut(hold.Owner(), ":")
	s.expect(s.rdb.Exists(s.ctx, s.name, step).Val() == 0 && s.lasts(s.key("lockimpl_receipt")+":"+client, lease*4/3), "a release leaves only its receipt")

	ahead := hold.Token() + time.Hour.Microseconds()
	s.rdb.Set(s.ctx, counter, ahead, 0)
	hold = s.take(m)
	s.expect(hold.Token() == ahead+1 && s.rdb.PTTL(s.ctx, counter).Val() < 0, "a token is above the counter, and one without a TTL is never given one")
	s.release(hold)
	s.rdb.Del(s.ctx, counter)
	s.release(s.take(s.mutex(lockimpl.WithPermanentTokens())))
	s.expect(s.rdb.PTTL(s.ctx, counter).Val() == -1, "permanent tokens are kept for ever")

	s.rdb.Set(s.ctx, counter, "no number", 0)
	_, err := m.TryLock(s.ctx)
	s.expect(isExactly(err) && s.rdb.Get(s.ctx, counter).Val() == "no number", "a counter that is no number is an error")
	s.rdb.Del(s.ctx, counter)
	s.rdb.RPush(s.ctx, counter, "data")
	_, err = m.TryLock(s.ctx)
	s.expect(isExactly(err) && strings.Contains(err.Error(), "left alone") && s.rdb.LLen(s.ctx, counter).Val() == 1 && s.rdb.Exists(s.ctx, s.name).Val() == 0,
		"a key of the wrong type in place of the counter is left alone")
}

func leavesOtherKeysAlone(s *scene) {
	m := s.mutex()
	for _, write := range [][]any{{"set", s.name, "data"}, {"hset", s.name, "status", "paid"}, {"rpush", s.name, "data"}} {
		s.rdb.Do(s.ctx, write...)
		kind := s.rdb.Type(s.ctx, s.name).Val()
		_, lockErr := m.Lock(s.ctx)
		_, queryErr := m.IsLocked(s.ctx)
		_, forceErr := m.ForceUnlock(s.ctx)
		for _, err := range []error{lockErr, queryErr, forceErr} {
			s.expect(isExactly(err) && strings.Contains(err.Error(), kind+" with no TTL"), "a key that is no lock is an error that names its type")
		}
		s.expect(s.rdb.PTTL(s.ctx, s.name).Val() == -1 && s.rdb.Del(s.ctx, s.name).Val() == 1, "a key that is no lock is left alone")
	}
	s.rdb.HSet(s.ctx, s.name, "stock", 5)
	_, lockErr := m.TryLock(s.ctx)
	ttl, locked, _ := m.TTL(s.ctx)
	_, forceErr := m.ForceUnlock(s.ctx)
	s.expect(isExactly(lockErr, lockimpl.ErrBusy) && locked && ttl == lockimpl.NoExpiry && isExactly(forceErr) && s.rdb.Del(s.ctx, s.name).Val() == 1,
		"a count under another id is busy, and cannot be forced")
}

func waitsForAnotherLibrary(s *scene) {
	m := s.mutex()
	s.rdb.Set(s.ctx, s.name, "theirs", time.Minute)
	locked, _ := m.IsLocked(s.ctx)
	_, forceErr := m.ForceUnlock(s.ctx)
	w := s.wait(m)
	s.expect(locked && isExactly(forceErr) && !w.granted() && s.rdb.Del(s.ctx, s.name).Val() == 1, "a string with a TTL is busy, and cannot be forced")
	s.pass(100*time.Millisecond + promptly)
	s.expect(w.granted(), "a string with a TTL is polled every 100 ms")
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

func livesBesideRedisson(s *scene) {
	const java = "0f8fad5b-d9cb-469f-a165-70867728950e:17"
	m, channel := s.mutex(), s.key("redisson_lock__channel")
	s.rdb.HSet(s.ctx, s.name, java, 1)
	s.rdb.PExpire(s.ctx, s.name, time.Minute)
	freed, _ := m.ForceUnlock(s.ctx)
	s.expect(freed && s.rdb.Exists(s.ctx, s.name).Val() == 0, "Redisson's lock can be forced")

	s.rdb.HSet(s.ctx, s.name, java, 1)
	s.rdb.PExpire(s.ctx, s.name, time.Minute)
	w := s.wait(m)
	s.expect(!w.granted(), "Redisson's lock keeps ours out")
	theirs := channel
	if s.fair {
		theirs += ":" + s.rdb.LIndex(s.ctx, s.key("redisson_lock_queue"), 0).Val()
	}
	s.rdb.Eval(s.ctx, "redis.call('del', KEYS[1]) redis.call('publish', ARGV[1], '0')", []string{s.name}, theirs)
	s.pass(promptly)
	s.expect(w.granted(), "Redisson's release wakes our waiter")

	if s.fair {
		channel += ":" + java
		s.rdb.RPush(s.ctx, s.key("redisson_lock_queue"), java)
		s.rdb.ZAdd(s.ctx, s.key("redisson_lock_timeout"), redis.Z{Member: java, Score: 1 << 50})
	}
	messages := s.rdb.Subscribe(s.ctx, channel)
	defer messages.Close()
	_, _ = messages.ReceiveTimeout(s.ctx, promptly)
	s.release(w.hold)
	received, _ := messages.ReceiveTimeout(s.ctx, promptly)
	message, ok := received.(*redis.Message)
	s.expect(ok && message.Payload == "0", "our release wakes Redisson's waiter")
}
