package kernel

import (
	"net"
	"net/netip"
	"syscall"
)

// Acceptor returns the far side of a socket that has dialled, or nil to refuse it.
// It runs at once, on the dialler's goroutine, with the kernel locked.
type Acceptor func(s *Socket) Peer

type listener struct {
	host   *Host
	accept Acceptor
}

// Serve puts a server that is made of callbacks at an address.
func (h *Host) Serve(addr string, accept Acceptor) { h.k.listeners[addr] = listener{h, accept} }

// Dial connects in zero time: even across a severed link, for a dead host, and once the run is over.
// What is written then suffers for it. It is for client goroutines.
func (h *Host) Dial(addr string) (net.Conn, error) {
	k := h.k
	k.lock()
	defer k.unlock()
	if l, found := k.listeners[addr]; found {
		s := newSocket(h, l.host, addr)
		if s.Peer = l.accept(s); s.Peer != nil {
			return s, nil
		}
	}
	return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
}

// Listen is Serve for a server that is made of goroutines. It is for client goroutines.
func (h *Host) Listen(addr string) (net.Listener, error) {
	at, err := netip.ParseAddrPort(addr)
	l := &netListener{host: h, addr: at, arrived: make(chan struct{}, 1), closed: make(chan struct{})}
	h.k.Locked(func() {
		if _, taken := h.k.listeners[addr]; taken {
			err = syscall.EADDRINUSE
		} else if err == nil {
			h.Serve(addr, l.connect)
		}
	})
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: "tcp", Err: err}
	}
	return l, nil
}

type netListener struct {
	host            *Host
	addr            netip.AddrPort
	backlog         []*Socket
	arrived, closed chan struct{}
	closing         bool
}

func (l *netListener) connect(near *Socket) Peer {
	k := l.host.k
	far := newSocket(l.host, near.Host, "127.0.0.1:0")
	there := &direction{k.NewPipe(near.Host, l.host), far}
	far.Peer = &direction{k.NewPipe(l.host, near.Host), near}
	near.Host.Defer(Order{Rank: RankRecord}, func() {
		near.Open()
		far.Open()
		there.send(func() {
			if l.closing {
				far.Peer.HungUp()
				return
			}
			l.backlog = append(l.backlog, far)
			k.Woke()
			signal(l.arrived)
		})
	})
	return there
}

func (l *netListener) Accept() (conn net.Conn, _ error) {
	for {
		l.host.k.Peek(func() {
			if len(l.backlog) > 0 {
				conn, l.backlog = l.backlog[0], l.backlog[1:]
			}
		})
		if conn != nil {
			return conn, nil
		}
		select {
		case <-l.arrived:
		case <-l.closed:
			return nil, net.ErrClosed
		}
	}
}

func (l *netListener) Close() error {
	l.host.k.Locked(func() {
		if l.closing {
			return
		}
		delete(l.host.k.listeners, l.addr.String())
		for _, s := range l.backlog {
			l.host.Defer(s.order(RankClose), s.Peer.HungUp)
		}
		l.closing, l.backlog = true, nil
		close(l.closed)
	})
	return nil
}

func (l *netListener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.addr) }

// direction takes what one socket writes to another.
type direction struct {
	pipe *Pipe
	to   *Socket
}

func (*direction) Inline([]byte) ([]byte, bool) { return nil, false }
func (d *direction) Written(data []byte)        { d.send(func() { d.to.Feed(data) }) }
func (d *direction) HungUp()                    { d.send(d.to.EndOfStream) }
func (d *direction) send(arrive func())         { d.pipe.Carry(plainPacket(arrive), d.pipe.Latency()) }

type plainPacket func()

func (p plainPacket) Arrive() { p() }
func (plainPacket) HeldUp()   {}
