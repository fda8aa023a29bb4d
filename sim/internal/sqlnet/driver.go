package sqlnet

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"reflect"

	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/sqlengine"
)

// Connector reaches the server from a client or, if that is nil, directly.
func (s *Server) Connector(client *observe.Host) driver.Connector { return connector{s, client} }

type connector struct {
	server *Server
	client *observe.Host
}

// Driver is the user's, since libraries choose their dialect by it.
func (c connector) Driver() driver.Driver { return c.server.driver }

func (c connector) Connect(context.Context) (driver.Conn, error) {
	if c.client == nil {
		return c.server.newConn(&direct{server: c.server}), nil
	}
	l := &remote{server: c.server, client: c.client}
	if !l.works() {
		c.server.w.Linger() // here, where database/sql holds no mutex
		return nil, errRunOver
	}
	return c.server.newConn(l), nil
}

type conn struct {
	link link
	// A real connection of some engines is busy while its rows are open, though ours has read them all.
	oneAtATime, rowsOpen bool
}

func (s *Server) newConn(l link) *conn {
	return &conn{link: l, oneAtATime: s.engine != nil && s.engine.OneQueryAtATime()}
}

var errRowsOpen = errors.New("conn busy: PostgreSQL takes no statement while the rows of an earlier query are open")

func (c *conn) ask(ctx context.Context, request sqlengine.Request) sqlengine.Result {
	if c.rowsOpen && c.oneAtATime {
		return sqlengine.Result{Err: errRowsOpen}
	}
	return c.link.ask(ctx, request)
}

func (c *conn) Close() error  { c.link.close(); return nil }
func (c *conn) IsValid() bool { return c.link.works() }

func (c *conn) ResetSession(context.Context) error {
	if !c.link.works() {
		return driver.ErrBadConn
	}
	return nil
}

func (c *conn) Ping(ctx context.Context) error {
	return c.link.ask(ctx, sqlengine.Request{Kind: sqlengine.Query, Text: "SELECT 1"}).Failure()
}

// CheckNamedValue copies what it can, as the statement may run after its caller has left.
// Types are kept, since the real driver may know them: to pgx, a time.Duration is an interval.
func (*conn) CheckNamedValue(arg *driver.NamedValue) error {
	if _, is := arg.Value.(driver.Valuer); is {
		if value, err := driver.DefaultParameterConverter.ConvertValue(arg.Value); err == nil {
			arg.Value = value
		}
	}
	switch v := reflect.ValueOf(arg.Value); {
	case v.Kind() == reflect.Pointer && !v.IsNil():
		copied := reflect.New(v.Type().Elem())
		copied.Elem().Set(v.Elem())
		arg.Value = copied.Interface()
	case v.Kind() == reflect.Slice && !v.IsNil():
		arg.Value = reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v).Interface()
	}
	return nil
}

func (c *conn) ExecContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	reply := c.ask(ctx, sqlengine.Request{Kind: sqlengine.Exec, Text: text, Args: args})
	return result(reply), reply.Err
}

func (c *conn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	reply := c.ask(ctx, sqlengine.Request{Kind: sqlengine.Query, Text: text, Args: args})
	if reply.Err != nil {
		return nil, reply.Err
	}
	c.rowsOpen = true
	return &rows{c, reply.Columns, reply.Rows, reply.RowsErr}, nil
}

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	request := sqlengine.Request{
		Kind: sqlengine.Begin, Text: "BEGIN", Options: sql.TxOptions{Isolation: sql.IsolationLevel(options.Isolation), ReadOnly: options.ReadOnly},
	}
	if err := c.link.ask(ctx, request).Err; err != nil {
		return nil, err
	}
	return transaction{ctx, c.link}, nil
}

type transaction struct {
	ctx  context.Context
	link link
}

func (t transaction) Commit() error {
	return t.link.ask(t.ctx, sqlengine.Request{Kind: sqlengine.Commit, Text: "COMMIT"}).Err
}

func (t transaction) Rollback() error {
	return t.link.ask(t.ctx, sqlengine.Request{Kind: sqlengine.Rollback, Text: "ROLLBACK"}).Err
}

// Prepare only keeps the text, which is sent each time that it is used.
func (c *conn) Prepare(text string) (driver.Stmt, error) { return statement{c, text}, nil }

type statement struct {
	conn *conn
	text string
}

func (statement) Close() error                               { return nil }
func (statement) NumInput() int                              { return -1 }
func (statement) Exec([]driver.Value) (driver.Result, error) { return nil, driver.ErrSkip }
func (statement) Query([]driver.Value) (driver.Rows, error)  { return nil, driver.ErrSkip }

func (s statement) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.ExecContext(ctx, s.text, args)
}

func (s statement) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.QueryContext(ctx, s.text, args)
}

type result sqlengine.Result

func (r result) LastInsertId() (int64, error) { return r.LastID, r.LastIDErr }
func (r result) RowsAffected() (int64, error) { return r.Changed, r.ChangedErr }

type rows struct {
	conn    *conn
	columns []*sql.ColumnType
	left    [][]driver.Value
	err     error
}

func (r *rows) Columns() (names []string) {
	for _, column := range r.columns {
		names = append(names, column.Name())
	}
	return names
}

func (r *rows) Next(row []driver.Value) error {
	switch {
	case len(r.left) > 0:
		copy(row, r.left[0])
		r.left = r.left[1:]
		return nil
	case r.err != nil:
		return r.err
	}
	return io.EOF
}

// Close reports an error among the rows that were not read, as drivers do.
func (r *rows) Close() error {
	r.conn.rowsOpen = false
	return r.err
}

func (r *rows) ColumnTypeDatabaseTypeName(i int) string { return r.columns[i].DatabaseTypeName() }
func (r *rows) ColumnTypeScanType(i int) reflect.Type   { return r.columns[i].ScanType() }
func (r *rows) ColumnTypeLength(i int) (int64, bool)    { return r.columns[i].Length() }
func (r *rows) ColumnTypeNullable(i int) (bool, bool)   { return r.columns[i].Nullable() }

func (r *rows) ColumnTypePrecisionScale(i int) (int64, int64, bool) {
	return r.columns[i].DecimalSize()
}
