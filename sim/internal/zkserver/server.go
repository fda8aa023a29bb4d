// Package zkserver is one ZooKeeper server's data and wire protocol, as far as locks need them.
//
// It is passive and deterministic: no goroutine, socket or clock. Its caller orders the writes
// into a log of [Txn] values. Servers that apply the same log hold the same data.
package zkserver

import (
	"bytes"
	"slices"
	"time"
)

// Peer is the way back to a client. Its methods must not call the Server.
type Peer interface {
	Reply(packet []byte)
	Notify(packet []byte) // a watch fired
	Close()
}

// Conn is a connection with a session. Its watches die with it.
type Conn struct {
	Session int64

	peer    Peer
	watches map[watch]bool
}

// Txn is a write with its place in the log. One that fails takes a place too.
type Txn struct {
	Zxid    int64
	Time    time.Time
	Session int64
	Request Request
	Timeout time.Duration // of a new session
	Moved   bool          // the session has since connected to another server, so the request fails
}

// Change is a node appearing or going.
type Change struct {
	Path       string
	Owner      int64 // the session of an ephemeral node
	Sequential bool  // known only when it appears
	Deleted    bool
}

type session struct {
	timeout    time.Duration
	ephemerals []string // oldest first
}

// Server is one copy of the data, with the connections that it serves.
type Server struct {
	zxid     int64
	nodes    map[string]*node
	sessions map[int64]*session
	conns    []*Conn
	changes  []Change // of the Txn being applied
}

// New returns a server that has only the root node.
func New() *Server {
	return &Server{nodes: map[string]*node{"/": {}}, sessions: map[int64]*session{}}
}

// Zxid is that of the last write applied.
func (s *Server) Zxid() int64 { return s.zxid }

// Negotiate returns the timeout that a new session gets.
func Negotiate(asked, tick time.Duration) time.Duration { return min(max(asked, 2*tick), 20*tick) }

func password(session int64) []byte { return encoder{}.int64(session).int64(^session) }

// Authentic reports whether h has the password of the session that it names.
func (h Hello) Authentic() bool { return bytes.Equal(h.password, password(h.Session)) }

// Accept answers a Hello, and closes the session's earlier connection to this server.
// If the session is unknown (0 always is), it tells the client that it has expired, and returns nil.
func (s *Server) Accept(peer Peer, id int64) *Conn {
	s.hangUp(id)
	known := s.sessions[id]
	if known == nil {
		peer.Reply(welcome(0, 0, make([]byte, 16)))
		peer.Close()
		return nil
	}
	c := &Conn{Session: id, peer: peer, watches: map[watch]bool{}}
	s.conns = append(s.conns, c)
	peer.Reply(welcome(known.timeout, id, password(id)))
	return c
}

func welcome(timeout time.Duration, session int64, password []byte) []byte {
	const protocolVersion, readWrite = 0, 0
	return append(encoder{}.int32(protocolVersion).int32(int32(timeout.Milliseconds())).int64(session).bytes(password), readWrite).framed()
}

// Detach forgets a connection that has ended. Its session lives on.
func (s *Server) Detach(c *Conn) {
	s.conns = slices.DeleteFunc(s.conns, func(other *Conn) bool { return other == c })
}

func (s *Server) hangUp(session int64) {
	if i := slices.IndexFunc(s.conns, func(c *Conn) bool { return c.Session == session }); i >= 0 {
		c := s.conns[i]
		s.Detach(c)
		c.peer.Close()
	}
}

// Read answers a request that does not write, from this server's copy.
func (s *Server) Read(c *Conn, r Request) {
	outcome, body := s.read(c, r)
	c.peer.Reply(reply(r.xid, s.zxid, outcome, body))
}

func (s *Server) read(c *Conn, r Request) (code, encoder) {
	switch r.Op {
	case Ping:
		return ok, nil
	case SetWatches:
		s.restore(c, r)
		return ok, nil
	}
	n := s.nodes[r.Path]
	if r.Watch && (n != nil || r.Op == Exists) {
		c.watches[watch{r.Path, r.Op == GetChildren || r.Op == GetChildren2}] = true
	}
	switch {
	case n == nil:
		return noNode, nil
	case r.Op == GetData:
		return ok, encoder{}.bytes(n.data).stat(n)
	case r.Op == GetChildren:
		return ok, encoder{}.strings(slices.Sorted(slices.Values(n.children)))
	case r.Op == GetChildren2:
		// Not oldest first: ZooKeeper promises no order, and a lock must not lean on one.
		return ok, encoder{}.strings(slices.Sorted(slices.Values(n.children))).stat(n)
	}
	return ok, encoder{}.stat(n)
}

// Apply runs the next write of the log, fires its watches and then answers from, which is
// nil unless the request came through this server. Closing a session closes its connection.
func (s *Server) Apply(t Txn, from *Conn) []Change {
	s.zxid, s.changes = t.Zxid, nil
	outcome, body := s.write(t)
	if from != nil {
		from.peer.Reply(reply(t.Request.xid, s.zxid, outcome, body))
	}
	if s.sessions[t.Session] == nil {
		s.hangUp(t.Session)
	}
	return s.changes
}

func (s *Server) write(t Txn) (code, encoder) {
	writer := s.sessions[t.Session]
	switch op := t.Request.Op; {
	case op == CreateSession:
		s.sessions[t.Session] = &session{timeout: t.Timeout}
	case writer == nil:
		return sessionExpired, nil
	case op == CloseSession:
		delete(s.sessions, t.Session)
		for _, path := range writer.ephemerals {
			s.remove(path)
		}
	case t.Moved:
		return sessionMoved, nil
	case op == Create:
		return s.create(t)
	case op == Delete:
		return s.delete(t.Request), nil
	case op == SetData:
		return s.setData(t)
	}
	return ok, nil
}
