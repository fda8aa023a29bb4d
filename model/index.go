package model

import (
	"cmp"
	"slices"
	"time"
)

// The values of Event.Cause that the checkers tell apart.
const (
	causePause    = "pause"
	causeCrash    = "crash"
	causeFailover = "failover"
	causeRestart  = "restart"
	causeEvict    = "evict"
	causeClock    = "clock"
	causeReshard  = "reshard"
	causeDeleted  = "deleted"
	causeExpired  = "expired"
)

// process is what is known of one client.
type process struct {
	living    []*call // its calls since it last crashed
	thread    int     // of its first call
	threaded  bool    // it called from more than one thread
	simulated bool    // there is no log in which to look up a call's number
}

// call is one lock call, with the hold that it may have returned.
type call struct {
	*Event  // its Lock event
	process *process
	parent  *call
	root    *call // the owner: the first call in its chain of re-entries

	locked, notice, unlock, unlocked *Event
	beganSeq, returnedSeq            int // places in the history, which order the events of one instant

	gaveUp, valid, died time.Duration // forever if they never came
	end                 time.Duration // of the hold; of the call, if it gave none
	held                bool          // it returned a hold that had not ended yet

	// The rest is kept for owners only.
	reentries []*call
	open      int           // its calls that have been neither refused nor unlocked
	ownerEnd  time.Duration // when the last of its calls and holds ended
	records   []*record
	lost      []*Event
	stored    []span // when enough servers had its record
	losses    []excuse
}

func (c *call) granted() bool { return c.locked != nil && c.locked.Result == OK }

// hold is the time in which the lock told the caller that it held the name.
func (c *call) hold() span { return span{c.locked.At, c.end} }

// section is the time in which the caller acted as the holder.
func (c *call) section() span { return span{c.locked.At, min(when(c.unlock), c.died)} }

// wait is the time in which the caller wanted an answer to its lock call.
func (c *call) wait() span { return span{c.At, min(c.gaveUp, when(c.locked), c.died)} }

func when(e *Event) time.Duration {
	if e == nil {
		return forever
	}
	return e.At
}

// record is a lock's record, or a waiter's queue entry, for as long as one server had it.
type record struct {
	span
	owner       *call  // nil if unknown
	remover     *call  // whose request removed it; nil if none is known
	first, last *Event // last is nil if it never went
	seq         int    // the place of first in the history
	wrote       []time.Duration
}

// lockName is everything that happened to one name.
type lockName struct {
	name           string
	calls          []*call
	records, queue timeline[*record]
	countersLost   []*Event
}

// hit is the time in which a fault was in someone's way.
type hit struct {
	span
	*Event
	owner *call // set if only this owner's message was touched
}

// index is a history arranged for the checkers.
type index struct {
	Setup
	events []Event
	end    time.Duration

	calls  []*call
	byID   map[int64]*call
	names  []*lockName
	byName map[string]*lockName

	hits      map[string]*timeline[hit]  // by client; "" has those on every client
	wipes     map[string][]time.Duration // by node: when it may have forgotten something
	fired     map[string]bool
	slotMoves []hit
	healed    *Event
	leaks     []*Event
	data      []*Event
}

type recordKey struct {
	node, name string
	hold       int64
	queue      bool
}

func newIndex(h History) *index {
	x := indexCalls(h)
	x.addFacts()
	for _, c := range x.calls {
		if len(c.records)+len(c.lost) > 0 {
			x.traceLosses(c)
		}
	}
	return x
}

// indexCalls indexes the callers' side alone.
func indexCalls(h History) *index {
	byTime := func(a, b Event) int { return cmp.Compare(a.At, b.At) }
	for i := 1; i < len(h.Events); i++ {
		if h.Events[i].At < h.Events[i-1].At {
			h.Events = slices.SortedStableFunc(slices.Values(h.Events), byTime)
			break
		}
	}
	x := &index{
		Setup: h.Setup, events: h.Events,
		byID: map[int64]*call{}, byName: map[string]*lockName{},
		hits: map[string]*timeline[hit]{}, wipes: map[string][]time.Duration{}, fired: map[string]bool{},
	}
	if n := len(h.Events); n > 0 {
		x.end = h.Events[n-1].At
	}
	x.addCalls()
	return x
}

// beyond is where whatever is still open ends. It lies just past the last event, because two
// holds that are both open at that instant do overlap.
func (x *index) beyond() time.Duration { return x.end + 1 }

func (x *index) name(name string) *lockName {
	n := x.byName[name]
	if n == nil {
		n = &lockName{name: name}
		x.byName[name] = n
		x.names = append(x.names, n)
	}
	return n
}

// owner returns the owner of a hold, or nil if the history has no such call.
func (x *index) owner(hold int64) *call {
	if c := x.byID[hold]; c != nil {
		return c.root
	}
	return nil
}

