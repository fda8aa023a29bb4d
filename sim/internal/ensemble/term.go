package ensemble

import (
	"fmt"
	"slices"
	"time"

	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/zkserver"
)

// entry is a write in the log.
type entry struct {
	zkserver.Txn
	origin *peer // nil for an expiry
	call   *observe.Call
	broken brokenPromise
}

// term is one leader's time in office.
type term struct {
	leader  *member
	epoch   int64
	counter int64
	links   []*link
	tracker *zkserver.Tracker
	homes   map[int64]*member // where each session last connected
}

// link is the connection between a leader and a follower. Each learns of its end in its own time.
type link struct {
	term     *term
	follower *member
	up, down *observe.Pipe
	blame    *observe.Strike
}

func (l *link) toLeader(deliver func()) {
	l.up.Send(observe.Packet{OnHeld: l.follower.e.noteObstacles, Deliver: func() {
		if slices.Contains(l.term.links, l) {
			deliver()
		}
	}})
}

func (l *link) toFollower(deliver func()) {
	l.down.Send(observe.Packet{OnHeld: l.follower.e.noteObstacles, Deliver: func() {
		if l.follower.link == l {
			deliver()
		}
	}})
}

// tellLeader runs f on m's leader, which may be m.
func (m *member) tellLeader(f func(*term)) {
	if t := m.term; m.leads() {
		f(t)
	} else {
		m.link.toLeader(func() { f(t) })
	}
}

// submit orders a write that a client sent through m.
func (t *term) submit(m *member, w *entry) {
	switch op := w.Request.Op; {
	case op == zkserver.CreateSession:
		t.tracker.Add(w.Session, w.Timeout, t.now())
		t.homes[w.Session] = m
	case op == zkserver.CloseSession:
		t.tracker.Remove(w.Session)
	case t.homes[w.Session] == nil:
		t.homes[w.Session] = m
	case t.homes[w.Session] != m:
		w.Moved = true
		t.leader.e.k.Reached("zookeeper: a write arrived after its session had moved")
	}
	t.propose(w)
}

func (t *term) propose(w *entry) {
	t.counter++
	w.Zxid, w.Time = t.epoch<<32|t.counter, t.leader.wallClock()
	t.leader.log = append(t.leader.log, w)
	for _, l := range t.links {
		l.toFollower(func() {
			l.follower.log = append(l.follower.log, w)
			l.acknowledge()
		})
	}
}

// acknowledge commits what the follower has logged: with the leader, it makes a majority.
func (l *link) acknowledge() {
	t, logged := l.term, len(l.follower.log)
	l.toLeader(func() {
		if logged <= t.leader.applied {
			return
		}
		for _, l := range t.links {
			l.toFollower(func() { l.follower.applyUpTo(logged) })
		}
		t.leader.applyUpTo(logged)
	})
}

func (m *member) applyUpTo(n int) {
	e := m.e
	for m.applied < n {
		i, w := m.applied, m.log[m.applied]
		m.applied++
		var from *zkserver.Conn
		if w.origin != nil && w.origin.member == m {
			from = w.origin.attached
		}
		changes := m.data.Apply(w.Txn, from)
		if i == len(e.committed) {
			e.committed = append(e.committed, w)
			e.record(w, changes)
		} else if e.committed[i] != w {
			e.k.Stop(fmt.Errorf("the simulated ensemble is faulty: %s disagrees about write %d", m.host.Name, i+1))
		}
		if w.origin != nil && w.origin.member == m {
			w.origin.written(w)
		}
		m.flush(w.broken.by)
	}
}

// revalidate answers m, after every commit so far, whether a session is still alive.
func (t *term) revalidate(m *member, session int64, answer func(alive bool)) {
	alive := t.tracker.Touch(session, t.now())
	t.homes[session] = m
	if m == t.leader {
		answer(alive)
	}
	for _, l := range t.links {
		if l.follower == m {
			l.toFollower(func() { answer(alive) })
		}
	}
}

func (t *term) now() time.Duration { return t.leader.monotonic(t.leader.e.k.Now()) }

// promise is a server's last answer to a session, which the client takes as a new lease.
type promise struct {
	at, timeout time.Duration
	through     *link // nil if the leader answered
}

// brokenPromise is a fault ending a session before its time.
type brokenPromise struct {
	by    *observe.Strike
	until time.Duration
}

func (t *term) expireSessions() {
	e := t.leader.e
	for _, session := range t.tracker.Expire(t.now()) {
		e.k.Note(t.leader.host.Name, fmt.Sprintf("%s expires ZooKeeper session %d", t.leader.host.Name, session))
		t.propose(&entry{
			Txn:    zkserver.Txn{Session: session, Request: zkserver.Request{Op: zkserver.CloseSession}},
			broken: t.breach(e.promises[session]),
		})
	}
}

// breach says whether expiring a session now is early, by more than 1%, and which fault made it so:
// the leader's clock ran fast, or a follower answered a ping that it could not pass on.
func (t *term) breach(p promise) brokenPromise {
	now, until := t.leader.e.k.Now(), p.at+p.timeout
	if now >= until-p.timeout/100 {
		return brokenPromise{}
	}
	if s := t.leader.hastenedSince(p.at); s != nil {
		return brokenPromise{s, until}
	}
	if p.through != nil {
		return brokenPromise{p.through.blame, until}
	}
	return brokenPromise{}
}
