package observe

import (
	"context"
	"net"
	"os"
	"slices"
	"time"

	"github.com/locksim/locksim/sim/internal/kernel"
)

func (s *Strike) hang() {
	w, client, length := s.w, s.Client, Round(s.Length)
	switch {
	case client.Dead():
		return
	case s.Fault.Server > 0:
		s.Begin(client, s.Server, "%s's dials to %s hang for %v", client.Name, s.Server.Name, length)
	default:
		s.Begin(client, nil, "%s's dials hang for %v", client.Name, length)
	}
	w.hangs = append(w.hangs, s)
	w.After(s.Length, func() {
		w.hangs = without(w.hangs, s)
		s.End()
	})
}

// hangOn returns the hang that keeps h longest from dialling addr, and the server there, or nils.
func (h *Host) hangOn(addr string) (longest *Strike, server *Host) {
	w := h.w
	for _, s := range w.hangs {
		i := slices.IndexFunc(w.hosts, func(server *Host) bool { return server.Addr == h.Resolve(addr) && server.Role == Node })
		if i < 0 || s.Client != h || s.Fault.Server > 0 && s.Server != w.hosts[i] {
			continue
		}
		if longest == nil || s.Left() > longest.Left() {
			longest, server = s, w.hosts[i]
		}
	}
	return longest, server
}

// DialHangs reports whether a dial to addr would hang now. It is for client goroutines.
func (h *Host) DialHangs(addr string) (hangs bool) {
	h.w.Peek(func() {
		s, _ := h.hangOn(addr)
		hangs = s != nil && !h.w.Stopped()
	})
	return hangs
}

// redial is the longest that a client waits between a dial that timed out and its next.
const redial = time.Second + kernel.MaxLatency

// DialBy is Dial for a client goroutine that may block: it waits out a hang, or times out at a deadline that is not zero.
func (h *Host) DialBy(deadline time.Time, order kernel.Order, addr string) (net.Conn, error) {
	w := h.w
	for h.DialHangs(addr) {
		timedOut := false
		live := h.Await(context.Background(), order, func(wake func()) {
			var wait time.Duration
			if s, server := h.hangOn(addr); s != nil {
				wait = s.Left()
				inWay := wait + kernel.MaxLatency
				if limit := max(h.When(deadline)-w.Now(), 0); !deadline.IsZero() && limit < wait {
					wait, inWay, timedOut = limit, limit+redial, true
					w.Reached("dial timed out")
				}
				s.Hit(h, server, inWay)
			}
			h.After(w.DialSlot(w.Now()+wait)-w.Now(), wake)
		})
		if live && timedOut {
			return nil, &net.OpError{Op: "dial", Net: "tcp", Err: os.ErrDeadlineExceeded}
		}
	}
	return h.Dial(addr)
}

// awaitHang comes before each write. A dial that could not wait out a hang has returned at once, so what is written waits instead.
func (c *Conn) awaitHang() {
	if c.hung == nil {
		return
	}
	if c.up.Extra = c.hung.Left(); c.up.Extra > 0 && len(c.hits) == 0 {
		c.hit(c.hung, nil, c.up.Extra+2*kernel.MaxLatency)
	}
}
