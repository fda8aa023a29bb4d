// Stock sells 100 apples to 400 buyers in four processes. Each buyer reads the stock
// and writes it back less one, so without a lock the same apple is sold many times.
//
//	go run ./examples/stock
//	go run ./examples/stock -lock=false
package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/locksim/locksim/examples/internal/demo"
)

const (
	apples           = 100
	buyersPerProcess = 100
)

func main() {
	demo.Main(demo.Example{Processes: 4, SetUp: fillShelf, Work: runShop, Report: report})
}

func fillShelf(ctx context.Context, env *demo.Env) error {
	return env.Redis.HSet(ctx, env.Key("apples"), "left", apples, "sold", 0).Err()
}

func runShop(ctx context.Context, env *demo.Env, _ int) error {
	if err := env.Meet(ctx, "opening"); err != nil {
		return err
	}
	var buyers sync.WaitGroup
	errs := make([]error, buyersPerProcess)
	for i := range buyersPerProcess {
		buyers.Go(func() {
			if env.Locks == nil {
				errs[i] = buy(ctx, env)
				return
			}
			errs[i] = env.Locks.FairMutex(env.Key("shelf")).Do(ctx, func(ctx context.Context, _ int64) error {
				return buy(ctx, env)
			})
		})
	}
	buyers.Wait()
	return errors.Join(errs...)
}

func buy(ctx context.Context, env *demo.Env) error {
	left, err := env.Redis.HGet(ctx, env.Key("apples"), "left").Int()
	if err != nil || left == 0 {
		return err
	}
	time.Sleep(2 * time.Millisecond) // take the payment
	if err := context.Cause(ctx); err != nil {
		return err // the hold may have ended meanwhile
	}
	write := env.Redis.TxPipeline()
	write.HSet(ctx, env.Key("apples"), "left", left-1)
	write.HIncrBy(ctx, env.Key("apples"), "sold", 1)
	_, err = write.Exec(ctx)
	return err
}

func report(ctx context.Context, env *demo.Env) error {
	shelf, err := env.Redis.HGetAll(ctx, env.Key("apples")).Result()
	if err != nil {
		return err
	}
	fmt.Printf("%s of %d apples sold, %s left\n", shelf["sold"], apples, shelf["left"])
	return nil
}
