// Package sqlengine runs statements on a real database, one at a time, so that their order is the caller's.
// A statement that must wait for a lock is left waiting, and finishes in the step that frees the lock.
//
// It uses real sockets and the real clock, so all of it runs outside the bubble.
package sqlengine

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// stepLimit is how much real time the engine gets for one step.
const stepLimit = 20 * time.Second

// Engine is a database, for one run.
type Engine struct {
	// File is a SQLite database's, and otherwise empty.
	File string

	pool     *sql.DB
	ctx      context.Context
	cancel   context.CancelFunc
	dialect  dialect
	sessions []*Session // that are connected
	waiters  []*Session // in order of arrival
	finished []Finished
	broken   error
}

// dialect is what differs between engines.
type dialect interface {
	// greet sets up a new connection.
	greet(s *Session) error
	// start runs the session's request until it has finished or waits.
	start(s *Session)
	// inTransaction asks the engine whether an idle session has a transaction open.
	inTransaction(s *Session) bool
	// review lets waiters go on, after a session may have freed its locks.
	review()
	// abandon stops the session's request if it waits, and frees all that the session holds.
	abandon(s *Session)
	// close leaves the database tidy.
	close()
}

// Finished is a request that has come to its end.
type Finished struct {
	Session *Session
	Result  Result
}

// unclosable hides a connector's Close, because later runs need it too.
type unclosable struct{ driver.Connector }

// Open connects, and empties the database if it is SQLite or PostgreSQL.
func Open(connector driver.Connector) (*Engine, error) {
	e := &Engine{pool: sql.OpenDB(unclosable{connector})}
	e.pool.SetMaxIdleConns(0)
	e.ctx, e.cancel = context.WithCancel(context.Background())
	_, err := e.step(func() {
		admin, err := e.pool.Conn(e.ctx)
		if err != nil {
			e.broken = fmt.Errorf("cannot connect: %w", err)
			return
		}
		answers := func(query string) bool { return admin.QueryRowContext(e.ctx, query).Scan(new(string)) == nil }
		switch {
		case answers("SELECT pg_backend_pid()"):
			e.dialect, e.broken = openPostgres(e, admin)
		case answers("SELECT sqlite_version()"):
			e.dialect, e.broken = openSQLite(e, admin)
		default:
			e.dialect, e.broken = plain{e}, admin.Close()
		}
		if e.broken != nil {
			_ = admin.Close()
		}
	})
	if err != nil {
		e.cancel()
		_ = e.pool.Close()
		return nil, err
	}
	return e, nil
}

// step returns the requests that finished during f. After an error, the engine is of no more use.
func (e *Engine) step(f func()) ([]Finished, error) {
	if e.broken != nil {
		return nil, e.broken
	}
	limit := time.AfterFunc(stepLimit, e.cancel)
	defer limit.Stop()
	e.finished = nil
	f()
	if e.ctx.Err() != nil {
		e.broken = fmt.Errorf("no answer within %v of real time. Something outside the run holds a lock, "+
			"or a statement waits for another on an engine other than SQLite and PostgreSQL", stepLimit)
	}
	return e.finished, e.broken
}

// Run starts a request in a session that has none under way.
func (e *Engine) Run(s *Session, request Request) ([]Finished, error) {
	return e.step(func() {
		if s.conn == nil && !e.connect(s) {
			return
		}
		s.request = request
		e.dialect.start(s)
		e.dialect.review()
	})
}

func (e *Engine) connect(s *Session) bool {
	conn, err := e.pool.Conn(e.ctx)
	if err == nil {
		s.conn, e.sessions = conn, append(e.sessions, s)
		err = e.dialect.greet(s)
	}
	if err != nil {
		e.broken = fmt.Errorf("cannot open connection %d: %w", len(e.sessions)+1, err)
	}
	return err == nil
}

// GiveUp fails a request that has waited for its session's Patience.
func (e *Engine) GiveUp(s *Session) ([]Finished, error) {
	return e.step(func() {
		if s.request.Kind == Commit {
			s.rollback()
		}
		e.finish(s, s.refusal)
		e.dialect.review()
	})
}

