package observe

import (
	"time"

	"github.com/locksim/locksim/faults"
)

// Chatty is a Session with messages that nobody waits for, such as a subscription's pings.
type Chatty interface {
	IsChatter(data []byte) bool
}

// swallows reports whether a silence takes the packet, and leaves the evidence.
func (c *Conn) swallows(p *Pipe, packet Packet) bool {
	if c.muted == nil && !p.cut {
		c.takeSilence(packet)
	}
	if c.muted != nil {
		c.lose(p, packet)
	}
	return c.muted != nil
}

// takeSilence gives the connection to the silence that was waiting for this packet, if there is one.
func (c *Conn) takeSilence(packet Packet) {
	w := c.Client.w
	if packet.Text == nil || c.Server.Role != Node || c.socket.Closed() {
		return
	}
	for _, s := range w.messageFaults {
		// What a request publishes goes out before its reply, but on another connection.
		bystander := packet.Request == 0 && s.Moment != "" && s.Moment != faults.Woken && s.Moment != faults.Answered
		if s.Kind != faults.Silence || s.Client != c.Client || bystander || s.Fault.Server > 0 && s.Server != c.Server {
			continue
		}
		w.messageFaults = without(w.messageFaults, s)
		if s.Moment == "" || s.At == 0 {
			c.mute(s)
			return
		}
		w.active++
		w.After(s.At, func() {
			c.mute(s)
			w.finishOne()
		})
		return
	}
}

// mute silences the connection for good. The heal cannot wait for a client that never
// notices, so the fault counts as over after a lease at most; its hits go on.
func (c *Conn) mute(s *Strike) {
	if c.muted != nil || c.Abandoned || c.detached {
		return
	}
	w := c.Client.w
	s.Begin(c.Client, c.Server, "one of %s's connections to %s goes silent for good", c.Client.Name, c.Server.Name)
	c.muted, c.muteEnd = s, w.After(w.Lease, s.End)
	for _, p := range []*Pipe{c.up, c.down} {
		for _, packet := range p.line.Drain() {
			c.lose(p, packet.(*inFlight).Packet)
		}
	}
}

func (c *Conn) lose(p *Pipe, packet Packet) {
	if packet.Text == nil { // a close or a reset
		return
	}
	p.trace(packet, string(faults.Silence))
	if left, waits := c.socket.Patience(); waits && packet.Request != 0 {
		c.hit(c.muted, packet.Call, left+time.Microsecond)
	} else if chatty, ok := c.session.(Chatty); !ok || !chatty.IsChatter(packet.Data) {
		c.Missed()
	}
}

// Missed records that the client would have had a message now, if the connection is silent. That is in its way for
// a lease at most: by then a waiter must look again anyway, since a holder that crashes tells nobody.
func (c *Conn) Missed() {
	if c.muted != nil {
		c.hit(c.muted, nil, c.Client.w.Lease)
	}
}

// Hit records that a fault has left the connection in its client's way for d, or until the client closes it.
func (c *Conn) Hit(s *Strike, d time.Duration) { c.hit(s, nil, d) }

// hit records that a fault of this connection is in the client's way for d, or until the client closes it.
func (c *Conn) hit(s *Strike, call *Call, d time.Duration) {
	if !c.Abandoned {
		c.hits = append(c.hits, len(s.w.Events))
		s.hit(c.Client, c.Server, call, d)
	}
}

// shedFaults ends the faults of a connection that its client has given up.
func (c *Conn) shedFaults() {
	w := c.Client.w
	for _, i := range c.hits {
		w.Events[i].Until = min(w.Events[i].Until, w.Now())
		w.fold(uint64(w.Events[i].Until))
	}
	c.hits = nil
	if c.muteEnd.Pending() {
		c.muteEnd.Cancel()
		c.muted.End()
	}
	if c.up.Extra = 0; c.hung != nil && c.hung.Left() > 0 { // it was never established
		c.up.Cut()
		c.detach()
	}
}
