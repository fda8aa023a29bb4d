package ensemble

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/zkserver"
)

// peer is a server's end of a client's connection. It serves one request at a time, in order.
type peer struct {
	member *member
	conn   *observe.Conn
	client *Client

	hello, welcome  []byte // the first packet each way, which have a format of their own
	helloReceived   bool
	stream          []byte // the start of a packet
	session         int64
	timeout         time.Duration
	attached        *zkserver.Conn // nil before the handshake ends, and once closed
	waiting         []request
	current         request
	busy            bool
	outbox          []outgoing
	closing, closed bool
	heldUpBy        *observe.Strike // the last fault noted behind its server
}

type request struct {
	zkserver.Request
	call   *observe.Call
	number int64 // of the write that brought it
}

// outgoing waits until the facts of the write behind it are known, because they decide its moment.
type outgoing struct {
	packet       []byte
	notification bool
}

// Accept implements observe.Server.
func (m *member) Accept(c *observe.Conn) (observe.Session, *observe.Strike) {
	if m.down() {
		return nil, m.outages[0]
	}
	p := &peer{member: m, conn: c}
	m.peers = append(m.peers, p)
	return p, nil
}

func (p *peer) Inline([]byte) ([]byte, bool) { return nil, false }

func (p *peer) Sent(data []byte) *observe.Call {
	if p.hello == nil {
		p.hello = data
		return nil
	}
	var call *observe.Call
	for _, r := range requestsIn(data) {
		c := p.member.e.contenderOf(p.session)
		switch {
		case r.Op == zkserver.Ping:
			p.client.pinged()
			if c != nil && c.stored {
				p.moment(faults.RenewalSent, c.line.name)
			}
			continue
		case r.Op == zkserver.Create && p.member.e.lineAbove(r.Path) != nil:
			p.moment(faults.AcquireSent, p.member.e.lineAbove(r.Path).name)
		case r.Op == zkserver.Delete && c != nil:
			p.moment(faults.ReleaseSent, c.line.name)
		case r.Watch && c != nil:
			p.moment(faults.SubscribeSent, c.line.name)
		}
		call = p.client.call.Load()
	}
	return call
}

// requestsIn returns the whole requests at the start of data. Receive deals with the rest, and with errors.
func requestsIn(data []byte) []zkserver.Request {
	var requests []zkserver.Request
	for packet, rest, _ := zkserver.Split(data); packet != nil; packet, rest, _ = zkserver.Split(rest) {
		if r, err := zkserver.ParseRequest(packet); err == nil {
			requests = append(requests, r)
		}
	}
	return requests
}

func (p *peer) moment(m faults.Moment, name string) {
	p.member.e.k.Moment(m, observe.Where{Client: p.conn.Client, Server: p.member.host, Name: name})
}

func (p *peer) Receive(data []byte, call *observe.Call) {
	m := p.member
	if m.term == nil {
		p.hangUp(m.blame)
	}
	p.noteObstacle()
	p.stream = append(p.stream, data...)
	for !p.closed {
		packet, rest, err := zkserver.Split(p.stream)
		if packet != nil {
			p.stream, err = rest, p.take(packet, call)
		}
		if err != nil {
			m.e.k.Stop(err)
		}
		if err != nil || packet == nil {
			break
		}
	}
	m.flush(nil)
}

func (p *peer) take(packet []byte, call *observe.Call) error {
	if !p.helloReceived {
		p.helloReceived, p.busy, p.current.number = true, true, p.conn.Received
		hello, err := zkserver.ParseHello(packet)
		if err == nil {
			p.greet(hello)
		}
		return err
	}
	r, err := zkserver.ParseRequest(packet)
	if err != nil {
		return err
	}
	if r.Op == zkserver.Ping {
		call = nil
	}
	p.waiting = append(p.waiting, request{r, call, p.conn.Received})
	p.member.tellLeader(func(t *term) { t.tracker.Touch(p.session, t.now()) })
	return nil
}

