package workloads

import (
	"errors"
	"fmt"

	"github.com/locksim/locksim/sim"
)

// The statuses of an order.
const (
	unpaid    = 1
	paid      = 2
	cancelled = 5
)

var orderTable = sim.Table{Initial: unpaid, Describe: func(status int64) string {
	return map[int64]string{unpaid: "unpaid", paid: "paid", cancelled: "cancelled"}[status]
}}

// Orders has half of the threads mark orders paid while the others cancel them for timeout.
// Each acts only on an order that it has read as unpaid, so no order may be both.
func Orders() sim.Workload {
	return sim.Workload{
		Name: "orders", About: "one service marks an order paid while another cancels it",
		Clients: 3, Threads: 1, Rounds: 5, Start: startOrders,
	}
}

func startOrders(run *sim.Run) {
	db := run.Database(orderTable)
	next := openOrders(db)
	run.Serve(func(p *sim.Process) sim.Handler {
		return func(t *sim.Thread) error {
			order, status := next(), int64(cancelled)
			if (p.Index()+t.Index())%2 == 0 {
				status = paid
			}
			return guard(t, run.Scenario(), order, func(h *sim.Held) error {
				if current, err := db.Read(h, order); err != nil || current != unpaid {
					return err
				}
				if err := t.Work(h.Context()); err != nil {
					return err
				}
				return db.Write(h, order, status)
			})
		}
	})
	run.Invariant(func() error {
		var breaches []error
		status := map[string]int64{}
		for _, w := range db.Log() {
			switch {
			case status[w.Key] == paid && w.Value == cancelled:
				breaches = append(breaches, sim.Breach{Key: w.Key, Problem: w.Key + " was paid, and then cancelled"})
			case status[w.Key] == cancelled && w.Value == paid:
				breaches = append(breaches, sim.Breach{Key: w.Key, Problem: w.Key + " was cancelled, and then marked paid"})
			}
			status[w.Key] = w.Value
		}
		run.Tally("orders settled", len(status))
		return errors.Join(breaches...)
	})
}

// openOrders returns a function that names the oldest unpaid order, so that everyone goes for the same one.
func openOrders(db *sim.Store) func() string {
	number := 1
	return func() string {
		for ; ; number++ {
			if order := fmt.Sprintf("order:%d", number); db.Peek(order) == unpaid {
				return order
			}
		}
	}
}
