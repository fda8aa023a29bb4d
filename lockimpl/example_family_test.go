package lockimpl_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/locksim/locksim/lockimpl"
)

func ExampleRWMutex() {
	rdb, stop := exampleRedis()
	defer stop()
	locks := lockimpl.New(rdb)
	defer locks.Close()

	ctx, settings := context.Background(), locks.RWMutex("settings")
	write, err := settings.Lock(ctx)
	if err != nil {
		log.Fatal(err)
	}
	// Downgrade: take a read hold under the write hold, and let go of that.
	read, err := settings.RLock(write.Context())
	if err = errors.Join(err, write.Unlock(ctx)); err != nil {
		log.Fatal(err)
	}
	defer read.Unlock(ctx) //nolint:errcheck

	fmt.Println("another reader:", settings.RDo(ctx, func(context.Context, int64) error { return nil }))
	_, err = settings.TryLock(ctx)
	fmt.Println("a writer is kept out:", errors.Is(err, lockimpl.ErrBusy))
	_, err = settings.Lock(read.Context())
	fmt.Println("an upgrade is refused:", errors.Is(err, lockimpl.ErrUpgrade))
	// Output:
	// another reader: <nil>
	// a writer is kept out: true
	// an upgrade is refused: true
}

func ExampleSemaphore() {
	rdb, stop := exampleRedis()
	defer stop()
	locks := lockimpl.New(rdb)
	defer locks.Close()

	exports := locks.Semaphore("exports", 3)
	err := exports.Do(context.Background(), 2, func(ctx context.Context, _ int64) error {
		_, err := exports.TryAcquire(ctx, 2)
		fmt.Println(err)
		_, err = locks.Semaphore("exports", 5).TryAcquire(ctx, 1)
		fmt.Println(err)
		return nil
	})
	fmt.Println(err)
	// Output:
	// lock "exports": lockimpl: lock is busy
	// lock "exports": lockimpl: the semaphore is in use with another size: 3
	// <nil>
}

func ExampleMultiMutex() {
	rdb, stop := exampleRedis()
	defer stop()
	locks := lockimpl.New(rdb)
	defer locks.Close()

	from, to := "account:7", "account:3"
	err := locks.MultiMutex([]string{from, to}).Do(context.Background(), func(_ context.Context, tokens map[string]int64) error {
		fmt.Println("a token for each:", tokens[from] > 0, tokens[to] > 0)
		return nil
	})
	fmt.Println(err)
	// Output:
	// a token for each: true true
	// <nil>
}

func ExampleElection() {
	rdb, stop := exampleRedis()
	defer stop()
	locks := lockimpl.New(rdb)
	defer locks.Close()

	ctx, scheduler := context.Background(), locks.Election("scheduler")
	term, err := scheduler.Campaign(ctx, "web-1:8080")
	if err != nil {
		log.Fatal(err)
	}
	for leader, err := range scheduler.Watch(ctx) {
		fmt.Printf("%q %v\n", leader.Value, err)
		if leader == (lockimpl.Leader{}) {
			break
		}
		if err := term.Unlock(ctx); err != nil { // resign
			log.Fatal(err)
		}
	}
	// Output:
	// "web-1:8080" <nil>
	// "" <nil>
}

func ExampleClient_OncePer() {
	rdb, stop := exampleRedis()
	defer stop()
	locks := lockimpl.New(rdb)
	defer locks.Close()

	for range 2 {
		fmt.Println(locks.OncePer(context.Background(), "tax report", 365*24*time.Hour, func(context.Context, time.Time, int64) error {
			fmt.Println("sending the report")
			return nil
		}))
	}
	// Output:
	// sending the report
	// true <nil>
	// false <nil>
}

func ExampleClient_Every() {
	rdb, stop := exampleRedis()
	defer stop()
	locks := lockimpl.New(rdb)
	defer locks.Close()

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	err := locks.Every(ctx, "sweep", 24*time.Hour, func(_ context.Context, tick time.Time, _ int64) {
		fmt.Println("the tick began at", tick.UTC().Format(time.TimeOnly))
		cancel()
	})
	fmt.Println(errors.Is(err, context.Canceled))
	// Output:
	// the tick began at 00:00:00
	// true
}
