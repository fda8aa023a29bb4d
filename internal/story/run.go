package story

import (
	"fmt"
	"math"
	"time"

	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
)

// Never is the time of what did not happen.
const Never = model.Never

// Run is a history sorted into what lasted: calls, the servers' records, and faults.
type Run struct {
	Calls   []*Call
	Records []*Record
	Faults  []*Fault
	End     time.Duration

	events       []model.Event
	silentUnlock bool
	calls        map[int64]*Call
	faults       map[int]*Fault
	threads      map[string]int // a client's only thread, or several
	lastRenewals map[int]int    // at the event of a hold's last renewal, how many it had
	losses       map[promise]loss
	wakingChecks map[int]bool // the events of each hold's first check after a pause
}

// promise is a server's word to keep a hold.
type promise struct {
	node string
	hold int64
	// A handler's own lock has no holds, so these stand in.
	client, name string
}

func promiseOf(e model.Event) promise {
	if e.Hold == 0 {
		return promise{node: e.Node, client: e.Client, name: e.Name}
	}
	return promise{node: e.Node, hold: e.Hold}
}

// loss is the first sign that a promise is broken.
type loss struct {
	event int
	heir  string // the server that took over without it, if one did
}

// several marks a client with more than one thread.
const several = math.MinInt

// Call is a lock call and the hold that it returned.
type Call struct{ model.Call }

// Record is a lock as one server stored it.
type Record struct {
	Node, Name string
	Hold       int64
	From, To   time.Duration
	Leases     []Lease
}

// Lease is a record's expiry as set at one time. Until is 0 for no expiry.
type Lease struct{ At, Until time.Duration }

// Fault is a fault that took effect.
type Fault struct {
	Number       int
	Kind, Text   string
	Client, Node string
	From, To     time.Duration
}

// Read sorts h into a Run.
func Read(h model.History) *Run {
	r := &Run{
		events: h.Events, silentUnlock: h.Setup.SilentUnlock, calls: map[int64]*Call{}, faults: map[int]*Fault{},
		threads: map[string]int{}, lastRenewals: map[int]int{}, losses: map[promise]loss{}, wakingChecks: map[int]bool{},
	}
	if n := len(h.Events); n > 0 {
		r.End = h.Events[n-1].At
	}
	r.readFaults()
	r.readCalls(h)
	r.readRecords()
	r.countRenewals()
	r.readLosses()
	r.findWakingChecks()
	return r
}

func (r *Run) readFaults() {
	for _, e := range r.events {
		switch f := r.faults[e.Fault]; {
		case e.Kind == model.Fault:
			f = &Fault{Number: e.Fault, Kind: e.Cause, Text: e.Text, Client: e.Client, Node: e.Node, From: e.At, To: e.At}
			r.faults[e.Fault] = f
			r.Faults = append(r.Faults, f)
		case f != nil && e.Kind == model.FaultEnd:
			f.To = max(f.To, e.At)
		case f != nil && e.Kind == model.Hit:
			f.To = max(f.To, min(e.Until, r.End))
		}
	}
}

func (r *Run) readCalls(h model.History) {
	for _, call := range h.Calls() {
		c := &Call{call}
		r.calls[c.Hold] = c
		r.Calls = append(r.Calls, c)
		if thread, seen := r.threads[c.Client]; !seen {
			r.threads[c.Client] = c.Thread
		} else if thread != c.Thread {
			r.threads[c.Client] = several
		}
	}
}

func (r *Run) readRecords() {
	type place struct {
		node, name string
		sharer     int64 // a hold that may be stored beside others
	}
	open := map[place]*Record{}
	finish := func(p place, at time.Duration, seen bool) {
		record := open[p]
		if record == nil {
			return
		}
		// A record that nobody saw go lasts no longer than its lease.
		if until := record.Leases[len(record.Leases)-1].Until; !seen && until > 0 && until < at {
			at = max(until, record.From)
		}
		record.To = at
		delete(open, p)
	}
	for _, e := range r.events {
		if e.Plain {
			continue
		}
		p := place{node: e.Node, name: e.Name}
		if c := r.calls[e.Hold]; c != nil && (c.Mode != "" || c.Permits > 0) {
			p.sharer = e.Hold
		}
		switch e.Kind {
		case model.Stored:
			finish(p, e.At, false)
			open[p] = &Record{Node: e.Node, Name: e.Name, Hold: e.Hold, From: e.At, Leases: []Lease{{e.At, e.Until}}}
			r.Records = append(r.Records, open[p])
		case model.Renewed:
			if record := open[p]; record != nil {
				record.Leases = append(record.Leases, Lease{e.At, e.Until})
			}
		case model.Removed:
			finish(p, e.At, true)
		}
	}
	for p := range open {
		finish(p, r.End, false)
	}
}

