package sim

import (
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
)

// Trial picks one run of a scenario.
type Trial struct {
	Seed uint64
	// Faults is the plan. Nil means the plan that the seed draws; an empty plan means no faults.
	Faults faults.Plan
	// Switches are where goroutines lose their turn. Nil means those that the seed draws, and an empty list none.
	// The stock runtime takes no notice of them.
	Switches []Switch
	// Trace adds every message to the history. It changes neither the run nor its digest.
	Trace bool
}

// Result is what one run did, and the judgement of it.
type Result struct {
	Seed     uint64
	Faults   faults.Plan // never nil
	Switches []Switch    // the trial's
	Digest   uint64      // covers every event of the run

	// Hold and Think are the scenario's, or what the seed chose.
	Hold, Think time.Duration

	History  model.History
	Verdicts model.Verdicts

	Simulated    time.Duration
	Acquisitions int                 // lock calls that returned a hold, re-entry aside
	Work         int                 // rounds that the workload completed
	FaultsFired  map[faults.Kind]int // faults that took effect
	Paths        map[string]int      // rare paths reached, such as "grant lost in failover"
	Tallies      map[string]int      // the workload's own counts, such as "apples sold"
	Cost         Cost
}
