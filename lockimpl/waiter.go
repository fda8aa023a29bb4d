package lockimpl

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// waitingRoom routes messages from Redis to a client's waiters.
//
// Of the waiters for one plain lock only the oldest, the leader, asks Redis again; the others sleep
// until it leaves. Every waiter for a fair lock leads, as each must keep its own place in the queue.
type waitingRoom struct {
	client *Client

	mu          sync.Mutex                    // never held across I/O
	topics      map[string]*topic             // by channel
	subscribers map[*redis.Client]*subscriber // by cluster node; the only key is nil otherwise
	started     uint64                        // subscribers so far
}

// topic is a channel and those who wait on it. Its subscription outlasts them briefly, for the next waiter to use.
type topic struct {
	channel    string
	waiters    []*waiter   // oldest first
	subscriber *subscriber // nil until someone is refused

	sharded  bool        // it is subscribed both ways
	held     string      // a message that waits for its twin
	heldOver *time.Timer // delivers it; nil if there is none
}

type waiter struct {
	room    *waitingRoom
	mutex   *Mutex
	owner   *owner
	topics  []*topic
	wakeups chan struct{}

	stage string      // of its next request
	ahead int         // releases to leave to clients that have waited longer for a plain lock
	turn  *time.Timer // ends that courtesy if no further release comes
}

func (r *waitingRoom) join(m *Mutex, o *owner) *waiter {
	w := &waiter{room: r, mutex: m, owner: o, stage: stageFirst, wakeups: make(chan struct{}, 1)}
	channel := m.keys.channel
	if m.fair {
		channel += ":" + r.client.id
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	w.follow(channel)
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
	led := w.leads()
	w.stopYielding()
	for _, t := range w.topics {
		t.waiters = slices.DeleteFunc(t.waiters, func(other *waiter) bool { return other == w })
		if len(t.waiters) == 0 && t.subscriber == nil {
			delete(r.topics, t.channel)
		}
	}
	if next := w.topics[0].oldest(w.mutex.Name()); led && next != nil && !w.mutex.fair {
		next.wakeAfter(0)
	}
}

// oldest needs the name because "a" and "{a}" share a channel.
func (t *topic) oldest(name string) *waiter {
	for _, w := range t.waiters {
		if w.mutex.Name() == name {
			return w
		}
	}
	return nil
}

func (w *waiter) leads() bool { return w.mutex.fair || w.topics[0].oldest(w.mutex.Name()) == w }

// listen subscribes after a refusal, and returns how long to sleep if no message comes.
// A new subscription wakes the waiter once it stands, since a release may have come before that.
func (w *waiter) listen(ctx context.Context, refusal reply) time.Duration {
	r, c := w.room, w.room.client
	behindRedisson := w.mutex.fair && refusal.number(2) == 1
	var node *redis.Client
	if c.cluster != nil {
		var err error
		if node, err = c.cluster.MasterForKey(ctx, w.mutex.Name()); err != nil {
			return c.maxBackoff()
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	w.stage = stageWaited
	if !w.mutex.fair {
		w.ahead = int(refusal.number(2))
	}
	if behindRedisson && len(w.topics) == 1 {
		w.follow(w.mutex.keys.channel + ":" + w.owner.id)
	}
	for _, t := range w.topics {
		r.subscribe(t, node)
	}

	pause := c.lease // in case Redis loses the key, or the message is lost
	switch {
	case !w.leads():
		return forever
	case refusal.number(3) == 1:
		pause = pollInterval
	case behindRedisson:
		pause = minPatience // Redisson may drop us from the queue without a word
	case w.mutex.fair:
		pause = c.heartbeat()
	}
	if ms := refusal.number(1); ms >= 0 && ms <= 2*pause.Milliseconds() {
		// Expiry sends no message. Wake a little early, as the server's clock may be fast.
		left := time.Duration(ms) * time.Millisecond
		pause = min(pause, left-left/50+time.Millisecond)
	}
	return pause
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

// receive delivers a message once. In a cluster a release of ours comes twice in a row, classic and sharded, and one of
// Redisson's once, and go-redis does not tell which kind it got. So the first waits a moment for the second.
// Delivery follows both, so taking two releases for one loses no wake-up.
func (r *waitingRoom) receive(t *topic, message string) {
	if t.heldOver != nil {
		twin := message == t.held
		t.deliverHeld()
		if twin {
			return
		}
	}
	if !t.sharded || len(t.waiters) == 0 {
		t.deliver(message)
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(twinWindow+stagger(t.waiters[0].owner.serial), func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if t.heldOver == timer {
			t.deliverHeld()
		}
	})
	t.held, t.heldOver = message, timer
}

func (t *topic) deliverHeld() {
	t.heldOver.Stop()
	t.heldOver = nil
	t.deliver(t.held)
}

// deliver passes on a message: an owner's id is for that waiter alone, anything else announces a release.
func (t *topic) deliver(message string) {
	if !strings.HasPrefix(message, ownerPrefix) {
		leaders := t.leaders()
		for _, w := range leaders {
			w.released(len(leaders) == 1)
		}
		return
	}
	for _, w := range t.waiters {
		if w.owner.id == message {
			w.wake()
		}
	}
}

func (t *topic) wakeLeaders(after time.Duration) {
	for _, w := range t.leaders() {
		w.wakeAfter(after)
	}
}

func (t *topic) leaders() []*waiter {
	var leaders []*waiter
	var names []string
	for _, w := range t.waiters {
		if name := w.mutex.Name(); w.mutex.fair {
			leaders = append(leaders, w)
		} else if !slices.Contains(names, name) {
			leaders, names = append(leaders, w), append(names, name)
		}
	}
	return leaders
}
