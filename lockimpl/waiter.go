package lockimpl

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// waitingRoom routes messages from Redis to a client's waiters.
//
// Of the waiters for one plain lock only the oldest, the leader, asks Redis again; the others sleep
// until it leaves. Every waiter with a place in a queue leads, as it must keep that place, and so does a watcher.
type waitingRoom struct {
	client *Client

	mu          sync.Mutex                    // never held across I/O
	topics      map[string]*topic             // by channel
	subscribers map[*redis.Client]*subscriber // by cluster node; the only key is nil otherwise
	started     uint64                        // subscribers so far
}

type waiter struct {
	room        *waitingRoom
	mutex       *Mutex
	owner       *owner
	topics      []*topic
	wakeups     chan struct{}
	alwaysLeads bool

	handed handOver    // the latest
	stage  string      // of its next request
	ahead  int         // releases to leave to clients that have waited longer for a plain lock
	turn   *time.Timer // ends that courtesy if no further release comes
}

// handOver is word that a release has granted the lock to a waiter.
type handOver struct {
	after int // the number of the waiter's last request that Redis had seen
	token int64
}

func (r *waitingRoom) join(m *Mutex, o *owner) *waiter {
	if m.protocol.queues() {
		return r.admit(m, o, true, m.keys.channel+":"+r.client.id)
	}
	return r.admit(m, o, false, m.keys.channel)
}

// watch returns a waiter that wants no lock, and is woken by every message.
func (r *waitingRoom) watch(m *Mutex, channels ...string) *waiter {
	return r.admit(m, newOwner(m), true, channels...)
}

func (r *waitingRoom) admit(m *Mutex, o *owner, alwaysLeads bool, channels ...string) *waiter {
	w := &waiter{room: r, mutex: m, owner: o, alwaysLeads: alwaysLeads, stage: stageFirst, wakeups: make(chan struct{}, 1)}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, channel := range channels {
		w.follow(channel)
	}
	return w
}

func (w *waiter) follow(channel string) {
	t := w.room.topics[channel]
	if t == nil {
		t = &topic{channel: channel}
		w.room.topics[channel] = t
	}
	t.waiters = append(t.waiters, w)
	w.topics = append(w.topics, t)
}

// leave hands the lead on. The next waiter asks Redis at once: this one may have used up a
// release message, or taken the lock with a lease that ends sooner than the last.
func (w *waiter) leave() {
	r := w.room
	r.mu.Lock()
	defer r.mu.Unlock()
	led := !w.alwaysLeads && w.leads()
	w.stopYielding()
	for _, t := range w.topics {
		t.waiters = slices.DeleteFunc(t.waiters, func(other *waiter) bool { return other == w })
		if len(t.waiters) == 0 && t.subscriber == nil {
			delete(r.topics, t.channel)
		}
	}
	if !led {
		return
	}
	if next := w.topics[0].oldest(w.mutex.name); next != nil {
		next.wakeAfter(0)
	}
}

// oldest needs the name because "a" and "{a}" share a channel.
func (t *topic) oldest(name string) *waiter {
	for _, w := range t.waiters {
		if !w.alwaysLeads && w.mutex.name == name {
			return w
		}
	}
	return nil
}

func (w *waiter) leads() bool { return w.alwaysLeads || w.topics[0].oldest(w.mutex.name) == w }

// subscribe makes sure that the waiter will hear its channels, and another if one is given. It reports false if their node is not known.
// A new subscription wakes the waiter once it stands, since a release may have come before that.
func (w *waiter) subscribe(ctx context.Context, another string) bool {
	r, c := w.room, w.room.client
	var node *redis.Client
	if c.cluster != nil {
		var err error
		if node, err = c.cluster.MasterForKey(ctx, w.mutex.name); err != nil {
			return false
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if another != "" && len(w.topics) == 1 {
		w.follow(another)
	}
	for _, t := range w.topics {
		r.subscribe(t, node)
	}
	return true
}

// listen subscribes after the refusal of a request that left at sent, and returns how long to sleep if no message comes.
func (w *waiter) listen(ctx context.Context, refusal reply, sent time.Time, waited time.Duration) time.Duration {
	m, c := w.mutex, w.room.client
	pause, another := c.lease, "" // in case Redis loses the key, or the message is lost
	if m.protocol.queues() {
		switch pause = max(c.heartbeat()-time.Since(sent), time.Millisecond); {
		case refusal.number(2) == aheadRedisson:
			pause, another = minPatience, m.protocol.redissonChannel(m, w.owner.id) // it may drop us from the queue without a word
		case refusal.number(2) == aheadNobody && waited < longWait:
			pause = longWait - waited
		case refusal.number(2) == aheadNobody:
			another = m.protocol.redissonChannel(m, w.owner.id)
		}
	}
	if refusal.number(3) == 1 {
		pause = pollInterval
	}
	if !w.subscribe(ctx, another) {
		return c.maxBackoff()
	}

	w.room.mu.Lock()
	defer w.room.mu.Unlock()
	if w.stage = stageWaited; !w.alwaysLeads {
		w.ahead = int(refusal.number(2))
	}
	if !w.leads() {
		return forever
	}
	return beforeExpiry(pause, refusal.number(1), sent)
}

// listenBeside is listen for a watcher that has just seen s.
func (w *waiter) listenBeside(ctx context.Context, s state, sent time.Time) time.Duration {
	c := w.room.client
	if c.enter() != nil { // Close must not miss a new subscriber
		return 0
	}
	defer c.running.Done()
	if !w.subscribe(ctx, "") {
		return c.maxBackoff()
	}
	if !s.locked || s.ttl == NoExpiry {
		return c.lease
	}
	return beforeExpiry(c.lease, s.ttl.Milliseconds(), sent)
}

// beforeExpiry shortens a pause for a lease with ms left, unless that is negative. Expiry sends no message.
// It counts from when the request was sent, as the reply may be late, and ends a little early, as the server's clock may be fast.
func beforeExpiry(pause time.Duration, ms int64, sent time.Time) time.Duration {
	if ms < 0 || ms > maxLease.Milliseconds() {
		return pause
	}
	left := time.Duration(ms) * time.Millisecond
	return min(pause, max(left-left/50-time.Since(sent), 0)+time.Millisecond)
}

func (w *waiter) handOver() handOver {
	w.room.mu.Lock()
	defer w.room.mu.Unlock()
	return w.handed
}

// beginRequest forgets earlier wake-ups, as the request will see whatever they announced.
func (w *waiter) beginRequest() (stage string) {
	w.room.mu.Lock()
	defer w.room.mu.Unlock()
	w.stopYielding()
	select {
	case <-w.wakeups:
	default:
	}
	return w.stage
}

// released wakes the waiter if it is its turn, and otherwise once those ahead have had time for theirs.
func (w *waiter) released(alone bool) {
	ahead := w.ahead
	w.stopYielding()
	if ahead == 0 {
		w.stage = stageWaited
		if alone {
			w.wake()
		} else {
			w.wakeAfter(0)
		}
		return
	}
	w.ahead, w.stage = ahead-1, stageOutwaited
	w.turn = time.AfterFunc(min(time.Duration(ahead)*turnLength, maxYield)+stagger(w.owner.serial), w.wake)
}

func (w *waiter) stopYielding() {
	w.ahead = 0
	if w.turn != nil {
		w.turn.Stop()
	}
}

func (w *waiter) wake() {
	select {
	case w.wakeups <- struct{}{}:
	default:
	}
}

func (w *waiter) wakeAfter(d time.Duration) { time.AfterFunc(d+stagger(w.owner.serial), w.wake) }
