// Package sqltest tests Run.SQL on real engines, whose drivers the main module must not depend on.
package sqltest

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lib/pq"

	"github.com/locksim/locksim/examples/service/scratch"
	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

const accounts = `CREATE TABLE accounts (id INT PRIMARY KEY, balance INT NOT NULL); INSERT INTO accounts VALUES (1, 0), (2, 0), (3, 0)`

type engineTest func(t *testing.T, database driver.Connector)

func onPostgres(t *testing.T, test engineTest) {
	url := scratch.StartPostgres(t)
	t.Run("pgx", func(t *testing.T) { test(t, scratch.Postgres(t, url)) })
	t.Run("pq", func(t *testing.T) {
		connector, err := pq.NewConnector(url)
		if err != nil {
			t.Fatal(err)
		}
		test(t, connector)
	})
}

func onEachEngine(t *testing.T, test engineTest) {
	t.Run("sqlite", func(t *testing.T) { test(t, scratch.SQLite(t, "")) })
	t.Run("sqlite-wal", func(t *testing.T) { test(t, scratch.SQLite(t, "?_pragma=journal_mode(wal)")) })
	onPostgres(t, test)
}

// outcome is what a run left: the error of each client's script, the balances, and what the story may tell.
type outcome struct {
	errs     map[int]error
	balances string
	told     string
	digest   uint64
}

type script func(ctx context.Context, db *sql.DB) error

// scene gives each client one script, which it runs once: not again after a crash, or in a later round.
func scene(database driver.Connector, o *outcome, scripts ...script) sim.Scenario {
	return sim.Scenario{Topology: sim.Single, Clients: len(scripts), Rounds: 1, Workload: sim.Workload{Start: func(run *sim.Run) {
		db := run.SQL("db", database, accounts)
		var mu sync.Mutex
		o.errs = map[int]error{}
		began := map[int]bool{}
		run.Serve(func(p *sim.Process) sim.Handler {
			pool := p.DB(db)
			return func(t *sim.Thread) error {
				mu.Lock()
				again := began[p.Index()]
				began[p.Index()] = true
				mu.Unlock()
				if !again {
					err := scripts[p.Index()-1](t.Context(), pool)
					mu.Lock()
					defer mu.Unlock()
					o.errs[p.Index()] = err
				}
				return nil
			}
		})
		run.Invariant(func() error {
			return db.Direct().QueryRow("SELECT a.balance || ' ' || b.balance FROM accounts a, accounts b WHERE a.id = 1 AND b.id = 2").Scan(&o.balances)
		})
	}}}
}

func play(t *testing.T, database driver.Connector, plan faults.Plan, scripts ...script) outcome {
	t.Helper()
	return playSeed(t, database, 1, plan, scripts...)
}

func playSeed(t *testing.T, database driver.Connector, seed uint64, plan faults.Plan, scripts ...script) (o outcome) {
	t.Helper()
	result, err := scene(database, &o, scripts...).Play(t, sim.Trial{Seed: seed, Faults: append(faults.Plan{}, plan...)})
	if err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	for _, e := range result.History.Events {
		if e.Kind == model.Note || e.Kind == model.Fault || e.Kind == model.Breach {
			o.told += fmt.Sprintf("%.1fs %s\n", e.At.Seconds(), e.Text)
		}
	}
	o.digest = result.Digest
	return o
}

// expect checks the balances, and that the story matches the patterns in their order.
func (o outcome) expect(t *testing.T, balances string, patterns ...string) {
	t.Helper()
	if o.balances != balances || !regexp.MustCompile("(?s)"+strings.Join(patterns, ".*")).MatchString(o.told) {
		t.Errorf("want balances %q and %q, but got %q, errors %v, and\n%s", balances, patterns, o.balances, o.errs, o.told)
	}
}

// steps is a script of statements and durations to sleep. Those from BEGIN to COMMIT go through a sql.Tx.
func steps(lines ...string) script {
	return func(ctx context.Context, db *sql.DB) (err error) {
		var tx *sql.Tx
		exec := db.ExecContext
		for _, line := range lines {
			pause, notPause := time.ParseDuration(line)
			level, begins := map[string]sql.IsolationLevel{
				"BEGIN": sql.LevelDefault, "BEGIN REPEATABLE": sql.LevelRepeatableRead, "BEGIN SERIALIZABLE": sql.LevelSerializable,
			}[line]
			switch {
			case notPause == nil:
				time.Sleep(pause)
			case begins:
				if tx, err = db.BeginTx(ctx, &sql.TxOptions{Isolation: level}); err == nil {
					defer func() { _ = tx.Rollback() }()
					exec = tx.ExecContext
				}
			case line == "COMMIT":
				err, exec = tx.Commit(), db.ExecContext
			default:
				_, err = exec(ctx, line)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func add(id, amount int) string {
	return fmt.Sprintf("UPDATE accounts SET balance = balance * 10 + %d WHERE id = %d", amount, id)
}
