package confirm

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/locksim/locksim/cmd/simrun/internal/confirm/client"
	"github.com/locksim/locksim/model"
)

// record is the real history as it grows. Any goroutine may use it.
type record struct {
	start time.Time
	calls map[int64]*call

	mu      sync.Mutex
	events  []model.Event
	changed chan struct{} // closed and replaced at each change
}

func newRecord(calls map[int64]*call) *record {
	return &record{start: time.Now(), calls: calls, changed: make(chan struct{})}
}

func (r *record) now() time.Duration { return time.Since(r.start) }

// log adds an event, at the present time unless it has one.
func (r *record) log(e model.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e.At = cmp.Or(e.At, r.now())
	r.events = append(r.events, e)
	close(r.changed)
	r.changed = make(chan struct{})
}

// report logs what a client process said. The number of a call to the store is kept in Version.
func (r *record) report(said client.Report) {
	c := r.calls[said.Hold]
	e := model.Event{Client: c.Client, Thread: c.Thread, Name: c.Name, Hold: c.Hold}
	if said.Kind == model.Lock {
		e.Parent, e.Try = c.Parent, c.Try
	}
	e.Kind, e.At, e.Result, e.Token, e.Text, e.Version = said.Kind, said.At.Sub(r.start), said.Result, said.Token, said.Text, int64(said.Access)
	if !said.Until.IsZero() {
		e.Until = said.Until.Sub(r.start)
	}
	r.log(e)
}

func (r *record) snapshot() ([]model.Event, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.events, r.changed
}

// all returns the events of one kind about one hold.
func (r *record) all(kind model.Kind, hold int64) (found []model.Event) {
	events, _ := r.snapshot()
	for _, e := range events {
		if e.Kind == kind && e.Hold == hold {
			found = append(found, e)
		}
	}
	return found
}

func (r *record) has(kind model.Kind, hold int64) bool { return len(r.all(kind, hold)) > 0 }

// locked returns the answer to a lock call, which is zero if there is none yet.
func (r *record) locked(hold int64) model.Event {
	return append(r.all(model.Locked, hold), model.Event{})[0]
}

// finished reports whether a call will do nothing more.
func (r *record) finished(hold int64) bool {
	result := r.locked(hold).Result
	return result != "" && result != model.OK || r.has(model.Unlocked, hold)
}

// await reports whether done came true by the deadline.
func (r *record) await(ctx context.Context, deadline time.Duration, done func() bool) bool {
	ctx, cancel := context.WithDeadline(ctx, r.start.Add(deadline))
	defer cancel()
	for {
		_, changed := r.snapshot()
		if done() {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

func (r *record) sleepUntil(ctx context.Context, t time.Duration) {
	r.await(ctx, t, func() bool { return false })
}

// history ends the record.
func (r *record) history(setup model.Setup) model.History {
	r.log(model.Event{Kind: model.End})
	events, _ := r.snapshot()
	events = slices.DeleteFunc(slices.Clone(events), func(e model.Event) bool { return e.Kind == client.Prepared || e.Kind == client.Sent })
	slices.SortStableFunc(events, func(a, b model.Event) int { return cmp.Compare(a.At, b.At) })
	setup.Start = r.start
	return model.History{Setup: setup, Events: events}
}
