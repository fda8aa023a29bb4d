package lockimpl_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/lockimpl"
)

// exampleRedis stands in for redis.NewClient, NewFailoverClient or NewClusterClient.
func exampleRedis() (rdb *redis.Client, stop func()) {
	server, err := miniredis.Run()
	if err != nil {
		log.Fatal(err)
	}
	rdb = redis.NewClient(&redis.Options{Addr: server.Addr()})
	return rdb, func() {
		rdb.Close()
		server.Close()
	}
}

func Example() {
	rdb, stop := exampleRedis()
	defer stop()
	locks := lockimpl.New(rdb)
	defer locks.Close()

	ctx := context.Background()
	order := locks.Mutex("order:42")
	hold, err := order.Lock(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer hold.Unlock(ctx) //nolint:errcheck // Do reports it for you

	_, err = order.TryLockFor(ctx, 10*time.Millisecond)
	fmt.Println(err, errors.Is(err, lockimpl.ErrBusy))
	// Output: lock "order:42": lockimpl: lock is busy true
}

func ExampleMutex_Do() {
	rdb, stop := exampleRedis()
	defer stop()
	locks := lockimpl.New(rdb)
	defer locks.Close()

	stock := locks.FairMutex("stock:apples")
	err := stock.Do(context.Background(), func(ctx context.Context, outer int64) error {
		// ctx carries the hold, so this re-enters.
		return stock.Do(ctx, func(ctx context.Context, inner int64) error {
			count, err := stock.HoldCount(ctx)
			fmt.Println("holds:", count, "same token:", inner == outer)
			return err
		})
	})
	fmt.Println(err)
	// Output:
	// holds: 2 same token: true
	// <nil>
}

func ExampleWithoutOwnership() {
	rdb, stop := exampleRedis()
	defer stop()
	locks := lockimpl.New(rdb)
	defer locks.Close()

	order := locks.Mutex("order:42")
	err := order.Do(context.Background(), func(ctx context.Context, _ int64) error {
		_, err := order.TryLock(lockimpl.WithoutOwnership(ctx))
		return err
	})
	fmt.Println(errors.Is(err, lockimpl.ErrBusy))
	// Output: true
}

func ExampleWithFixedLease() {
	rdb, stop := exampleRedis()
	defer stop()
	locks := lockimpl.New(rdb)
	defer locks.Close()

	hold, err := locks.Mutex("report", lockimpl.WithFixedLease(time.Second)).Lock(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	<-hold.Context().Done()
	fmt.Println(context.Cause(hold.Context()))
	// Output: lockimpl: hold was lost: its lease ran out
}

func ExampleWithHooks() {
	rdb, stop := exampleRedis()
	defer stop()
	locks := lockimpl.New(rdb, lockimpl.WithHooks(lockimpl.Hooks{
		OnAcquire: func(e lockimpl.Event) { fmt.Println("acquire", e.Name, e.Err) },
		OnLost:    func(e lockimpl.Event) { fmt.Println("lost", e.Name) },
	}))
	defer locks.Close()

	job := locks.Mutex("job")
	err := job.Do(context.Background(), func(ctx context.Context, _ int64) error {
		_, err := job.ForceUnlock(ctx)
		return err
	})
	fmt.Println(errors.Is(err, lockimpl.ErrLost))
	// Output:
	// acquire job <nil>
	// lost job
	// true
}

func ExampleEndsWithContext() {
	rdb, stop := exampleRedis()
	defer stop()
	locks := lockimpl.New(rdb)
	defer locks.Close()

	order, err := locks.Mutex("order:42", lockimpl.WithFixedLease(time.Second)).Lock(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	stock, err := locks.Mutex("stock:apples", lockimpl.EndsWithContext()).Lock(order.Context())
	if err != nil {
		log.Fatal(err)
	}
	<-stock.Context().Done()
	fmt.Println(errors.Is(context.Cause(stock.Context()), lockimpl.ErrLost))
	// Output: true
}
