package sim

import (
	"fmt"
	"time"

	"github.com/locksim/locksim/model"
)

// Cost is what a run asked of the lock's servers and of its callers' patience.
// For a handler with its own lock, a grant is a round of work done, and a call is a round.
type Cost struct {
	Requests    int // sent to the lock's servers, for whatever purpose; a pipeline is one
	Grants      int
	LongestCall time.Duration // of the lock calls and releases that returned, waiting included
}

// RequestsPerGrant counts a run with no grant as having one.
func (c Cost) RequestsPerGrant() float64 { return float64(c.Requests) / float64(max(c.Grants, 1)) }

func (r *Run) cost(h model.History) Cost {
	if r.holds == 0 {
		return Cost{Requests: r.k.Requests, Grants: r.work, LongestCall: r.longestRound}
	}
	cost := Cost{Requests: r.k.Requests, Grants: r.acquisitions}
	began := map[int64]time.Duration{}
	for i := range h.Events {
		switch e := &h.Events[i]; e.Kind {
		case model.Lock, model.Unlock:
			began[e.Hold] = e.At
		case model.Locked, model.Unlocked:
			cost.LongestCall = max(cost.LongestCall, e.At-began[e.Hold])
		}
	}
	return cost
}

// afford says which of the scenario's bounds a cost is over, if any.
func (s Scenario) afford(c Cost) error {
	switch {
	case s.MaxRequestsPerGrant > 0 && c.RequestsPerGrant() > float64(s.MaxRequestsPerGrant):
		return fmt.Errorf("the run cost too much: %d requests for %d grants, which is %.1f for each, and MaxRequestsPerGrant is %d",
			c.Requests, c.Grants, c.RequestsPerGrant(), s.MaxRequestsPerGrant)
	case s.MaxCall > 0 && c.LongestCall > s.MaxCall:
		return fmt.Errorf("the run cost too much: a call took %v, and MaxCall is %v", c.LongestCall.Round(time.Microsecond), s.MaxCall)
	}
	return nil
}
