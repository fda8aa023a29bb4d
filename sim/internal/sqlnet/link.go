package sqlnet

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/sqlengine"
)

var (
	errRunOver = errors.New("the run is over")
	// errReset is not driver.ErrBadConn, which would have database/sql send the statement again.
	errReset = &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
)

// link takes the requests of one connection to the server. Its methods are for client goroutines.
type link interface {
	ask(ctx context.Context, request sqlengine.Request) sqlengine.Result
	works() bool
	close()
}

// remote is a link across the simulated network.
type remote struct {
	server *Server
	client *observe.Host

	// The kernel's mutex guards these.
	session  *session // nil before the first request
	first    int64    // the number of that request
	up, down *observe.Pipe
	deliver  func(sqlengine.Result) // to the caller that waits
	broken   bool
	unsent   int // packets written during a pause that have not arrived
}

func (l *remote) works() (works bool) {
	l.server.w.Peek(func() { works = !l.broken && !l.server.w.Stopped() })
	return works
}

func (l *remote) ask(ctx context.Context, request sqlengine.Request) sqlengine.Result {
	w := l.server.w
	if err := ctx.Err(); err != nil {
		l.close()
		return sqlengine.Result{Err: err}
	}
	if !l.works() {
		return sqlengine.Result{Err: driver.ErrBadConn}
	}
	var reply sqlengine.Result
	order := w.ThenByAge(kernel.Order{Rank: kernel.RankCommand, Text: func() string { return describe(request) }})
	woken, live := l.client.AwaitOrLeave(ctx, order, func(wake func()) {
		l.deliver = func(result sqlengine.Result) {
			if w.Seeded() || ctx.Err() == nil { // on the stock runtime, a caller that was leaving would race with this
				l.deliver, reply = nil, result
				wake()
			}
		}
		l.send(request)
	})
	switch {
	case woken:
		return reply
	case !live:
		return sqlengine.Result{Err: errRunOver}
	}
	l.close() // as drivers do; the request may still run
	return sqlengine.Result{Err: ctx.Err()}
}

func (l *remote) send(request sqlengine.Request) {
	w := l.server.w
	if l.client.Dead() {
		return
	}
	if l.broken { // since the caller looked
		l.client.After(1, l.fail)
		return
	}
	number := w.NumberRequest()
	if l.session == nil {
		l.open(number)
	}
	if request.Verb() != "SELECT" && !request.Begins() && !request.RollsBack() {
		w.Moment(faults.WriteSent, observe.Where{Client: l.client})
	}
	answer := func(result sqlengine.Result) {
		// Values stay out of the digest, since the engine's clock and randomness are real.
		shape := fmt.Append(nil, result.Failure() == nil, len(result.Rows), result.Changed)
		l.down.Send(observe.Packet{
			Data: shape, Request: number, Topic: request.Verb(), Text: func() string { return "done" + outcome(request, result) },
			Deliver: func() { l.hand(result) },
		})
	}
	l.sendUp(observe.Packet{
		Data: []byte(request.Text), Request: number, Topic: request.Verb(), Text: func() string { return describe(request) },
		Deliver: func() { l.server.receive(l.session, number, request, answer) },
	})
}

func (l *remote) sendUp(packet observe.Packet) {
	if l.client.Frozen() {
		deliver := packet.Deliver
		l.unsent++
		packet.Deliver = func() { l.unsent--; deliver() }
	}
	l.up.Send(packet)
}

func (l *remote) open(first int64) {
	w, server := l.server.w, l.server.host
	l.session, l.first = l.server.accept(l.client), first
	l.up, l.down = w.NewPipe(l.client, server), w.NewPipe(server, l.client)
	reset := func() {
		w.After(0, l.end) // not at once: the engine's step may be under way
		l.down.Send(observe.Packet{Deliver: l.fail})
	}
	l.up.OnDrop(reset)
	l.down.OnDrop(reset)
	l.client.OnDeath = append(l.client.OnDeath, func() {
		if l.hangUp(); l.unsent > 0 { // those die with the process, and the hang-up behind them
			w.After(kernel.MaxLatency, l.end)
		}
	})
}

func (l *remote) hand(result sqlengine.Result) {
	if l.deliver != nil {
		l.deliver(result)
	}
}

func (l *remote) fail() {
	l.broken = true
	l.hand(sqlengine.Result{Err: errReset})
}

func (l *remote) end() {
	l.up.Cut()
	l.server.end(l.session)
}

func (l *remote) hangUp() {
	if l.deliver = nil; l.session != nil {
		l.sendUp(observe.Packet{Deliver: l.end})
	}
}

func (l *remote) close() {
	var first int64
	var closed bool
	l.server.w.Peek(func() { first, closed, l.broken = l.first, l.broken, true })
	if !closed {
		l.client.Post(kernel.Order{Rank: kernel.RankThread + 1, ID: first}, l.hangUp) // behind its own request
	}
}

// direct is a link that takes no time, and suffers no fault.
type direct struct {
	server  *Server
	session *session
}

func (l *direct) works() bool { return true }

func (l *direct) ask(_ context.Context, request sqlengine.Request) sqlengine.Result {
	s, reply := l.server, sqlengine.Result{Err: errRunOver}
	s.w.Locked(func() {
		if l.session == nil {
			l.session = s.accept(nil)
		}
		if s.receive(l.session, 0, request, func(result sqlengine.Result) { reply = result }); l.session.Waits {
			s.w.Stop(fmt.Errorf("%s, but SQL.Direct cannot wait: look for a transaction that was left open", s.tellWait(l.session)))
		}
	})
	return reply
}

func (l *direct) close() { l.server.w.Locked(func() { l.server.end(l.session) }) }
