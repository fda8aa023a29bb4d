package kernel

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
	k := c.Client.k
	if packet.Text == nil || c.Server.Role != Node || c.closed {
		return
	}
	for _, s := range k.ambushes {
		// What a request publishes goes out before its reply, but on another connection.
		bystander := packet.Request == 0 && s.Moment != "" && s.Moment != faults.Woken
		if s.Kind != faults.Silence || s.Client != c.Client || bystander || s.Fault.Server > 0 && s.Server != c.Server {
			continue
		}
		k.ambushes = without(k.ambushes, s)
		if s.Moment == "" || s.At == 0 {
			c.mute(s)
			return
		}
		k.active++
		k.After(s.At, func() {
			c.mute(s)
			k.finishOne()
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
	k := c.Client.k
	s.Begin(c.Client, c.Server, "one of %s's connections to %s goes silent for good", c.Client.Name, c.Server.Name)
	c.muted, c.muteEnd = s, k.After(k.Lease, s.End)
	for _, p := range []*Pipe{c.up, c.down} {
		for _, packet := range p.queue {
			c.lose(p, packet)
		}
		p.queue = nil
	}
}

func (c *Conn) lose(p *Pipe, packet Packet) {
	if packet.Text == nil { // a close or a reset
		return
	}
	k := c.Client.k
	p.trace(packet, string(faults.Silence))
	if packet.Request != 0 && c.reading && !c.deadline.IsZero() {
		c.hit(c.muted, packet.Call, c.deadline.Sub(k.start)-k.now+time.Microsecond)
	} else if chatty, ok := c.session.(Chatty); !ok || !chatty.IsChatter(packet.Data) {
		c.Missed()
	}
}

// Missed records that the client would have had a message now, if the connection is silent. That is in its way for
// a lease at most: by then a waiter must look again anyway, since a holder that crashes tells nobody.
func (c *Conn) Missed() {
	if c.muted != nil {
		c.hit(c.muted, nil, c.Client.k.Lease)
	}
}

// hit records that a fault of this connection is in the client's way for d, or until the client closes it.
func (c *Conn) hit(s *Strike, call *Call, d time.Duration) {
	if !c.Abandoned {
		c.hits = append(c.hits, len(s.k.Events))
		s.hit(c.Client, c.Server, call, d)
	}
}

// shedFaults ends the faults of a connection that its client has given up.
func (c *Conn) shedFaults() {
	k := c.Client.k
	for _, i := range c.hits {
		k.Events[i].Until = min(k.Events[i].Until, k.now)
		k.fold(uint64(k.Events[i].Until))
	}
	c.hits = nil
	if c.muteEnd.Pending() {
		c.muteEnd.Cancel()
		c.muted.End()
	}
	if c.up.Extra = 0; c.hung != nil && c.hung.left() > 0 { // it was never established
		c.up.Cut()
		c.detach()
	}
}
