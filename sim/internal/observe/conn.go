package observe

import (
	"net"
	"time"

	"github.com/locksim/locksim/sim/internal/kernel"
)

// Server is what listens at an address.
//
// Accept and Session.Inline run at once, on the client's goroutine: on the stock runtime, in no fixed order.
type Server interface {
	// Accept returns the server's end of a new connection or, to refuse it, the fault that has the server down.
	Accept(c *Conn) (Session, *Strike)
}

// Session is the server's end of a connection.
type Session interface {
	// Inline may answer a write in zero time. It must leave alone whatever other sessions can see.
	Inline(data []byte) (reply []byte, answered bool)
	// Sent is told of a write as it leaves the client. It reports moments, and returns the call behind
	// the write, if known. It may reorder in place what the client wrote in no fixed order.
	Sent(data []byte) *Call
	// Receive is given the write when it arrives.
	Receive(data []byte, call *Call)
	// Closed is called once, when the server learns that the connection is gone.
	Closed()
	// Describe puts a request or a reply in words.
	Describe(data []byte, reply bool) string
}

// Conn is a connection between a client and a Server.
type Conn struct {
	Client, Server *Host
	// Abandoned is true once the client has closed the connection or died, though the server may not know.
	Abandoned bool
	// Received is the number of the last request to reach the server.
	Received int64

	socket   *kernel.Socket
	session  Session
	up, down *Pipe
	detached bool // the server's end is closed
	awaits   bool // the client has had nothing since it last wrote

	muted, hung *Strike // the silence that it suffers, and the hang during which it was dialled
	muteEnd     *kernel.Timer
	hits        []int // their places in the history
}

// ConnOf returns the connection behind what Dial gave.
func ConnOf(dialled net.Conn) *Conn { return dialled.(*kernel.Socket).Peer.(*Conn) }

// Topical is a Session that can say what its client is asking for, so that a fault can say what it struck.
type Topical interface {
	Topic() string
}

func (h *Host) serve(addr string, server Server) {
	h.Addr = addr
	h.Offer(addr, server)
}

// Offer puts a server at one of the host's addresses. It may refuse with no fault to blame.
func (h *Host) Offer(addr string, server Server) {
	h.Serve(addr, func(socket *kernel.Socket) kernel.Peer {
		client := h.w.HostOf(socket.Host)
		c := &Conn{Client: client, Server: h, socket: socket}
		h.dialled = true
		session, down := server.Accept(c)
		if down != nil {
			// After many refusals go-redis fails fast, and probes once a second.
			client.Defer(kernel.Order{Rank: kernel.RankRecord, ID: -int64(h.ID())}, func() { down.Hit(client, h, time.Second) })
		}
		if session == nil || down != nil {
			return nil
		}
		c.session = session
		c.hung, _ = client.hangOn(addr)
		client.conns, h.conns = append(client.conns, c), append(h.conns, c)
		return c
	})
}

func (c *Conn) open() {
	if c.up != nil {
		return
	}
	w := c.Client.w
	c.socket.Open()
	c.up, c.down = w.NewPipe(c.Client, c.Server), w.NewPipe(c.Server, c.Client)
	c.up.reset, c.down.reset = c.Reset, c.Reset
	c.up.conn, c.down.conn = c, c
}

// Greet sends the server word of a new connection, for a server that may speak first.
func (c *Conn) Greet(arrived func()) {
	c.Client.Defer(kernel.Order{Rank: kernel.RankRecord}, func() {
		c.open()
		c.up.Send(Packet{Deliver: arrived})
	})
}

// Sever ends the client's reads, once the run is over.
func (c *Conn) Sever() { c.socket.EndOfStream() }

// Inline implements kernel.Peer.
func (c *Conn) Inline(data []byte) ([]byte, bool) { return c.session.Inline(data) }

