package tcp

import (
	"context"
	"net"
	"net/http"
	"slices"

	"github.com/locksim/locksim/sim/internal/observe"
)

// ListenHTTP opens every port of a client for an HTTP server or, if that is nil, of a new service with the name.
func (n *Network) ListenHTTP(client *observe.Host, name string) (net.Listener, error) {
	return n.listen(client, address{"tcp", net.JoinHostPort(name, "80")}, true)
}

// transport has one host's connections. It leaves out TLS where the server is the simulator's own.
type transport struct {
	n             *Network
	host          *observe.Host
	original, own *http.Transport
}

// Transport returns a new transport for a host.
func (n *Network) Transport(host *observe.Host) http.RoundTripper {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		return n.Dial(ctx, host, network, address)
	}
	return n.addTransport(host, nil, &http.Transport{DialContext: dial})
}

func (n *Network) addTransport(host *observe.Host, original, own *http.Transport) *transport {
	t := &transport{n, host, original, own}
	n.w.Peek(func() { n.transports = append(n.transports, t) })
	return t
}

// copyFor returns a host's copy of a transport, or nil if that is a copy itself.
func (n *Network) copyFor(host *observe.Host, original *http.Transport) http.RoundTripper {
	var found *transport
	n.w.Peek(func() {
		if i := slices.IndexFunc(n.transports, func(t *transport) bool { return t.own == original || t.original == original && t.host == host }); i >= 0 {
			found = n.transports[i]
		}
	})
	switch {
	case found == nil:
		return n.addTransport(host, original, original.Clone())
	case found.own == original:
		return nil
	}
	return found
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL == nil || request.URL.Scheme != "https" || !t.n.servesHTTP(canonical(request.URL.Hostname())) {
		return t.own.RoundTrip(request)
	}
	plain := request.Clone(request.Context())
	plain.URL.Scheme = "http"
	response, err := t.own.RoundTrip(plain)
	if err == nil {
		response.Request = request
	}
	return response, err
}

// CloseIdleConnections is for http.Client's method of that name.
func (t *transport) CloseIdleConnections() { t.own.CloseIdleConnections() }

func (n *Network) servesHTTP(name string) (serves bool) {
	n.w.Peek(func() {
		serves = slices.ContainsFunc(n.ports, func(p *port) bool { return p.anyNumber && p.name == name })
	})
	return serves
}
