package ensemble

import (
	"slices"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim/internal/observe"
)

// Inject implements observe.Topology.
func (e *Ensemble) Inject(s *observe.Strike) {
	switch m := e.member(s.Server); s.Kind {
	case faults.Failover:
		e.failover(s)
	case faults.Restart:
		// Whatever the mode: ZooKeeper writes its log to disk before it acknowledges.
		s.Begin(nil, m.host, "%s goes down, and comes back with its data after %v", m.host.Name, observe.Round(s.Length))
		m.goDown(s, s.Length)
	case faults.Clock:
		m.skew(s)
	}
}

func (m *member) goDown(s *observe.Strike, d time.Duration) {
	m.outages = append(m.outages, s)
	m.resign(s)
	m.e.k.After(d, func() {
		m.outages = slices.DeleteFunc(m.outages, func(other *observe.Strike) bool { return other == s })
		m.e.callElection()
		s.End()
	})
}

// failover takes the leader away, and lets no election end until Detect has passed. A leader
// with a follower would be a majority, so one that is cut off is always alone.
func (e *Ensemble) failover(s *observe.Strike) {
	t := e.latest
	leader := t.leader
	if leader.term != t {
		return
	}
	length := max(s.Length, s.Detect)
	e.undecided = max(e.undecided, e.k.Now()+s.Detect)
	if s.Mode == faults.Killed {
		s.Begin(nil, leader.host, "the leader, %s, is killed, and comes back after %v", leader.host.Name, observe.Round(length))
		leader.goDown(s, length)
		return
	}
	s.Begin(s.Client, leader.host, "the leader, %s, is cut off with %s for %v", leader.host.Name, s.Client.Name, observe.Round(length))
	inside := func(h *observe.Host) bool {
		return h == leader.host || h.Role == observe.Client && h.Index == s.Client.Index
	}
	outside := func(h *observe.Host) bool { return !inside(h) && h.Role != observe.Service }
	s.Silence(inside, outside, length)
	s.Silence(outside, inside, length)
	e.k.After(length, s.End)
	for _, l := range t.links {
		l.follower.host.After(s.Detect, func() {
			if l.follower.link == l {
				l.follower.resign(s)
			}
		})
	}
}

// clock is a server's two clocks. A jump moves only the wall clock, which ZooKeeper uses for
// nothing but a node's times. A drift changes the rate of both.
type clock struct {
	jumped time.Duration
	drifts []drift
}

type drift struct {
	*observe.Strike
	began time.Duration
}

func (m *member) skew(s *observe.Strike) {
	k, name := m.e.k, m.host.Name
	if s.Mode == faults.Jump || s.Length <= 0 {
		s.Begin(nil, m.host, "%s's wall clock jumps by %v", name, observe.Round(s.Shift))
		m.jumped += s.Shift
		s.End()
		return
	}
	s.Begin(nil, m.host, "%s's clock drifts by %v over %v", name, observe.Round(s.Shift), observe.Round(s.Length))
	m.drifts = append(m.drifts, drift{s, k.Now()})
	k.After(s.Length, s.End)
}

func (c *clock) monotonic(now time.Duration) time.Duration {
	const steps = 1 << 16
	reading := now
	for _, d := range c.drifts {
		reading += d.Shift / steps * min((now-d.began)/max(d.Length/steps, 1), steps)
	}
	return reading
}

func (m *member) wallClock() time.Time {
	return m.e.k.Start().Add(m.monotonic(m.e.k.Now()) + m.jumped)
}

// hastenedSince returns a drift that has made the clock run fast since then, or nil.
func (c *clock) hastenedSince(then time.Duration) *observe.Strike {
	for _, d := range c.drifts {
		if d.Shift > 0 && d.began+d.Length > then {
			return d.Strike
		}
	}
	return nil
}
