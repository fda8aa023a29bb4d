package sqltest

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/locksim/locksim/examples/service/scratch"
	"github.com/locksim/locksim/faults"
)

func TestWritersWaitAndGoInOrder(t *testing.T) {
	onEachEngine(t, func(t *testing.T, database driver.Connector) {
		play(t, database, nil,
			steps("BEGIN", add(1, 1), "9s", "COMMIT"),
			steps("1s", add(1, 2)),
			steps("2s", "BEGIN", add(1, 3), "1s", "COMMIT"),
			steps("3s", add(1, 4)),
		).expect(t, "1234 0", "client-2's UPDATE .* waits in db", `9\.0s db runs client-1's COMMIT`, `10\.0s db runs client-4's UPDATE [^\n]*changes 1 row`)
	})
}

func TestUniqueIndexWaitsAndRefuses(t *testing.T) {
	const insert = "INSERT INTO accounts VALUES (7, 0)"
	onEachEngine(t, func(t *testing.T, database driver.Connector) {
		play(t, database, nil, steps("BEGIN", insert, "5s", "COMMIT"), steps("1s", insert), steps("2s", "BEGIN", insert, add(1, 1), "COMMIT")).
			expect(t, "0 0", "client-2's INSERT .* waits", "COMMIT", "client-2's INSERT [^\n]*fails: [^\n]*(?i:unique)", "client-3's INSERT [^\n]*fails")
	})
}

func TestDriversOwnErrorComesThrough(t *testing.T) {
	o := play(t, scratch.Postgres(t, scratch.StartPostgres(t)), nil, steps("INSERT INTO accounts VALUES (1, 0)"))
	if refusal, ok := errors.AsType[*pgconn.PgError](o.errs[1]); !ok || refusal.Code != "23505" {
		t.Errorf("got %#v", o.errs[1])
	}
}

// readThenWrite adds 1 to what it read two seconds earlier.
func readThenWrite(level sql.IsolationLevel, suffix string) script {
	return func(ctx context.Context, db *sql.DB) error {
		tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: level})
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		var balance int
		if err := tx.QueryRowContext(ctx, "SELECT balance FROM accounts WHERE id = $1"+suffix, 1).Scan(&balance); err != nil {
			return err
		}
		_ = steps("2s")(ctx, db)
		if _, err := tx.ExecContext(ctx, "UPDATE accounts SET balance = $1 WHERE id = 1", balance+1); err != nil {
			return err
		}
		return tx.Commit()
	}
}

func TestIsolation(t *testing.T) {
	thrice := func(t *testing.T, database driver.Connector, s script) outcome {
		return play(t, database, nil, s, s, s)
	}
	onPostgres(t, func(t *testing.T, database driver.Connector) {
		lost := thrice(t, database, readThenWrite(sql.LevelReadCommitted, ""))
		if lost.expect(t, "1 0"); errors.Join(lost.errs[1], lost.errs[2], lost.errs[3]) != nil {
			t.Errorf("read committed refuses: %v", lost.errs)
		}
		thrice(t, database, readThenWrite(sql.LevelRepeatableRead, "")).expect(t, "1 0", "repeatable read", "could not serialize", "could not serialize")
		thrice(t, database, readThenWrite(sql.LevelDefault, " FOR UPDATE")).expect(t, "3 0", "id = 1 FOR UPDATE waits", `returns \(1\)`, `returns \(2\)`)
		play(t, database, nil, // write skew
			steps("BEGIN SERIALIZABLE", "SELECT * FROM accounts", "1s", add(1, 1), "1s", "COMMIT"),
			steps("BEGIN SERIALIZABLE", "SELECT * FROM accounts", "1s", add(2, 2), "2s", "COMMIT"),
		).expect(t, "1 0", "client-2's COMMIT, which fails: [^\n]*could not serialize")
	})
	t.Run("sqlite", func(t *testing.T) {
		thrice(t, scratch.SQLite(t, ""), readThenWrite(sql.LevelDefault, "")).expect(t, "1 0", "fails: database is locked", "fails: database is locked")
		thrice(t, scratch.SQLite(t, "?_txlock=immediate"), readThenWrite(sql.LevelDefault, "")).expect(t, "3 0", "BEGIN waits")
	})
}

