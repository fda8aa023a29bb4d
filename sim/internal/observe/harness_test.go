package observe_test

import (
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
)

// world is two clients and one server, which sends back what it receives.
type world struct {
	*observe.World
	t            *testing.T
	a, b, server *observe.Host
	received     []string
	closed       int
}

// play runs a world for a minute under a plan. Its first event is start.
func play(t *testing.T, seed uint64, plan faults.Plan, start func(w *world)) *world {
	t.Helper()
	var w *world
	synctest.Test(t, func(t *testing.T) {
		w = &world{World: observe.New(kernel.New(seed, new(atomic.Int64), nil), false), t: t}
		w.a, w.b, w.server = w.AddHost("a", observe.Client, 1), w.AddHost("b", observe.Client, 2), w.AddNode("echo", w)
		w.Topology = oneServer{server: w.server}
		if err := w.Run(func() {
			w.Arm(plan)
			w.After(time.Minute, func() { w.Stop(nil) })
			start(w)
		}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second) // for blocked clients to learn that the run is over
	})
	return w
}

// connect runs talk on a client goroutine of host, once the faults at time 0 have struck.
func (w *world) connect(host *observe.Host, talk func(conn net.Conn)) {
	w.After(time.Microsecond, func() {
		w.Go(func() {
			conn, err := host.Dial(w.server.Addr)
			if err != nil {
				w.t.Error(err)
				return
			}
			defer conn.Close()
			talk(conn)
		})
	})
}

func (w *world) logged(kind model.Kind) []model.Event {
	return slices.DeleteFunc(slices.Clone(w.Events), func(e model.Event) bool { return e.Kind != kind })
}

func ask(conn net.Conn, text string) (string, error) {
	if _, err := conn.Write([]byte(text)); err != nil {
		return "", err
	}
	reply := make([]byte, len(text))
	n, err := conn.Read(reply)
	return string(reply[:n]), err
}

// soonAfter allows for one round trip.
func soonAfter(got, want time.Duration) bool { return got >= want && got <= want+3*kernel.MaxLatency }

type oneServer struct {
	observe.Topology
	server *observe.Host
}

func (o oneServer) Primary(string) *observe.Host      { return o.server }
func (oneServer) Serves(*observe.Host) (string, bool) { return "", true }

func (w *world) Accept(c *observe.Conn) (observe.Session, *observe.Strike) { return echo{w, c}, nil }

type echo struct {
	w    *world
	conn *observe.Conn
}

func (echo) Inline([]byte) ([]byte, bool)        { return nil, false }
func (echo) Sent([]byte) *observe.Call           { return nil }
func (echo) Describe(data []byte, _ bool) string { return string(data) }
func (e echo) Closed()                           { e.w.closed++ }
func (e echo) Receive(data []byte, call *observe.Call) {
	e.w.received = append(e.w.received, string(data))
	e.conn.Send(data, call)
}
