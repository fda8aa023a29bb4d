package kernel

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"
)

// Server is what listens at an address.
//
// go-redis holds mutexes across dials and handshakes, and a goroutine that waits for a mutex stops
// simulated time. So Accept and Session.Inline run at once, on the client's goroutine, in no fixed order.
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

// AddNode adds one of the lock's servers. Its address is on loopback, at a port
// that nobody serves, so that a client that ignores its dialer reaches nothing real.
func (k *Kernel) AddNode(name string, server Server) *Host {
	index := len(k.Hosts(Node)) + 1
	h := k.AddHost(name, Node, index)
	h.Addr, h.server = fmt.Sprintf("127.76.83.%d:%d", index, index+1), server
	return h
}

// AddService adds a server that faults aimed at the lock's servers leave alone.
func (k *Kernel) AddService(name string, server Server) *Host {
	h := k.AddHost(name, Service, 0)
	h.Addr, h.server = fmt.Sprintf("127.76.84.%d:1", h.id+1), server
	return h
}

// Conn is a connection. Its net.Conn methods are for client goroutines, the others for its server.
type Conn struct {
	Client, Server *Host
	// Abandoned is true once the client has closed the connection or died, though the server may not know.
	Abandoned bool
	// Received is the number of the last request to reach the server.
	Received int64

	session  Session
	up, down *Pipe
	detached bool   // the server's end is closed
	outgoing []byte // written in this step

	muted, hung *Strike // the silence that it suffers, and the hang during which it was dialled
	muteEnd     *Timer
	hits        []int // their places in the history

	incoming      []byte
	err           error // what reads return once incoming is empty
	closed        bool
	reading       bool
	readable      chan struct{}
	deadline      time.Time
	expired       bool
	deadlineTimer *Timer
	number        int64
}

// Dial connects in zero time: even across a silent link, for a dead client, and once the run
// is over, because go-redis would back off with a mutex held. It is for client goroutines.
func (h *Host) Dial(addr string) (net.Conn, error) {
	k := h.k
	k.mu.Lock()
	defer k.mu.Unlock()
	i := slices.IndexFunc(k.hosts, func(server *Host) bool { return server.Addr == addr })
	if i < 0 {
		return nil, refused()
	}
	c := &Conn{Client: h, Server: k.hosts[i], readable: make(chan struct{}, 1)}
	session, down := c.Server.server.Accept(c)
	if down != nil {
		// After many refusals go-redis fails fast, and probes once a second.
		h.Defer(Order{Rank: RankRecord, ID: -int64(i)}, func() { down.Hit(h, c.Server, time.Second) })
		return nil, refused()
	}
	c.session = session
	c.hung, _ = h.hangOn(addr)
	h.conns, c.Server.conns = append(h.conns, c), append(c.Server.conns, c)
	return c, nil
}

func refused() error { return &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED} }

// open numbers the connection when the scheduler first sees it, because dials race.
func (c *Conn) open() {
	if c.up != nil {
		return
	}
	k := c.Client.k
	k.serial++
	c.number = int64(k.serial)
	c.up, c.down = k.NewPipe(c.Client, c.Server), k.NewPipe(c.Server, c.Client)
	c.up.reset, c.down.reset = c.Reset, c.Reset
	c.up.conn, c.down.conn = c, c
}

func (c *Conn) order(rank int) Order {
	return Order{Rank: rank, ID: int64(c.Server.id)<<40 | c.number, Text: func() string { return string(c.outgoing) }}
}

// Write implements net.Conn. It never blocks.
func (c *Conn) Write(data []byte) (int, error) {
	k := c.Client.k
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case c.closed:
		return 0, net.ErrClosed
	case c.err != nil:
		return 0, &net.OpError{Op: "write", Net: "tcp", Err: syscall.EPIPE}
	}
	if reply, ok := c.session.Inline(data); ok {
		c.incoming = append(c.incoming, reply...)
		if len(reply) > 0 {
			c.signal()
		}
		return len(data), nil
	}
	if k.stopped {
		return 0, net.ErrClosed
	}
	if len(c.outgoing) == 0 {
		c.Client.Defer(c.order(RankWrite), c.flush)
	}
	c.outgoing = append(c.outgoing, data...)
	return len(data), nil
}

func (c *Conn) flush() {
	data := c.outgoing
	c.outgoing = nil
	c.open()
	c.awaitHang()
	if c.detached && c.muted == nil || c.Client.dead {
		return
	}
	if c.Server.Role == Node {
		c.Client.k.Requests++
	}
	call, request := c.session.Sent(data), c.Client.k.NumberRequest()
	c.up.Send(Packet{
		Data: data, Call: call, Request: request,
		Text: func() string { return c.session.Describe(data, false) },
		Deliver: func() {
			c.Received = request
			c.session.Receive(data, call)
		},
	})
}

// Send answers the last request received. The call behind it may be nil.
func (c *Conn) Send(data []byte, call *Call) { c.Answer(c.Received, data, call) }

// Push sends the client what it did not ask for.
func (c *Conn) Push(data []byte) { c.Answer(0, data, nil) }