// Written implements kernel.Peer.
func (c *Conn) Written(data []byte) {
	c.open()
	c.awaitHang()
	c.awaits = true
	if c.detached && c.muted == nil || c.Client.Dead() {
		return
	}
	if c.Server.Role == Node {
		c.Client.w.Requests++
	}
	call, request := c.session.Sent(data), c.Client.w.NumberRequest()
	c.up.Send(Packet{
		Data: data, Call: call, Request: request, Topic: c.topic(),
		Text: func() string { return c.session.Describe(data, false) },
		Deliver: func() {
			c.Received = request
			c.session.Receive(data, call)
		},
	})
}

func (c *Conn) topic() string {
	if s, ok := c.session.(Topical); ok {
		return s.Topic()
	}
	return ""
}

// Send answers the last request received. The call behind it may be nil.
func (c *Conn) Send(data []byte, call *Call) { c.Answer(c.Received, data, call) }

// SendThen is Send, and calls arrived just before the client can read the answer.
func (c *Conn) SendThen(data []byte, call *Call, arrived func()) {
	c.send(c.Received, data, call, arrived)
}

// Push sends the client what it did not ask for.
func (c *Conn) Push(data []byte) { c.Answer(0, data, nil) }

// Announce pushes word that a fault has replaced a server. The client then drops its connections to that server,
// so the fault reaches one that was paused only now.
func (c *Conn) Announce(data []byte, s *Strike, replaced *Host) {
	w := c.Client.w
	due := w.Now() + kernel.MaxLatency
	c.send(0, data, nil, func() {
		if w.Seeded() && w.Now() > due {
			s.Hit(c.Client, replaced, time.Millisecond)
		}
	})
}

// Answer is Send for a server that may have received later requests.
func (c *Conn) Answer(request int64, data []byte, call *Call) { c.send(request, data, call, func() {}) }

func (c *Conn) send(request int64, data []byte, call *Call, arrived func()) {
	if c.detached {
		return
	}
	c.open()
	if call != nil && call.Answered != nil {
		call.Answered(c.Server.Name, data)
	}
	c.down.Send(Packet{
		Data: data, Call: call, Request: request, Topic: c.topic(),
		Text: func() string { return c.session.Describe(data, true) },
		Deliver: func() {
			if c.socket.Closed() {
				return
			}
			if call != nil {
				call.Node = c.Server.Name
			}
			arrived()
			c.awaits = false
			c.socket.Feed(data)
		},
	})
}

// Reset closes the server's end. What the server has sent still arrives; what it has not read is gone.
// The fault to blame may be nil.
func (c *Conn) Reset(s *Strike) {
	if c.detached {
		return
	}
	c.open()
	c.detach()
	c.up.Cut()
	c.down.Send(c.endOfStream(s))
}

func (c *Conn) endOfStream(s *Strike) Packet {
	return Packet{Deliver: func() {
		if s != nil && !c.socket.Closed() {
			s.Hit(c.Client, c.Server, 0)
		}
		c.socket.EndOfStream()
	}}
}

// Cut is Reset by something near the client, such as a proxy: word of it needs no link to the server, and replies on their way are gone.
func (c *Conn) Cut(s *Strike) {
	if c.detached || c.muted != nil {
		c.Reset(s)
		return
	}
	c.open()
	c.detach()
	c.up.Cut()
	c.down.Cut()
	// A pipe to itself gives each end of stream an instant of its own, and waits out a pause.
	c.Client.w.NewPipe(c.Client, c.Client).Send(c.endOfStream(s))
}

// Session returns the server's end.
func (c *Conn) Session() Session { return c.session }

func (c *Conn) detach() {
	if !c.detached {
		c.detached = true
		c.Server.conns = without(c.Server.conns, c)
		// Not at once: the server may be in the middle of this session's command.
		c.Client.w.After(0, c.session.Closed)
	}
}

// HungUp implements kernel.Peer.
func (c *Conn) HungUp() {
	c.open()
	c.Abandoned = true
	c.Client.w.surveyor.hungUp(c)
	c.shedFaults()
	c.Client.conns = without(c.Client.conns, c)
	c.up.Send(Packet{Deliver: c.detach})
}
