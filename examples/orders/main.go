// Orders races two services: one marks an order paid while the other cancels it for a time-out.
// Each first checks that the order is unpaid, so without a lock both can succeed.
//
//	go run ./examples/orders
//	go run ./examples/orders -lock=false
package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/locksim/locksim/examples/internal/demo"
)

const (
	orders = 20

	unpaid    = 1
	paid      = 2
	cancelled = 5
)

func main() {
	demo.Main(demo.Example{Processes: 2, SetUp: placeOrders, Work: runService, Report: report})
}

func placeOrders(ctx context.Context, env *demo.Env) error {
	for i := range orders {
		if err := env.Redis.HSet(ctx, env.Key("status"), i, unpaid).Err(); err != nil {
			return err
		}
	}
	return nil
}

func runService(ctx context.Context, env *demo.Env, process int) error {
	status := []int{paid, cancelled}[process]
	for i := range orders {
		order := strconv.Itoa(i)
		if err := env.Meet(ctx, order); err != nil {
			return err
		}
		var err error
		if env.Locks == nil {
			err = settle(ctx, env, order, status)
		} else {
			err = env.Locks.Mutex(env.Key("order:"+order)).Do(ctx, func(ctx context.Context, _ int64) error {
				return settle(ctx, env, order, status)
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// settle gives an unpaid order its final status.
func settle(ctx context.Context, env *demo.Env, order string, status int) error {
	current, err := env.Redis.HGet(ctx, env.Key("status"), order).Int()
	if err != nil || current != unpaid {
		return err
	}
	time.Sleep(20 * time.Millisecond) // charge the card, or return the goods to stock
	if err := context.Cause(ctx); err != nil {
		return err // the hold may have ended meanwhile
	}
	write := env.Redis.TxPipeline()
	write.HSet(ctx, env.Key("status"), order, status)
	write.SAdd(ctx, became(env, status), order)
	_, err = write.Exec(ctx)
	return err
}

// became names the set of the orders that ever had that status.
func became(env *demo.Env, status int) string { return env.Key(fmt.Sprint("became:", status)) }

func report(ctx context.Context, env *demo.Env) error {
	read := env.Redis.Pipeline()
	settled := read.SUnion(ctx, became(env, paid), became(env, cancelled))
	both := read.SInter(ctx, became(env, paid), became(env, cancelled))
	if _, err := read.Exec(ctx); err != nil {
		return err
	}
	fmt.Printf("%d orders settled, %d both paid and cancelled\n", len(settled.Val()), len(both.Val()))
	return nil
}
