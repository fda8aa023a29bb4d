package sqltest

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"strings"
	"testing"
	"time"

	"modernc.org/sqlite"

	"github.com/locksim/locksim/examples/service/scratch"
	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim"
)

func TestEachRunStartsAfresh(t *testing.T) {
	onEachEngine(t, func(t *testing.T, database driver.Connector) {
		for range 2 {
			play(t, database, nil, steps("CREATE TABLE extra (n INT)", "CREATE VIEW seen AS SELECT * FROM extra", add(1, 1))).expect(t, "1 0")
		}
	})
}

func TestValuesAndStatementsComeThrough(t *testing.T) {
	onEachEngine(t, func(t *testing.T, database driver.Connector) {
		o := play(t, database, nil, func(ctx context.Context, db *sql.DB) error {
			statement, err := db.PrepareContext(ctx, "UPDATE accounts SET balance = $1 WHERE id < $2 AND '$1' <> $3 RETURNING id, NULL")
			if err != nil {
				return err
			}
			defer statement.Close()
			var id int
			var nothing sql.NullString
			if err := statement.QueryRowContext(ctx, uint8(5), sql.NullInt64{Int64: 3, Valid: true}, "it").Scan(&id, &nothing); err != nil {
				return err
			}
			_, err = db.ExecContext(ctx, "UPDATE accounts SET balance = balance + $1 WHERE id = 2", id)
			return err
		})
		o.expect(t, "5 6", `balance = 5 WHERE id < 3 AND '\$1' <> 'it' RETURNING id, NULL, which changes 2 rows and returns \(1, NULL\), \(2, NULL\)`)
	})
}

func noVerdict(t *testing.T, database driver.Connector, why string, scripts ...script) {
	t.Helper()
	_, err := scene(database, &outcome{}, scripts...).Play(t, sim.Trial{Seed: 1, Faults: faults.Plan{}})
	if err == nil || !strings.Contains(err.Error(), why) {
		t.Errorf("want an error with %q, but got %v", why, err)
	}
}

func TestOtherTablesAreLeftAlone(t *testing.T) {
	withRow := func(database driver.Connector, run func()) {
		db := sql.OpenDB(database)
		defer db.Close()
		if _, err := db.Exec("CREATE TABLE accounts (balance INT); INSERT INTO accounts VALUES (42)"); err != nil {
			t.Fatal(err)
		}
		run()
		var balance int
		if err := db.QueryRow("SELECT balance FROM accounts").Scan(&balance); err != nil || balance != 42 {
			t.Errorf("the user's row is now %d, %v", balance, err)
		}
	}
	file, server := scratch.SQLite(t, ""), scratch.Postgres(t, scratch.StartPostgres(t))
	withRow(file, func() { noVerdict(t, file, "has tables that no run made", steps()) })
	withRow(server, func() { play(t, server, nil, steps(add(1, 1))).expect(t, "1 0") })
}

func TestTroubleWithTheDatabaseIsNoVerdict(t *testing.T) {
	memory, err := sqlite.NewConnector(":memory:")
	if err != nil {
		t.Fatal(err)
	}
	noVerdict(t, memory, "give it a file", steps())
	noVerdict(t, scratch.SQLite(t, "/no/such/folder"), "the database db: cannot connect", steps())
	onPostgres(t, func(t *testing.T, database driver.Connector) {
		noVerdict(t, database, "its real connection broke", steps("BEGIN", "SELECT pg_terminate_backend(pg_backend_pid())"))
		play(t, database, nil, steps(add(1, 1))).expect(t, "1 0")
	})
}

func TestWaitForOwnTransactionIsNamed(t *testing.T) {
	onEachEngine(t, func(t *testing.T, database driver.Connector) {
		noVerdict(t, database, "client-1's "+add(1, 2)+" waits in db", func(ctx context.Context, db *sql.DB) error {
			tx, _ := db.BeginTx(ctx, nil)
			defer func() { _ = tx.Rollback() }()
			_, _ = tx.ExecContext(ctx, add(1, 1))
			time.Sleep(time.Second)
			return steps(add(1, 2))(ctx, db)
		})
	})
}
