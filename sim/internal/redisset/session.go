package redisset

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/redisnode"
	"github.com/locksim/locksim/sim/internal/resp"
)

// request is one command from a client.
type request struct {
	args   []string
	call   *kernel.Call // nil if no call of the workload is behind it
	client *kernel.Host
	// missed has a Heard event for each record that it was about, and that the server did not have.
	missed []model.Event
}

func (r *request) is(commands ...string) bool { return isCommand(r.args, commands...) }

func isCommand(args []string, commands ...string) bool {
	return slices.ContainsFunc(commands, func(c string) bool { return strings.EqualFold(c, args[0]) })
}

// session is one client connection to a server.
type session struct {
	server *server
	conn   *kernel.Conn
	redis  *redisnode.Session

	partial  []byte       // the start of a request that a later write completes
	writer   uint64       // the goroutine that wrote last, if that is needed to tell commands apart
	inFlight [][]*request // by write
	last     *request     // the one that replies belong to
	inline   *[]byte      // collects replies given in zero time

	interests []interest
}

func (s *server) Accept(c *kernel.Conn) (kernel.Session, *kernel.Strike) {
	if s.down != nil {
		return nil, s.down
	}
	ss := &session{server: s, conn: c}
	ss.redis = s.node.Open(ss.send)
	return ss, nil
}

func parseAll(data []byte) [][]string {
	var commands [][]string
	for {
		args, n, err := resp.Parse(data)
		if n == 0 || err != nil {
			return commands
		}
		commands, data = append(commands, args), data[n:]
	}
}

// handshake lists the commands that go-redis sends with a mutex held.
var handshake = []string{"hello", "client", "command", "readonly"}

func (ss *session) Inline(data []byte) ([]byte, bool) {
	ss.writer = ss.server.set.clients[ss.conn.Client].writer()
	// The name of the first command is near the start, and most writes can be dismissed by it.
	_, rest, _ := bytes.Cut(data, []byte("\r\n$"))
	_, rest, _ = bytes.Cut(rest, []byte("\r\n"))
	name, _, _ := bytes.Cut(rest, []byte("\r\n"))
	if len(ss.partial) > 0 || !slices.ContainsFunc(handshake, func(c string) bool { return bytes.EqualFold(name, []byte(c)) }) {
		return nil, false
	}
	commands := parseAll(data)
	if len(commands) == 0 || slices.ContainsFunc(commands, func(args []string) bool { return !isCommand(args, handshake...) }) {
		return nil, false
	}
	var reply []byte
	ss.inline = &reply
	for _, args := range commands {
		ss.redis.Do(args)
	}
	ss.inline = nil
	return reply, true
}

var subscriptions = []string{"subscribe", "ssubscribe", "psubscribe", "unsubscribe", "sunsubscribe", "punsubscribe"}

func (ss *session) Sent(data []byte) *kernel.Call {
	if len(ss.partial) > 0 {
		data = append(ss.partial, data...)
	}
	set := ss.server.set
	var requests []*request
	for len(data) > 0 {
		args, n, err := resp.Parse(data)
		if err != nil {
			set.k.Stop(fmt.Errorf("%s sent %s something that is not RESP: %w", ss.conn.Client.Name, ss.server.host.Name, err))
		}
		if n == 0 || err != nil {
			break
		}
		ss.noteInterest(args)
		if len(args) > 2 && isCommand(args, subscriptions...) {
			// go-redis resubscribes in map order.
			slices.Sort(args[1:])
			copy(data[:n], resp.Strings(nil, args...))
		}
		requests, data = append(requests, &request{args: args, client: ss.conn.Client}), data[n:]
	}
	ss.partial = data
	var call *kernel.Call
	if cmd := set.clients[ss.conn.Client].commandBehind(requests, ss.writer); cmd != nil {
		call, cmd.written = cmd.call, requests
	}
	for _, r := range requests {
		r.call = call
		ss.announce(r)
	}
	ss.inFlight = append(ss.inFlight, requests)
	return call
}

