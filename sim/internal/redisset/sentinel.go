package redisset

import (
	"bytes"
	"fmt"
	"net/netip"
	"time"

	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/redisnode"
	"github.com/locksim/locksim/sim/internal/resp"
)

const masterName = "primary"

// sentinel stands for whichever Sentinel a client asks. It answers with what that client's
// side of the network has heard so far. On the stock runtime that takes no time, as go-redis asks with a mutex held.
type sentinel struct {
	set    *Set
	host   *observe.Host
	node   *redisnode.Node
	asking *observe.Host // the client that it is answering
}

func newSentinel(set *Set) *sentinel {
	s := &sentinel{set: set}
	s.host = set.k.AddGuide("sentinel", s)
	s.node = redisnode.New(redisnode.Config{
		Addr: s.host.Addr, Monitored: s.monitored, OnUnmodelled: set.k.Unmodelled, Outside: set.Outside,
		Now: func() time.Time { return set.k.Start().Add(set.k.Now()) },
	})
	return s
}

func (s *sentinel) monitored() redisnode.Monitored {
	sh := s.set.shards[0]
	m, primary := redisnode.Monitored{Name: masterName}, sh.believedBy(s.asking)
	for _, server := range sh.members {
		member := redisnode.Member{Addr: server.addr(), Down: server.down != nil, Offset: server.node.Offset()}
		if server == primary {
			m.Primary = member
			continue
		}
		// A deposed primary that has yet to rejoin is out of Sentinel's reach.
		member.Down = member.Down || server.host.Isolated() || server.master == nil && server.deposed()
		m.Replicas = append(m.Replicas, member)
	}
	return m
}

func (s *server) addr() netip.AddrPort { return netip.MustParseAddrPort(s.host.Addr) }

// announce tells one client of a switch.
func (s *sentinel) announce(client int, old, heir *server, failover *observe.Strike) {
	for _, c := range s.host.Conns() {
		if c.Client.Index != client {
			continue
		}
		s.asking = c.Client
		for _, message := range c.Session().(*sentinelSession).redis.SwitchMessages(old.addr(), heir.addr()) {
			c.Announce(message, failover, old.host)
		}
	}
}

func (s *sentinel) Accept(c *observe.Conn) (observe.Session, *observe.Strike) {
	ss := &sentinelSession{sentinel: s, conn: c}
	ss.redis = s.node.Open(func(b []byte, _ bool) { ss.reply = append(ss.reply, b...) })
	return ss, nil
}

type sentinelSession struct {
	*sentinel
	conn    *observe.Conn
	redis   *redisnode.Session
	partial []byte // the start of a request that a later write completes
	reply   []byte
}

var ping = resp.Strings(nil, "ping")

func (s *sentinelSession) Inline(data []byte) ([]byte, bool) {
	// go-redis, which alone listens here, pings its subscription every 3 s and waits for no answer.
	if bytes.Equal(data, ping) && s.redis.Listens("+slave-reconf-done") {
		return nil, true
	}
	if s.set.k.Seeded() {
		return nil, false
	}
	return s.answer(data), true
}

func (s *sentinelSession) Receive(data []byte, _ *observe.Call) {
	if reply := s.answer(data); len(reply) > 0 {
		s.conn.Send(reply, nil)
	}
}

func (s *sentinelSession) answer(data []byte) []byte {
	commands, rest, err := parseAll(append(s.partial, data...))
	s.asking, s.reply, s.partial = s.conn.Client, nil, rest
	for _, args := range commands {
		s.redis.Do(args)
	}
	if err != nil {
		s.set.k.Stop(fmt.Errorf("%s sent Sentinel something that is not RESP: %w", s.asking.Name, err))
	}
	return s.reply
}

func (s *sentinelSession) Sent([]byte) *observe.Call               { return nil }
func (s *sentinelSession) Closed()                                 { s.redis.Close() }
func (s *sentinelSession) Describe(data []byte, reply bool) string { return describe(data, reply) }
