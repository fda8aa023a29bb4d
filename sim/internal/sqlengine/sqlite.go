package sqlengine

import (
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// scratchMark is the application_id of a file that runs may empty: "lsim".
const scratchMark = 0x6c73696d

// sqlite never waits in the engine. A busy request is tried again whenever a lock may have come free.
type sqlite struct{ e *Engine }

func openSQLite(e *Engine, admin *sql.Conn) (dialect, error) {
	var file string
	var mark int
	if err := admin.QueryRowContext(e.ctx, "SELECT file, application_id FROM pragma_database_list, pragma_application_id WHERE name = 'main'").Scan(&file, &mark); err != nil {
		return nil, err
	}
	if file == "" {
		return nil, errors.New("connections do not share an in-memory SQLite database, or its locks, as they do a file: give it a file in t.TempDir()")
	}
	drops, err := column(e.ctx, admin, `SELECT 'DROP ' || type || ' IF EXISTS "' || replace(name, '"', '""') || '"' FROM sqlite_master
		WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY sql NOT LIKE 'CREATE VIRTUAL%'`)
	if err != nil {
		return nil, err
	}
	if len(drops) > 0 && mark != scratchMark {
		return nil, fmt.Errorf("%s has tables that no run made, and each run would drop them: give it a new file, and make the tables in the run", file)
	}
	setUp := []string{"PRAGMA synchronous = OFF", "PRAGMA foreign_keys = OFF", "BEGIN", fmt.Sprint("PRAGMA application_id = ", scratchMark), "PRAGMA user_version = 0"}
	for _, statement := range slices.Concat(setUp, drops, []string{"COMMIT"}) {
		if _, err := admin.ExecContext(e.ctx, statement); err != nil {
			return nil, fmt.Errorf("cannot empty %s: %w", file, err)
		}
	}
	e.File = file
	return sqlite{e}, admin.Close()
}

// greet moves the busy time-out to the simulated clock.
func (d sqlite) greet(s *Session) error {
	var milliseconds int
	if err := s.conn.QueryRowContext(d.e.ctx, "PRAGMA busy_timeout").Scan(&milliseconds); err != nil {
		return err
	}
	s.Patience = time.Duration(milliseconds) * time.Millisecond
	if err := s.exec(d.e.ctx, "PRAGMA busy_timeout = 0"); err != nil {
		return err
	}
	// This needs the schema, which a commit under way may have locked. It only saves time.
	_ = s.exec(d.e.ctx, "PRAGMA synchronous = OFF")
	return nil
}

var setsBusyTimeout = regexp.MustCompile(`(?i)\bPRAGMA\s+busy_timeout\s*[=(]`)

func (d sqlite) start(s *Session) {
	var result Result
	if s.request.Kind != Commit {
		result = s.perform(d.e.ctx)
	} else if result.Err = s.exec(d.e.ctx, "COMMIT"); !busy(result) { // database/sql would not let a busy Commit be repeated
		s.rollback()
	}
	if result.Err == nil && setsBusyTimeout.MatchString(s.request.Text) {
		result.Err = d.greet(s)
	}
	// SQLite does not let a reader wait to become a writer, since that could deadlock.
	if busy(result) && (!s.hasRead || s.request.Commits() || s.request.Verb() == "RELEASE") {
		if !s.InTransaction && s.request.steers() { // the text will be tried again from its BEGIN
			_ = s.exec(d.e.ctx, "ROLLBACK")
		}
		s.refusal = result
		d.e.wait(s, nil)
	} else {
		d.e.finish(s, result)
	}
}

func (d sqlite) inTransaction(s *Session) bool {
	return s.exec(d.e.ctx, "BEGIN; ROLLBACK") != nil
}

// busy goes by SQLite's own words, which every driver passes on.
func busy(result Result) bool {
	err := result.Failure()
	return err != nil && strings.Contains(err.Error(), "database is locked")
}

func (d sqlite) review() {
	for before := -1; before != len(d.e.waiters); {
		before = len(d.e.waiters)
		for _, s := range slices.Clone(d.e.waiters) {
			d.start(s)
		}
	}
}

func (sqlite) abandon(*Session) {}
func (sqlite) close()           {}
