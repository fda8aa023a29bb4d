package workloads

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/locksim/locksim/lockimpl"
	"github.com/locksim/locksim/sim"
)

// Leader is Counter under one name, which each process also watches as a lockimpl Election.
// A watcher must know the leader within a moment in calm time, whatever faults it has been through.
func Leader() sim.Workload {
	return sim.Workload{
		Name: "leader", About: "lead and count, while every process watches who leads; for -lock lockimpl-election",
		Clients: 3, Threads: 1, Rounds: 4, TestsLock: true, ForLock: "lockimpl-election", Start: startLeader,
	}
}

const electionName = "leader"

func startLeader(run *sim.Run) {
	db := run.Database(sim.Table{})
	run.Serve(func(p *sim.Process) sim.Handler {
		election, seen := openLockimpl(p).Election(electionName), new(atomic.Pointer[lockimpl.Leader])
		ctx, stop := context.WithCancel(context.Background())
		p.OnExit(stop)
		go func() {
			for leader, err := range election.Watch(ctx) {
				if err != nil {
					leader.Value = err.Error()
				}
				seen.Store(&leader)
			}
		}()
		return func(t *sim.Thread) error {
			return guard(t, run.Scenario(), electionName, func(h *sim.Held) error {
				if t.Calm() && t.Sleep(h.Context(), 50*time.Millisecond) == nil {
					if leader := seen.Load(); leader == nil || leader.Value != fmt.Sprint("client ", p.Index()) {
						t.Wrong(fmt.Sprintf("Client %d has led for 50 ms in calm time, but its watcher last saw %+v.", p.Index(), leader))
					}
				}
				return increment(t, db, electionName)(h)
			})
		}
	})
	run.Invariant(func() error { return lostUpdates(run, db) })
}