// announce reports the moment of a request leaving its client.
func (ss *session) announce(r *request) {
	set := ss.server.set
	where := kernel.Where{Client: r.client, Server: ss.server.host}
	c := set.clients[r.client]
	set.asksAfterReplicas = set.asksAfterReplicas || r.is("wait", "info")
	switch {
	case r.is("subscribe", "ssubscribe", "psubscribe"):
		set.k.Moment(faults.SubscribeSent, where)
		return
	case set.Discover && (r.call == nil || r.call.Done):
		ss.guess(r)
		return
	case r.is("wait", "asking", "ping", "multi", "exec", "script", "unsubscribe", "sunsubscribe"):
		return
	case r.is("eval") && c != nil && c.owedScripts > 0:
		c.owedScripts-- // the same request again, with its text
		return
	case r.call != nil && !r.call.Done:
		where.Name = r.call.Name
		if moment, ok := sentMoments[r.call.Op]; ok {
			set.k.Moment(moment, where)
		}
		return
	}
	for _, key := range redisnode.Keys(r.args) {
		name := set.watch.byKey[key]
		if name == nil || name.keys.Lock != key {
			continue
		}
		where.Name = name.name
		if held := name.on(ss.server).recordOf(r.client); held != nil {
			held.attempts++
			set.k.Moment(faults.RenewalSent, where)
		}
	}
}

var sentMoments = map[kernel.Op]faults.Moment{
	kernel.Acquire: faults.AcquireSent, kernel.Release: faults.ReleaseSent, kernel.Force: faults.ReleaseSent, kernel.StoreWrite: faults.WriteSent,
}

func (ss *session) Receive([]byte, *kernel.Call) {
	s, requests := ss.server, ss.inFlight[0]
	ss.inFlight = slices.Delete(ss.inFlight, 0, 1)
	if s.set.MinReplicas > 0 {
		s.node.RefuseWrites(s.tooFewReplicas())
	}
	for _, r := range requests {
		offset := s.node.Offset()
		s.running, ss.last = r, r
		absent := s.absentOwners(r)
		ss.redis.Do(r.args)
		s.running = nil
		s.noteMissed(r, absent)
		if ss.conn.Abandoned && s.node.Offset() > offset {
			s.set.k.Reached("late request ran")
		}
	}
}

// turnedAway are the errors that only a fault brings about.
var turnedAway = []string{"READONLY", "MOVED", "ASK", "TRYAGAIN", "NOREPLICAS", "UNBLOCKED"}

func (ss *session) send(data []byte, push bool) {
	if ss.inline != nil {
		*ss.inline = append(*ss.inline, data...)
		return
	}
	// A client that sets a timer for each confirmation would have them tie, if they came together.
	for ss.last != nil && ss.last.is(subscriptions...) && len(firstValue(data)) < len(data) {
		first := firstValue(data)
		ss.send(first, push)
		data = data[len(first):]
	}
	s, k := ss.server, ss.server.set.k
	if push || ss.last == nil {
		if bytes.Contains(data[:min(len(data), 20)], []byte("message\r\n")) {
			k.Moment(faults.Woken, kernel.Where{Client: ss.conn.Client, Server: s.host})
		}
		ss.conn.Push(data)
		return
	}
	if data[0] == '-' {
		ss.refused(data)
	} else if data[0] == ':' && ss.last.is("wait") && len(ss.last.args) > 1 && string(data[1:len(data)-2]) < ss.last.args[1] {
		k.Reached("too few replicas acknowledged")
	}
	ss.conn.Send(data, ss.last.call)
}

func firstValue(data []byte) []byte {
	size, owed := 0, 1
	for token, raw := range resp.Tokens(data) {
		if size, owed = size+len(raw), owed-1+token.Children(); owed == 0 {
			break
		}
	}
	return data[:size:size]
}

func (ss *session) refused(reply []byte) {
	s := ss.server
	code, _, _ := strings.Cut(string(reply[1:]), " ")
	if c := s.set.clients[ss.conn.Client]; code == "NOSCRIPT" && c != nil {
		c.owedScripts++
	}
	if !slices.Contains(turnedAway, code) {
		return
	}
	s.set.k.Reached(code + " reply")
	if s.blame != nil {
		s.blame.Hit(ss.conn.Client, s.host, kernel.MaxLatency)
	}
}

func (ss *session) Closed() { ss.redis.Close() }

func (ss *session) Describe(data []byte, reply bool) string {
	if reply {
		return resp.Render(data)
	}
	var commands []string
	for _, args := range parseAll(data) {
		args[0] = strings.ToUpper(args[0])
		switch {
		case len(args) > 1 && args[0] == "EVAL":
			args[1] = "<script>"
		case len(args) > 1 && args[0] == "EVALSHA":
			args[1] = args[1][:min(len(args[1]), 7)]
		}
		commands = append(commands, strings.Join(args, " "))
	}
	text := strings.Join(commands, "; ")
	const longest = 240
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return text
}
