package model

import (
	"fmt"
	"slices"
	"time"
)

// checkOnce checks that no job ran twice for one tick.
func (x *index) checkOnce(f *findings) {
	type job struct {
		name string
		tick int64
	}
	first := map[job]*Event{}
	for _, e := range x.runs {
		before := first[job{e.Name, e.Value}]
		if before == nil {
			first[job{e.Name, e.Value}] = e
			continue
		}
		cause, why := x.excuseRerun(before, e)
		f.addAs(Violation{At: e.At, Name: e.Name}, cause, func() string {
			return fmt.Sprintf("The job with the marker %q ran twice for tick %d: on %s at %s, and on %s at %s. %s",
				e.Name, e.Value, plain(before.Client), clock(before.At), plain(e.Client), clock(e.At), why)
		})
	}
}

// excuseRerun looks for a loss of the marker since the earlier of the two claims.
func (x *index) excuseRerun(a, b *Event) (cause, why string) {
	claimed := min(x.claimBefore(a), x.claimBefore(b))
	i := slices.IndexFunc(x.markersLost, func(e *Event) bool {
		return e.Name == a.Name && claimed <= e.At && e.At <= b.At && (!x.FullAcks || e.Cause != causeFailover)
	})
	if i < 0 {
		return "", "No server lost a marker that it had a right to lose in between."
	}
	lost := x.markersLost[i]
	return lost.Cause, fmt.Sprintf("At %s a fault (%s) left the servers without the marker.", clock(lost.At), plain(lost.Cause))
}

// claimBefore returns when the client of a run last stored its marker, or the time of the run if it never did.
func (x *index) claimBefore(run *Event) time.Duration {
	if n := x.byName[run.Name]; n != nil {
		for _, r := range slices.Backward(n.records.items) {
			if r.isGrant() && r.from <= run.At && r.first.Client == run.Client {
				return r.from
			}
		}
	}
	return run.At
}
