package orders

import (
	"context"
	"database/sql"
	"errors"
)

// change is a request to close an order.
type change struct {
	*service
	id, status string
}

// locked runs work while it holds the order's lock. The context ends if the lock is lost.
func (c change) locked(ctx context.Context, work func(ctx context.Context, token int64) error) error {
	return c.locks.Mutex("lock:"+c.id).Do(ctx, work)
}

// prepare checks that the status in row is open, and charges for an order that is to be paid.
func (c change) prepare(ctx context.Context, row *sql.Row) error {
	var status string
	switch err := row.Scan(&status); {
	case err != nil:
		return err
	case status != "open":
		return errClosed
	case c.status == "paid":
		return c.charge(ctx, c.id)
	}
	return nil
}

func (c change) read(ctx context.Context) *sql.Row {
	return c.DB.QueryRowContext(ctx, "SELECT status FROM orders WHERE id = $1", c.id)
}

func (c change) transact(ctx context.Context, work func(tx *sql.Tx) error) error {
	tx, err := c.DB.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

var errStale = errors.New("another request got to the order first")

// executor is a *sql.DB or a *sql.Tx.
type executor interface {
	ExecContext(ctx context.Context, statement string, args ...any) (sql.Result, error)
}

// update runs a statement whose $1 is the new status and $2 the order. It must change a row.
func (c change) update(ctx context.Context, in executor, statement string, more ...any) error {
	result, err := in.ExecContext(ctx, statement, append([]any{c.status, c.id}, more...)...)
	if err != nil {
		return err
	}
	if changed, err := result.RowsAffected(); err != nil || changed > 0 {
		return err
	}
	return errStale
}
