package promises

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/lockimpl"
)

const redissonOwner = "0f8fad5b-d9cb-469f-a165-70867728950e:17"

func (s *scene) takeAsRedisson() {
	s.rdb.HSet(s.ctx, s.name, redissonOwner, 1)
	s.rdb.PExpire(s.ctx, s.name, time.Minute)
}

// redissonChannel is where Redisson announces a release: to everyone, or to the head of a fair queue.
func (s *scene) redissonChannel() string {
	if s.fair {
		return s.key("redisson_lock__channel") + ":" + s.queued()[0]
	}
	return s.key("redisson_lock__channel")
}

// releaseAsRedisson also gives a waiter time to take the lock.
func (s *scene) releaseAsRedisson(publish string) {
	s.rdb.Eval(s.ctx, "redis.call('del', KEYS[1]) redis.call(ARGV[1], ARGV[2], '0')", []string{s.name}, publish, s.redissonChannel())
	s.pass(promptly)
}

func (s *scene) expectWakesRedisson(hold *lockimpl.Hold, subscribe func(context.Context, ...string) *redis.PubSub) {
	if s.fair {
		s.enqueue(redissonOwner, time.Minute)
	}
	messages := subscribe(s.ctx, s.redissonChannel())
	defer messages.Close()
	_, _ = messages.ReceiveTimeout(s.ctx, promptly)
	s.release(hold)
	received, _ := messages.ReceiveTimeout(s.ctx, promptly)
	message, ok := received.(*redis.Message)
	s.expect(ok && message.Payload == "0", "our release wakes Redisson's waiter")
}

func livesBesideRedisson(s *scene) {
	m := s.mutex()
	s.takeAsRedisson()
	by, _ := m.IsHeldBy(s.ctx, redissonOwner)
	freed, _ := m.ForceUnlock(s.ctx)
	s.expect(by && freed && !s.exists(s.name), "Redisson's lock can be asked about, and forced")

	s.takeAsRedisson()
	w := s.wait(m)
	s.expect(!w.granted(), "Redisson's lock keeps ours out")
	s.releaseAsRedisson("publish")
	s.expect(w.granted(), "Redisson's release wakes our waiter")
	s.expectWakesRedisson(w.hold, s.rdb.Subscribe)
}
