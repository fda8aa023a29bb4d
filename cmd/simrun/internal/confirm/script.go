package confirm

import (
	"cmp"
	"slices"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
)

// action is what a step does. Those named "await" only wait for something that the lock or a server must do by itself.
type action int

const (
	lock action = iota
	giveUp
	unlock
	prepare // a call to the store: the caller's check,
	send    // the request leaving,
	land    // and the store applying it
	awaitGrant
	awaitRenewal
	awaitExpiry
	awaitReport // of the kind of the step's event
	arm         // a trap for the moment of a fault
	lag         // replication, from the call's next request on
	strike
	promote
	hear // a client hears of the promotion
	heal
	demote // the old primary, where no Sentinel does
	rejoin
)

// step is one line of a script.
type step struct {
	action action
	at     time.Duration // in the simulated run
	event  model.Event
	call   *call
	access int    // numbers a call to the store, or the grants of a lock call
	fault  *fault // for arm and all below it
}

// fault is a fault of the plan as it struck in the simulated run, and its state in the real one.
type fault struct {
	faults.Fault
	event   model.Event // names its targets
	trigger *call       // whose moment it was; may be nil
	heir    string      // of a failover; empty if nobody was promoted
	key     string      // that was evicted
	progress
}

// script is the steps of a simulated run that bear on its violation, in their order.
type script struct {
	*source
	steps  []step
	faults []*fault
	climax time.Duration // the steps after this only wind down
}