func (r *Run) readLosses() {
	heirs := map[string]string{}
	for i, e := range r.events {
		f, p := r.faults[e.Fault], promiseOf(e)
		if e.Kind == model.Note && f != nil && f.Kind == "failover" && e.Node != f.Node {
			heirs[f.Node] = e.Node
		}
		if _, known := r.losses[p]; e.Kind == model.Lost && !known {
			l := loss{event: i}
			if e.Cause == "failover" {
				l.heir = heirs[e.Node]
			}
			r.losses[p] = l
		}
	}
}

func (r *Run) findWakingChecks() {
	pauses, seen := map[string]int{}, map[int64]int{} // by client, and by hold
	for i, e := range r.events {
		switch {
		case e.Kind == model.FaultEnd && e.Cause == "pause" && r.faults[e.Fault] != nil:
			pauses[r.faults[e.Fault].Client]++
		case e.Kind == model.Lock:
			seen[e.Hold] = pauses[e.Client]
		case e.Kind == model.Check && seen[e.Hold] < pauses[e.Client]:
			r.wakingChecks[i], seen[e.Hold] = true, pauses[e.Client]
		}
	}
}

// Heir returns, for a Lost event, the server that took over without the record, or "".
func (r *Run) Heir(e model.Event) string { return r.losses[promiseOf(e)].heir }

// countRenewals lets one sentence stand for all the renewals of a hold.
func (r *Run) countRenewals() {
	type series struct {
		kind model.Kind
		promise
	}
	last := map[series]int{}
	for i, e := range r.events {
		if e.Kind != model.Renewed && e.Kind != model.Extended {
			continue
		}
		s := series{e.Kind, promiseOf(e)}
		r.lastRenewals[i] = 1
		if before, seen := last[s]; seen {
			r.lastRenewals[i] += r.lastRenewals[before]
			delete(r.lastRenewals, before)
		}
		last[s] = i
	}
}

// Caller names a client, with the thread if it has several.
func (r *Run) Caller(client string, thread int) string {
	if r.threads[client] == several {
		return fmt.Sprintf("%s thread %d", clip(client), thread)
	}
	return clip(client)
}

// Call returns the call that a hold's number stands for, or nil.
func (r *Run) Call(hold int64) *Call { return r.calls[hold] }

// Holder names the caller of a hold, or returns "" if the history does not say.
func (r *Run) Holder(hold int64) string {
	if c := r.calls[hold]; c != nil {
		return r.Caller(c.Client, c.Thread)
	}
	return ""
}

// Shares reports whether others may hold the name beside the call.
func (c *Call) Shares() bool { return c.Mode == model.ReadMode || c.Permits > 0 }

// Share says how much of its name the call is for. It is empty for a plain lock.
func (c *Call) Share() string {
	if c.Permits > 0 {
		return textual.Plural(c.Permits, "permit")
	}
	return string(c.Mode)
}

// Object names what the call is for.
func (c *Call) Object() string {
	switch {
	case c.Permits > 0:
		return "its share (" + c.Share() + ") of semaphore " + Quote(c.Name)
	case c.Mode != "":
		return c.Share() + " lock " + Quote(c.Name)
	}
	return "lock " + Quote(c.Name)
}

// Held reports whether the call returned a hold.
func (c *Call) Held() bool { return c.Result == model.OK }

func (c *Call) believesAt(t time.Duration) bool { return c.Held() && c.Answered <= t && t < c.Believed }
func (c *Call) insideAt(t time.Duration) bool   { return c.Held() && c.Answered <= t && t < c.Left }

func (c *Call) sameCaller(other *Call) bool {
	return c.Client == other.Client && c.Thread == other.Thread
}
