package checkout

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"

	"github.com/locksim/locksim/faults"
	_ "github.com/locksim/locksim/reports/testreport" // a failure also writes an HTML report
	"github.com/locksim/locksim/sim"
)

// fakes is the database and the gateway of one run, on the far side of the simulated network.
type fakes struct {
	db, gateway *sim.Service
	paid, keys  map[string]bool
	charges     map[string]int
}

func (f *fakes) IsPaid(ctx context.Context, order string) (bool, error) {
	var paid bool
	if err := f.db.Call(ctx, "read "+order, func() { paid = f.paid[order] }); err != nil {
		return false, err
	}
	return paid, nil
}

func (f *fakes) MarkPaid(ctx context.Context, order string) error {
	return f.db.Call(ctx, "mark "+order+" paid", func() { f.paid[order] = true })
}

func (f *fakes) Charge(ctx context.Context, order, key string) error {
	return f.gateway.Call(ctx, "charge "+order, func() {
		if !f.keys[key] {
			f.keys[key] = true
			f.charges[order]++
		}
	})
}

func (f *fakes) chargedOnce() error {
	for _, order := range slices.Sorted(maps.Keys(f.charges)) {
		if f.charges[order] > 1 {
			return fmt.Errorf("%s was charged %d times", order, f.charges[order])
		}
	}
	return nil
}

// Lease is redsync's default expiry.
var shop = sim.Scenario{Lease: 8 * time.Second, Workload: sim.Workload{Start: func(run *sim.Run) {
	f := &fakes{run.Service("database"), run.Service("gateway"), map[string]bool{}, map[string]bool{}, map[string]int{}}
	run.Invariant(f.chargedOnce)
	run.Serve(func(p *sim.Process) sim.Handler {
		checkout := Checkout{Locks: redsync.New(goredis.NewPool(p.Redis())), Orders: f, Gateway: f}
		return func(t *sim.Thread) error { return checkout.Pay(t.Context(), fmt.Sprint("order-", t.Round())) }
	})
}}}

func TestNoDoubleCharge(t *testing.T) { shop.Sweep(t, 200) }

func TestCrashJustAfterTheCharge(t *testing.T) {
	// The second call that a service answers is the first charge.
	shop.Script(t, faults.Fault{Kind: faults.Crash, Moment: faults.Read, Nth: 2, Length: time.Second})
}
