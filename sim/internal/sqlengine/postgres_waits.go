package sqlengine

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Two requests that one commit wakes would race inside the engine. So only one waits there behind each session.
// Any other is cancelled, undone and held back, and sent again when a blocker has moved, as if it had arrived later.

func (d *postgres) start(s *Session) {
	d.protect(s)
	d.launch(s)
	d.follow(s)
}

// protect makes a request undoable if it might have to be held back.
func (d *postgres) protect(s *Session) {
	s.undoable = len(d.e.waiters) > 0 && !s.request.steers() && s.request.Verb() != "SET"
	// This fails in a transaction that has failed, where the request will not wait.
	s.savepoint = s.undoable && s.InTransaction && s.exec(d.e.ctx, "SAVEPOINT locksim_wait") == nil
}

func (d *postgres) launch(s *Session) {
	running := make(chan Result, 1)
	s.running, s.launched, s.heldBack, s.due = running, time.Now(), false, false
	go func() { running <- s.perform(d.e.ctx) }()
}

// watch returns when a request in the engine has finished, or with the sessions that it waits for.
func (d *postgres) watch(s *Session) (blockers []*Session) {
	const shortest, longest = time.Millisecond, 20 * time.Millisecond
	pause := longest // outside a transaction only an advisory lock is held, so a wait is rare
	if slices.ContainsFunc(d.e.sessions, func(other *Session) bool { return other != s && other.InTransaction }) {
		pause = shortest
	}
	for ; ; pause = min(2*pause, longest) {
		select {
		case result := <-s.running:
			d.conclude(s, result)
			return nil
		case <-time.After(pause):
		}
		pids, err := column(d.e.ctx, d.admin, fmt.Sprintf("SELECT unnest(pg_blocking_pids(%s))::text", s.pid))
		if d.must(err); err != nil {
			d.e.cancel()
		}
		for _, other := range d.e.sessions {
			if slices.Contains(pids, other.pid) {
				blockers = append(blockers, other)
			}
		}
		if blockers != nil {
			return blockers
		}
	}
}

func (d *postgres) conclude(s *Session, result Result) {
	s.running = nil
	if s.savepoint && result.Failure() == nil {
		d.must(s.exec(d.e.ctx, "RELEASE locksim_wait"))
	} else if s.savepoint { // without it, the whole transaction would have failed and freed its locks
		d.undo(s)
		_ = s.exec(d.e.ctx, "SELECT 1/0")
	}
	if verb := s.request.Verb(); result.Err == nil && (verb == "RESET" || verb == "DISCARD") { // or it would leave the run's schema
		d.must(d.configure(s))
	}
	s.savepoint = false
	d.e.finish(s, result)
	d.moved(s)
}

func (d *postgres) moved(s *Session) {
	for _, waiter := range d.e.waiters {
		waiter.due = waiter.due || slices.Contains(waiter.Blockers, s)
	}
}

// follow settles where a request in the engine goes on to wait, if it does.
func (d *postgres) follow(s *Session) {
	blockers := d.watch(s)
	if blockers == nil {
		return
	}
	d.e.wait(s, blockers)
	s.due = false
	if cycle := cycleThrough(s, []*Session{s}); cycle != nil {
		d.breakDeadlock(cycle)
	} else if s.undoable && slices.ContainsFunc(d.e.waiters, func(other *Session) bool { return mayRace(s, other) }) {
		d.holdBack(s)
	} else {
		d.holdBackRivals(s)
	}
}

// holdBackRivals makes room for a waiter that cannot be undone.
func (d *postgres) holdBackRivals(s *Session) {
	for _, other := range d.e.waiters {
		switch {
		case other == s || other.heldBack || other.due || !sharesBlocker(s, other):
		case other.undoable:
			d.holdBack(other)
		case s.request.Commits() && slices.Contains(s.Blockers, other): // it waits for the other's end, not for the same row
		default:
			d.must(fmt.Errorf("%q and %q wait for one transaction, and neither can be undone, which is not modelled", other.request.Text, s.request.Text))
		}
	}
}

