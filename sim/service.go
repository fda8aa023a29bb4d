package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim/internal/observe"
)

// Service is a fake on the far side of the simulated network, such as a database
// or a payment gateway. Calls to it take time, and suffer pauses, partitions, delays and drops.
type Service struct {
	run  *Run
	host *observe.Host
}

// Service adds a service, with a name for reports.
func (r *Run) Service(name string) *Service {
	return &Service{r, r.k.AddHost(name, observe.Service, 0)}
}

var errReset = errors.New("connection reset")

// Call sends the service a request, named op in reports, and waits for its reply. When the request
// arrives, apply runs: it does what the service would do, alone, and must not block or use the simulator.
//
// On the stock runtime, ctx must derive from a Thread's. An error means that ctx ended or the connection broke;
// as with a real service, apply may have run, or may still run later.
func (s *Service) Call(ctx context.Context, op string, apply func()) error {
	t, _ := ctx.Value(threadKey{}).(*Thread)
	k := s.run.k
	var client *observe.Host
	k.Peek(func() { client = k.Visitor() })
	// Not a panic, which in a goroutine of the handler's own would end the process.
	switch {
	case t != nil && (client == nil || client == t.process.host):
	case client != nil:
		t = &Thread{process: &Process{host: client}}
	case k.Seeded():
		s.run.fail("%s's %q was called by a goroutine that no process started, with a context that does not derive from Thread.Context", s.host.Name, op)
		return errRunOver
	default:
		s.run.fail("%w", needsSeeded{fmt.Errorf("%s's %q was called with a context that does not derive from Thread.Context. "+
			"If the code under test drops its context, let the fake keep the thread's", s.host.Name, op)})
		return errRunOver
	}
	call := &observe.Call{Client: t.process.host, Thread: t.index}
	return s.exchange(ctx, t, call, op, func() string {
		apply()
		s.run.k.Note(s.host.Name, s.host.Name+" runs "+op+" for "+call.Client.Name)
		return "done"
	})
}

// exchange is one request and its reply. A call that is not marked as a read or a write may be either.
func (s *Service) exchange(ctx context.Context, t *Thread, call *observe.Call, op string, apply func() (reply string)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	k, client := s.run.k, t.process.host
	where := observe.Where{Client: client, Name: call.Name}
	order := t.order()
	order.Text = func() string { return op }
	if call.Op == 0 { // the thread may have goroutines of its own
		order = k.ThenByAge(order)
	}
	outcome := errRunOver
	live := client.Await(ctx, order, func(wake func()) {
		there, back := k.NewPipe(client, s.host), k.NewPipe(s.host, client)
		finish := func(err error) func() {
			return func() {
				if k.Seeded() || ctx.Err() == nil { // on the stock runtime, a caller that was leaving would race with this
					outcome = err
					s.run.expectProgress(k.Now())
					wake()
				}
			}
		}
		reset := func() { back.Send(observe.Packet{Deliver: finish(errReset)}) }
		there.OnDrop(reset)
		back.OnDrop(reset)
		if call.Op != observe.StoreRead {
			k.Moment(faults.WriteSent, where)
		}
		request := k.NumberRequest()
		there.Send(observe.Packet{Data: []byte(op), Call: call, Request: request, Text: order.Text, Deliver: func() {
			reply := apply()
			if call.Op != observe.StoreWrite {
				k.Moment(faults.Read, where)
			}
			back.Send(observe.Packet{Call: call, Request: request, Text: func() string { return reply }, Deliver: finish(nil)})
		}})
	})
	if !live {
		return errRunOver
	}
	if call.Op != 0 {
		t.wokenAt = time.Now()
	}
	var err error
	if k.Peek(func() { err = outcome }); err == errRunOver && ctx.Err() != nil { //nolint:errorlint // the value set above
		return ctx.Err()
	}
	return err
}