func (x *index) addCalls() {
	processes := map[string]*process{}
	for seq := range x.events {
		switch e := &x.events[seq]; e.Kind {
		case Lock:
			p := processes[e.Client]
			if p == nil {
				p = &process{thread: e.Thread, simulated: x.Lock != "" && x.Start.IsZero()}
				processes[e.Client] = p
			}
			c := x.addCall(e, seq)
			c.process, p.living, p.threaded = p, append(p.living, c), p.threaded || e.Thread != p.thread
		case Fault:
			if p := processes[e.Client]; p != nil && e.Cause == causeCrash {
				for _, c := range p.living {
					c.died = e.At
				}
				p.living = nil
			}
		case GiveUp, Locked, Extended, Notice, Unlock, Unlocked:
			if c := x.byID[e.Hold]; c != nil && c.died > e.At {
				c.add(e, seq)
			}
		}
	}
	for _, c := range x.calls {
		c.end = min(when(c.locked), c.died)
		if c.granted() {
			c.held = min(when(c.notice), c.valid) > c.locked.At
			c.end = max(c.locked.At, min(when(c.unlock), when(c.notice), c.valid, c.died))
		}
		c.root.ownerEnd = max(c.root.ownerEnd, c.end)
	}
}

func (x *index) addCall(e *Event, seq int) *call {
	c := &call{Event: e, beganSeq: seq, gaveUp: forever, valid: forever, died: x.beyond(), ownerEnd: e.At}
	c.root = c
	// An owner that has let go of everything cannot be re-entered.
	if parent := x.byID[e.Parent]; e.Parent != 0 && parent != nil && parent.root.open > 0 {
		c.parent, c.root = parent, parent.root
		c.root.reentries = append(c.root.reentries, c)
	}
	c.root.open++
	x.byID[e.Hold] = c
	x.calls = append(x.calls, c)
	n := x.name(e.Name)
	n.calls = append(n.calls, c)
	return c
}

func (c *call) add(e *Event, seq int) {
	switch e.Kind {
	case GiveUp:
		c.gaveUp = min(c.gaveUp, e.At)
	case Locked:
		c.locked, c.returnedSeq = e, seq
		if e.Until != 0 {
			c.valid = e.Until
		}
		if e.Result != OK {
			c.root.open--
		}
	case Extended:
		if e.At <= c.valid { // a hold that has ended stays ended
			c.valid = max(e.Until, e.At)
		}
	case Notice:
		c.notice = cmp.Or(c.notice, e)
	case Unlock:
		if c.unlock == nil {
			c.unlock = e
			c.root.open--
		}
	case Unlocked:
		c.unlocked = cmp.Or(c.unlocked, e)
	}
}

func (x *index) addFacts() {
	open := map[recordKey]*record{}
	for seq := range x.events {
		switch e := &x.events[seq]; e.Kind {
		case Stored, Renewed, Removed, Queued, Dequeued:
			x.addToRecord(open, e, seq)
		case Lost:
			if c := x.owner(e.Hold); c != nil {
				c.lost = append(c.lost, e)
			}
			x.wipes[e.Node] = append(x.wipes[e.Node], e.At)
		case CounterLost:
			n := x.name(e.Name)
			n.countersLost = append(n.countersLost, e)
			x.wipes[e.Node] = append(x.wipes[e.Node], e.At)
		case Fault, FaultEnd:
			if e.Kind == Fault {
				x.fired[e.Cause] = true
			}
			if e.Cause == causeRestart || e.Cause == causeEvict {
				x.wipes[e.Node] = append(x.wipes[e.Node], e.At)
			}
		case Hit:
			x.addHit(e)
		case Healed:
			x.healed = e
		case Leak:
			x.leaks = append(x.leaks, e)
		case Read, Write, Dropped, Breach:
			x.data = append(x.data, e)
		}
	}
}

func (x *index) addToRecord(open map[recordKey]*record, e *Event, seq int) {
	key := recordKey{e.Node, e.Name, e.Hold, e.Kind == Queued || e.Kind == Dequeued}
	r := open[key]
	// A second Queued or Stored replaces the first, so that each has a place in the order.
	if r != nil && e.Kind != Renewed {
		r.to, r.last, r.remover = e.At, e, x.byID[e.By]
		delete(open, key)
		r = nil
	}
	if e.Kind == Removed || e.Kind == Dequeued {
		return
	}
	if r == nil {
		r = &record{span: span{e.At, x.beyond()}, owner: x.owner(e.Hold), first: e, seq: seq}
		open[key] = r
		n := x.name(e.Name)
		if key.queue {
			n.queue.items = append(n.queue.items, r)
			return
		}
		n.records.items = append(n.records.items, r)
		if r.owner != nil {
			r.owner.records = append(r.owner.records, r)
		}
	}
	if e.Kind == Renewed {
		r.wrote = append(r.wrote, e.At)
	}
}

// isGrant reports whether a request made the record.
func (r *record) isGrant() bool { return r.first.Kind == Stored && r.first.Cause == "" }

func (r *record) removedAs(cause string) bool {
	return r.last != nil && r.last.Kind == Removed && r.last.Cause == cause
}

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
		found = !h.Store && (h.Shard == "" || h.Shard == c.Shard || x.mayHaveMoved(c, s.to))
		return !found
	})
	return found
}

// mayHaveMoved reports whether c's name may be on any shard by t. A slot has begun to leave
// c's shard since c began or, if c names no shard, to leave any at all.
func (x *index) mayHaveMoved(c *call, t time.Duration) bool {
	return slices.ContainsFunc(x.slotMoves, func(move hit) bool {
		return move.from <= t && (c.Shard == "" || move.to >= c.At && (move.Shard == "" || move.Shard == c.Shard))
	})
}