func sharesBlocker(s, other *Session) bool {
	return slices.Contains(s.Blockers, other) || slices.ContainsFunc(s.Blockers, func(b *Session) bool { return slices.Contains(other.Blockers, b) })
}

func mayRace(s, other *Session) bool {
	return other != s && !other.heldBack && (slices.Contains(other.Blockers, s) || sharesBlocker(s, other))
}

func (d *postgres) holdBack(s *Session) {
	d.cancel(s)
	d.undo(s)
	s.heldBack = true
	d.moved(s) // it may have held locks that it has now given up
}

func (d *postgres) cancel(s *Session) {
	if err := d.exec(fmt.Sprintf("SELECT pg_cancel_backend(%s)", s.pid)); err != nil {
		d.must(err)
		d.e.cancel()
	}
	<-s.running
	s.running = nil
}

func (d *postgres) undo(s *Session) {
	if s.savepoint {
		d.must(s.exec(d.e.ctx, "ROLLBACK TO locksim_wait; RELEASE locksim_wait"))
	}
	s.savepoint = false
}

func (d *postgres) review() {
	for d.e.broken == nil && d.e.ctx.Err() == nil {
		// Those in the engine come first: they are moving already.
		i := slices.IndexFunc(d.e.waiters, func(s *Session) bool { return s.due && !s.heldBack })
		if i >= 0 {
			d.follow(d.e.waiters[i])
		} else if i = slices.IndexFunc(d.e.waiters, func(s *Session) bool { return s.due }); i >= 0 {
			d.start(d.e.waiters[i])
		} else {
			return
		}
	}
}

// cycleThrough extends a path of sessions, each waiting for the next, until it comes back to its first.
func cycleThrough(first *Session, path []*Session) []*Session {
	for _, blocker := range path[len(path)-1].Blockers {
		if blocker == first {
			return path
		}
		if !slices.Contains(path, blocker) && !blocker.due {
			if cycle := cycleThrough(first, append(slices.Clip(path), blocker)); cycle != nil {
				return cycle
			}
		}
	}
	return nil
}

// breakDeadlock has the engine find the deadlock, in the latest request that can be sent again.
func (d *postgres) breakDeadlock(cycle []*Session) {
	var victim *Session
	for _, s := range d.e.waiters {
		if s.undoable && slices.Contains(cycle, s) {
			victim = s
		}
	}
	if victim == nil {
		d.must(fmt.Errorf("a deadlock between %d commits, or statements that began to wait alone, is not modelled", len(cycle)))
		return
	}
	if !victim.heldBack {
		d.holdBack(victim)
	}
	for _, s := range cycle {
		if s.heldBack && s != victim {
			d.protect(s)
			d.launch(s)
		}
	}
	var latest time.Time
	for _, s := range cycle {
		if s == victim {
			continue
		}
		s.Blockers = d.watch(s)
		if s.due = false; s.launched.After(latest) {
			latest = s.launched
		}
	}
	if cycleThrough(victim, []*Session{victim}) == nil { // undoing the victim has let another go on
		victim.due = true
		return
	}
	d.sacrifice(victim, latest)
}

func (d *postgres) sacrifice(victim *Session, othersLaunched time.Time) {
	if d.deadlockTimeout == 0 {
		d.must(victim.exec(d.e.ctx, deadlockCheckNow))
	} else { // a waiter looks only once
		time.Sleep(time.Until(othersLaunched.Add(d.deadlockTimeout * 5 / 4)))
	}
	victim.undoable = false
	d.launch(victim)
	select {
	case result := <-victim.running:
		if d.deadlockTimeout == 0 { // in a transaction, the failure has undone the setting already
			_ = victim.exec(d.e.ctx, noDeadlockCheck)
		}
		d.conclude(victim, result)
	case <-time.After(cmp.Or(3*d.deadlockTimeout, 3*time.Second)): // the engine found a way round, by reordering a queue
		d.follow(victim)
	}
}
