// Package simtest tests the order service, unchanged, under faults.
package simtest

import (
	"database/sql/driver"
	"flag"
	"strings"
	"testing"
	"time"

	"github.com/locksim/locksim/examples/service/orders"
	"github.com/locksim/locksim/examples/service/scratch"
	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	_ "github.com/locksim/locksim/reports/testreport"
	"github.com/locksim/locksim/sim"
)

var (
	seeds = flag.Int("seeds", 60, "how many seeds a version that holds is swept with")
	tell  = flag.Bool("tell", false, "let the wrong versions fail, with their stories")
)

// searched is how many seeds a wrong version gets to show its flaw.
const searched = 500

func onEachEngine(t *testing.T, test func(t *testing.T, database driver.Connector)) {
	t.Run("sqlite", func(t *testing.T) { test(t, scratch.SQLite(t, "")) })
	t.Run("postgres", func(t *testing.T) { test(t, scratch.Postgres(t, scratch.StartPostgres(t))) })
}

func TestWrongVersions(t *testing.T) {
	keyed := func(guard orders.Guard) orders.Config { return orders.Config{Guard: guard, IdempotencyKeys: true} }
	onEachEngine(t, func(t *testing.T, database driver.Connector) {
		for _, c := range []struct {
			name    string
			version orders.Config
			faults  []faults.Kind
			finding string
		}{
			{"lock-only-pause", keyed(orders.LockOnly), []faults.Kind{faults.Pause}, "was paid, and then cancelled"},
			{"lock-only-failover", keyed(orders.LockOnly), []faults.Kind{faults.Failover}, "an update was lost"},
			{"unlock-before-commit", keyed(orders.UnlockBeforeCommit), []faults.Kind{}, "an update was lost"},
			{"no-idempotency-key", orders.Config{Guard: orders.Claim}, nil, "was charged 2 times"},
		} {
			t.Run(c.name, func(t *testing.T) {
				s := shop(database, c.version)
				if s.Faults = c.faults; *tell {
					s.Sweep(t, searched)
				} else {
					mustFind(t, s, c.finding)
				}
			})
		}
	})
}

// The late write must land between the next holder's read and write. A sweep seldom hits that, and a search aims at it.
func TestWrongTokenOnWrite(t *testing.T) {
	onEachEngine(t, func(t *testing.T, database driver.Connector) {
		s := shop(database, orders.Config{Guard: orders.TokenOnWrite, IdempotencyKeys: true})
		if s.Rounds, s.Faults = 1, []faults.Kind{faults.Pause}; *tell {
			s.Explore(t, 1)
			return
		}
		// After the three customers' requests comes the first holder's write. It wakes while the next waits for the gateway.
		mustFind(t, s, "an update was lost", faults.Fault{Kind: faults.Pause, Moment: faults.WriteSent, Nth: 4, Length: 32 * time.Second})
	})
}

// mustFind draws each seed's faults, unless it is given a plan.
func mustFind(t *testing.T, s sim.Scenario, finding string, plan ...faults.Fault) {
	t.Helper()
	for seed := range uint64(searched) {
		for _, violation := range play(t, s, seed+1, plan...).Verdicts.Of(model.Data).Violations {
			if strings.Contains(violation.Text, finding) {
				t.Logf("seed %d: %s", seed+1, violation.Text)
				return
			}
		}
	}
	t.Errorf("none of %d seeds shows %q", searched, finding)
}

func play(t *testing.T, s sim.Scenario, seed uint64, plan ...faults.Fault) sim.Result {
	t.Helper()
	result, err := s.Play(t, sim.Trial{Seed: seed, Faults: plan})
	if err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	return result
}

func TestClaim(t *testing.T) {
	onEachEngine(t, func(t *testing.T, database driver.Connector) {
		shop(database, orders.Config{Guard: orders.Claim, IdempotencyKeys: true}).Sweep(t, *seeds)
	})
}

func TestConditionalUpdate(t *testing.T) {
	onEachEngine(t, func(t *testing.T, database driver.Connector) {
		shop(database, orders.Config{Guard: orders.ConditionalUpdate, IdempotencyKeys: true}).Sweep(t, *seeds)
	})
}

func TestForUpdate(t *testing.T) {
	database := scratch.Postgres(t, scratch.StartPostgres(t))
	shop(database, orders.Config{Guard: orders.ForUpdate, IdempotencyKeys: true}).Sweep(t, *seeds)
}
