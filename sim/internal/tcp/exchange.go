package tcp

import (
	"bytes"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/observe"
)

// HTTP/1 is read from the wire, so that it is seen whoever made the client and the server.
var (
	requestLine = regexp.MustCompile(`^([A-Z]+) (\S+) HTTP/1\.[01]\r\n`)
	statusLine  = regexp.MustCompile(`^HTTP/1\.[01] ([2-9]\d\d[^\r]*)\r\n`)
)

const (
	longestBody  = 80
	tlsHandshake = "\x16\x03"
)

// exchange is the latest HTTP request on a connection.
type exchange struct {
	topic   string // its method and path
	waiting bool   // it has arrived, and has no reply yet
	arrived time.Duration
	note    int // its place in the history
}

// Topic implements observe.Topical.
func (s *session) Topic() string { return s.topic }

// Sent takes each request as a write, unless its method says that it only reads. So it does with all that is not HTTP.
func (s *session) Sent(data []byte) *observe.Call {
	writes := s.topic == ""
	if line := requestLine.FindSubmatch(data); line != nil {
		method := string(line[1])
		s.topic, writes = method+" "+string(line[2]), method != http.MethodGet && method != http.MethodHead
	}
	if writes {
		s.moment(faults.WriteSent)
	}
	return nil
}

func (s *session) moment(m faults.Moment) {
	if client := s.conn.Client; client.Role == observe.Client {
		s.port.n.w.Moment(m, observe.Where{Client: client})
	}
}

func (s *session) requestArrives(data []byte) {
	w, client, server := s.port.n.w, s.conn.Client.Name, s.conn.Server.Name
	if s.port.anyNumber && s.topic == "" && bytes.HasPrefix(data, []byte(tlsHandshake)) {
		w.Stop(fmt.Errorf("%s speaks TLS to %s, which has no certificate: use Process.HTTPClient, or a URL with http://", client, server))
	}
	if requestLine.Match(data) {
		s.waiting, s.arrived, s.note = true, w.Now(), len(w.Events)
		w.Log(model.Event{Kind: model.Note, Client: client, Node: server, Text: fmt.Sprintf("%s gets %s from %s", server, s.Describe(data, false), client)})
	}
}

func (s *session) replyLeaves(data []byte) {
	w := s.port.n.w
	if s.topic == "" {
		s.moment(faults.Read)
	}
	if !s.waiting || !statusLine.Match(data) {
		return
	}
	s.waiting = false
	if status := s.Describe(data, true); w.Now()-s.arrived < time.Microsecond {
		w.Events[s.note].Text += ", and answers " + status
	} else {
		client, server := s.conn.Client.Name, s.conn.Server.Name
		w.Log(model.Event{Kind: model.Note, Client: client, Node: server, Text: fmt.Sprintf("%s answers %s with %s", server, s.topic, status)})
	}
	s.moment(faults.Read)
}

func (*session) Describe(data []byte, reply bool) string {
	text := ""
	if line := statusLine.FindSubmatch(data); reply && line != nil {
		text = string(line[1])
	} else if line := requestLine.FindSubmatch(data); !reply && line != nil {
		text = string(line[1]) + " " + string(line[2])
	} else {
		return fmt.Sprintf("%d bytes", len(data))
	}
	_, body, _ := bytes.Cut(data, []byte("\r\n\r\n"))
	if excerpt := story.Excerpt(string(body), longestBody); excerpt != "" {
		text += " (" + excerpt + ")"
	}
	return text
}
