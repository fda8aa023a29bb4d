package model

import (
	"slices"
	"time"
)

// hit is the time in which a fault was in someone's way.
type hit struct {
	span
	*Event
	owner *call // set if only this owner's message was touched
}

func (h hit) changesServer() bool { return h.Cause == causeFailover || h.Cause == causeRestart }

func (x *index) addHit(e *Event) {
	h := hit{span{e.At, max(e.At, e.Until)}, e, x.owner(e.Hold)}
	if e.Cause == causeReshard {
		x.slotMoves = append(x.slotMoves, h)
	}
	client := e.Client
	if h.owner != nil {
		client = h.owner.Client
	}
	if x.hits[client] == nil {
		x.hits[client] = new(timeline[hit])
	}
	x.hits[client].items = append(x.hits[client].items, h)
}

// hitsOn calls visit with the hits on c's process that meet s, until it returns false.
func (x *index) hitsOn(c *call, s span, visit func(hit) bool) {
	for _, client := range [...]string{c.Client, ""} {
		for h := range x.hits[client].during(s) {
			if !visit(h) {
				return
			}
		}
	}
}

// wasHit reports whether a fault got between c and its lock server within s.
func (x *index) wasHit(c *call, s span) (found bool) {
	x.hitsOn(c, s, func(h hit) bool {
		found = x.inWayOfLock(h, c, s.to)
		return !found
	})
	return found
}

func (x *index) inWayOfLock(h hit, c *call, by time.Duration) bool {
	return !h.Store && (h.Shard == "" || c.Action == Close || c.anyPart(func(part *call) bool { return h.Shard == part.Shard || x.mayHaveMoved(part, by) }))
}

// mayHaveMoved reports whether c's name may be on any shard by t. A slot has begun to leave
// c's shard since c began or, if c names no shard, to leave any at all.
func (x *index) mayHaveMoved(c *call, t time.Duration) bool {
	return slices.ContainsFunc(x.slotMoves, func(move hit) bool {
		return move.from <= t && (c.Shard == "" || move.to >= c.At && (move.Shard == "" || move.Shard == c.Shard))
	})
}

// recovery is how long a lock may need to get going again once a fault is out of its way:
// for its client's back-off, and for a request that it still waits for to time out.
func (x *index) recovery() time.Duration { return max(x.Lease/8, time.Second) }

// aftermath says for how long after a hit its effects may last. It is negative for one that does not count.
type aftermath func(h hit) time.Duration

// recoveringFor allows d after a fault. A pause leaves nothing to repair that would take longer than it did.
func recoveringFor(d time.Duration) aftermath {
	return func(h hit) time.Duration {
		if h.Cause == causePause {
			return min(h.length(), d)
		}
		return d
	}
}

func onlyPauses(h hit) time.Duration {
	if h.Cause == causePause {
		return reaction
	}
	return -1
}

// trouble returns the union of the times that meet s in which a fault still touched c. No aftermath is above longest.
func (x *index) trouble(c *call, s span, longest time.Duration, after aftermath) []span {
	var spans []span
	hits := x.hits
	if len(hits) == 0 {
		hits = x.assumed
	}
	for _, client := range [...]string{c.Client, ""} {
		for h := range hits[client].during(span{s.from - longest, s.to}) {
			if d := after(h); d >= 0 && x.inWayOfLock(h, c, s.to) {
				spans = append(spans, span{h.from, h.to + d})
			}
		}
	}
	return meeting(union(spans), s)
}

// assumeHits serves a history that records faults, but not whom they touched: each touches its client, or everyone.
func (x *index) assumeHits() {
	if len(x.hits) > 0 {
		return
	}
	x.assumed = map[string]*timeline[hit]{}
	reach := map[string]time.Duration{}
	for _, f := range x.faults {
		h := hit{span: span{f.from, min(f.to, when(x.healed), x.end)}, Event: f.Event}
		if covered, seen := reach[f.Client]; f.Cause == causeCrash || seen && h.to <= covered {
			continue
		}
		if x.assumed[f.Client] == nil {
			x.assumed[f.Client] = new(timeline[hit])
		}
		x.assumed[f.Client].items, reach[f.Client] = append(x.assumed[f.Client].items, h), h.to
	}
}

// untouched returns how much of s no fault explains.
func (x *index) untouched(c *call, s span) time.Duration {
	recovering := recoveringFor(x.recovery())
	return s.lengthWithout(x.trouble(c, s, max(s.from-c.At, 0)+x.recovery(), func(h hit) time.Duration {
		if h.Kind == Hit && c.anyPart(func(part *call) bool { return h.Hold == part.Hold }) { // a patient client waits for its message as long as the fault lasts
			return x.faultLeft(h) + recovering(h)
		}
		return recovering(h)
	})) - x.clockError(c, s)
}

func (x *index) addFault(e *Event) {
	if e.Kind == FaultEnd {
		if f := x.faultsByNumber[e.Fault]; f != nil {
			f.to = min(f.to, e.At)
		}
		return
	}
	f := &hit{span: span{e.At, forever}, Event: e}
	x.faults, x.faultsByNumber[e.Fault] = append(x.faults, f), f
	if e.Cause == causeSkew && e.Value != 0 {
		x.drifts[e.Client] = append(x.drifts[e.Client], f)
	}
}

// firstFault returns when the first fault of a kind began, or forever.
func (x *index) firstFault(kind string) time.Duration {
	if at, fired := x.fired[kind]; fired {
		return at
	}
	return forever
}

// faultLeft returns how long the fault behind a hit went on after it. A message may arrive long after its sender has stopped waiting.
func (x *index) faultLeft(h hit) time.Duration {
	if f := x.faultsByNumber[h.Fault]; f != nil && h.Fault != 0 {
		return max(min(f.to, x.end)-h.to, 0)
	}
	return 0
}
