package simtest

import (
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"sync"
	"time"
)

// closedOnce finds an order that was closed twice.
func closedOnce(db *sql.DB) error {
	var id, lost, kept string
	err := db.QueryRow("SELECT id, previous, status FROM orders WHERE previous <> 'open' ORDER BY id").Scan(&id, &lost, &kept)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	return fmt.Errorf("an update was lost: %s was %s, and then %s", id, lost, kept)
}

// gateway is a fake of a slow payment provider, which honours idempotency keys.
type gateway struct {
	mu      sync.Mutex
	keys    map[string]bool
	charges map[string]int
}

func newGateway() *gateway { return &gateway{keys: map[string]bool{}, charges: map[string]int{}} }

func (g *gateway) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	defer time.Sleep(5 * time.Second)
	g.mu.Lock()
	defer g.mu.Unlock()
	if key := r.Header.Get("Idempotency-Key"); key == "" || !g.keys[key] {
		g.keys[key] = true
		g.charges[path.Base(r.URL.Path)]++
	}
}

func (g *gateway) chargedOnce() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(g.charges)) {
		if g.charges[id] > 1 {
			return fmt.Errorf("%s was charged %d times", id, g.charges[id])
		}
	}
	return nil
}
