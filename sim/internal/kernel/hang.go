package kernel

import (
	"context"
	"net"
	"os"
	"slices"
	"time"
)

func (s *Strike) hang() {
	k, client, length := s.k, s.Client, Round(s.Length)
	switch {
	case client.dead:
		return
	case s.Fault.Server > 0:
		s.Begin(client, s.Server, "%s's dials to %s hang for %v", client.Name, s.Server.Name, length)
	default:
		s.Begin(client, nil, "%s's dials hang for %v", client.Name, length)
	}
	k.hangs = append(k.hangs, s)
	k.After(s.Length, func() {
		k.hangs = without(k.hangs, s)
		s.End()
	})
}

func (s *Strike) left() time.Duration { return max(s.began+s.Length-s.k.now, 0) }

// hangOn returns the hang that keeps h longest from dialling addr, and the server there, or nils.
func (h *Host) hangOn(addr string) (longest *Strike, server *Host) {
	k := h.k
	for _, s := range k.hangs {
		i := slices.IndexFunc(k.hosts, func(server *Host) bool { return server.Addr == addr && server.Role == Node })
		if i < 0 || s.Client != h || s.Fault.Server > 0 && s.Server != k.hosts[i] {
			continue
		}
		if longest == nil || s.left() > longest.left() {
			longest, server = s, k.hosts[i]
		}
	}
	return longest, server
}

// DialHangs reports whether a dial to addr would hang now. It is for client goroutines.
func (h *Host) DialHangs(addr string) bool {
	h.k.mu.Lock()
	defer h.k.mu.Unlock()
	s, _ := h.hangOn(addr)
	return s != nil && !h.k.stopped
}

// redial is the longest that a client waits between a dial that timed out and its next.
const redial = time.Second + MaxLatency

// DialBy is Dial for a client goroutine that holds no mutex: it waits out a hang, or times out at a deadline that is not zero.
func (h *Host) DialBy(deadline time.Time, order Order, addr string) (net.Conn, error) {
	k := h.k
	for h.DialHangs(addr) {
		timedOut := false
		live := h.Await(context.Background(), order, func(wake func()) {
			var wait time.Duration
			if s, server := h.hangOn(addr); s != nil {
				wait = s.left()
				inWay := wait + MaxLatency
				if limit := max(deadline.Sub(k.start)-k.now, 0); !deadline.IsZero() && limit < wait {
					wait, inWay, timedOut = limit, limit+redial, true
					k.Reached("dial timed out")
				}
				s.Hit(h, server, inWay)
			}
			h.After(k.dialSlot(k.now+wait)-k.now, wake)
		})
		if live && timedOut {
			return nil, &net.OpError{Op: "dial", Net: "tcp", Err: os.ErrDeadlineExceeded}
		}
	}
	return h.Dial(addr)
}

// dialSlot returns an instant just after t at which no other dial ends. Slots are
// further apart than back-offs differ, so the dials that follow cannot tie either.
func (k *Kernel) dialSlot(t time.Duration) time.Duration {
	const gap = 2 * time.Microsecond
	if k.dialSlots == nil {
		k.dialSlots = map[time.Duration]bool{}
	}
	for t = t.Truncate(gap) + gap; k.dialSlots[t]; {
		t += gap
	}
	k.dialSlots[t] = true
	return t
}

// awaitHang comes before each write. A dial that could not wait out a hang has returned at once, so what is written waits instead.
func (c *Conn) awaitHang() {
	if c.hung == nil {
		return
	}
	if c.up.Extra = c.hung.left(); c.up.Extra > 0 && len(c.hits) == 0 {
		c.hit(c.hung, nil, c.up.Extra+2*MaxLatency)
	}
}
