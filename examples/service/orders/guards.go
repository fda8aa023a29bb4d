package orders

import (
	"context"
	"database/sql"
)

// Guard is a way to keep two requests from both closing an order. A real service has one. The first three are wrong.
type Guard func(ctx context.Context, c change) error

const setStatus = "UPDATE orders SET previous = status, status = $1 WHERE id = $2"

// LockOnly trusts the lock.
func LockOnly(ctx context.Context, c change) error {
	return c.locked(ctx, func(ctx context.Context, _ int64) error {
		if err := c.prepare(ctx, c.read(ctx)); err != nil {
			return err
		}
		return c.update(ctx, c.DB, setStatus)
	})
}

// UnlockBeforeCommit takes the lock inside the transaction.
func UnlockBeforeCommit(ctx context.Context, c change) error {
	return c.transact(ctx, func(tx *sql.Tx) error {
		err := c.locked(ctx, func(ctx context.Context, _ int64) error {
			if err := c.prepare(ctx, c.read(ctx)); err != nil {
				return err
			}
			return c.update(ctx, tx, setStatus)
		})
		if err == nil {
			_, err = tx.ExecContext(ctx, "INSERT INTO outbox VALUES ($1)", c.id+" is "+c.status)
		}
		return err
	})
}

// TokenOnWrite refuses a write whose token is older than the row's.
func TokenOnWrite(ctx context.Context, c change) error {
	return c.locked(ctx, func(ctx context.Context, token int64) error {
		if err := c.prepare(ctx, c.read(ctx)); err != nil {
			return err
		}
		return c.update(ctx, c.DB, "UPDATE orders SET previous = status, status = $1, fence = $3 WHERE id = $2 AND fence < $3", token)
	})
}

// Claim puts its token on the row before reading it, and writes only if the token is still there.
func Claim(ctx context.Context, c change) error {
	return c.locked(ctx, func(ctx context.Context, token int64) error {
		row := c.DB.QueryRowContext(ctx, "UPDATE orders SET fence = $1 WHERE id = $2 AND fence < $1 RETURNING status", token, c.id)
		if err := c.prepare(ctx, row); err != nil {
			return err
		}
		return c.update(ctx, c.DB, setStatus+" AND fence = $3", token)
	})
}

// ConditionalUpdate takes no lock: the write itself checks that the order is still open.
func ConditionalUpdate(ctx context.Context, c change) error {
	if err := c.prepare(ctx, c.read(ctx)); err != nil {
		return err
	}
	return c.update(ctx, c.DB, setStatus+" AND status = 'open'")
}

// ForUpdate has the database lock the row. SQLite has no such statement.
func ForUpdate(ctx context.Context, c change) error {
	return c.transact(ctx, func(tx *sql.Tx) error {
		if err := c.prepare(ctx, tx.QueryRowContext(ctx, "SELECT status FROM orders WHERE id = $1 FOR UPDATE", c.id)); err != nil {
			return err
		}
		return c.update(ctx, tx, setStatus)
	})
}
