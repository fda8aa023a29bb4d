package model

import (
	"fmt"
	"slices"
	"time"
)

// run is a job's run, and when its client stored the marker for it.
type run struct {
	*Event
	claimed time.Duration
}

// checkOnce checks that no job ran twice for one tick.
func (x *index) checkOnce(f *findings) {
	type job struct {
		name string
		tick int64
	}
	earlier, spent := map[job]run{}, map[job][]*Event{}
	for _, again := range x.claimedRuns() {
		j := job{again.Name, again.Value}
		first, ranBefore := earlier[j]
		if !ranBefore {
			earlier[j] = again
			continue
		}
		// Each loss since the earlier of the two claims explains one more run, if the marker would have lasted until the later.
		i := slices.IndexFunc(x.markersLost, func(e *Event) bool {
			return e.Name == j.name && min(first.claimed, again.claimed) <= e.At && e.At <= again.At && e.Cause != causeForced &&
				(e.Until == 0 || max(e.At, first.claimed, again.claimed) <= e.Until) &&
				(!x.FullAcks || e.Cause != causeFailover) && !slices.Contains(spent[j], e)
		})
		cause, why := "", "No server lost a marker that it had a right to lose in between."
		if i >= 0 {
			lost := x.markersLost[i]
			spent[j] = append(spent[j], lost)
			cause, why = lost.Cause, fmt.Sprintf("At %s a fault (%s) left the servers without the marker.", clock(lost.At), plain(lost.Cause))
		}
		f.addAs(Violation{At: again.At, Name: j.name}, cause, func() string {
			return fmt.Sprintf("The job with the marker %q ran twice for tick %d: on %s at %s, and on %s at %s. %s",
				j.name, j.tick, plain(first.Client), clock(first.At), plain(again.Client), clock(again.At), why)
		})
	}
}

// claimedRuns pairs each run with its client's latest claim, unless an earlier run has had that.
func (x *index) claimedRuns() (runs []run) {
	type claimant struct{ name, client string }
	claims := map[claimant]time.Duration{}
	for i := 0; x.hasRuns && i < len(x.events); i++ {
		e := &x.events[i]
		switch who := (claimant{e.Name, e.Client}); {
		case (e.Kind == Stored || e.Kind == Renewed) && e.Cause == "":
			claims[who] = e.At
		case e.Kind == Ran:
			claimed, known := claims[who]
			if delete(claims, who); !known {
				claimed = e.At
			}
			runs = append(runs, run{e, claimed})
		}
	}
	return runs
}
