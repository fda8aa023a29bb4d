package sim

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"

	"github.com/locksim/locksim/sim/internal/bubble"
	"github.com/locksim/locksim/sim/internal/tcp"
)

// Dial opens a TCP connection from the process on the simulated network, for a client that takes a dialer.
// An address that no simulated host has is an error that names it. On the seeded runtime, net.Dial does the same.
func (p *Process) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return p.run.network.Dial(ctx, p.host, network, address)
}

// HTTPClient returns a new client of the process's, with no time-out. It reaches what [Run.HTTPServer] and
// [Process.HTTPServer] serve, by http or https. On the seeded runtime any other client does too.
func (p *Process) HTTPClient() *http.Client {
	return &http.Client{Transport: p.run.network.Transport(p.host)}
}

// HTTPServer serves handler on a host of its own, as a fake such as a payment gateway, and returns its URL.
// The name is a host name, such as "api.payments.test". Any port reaches it.
// Its requests suffer faults, but the host is never paused and never crashes.
func (r *Run) HTTPServer(name string, handler http.Handler) string {
	if name == "" || strings.ContainsAny(name, ":/ ") {
		r.fail("Run.HTTPServer needs a host name, such as api.payments.test, not %q", name)
	} else if listener, err := r.network.ListenHTTP(nil, name); err != nil {
		r.fail("Run.HTTPServer: %w", err)
	} else {
		r.serveHTTP(context.Background(), listener, handler)
	}
	return "http://" + name
}

// HTTPServer serves handler in the process, as the service under test: it is paused and crashes with the process.
// It returns the URL, which is "http://client-2" for process 2 and for its successors.
func (p *Process) HTTPServer(handler http.Handler) string {
	name := tcp.NameOf(p.host)
	if listener, err := p.run.network.ListenHTTP(p.host, name); err != nil {
		p.run.fail("Process.HTTPServer: %w", err)
	} else {
		p.run.serveHTTP(context.WithValue(p.ctx, threadKey{}, &Thread{process: p}), listener, handler)
	}
	return "http://" + name
}

func (r *Run) serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler) {
	server := &http.Server{
		BaseContext: func(net.Listener) context.Context { return ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			defer func() { // the server would log a panic and go on, and the run would pass
				cause := recover()
				if err, _ := cause.(error); cause != nil && !errors.Is(err, http.ErrAbortHandler) {
					r.fail("%w", bubble.Panic(cause))
				}
				if cause != nil {
					panic(http.ErrAbortHandler)
				}
			}()
			handler.ServeHTTP(w, request)
		}),
	}
	go func() { _ = server.Serve(listener) }() // it ends with the run
}
