package tcp

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"

	"github.com/locksim/locksim/sim/internal/observe"
)

// standIn is the seeded runtime's Network. It acts for the process of the calling goroutine.
type standIn struct{ n *Network }

var errInStep = errors.New("the network cannot be used from a function that the simulator runs in a step of its own, such as that given to Service.Call")

// caller is the calling goroutine's host. Those that no process started share one.
func (s standIn) caller() (h *observe.Host, _ error) {
	n := s.n
	if !n.w.InProcess() {
		return nil, errInStep
	}
	n.w.Peek(func() {
		if h = n.w.Visitor(); h != nil {
			return
		}
		if n.workload == nil {
			n.workload = n.w.AddHost("the workload", observe.Service, 0)
		}
		h = n.workload
	})
	return h, nil
}

func (s standIn) Dial(ctx context.Context, network, text string) (net.Conn, error) {
	from, err := s.caller()
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Addr: address{network, text}, Err: err}
	}
	return s.n.Dial(ctx, from, network, text)
}

func (s standIn) Listen(network, text string) (net.Listener, error) {
	at := address{network, text}
	host, err := s.caller()
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: network, Addr: at, Err: err}
	}
	if host.Role != observe.Client {
		host = nil
	}
	return s.n.listen(host, at, false)
}

func (s standIn) Lookup(name string) (ip netip.Addr, _ error) {
	from, err := s.caller()
	if err != nil {
		return ip, &net.DNSError{Err: err.Error(), Name: name}
	}
	known := false
	s.n.w.Locked(func() {
		if ip, known = s.n.lookup(canonical(name)); !known {
			s.n.stray(from, name)
		}
	})
	if !known {
		return ip, &net.DNSError{Err: "the simulated network has no such host", Name: name, IsNotFound: true}
	}
	return ip, nil
}

func (s standIn) InPlaceOf(t *http.Transport) http.RoundTripper {
	host, err := s.caller()
	if err != nil {
		return refusal{err}
	}
	return s.n.copyFor(host, t)
}

type refusal struct{ err error }

func (r refusal) RoundTrip(*http.Request) (*http.Response, error) { return nil, r.err }