// Answer is Send for a server that may have received later requests.
func (c *Conn) Answer(request int64, data []byte, call *Call) {
	if c.detached {
		return
	}
	c.open()
	if call != nil && call.Answered != nil {
		call.Answered(c.Server.Name, data)
	}
	c.down.Send(Packet{
		Data: data, Call: call, Request: request,
		Text: func() string { return c.session.Describe(data, true) },
		Deliver: func() {
			if c.closed {
				return
			}
			if call != nil {
				call.Node = c.Server.Name
			}
			c.incoming = append(c.incoming, data...)
			c.wake()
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
	c.down.Send(Packet{Deliver: func() {
		if s != nil && !c.closed {
			s.Hit(c.Client, c.Server, 0)
		}
		c.err = io.EOF
		c.wake()
	}})
}

// Session returns the server's end.
func (c *Conn) Session() Session { return c.session }

// Conns returns a server's connections, or a client's.
func (h *Host) Conns() []*Conn {
	conns := slices.Clone(h.conns)
	slices.SortStableFunc(conns, func(a, b *Conn) int {
		if a.Client != b.Client {
			return a.Client.id - b.Client.id
		}
		return int(a.number - b.number)
	})
	return conns
}

func (c *Conn) detach() {
	if !c.detached {
		c.detached = true
		c.Server.conns = without(c.Server.conns, c)
		// Not at once: the server may be in the middle of this session's command.
		c.Client.k.After(0, c.session.Closed)
	}
}

func (c *Conn) hangUp() {
	c.open()
	c.Abandoned = true
	c.shedFaults()
	c.Client.conns = without(c.Client.conns, c)
	c.up.Send(Packet{Deliver: c.detach})
}

func (c *Conn) wake() {
	if c.reading {
		c.Client.k.Woke()
		c.signal()
	}
}

func (c *Conn) signal() {
	select {
	case c.readable <- struct{}{}:
	default:
	}
}

// Read implements net.Conn.
func (c *Conn) Read(p []byte) (int, error) {
	k := c.Client.k
	k.mu.Lock()
	defer k.mu.Unlock()
	for waited := false; ; waited = true {
		switch {
		case c.closed, waited && k.stopped && len(c.incoming) == 0 && !c.deadline.IsZero():
			c.reading = false
			return 0, net.ErrClosed
		case len(c.incoming) > 0:
			n := copy(p, c.incoming)
			c.incoming = slices.Delete(c.incoming, 0, n)
			c.stopReading()
			return n, nil
		case c.err != nil:
			c.stopReading()
			return 0, c.err
		case c.expired:
			c.stopReading()
			return 0, &net.OpError{Op: "read", Net: "tcp", Err: os.ErrDeadlineExceeded}
		}
		c.reading = true
		c.watchDeadline()
		over := k.over
		if waited && k.stopped {
			over = nil // with no deadline, only Close ends the read: a reader that nobody stops has leaked
		}
		k.mu.Unlock()
		select {
		case <-c.readable:
		case <-over:
			time.Sleep(afterlifeLag)
		}
		k.mu.Lock()
	}
}

func (c *Conn) stopReading() {
	c.reading = false
	c.deadlineTimer.Cancel()
	select {
	case <-c.readable:
	default:
	}
}

// watchDeadline makes the read deadline an event, so that a pause holds it up.
func (c *Conn) watchDeadline() {
	c.deadlineTimer.Cancel()
	if c.deadline.IsZero() {
		return
	}
	c.Client.Defer(c.order(RankDeadline), func() {
		k := c.Client.k
		c.deadlineTimer.Cancel()
		if c.reading && !c.deadline.IsZero() {
			c.deadlineTimer = c.Client.After(c.deadline.Sub(k.start)-k.now+time.Duration(1+c.number%499), func() {
				c.expired = true
				c.wake()
			})
		}
	})
}

// Close implements net.Conn. A blocked reader wakes in a step of its own.
func (c *Conn) Close() error {
	k := c.Client.k
	k.mu.Lock()
	defer k.mu.Unlock()
	if c.closed {
		return net.ErrClosed
	}
	c.closed = true
	c.deadlineTimer.Cancel()
	if k.stopped {
		c.signal()
	}
	c.Client.Defer(c.order(RankClose), func() {
		c.hangUp()
		if c.reading {
			c.Client.After(time.Duration(1+c.number%499), c.wake)
		}
	})
	return nil
}

// SetReadDeadline implements net.Conn.
func (c *Conn) SetReadDeadline(t time.Time) error {
	k := c.Client.k
	k.mu.Lock()
	defer k.mu.Unlock()
	c.deadline, c.expired = t, false
	if c.reading {
		c.watchDeadline()
	}
	return nil
}

// SetDeadline implements net.Conn.
func (c *Conn) SetDeadline(t time.Time) error { return c.SetReadDeadline(t) }

// SetWriteDeadline implements net.Conn.
func (c *Conn) SetWriteDeadline(time.Time) error { return nil }

// LocalAddr implements net.Conn.
func (c *Conn) LocalAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }

// RemoteAddr implements net.Conn.
func (c *Conn) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(c.Server.Addr))
}

// SyscallConn lets go-redis find that an idle connection was reset, as it does with a socket.
func (c *Conn) SyscallConn() (syscall.RawConn, error) { return (*probe)(c), nil }

type probe Conn

func (p *probe) Read(func(uintptr) bool) error {
	p.Client.k.mu.Lock()
	defer p.Client.k.mu.Unlock()
	return p.err
}
func (p *probe) Write(func(uintptr) bool) error { return errors.ErrUnsupported }
func (p *probe) Control(func(uintptr)) error    { return errors.ErrUnsupported }
