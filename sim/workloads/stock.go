package workloads

import (
	"fmt"

	"github.com/locksim/locksim/sim"
)

const (
	apples        = 100
	applesPerSale = 2
	stockKey      = "stock:apples"
)

// Stock sells 100 apples, 2 at a time, to buyers who all arrive at once.
// Exactly 50 sales is right, and each must come off the stock.
func Stock() sim.Workload {
	return sim.Workload{
		Name: "stock", About: "100 apples, and a crowd of buyers of 2 who all arrive at once",
		Clients: 2, Threads: 50, Rounds: 1, Start: startStock,
	}
}

func startStock(run *sim.Run) {
	db := run.Database(sim.Table{Initial: apples, Describe: func(left int64) string { return fmt.Sprintf("%d left", left) }})
	run.Serve(func(*sim.Process) sim.Handler {
		return func(t *sim.Thread) error {
			return guard(t, run.Scenario(), stockKey, func(h *sim.Held) error {
				left, err := db.Read(h, stockKey)
				if err != nil || left < applesPerSale {
					return err
				}
				if err := t.Work(h.Context()); err != nil {
					return err
				}
				return db.Write(h, stockKey, left-applesPerSale)
			})
		}
	})
	run.Invariant(func() error {
		sold, left, uncounted := 0, int64(apples), false
		for _, w := range db.Log() {
			sold, left, uncounted = sold+applesPerSale, w.Value, uncounted || w.Value >= left
		}
		run.Tally("apples sold", sold)
		switch {
		case sold > apples:
			return sim.Breach{Key: stockKey, Problem: fmt.Sprintf("oversold: %d apples were sold out of %d", sold, apples)}
		case uncounted:
			return sim.Breach{Key: stockKey, Problem: fmt.Sprintf("%d of %d apples were sold, yet the stock shows %d", sold, apples, left)}
		}
		return nil
	})
}
