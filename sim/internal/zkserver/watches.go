package zkserver

import "slices"

const notificationXid = -1

type eventType int32

const (
	nodeCreated     eventType = 1
	nodeDeleted     eventType = 2
	dataChanged     eventType = 3
	childrenChanged eventType = 4
)

// watch is on a node's children, or else on its data and existence.
type watch struct {
	path     string
	children bool
}

// fire tells each connection that watches for the event, once, and forgets its watch.
func (s *Server) fire(event eventType, path string) {
	onData, onChildren := watch{path, false}, watch{path, true}
	for _, c := range s.conns {
		before := len(c.watches)
		if event != childrenChanged {
			delete(c.watches, onData)
		}
		if event == childrenChanged || event == nodeDeleted {
			delete(c.watches, onChildren)
		}
		if len(c.watches) < before {
			c.notify(event, path)
		}
	}
}

func (c *Conn) notify(event eventType, path string) {
	const syncConnected = 3
	c.peer.Notify(reply(notificationXid, -1, ok, encoder{}.int32(int32(event)).int32(syncConnected).string(path)))
}

// restore sets a reconnected client's watches again, and fires those whose event it missed.
// The paths are sorted because the Go client lists them in map order.
func (s *Server) restore(c *Conn, r Request) {
	for _, path := range slices.Sorted(slices.Values(r.dataWatches)) {
		switch n := s.nodes[path]; {
		case n == nil:
			c.notify(nodeDeleted, path)
		case n.mzxid > r.since:
			c.notify(dataChanged, path)
		default:
			c.watches[watch{path, false}] = true
		}
	}
	for _, path := range slices.Sorted(slices.Values(r.existWatches)) {
		if s.nodes[path] != nil {
			c.notify(nodeCreated, path)
		} else {
			c.watches[watch{path, false}] = true
		}
	}
	for _, path := range slices.Sorted(slices.Values(r.childWatches)) {
		switch n := s.nodes[path]; {
		case n == nil:
			c.notify(nodeDeleted, path)
		case n.pzxid > r.since:
			c.notify(childrenChanged, path)
		default:
			c.watches[watch{path, true}] = true
		}
	}
}