func writeScript(src *source, v model.Violation, useStore, late bool) *script {
	s := &script{source: src}
	grants := map[int64]int{}
	previous := map[*call]time.Duration{} // each caller's latest step
	for i, e := range s.events {
		if e.Kind == model.Fault {
			s.addFault(i)
		}
		if !s.inCast(e.Hold) {
			continue
		}
		c := s.calls[e.Hold]
		add := func(a action, at time.Duration, access int) {
			previous[c.root] = max(at, previous[c.root])
			s.steps = append(s.steps, step{action: a, at: previous[c.root], event: e, call: c, access: access})
		}
		switch e.Kind {
		case model.Lock:
			add(lock, s.startOf(c, late), 0)
		case model.GiveUp:
			add(giveUp, e.At, 0)
		case model.Unlock:
			add(unlock, e.At, 0)
		case model.Locked, model.Notice, model.Unlocked:
			add(awaitReport, e.At, 0)
		case model.Stored:
			if e.Cause == "" {
				grants[e.Hold]++
				add(awaitGrant, e.At, grants[e.Hold])
			}
		case model.Removed:
			if e.Cause == "expired" {
				s.steps = append(s.steps, step{action: awaitExpiry, at: e.At, event: e, call: c})
			}
		case model.Read, model.Write:
			if useStore {
				s.addAccess(i, previous)
			}
		}
	}
	slices.SortStableFunc(s.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	for _, f := range s.faults {
		s.addLag(f)
		s.addTrap(f)
	}
	s.climax = s.climaxOf(v)
	return s
}

// addAccess adds a call to the store. A late one lands after its caller has moved on, so its steps go back in time.
func (s *script) addAccess(i int, previous map[*call]time.Duration) {
	e := s.events[i]
	c, sent := s.calls[e.Hold], e.Sent
	for j := i - 1; sent == 0 && j >= 0; j-- {
		if m := s.events[j]; m.Kind == model.Message && m.Hold == e.Hold && m.Node == e.Node && !m.Reply {
			sent = m.Sent
		}
	}
	previous[c.root] = max(previous[c.root], sent+instant)
	s.steps = append(s.steps,
		step{action: prepare, at: sent, event: e, call: c, access: i},
		step{action: send, at: sent + instant, event: e, call: c, access: i},
		step{action: land, at: e.At, event: e, call: c, access: i})
}

func (s *script) addFault(i int) {
	e := s.events[i]
	f := &fault{Fault: s.plan[e.Fault-1], event: e, trigger: s.trigger(e)}
	s.faults = append(s.faults, f)
	// A fault at the moment of a write falls between the caller's check and the request.
	s.steps = append(s.steps, step{action: strike, at: e.At + 1, event: e, fault: f})
	end := e.At + max(f.Length-1, 1) // before whatever it had held up
	if f.Kind == faults.Failover {
		end = s.addFailover(f, s.events[i:])
	}
	if f.Kind == faults.Evict {
		f.key = e.Name
	}
	s.steps = append(s.steps, step{action: heal, at: end, event: e, fault: f})
}

// addFailover adds the steps between a failover's start and its heal, and returns the time of the heal.
func (s *script) addFailover(f *fault, rest []model.Event) time.Duration {
	end := f.event.At + max(f.Length, f.Detect+2*inFlight) - instant
	heard := map[string]bool{}
	lingersUntil := s.lastLingering(f, rest)
	for _, e := range rest {
		next := step{at: e.At, event: e, fault: f}
		switch {
		case e.Kind == model.Note && e.Fault == f.event.Fault && f.heir == "":
			f.heir, next.action = e.Node, promote
		case e.Kind == model.FaultEnd && e.Fault == f.event.Fault && f.heir != "":
			next.action = rejoin
		case e.Node == f.heir && s.isCastRequest(e) && !heard[e.Client] && e.Sent >= lingersUntil[e.Client]:
			heard[e.Client] = true
			next.action, next.at = hear, max(e.Sent-instant, f.event.At+f.Detect+instant)
		default:
			continue
		}
		s.steps = append(s.steps, next)
	}
	if f.heir != "" {
		s.steps = append(s.steps, step{action: demote, at: end + f.Notify/2 + 1, event: f.event, fault: f})
	}
	return end
}

func (s *script) isCastRequest(e model.Event) bool {
	return e.Kind == model.Message && !e.Reply && (e.Hold == 0 || s.inCast(e.Hold))
}

// lastLingering returns when each client last sent a request on a lingering connection during f. A real client's pool
// would not pick its connections as the simulated one did, so it stays with the old primary until then, and leaves it whole.
func (s *script) lastLingering(f *fault, rest []model.Event) map[string]time.Duration {
	last := map[string]time.Duration{}
	for _, e := range rest {
		if !f.Linger || e.Kind == model.FaultEnd && e.Fault == f.event.Fault {
			break
		}
		if e.Node == f.event.Node && s.isCastRequest(e) {
			last[e.Client] = e.Sent
		}
	}
	return last
}

// strands reports whether a failover left a server on the old primary's side. Its event names the first such replica, and only the heir escapes.
func (f *fault) strands(name string) bool {
	if f.Mode != faults.CutOffWithReplica || f.event.Value == 0 || name == f.event.Node {
		return false
	}
	return name == serverName(int(f.event.Value)) || f.heir != "" && name != f.heir
}

func (s *script) find(match func(step) bool) int { return slices.IndexFunc(s.steps, match) }

func (s *script) strikeOf(f *fault) int {
	return s.find(func(st step) bool { return st.action == strike && st.fault == f })
}

// insertBefore puts a step in front of the last one before index end that match accepts. It reports whether there is one.
func (s *script) insertBefore(end int, match func(step) bool, added ...step) bool {
	for i, st := range slices.Backward(s.steps[:end]) {
		if match(st) {
			for j := range added {
				added[j].at = st.at
			}
			s.steps = slices.Insert(s.steps, i, added...)
			return true
		}
	}
	return false
}

// addLag keeps from the replicas each grant or renewal that was still on its way to them when f struck.
// On loopback it would have arrived long before a signal could.
func (s *script) addLag(f *fault) {
	if f.Kind != faults.Failover {
		return
	}
	for _, e := range s.events {
		lost := func(l model.Event) bool { return l.Kind == model.Lost && l.Hold == e.Hold && l.At > e.At }
		if e.Kind != model.Stored && e.Kind != model.Renewed || e.Node != f.event.Node || (e.At-f.event.At).Abs() > inFlight ||
			!s.inCast(e.Hold) || !slices.ContainsFunc(s.events, lost) {
			continue
		}
		c := s.calls[e.Hold]
		lagging := step{action: lag, event: e, call: c, fault: f}
		if e.Kind == model.Stored {
			s.insertBefore(s.strikeOf(f), func(st step) bool { return st.action == lock && st.call == c }, lagging)
		} else if e.By == 0 && e.At <= f.event.At {
			added := []step{lagging}
			if f.At > 0 || f.Moment != faults.Renewed { // or else the trap does the waiting
				added = append(added, step{action: awaitRenewal, event: e, call: c})
			}
			s.insertBefore(s.strikeOf(f)+1, func(st step) bool { return st.action == strike }, added...)
		}
	}
}

// addTrap has the proxy hold the message of f's moment until f has struck, if that moment is on the wire to Redis.
func (s *script) addTrap(f *fault) {
	moment, c := f.Moment, f.trigger
	if f.At > 0 || c == nil || !onTheWire(moment) {
		moment, c = "", nil
	}
	if f.Kind == faults.Drop || f.Kind == faults.Delay {
		if !isServer(f.event.Node) {
			return
		}
		if c != nil && c.Client != f.event.Client || isReply(moment) != (f.Mode == faults.Reply) {
			moment, c = "", nil
		}
	} else if c == nil {
		return
	}
	t := &trap{client: f.event.Client, moment: moment, reply: f.Mode == faults.Reply}
	cause := func(st step) bool { return st.action == lock || st.action == unlock }
	switch moment {
	case faults.Granted, faults.Queued, faults.SubscribeSent:
		cause = func(st step) bool { return st.action == lock && st.call == c }
	case faults.ReleaseSent, faults.Released:
		cause = func(st step) bool { return st.action == unlock && st.call.root == c.root }
	case faults.RenewalSent, faults.Renewed:
		cause = func(st step) bool { return st.fault == f && st.action == strike }
	}
	at := s.strikeOf(f)
	if c != nil {
		t.client = c.Client
		if !slices.ContainsFunc(s.steps[:at], func(st step) bool { return st.action == lock && st.call == c }) {
			return
		}
	}
	if s.insertBefore(at+1, cause, step{action: arm, fault: f}) {
		f.trap = t
	}
}

func onTheWire(m faults.Moment) bool {
	return !slices.Contains([]faults.Moment{"", faults.Holding, faults.Read, faults.WriteSent, faults.Sent, faults.Answered}, m)
}

func isReply(m faults.Moment) bool {
	return slices.Contains([]faults.Moment{faults.Granted, faults.Queued, faults.Woken, faults.Renewed, faults.Released}, m)
}

// climaxOf returns the time of the last step that v needs, or of the last of all if there is no violation.
func (s *script) climaxOf(v model.Violation) (at time.Duration) {
	for _, st := range s.steps {
		needed := st.call != nil && slices.Contains(v.Holds, st.call.Hold) &&
			(st.event.Kind == model.Locked || st.action == land && st.event.Name == v.Name && v.At > st.at && st.event.Kind == model.Write)
		if needed || st.action == strike || len(v.Holds) == 0 && st.call != nil {
			at = st.at
		}
	}
	return at
}

// clients lists the processes that the script needs.
func (s *script) clients() (names []string) {
	for _, st := range s.steps {
		if name := st.event.Client; (st.action == lock || st.action == strike) && name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
