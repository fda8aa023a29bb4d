package ordinary

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/lockimpl"
	"github.com/locksim/locksim/sim"
)

var seeds = flag.Int("seeds", 200, "seeds for each handler")

func TestMain(m *testing.M) {
	if !slices.Contains(faults.Kinds(), faults.Skew) {
		fmt.Println("these tests need the seeded runtime: go tool simrun go test")
		os.Exit(1)
	}
	m.Run()
}

var handlers = map[string]func(*Service, context.Context) error{
	"Mutex": (*Service).NextID, "RWMutexAndOnce": (*Service).Quote, "Transaction": (*Service).Transfer,
	"Randomness": (*Service).Reserve, "Maps": (*Service).Save, "Errgroup": (*Service).Restock,
}

// shop runs a handler. It checks that no transfer is half done, and tells done what each call returned.
func shop(handler func(*Service, context.Context) error, done func(error)) sim.Scenario {
	return sim.Scenario{Lease: 5 * time.Second, Clients: 2, Threads: 2, Rounds: 2, Workload: sim.Workload{Start: func(run *sim.Run) {
		b := &bank{service: run.Service("database")}
		run.Invariant(func() error {
			if b.total != 0 {
				return fmt.Errorf("the transfers add up to %d", b.total)
			}
			return nil
		})
		run.Serve(func(p *sim.Process) sim.Handler {
			s := &Service{Redis: p.Redis(), Locks: lockimpl.New(p.Redis(), lockimpl.WithLease(5*time.Second)), DB: sql.OpenDB(connector{b})}
			p.OnExit(func() { _, _ = s.Locks.Close(), s.DB.Close() })
			return func(t *sim.Thread) error {
				err := handler(s, t.Context())
				done(err)
				return err
			}
		})
	}}}
}

func TestEachHandlerEndsAndRepeats(t *testing.T) {
	for name, handler := range handlers {
		t.Run(name, func(t *testing.T) { shop(handler, func(error) {}).Sweep(t, *seeds) })
	}
}

func TestATransactionTimesOutInAPause(t *testing.T) {
	failures := make(chan error, 100)
	s := shop((*Service).Transfer, func(err error) {
		if err != nil {
			failures <- err
		}
	})
	s.Clients, s.Threads = 1, 1
	s.Script(t, faults.Fault{Kind: faults.Pause, Moment: faults.Read, Nth: 2, Length: 2 * time.Second})
	if len(failures) == 0 {
		t.Fatal("every transaction committed")
	}
	if err := <-failures; !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, sql.ErrTxDone) {
		t.Errorf("the transaction failed with %v", err)
	}
}
