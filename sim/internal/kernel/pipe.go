package kernel

import (
	"slices"
	"time"

	"github.com/locksim/locksim/internal/dice"
)

// One-way latency.
const (
	MinLatency = 100 * time.Microsecond
	MaxLatency = time.Millisecond
)

// Packet is what a Pipe carries.
type Packet interface {
	// Arrive is called when it gets there.
	Arrive()
	// HeldUp is called each time that it is due, and a severed link or a frozen host is in its way.
	HeldUp()
}

type queued struct {
	Packet
	due    time.Duration
	unsent bool // its sender was frozen
}

// Pipe carries packets one way between two hosts, in order.
type Pipe struct {
	from, to *Host
	queue    []queued
	latency  *dice.Dice
	advance  func()
	busy     bool
}

// NewPipe opens a pipe.
func (k *Kernel) NewPipe(from, to *Host) *Pipe {
	link := [2]*Host{from, to}
	if k.links[link] == nil {
		latency := k.Dice.For(from.Name).For(to.Name)
		k.links[link] = &latency
	}
	p := &Pipe{from: from, to: to, latency: k.links[link]}
	p.advance = p.deliverFirst
	return p
}

// Latency draws the time that the next packet takes.
func (p *Pipe) Latency() time.Duration { return p.latency.Between(MinLatency, MaxLatency) }

// Carry has a packet arrive after d, or behind those before it.
func (p *Pipe) Carry(packet Packet, d time.Duration) {
	k := p.from.k
	p.queue = append(p.queue, queued{packet, k.now + d, p.from.Frozen()})
	if !p.busy {
		p.busy = true
		k.After(d, p.advance)
	}
}

// Drain takes out the packets that are on their way.
func (p *Pipe) Drain() (packets []Packet) {
	for _, q := range p.queue {
		packets = append(packets, q.Packet)
	}
	p.queue = nil
	return packets
}

func (p *Pipe) deliverFirst() {
	k := p.from.k
	if len(p.queue) == 0 || p.to.dead || p.queue[0].unsent && p.from.dead {
		p.queue, p.busy = nil, false
		return
	}
	packet := p.queue[0]
	if k.Severed != nil && k.Severed(p.from, p.to) || p.to.Frozen() || packet.unsent && p.from.Frozen() {
		packet.HeldUp()
		k.blocked = append(k.blocked, p)
		return
	}
	p.queue = slices.Delete(p.queue, 0, 1)
	if p.busy = len(p.queue) > 0; p.busy {
		k.After(max(p.queue[0].due-k.now, 1), p.advance)
	}
	packet.Arrive()
}

// RetryBlocked has the packets that were held up try again.
func (k *Kernel) RetryBlocked() {
	for i, p := range k.blocked {
		k.After(time.Duration(1+i), p.advance)
	}
	k.blocked = nil
}
