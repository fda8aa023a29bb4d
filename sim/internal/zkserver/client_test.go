package zkserver_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/locksim/locksim/sim/internal/zkserver"
)

var openToAll = zk.WorldACL(zk.PermAll)

// client is the real client on a line that a test can cut. It is its own host provider.
type client struct {
	*zk.Conn
	t    *testing.T
	addr string
	feed <-chan zk.Event // closed when the client has stopped

	mu        sync.Mutex
	socket    net.Conn
	mended    chan struct{} // dials wait until it is closed
	events    []string
	expiries  int
	restoring bool // watches are to be restored, and the request has not gone out yet
	watches   []<-chan zk.Event
	dropAt    zkserver.Op // the kind of request that is to lose its connection, once
}

func connect(t *testing.T, addr string, timeout time.Duration) *client {
	c := &client{t: t, addr: addr, mended: make(chan struct{})}
	close(c.mended)
	var err error
	c.Conn, c.feed, err = zk.Connect([]string{addr}, timeout, zk.WithDialer(c.dial), zk.WithHostProvider(c), zk.WithEventCallback(c.observe),
		zk.WithLogger(log.New(io.Discard, "", 0)), zk.WithMaxBufferSize(1<<14), zk.WithMaxConnBufferSize(1<<14))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		c.letDial()
		c.Close()
	})
	c.awaitSession()
	return c
}

func (c *client) Init([]string) error  { return nil }
func (c *client) Len() int             { return 1 }
func (c *client) Connected()           {}
func (c *client) Next() (string, bool) { return c.addr, c.t.Context().Err() != nil }

func (c *client) dial(network, addr string, _ time.Duration) (net.Conn, error) {
	c.mu.Lock()
	mended := c.mended
	c.mu.Unlock()
	<-mended
	conn, err := net.Dial(network, addr)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.socket = conn
	return tap{conn, c}, nil
}

// tap sees when the client restores its watches, which it does in the background.
type tap struct {
	net.Conn
	client *client
}

func (t tap) Write(packet []byte) (int, error) {
	c := t.client
	c.mu.Lock()
	defer c.mu.Unlock()
	switch op := zkserver.Op(binary.BigEndian.Uint32(packet[8:])); {
	case op == zkserver.SetWatches:
		c.restoring = false
	case op == c.dropAt && op != 0:
		c.dropAt = 0
		return len(packet), t.Close()
	}
	return t.Conn.Write(packet)
}

func (c *client) observe(e zk.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case e.State == zk.StateExpired:
		c.expiries++
		c.restoring = false
	case e.Type != zk.EventSession:
		c.events = append(c.events, fmt.Sprint(e.Type, " ", e.State, " ", e.Path, " ", e.Err))
	}
}

// heard returns the events since the last call. A read's reply comes after all that are due.
// They are sorted: ZooKeeper deletes a session's nodes, and the client lists its watches, in hash order.
func (c *client) heard() []string {
	if _, _, err := c.Exists("/"); err != nil {
		c.t.Fatal(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	events := c.events
	c.events = nil
	slices.Sort(events)
	return events
}

func (c *client) awaitSession() {
	eventually(c.t, "a session", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.State() == zk.StateHasSession && !c.restoring
	})
}

func (c *client) cut() {
	c.mu.Lock()
	c.mended = make(chan struct{})
	c.socket.Close()
	c.mu.Unlock()
	eventually(c.t, "the client to redial", func() bool { return c.State() == zk.StateConnecting })
}

func (c *client) isCut() bool {
	select {
	case <-c.mended:
		return false
	default:
		return true
	}
}

func (c *client) letDial() {
	if c.isCut() {
		close(c.mended)
	}
}

func (c *client) mend() {
	c.mu.Lock()
	c.restoring = slices.ContainsFunc(c.watches, func(w <-chan zk.Event) bool { return w != nil && len(w) == 0 })
	c.mu.Unlock()
	c.letDial()
	c.awaitSession()
}

// quit waits until the server has closed the session. Close alone gives up after a second.
func (c *client) quit() {
	c.Close()
	for range c.feed {
	}
}
