package model

import (
	"fmt"
	"slices"
	"time"
)

func (x *index) checkAction(f *findings, a *call) {
	during := a.running()
	text := x.untrueOfAction(a, during)
	if text == "" {
		return
	}
	v := Violation{At: during.from, Until: during.to, Name: a.Name}
	if a.parent != nil {
		v.Holds = []int64{a.parent.Hold}
	}
	f.addAs(v, "", func() string {
		return fmt.Sprintf("%s called %s at %s, and at %s was told %s.", a.who(), a.naming(string(a.Action)), clock(during.from), clock(during.to), text)
	})
}

func (x *index) untrueOfAction(a *call, during span) string {
	switch result := a.locked.Result; {
	case a.Action == UnlockAgain && result != NotHeld:
		return fmt.Sprintf("%q, although that hold had been released before", result)
	case a.Action == UnlockAgain:
		return ""
	case result != OK:
		if a.parent != nil && a.parent.end <= during.to {
			return "" // it was made with the hold's context
		}
		return x.untrueOfError(a, during).text
	case a.Action == Close, x.Quorum > 0:
		return ""
	}
	var records []*record
	if n := x.byName[a.Name]; n != nil {
		records = slices.DeleteFunc(slices.Collect(n.records.during(during)), func(r *record) bool {
			return a.locked.Node != "" && r.first.Node != a.locked.Node && a.Action != ForceUnlock
		})
	}
	switch a.Action {
	case HoldCount:
		return x.untrueOfCount(a, during, records)
	case ForceUnlock:
		return x.untrueOfForce(a, during, records)
	}
	return x.untrueOfState(a, during, records)
}

func lastsThrough(s span) func(*record) bool { return func(r *record) bool { return r.covers(s) } }

// untrueOfState judges IsLocked and TTL.
func (x *index) untrueOfState(a *call, during span, records []*record) string {
	answer := a.locked.Value
	switch {
	case answer == 0 && slices.ContainsFunc(records, lastsThrough(during)):
		return "that the name was free, but one record was on the server for the whole call"
	case answer != 0 && len(records) == 0:
		return "that the name was taken, but at no moment of the call did the server have a record"
	case answer == 0 || a.Action != TTL || x.firstFault(causeClock) <= during.to:
		return ""
	}
	const rounding = 2 * time.Millisecond
	expiry := span{during.from + time.Duration(answer) - rounding, during.to + time.Duration(answer) + rounding}
	promised := func(e *Event) bool {
		return e.At <= during.to && (e.Until == 0 && answer < 0 || expiry.meets(instant(e.Until)))
	}
	for _, r := range records {
		// A server that restarts may come back with an earlier promise, which is among these too.
		if promised(r.first) || slices.ContainsFunc(r.renewals, promised) {
			return ""
		}
		// On a copy that lags, a short renewal is recorded with the longer promise that still stands.
		for _, e := range r.renewals {
			if e.At <= during.to && r.lags(e.Until) && expiry.meets(span{r.first.Until, e.Until}) {
				return ""
			}
		}
	}
	return fmt.Sprintf("that the lock had %v to live, which is not what the server had been asked for", time.Duration(answer))
}

// lags reports whether r is a copy that lacks a renewal, until that time, which its original had.
func (r *record) lags(until time.Duration) bool {
	return r.owner != nil && r.first.Cause != "" && r.first.Until < until && slices.ContainsFunc(r.owner.records, func(original *record) bool {
		return slices.ContainsFunc(original.renewals, func(e *Event) bool { return e.At <= r.from && e.Until == until })
	})
}

func (x *index) untrueOfForce(a *call, during span, records []*record) string {
	freed := slices.ContainsFunc(records, func(r *record) bool { return r.last != nil && r.last.By == a.Hold && r.to <= during.to })
	switch {
	case a.locked.Value != 0 && !freed:
		return "that it had freed the name, but its request removed no record"
	case a.locked.Value != 0:
	case freed:
		return "that there was nothing to free, but this very call had freed it"
	case slices.ContainsFunc(records, lastsThrough(during)) && !x.wasHit(a, during) && x.firstFault(causeFailover) > during.to:
		return "that there was nothing to free, but one record was on the server for the whole call"
	}
	return ""
}

func (x *index) untrueOfCount(a *call, during span, records []*record) string {
	if a.parent == nil || a.parent.end <= during.from {
		return ""
	}
	owner, answer := a.parent.root, int(a.locked.Value)
	records = slices.DeleteFunc(records, func(r *record) bool { return r.owner != owner })
	switch {
	case answer == 0 && slices.ContainsFunc(records, lastsThrough(during)) && a.parent.end >= during.to-reaction &&
		(a.parent.end > during.to || !a.parent.endedOnRequest(a.parent.end)):
		return "that it had no hold, but its record was on the server for the whole call"
	case answer == 0:
		return ""
	case len(records) == 0:
		return "that it held the lock, but at no moment of the call did the server have its record"
	}
	least, most, settled := owner.holdsAt(during)
	// A server that takes over, or comes back, may have an older count.
	if settled && min(x.firstFault(causeFailover), x.firstFault(causeRestart)) > during.to && (answer < least || answer > most) {
		return fmt.Sprintf("that it had %d holds, but it had %d", answer, least)
	}
	return ""
}

// holdsAt returns the range of an owner's hold count in s: a hold that has ended may count until it is released.
// The count is settled if the owner's latest call had succeeded by then.
func (c *call) holdsAt(s span) (least, most int, settled bool) {
	var latest time.Duration
	note := func(began time.Duration, answer *Event) {
		if latest <= began && began <= s.to {
			latest, settled = began, answer != nil && answer.Result == OK && answer.At <= s.from
		}
	}
	for _, member := range c.family {
		note(member.At, member.locked)
		note(when(member.unlock), member.unlocked)
		if member.granted() && member.At <= s.to && when(member.unlock) >= s.to {
			if most++; member.end >= s.to {
				least++
			}
		}
	}
	return least, most, settled
}
