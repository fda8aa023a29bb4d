package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
)

// variation changes how a run is made: for a search, or to tell a starved handler from one that fails rightly.
type variation struct {
	Disturbed  bool          // its workload acts as if faults were planned, though none is
	Survey     bool          // its steps are listed, which changes nothing in it
	AlwaysHeal bool          // there are calm rounds even without faults
	LongerCalm time.Duration // added to the wait before them
}

// addStarvation records that a handler with its own lock was never served again after the faults, if they are to blame.
func (s Scenario) addStarvation(call testCall, result *Result) {
	// Each crash makes its threads do a round again, which may use up what there is to sell.
	twin := s
	twin.Rounds += result.FaultsFired[faults.Crash]
	served, err := twin.record(call, Trial{Seed: result.Seed, Faults: faults.Plan{}}, variation{AlwaysHeal: true})
	if err != nil || served.CalmWork == 0 || served.Work <= result.Work {
		return
	}
	// Its lock may expire after all, only later than the scenario's Lease says.
	later, err := s.record(call, Trial{Seed: result.Seed, Faults: result.Faults, Switches: result.Switches}, variation{LongerCalm: maxLease})
	if err != nil || later.CalmWork > 0 {
		return
	}
	h := &result.History
	h.Events = slices.Insert(h.Events, len(h.Events)-1, model.Event{At: result.Simulated, Kind: model.Starved, Text: fmt.Sprintf(
		"Once the faults were over, the handler failed in every round, and still did %v later. Without them, the same seed gets %d of those rounds done. "+
			"Look for a lock or permit that does not expire when its holder is gone, or for state that a fault wiped and nobody restores.", maxLease, served.CalmWork)})
}
