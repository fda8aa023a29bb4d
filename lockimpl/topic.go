package lockimpl

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// topic is a channel and those who wait on it. Its subscription outlasts them briefly, for the next waiter to use.
type topic struct {
	channel    string
	waiters    []*waiter   // oldest first
	subscriber *subscriber // nil until someone is refused

	sharded  bool        // it is subscribed both ways
	held     string      // a message that waits for its twin
	heldOver *time.Timer // delivers it; nil if there is none
}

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

// deliver passes on a message. One that starts with an owner's id is for that waiter alone, and if two numbers
// follow, it is a hand-over. Anything else announces a release.
func (t *topic) deliver(message string) {
	if !strings.HasPrefix(message, ownerPrefix) {
		leaders := t.leaders()
		for _, w := range leaders {
			w.released(len(leaders) == 1)
		}
		return
	}
	words := strings.Split(message, " ")
	i := slices.IndexFunc(t.waiters, func(w *waiter) bool { return w.owner.id == words[0] })
	if i < 0 {
		return
	}
	w := t.waiters[i]
	if len(words) == 3 {
		w.handed.after, _ = strconv.Atoi(words[1])
		w.handed.token, _ = strconv.ParseInt(words[2], 10, 64)
	}
	w.wake()
}

func (t *topic) wakeLeaders() {
	for _, w := range t.leaders() {
		w.wakeAfter(0)
	}
}

func (t *topic) leaders() []*waiter {
	var leaders []*waiter
	var names []string
	for _, w := range t.waiters {
		if name := w.mutex.name; w.alwaysLeads {
			leaders = append(leaders, w)
		} else if !slices.Contains(names, name) {
			leaders, names = append(leaders, w), append(names, name)
		}
	}
	return leaders
}
