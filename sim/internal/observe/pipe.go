package observe

import (
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/kernel"
)

// ReadTimeout is how long a client is expected to wait for a reply that a fault holds up, unless its deadline is later.
const ReadTimeout = 5 * time.Second

// Packet is one message on a Pipe.
type Packet struct {
	Data    []byte // for the digest
	Call    *Call
	Deliver func()
	// OnHeld, if set, is called each time that a fault keeps it from arriving.
	OnHeld func()
	// Text describes it for the history. It is asked for only when tracing, and nil leaves it out.
	Text func() string
	// Request is a request's number, from NumberRequest. Its replies repeat it.
	Request int64
	// Topic, if set, names the request in the account of a fault that strikes it or its reply.
	Topic string

	sent time.Duration
}

// NumberRequest returns a number that no other request of the run has.
func (w *World) NumberRequest() int64 {
	w.requests++
	return w.requests
}

// Pipe carries packets one way between two hosts, in order.
type Pipe struct {
	From, To *Host
	// Extra is added to the latency of each packet.
	Extra time.Duration

	line *kernel.Pipe
	cut  bool
	// reset is how a drop fault ends the connection that the pipe belongs to.
	reset func(*Strike)
	conn  *Conn // nil unless it is half of one
}

// NewPipe opens a pipe.
func (w *World) NewPipe(from, to *Host) *Pipe {
	return &Pipe{From: from, To: to, line: w.Kernel.NewPipe(from.Host, to.Host)}
}

// Cut destroys the packets in the pipe, and all later ones.
func (p *Pipe) Cut() {
	p.cut = true
	p.line.Drain()
}

// Send puts a packet on its way.
func (p *Pipe) Send(packet Packet) {
	w := p.From.w
	packet.sent = w.Now()
	p.announce(packet)
	if p.conn != nil && p.conn.swallows(p, packet) || p.cut {
		return
	}
	takes := p.Extra + p.line.Latency()
	if s := w.takeMessageFault(p, packet); s != nil {
		if s.Kind == faults.Drop {
			p.trace(packet, string(faults.Drop))
			p.reset(s)
			return
		}
		takes += s.Length
	}
	w.surveyor.heldBack(p)
	p.line.Carry(&inFlight{packet, p}, takes)
}

// announce reports the moment that every message of a client's has.
func (p *Pipe) announce(packet Packet) {
	w := p.From.w
	w.surveyor.packet(p, packet.Data)
	client, server := p.ends()
	if packet.Text == nil || client.Role != Client {
		return
	}
	m := faults.Sent
	if p.carriesReplies() {
		m = faults.Answered
	}
	w.Moment(m, Where{Client: client, Server: server})
	w.surveyor.message(p, packet, m)
}

// inFlight is a packet as the kernel carries it.
type inFlight struct {
	Packet
	pipe *Pipe
}

func (f *inFlight) Arrive() {
	w := f.pipe.From.w
	w.fold(uint64(w.Now()))
	w.fold(xxhash.Sum64(f.Data))
	f.pipe.trace(f.Packet, "")
	w.surveyor.packet(f.pipe, f.Data)
	f.Deliver()
}

// HeldUp leaves the evidence.
func (f *inFlight) HeldUp() {
	p := f.pipe
	w := p.From.w
	if rule := w.silenceBetween(p.From, p.To); rule != nil {
		p.hit(rule.strike, f.Packet, min(rule.until-w.Now(), p.patience()))
	} else if stall := p.To.PausedBy(); stall != nil && p.To.Role == Node {
		p.hit(stall, f.Packet, min(stall.Left(), p.patience()))
	}
	if f.OnHeld != nil {
		f.OnHeld()
	}
}

// patience is how long the client will wait for what a fault holds up in the pipe.
func (p *Pipe) patience() time.Duration {
	if p.conn != nil {
		if left, waits := p.conn.socket.Patience(); waits {
			return max(left, ReadTimeout)
		}
	}
	return ReadTimeout
}

// carriesReplies tells the direction. A client process may serve too, even itself.
func (p *Pipe) carriesReplies() bool {
	if p.conn != nil {
		return p == p.conn.down
	}
	return p.To.Role == Client
}

func (p *Pipe) ends() (client, server *Host) {
	if p.carriesReplies() {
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
	w := p.From.w
	if !w.Tracing || packet.Text == nil {
		return
	}
	client, server := p.ends()
	e := model.Event{
		At: w.Now(), Kind: model.Message, Sent: packet.sent, Client: client.Name, Node: server.Name,
		Reply: p.carriesReplies(), Version: packet.Request, Text: packet.Text(), Cause: cause,
	}
	if c := packet.Call; c != nil {
		e.Hold, e.Thread, e.Name = c.Hold, c.Thread, c.Name
	}
	w.Events = append(w.Events, e)
}
