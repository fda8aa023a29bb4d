package sqltest

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/locksim/locksim/examples/service/scratch"
	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim"
)

// ifFirst writes only if nobody else has, which is true of two statements at once under read committed.
func ifFirst(id int) string {
	return add(id, 1) + " AND NOT EXISTS (SELECT 1 FROM accounts WHERE balance > 0)"
}

func TestStatementsOutsideATransactionRace(t *testing.T) {
	races := func(t *testing.T, database driver.Connector, gap string) (n int) {
		for seed := range uint64(4) {
			if playSeed(t, database, seed, nil, steps(ifFirst(1)), steps(gap, ifFirst(2))).balances == "1 1" {
				n++
			}
		}
		return n
	}
	onPostgres(t, func(t *testing.T, database driver.Connector) {
		if together, apart := races(t, database, "0s"), races(t, database, "1s"); together == 0 || apart > 0 {
			t.Errorf("both write in %d runs when sent together, and in %d when a second apart", together, apart)
		}
		play(t, database, nil, // both are woken by one commit
			steps("BEGIN", add(1, 0), add(2, 0), "5s", "COMMIT"), steps("1s", ifFirst(1)), steps("2s", ifFirst(2)),
		).expect(t, "1 1")
	})
	if n := races(t, scratch.SQLite(t, ""), "0s"); n > 0 {
		t.Errorf("SQLite has one writer at a time, yet both write in %d runs", n)
	}
}

func TestStatementThatHasRunIsCommitted(t *testing.T) {
	onPostgres(t, func(t *testing.T, database driver.Connector) {
		play(t, database, faults.Plan{{Kind: faults.Drop, Mode: faults.Reply, Moment: faults.WriteSent, Nth: 1}}, steps(add(1, 1))).expect(t, "1 0")
		play(t, database, nil, within(time.Microsecond, steps(add(1, 1))), steps("1s", add(1, 2))).expect(t, "12 0")
		o := play(t, database, nil, steps("CREATE TABLE once (n INT UNIQUE DEFERRABLE INITIALLY DEFERRED)", "INSERT INTO once VALUES (1), (1)"))
		if o.errs[1] == nil {
			t.Errorf("the commit's error is lost:\n%s", o.told)
		}
	})
}

func TestOpenRowsKeepAConnectionBusy(t *testing.T) {
	writeAmid := func(closeFirst bool) script {
		return func(ctx context.Context, db *sql.DB) error {
			tx, _ := db.BeginTx(ctx, nil)
			defer func() { _ = tx.Rollback() }()
			rows, err := tx.QueryContext(ctx, "SELECT id FROM accounts")
			if err != nil {
				return err
			}
			defer rows.Close()
			for rows.Next() && closeFirst {
			}
			if _, err := tx.ExecContext(ctx, add(1, 1)); err != nil {
				return err
			}
			return tx.Commit()
		}
	}
	onPostgres(t, func(t *testing.T, database driver.Connector) {
		play(t, database, nil, writeAmid(true)).expect(t, "1 0")
		if err := play(t, database, nil, writeAmid(false)).errs[1]; err == nil || !strings.Contains(err.Error(), "conn busy") {
			t.Errorf("got %v", err)
		}
	})
	play(t, scratch.SQLite(t, ""), nil, writeAmid(false)).expect(t, "1 0")
}

// onOneConnection is steps without a sql.Tx.
func onOneConnection(lines ...string) script {
	return func(ctx context.Context, db *sql.DB) error {
		db.SetMaxOpenConns(1)
		return steps(lines...)(ctx, db)
	}
}

func TestTransactionsWrittenAsText(t *testing.T) {
	onEachEngine(t, func(t *testing.T, database driver.Connector) {
		o := play(t, database, nil, steps("BEGIN", add(1, 1), "5s", "COMMIT"), onOneConnection("1s", "BEGIN; "+add(1, 2)+"; COMMIT", add(1, 3)))
		if o.expect(t, "123 0", "waits in db"); strings.Contains(o.told, "rolls back") {
			t.Errorf("a transaction is thought to be open:\n%s", o.told)
		}
		play(t, database, faults.Plan{{Kind: faults.Crash, Client: 1, At: time.Second, Length: time.Minute}},
			onOneConnection("SELECT 1; BEGIN; "+add(1, 1), "5s", "END"), steps("2s", add(1, 2)),
		).expect(t, "2 0", "rolls back")
	})
	play(t, scratch.SQLite(t, "?_pragma=journal_mode(wal)"), nil,
		onOneConnection("SAVEPOINT outermost", "SELECT * FROM accounts", "2s", add(1, 1), "RELEASE outermost"), steps("1s", add(1, 2)),
	).expect(t, "2 0", `2\.0s db runs client-1's UPDATE [^\n]*database is locked`)
}

func TestWaitersThatCannotBeUndoneGiveNoVerdict(t *testing.T) {
	whole := steps("1s", "BEGIN; "+add(1, 2)+"; COMMIT")
	noVerdict(t, scratch.Postgres(t, scratch.StartPostgres(t)), "neither can be undone", steps("BEGIN", add(1, 1), "5s", "COMMIT"), whole, whole)
}

func TestSettingsMadeByStatements(t *testing.T) {
	play(t, scratch.SQLite(t, ""), nil, steps("BEGIN", add(1, 1), "45s", "COMMIT"), onOneConnection("1s", "PRAGMA busy_timeout = 30000", add(1, 2))).
		expect(t, "1 0", `31\.0s db runs client-2's UPDATE [^\n]*database is locked`)
	onPostgres(t, func(t *testing.T, database driver.Connector) {
		play(t, database, nil, onOneConnection("RESET ALL", add(1, 1))).expect(t, "1 0")
	})
}

func TestArgumentsKeepTheirTypes(t *testing.T) {
	var got string
	word := "it"
	o := play(t, scratch.Postgres(t, scratch.StartPostgres(t)), nil, func(ctx context.Context, db *sql.DB) error {
		return db.QueryRowContext(ctx, "SELECT concat_ws(' ', $1::interval, $2::inet, $3::text[], $4::text)",
			time.Minute, net.IPv4(10, 0, 0, 1).To4(), []*string{&word}, &word).Scan(&got)
	})
	if o.expect(t, "0 0", `\["it"\]::text\[\], 'it'::text`); got != "00:01:00 10.0.0.1 {it} it" {
		t.Errorf("got %q, %v", got, o.errs)
	}
}

func TestTwoDatabasesNeedTwoFiles(t *testing.T) {
	first := scratch.SQLite(t, "")
	for second, refused := range map[driver.Connector]bool{first: true, scratch.SQLite(t, ""): false} {
		s := scene(first, &outcome{}, steps())
		start := s.Workload.Start
		s.Workload.Start = func(run *sim.Run) { start(run); run.SQL("other", second) }
		if _, err := s.Play(t, sim.Trial{Seed: 1, Faults: faults.Plan{}}); refused != (err != nil) || refused && !strings.Contains(err.Error(), "same SQLite file") {
			t.Errorf("refused should be %v, but got %v", refused, err)
		}
	}
}