func (p *peer) greet(hello zkserver.Hello) {
	m := p.member
	p.session, p.timeout = hello.Session, zkserver.Negotiate(hello.Timeout, m.e.tick)
	switch {
	case hello.Seen > m.data.Zxid(): // the client must not go back in time
		m.e.k.Reached("zookeeper: a lagging server turned a client away")
		p.hangUp(m.e.k.Obstacle(m.host, m.term.leader.host))
	case hello.Session == 0:
		m.e.lastSession++
		p.session = m.e.lastSession
		p.write(request{Request: zkserver.Request{Op: zkserver.CreateSession}})
	case !hello.Authentic():
		p.attach(0)
	default:
		m.tellLeader(func(t *term) {
			t.revalidate(m, hello.Session, func(alive bool) {
				if alive {
					p.attach(hello.Session)
				} else {
					p.attach(0)
				}
				m.flush(nil)
			})
		})
	}
}

func (p *peer) attach(session int64) {
	if !p.closed {
		p.attached, p.busy = p.member.data.Accept(p, session), false
	}
}

func (p *peer) write(r request) {
	m := p.member
	w := &entry{Txn: zkserver.Txn{Session: p.session, Request: r.Request, Timeout: p.timeout}, origin: p, call: r.call}
	p.busy = true
	m.tellLeader(func(t *term) { t.submit(m, w) })
}

// written is called once p's server has applied p's write.
func (p *peer) written(w *entry) {
	if w.Request.Op == zkserver.CreateSession {
		p.attach(w.Session)
	}
	p.busy = false
}

// Reply implements zkserver.Peer.
func (p *peer) Reply(packet []byte) { p.outbox = append(p.outbox, outgoing{packet, false}) }

// Notify implements zkserver.Peer.
func (p *peer) Notify(packet []byte) { p.outbox = append(p.outbox, outgoing{packet, true}) }

// Close implements zkserver.Peer.
func (p *peer) Close() { p.closing = true }

// flush sends what m has to say, and serves the requests whose turn has come. If a session
// has just ended before its time, blame is the fault behind that.
func (m *member) flush(blame *observe.Strike) {
	for _, p := range slices.Clone(m.peers) {
		for p.send(); !p.busy && !p.closing && !p.closed && len(p.waiting) > 0; p.send() {
			p.current, p.waiting = p.waiting[0], p.waiting[1:]
			if p.current.Op.Writes() {
				p.write(p.current)
			} else {
				m.e.promises[p.session] = promise{m.e.k.Now(), p.timeout, m.link}
				m.data.Read(p.attached, p.current.Request)
			}
		}
		if p.closing {
			p.hangUp(blame)
		}
	}
}

func (p *peer) send() {
	for _, out := range p.outbox {
		var call *observe.Call
		if c := p.member.e.contenderOf(p.session); out.notification && c != nil {
			p.moment(faults.Woken, c.line.name)
		} else if !out.notification {
			p.reportReply(c)
			// A copy, so that the call does not name this server as the one that answered: the facts are the ensemble's.
			if p.current.call != nil {
				call = new(*p.current.call)
			}
		}
		if p.welcome == nil {
			p.welcome = out.packet
		}
		if out.notification {
			p.conn.Push(out.packet)
		} else {
			p.conn.Answer(p.current.number, out.packet, call)
		}
	}
	p.outbox = nil
}

// reportReply reports the moment of the reply to the current request. The session's node in a line may be nil.
func (p *peer) reportReply(c *contender) {
	switch r := p.current; {
	case r.Op == zkserver.Delete && p.member.e.lineAbove(r.Path) != nil:
		p.moment(faults.Released, p.member.e.lineAbove(r.Path).name)
	case c == nil:
	case r.Op == zkserver.Ping:
		if c.stored {
			p.moment(faults.Renewed, c.line.name)
		}
	case c.stored && !c.answered:
		c.answered = true
		p.moment(faults.Granted, c.line.name)
	case r.Op == zkserver.Create:
		p.moment(faults.Queued, c.line.name)
	}
}

func (p *peer) hangUp(blame *observe.Strike) {
	p.conn.Reset(blame)
	p.Closed()
}

func (p *peer) Closed() {
	m := p.member
	m.data.Detach(p.attached)
	p.closed, p.attached, p.outbox = true, nil, nil
	m.peers = slices.DeleteFunc(m.peers, func(other *peer) bool { return other == p })
}

func (p *peer) Describe(data []byte, reply bool) string {
	if reply {
		return zkserver.DescribeReply(data, bytes.Equal(data, p.welcome))
	}
	if bytes.Equal(data, p.hello) {
		return "connect"
	}
	var words []string
	for _, r := range requestsIn(data) {
		words = append(words, r.String())
	}
	return strings.Join(words, "; ")
}
