package observe

import (
	"fmt"
	"iter"
	"slices"

	"github.com/locksim/locksim/sim/internal/kernel"
)

// Role is what a host is for.
type Role int

// The roles.
const (
	Client  Role = iota
	Node         // one of the lock's servers
	Service      // a database, a gateway or another fake
	Guide        // tells clients where the lock's servers are
)

// Host is a process, and its part in the run.
type Host struct {
	*kernel.Host
	Role  Role
	Index int // from 1 among its role; a crashed client's successor has the same
	Addr  string
	// Calls are a client's calls on the lock that have not returned, oldest first.
	Calls []*Call
	// Discovering counts the client's open questions about where the shards are. Any server may hold those up.
	Discovering int
	// OnHeard, if set, is called when the client has heard that one of its records is gone.
	OnHeard func()
	// OnDeath are called as a client crashes, while it can still send.
	OnDeath []func()

	w       *World
	conns   []*Conn
	pauses  []*Strike
	dialled bool // by a client
}

// Returned takes a call off the client's Calls.
func (h *Host) Returned(c *Call) {
	for _, part := range c.All() {
		part.Done, h.Calls = true, without(h.Calls, part)
	}
}

// AddHost adds a client or a service.
func (w *World) AddHost(name string, role Role, index int) *Host {
	h := &Host{Host: w.Kernel.AddHost(name), Role: role, Index: index, w: w}
	w.hosts = append(w.hosts, h)
	for _, tell := range w.onNewHost {
		tell(h)
	}
	return h
}

// Hosts returns the living hosts that have a role.
func (w *World) Hosts(role Role) []*Host {
	var hosts []*Host
	for _, h := range w.hosts {
		if h.Role == role && !h.Dead() {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

// AddNode adds one of the lock's servers. Its address is on loopback, at a port
// that nobody serves, so that a client that ignores its dialer reaches nothing real.
func (w *World) AddNode(name string, server Server) *Host {
	index := len(w.Hosts(Node)) + 1
	h := w.AddHost(name, Node, index)
	h.serve(fmt.Sprintf("127.76.83.%d:%d", index, index+1), server)
	return h
}

// AddGuide adds a server that faults aimed at the lock's servers leave alone.
func (w *World) AddGuide(name string, server Server) *Host {
	role := Guide
	if !w.Seeded() { // where only its announcements travel, and count as those of a service
		role = Service
	}
	h := w.AddHost(name, role, 0)
	h.serve(fmt.Sprintf("127.76.84.%d:1", h.ID()+1), server)
	return h
}

// Conns returns a server's connections, or a client's.
func (h *Host) Conns() []*Conn {
	conns := slices.Clone(h.conns)
	slices.SortStableFunc(conns, func(a, b *Conn) int {
		if a.Client != b.Client {
			return a.Client.ID() - b.Client.ID()
		}
		return int(a.socket.Number() - b.socket.Number())
	})
	return conns
}

// AllHosts yields every host, dead or alive.
func (w *World) AllHosts() iter.Seq[*Host] { return slices.Values(w.hosts) }
