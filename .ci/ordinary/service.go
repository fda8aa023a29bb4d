// Package ordinary is service code as people write it, with no thought of a simulator.
// None of it gets a verdict on the stock runtime. Run its tests with: go tool simrun go test
package ordinary

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/locksim/locksim/lockimpl"
)

// Service is one instance of a shop.
type Service struct {
	Redis redis.UniversalClient
	Locks *lockimpl.Client
	DB    *sql.DB

	mu      sync.Mutex
	lastID  int64
	pricesM sync.RWMutex
	prices  map[string]string
	warmUp  sync.Once
}

// NextID returns a rising number.
func (s *Service) NextID(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	id, err := s.Redis.Incr(ctx, "ids").Result()
	s.lastID = max(s.lastID, id)
	return err
}

// Quote reads the prices, and now and then reloads them.
func (s *Service) Quote(ctx context.Context) (err error) {
	s.warmUp.Do(func() { s.Redis.HSetNX(ctx, "prices", "apple", 3) })
	if rand.N(3) == 0 {
		s.pricesM.Lock()
		s.prices, err = s.Redis.HGetAll(ctx, "prices").Result()
		s.pricesM.Unlock()
	}
	s.pricesM.RLock()
	defer s.pricesM.RUnlock()
	return errors.Join(err, s.Redis.Set(ctx, "quote", s.prices["apple"], time.Minute).Err())
}

// Transfer moves money in a transaction that may take a second.
func (s *Service) Transfer(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	tx, err := s.DB.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit
	for _, change := range []int{-5, 5} {
		if _, err := tx.ExecContext(ctx, "UPDATE accounts SET balance = balance + ?", change); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// Reserve waits for its turn at a key, with random back-off.
func (s *Service) Reserve(ctx context.Context) error {
	id := uuid.NewString()
	_, err := backoff.Retry(ctx, func() (bool, error) {
		mine, err := s.Redis.SetNX(ctx, "reservation", id, time.Duration(50+rand.IntN(500))*time.Millisecond).Result()
		if err == nil && !mine {
			err = errors.New("taken")
		}
		return mine, err
	}, backoff.WithMaxElapsedTime(20*time.Second))
	return err
}

// Save stores a cart, and then counts each item.
func (s *Service) Save(ctx context.Context) error {
	cart := map[string]any{}
	for i := range 20 {
		cart[fmt.Sprint("item-", i)] = i
	}
	if err := s.Redis.HSet(ctx, "cart", cart).Err(); err != nil {
		return err
	}
	for item := range cart {
		if err := s.Redis.Incr(ctx, item).Err(); err != nil {
			return err
		}
	}
	return nil
}

// Restock counts four shelves at once, each under its own lock.
func (s *Service) Restock(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for shelf := range 4 {
		group.Go(func() error {
			return s.Locks.Mutex(fmt.Sprint("shelf:", shelf)).Do(ctx, func(ctx context.Context, _ int64) error {
				return s.Redis.Incr(ctx, fmt.Sprint("count:", shelf)).Err()
			})
		})
	}
	return group.Wait()
}
