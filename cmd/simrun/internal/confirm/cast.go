package confirm

import (
	"slices"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
)

const (
	// instant is how far apart the simulator puts the parts of one step.
	instant = 5 * time.Microsecond
	// inFlight is longer than a simulated message takes, replication included.
	inFlight = 5 * time.Millisecond
	// openingCalls is how many callers are tried if the simulated run has no violation to pick them by.
	openingCalls = 4
)

// source is the simulated run of a case, from which the script is written.
type source struct {
	events []model.Event
	plan   faults.Plan
	calls  map[int64]*call
	roots  []*call // in the order in which they began
}

// call is a simulated lock call.
type call struct {
	model.Event // its Lock
	root        *call
	course      model.Call
	grants      []time.Duration // when a request stored its record
	cast        bool            // it is made again for real; set on roots
}

func readSource(h model.History, plan faults.Plan) *source {
	s := &source{events: h.Events, plan: slices.Clone(plan), calls: map[int64]*call{}}
	for i, f := range s.plan {
		if modes := f.Kind.Modes(); f.Mode == "" && modes != nil {
			s.plan[i].Mode = modes[0]
		}
	}
	for _, course := range h.Calls() {
		c := &call{course: course}
		s.calls[course.Hold] = c
		if c.root = s.calls[course.Owner]; c.root == c {
			s.roots = append(s.roots, c)
		}
	}
	for _, e := range h.Events {
		switch c := s.calls[e.Hold]; {
		case c == nil:
		case e.Kind == model.Lock:
			c.Event = e
		case e.Kind == model.Stored && e.Cause == "":
			c.grants = append(c.grants, e.At)
		}
	}
	return s
}

func (c *call) granted() bool { return c.course.Result == model.OK }

func (s *source) inCast(hold int64) bool { return s.calls[hold] != nil && s.calls[hold].root.cast }

// leads reports whether c's caller is one of those that v is about.
func (s *source) leads(c *call, v model.Violation) bool {
	return slices.ContainsFunc(v.Holds, func(hold int64) bool { return s.calls[hold] != nil && s.calls[hold].root == c.root })
}

func (s *source) addToCast(hold int64) {
	if c := s.calls[hold]; c != nil {
		c.root.cast = true
	}
}

// chooseCast picks the callers that v is about, those whose steps set a fault off, and any that deleted their records.
func (s *source) chooseCast(v model.Violation) {
	for _, hold := range v.Holds {
		s.addToCast(hold)
	}
	if len(v.Holds) == 0 {
		for _, c := range s.roots[:min(len(s.roots), openingCalls)] {
			c.cast = true
		}
	}
	for _, e := range s.events {
		switch {
		case e.Kind == model.Fault:
			if c := s.trigger(e); c != nil {
				c.root.cast = true
				s.addToCast(s.waitedFor(c, e))
			}
		case e.Kind == model.Hit && (e.Cause == string(faults.Drop) || e.Cause == string(faults.Delay)):
			s.addToCast(e.Hold)
		case e.Kind == model.Removed && slices.Contains(v.Holds, e.Hold):
			s.addToCast(e.By)
		}
	}
}

// signs are the events by which a moment shows in a history. The other moments show as a message that is sent.
var signs = map[faults.Moment]model.Kind{
	faults.Granted: model.Stored, faults.Queued: model.Queued, faults.Holding: model.Locked,
	faults.Renewed: model.Renewed, faults.Read: model.Read, faults.Released: model.Removed,
}

// trigger returns the call whose moment set a fault off, or nil if there is none or it left no trace.
func (s *source) trigger(fault model.Event) *call {
	f := s.plan[fault.Fault-1]
	if f.Moment == "" {
		return nil
	}
	for _, e := range s.events {
		at, shows := e.At, e.Kind == signs[f.Moment]
		if signs[f.Moment] == "" {
			at, shows = e.Sent, e.Kind == model.Message && e.Reply == (f.Moment == faults.Woken || f.Moment == faults.Answered)
		}
		if !shows || (at+f.At-fault.At).Abs() > instant {
			continue
		}
		if c := s.calls[e.Hold]; c != nil {
			return c
		}
		return s.openCall(e.Client, at)
	}
	return nil
}

// waitedFor returns the hold without which c would not reach the fault's moment, or 0 if it is not a waiter's moment.
func (s *source) waitedFor(c *call, fault model.Event) (hold int64) {
	f := s.plan[fault.Fault-1]
	if f.At > 0 || f.Moment != faults.Queued && f.Moment != faults.SubscribeSent && f.Moment != faults.Woken {
		return 0
	}
	for _, e := range s.events {
		if e.Kind == model.Stored && e.Name == c.Name && e.Hold != c.Hold && e.At < fault.At {
			hold = e.Hold
		}
	}
	return hold
}

// openCall returns the client's oldest call that was waiting or holding at a time, or nil.
func (s *source) openCall(client string, at time.Duration) *call {
	for _, c := range s.roots {
		over := c.course.Released < at || !c.granted() && c.course.Answered < at
		if c.Client == client && c.At <= at && !over {
			return c
		}
	}
	return nil
}

// startOf is when a call is made for real. Waiters race for a lock that frees, and real ones may finish in another
// order. So a call starts only once it is next in line, and once the holders that are left out have gone.
// A single try must not come before the failover, restart or eviction that let it in, so it starts after; with late, every call does.
func (s *source) startOf(c *call, late bool) time.Duration {
	if c.root != c || c.course.Result == "" && len(c.grants) == 0 {
		return c.At
	}
	var turn time.Duration
	if len(c.grants) > 0 {
		turn = c.grants[0]
	} else {
		turn = c.course.Answered
	}
	start := c.At
	for _, e := range s.events {
		if outage := e.Kind == model.Note && e.Fault != 0 || e.Kind == model.Fault && (e.Cause == string(faults.Restart) || e.Cause == string(faults.Evict)); outage &&
			(late || c.Try) && c.At <= e.At && e.At < turn {
			return turn
		}
		other := s.calls[e.Hold]
		if e.At >= turn || e.Name != c.Name || other == nil || other.root == c {
			continue
		}
		if other.root.cast && (e.Kind == model.Stored || e.Kind == model.Locked && e.Result == model.OK) && e.Cause == "" ||
			!other.root.cast && e.Kind == model.Removed {
			start = max(start, e.At+1)
		}
	}
	return min(start, turn)
}
