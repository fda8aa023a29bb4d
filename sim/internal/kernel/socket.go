package kernel

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"
)

// Peer is what lies beyond a Socket.
type Peer interface {
	// Inline may answer a write at once, on the writer's goroutine.
	Inline(data []byte) (reply []byte, answered bool)
	// Written is given what was written in one step.
	Written(data []byte)
	// HungUp is called when the socket has been closed.
	HungUp()
}

// Socket is one end of a connection. Its net.Conn methods are for client goroutines, the others for its Peer.
type Socket struct {
	Host, Remote *Host
	Peer         Peer

	remoteAddr string
	number     int64
	outgoing   []byte // written in this step

	incoming      []byte
	err           error // what reads return once incoming is empty
	closed        bool
	reading       bool
	readable      chan struct{}
	deadline      time.Duration
	hasDeadline   bool
	expired       bool
	deadlineTimer *Timer
}

func newSocket(host, remote *Host, remoteAddr string) *Socket {
	return &Socket{Host: host, Remote: remote, remoteAddr: remoteAddr, readable: make(chan struct{}, 1)}
}

// Open numbers the socket. That waits until the scheduler first sees it, because dials race.
func (s *Socket) Open() {
	k := s.Host.k
	k.serial++
	s.number = int64(k.serial)
}

// Number orders the sockets that are open. It is 0 before.
func (s *Socket) Number() int64 { return s.number }

// Closed reports whether its own side has closed the socket.
func (s *Socket) Closed() bool { return s.closed }

// Feed gives the socket bytes to read.
func (s *Socket) Feed(data []byte) {
	s.incoming = append(s.incoming, data...)
	s.wake()
}

// EndOfStream has reads fail once they have had all that was fed, and writes at once.
func (s *Socket) EndOfStream() {
	s.err = io.EOF
	s.wake()
}

// Patience reports how much longer a blocked read will wait, if there is one with a deadline.
func (s *Socket) Patience() (time.Duration, bool) {
	return s.deadline - s.Host.k.now, s.reading && s.hasDeadline
}

func (s *Socket) order(rank int) Order {
	return Order{Rank: rank, ID: int64(s.Remote.id)<<40 | s.number, Text: func() string { return string(s.outgoing) }}
}

// Write implements net.Conn. It never blocks.
func (s *Socket) Write(data []byte) (int, error) {
	k := s.Host.k
	k.lock()
	defer k.unlock()
	switch {
	case s.closed:
		return 0, net.ErrClosed
	case s.err != nil:
		return 0, &net.OpError{Op: "write", Net: "tcp", Err: syscall.EPIPE}
	}
	if reply, ok := s.Peer.Inline(data); ok {
		s.incoming = append(s.incoming, reply...)
		if len(reply) > 0 {
			signal(s.readable)
		}
		return len(data), nil
	}
	if k.stopped {
		return 0, net.ErrClosed
	}
	if len(s.outgoing) == 0 {
		s.Host.Defer(s.order(RankWrite), s.flush)
	}
	s.outgoing = append(s.outgoing, data...)
	return len(data), nil
}

func (s *Socket) flush() {
	data := s.outgoing
	s.outgoing = nil
	s.Peer.Written(data)
}

func (s *Socket) wake() {
	if s.reading {
		s.Host.k.Woke()
		signal(s.readable)
	}
}

// Read implements net.Conn.
func (s *Socket) Read(p []byte) (int, error) {
	k := s.Host.k
	k.lock()
	defer k.unlock()
	for waited := false; ; waited = true {
		switch {
		case s.closed, waited && k.stopped && len(s.incoming) == 0 && s.hasDeadline:
			s.reading = false
			return 0, net.ErrClosed
		case len(s.incoming) > 0:
			n := copy(p, s.incoming)
			s.incoming = slices.Delete(s.incoming, 0, n)
			s.stopReading()
			return n, nil
		case s.err != nil:
			s.stopReading()
			return 0, s.err
		case s.expired:
			s.stopReading()
			return 0, &net.OpError{Op: "read", Net: "tcp", Err: os.ErrDeadlineExceeded}
		}
		s.reading = true
		s.watchDeadline()
		over := k.over
		if waited && k.stopped {
			over = nil // with no deadline, only Close ends the read: a reader that nobody stops has leaked
		}
		k.unlock()
		select {
		case <-s.readable:
		case <-over:
			k.Linger()
		}
		k.lock()
	}
}

func (s *Socket) stopReading() {
	s.reading = false
	s.deadlineTimer.Cancel()
	select {
	case <-s.readable:
	default:
	}
}

// watchDeadline makes the read deadline an event, so that a pause holds it up.
func (s *Socket) watchDeadline() {
	s.deadlineTimer.Cancel()
	if !s.hasDeadline {
		return
	}
	s.Host.Defer(s.order(RankDeadline), func() {
		k := s.Host.k
		s.deadlineTimer.Cancel()
		if s.reading && s.hasDeadline {
			s.deadlineTimer = s.Host.After(s.deadline-k.now+s.wakeOffset(), func() {
				s.expired = true
				s.wake()
			})
		}
	})
}

// Close implements net.Conn. A blocked reader wakes in a step of its own.
func (s *Socket) Close() error {
	k := s.Host.k
	k.lock()
	defer k.unlock()
	if s.closed {
		return net.ErrClosed
	}
	s.closed = true
	s.deadlineTimer.Cancel()
	if k.stopped {
		signal(s.readable)
	}
	s.Host.Defer(s.order(RankClose), func() {
		s.Peer.HungUp()
		if s.reading {
			s.Host.After(s.wakeOffset(), s.wake)
		}
	})
	return nil
}

// SetReadDeadline implements net.Conn.
func (s *Socket) SetReadDeadline(t time.Time) error {
	k := s.Host.k
	k.lock()
	defer k.unlock()
	s.deadline, s.hasDeadline, s.expired = s.Host.When(t), !t.IsZero(), false
	if s.reading {
		s.watchDeadline()
	}
	return nil
}

// SetDeadline implements net.Conn.
func (s *Socket) SetDeadline(t time.Time) error { return s.SetReadDeadline(t) }

// SetWriteDeadline implements net.Conn.
func (s *Socket) SetWriteDeadline(time.Time) error { return nil }

// LocalAddr implements net.Conn.
func (s *Socket) LocalAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }

// RemoteAddr implements net.Conn.
func (s *Socket) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(s.remoteAddr))
}

// SyscallConn lets a client find that an idle connection was reset, as it does with a real one.
func (s *Socket) SyscallConn() (syscall.RawConn, error) { return (*probe)(s), nil }

type probe Socket

func (p *probe) Read(func(uintptr) bool) error {
	p.Host.k.lock()
	defer p.Host.k.unlock()
	return p.err
}
func (p *probe) Write(func(uintptr) bool) error { return errors.ErrUnsupported }
func (p *probe) Control(func(uintptr)) error    { return errors.ErrUnsupported }