// End closes a session, which rolls back its transaction.
func (e *Engine) End(s *Session) ([]Finished, error) {
	return e.step(func() {
		if s.conn != nil {
			e.disconnect(s)
			e.dialect.review()
		}
	})
}

func (e *Engine) disconnect(s *Session) {
	e.dialect.abandon(s)
	e.stopWaiting(s)
	s.rollback()
	_ = s.conn.Close()
	e.sessions = slices.DeleteFunc(e.sessions, func(other *Session) bool { return other == s })
}

// Close ends every session.
func (e *Engine) Close() {
	limit := time.AfterFunc(stepLimit, e.cancel)
	defer limit.Stop()
	for _, s := range slices.Clone(e.waiters) { // first, or they would run
		e.disconnect(s)
	}
	for len(e.sessions) > 0 {
		e.disconnect(e.sessions[0])
	}
	e.dialect.close()
	e.cancel()
	_ = e.pool.Close()
}

func (e *Engine) wait(s *Session, blockers []*Session) {
	if !s.Waits {
		e.waiters = append(e.waiters, s)
	}
	s.Waits, s.Blockers = true, blockers
}

func (e *Engine) stopWaiting(s *Session) {
	s.Waits, s.Blockers = false, nil
	e.waiters = slices.DeleteFunc(e.waiters, func(other *Session) bool { return other == s })
}

func (e *Engine) finish(s *Session, result Result) {
	e.stopWaiting(s)
	e.track(s, result)
	e.finished = append(e.finished, Finished{s, result})
	// The code under test would take this for a simulated fault, and the run might pass.
	if result.Err != nil && e.lost(s) {
		e.broken = cmp.Or(e.broken, fmt.Errorf("its real connection broke: %w", result.Err))
	}
}

func (e *Engine) track(s *Session, result Result) {
	switch r := s.request; {
	case r.Kind == Begin || r.Kind == Commit || r.Kind == Rollback:
		s.InTransaction = r.Kind == Begin && (s.InTransaction || result.Err == nil)
	case r.steers(): // a text may hold several statements, and in SQLite a savepoint may be the transaction
		s.InTransaction = e.dialect.inTransaction(s)
	case result.Failure() == nil && r.Verb() != "PRAGMA":
		s.hasRead = true
	}
	s.hasRead = s.hasRead && s.InTransaction
}

// Overlaps reports whether a request that is outside a transaction may write, while the real engine lets others read around it.
func (e *Engine) Overlaps(r Request) bool {
	_, is := e.dialect.(*postgres)
	callsFunction := r.Verb() == "SELECT" && strings.Contains(r.Text, "(")
	return is && !r.steers() && (r.Changes() || r.Verb() == "WITH" || callsFunction)
}

// OneQueryAtATime reports whether a connection is of no other use until its rows are closed.
func (e *Engine) OneQueryAtATime() bool {
	_, is := e.dialect.(*postgres)
	return is
}

// lost reports whether the session's connection no longer works.
func (e *Engine) lost(s *Session) (lost bool) {
	// Not Conn.PingContext, which on failure waits for the open transaction to end.
	return s.conn.Raw(func(conn any) error {
		pinger, pings := conn.(driver.Pinger)
		lost = pings && errors.Is(pinger.Ping(e.ctx), driver.ErrBadConn)
		return nil
	}) != nil || lost
}

// plain is any other engine. It cannot tell a wait from a slow statement, or empty the database.
type plain struct{ e *Engine }

func (plain) greet(*Session) error { return nil }
func (p plain) start(s *Session)   { p.e.finish(s, s.perform(p.e.ctx)) }
func (plain) review()              {}
func (plain) abandon(*Session)     {}
func (plain) close()               {}

func (plain) inTransaction(s *Session) bool {
	r := s.request
	return r.Begins() || s.InTransaction && !r.Commits() && !r.RollsBack()
}
