package sqlengine

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"time"
)

// Result is the engine's answer. Err is the driver's own error.
type Result struct {
	Err     error
	Columns []*sql.ColumnType
	Rows    [][]driver.Value
	// RowsErr is an error that the driver gave while the rows were read, after those in Rows.
	RowsErr error

	Changed, LastID       int64
	ChangedErr, LastIDErr error
}

// Failure is the error, whenever it came.
func (r Result) Failure() error {
	if r.Err != nil {
		return r.Err
	}
	return r.RowsErr
}

// Session is one connection. The zero value connects at its first request.
type Session struct {
	// Waits is true while its request waits for Blockers, which may be unknown.
	Waits    bool
	Blockers []*Session
	// Patience is how long a request may wait. Zero is for ever.
	Patience time.Duration
	// InTransaction is true from a BEGIN to its COMMIT or ROLLBACK.
	InTransaction bool

	conn    *sql.Conn
	tx      *sql.Tx
	request Request
	hasRead bool   // its transaction has run a statement
	refusal Result // what the request ends with if it gives up
	backend
}

type querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func (s *Session) querier() querier {
	if s.tx != nil {
		return s.tx
	}
	return s.conn
}

func (s *Session) exec(ctx context.Context, statement string) error {
	_, err := s.querier().ExecContext(ctx, statement)
	return err
}

func (s *Session) rollback() {
	if s.tx != nil {
		_ = s.tx.Rollback()
		s.tx = nil
	}
}

// perform runs the request, however long it takes.
func (s *Session) perform(ctx context.Context) (result Result) {
	r := s.request
	args := make([]any, len(r.Args))
	for i, arg := range r.Args {
		if args[i] = arg.Value; arg.Name != "" {
			args[i] = sql.Named(arg.Name, arg.Value)
		}
	}
	switch r.Kind {
	case Begin:
		s.tx, result.Err = s.conn.BeginTx(ctx, &r.Options)
	case Commit:
		s.tx, result.Err = nil, s.tx.Commit()
	case Rollback:
		s.tx, result.Err = nil, s.tx.Rollback()
	case Exec:
		var done sql.Result
		if done, result.Err = s.querier().ExecContext(ctx, r.Text, args...); result.Err == nil {
			result.Changed, result.ChangedErr = done.RowsAffected()
			result.LastID, result.LastIDErr = done.LastInsertId()
		}
	case Query:
		rows, err := s.querier().QueryContext(ctx, r.Text, args...)
		if err != nil {
			return Result{Err: err}
		}
		return readAll(rows)
	}
	return result
}

func readAll(rows *sql.Rows) (result Result) {
	defer rows.Close()
	if result.Columns, result.Err = rows.ColumnTypes(); result.Err != nil {
		return result
	}
	values, targets := make([]any, len(result.Columns)), make([]any, len(result.Columns))
	for i := range values {
		targets[i] = &values[i]
	}
	for rows.Next() {
		if result.RowsErr = rows.Scan(targets...); result.RowsErr != nil {
			return result
		}
		row := make([]driver.Value, len(values))
		for i, value := range values {
			row[i] = value
		}
		result.Rows = append(result.Rows, row)
	}
	result.RowsErr = rows.Err()
	return result
}

// column returns the first column of what a query of our own finds.
func column(ctx context.Context, conn *sql.Conn, query string) (values []string, err error) {
	rows, err := conn.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var value string
		if err := rows.Scan(&value); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}
