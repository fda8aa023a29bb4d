package workloads

import (
	"errors"

	"github.com/locksim/locksim/sim"
)

// Payment charges each order through a gateway that knows nothing of tokens, so no
// fencing mode protects it. No order may be charged twice. Its remedy is Scenario.Idempotent.
func Payment() sim.Workload {
	return sim.Workload{
		Name: "payment", About: "charge an order through a gateway that knows nothing of tokens",
		Clients: 3, Threads: 1, Rounds: 5, Start: startPayment,
	}
}

func startPayment(run *sim.Run) {
	db := run.Database(orderTable)
	gateway := run.Gateway(sim.Table{Describe: func(charged int64) string { return [...]string{"not charged", "charged"}[charged] }})
	next := openOrders(db)
	run.Serve(func(*sim.Process) sim.Handler {
		return func(t *sim.Thread) error {
			order := next()
			return guard(t, run.Scenario(), order, func(h *sim.Held) error {
				if status, err := db.Read(h, order); err != nil || status != unpaid {
					return err
				}
				if err := charge(t, h, gateway, "charge for "+order); err != nil {
					return err
				}
				return db.Write(h, order, paid)
			})
		}
	})
	run.Invariant(func() error {
		var breaches []error
		charges := map[string]int{}
		for _, w := range gateway.Log() {
			if charges[w.Key]++; charges[w.Key] == 2 {
				breaches = append(breaches, sim.Breach{Key: w.Key, Problem: "the " + w.Key + " was made twice"})
			}
		}
		run.Tally("orders charged", len(charges))
		return errors.Join(breaches...)
	})
}

// charge asks the gateway first, because an earlier holder may have charged and then died.
func charge(t *sim.Thread, h *sim.Held, gateway *sim.Store, key string) error {
	if charged, err := gateway.Read(h, key); err != nil || charged > 0 {
		return err
	}
	if err := t.Work(h.Context()); err != nil {
		return err
	}
	return gateway.Write(h, key, 1)
}
