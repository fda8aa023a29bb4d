package sqlengine

import (
	"cmp"
	"database/sql"
	"fmt"
	"time"
)

// schemaLocks is the class of the advisory locks by which runs on one database keep to different schemas: "lsim".
const schemaLocks = 0x6c73696d

// postgres gives each run a new schema, and asks pg_blocking_pids who waits.
type postgres struct {
	e      *Engine
	admin  *sql.Conn
	schema string
	// deadlockTimeout is the server's, if this user may not change it. Otherwise it is zero.
	deadlockTimeout time.Duration
}

// backend is what postgres knows of a session.
type backend struct {
	pid       string
	running   chan Result // gives the result of a request that is in the engine
	launched  time.Time
	savepoint bool // one of ours stands before the request
	undoable  bool // cancelling the request would leave no trace
	heldBack  bool // the request waits here, not in the engine
	due       bool // a blocker of that request has moved since
}

func openPostgres(e *Engine, admin *sql.Conn) (dialect, error) {
	d := &postgres{e: e, admin: admin}
	for n, ours := 1, false; !ours; n++ {
		if err := admin.QueryRowContext(e.ctx, fmt.Sprintf("SELECT pg_try_advisory_lock(%d, %d)", schemaLocks, n)).Scan(&ours); err != nil {
			return nil, err
		}
		d.schema = fmt.Sprint("locksim_", n)
	}
	if err := d.exec(fmt.Sprintf("SET synchronous_commit = off; DROP SCHEMA IF EXISTS %s CASCADE; CREATE SCHEMA %[1]s", d.schema)); err != nil {
		return nil, fmt.Errorf("cannot make the schema %s: %w", d.schema, err)
	}
	if d.exec(noDeadlockCheck) == nil {
		return d, nil
	}
	var milliseconds int
	err := admin.QueryRowContext(e.ctx, "SELECT setting::int FROM pg_settings WHERE name = 'deadlock_timeout'").Scan(&milliseconds)
	d.deadlockTimeout = time.Duration(milliseconds) * time.Millisecond
	return d, err
}

// The engine looks for a deadlock after real time has passed, so its victim would vary. We choose when it looks.
const (
	noDeadlockCheck  = "SET deadlock_timeout = '1h'"
	deadlockCheckNow = "SET deadlock_timeout = '1ms'"
)

func (d *postgres) exec(statement string) error {
	_, err := d.admin.ExecContext(d.e.ctx, statement)
	return err
}

// must ends the run if a statement of our own fails.
func (d *postgres) must(err error) {
	if err != nil {
		d.e.broken = cmp.Or(d.e.broken, fmt.Errorf("cannot keep its statements in step: %w", err))
	}
}

func (d *postgres) greet(s *Session) error {
	if err := d.configure(s); err != nil {
		return err
	}
	return s.conn.QueryRowContext(d.e.ctx, "SELECT pg_backend_pid()::text").Scan(&s.pid)
}

func (d *postgres) configure(s *Session) error {
	settings := "SET synchronous_commit = off; SET search_path TO " + d.schema
	if d.deadlockTimeout == 0 {
		settings += "; " + noDeadlockCheck
	}
	return s.exec(d.e.ctx, settings)
}

func (d *postgres) inTransaction(s *Session) (open bool) {
	query := "SELECT EXISTS (SELECT FROM pg_stat_get_activity(" + s.pid + ") WHERE state LIKE 'idle in transaction%')"
	d.must(d.admin.QueryRowContext(d.e.ctx, query).Scan(&open))
	return open
}

// abandon frees the locks itself: the server would do so only some time after the connection has closed.
func (d *postgres) abandon(s *Session) {
	if s.running != nil {
		d.cancel(s)
	}
	if s.tx == nil && s.InTransaction {
		_ = s.exec(d.e.ctx, "ROLLBACK")
	}
	s.rollback()
	_ = s.exec(d.e.ctx, "SELECT pg_advisory_unlock_all()")
	d.moved(s)
}

func (d *postgres) close() {
	_ = d.exec(fmt.Sprintf("DROP SCHEMA %s CASCADE; SELECT pg_advisory_unlock_all()", d.schema))
	_ = d.admin.Close()
}
