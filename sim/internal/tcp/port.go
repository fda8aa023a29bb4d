package tcp

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
)

// port is a listener, and where it can be reached.
type port struct {
	*kernel.Listener
	n      *Network
	host   *observe.Host
	name   string // canonical
	number uint16
	// anyNumber marks the simulator's own HTTP servers, so that a URL from production needs no change.
	anyNumber bool
}

const firstFreePort = 49152

func (p *port) key() string { return netip.AddrPortFrom(ipOf(p.host), p.number).String() }

// listen opens a port on a client or, if that is nil, on a service that has the name in the address.
func (n *Network) listen(host *observe.Host, at address, anyNumber bool) (net.Listener, error) {
	name, number, err := at.split()
	p := &port{n: n, host: host, name: name, number: number, anyNumber: anyNumber}
	if err == nil {
		n.w.Locked(func() { err = p.open() })
	}
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: at.network, Addr: at, Err: err}
	}
	return p.Listener, nil
}

func (p *port) open() error {
	n := p.n
	for free := uint16(firstFreePort); p.number == 0; free++ {
		if !slices.ContainsFunc(n.ports, func(other *port) bool { return other.number == free }) {
			p.number = free
		}
	}
	if slices.ContainsFunc(n.ports, p.clashes) || n.w.Served(net.JoinHostPort(p.name, fmt.Sprint(p.number))) && p.host == nil {
		return syscall.EADDRINUSE
	}
	if p.host == nil {
		p.host = p.service()
	}
	shown, err := netip.ParseAddr(p.name)
	if p.name == local {
		shown = loopback
	} else if err != nil {
		shown = ipOf(p.host)
	}
	p.Listener = p.host.Listen(netip.AddrPortFrom(shown, p.number))
	n.ports = append(n.ports, p)
	p.host.Offer(p.key(), p)
	return nil
}

// clashes reports whether another port is in p's way. Each client has a localhost of its own, and the services share one.
func (p *port) clashes(other *port) bool {
	sameMachine := p.host == other.host || p.host == nil && other.host.Role == observe.Service && p.name == other.name
	return other.number == p.number && other.Listening() && (sameMachine || p.name == other.name && p.name != local)
}

// service returns the host of the service that has p's name, which it adds if there is none.
func (p *port) service() *observe.Host {
	label := p.name
	if p.name == local {
		label = fmt.Sprintf("%s:%d", local, p.number)
	}
	for _, other := range p.n.ports {
		if other.host.Role == observe.Service && other.host.Name == label {
			return other.host
		}
	}
	return p.n.w.AddHost(label, observe.Service, 0)
}

// Accept implements observe.Server.
func (p *port) Accept(c *observe.Conn) (observe.Session, *observe.Strike) {
	if !p.Listening() {
		return nil, nil
	}
	s := &session{port: p, conn: c}
	p.n.sessions = append(p.n.sessions, s)
	if !p.anyNumber { // an HTTP server has nothing to say first
		c.Greet(s.admit)
	}
	return s, nil
}

// session joins a client's connection to the socket that the listener's goroutines read.
type session struct {
	port   *port
	conn   *observe.Conn
	socket *kernel.Socket // nil until word of the connection has arrived
	exchange
}

func (s *session) admit() {
	switch client := s.conn.Client; {
	case s.socket != nil:
	case s.port.Listening():
		s.socket = s.port.Admit(client.Host, netip.AddrPortFrom(ipOf(client), firstFreePort).String(), serverEnd{s})
	default:
		s.conn.Reset(nil)
	}
}

func (*session) Inline([]byte) ([]byte, bool) { return nil, false }

func (s *session) Receive(data []byte, _ *observe.Call) {
	if s.admit(); s.socket != nil {
		s.requestArrives(data)
		s.socket.Feed(data)
	}
}

func (s *session) Closed() {
	if s.socket != nil {
		s.socket.EndOfStream()
	}
}

// serverEnd takes what the listener's goroutines do with their socket.
type serverEnd struct{ s *session }

func (serverEnd) Inline([]byte) ([]byte, bool) { return nil, false }

func (e serverEnd) Written(data []byte) {
	if s := e.s; !s.conn.Server.Dead() {
		s.replyLeaves(data)
		s.conn.Send(data, nil)
	}
}

func (e serverEnd) HungUp() { e.s.conn.Reset(nil) }
