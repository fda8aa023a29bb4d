package lockimpl

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// subscriber is one pub/sub connection to one node. It is never repaired: on any trouble it retires
// and wakes its waiters, who ask Redis again and start a new one. waitingRoom.mu guards it.
type subscriber struct {
	room   *waitingRoom
	node   *redis.Client // nil outside a cluster
	serial uint64
	work   chan struct{} // there are changes to send, or it has retired

	topics  []*topic
	changes []change // not yet sent
	silent  bool     // nothing has arrived since the last ping
	retired bool
}

type change struct {
	channel   string
	subscribe bool
}

// subscribe makes sure that the topic is subscribed on that node. It needs r.mu.
func (r *waitingRoom) subscribe(t *topic, node *redis.Client) {
	if old := t.subscriber; old != nil {
		if old.node == node {
			return
		}
		old.topics = slices.DeleteFunc(old.topics, func(other *topic) bool { return other == t })
		old.changes = append(old.changes, change{t.channel, false}) // goes out with its next ping
	}
	s := r.subscribers[node]
	if s == nil {
		r.started++
		s = &subscriber{room: r, node: node, serial: r.started, work: make(chan struct{}, 1)}
		r.subscribers[node] = s
		r.client.running.Go(s.run)
	}
	t.subscriber, t.sharded = s, false
	s.topics = append(s.topics, t)
	s.changes = append(s.changes, change{t.channel, true})
	s.signal()
}

func (s *subscriber) signal() {
	select {
	case s.work <- struct{}{}:
	default:
	}
}

// run does all of the connection's writing.
func (s *subscriber) run() {
	c := s.room.client
	rdb := c.rdb
	if s.node != nil {
		rdb = s.node
	}
	pubsub := rdb.Subscribe(c.life) // connects at the first channel
	defer pubsub.Close()

	reading := false
	nextPing := time.Now().Add(c.pingInterval())
	for {
		closed := c.sleep(context.Background(), time.Until(nextPing), s.work) != nil
		time.Sleep(stagger(s.serial))
		if closed {
			s.retire(nil)
			return
		}
		ping := !time.Now().Before(nextPing)
		if ping {
			nextPing = time.Now().Add(c.pingInterval())
			s.review()
		}
		changes, retired := s.takeChanges()
		if retired {
			return
		}
		err := s.write(c.life, pubsub, changes)
		if err == nil && ping {
			err = pubsub.Ping(c.life)
		}
		if err != nil {
			s.retire(err)
			return
		}
		if !reading {
			reading = true
			c.running.Go(func() { s.read(pubsub) })
		}
	}
}

func (s *subscriber) takeChanges() (changes []change, retired bool) {
	s.room.mu.Lock()
	defer s.room.mu.Unlock()
	changes, s.changes = s.changes, nil
	return changes, s.retired
}

// write listens both ways in a cluster, where Redisson may publish either way.
func (s *subscriber) write(ctx context.Context, pubsub *redis.PubSub, changes []change) error {
	for len(changes) > 0 {
		classic, sharded := pubsub.Subscribe, pubsub.SSubscribe
		subscribe := changes[0].subscribe
		if !subscribe {
			classic, sharded = pubsub.Unsubscribe, pubsub.SUnsubscribe
		}
		var channels []string
		for len(changes) > 0 && changes[0].subscribe == subscribe {
			channels, changes = append(channels, changes[0].channel), changes[1:]
		}
		err := classic(ctx, channels...)
		for i := 0; err == nil && s.node != nil && i < len(channels); i++ {
			err = sharded(ctx, channels[i]) // one command may name only one slot
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// review comes before each ping. It drops idle topics, and retires a connection that is idle or dead.
func (s *subscriber) review() {
	r := s.room
	r.mu.Lock()
	s.topics = slices.DeleteFunc(s.topics, func(t *topic) bool {
		if len(t.waiters) > 0 {
			return false
		}
		delete(r.topics, t.channel)
		s.changes = append(s.changes, change{t.channel, false})
		return true
	})
	idle, dead := len(s.topics) == 0, s.silent
	s.silent = true
	r.mu.Unlock()

	if idle {
		s.retire(nil)
	} else if dead {
		s.retire(errors.New("no answer to a ping"))
	}
}

func (s *subscriber) read(pubsub *redis.PubSub) {
	for {
		received, err := pubsub.Receive(s.room.client.life)
		if says(err, "unknown command") {
			continue // sharded channels came with Redis 7
		}
		if err == nil {
			err = s.handle(received)
		}
		if err != nil {
			s.retire(err)
			return
		}
	}
}

func (s *subscriber) handle(received any) error {
	r := s.room
	r.mu.Lock()
	defer r.mu.Unlock()
	s.silent = false
	switch received := received.(type) {
	case *redis.Message:
		if t := r.topics[received.Channel]; t != nil {
			r.receive(t, received.Payload)
		}
	case *redis.Subscription:
		t := r.topics[received.Channel]
		if t == nil || t.subscriber != s {
			return nil
		}
		switch received.Kind {
		case "subscribe", "ssubscribe":
			t.sharded = t.sharded || received.Kind == "ssubscribe"
			t.wakeLeaders()
		case "sunsubscribe":
			return errors.New("the channel's slot has moved")
		}
	}
	return nil
}

// retire takes the subscriber out of use. After a failure its waiters pause first, so that a server
// that refuses subscriptions is polled and not hammered.
func (s *subscriber) retire(failure error) {
	r, c := s.room, s.room.client
	r.mu.Lock()
	if s.retired {
		r.mu.Unlock()
		return
	}
	s.retired = true
	delete(r.subscribers, s.node)
	var pause time.Duration
	if failure != nil {
		pause = c.maxBackoff() / 2
	}
	woken := map[*waiter]bool{} // once, though it may follow two topics
	for _, t := range s.topics {
		t.subscriber = nil
		for _, w := range t.leaders() {
			if !woken[w] {
				woken[w] = true
				w.wakeAfter(pause)
			}
		}
		if len(t.waiters) == 0 {
			delete(r.topics, t.channel)
		}
	}
	s.topics = nil
	s.signal()
	r.mu.Unlock()

	if failure != nil && c.life.Err() == nil {
		c.warn("lock subscription failed", explained(failure))
		c.refreshSlots(c.life)
	}
}
