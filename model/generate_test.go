package model

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// goodHistory is the run of a correct, fair, reentrant lock that guards a counter. It has the given
// number of grants, and keeps the given number of waiters in the queue.
func goodHistory(seed uint64, waiters, grants int) History {
	random := rand.New(rand.NewPCG(seed, 0))
	h := History{Setup: Setup{Lease: time.Second, Reentrant: true, Renews: true, Tokens: true, Fair: true, ServerFacts: true, Invariant: true}}
	h.Events = make([]Event, 0, 13*grants)
	var now time.Duration
	var ids int64
	emit := func(c Event, kind Kind, with Event) {
		now += time.Duration(1+random.IntN(1000)) * time.Microsecond
		with.At, with.Kind, with.Name, with.Hold, with.Client = now, kind, "x", c.Hold, c.Client
		if !kind.isCallStep() {
			with.Node = "n1"
		}
		h.Events = append(h.Events, with)
	}
	begin := func(client string, with Event) Event {
		ids++
		c := Event{Hold: ids, Client: cmp.Or(client, fmt.Sprint("c", ids%7))}
		emit(c, Lock, with)
		return c
	}
	var queue []Event
	for n := range int64(grants) {
		for len(queue) < min(waiters, grants-int(n)) {
			queue = append(queue, begin("", Event{}))
			emit(queue[len(queue)-1], Queued, Event{})
		}
		c := queue[0]
		queue = slices.Delete(queue, 0, 1)
		emit(c, Dequeued, Event{})
		emit(c, Stored, Event{Until: now + time.Second, Value: n, Clock: now.Microseconds()})
		emit(c, Locked, Event{Result: OK, Token: n + 1})
		emit(c, Read, Event{Version: n, Value: n})
		switch random.IntN(4) {
		case 0:
			inner := begin(c.Client, Event{Parent: c.Hold})
			emit(inner, Locked, Event{Result: OK, Token: n + 1})
			emit(inner, Unlock, Event{})
			emit(inner, Unlocked, Event{Result: OK})
		case 1:
			emit(begin("", Event{Try: true}), Locked, Event{Result: Busy})
		case 2:
			quitter := begin("", Event{})
			emit(quitter, Queued, Event{})
			emit(quitter, GiveUp, Event{})
			emit(quitter, Dequeued, Event{})
			emit(quitter, Locked, Event{Result: Cancelled})
		}
		emit(c, Write, Event{Sent: now, Result: OK, Version: n + 1, Value: n + 1})
		emit(c, Unlock, Event{})
		emit(c, Removed, Event{Cause: causeDeleted, By: c.Hold})
		emit(c, Unlocked, Event{Result: OK})
	}
	h.Events = append(h.Events, Event{At: now + 2*time.Second, Kind: End})
	return h
}
