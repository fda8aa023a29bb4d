package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/observe"
)

// Abilities are what a [Locker] can do beyond locking and unlocking. Each is optional.
// Workloads use them through [Thread], which records the calls for the checkers.
type Abilities struct {
	// Do is the scoped form: it waits for the lock, runs work and releases. The hold needs only a Context, which
	// also ends with ctx. Do returns work's error joined with the release's, which is an error if the hold was lost.
	Do func(ctx context.Context, r Request, work func(Hold) error) error
	// LockAll takes all of the names or none, and ignores r.Name. Its hold ends when any of them is lost.
	LockAll func(ctx context.Context, r Request, names []string) (Hold, error)
	// WithoutOwnership returns a context like ctx that re-enters nothing.
	WithoutOwnership func(ctx context.Context) context.Context
	// Close ends every hold and wait of this client.
	Close func() error
	// ForceUnlock frees the name from the owner that it finds there, who may learn of it later.
	ForceUnlock func(ctx context.Context, name string) (bool, error)

	IsLocked func(ctx context.Context, name string) (bool, error)
	// TTL is 0 for a free name, and negative for a record that never expires.
	TTL func(ctx context.Context, name string) (time.Duration, error)
	// HoldCount counts the holds of the owner whose context it is given.
	HoldCount func(ctx context.Context, name string) (int, error)

	// OwnPromises tests what only this lock promises, on names of its own, and reports with Thread.Wrong.
	// It is offered only while no fault can be in the way.
	OwnPromises func(t *Thread)

	UnlocksInAnyOrder  bool // a re-entry may outlast the hold that it is in
	UnlocksWhenEnded   bool // Unlock releases even if its context has ended, or ends meanwhile
	RefusesUnlockAgain bool // a second Unlock does nothing, and returns ErrNotHeld
	Downgrades         bool // a read hold may re-enter a write hold, and outlast it
	RefusesUpgrade     bool // asking to write with only read holds returns ErrRefused
	QuotesCause        bool // the error of a cancelled call does not wrap the context's cause
}

func abilitiesOf(l Locker) Abilities {
	if able, ok := l.(interface{ Abilities() Abilities }); ok {
		return able.Abilities()
	}
	return Abilities{}
}

// Abilities returns what the process's lock declares.
func (t *Thread) Abilities() (able Abilities) {
	r := t.process.run
	r.k.Locked(func() {
		if able = t.process.able; !r.undisturbed() {
			able.OwnPromises = nil
		}
	})
	return able
}

// Calm reports whether no fault can be in the way from now on.
func (t *Thread) Calm() (calm bool) {
	r := t.process.run
	r.k.Locked(func() { calm = r.undisturbed() })
	return calm
}

// A silent connection outlasts the heal.
func (r *Run) undisturbed() bool {
	return len(r.plan) == 0 && !r.variation.Disturbed || r.calm && r.k.Fired[faults.Silence] == 0
}

// Wrong records that the lock broke a promise that the checkers cannot see. It breaks the outcome property.
func (t *Thread) Wrong(text string) {
	t.step(func(k *observe.World) {
		k.Log(model.Event{Kind: model.Wrong, Client: t.process.host.Name, Thread: t.index, Text: text})
	})
}

type disowned struct{ context.Context }

func (c disowned) Value(key any) any {
	if _, ok := key.(heldKey); ok {
		return nil
	}
	return c.Context.Value(key)
}

// WithoutOwnership returns a context like ctx with which Lock contends like anyone else. The lock must declare it.
func (t *Thread) WithoutOwnership(ctx context.Context) context.Context {
	return disowned{t.Abilities().WithoutOwnership(ctx)}
}

var errWorkFailed = errors.New("the work failed")

