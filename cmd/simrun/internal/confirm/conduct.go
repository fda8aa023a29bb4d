package confirm

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/locksim/locksim/cmd/simrun/internal/confirm/client"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

const (
	// firstAnswer is how long a new lock call gets to reach its server before the next step.
	firstAnswer = 250 * time.Millisecond
	// windDown is how long each step is waited for once it cannot change the result.
	windDown = 200 * time.Millisecond
)

// conduct takes the steps in their order. It decides when calls start and faults strike, and nothing else.
func (a *attempt) conduct(ctx context.Context) error {
	for _, st := range a.script.steps {
		a.hurry = a.hurry || st.at > a.script.climax
		var err error
		if st.fault != nil {
			err = a.faultStep(ctx, st)
		} else {
			a.callerStep(ctx, st)
		}
		for _, p := range a.clients {
			if err == nil {
				err = p.Err()
			}
		}
		if err != nil || ctx.Err() != nil {
			return err
		}
		a.last = mark{st.at, a.record.now()}
	}
	return nil
}

// mark ties a time of the simulated run to one of the real run.
type mark struct{ simulated, real time.Duration }

func (a *attempt) project(from mark, simulated time.Duration) time.Duration {
	return from.real + a.scaled(simulated-from.simulated)
}

// keepPace waits for a step's time, counted from a mark. It cuts a long wait short: by then any lease has run out.
func (a *attempt) keepPace(ctx context.Context, from mark, st step) {
	if !a.hurry {
		a.record.sleepUntil(ctx, min(a.project(from, st.at), a.record.now()+a.unit*5/4))
	}
}

// await waits for what a step expects, for as long as it took in the simulated run and half a lease more.
func (a *attempt) await(ctx context.Context, st step, done func() bool) bool {
	if st.call != nil && st.action != awaitGrant && st.action != land && a.pauses[st.call.Client] > 0 {
		return done() // a simulated process's timers fire in a pause, but a stopped one does nothing
	}
	deadline := a.record.now() + windDown
	if !a.hurry && (st.call == nil || !a.strays[st.call.root]) {
		due := max(a.project(a.grant, st.at), a.project(a.last, st.at), a.record.now())
		deadline = min(due, a.record.now()+a.lease*5/4) + a.unit/2
	}
	met := a.record.await(ctx, deadline, done)
	if !met && st.call != nil && !a.script.leads(st.call, a.violation) {
		a.strays[st.call.root] = true
	}
	return met
}

func (a *attempt) tell(verb client.Verb, st step) {
	c := st.call
	request := sim.Request{Name: c.Name, Try: c.Try, Lease: a.scaled(c.Lease).Round(time.Millisecond)}
	a.clients[c.Client].Tell(client.Order{Verb: verb, Root: c.root.Hold, Hold: c.Hold, Request: request, Access: st.access})
}

func (a *attempt) callerStep(ctx context.Context, st step) {
	r, c := a.record, st.call
	over := func() bool { return r.finished(c.Hold) || r.finished(c.root.Hold) }
	switch st.action {
	case lock:
		a.startCall(ctx, st)
	case giveUp:
		if !r.has(model.Locked, c.Hold) {
			r.log(model.Event{Kind: model.GiveUp, Client: c.Client, Thread: c.Thread, Name: c.Name, Hold: c.Hold})
			a.tell(client.GiveUp, st)
		}
	case unlock:
		a.tell(client.Unlock, st)
		// The section ends when the caller says so, and the next step must not overtake that.
		a.await(ctx, st, func() bool { return r.has(model.Unlock, c.Hold) || r.locked(c.Hold).Result != model.OK })
	case prepare, send, land:
		a.storeStep(ctx, st)
	case awaitGrant:
		a.await(ctx, st, func() bool { return len(r.all(model.Stored, c.Hold)) >= st.access || r.has(model.Locked, c.Hold) })
		a.grant = mark{st.at, r.now()}
	case awaitRenewal:
		before := len(r.all(model.Renewed, c.Hold))
		a.await(ctx, st, func() bool { return len(r.all(model.Renewed, c.Hold)) > before || over() })
		a.grant = mark{st.at, r.now()}
	case awaitExpiry:
		if expiry := a.observer.expiry(st.event.Node, c.Name, c.Hold); expiry > 0 && !a.hurry {
			r.sleepUntil(ctx, expiry+time.Millisecond)
		}
	case awaitReport:
		a.await(ctx, st, func() bool { return r.has(st.event.Kind, c.Hold) || over() })
		if st.event.Kind == model.Locked && !c.granted() {
			a.tell(client.Unlock, st) // in case the real call won its race with the caller giving up
		}
		if st.event.Kind == model.Locked && c.granted() && r.locked(c.Hold).Result != model.OK && !a.hurry && c.root == c {
			a.departure = fmt.Sprintf("%s did not get the lock where it did in the simulated run", c.Client)
			a.hurry = a.script.leads(c, a.violation)
		}
	}
}

func (a *attempt) startCall(ctx context.Context, st step) {
	r, c := a.record, st.call
	if c.Try && c.root == c && c.granted() && a.observer.takenUntil(c.Name) > r.now() {
		a.keepPace(ctx, a.grant, st) // for a lease to run out; a call that waits may as well be early
	}
	before, _ := r.snapshot()
	a.tell(client.Lock, st)
	a.await(ctx, st, func() bool { return r.has(model.Lock, c.Hold) || r.finished(c.root.Hold) })
	r.await(ctx, r.now()+firstAnswer, func() bool {
		events, _ := r.snapshot()
		return slices.ContainsFunc(events[len(before):], func(e model.Event) bool {
			return e.Client == c.Client && (e.Kind == model.Locked || e.Kind == model.Message && (e.Reply || a.troubled()))
		})
	})
}

// troubled reports whether a fault is in effect or has its message, so that a request may get no reply.
func (a *attempt) troubled() bool {
	return slices.ContainsFunc(a.script.faults, func(f *fault) bool { return f.undo != nil || f.trap != nil && f.trap.sprung() && !f.applied })
}

func (a *attempt) storeStep(ctx context.Context, st step) {
	r, c := a.record, st.call
	find := func(kind model.Kind) (found model.Event) {
		for _, e := range r.all(kind, c.Hold) {
			if e.Version == int64(st.access) {
				found = e
			}
		}
		return found
	}
	switch {
	case st.action == prepare && !a.store.astray[c.root] && r.locked(c.Hold).Result == model.OK:
		a.tell(client.Prepare, st)
		a.await(ctx, st, func() bool { return find(client.Prepared).Kind != "" || r.has(model.Unlock, c.Hold) })
	case st.action == send:
		a.tell(client.Send, st)
		if find(client.Prepared).Result == model.OK {
			a.await(ctx, st, func() bool { return find(client.Sent).Kind != "" })
		}
	case st.action == land && find(client.Prepared).Result == model.OK:
		if !a.await(ctx, st, func() bool { return find(client.Sent).Kind != "" }) {
			return
		}
		e := st.event
		e.Sent = find(client.Prepared).At
		a.logHoldUps(st, e.Sent)
		a.store.apply(e, c.root, r.locked(c.Hold).Token)
	}
}

// logHoldUps records the faults on the way to the store, for whose sake a request has been kept waiting since it was sent.
func (a *attempt) logHoldUps(st step, sent time.Duration) {
	for _, hit := range a.script.events {
		if hit.Kind == model.Hit && hit.Store && hit.Hold == st.call.Hold && hit.At >= st.event.Sent && hit.At <= st.at {
			hit.At, hit.Until = sent, a.record.now()
			a.record.log(hit)
		}
	}
}
