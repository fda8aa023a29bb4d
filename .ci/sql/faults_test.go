package sqltest

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/locksim/locksim/faults"
)

func within(limit time.Duration, s script) script {
	return func(ctx context.Context, db *sql.DB) error {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return s(ctx, db)
	}
}

func TestFaults(t *testing.T) {
	transfer := steps("BEGIN", add(1, 1), "COMMIT")
	atCommit := func(f faults.Fault) faults.Plan {
		f.Moment, f.Nth = faults.WriteSent, 2
		return faults.Plan{f}
	}
	onEachEngine(t, func(t *testing.T, database driver.Connector) {
		for _, c := range []struct {
			name     string
			plan     faults.Plan
			script   script
			err      error
			balances string
			told     string
		}{
			{"lost commit", atCommit(faults.Fault{Kind: faults.Drop, Mode: faults.Request}), transfer, syscall.ECONNRESET, "2 0", "rolls back"},
			{"lost reply", atCommit(faults.Fault{Kind: faults.Drop, Mode: faults.Reply}), transfer, syscall.ECONNRESET, "12 0", `reply arrives \(COMMIT\)`},
			{
				"late commit", atCommit(faults.Fault{Kind: faults.Delay, Mode: faults.Request, Length: 5 * time.Second}),
				within(time.Second/2, transfer), context.DeadlineExceeded, "12 0", `5\.0s db runs client-1's COMMIT`,
			},
			{
				"time-out in a transaction", nil, within(2*time.Second, steps("BEGIN", add(1, 1), "9s", "COMMIT")),
				sql.ErrTxDone, "2 0", `2\.0s db loses client-1's connection`,
			},
			{
				"crash", faults.Plan{{Kind: faults.Crash, Client: 1, At: 3 * time.Second, Length: time.Minute}},
				steps("BEGIN", add(1, 1), "9s", "COMMIT"), nil, "2 0", `3\.0s db loses client-1's connection, and rolls back.*3\.0s db runs client-2`,
			},
			{
				"crash in a pause",
				append(atCommit(faults.Fault{Kind: faults.Pause, Length: 9 * time.Second}), faults.Fault{Kind: faults.Crash, Client: 1, At: 3 * time.Second, Length: time.Minute}),
				transfer, nil, "2 0", `3\.0s db loses client-1's connection`,
			},
		} {
			t.Run(c.name, func(t *testing.T) {
				o := play(t, database, c.plan, c.script, steps("1s", add(1, 2)))
				if o.expect(t, c.balances, c.told); c.err != nil && !errors.Is(o.errs[1], c.err) {
					t.Errorf("the client got %v, not %v", o.errs[1], c.err)
				}
			})
		}
	})
}

func TestWaiterThatGivesUpChangesNothing(t *testing.T) {
	onEachEngine(t, func(t *testing.T, database driver.Connector) {
		impatient := within(3*time.Second, steps("1s", add(1, 2)))
		play(t, database, nil, steps("BEGIN", add(1, 1), "9s", "COMMIT"), impatient, impatient, steps("2s", add(1, 4))).expect(t, "14 0")
	})
}
