package simtest

import (
	"database/sql/driver"
	"fmt"
	"net/http"

	"github.com/locksim/locksim/examples/service/orders"
	"github.com/locksim/locksim/sim"
)

const openOrders = "INSERT INTO orders (id) VALUES ('order-0'), ('order-1'), ('order-2'), ('order-3'), ('order-4')"

// shop runs three instances of the service. In each round two are asked to pay an order, and one to cancel it.
func shop(database driver.Connector, version orders.Config) sim.Scenario {
	return sim.Scenario{Rounds: 3, Workload: sim.Workload{Start: func(run *sim.Run) {
		db, payments := run.SQL("db", database, orders.Schema, openOrders), newGateway()
		gatewayURL := run.HTTPServer("gateway", payments)
		run.Serve(func(p *sim.Process) sim.Handler {
			config := version
			config.DB, config.Redis, config.HTTP, config.GatewayURL = p.DB(db), p.Redis(), p.HTTPClient(), gatewayURL
			url, customer := p.HTTPServer(orders.New(config)), p.HTTPClient()
			action := []string{"pay", "cancel"}[(p.Index()-1)%2]
			return func(t *sim.Thread) error {
				response, err := customer.Post(fmt.Sprintf("%s/orders/order-%d/%s", url, t.Round(), action), "", nil)
				if err != nil {
					return err
				}
				defer response.Body.Close()
				if response.StatusCode >= http.StatusInternalServerError {
					return fmt.Errorf("the service answers %s", response.Status)
				}
				return nil
			}
		})
		run.Invariant(func() error { return closedOnce(db.Direct()) })
		run.Invariant(payments.chargedOnce)
	}}}
}
