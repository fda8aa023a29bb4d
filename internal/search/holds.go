package search

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/locksim/locksim/model"
)

type hold struct {
	end, length, lease time.Duration
	fixed              bool
}

// holdsOf returns the outermost critical sections or, for a handler with its own lock, the lives of its keys.
func holdsOf(events []model.Event, lease time.Duration) (holds []hold) {
	type key struct {
		hold int64
		name string
	}
	begins, ends := model.Stored, model.Removed
	if slices.ContainsFunc(events, func(e model.Event) bool { return e.Kind == model.Lock }) {
		begins, ends = model.Locked, model.Unlock
	}
	calls, began := map[int64]model.Event{}, map[key]time.Duration{}
	for _, e := range events {
		k := key{e.Hold, e.Name}
		switch at, open := began[k]; {
		case e.Kind == model.Lock:
			calls[e.Hold] = e
		case e.Kind == begins && calls[e.Hold].Parent == 0:
			began[k] = e.At
		case e.Kind == ends && open:
			holds = append(holds, hold{e.At, e.At - at, cmp.Or(calls[e.Hold].Lease, lease), calls[e.Hold].Lease != 0})
			delete(began, k)
		}
	}
	return holds
}

// ways names the ways of locking that a run has.
func ways(events []model.Event) []string {
	seen := map[string]bool{}
	calls := map[int64]model.Event{}
	for _, e := range events {
		call := calls[e.Hold]
		switch {
		case e.Kind == model.Lock:
			calls[e.Hold] = e
		case e.Kind == model.GiveUp:
			seen["giving up"] = true
		case e.Kind == model.Act:
			seen[string(e.Action)] = true
		case e.Kind != model.Locked:
		case call.Parent != 0:
			seen["re-entry"] = true
		case call.Try:
			seen["a try"] = true
		case call.Lease != 0:
			seen["a fixed lease"] = true
		case call.Mode == model.ReadMode:
			seen["reading"] = true
		case e.Result == model.OK:
			seen["a plain lock"] = true
		}
	}
	return append([]string{}, slices.Sorted(maps.Keys(seen))...)
}
