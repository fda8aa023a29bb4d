// Package tcp is the network as a user's code sees it: names, ports, listeners and HTTP.
//
// Its exported functions are for client goroutines.
package tcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"

	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
)

// Network has the addresses of one run. The kernel's mutex guards it.
type Network struct {
	// Strays are the addresses that were asked for, and that no host had.
	Strays []string

	w          *observe.World
	ports      []*port
	sessions   []*session
	transports []*transport
	workload   *observe.Host
}

// New also takes over packages net and net/http, on the seeded runtime.
func New(w *observe.World) *Network {
	n := &Network{w: w}
	w.SetNetwork(standIn{n})
	return n
}

// address is a net.Addr as the user wrote it.
type address struct{ network, text string }

func (a address) Network() string { return a.network }
func (a address) String() string  { return a.text }

var errUnknown = errors.New("the simulated network has no host at this address")

// split returns a host name or IP address in its one spelling, and the port.
func (a address) split() (string, uint16, error) {
	if !slices.Contains([]string{"tcp", "tcp4", "tcp6"}, a.network) {
		return "", 0, errors.New("the simulated network has only TCP")
	}
	name, service, err := net.SplitHostPort(a.text)
	if err != nil {
		return "", 0, err
	}
	number, err := net.LookupPort("tcp", service)
	return canonical(name), uint16(number), err
}

// local is every way to say "this machine".
const local = "localhost"

func canonical(name string) string {
	if ip, _ := netip.ParseAddr(name); name == "" || ip.IsUnspecified() || ip == loopback || ip == netip.IPv6Loopback() {
		return local
	}
	return strings.ToLower(strings.TrimSuffix(name, "."))
}

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// ipOf is on loopback, like those of the lock's servers. A crashed client's successor has the same.
func ipOf(h *observe.Host) netip.Addr {
	if h.Role == observe.Client {
		return netip.AddrFrom4([4]byte{127, 76, 85, byte(h.Index)})
	}
	return netip.AddrFrom4([4]byte{127, 77, byte(h.ID() >> 8), byte(h.ID())})
}

// NameOf returns the host name of a client, which its successors share.
func NameOf(client *observe.Host) string { return fmt.Sprintf("client-%d", client.Index) }

// lookup returns the IP address behind a canonical name. An address that a host has is its own name.
func (n *Network) lookup(name string) (netip.Addr, bool) {
	if name == local {
		return loopback, true
	}
	for _, p := range slices.Backward(n.ports) {
		if p.name == name {
			return ipOf(p.host), true
		}
	}
	for h := range n.w.AllHosts() {
		if name == ipOf(h).String() || h.Role == observe.Client && name == NameOf(h) {
			return ipOf(h), true
		}
	}
	return netip.Addr{}, false
}

// route returns the kernel's address for what listens at a name and port.
func (n *Network) route(from *observe.Host, name string, number uint16) (string, error) {
	if direct := net.JoinHostPort(name, fmt.Sprint(number)); n.w.Served(direct) {
		return direct, nil
	}
	ip, known := n.lookup(name)
	var found *port
	for _, p := range n.ports {
		if p.number != number && !p.anyNumber {
			continue
		}
		// A test often hands the address of a listener on localhost to other processes.
		if ipOf(p.host) == ip || name == local && p.name == local {
			if found == nil || !found.Listening() || p.host == from && p.Listening() {
				found = p
			}
		}
	}
	switch {
	case found != nil:
		return found.key(), nil
	case known && name != local:
		return "", syscall.ECONNREFUSED
	}
	return "", errUnknown
}

// stray leaves word of an unknown address, because the code under test may swallow the error.
func (n *Network) stray(from *observe.Host, text string) {
	from.Defer(kernel.Order{Rank: kernel.RankRecord, Text: func() string { return text }}, func() {
		if !slices.Contains(n.Strays, text) {
			n.Strays = append(n.Strays, text)
			n.w.Log(model.Event{Kind: model.Note, Client: from.Name, Text: from.Name + " asks for " + text + ", which no simulated host has"})
		}
	})
}

// Dial connects a host to one of the lock's servers, or to a listener.
func (n *Network) Dial(ctx context.Context, from *observe.Host, network, text string) (net.Conn, error) {
	to := address{network, text}
	conn, err := n.dial(ctx, from, to)
	if bare, ok := errors.AsType[*net.OpError](err); ok {
		err = bare.Err
	}
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Addr: to, Err: err}
	}
	return conn, nil
}

func (n *Network) dial(ctx context.Context, from *observe.Host, to address) (net.Conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	name, number, err := to.split()
	key, over := "", false
	n.w.Locked(func() {
		if over = n.w.Stopped(); err == nil {
			key, err = n.route(from, name, number)
		}
		if err != nil && !errors.Is(err, syscall.ECONNREFUSED) {
			n.stray(from, to.text)
		}
	})
	if over {
		n.w.Linger()
		return nil, net.ErrClosed
	}
	if err != nil {
		return nil, err
	}
	deadline, _ := ctx.Deadline()
	return from.DialBy(deadline, kernel.Order{Rank: kernel.RankCommand, ID: -2, Text: func() string { return key }}, key)
}

// Shut ends every connection to a listener, at both ends, once the run is over.
func (n *Network) Shut() {
	n.w.Locked(func() {
		for _, s := range n.sessions {
			s.conn.Sever()
			s.Closed()
		}
	})
}
