package zkserver

import (
	"maps"
	"slices"
	"time"
)

// Tracker decides when sessions expire. Only the leader has one. Its times are
// readings of a monotonic clock.
type Tracker struct {
	tick  time.Duration
	lives map[int64]*life
}

type life struct{ timeout, ends time.Duration }

// Track gives every session in s a full timeout from now, as a new leader does.
func (s *Server) Track(tick, now time.Duration) *Tracker {
	t := &Tracker{tick: tick, lives: map[int64]*life{}}
	for id, known := range s.sessions {
		t.Add(id, known.timeout, now)
	}
	return t
}

// Add starts a session's life.
func (t *Tracker) Add(session int64, timeout, now time.Duration) {
	t.lives[session] = &life{timeout: timeout}
	t.Touch(session, now)
}

// Remove forgets a session that its client closed.
func (t *Tracker) Remove(session int64) { delete(t.lives, session) }

// Touch notes a sign of life, and reports whether it came in time.
// The session then lasts until the first tick after its timeout.
func (t *Tracker) Touch(session int64, now time.Duration) bool {
	l := t.lives[session]
	if l != nil {
		l.ends = ((now+l.timeout)/t.tick + 1) * t.tick
	}
	return l != nil
}

// Expire forgets and returns the sessions whose time is up.
func (t *Tracker) Expire(now time.Duration) []int64 {
	var expired []int64
	for _, id := range slices.Sorted(maps.Keys(t.lives)) {
		if t.lives[id].ends <= now {
			expired = append(expired, id)
			t.Remove(id)
		}
	}
	return expired
}
