package kernel

import (
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/dice"
	"github.com/locksim/locksim/model"
)

// One-way latency without faults.
const (
	MinLatency = 100 * time.Microsecond
	MaxLatency = time.Millisecond
)

// ReadTimeout is how long a client is expected to wait for a reply that a fault holds up, unless its deadline is later.
const ReadTimeout = 5 * time.Second

type network struct {
	hosts    []*Host
	links    map[[2]*Host]*dice.Dice
	silences []*silence
	blocked  []*Pipe
	requests int64
}

type silence struct {
	strike       *Strike
	from, to     func(*Host) bool
	since, until time.Duration
}

// Silence holds back, for d, everything sent from a host that from accepts to one that to accepts.
func (s *Strike) Silence(from, to func(*Host) bool, d time.Duration) {
	k := s.k
	rule := &silence{s, from, to, k.now, k.now + d}
	k.silences = append(k.silences, rule)
	k.After(d, func() {
		k.silences = without(k.silences, rule)
		k.retryBlocked()
	})
}

// Among returns a test for being one of hosts.
func Among(hosts ...*Host) func(*Host) bool {
	return func(h *Host) bool { return slices.Contains(hosts, h) }
}

func (k *Kernel) silenceBetween(from, to *Host) *silence {
	for _, rule := range k.silences {
		if rule.from(from) && rule.to(to) {
			return rule
		}
	}
	return nil
}

// OutOfTouch reports whether two hosts cannot converse, for a silent link or a frozen host, and for how long that has been so.
func (k *Kernel) OutOfTouch(a, b *Host) (time.Duration, bool) {
	since, cut := k.now, false
	for _, rule := range []*silence{k.silenceBetween(a, b), k.silenceBetween(b, a)} {
		if rule != nil {
			since, cut = min(since, rule.since), true
		}
	}
	for _, h := range []*Host{a, b} {
		if h.Frozen() {
			since, cut = min(since, h.frozenSince), true
		}
	}
	return k.now - since, cut
}

// Isolated reports whether a fault has cut a server off from everyone, or stalled it.
func (h *Host) Isolated() bool {
	return h.Frozen() || slices.ContainsFunc(h.k.silences, func(rule *silence) bool {
		return rule.strike.Server == h && rule.strike.Mode == faults.ServerLinks
	})
}

func (k *Kernel) retryBlocked() {
	for i, p := range k.blocked {
		k.After(time.Duration(1+i), p.advance)
	}
	k.blocked = nil
}

// Packet is one message on a Pipe.
type Packet struct {
	Data    []byte // for the digest
	Call    *Call
	Deliver func()
	// Text describes it for the history. It is asked for only when tracing, and nil leaves it out.
	Text func() string
	// Request is a request's number, from NumberRequest. Its replies repeat it.
	Request int64

	sent, due time.Duration
	unsent    bool // its sender was paused
}

// NumberRequest returns a number that no other request of the run has.
func (k *Kernel) NumberRequest() int64 {
	k.requests++
	return k.requests
}

// Pipe carries packets one way between two hosts, in order.
type Pipe struct {
	From, To *Host
	// Extra is added to the latency of each packet.
	Extra time.Duration

	queue   []Packet
	latency *dice.Dice
	advance func()
	busy    bool
	cut     bool
	// reset is how a drop fault ends the connection that the pipe belongs to.
	reset func(*Strike)
	conn  *Conn // nil unless it is half of one
}

// NewPipe opens a pipe.
func (k *Kernel) NewPipe(from, to *Host) *Pipe {
	link := [2]*Host{from, to}
	if k.links[link] == nil {
		if k.links == nil {
			k.links = map[[2]*Host]*dice.Dice{}
		}
		latency := k.Dice.For(from.Name).For(to.Name)
		k.links[link] = &latency
	}
	p := &Pipe{From: from, To: to, latency: k.links[link]}
	p.advance = p.deliverFirst
	return p
}

// Cut destroys the packets in the pipe, and all later ones.
func (p *Pipe) Cut() { p.cut, p.queue = true, nil }

// Send puts a packet on its way.
func (p *Pipe) Send(packet Packet) {
	k := p.From.k
	packet.sent, packet.unsent = k.now, p.From.Frozen()
	if p.conn != nil && p.conn.swallows(p, packet) || p.cut {
		return
	}
	packet.due = k.now + p.Extra + p.latency.Between(MinLatency, MaxLatency)
	if s := k.takeAmbush(p, packet); s != nil {
		if s.Kind == faults.Drop {
			p.trace(packet, string(faults.Drop))
			p.reset(s)
			return
		}
		packet.due += s.Length
	}
	p.queue = append(p.queue, packet)
	if !p.busy {
		p.busy = true
		k.After(packet.due-k.now, p.advance)
	}
}

func (p *Pipe) deliverFirst() {
	k := p.From.k
	if len(p.queue) == 0 || p.To.dead || p.queue[0].unsent && p.From.dead {
		p.queue, p.busy = nil, false
		return
	}
	packet := p.queue[0]
	if p.obstructed(packet) {
		k.blocked = append(k.blocked, p)
		return
	}
	p.queue = slices.Delete(p.queue, 0, 1)
	if p.busy = len(p.queue) > 0; p.busy {
		k.After(max(p.queue[0].due-k.now, 1), p.advance)
	}
	k.fold(uint64(k.now))
	k.fold(xxhash.Sum64(packet.Data))
	p.trace(packet, "")
	packet.Deliver()
}

// obstructed reports whether a fault holds the packet up, and leaves the evidence.
func (p *Pipe) obstructed(packet Packet) bool {
	k := p.From.k
	if rule := k.silenceBetween(p.From, p.To); rule != nil {
		p.hit(rule.strike, packet, min(rule.until-k.now, p.patience()))
		return true
	}
	if p.To.Role == Node && len(p.To.pauses) > 0 {
		stall := p.To.pauses[0]
		p.hit(stall, packet, min(stall.began+stall.Length-k.now, p.patience()))
	}
	return p.To.Frozen() || packet.unsent && p.From.Frozen()
}

// patience is how long the client will wait for what a fault holds up in the pipe.
func (p *Pipe) patience() time.Duration {
	k := p.From.k
	if c := p.conn; c != nil && c.reading && !c.deadline.IsZero() {
		return max(c.deadline.Sub(k.start)-k.now, ReadTimeout)
	}
	return ReadTimeout
}

func (p *Pipe) ends() (client, server *Host) {
	if p.To.Role == Client {
		return p.To, p.From
	}
	return p.From, p.To
}

func (p *Pipe) hit(s *Strike, packet Packet, d time.Duration) {
	if client, server := p.ends(); client.Role == Client && packet.Text != nil {
		s.hit(client, server, packet.Call, d)
	}
}

func (p *Pipe) trace(packet Packet, cause string) {
	k := p.From.k
	if !k.Tracing || packet.Text == nil {
		return
	}
	client, server := p.ends()
	e := model.Event{
		At: k.now, Kind: model.Message, Sent: packet.sent, Client: client.Name, Node: server.Name,
		Reply: p.To == client, Version: packet.Request, Text: packet.Text(), Cause: cause,
	}
	if c := packet.Call; c != nil {
		e.Hold, e.Thread, e.Name = c.Hold, c.Thread, c.Name
	}
	k.Events = append(k.Events, e)
}
