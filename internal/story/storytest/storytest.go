// Package storytest has scripted histories, for testing the stories and reports that are made from one.
package storytest

import (
	"fmt"
	"time"

	"github.com/locksim/locksim/model"
)

// Hostile is a name that would do harm if a page or terminal took it for anything but text.
const Hostile = "</script><b>x|y\n\x1b[31m\u202e\u009b"

const ms = time.Millisecond

// Failover is a run on the named lock in which a failover loses a grant and a paid order is
// cancelled. A third client uses another lock meanwhile.
func Failover(name string) (model.History, model.Violation) {
	const c1, c2, c3, old, promoted, db = "client-1", "client-2", "client-3", "redis-1", "redis-2", "db"
	events := []model.Event{
		{At: 100 * ms, Kind: model.Lock, Client: c1, Name: name, Hold: 1},
		{At: 101 * ms, Kind: model.Message, Client: c1, Node: old, Sent: 100 * ms, Hold: 1, Text: "EVALSHA acquire " + name},
		{At: 101 * ms, Kind: model.Stored, Node: old, Name: name, Hold: 1, By: 1, Until: 30101 * ms},
		{At: 102 * ms, Kind: model.Message, Client: c1, Node: old, Sent: 101 * ms, Hold: 1, Reply: true, Text: "granted 7"},
		{At: 102 * ms, Kind: model.Locked, Client: c1, Name: name, Hold: 1, Result: model.OK, Token: 7},
		{At: 103 * ms, Kind: model.Fault, Fault: 1, Cause: "failover", Node: old, Text: "the primary redis-1 dies"},
		{At: 110 * ms, Kind: model.Read, Client: c1, Node: db, Name: name, Hold: 1, Value: 1, Text: "unpaid"},
		{At: 900 * ms, Kind: model.Lock, Client: c2, Name: name, Hold: 2},
		{At: 3103 * ms, Kind: model.Note, Node: promoted, Fault: 1, Text: "redis-2 is promoted"},
		{At: 3103 * ms, Kind: model.Lost, Node: old, Name: name, Hold: 1, Until: 30101 * ms, Cause: "failover"},
		{At: 3103 * ms, Kind: model.Removed, Node: old, Name: name, Hold: 1, Cause: "failover"},
		{At: 3300 * ms, Kind: model.Stored, Node: promoted, Name: name, Hold: 2, By: 2, Until: 33300 * ms},
		{At: 3301 * ms, Kind: model.Locked, Client: c2, Name: name, Hold: 2, Result: model.OK, Token: 8},
		{At: 3310 * ms, Kind: model.Read, Client: c2, Node: db, Name: name, Hold: 2, Value: 1, Text: "unpaid"},
		{At: 4000 * ms, Kind: model.Lock, Client: c3, Name: "other", Hold: 3},
		{At: 4001 * ms, Kind: model.Fault, Fault: 2, Cause: "pause", Client: c3, Text: "client-3 stops"},
		{At: 4500 * ms, Kind: model.FaultEnd, Fault: 2, Cause: "pause", Client: c3},
		{At: 4501 * ms, Kind: model.Locked, Client: c3, Name: "other", Hold: 3, Result: model.Busy},
		{At: 5000 * ms, Kind: model.Write, Client: c1, Node: db, Name: name, Hold: 1, Sent: 4995 * ms, Value: 2, Version: 1, Result: model.OK, Text: "paid"},
		{At: 5005 * ms, Kind: model.Unlock, Client: c1, Name: name, Hold: 1},
		{At: 5007 * ms, Kind: model.Unlocked, Client: c1, Node: promoted, Name: name, Hold: 1, Result: model.NotHeld},
		{At: 7000 * ms, Kind: model.Write, Client: c2, Node: db, Name: name, Hold: 2, Sent: 6995 * ms, Value: 5, Version: 2, Result: model.OK, Text: "cancelled"},
		{At: 7000 * ms, Kind: model.Breach, Node: db, Name: name, Text: "a paid order was cancelled"},
		{At: 7005 * ms, Kind: model.Unlock, Client: c2, Name: name, Hold: 2},
		{At: 7006 * ms, Kind: model.Removed, Node: promoted, Name: name, Hold: 2, By: 2, Cause: "deleted"},
		{At: 7007 * ms, Kind: model.Unlocked, Client: c2, Node: promoted, Name: name, Hold: 2, Result: model.OK},
		{At: 20 * time.Second, Kind: model.FaultEnd, Fault: 1, Cause: "failover", Node: old},
		{At: 60 * time.Second, Kind: model.End},
	}
	setup := model.Setup{Lock: "lockimpl", Lease: 30 * time.Second, Renews: true, Tokens: true, ServerFacts: true, Invariant: true}
	return model.History{Setup: setup, Events: events}, model.Violation{
		At: 3301 * ms, Until: 5005 * ms, Name: name, Holds: []int64{1, 2}, Excused: true, Cause: "failover",
		Text: "client-1 and client-2 both held " + name,
	}
}

// Long is a run without faults of at least n events, in which three clients take turns.
func Long(n int) model.History {
	var h model.History
	at := time.Duration(0)
	for hold := int64(1); len(h.Events) < n; hold++ {
		for _, e := range []model.Event{
			{Kind: model.Lock},
			{Kind: model.Message, Node: "redis-1", Text: "EVALSHA acquire"},
			{Kind: model.Stored, Node: "redis-1", Until: at + 30*time.Second},
			{Kind: model.Message, Node: "redis-1", Reply: true, Text: "granted"},
			{Kind: model.Locked, Result: model.OK, Token: hold},
			{Kind: model.Read, Node: "db", Value: hold - 1},
			{Kind: model.Write, Node: "db", Value: hold, Result: model.OK},
			{Kind: model.Unlock},
			{Kind: model.Removed, Node: "redis-1", Cause: "deleted"},
			{Kind: model.Unlocked, Result: model.OK},
		} {
			e.Client, e.Name, e.Hold = fmt.Sprint("client-", hold%3+1), "counter", hold
			e.Sent, e.At = at, at+10*ms
			at = e.At
			h.Events = append(h.Events, e)
		}
	}
	return h
}
