package redisset

import (
	"bytes"
	"net"
	"strings"

	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/resp"
)

const (
	masterName    = "primary"
	switchChannel = "+switch-master"
)

// sentinel stands for whichever Sentinel a client asks. It answers with what that client's
// side of the network has heard so far. On the stock runtime that takes no time, as go-redis asks with a mutex held.
type sentinel struct {
	set  *Set
	host *observe.Host
	// subscribed are the connections that wait for a switch.
	subscribed map[*observe.Conn]bool
}

func newSentinel(set *Set) *sentinel {
	s := &sentinel{set: set, subscribed: map[*observe.Conn]bool{}}
	s.host = set.k.AddGuide("sentinel", s)
	return s
}

// announce tells one client of a switch. A cluster has no sentinel, and its clients find out by asking.
func (s *sentinel) announce(client int, old, heir *server, failover *observe.Strike) {
	if s == nil {
		return
	}
	payload := strings.ReplaceAll(masterName+" "+old.host.Addr+" "+heir.host.Addr, ":", " ")
	for _, c := range s.host.Conns() {
		if c.Client.Index == client && s.subscribed[c] {
			push := resp.Bulk(resp.Bulk(resp.Bulk(resp.PushHeader(nil, 3), "message"), switchChannel), payload)
			c.Announce(push, failover, old.host)
		}
	}
}

func (s *sentinel) Accept(c *observe.Conn) (observe.Session, *observe.Strike) {
	return &sentinelSession{s, c}, nil
}

type sentinelSession struct {
	*sentinel
	conn *observe.Conn
}

var ping = resp.Strings(nil, "ping")

func (s *sentinelSession) Inline(data []byte) ([]byte, bool) {
	if s.set.k.Seeded() && !bytes.Equal(data, ping) {
		return nil, false
	}
	return s.answerAll(data), true
}

func (s *sentinelSession) Receive(data []byte, _ *observe.Call) {
	if reply := s.answerAll(data); len(reply) > 0 {
		s.conn.Send(reply, nil)
	}
}

func (s *sentinelSession) answerAll(data []byte) (reply []byte) {
	for _, args := range parseAll(data) {
		reply = s.answer(reply, args)
	}
	return reply
}

func (s *sentinelSession) answer(reply []byte, args []string) []byte {
	command := strings.ToLower(args[0])
	if command == "sentinel" && len(args) > 1 {
		command += " " + strings.ToLower(args[1])
	}
	switch command {
	case "hello":
		return resp.Int(resp.Bulk(resp.MapHeader(reply, 1), "proto"), 3)
	case "ping":
		return reply // go-redis pings its subscription every 3 s, and waits for no answer
	case "sentinel get-master-addr-by-name":
		host, port, _ := net.SplitHostPort(s.set.shards[0].believedBy(s.conn.Client).host.Addr)
		return resp.Strings(reply, host, port)
	case "sentinel sentinels":
		return resp.ArrayHeader(reply, 0)
	case "subscribe":
		s.subscribed[s.conn] = true
		for i, channel := range args[1:] {
			reply = resp.Int(resp.Bulk(resp.Bulk(resp.PushHeader(reply, 3), "subscribe"), channel), int64(i+1))
		}
		return reply
	}
	s.set.k.Unmodelled(command)
	return reply
}

func (s *sentinelSession) Sent([]byte) *observe.Call           { return nil }
func (s *sentinelSession) Closed()                             { delete(s.subscribed, s.conn) }
func (s *sentinelSession) Describe(data []byte, _ bool) string { return resp.Render(data) }
