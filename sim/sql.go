package sim

import (
	"database/sql"
	"database/sql/driver"
	"slices"

	"github.com/locksim/locksim/sim/internal/sqlnet"
)

// SQL is a real database on the simulated network. Each statement travels there, suffering faults,
// and runs on the real engine while simulated time stands still.
type SQL struct {
	server *sqlnet.Server
	direct *sql.DB
}

// SQL adds a database, with a name for reports, and runs the setup statements in it.
//
// Give it a scratch database, with a connector made before the run. Each run begins with it empty:
// on SQLite every table is dropped, and on PostgreSQL the run gets a new schema.
// On any other engine, setup must drop and make the tables, and no statement may wait for a lock.
func (r *Run) SQL(name string, connector driver.Connector, setup ...string) *SQL {
	if name == "" || connector == nil {
		panic("Run.SQL needs a name and a connector")
	}
	d := &SQL{}
	r.k.Locked(func() { d.server = sqlnet.Open(r.k, r.outside, name, connector) })
	d.direct = sql.OpenDB(d.server.Connector(nil))
	if slices.ContainsFunc(r.databases, func(other *SQL) bool { return d.server.SharesFile(other.server) }) {
		r.fail("the database %s: an earlier one of this run has the same SQLite file: give each its own", name)
	}
	r.databases = append(r.databases, d)
	for i, statement := range setup {
		if _, err := d.direct.Exec(statement); err != nil {
			r.fail("the database %s: setup statement %d: %w", name, i+1, err)
		}
	}
	return d
}

// Direct returns a handle for migrations and invariants. Its statements take no time, suffer no fault and are not told.
// One that would wait for a lock ends the run with an error.
func (d *SQL) Direct() *sql.DB { return d.direct }

// DB opens a pool of connections from the process to the database, and closes it when the run is over.
func (p *Process) DB(d *SQL) *sql.DB {
	db := sql.OpenDB(d.server.Connector(p.host))
	p.OnExit(func() { _ = db.Close() })
	return db
}
