// Package orders is an order service, written as for production. An open order is either paid or cancelled, once.
package orders

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/lockimpl"
)

// Schema makes the tables. It suits SQLite and PostgreSQL.
const Schema = `
CREATE TABLE orders (id TEXT PRIMARY KEY, status TEXT NOT NULL DEFAULT 'open', previous TEXT, fence BIGINT NOT NULL DEFAULT 0);
CREATE TABLE outbox (message TEXT NOT NULL)`

// Config is what the service is given.
type Config struct {
	DB         *sql.DB
	Redis      redis.UniversalClient
	HTTP       *http.Client
	GatewayURL string
	Guard      Guard
	// IdempotencyKeys lets the gateway tell a repeated charge from a new one.
	IdempotencyKeys bool
}

type service struct {
	Config
	locks *lockimpl.Client
}

var errClosed = errors.New("the order is no longer open")

const requestTimeout = 2 * time.Minute

// New serves POST /orders/{id}/pay and POST /orders/{id}/cancel.
func New(config Config) http.Handler {
	s := &service{config, lockimpl.New(config.Redis)}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders/{id}/pay", s.handle("paid"))
	mux.HandleFunc("POST /orders/{id}/cancel", s.handle("cancelled"))
	return mux
}

func (s *service) handle(status string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		switch err := s.Guard(ctx, change{s, r.PathValue("id"), status}); {
		case errors.Is(err, errClosed):
			http.Error(w, err.Error(), http.StatusConflict)
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	}
}

// charge takes the customer's money. Refunding an order that is cancelled all the same is left to another job.
func (s *service) charge(ctx context.Context, id string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.GatewayURL+"/charges/"+id, nil)
	if err != nil {
		return err
	}
	if s.IdempotencyKeys {
		request.Header.Set("Idempotency-Key", "pay-"+id)
	}
	response, err := s.HTTP.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the gateway answers %s", response.Status)
	}
	return nil
}
