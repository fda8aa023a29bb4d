// Package checkout is a handler that calls redsync itself, and knows nothing of the simulator.
// Its test runs it, unchanged, under faults.
package checkout

import (
	"context"
	"time"

	"github.com/go-redsync/redsync/v4"
)

// Orders is the order database.
type Orders interface {
	IsPaid(ctx context.Context, order string) (bool, error)
	MarkPaid(ctx context.Context, order string) error
}

// Gateway takes payments. It makes one charge at most for each idempotency key.
type Gateway interface {
	Charge(ctx context.Context, order, idempotencyKey string) error
}

// Checkout pays for orders.
type Checkout struct {
	Locks   *redsync.Redsync
	Orders  Orders
	Gateway Gateway
}

// Pay charges an order, unless it is paid already.
func (c Checkout) Pay(ctx context.Context, order string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	mutex := c.Locks.NewMutex(order)
	if err := mutex.LockContext(ctx); err != nil {
		return err
	}
	defer mutex.UnlockContext(context.WithoutCancel(ctx)) //nolint:errcheck // the lock expires anyway

	if paid, err := c.Orders.IsPaid(ctx, order); err != nil || paid {
		return err
	}
	// No lock makes this safe: the process can die right after the charge. The key does.
	if err := c.Gateway.Charge(ctx, order, "pay:"+order); err != nil {
		return err
	}
	return c.Orders.MarkPaid(ctx, order)
}
