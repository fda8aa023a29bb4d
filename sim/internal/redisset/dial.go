package redisset

import (
	"context"
	"net"
	"runtime"
	"strings"

	"github.com/locksim/locksim/sim/internal/kernel"
)

// dial is go-redis's dialer.
func (c *client) dial(ctx context.Context, _, addr string) (net.Conn, error) {
	if !c.host.DialHangs(addr) || !calledByPool() {
		return c.host.Dial(addr)
	}
	// A dial outlives the command that gave up on it, so a few commands can fill the pool.
	c.k.Locked(func() { *c.crowded = true })
	deadline, _ := ctx.Deadline()
	return c.host.DialBy(deadline, kernel.Order{Rank: kernel.RankCommand, ID: -2, Text: func() string { return addr }}, addr)
}

// calledByPool reports whether the dial is on one of the goroutines that go-redis's pool starts for dialling, which hold
// no mutex. A subscription dials with its own held. Nothing that the dialer is given tells the two apart.
func calledByPool() bool {
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.Contains(frame.Function, "(*ConnPool).queuedNewConn") || strings.Contains(frame.Function, "(*ConnPool).tryDial") {
			return true
		}
	}
	return false
}
