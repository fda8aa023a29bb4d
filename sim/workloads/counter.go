package workloads

import (
	"errors"
	"fmt"

	"github.com/locksim/locksim/sim"
)

// Counter reads a number, works, and writes it back plus one. No update may be lost.
func Counter() sim.Workload {
	return sim.Workload{
		Name: "counter", About: "read a counter, work, and write it back plus one",
		Clients: 3, Threads: 1, Rounds: 5, Start: startCounter,
	}
}

func startCounter(run *sim.Run) {
	db := run.Database(sim.Table{})
	run.Serve(func(*sim.Process) sim.Handler {
		return func(t *sim.Thread) error {
			// Mostly one name, for contention; now and then another, so that a process holds several.
			name := "counter:1"
			if t.Round() > 0 && t.IntN(4) == 0 {
				name = "counter:2"
			}
			return guard(t, run.Scenario(), name, increment(t, db, name))
		}
	})
	run.Invariant(func() error { return lostUpdates(run, db) })
}

func increment(t *sim.Thread, db *sim.Store, key string) section {
	return func(h *sim.Held) error {
		count, err := db.Read(h, key)
		if err != nil {
			return err
		}
		if err := t.Work(h.Context()); err != nil {
			return err
		}
		return db.Write(h, key, count+1)
	}
}

func lostUpdates(run *sim.Run, db *sim.Store) error {
	var breaches []error
	last, log := map[string]int64{}, db.Log()
	for _, w := range log {
		if w.Value <= last[w.Key] {
			breaches = append(breaches, sim.Breach{Key: w.Key, Problem: fmt.Sprintf("an update of %s was lost: %d was written over %d", w.Key, w.Value, last[w.Key])})
		}
		last[w.Key] = w.Value
	}
	run.Tally("increments", len(log))
	return errors.Join(breaches...)
}
