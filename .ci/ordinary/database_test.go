package ordinary

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/locksim/locksim/sim"
)

// bank is a database/sql driver for a server that adds up what is committed.
type bank struct {
	driver.Driver
	service *sim.Service
	total   int64
}

func (b *bank) Connect(context.Context) (driver.Conn, error) { return &bankConn{bank: b}, nil }

type connector struct{ *bank }

func (c connector) Driver() driver.Driver { return c.bank }

type bankConn struct {
	bank    *bank
	pending *int64 // the open transaction's, on the server
}

func (c *bankConn) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }
func (c *bankConn) Close() error                        { return nil }

// Begin, Commit and Rollback are given no context.
func (c *bankConn) Begin() (driver.Tx, error) {
	c.pending = new(int64)
	return c, c.bank.service.Call(context.Background(), "BEGIN", func() {})
}

func (c *bankConn) Commit() error {
	pending := c.pending
	return c.bank.service.Call(context.Background(), "COMMIT", func() { c.bank.total += *pending })
}

func (c *bankConn) Rollback() error {
	return c.bank.service.Call(context.Background(), "ROLLBACK", func() {})
}

func (c *bankConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	pending := c.pending
	return driver.RowsAffected(1), c.bank.service.Call(ctx, query, func() { *pending += args[0].Value.(int64) })
}
