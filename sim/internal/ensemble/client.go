package ensemble

import (
	"context"
	"encoding/binary"
	"io"
	"log"
	"math"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/zkserver"
)

// A reply may list every contender, at about 60 bytes each. Requests are small.
const (
	replyBytesPerContender = 128
	requestBytes           = 4 << 10
)

// Client is the unmodified go-zookeeper client on the simulated network. Its methods are for client goroutines.
type Client struct {
	Conn *zk.Conn

	e        *Ensemble
	host     *observe.Host
	number   int64
	call     atomic.Pointer[observe.Call]
	closing  atomic.Bool
	pausedBy *observe.Strike // the pause that held up its last ping
}

// Connect starts a client, which opens its session in the background. It is for client goroutines.
func (e *Ensemble) Connect(host *observe.Host, onEvent func(zk.Event)) *Client {
	c := &Client{e: e, host: host}
	hosts := &rotation{last: -1}
	e.k.Locked(func() {
		e.clients[host]++
		c.number = int64(e.clients[host])
		d := e.k.Dice.For(host.Name).For("first server", e.clients[host])
		for i, first := 0, d.Intn(len(e.members)); i < len(e.members); i++ {
			hosts.addrs = append(hosts.addrs, e.members[(first+i)%len(e.members)].host.Addr)
		}
	})
	// It fails only for an empty list of servers.
	c.Conn, _, _ = zk.Connect(hosts.addrs, e.Lease, zk.WithDialer(c.dial), zk.WithHostProvider(hosts), zk.WithEventCallback(onEvent),
		zk.WithLogger(log.New(io.Discard, "", 0)), zk.WithLogInfo(false),
		zk.WithMaxConnBufferSize(requestBytes), zk.WithMaxBufferSize(2*requestBytes+replyBytesPerContender*e.Contenders))
	return c
}

// Use marks the requests from now on as those of the call in ctx. The client passes no context that could.
// It takes a step of its own, so that two callers who woke at one instant do not race for random numbers.
func (c *Client) Use(ctx context.Context) {
	c.host.Gate(kernel.Order{Rank: kernel.RankCommand, ID: c.number}, func() { c.call.Store(observe.CallOf(ctx)) })
}

// Close ends the session in the background: how long the client's own Close takes depends on a race.
func (c *Client) Close() {
	if !c.closing.Swap(true) {
		go c.Conn.Close()
	}
}

func (c *Client) pinged() { c.pausedBy = c.host.PausedBy() }

// dial takes a step of its own, so that it does not race the callers whom a lost connection woke.
// It times out on a silent link, where the kernel's would succeed and leave the client in a long handshake.
func (c *Client) dial(_, addr string, timeout time.Duration) (net.Conn, error) {
	k, wait := c.e.k, kernel.MinLatency
	order := kernel.Order{Rank: kernel.RankCommand, ID: c.number}
	live := c.host.Gate(order, func() {
		if c.pausedBy != nil { // the client finds only now that the pause cost it its connection
			c.pausedBy.Hit(c.host, nil, 0)
			c.pausedBy = nil
		}
		server := c.e.memberAt(addr).host
		if s := k.Obstacle(c.host, server); s != nil && s.Kind != faults.Stall {
			s.Hit(c.host, server, timeout)
			wait = timeout
		}
	})
	if !live || !c.host.Sleep(context.Background(), order, wait) || wait == timeout {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: os.ErrDeadlineExceeded}
	}
	conn, err := c.host.DialBy(time.Now().Add(timeout), order, addr)
	if err != nil {
		return nil, err
	}
	k.Locked(func() { observe.ConnOf(conn).Session().(*peer).client = c })
	return &socket{Conn: conn, client: c}, nil
}

// socket settles a race in the client. A request made just after Close is sent or not at random,
// and competes with the close request for a number. Its caller gets an error either way.
type socket struct {
	net.Conn
	client  *Client
	greeted bool
}

func (s *socket) Write(data []byte) (int, error) {
	if !s.client.closing.Load() || !s.greeted {
		s.greeted = true
		return s.Conn.Write(data)
	}
	if requests := requestsIn(data); len(requests) == 1 && requests[0].Op == zkserver.CloseSession {
		// The client will not recognise the reply, and stops at the end of the stream instead.
		binary.BigEndian.PutUint32(data[4:], math.MaxInt32)
		return s.Conn.Write(data)
	}
	return len(data), nil
}

// rotation tries the servers in turn, as the client's own provider does, but looks up no names.
type rotation struct {
	addrs      []string
	next, last int
}

func (r *rotation) Init([]string) error { return nil }
func (r *rotation) Len() int            { return len(r.addrs) }
func (r *rotation) Connected()          { r.last = (r.next - 1) % len(r.addrs) }

func (r *rotation) Next() (addr string, retryStart bool) {
	current := r.next % len(r.addrs)
	r.next++
	retryStart, r.last = current == r.last, max(r.last, 0)
	return r.addrs[current], retryStart
}