// Do runs work under the scoped form of the lock, which must declare it, and returns work's error or the
// lock call's. The request has no Try or Wait. work must not unlock the hold.
func (t *Thread) Do(ctx context.Context, request Request, work func(*Held) error) (err error) {
	call, ok := t.ask(ctx, request, []string{request.Name})
	if !ok {
		return errRunOver
	}
	h, entered := call.held, false
	h.scope = ctx
	doErr := h.able.Do(call.ctx, call.request, func(hold Hold) error {
		if entered = true; !call.answered(hold, nil) {
			return errRunOver
		}
		err = work(h)
		h.leave(h.call)
		if err != nil {
			return errWorkFailed
		}
		return nil
	})
	if !entered {
		call.answered(Hold{}, doErr)
		return doErr
	}
	var releaseErr error
	for _, part := range leaves(doErr) {
		if !errors.Is(part, errWorkFailed) {
			releaseErr = errors.Join(releaseErr, part)
		}
	}
	switch {
	case !h.released(h.call, releaseErr):
		return errRunOver
	case err != nil && !errors.Is(doErr, errWorkFailed):
		t.Wrong(fmt.Sprintf("The scoped call on %q did not return the error of its work.", request.Name))
	case h.noticed && ctx.Err() == nil && releaseErr == nil:
		t.Wrong(fmt.Sprintf("The scoped call on %q lost its hold, and did not return that.", request.Name))
	}
	return err
}

// Act does something else that the lock declares, and returns the answer as [model.Action] describes it.
// For HoldCount and UnlockAgain, ctx is that of the hold. Close opens a new client in place of the old.
func (t *Thread) Act(ctx context.Context, action model.Action, name string) (answer int64, err error) {
	p := t.process
	call := &observe.Call{Op: observe.Query, Client: p.host, Thread: t.index, Name: name}
	e := model.Event{Kind: model.Act, Action: action, Client: p.host.Name, Thread: t.index, Name: name}
	about, _ := ctx.Value(heldKey{name}).(*Held)
	keys, able := p.run.scenario.Lock.watched(name), Abilities{}
	if !t.step(func(k *observe.World) {
		if action == model.Close {
			if p.closing {
				err = errors.New("another thread is closing the client")
				return
			}
			p.closing = true
		}
		p.run.holds++
		able, call.Hold, e.Hold = p.able, p.run.holds, p.run.holds
		switch action {
		case model.HoldCount, model.UnlockAgain:
			able, e.Parent = about.able, about.call.Hold
		case model.ForceUnlock:
			call.Op = observe.Force
		}
		if action != model.Close {
			e.Shard = k.Topology.Watch(name, keys)
		}
		k.Log(e)
		p.host.Calls, t.progress.waiting = append(p.host.Calls, call), true
	}) {
		return 0, errRunOver
	}
	if err != nil {
		return 0, err
	}
	answer, err = able.perform(observe.WithCall(ctx, call), action, name, about)
	var fresh Locker
	if action == model.Close {
		fresh = p.run.scenario.Lock.Open(p)
	}
	freshAbilities := abilitiesOf(fresh)
	t.wokenAt = time.Time{}
	if !t.step(func(k *observe.World) {
		p.host.Returned(call)
		if t.progress.waiting = false; fresh != nil {
			p.locker, p.able, p.closing = fresh, freshAbilities, false
		}
		e.Kind, e.Action, e.Parent, e.Shard, e.Node, e.Value = model.Acted, "", 0, "", call.Node, answer
		e.Result, e.Text = releaseResult(err)
		k.Log(e)
	}) {
		return 0, errRunOver
	}
	return answer, err
}

func (a Abilities) perform(ctx context.Context, action model.Action, name string, about *Held) (int64, error) {
	number := func(yes bool, err error) (int64, error) {
		if yes {
			return 1, err
		}
		return 0, err
	}
	switch action {
	case model.IsLocked:
		return number(a.IsLocked(ctx, name))
	case model.ForceUnlock:
		return number(a.ForceUnlock(ctx, name))
	case model.TTL:
		ttl, err := a.TTL(ctx, name)
		return int64(ttl), err
	case model.HoldCount:
		count, err := a.HoldCount(ctx, name)
		return int64(count), err
	case model.UnlockAgain:
		return 0, about.hold.Unlock(context.WithoutCancel(ctx))
	case model.Close:
		return 0, a.Close()
	}
	panic(fmt.Sprintf("there is no action %q", action))
}
