package model

import (
	"fmt"
	"sort"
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
	losses := map[string][]*Event{}
	for _, e := range x.markersLost {
		if e.Cause != causeForced && (!x.FullAcks || e.Cause != causeFailover) {
			losses[e.Name] = append(losses[e.Name], e)
		}
	}
	earlier, spent := map[job]run{}, map[job]map[*Event]bool{}
	for _, again := range x.claimedRuns() {
		j := job{again.Name, again.Value}
		first, ranBefore := earlier[j]
		if !ranBefore {
			earlier[j] = again
			continue
		}
		if spent[j] == nil {
			spent[j] = map[*Event]bool{}
		}
		cause, why := "", "No server lost a marker that it had a right to lose in between."
		if lost := lossBetween(losses[j.name], span{min(first.claimed, again.claimed), max(first.claimed, again.claimed)}, spent[j]); lost != nil {
			spent[j][lost] = true
			cause, why = lost.Cause, fmt.Sprintf("At %s a fault (%s) left the servers without the marker.", clock(lost.At), plain(lost.Cause))
		}
		f.addAs(Violation{At: again.At, Name: j.name}, cause, func() string {
			return fmt.Sprintf("The job with the marker %q ran twice for tick %d: on %s at %s, and on %s at %s. %s",
				j.name, j.tick, plain(first.Client), clock(first.At), plain(again.Client), clock(again.At), why)
		})
	}
}

// lossBetween returns a loss between two claims, of a marker that would have lasted until the later. Each explains one more run.
func lossBetween(losses []*Event, claims span, spent map[*Event]bool) *Event {
	for _, e := range losses[sort.Search(len(losses), func(i int) bool { return losses[i].At >= claims.from }):] {
		if e.At > claims.to {
			break
		}
		if !spent[e] && (e.Until == 0 || claims.to <= e.Until) {
			return e
		}
	}
	return nil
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
