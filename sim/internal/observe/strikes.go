package observe

import (
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim/internal/kernel"
)

// Round shortens a duration for people.
func Round(d time.Duration) time.Duration {
	if d.Abs() >= 10*time.Second {
		return d.Round(100 * time.Millisecond)
	}
	if d.Abs() < 10*time.Millisecond { // a jump of 400µs is not one of "0s"
		return d.Round(time.Microsecond)
	}
	return d.Round(time.Millisecond)
}

// apply does the faults that are the same in every topology, and hands over the rest.
func (s *Strike) apply() {
	if s.Step > 0 {
		client := &s.w.clients[s.Client.Index]
		client.strikes = append(client.strikes, s)
		return
	}
	switch s.Kind {
	case faults.Pause:
		s.pause()
	case faults.Crash:
		s.crash()
	case faults.Partition:
		s.partition()
	case faults.Stall:
		s.stall()
	case faults.Skew:
		s.skew()
	case faults.Hang:
		s.hang()
	case faults.Drop, faults.Delay, faults.Silence:
		s.w.messageFaults = append(s.w.messageFaults, s)
	default:
		s.w.Topology.Inject(s)
	}
}

func (s *Strike) pause() {
	if s.Client.Dead() {
		return
	}
	s.Begin(s.Client, nil, "%s pauses for %v%s", s.Client.Name, Round(s.Length), s.place)
	s.Hit(s.Client, nil, s.Length)
	s.freezeFor(s.Client)
}

func (s *Strike) stall() {
	s.Begin(nil, s.Server, "%s stops answering for %v", s.Server.Name, Round(s.Length))
	s.hitAllOf(s.Server)
	s.freezeFor(s.Server)
}

func (s *Strike) freezeFor(h *Host) {
	h.pauses = append(h.pauses, s)
	h.Freeze(s.Length, func() {
		h.pauses = without(h.pauses, s)
		s.End()
	})
}

func (s *Strike) hitAllOf(server *Host) {
	if _, noticed := s.w.Topology.Serves(server); noticed {
		s.Hit(nil, server, s.Length)
	}
}

func (s *Strike) crash() {
	victim := s.Client
	if victim.Dead() {
		return
	}
	s.Begin(victim, nil, "%s crashes%s; a new process starts after %v", victim.Name, s.place, Round(s.Length))
	for _, c := range victim.Conns() {
		if c.Client == victim {
			c.HungUp()
		} else {
			c.Reset(nil)
		}
	}
	for _, hangUp := range victim.OnDeath {
		hangUp()
	}
	victim.Kill()
	s.w.After(s.Length, func() {
		s.w.OnCrash(victim)
		s.End()
	})
}

func (s *Strike) partition() {
	hasRole := func(role Role) func(*Host) bool { return func(h *Host) bool { return h.Role == role } }
	anyone := func(*Host) bool { return true }
	client, server, length := s.Client, s.Server, Round(s.Length)
	way := map[faults.Mode]string{faults.Request: " (requests only)", faults.Reply: " (replies only)"}[s.OneWay]
	var askers, answerers func(*Host) bool
	switch s.Mode {
	case faults.ClientLinks:
		s.Begin(client, nil, "%s is cut off from everything for %v%s", client.Name, length, way)
		s.Hit(client, nil, s.Length)
		askers, answerers = Among(client), anyone
	case faults.OneLink:
		s.Begin(client, server, "%s is cut off from %s for %v%s", client.Name, server.Name, length, way)
		s.Hit(client, server, s.Length)
		askers, answerers = Among(client), Among(server)
	case faults.StoreLinks:
		s.Begin(client, nil, "%s is cut off from its database and services for %v%s", client.Name, length, way)
		askers, answerers = Among(client), hasRole(Service)
	case faults.ServerLinks:
		s.Begin(nil, server, "%s is cut off from everything for %v%s", server.Name, length, way)
		s.hitAllOf(server)
		askers, answerers = anyone, Among(server)
	case faults.ReplicaLinks:
		s.Begin(nil, server, "%s is cut off from the other servers for %v%s", server.Name, length, way)
		if s.w.Topology.NeedsPeers() {
			s.Hit(nil, server, s.Length)
		}
		askers, answerers = hasRole(Node), Among(server)
	}
	if s.OneWay != faults.Reply {
		s.Silence(askers, answerers, s.Length)
	}
	if s.OneWay != faults.Request {
		s.Silence(answerers, askers, s.Length)
	}
	s.w.After(s.Length, s.End)
}

// takeMessageFault returns the drop or delay that was waiting for this packet, now in effect.
func (w *World) takeMessageFault(p *Pipe, packet Packet) *Strike {
	if len(w.messageFaults) == 0 || packet.Text == nil {
		return nil
	}
	client, server := p.ends()
	mode := faults.Request
	if p.carriesReplies() {
		mode = faults.Reply
	}
	for _, s := range w.messageFaults {
		if s.Client != client || s.Mode != mode || s.Kind == faults.Drop && p.reset == nil ||
			s.Fault.Server > 0 && s.Server != server {
			continue
		}
		w.messageFaults = without(w.messageFaults, s)
		topic := ""
		if packet.Topic != "" {
			topic = " (" + packet.Topic + ")"
		}
		if s.Kind == faults.Delay {
			s.Begin(client, server, "a %s between %s and %s is %v late%s", mode, client.Name, server.Name, Round(s.Length), topic)
			p.hit(s, packet, s.Length+kernel.MaxLatency)
			w.After(s.Length+kernel.MaxLatency, s.End)
			return s
		}
		when := map[faults.Mode]string{faults.Request: "before a request runs", faults.Reply: "before a reply arrives"}[mode]
		s.Begin(client, server, "%s's connection to %s is reset %s%s", client.Name, server.Name, when, topic)
		p.hit(s, packet, kernel.MaxLatency)
		w.After(kernel.MaxLatency, s.End)
		return s
	}
	return nil
}

// OnDrop lets drop faults strike the pipe; reset must tell whoever waits on it.
func (p *Pipe) OnDrop(reset func()) { p.reset = func(*Strike) { reset() } }