func TestBusyTimeoutIsOnTheSimulatedClock(t *testing.T) {
	play(t, scratch.SQLite(t, "?_pragma=busy_timeout(30000)"), nil, steps("BEGIN", add(1, 1), "45s", "COMMIT"), steps("1s", add(1, 2)), steps("20s", add(1, 3))).
		expect(t, "13 0", `31\.0s db runs client-2's UPDATE [^\n]*database is locked`)
}

func deadlocks(t *testing.T, database driver.Connector) {
	play(t, database, nil,
		steps("BEGIN", add(1, 1), "1s", add(2, 1), "COMMIT"),
		steps("BEGIN", add(2, 2), "2s", add(1, 2), "COMMIT"),
	).expect(t, "1 1", "client-2's UPDATE [^\n]*deadlock detected", "client-1's COMMIT")
	play(t, database, nil,
		steps("BEGIN", add(1, 1), "1s", add(2, 1), "COMMIT"),
		steps("BEGIN", add(2, 2), "2s", add(3, 2), "COMMIT"),
		steps("BEGIN", add(3, 3), "3s", add(1, 3), "COMMIT"),
	).expect(t, "1 21", "client-3's UPDATE [^\n]*deadlock detected")
}

func TestDeadlock(t *testing.T) {
	onPostgres(t, deadlocks)
	t.Run("ordinary user", func(t *testing.T) {
		address := scratch.StartPostgres(t)
		admin := sql.OpenDB(scratch.Postgres(t, address))
		defer admin.Close()
		if _, err := admin.Exec("CREATE USER app; GRANT CREATE ON DATABASE postgres TO app; ALTER ROLE app SET deadlock_timeout = '400ms'"); err != nil {
			t.Fatal(err)
		}
		parts, _ := url.Parse(address)
		parts.User = url.User("app")
		deadlocks(t, scratch.Postgres(t, parts.String()))
	})
}

var seeds = flag.Uint64("seeds", 12, "how many tangles of transactions are tried")

// Transactions lock rows in any order, under faults. Each run must repeat, and hold just what was committed.
func TestTanglesRepeat(t *testing.T) {
	onEachEngine(t, func(t *testing.T, database driver.Connector) {
		waits := 0
		for seed := range *seeds {
			random := rand.New(rand.NewPCG(seed, 0))
			var scripts []script
			for client := range 5 {
				lines := []string{"BEGIN"}
				for _, row := range random.Perm(3)[:1+random.IntN(3)] {
					lines = append(lines, fmt.Sprint(random.IntN(3), "ms"), add(row+1, client+1))
				}
				if lines = append(lines, "COMMIT"); random.IntN(4) == 0 {
					lines = []string{"2ms", "UPDATE accounts SET balance = balance"}
				}
				scripts = append(scripts, steps(lines...))
			}
			plan := faults.Plan{{Kind: faults.Drop, Mode: faults.Request, Moment: faults.WriteSent, Nth: 1 + random.IntN(12)}}
			first, second := playSeed(t, database, seed, plan, scripts...), playSeed(t, database, seed, plan, scripts...)
			if first.digest != second.digest || first.balances != second.balances {
				t.Fatalf("seed %d gives\n%s\nand then\n%s", seed, first.told, second.told)
			}
			for client, err := range first.errs {
				if err != nil && strings.Contains(first.balances, fmt.Sprint(client)) {
					t.Errorf("seed %d: client %d failed with %v, yet the balances are %s", seed, client, err, first.balances)
				}
			}
			waits += strings.Count(first.told, " waits in ")
		}
		if waits < int(*seeds) {
			t.Errorf("only %d statements waited", waits)
		}
	})
}
