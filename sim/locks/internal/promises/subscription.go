package promises

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// subscription is a connection of a link, which lists it once it has subscribed. The link's mutex guards it.
type subscription struct {
	net.Conn
	link         *link
	pings        []time.Time
	deaf, closed bool
}

func (l *link) dialer(server *redis.Options) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, _ string) (net.Conn, error) {
		conn, err := server.Dialer(ctx, network, server.Addr)
		if err != nil {
			return nil, err
		}
		return &subscription{Conn: conn, link: l}, nil
	}
}

func encode(args ...string) []byte {
	data := fmt.Appendf(nil, "*%d\r\n", len(args))
	for _, arg := range args {
		data = fmt.Appendf(data, "$%d\r\n%s\r\n", len(arg), arg)
	}
	return data
}

func (c *subscription) Write(data []byte) (int, error) {
	l, sent := c.link, data
	l.locked(func() {
		var command string
		if lines := bytes.SplitN(data, []byte("\r\n"), 4); len(lines) > 2 { // a script takes several writes
			command = string(lines[2])
		}
		if command == "subscribe" && !slices.Contains(l.subscriptions, c) {
			l.subscriptions = append(l.subscriptions, c)
		} else if command == "ping" {
			c.pings = append(c.pings, time.Now())
		}
		if refusal := l.refusals[command]; refusal != "" {
			sent = encode("eval", "return redis.error_reply(ARGV[1])", "0", refusal)
		}
	})
	if _, err := c.Conn.Write(sent); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (c *subscription) Read(data []byte) (int, error) {
	for {
		n, err := c.Conn.Read(data)
		deaf := false
		c.link.locked(func() {
			if deaf = c.deaf; bytes.Contains(data[:n], []byte("message\r\n")) {
				c.link.messageAt = time.Now()
			}
		})
		if !deaf || err != nil {
			return n, err
		}
	}
}

func (c *subscription) Close() error {
	c.link.locked(func() { c.closed = true })
	return c.Conn.Close()
}

// soleSubscription returns the one that is open.
func (l *link) soleSubscription() *subscription {
	var open []*subscription
	l.locked(func() {
		open = slices.DeleteFunc(slices.Clone(l.subscriptions), func(c *subscription) bool { return c.closed })
	})
	l.scene.expect(len(open) == 1, "waiters sleep on one connection for each node")
	return open[0]
}

// reaction is how long after the latest message the lock sent its first request.
func (l *link) reaction() (d time.Duration) {
	trips := l.seen()
	l.scene.expect(len(trips) > 0, "a release wakes a waiter")
	l.locked(func() { d = trips[0].at.Sub(l.messageAt) })
	return d
}
