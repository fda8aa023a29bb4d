package picture

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/model"
)

const (
	maxText  = 400 // characters of a label or tip
	maxLanes = 24  // as many as a page shows
)

type drawing struct {
	data
	events    []model.Event
	run       *story.Run
	violation model.Violation
	steps     []story.Step
	from, to  time.Duration // what is drawn in full

	told   map[int]bool // events in the story
	holds  map[int64]bool
	names  map[string]bool
	faults map[int]bool

	lanes       map[lane]int
	clientLanes map[string][]int
	texts       map[string]int
	stores      map[string]bool
}

func newDrawing(h model.History, run *story.Run, v model.Violation, steps []story.Step) *drawing {
	d := &drawing{
		data:   data{Texts: []string{""}, Lanes: []lane{}, Bars: []item{}, Marks: []item{}, Arrows: []item{}, Faults: []item{}, Steps: []item{}},
		events: h.Events, run: run, violation: v, steps: steps,
		told: map[int]bool{}, holds: map[int64]bool{}, names: map[string]bool{}, faults: map[int]bool{},
		lanes: map[lane]int{}, clientLanes: map[string][]int{}, texts: map[string]int{"": 0}, stores: map[string]bool{},
	}
	for _, s := range steps {
		if s.Event >= 0 {
			d.told[s.Event], d.faults[h.Events[s.Event].Fault] = true, true
		}
	}
	for _, hold := range run.Involved(v) {
		d.holds[hold], d.names[run.Call(hold).Name] = true, true
	}
	for _, e := range h.Events {
		if e.Kind == model.Read || e.Kind == model.Write || (e.Kind == model.Message && e.Store) {
			d.stores[e.Node] = true
		}
	}
	for _, r := range run.Records {
		delete(d.stores, r.Node) // the data may live on the lock's own servers
	}
	return d
}

// draw adds the story, and all else about the events from index first up to last.
func (d *drawing) draw(first, last int, caption string) {
	if first < last {
		d.from, d.to = d.events[first].At, d.events[last-1].At
	}
	for _, c := range d.run.Calls {
		if d.holds[c.Hold] || d.within(c.Asked, d.callEnd(c)) {
			d.addCall(c)
		}
	}
	for _, r := range d.run.Records {
		if d.holds[r.Hold] || d.within(r.From, r.To) {
			d.addRecord(r)
		}
	}
	for i, e := range d.events {
		if d.told[i] || (first <= i && i < last) {
			d.addMark(i, e)
		}
	}
	d.addArrows(d.events[first:last])
	for _, f := range d.run.Faults {
		if d.faults[f.Number] || d.within(f.From, f.To) {
			d.addFault(f)
		}
	}
	d.addSteps()
	if v := d.violation; !story.IsZero(v) {
		d.Violation = &item{From: micro(v.At), To: d.until(max(v.At, v.Until)), Label: d.text(caption), Tip: d.text(v.Text)}
	}
}

func (d *drawing) within(from, to time.Duration) bool { return from <= d.to && to >= d.from }

func (d *drawing) callEnd(c *story.Call) time.Duration {
	if c.Held() {
		return c.Left
	}
	return c.Answered
}

func (d *drawing) weigh(hold int64, name string) weight {
	switch {
	case story.IsZero(d.violation) || d.holds[hold]:
		return central
	case d.names[name] || name == d.violation.Name:
		return background
	}
	return unrelated
}

func (d *drawing) addCall(c *story.Call) {
	if c.Parent != 0 && !d.holds[c.Hold] && !c.Shares() {
		return
	}
	who, at := d.run.Holder(c.Hold), d.holderLane(c.Hold)
	bar := func(kind string, from, to time.Duration, label, tip string) {
		d.Bars = append(d.Bars, item{
			Kind: kind, Lane: at, Owner: at, From: micro(from), To: d.until(to),
			Weight: d.weigh(c.Hold, c.Name), Label: d.text(label), Tip: d.text(who + tip + c.Object() + "."),
		})
	}
	bar("wait", c.Asked, c.Answered, "waits", " waits for ")
	if c.Held() {
		kind, label := "hold", "believes it holds the lock"
		if c.Shares() {
			kind, label = "share", "shares the lock: "+c.Share()
		}
		bar(kind, c.Answered, c.Believed, label, " believes that it holds ")
		if c.Left > c.Believed {
			bar("late", c.Believed, c.Left, "hold over, still at work", " is still at work after the end of its hold on ")
		}
	}
}

func (d *drawing) addRecord(r *story.Record) {
	holder := cmp.Or(d.run.Holder(r.Hold), "someone")
	bar := item{
		Kind: "record", Lane: d.nodeLane(r.Node), Owner: d.holderLane(r.Hold), From: micro(r.From), To: micro(r.To),
		Weight: d.weigh(r.Hold, r.Name), Label: d.text("stores " + holder + "'s lock"),
		Tip: d.text(r.Node + " stores lock " + story.Quote(r.Name) + " for " + holder + "."),
	}
	for i, l := range r.Leases {
		// Renewals outside what is drawn are left out, but for the one still in force.
		if l.At <= d.to && (i+1 == len(r.Leases) || r.Leases[i+1].At >= d.from) {
			bar.Leases = append(bar.Leases, [2]int64{micro(l.At), micro(l.Until)})
		}
	}
	d.Bars = append(d.Bars, bar)
}

func (d *drawing) addMark(i int, e model.Event) {
	kind, label := d.markOf(e)
	if kind == "" {
		return
	}
	mark := item{
		Kind: kind, Lane: d.laneOf(e), Owner: d.holderLane(e.Hold), From: micro(e.At),
		Label: d.text(label), Tip: d.text(d.run.Describe(e)),
	}
	if d.told[i] || story.IsZero(d.violation) {
		mark.Weight = central
	}
	if mark.Lane != 0 {
		d.Marks = append(d.Marks, mark)
	}
}

func (d *drawing) markOf(e model.Event) (kind, label string) {
	switch e.Kind {
	case model.Read:
		return "read", "reads " + story.Value(e)
	case model.Write:
		if e.Result == model.Refused {
			return "cross", "refuses " + story.Value(e)
		}
		return "write", "writes " + story.Value(e)
	case model.Breach:
		return "breach", e.Text
	case model.Dropped:
		return "cross", "loses a write"
	case model.Lost:
		lock := cmp.Or(d.run.Holder(e.Hold), "someone") + "'s lock"
		if d.run.Heir(e) != "" {
			return "cross", "lacks " + lock
		}
		return "cross", "loses " + lock + " early"
	case model.CounterLost:
		return "cross", "token counter falls back"
	case model.Notice:
		return "note", "told: lock lost"
	case model.Heard:
		return "note", "hears: record gone"
	case model.Act:
		return "note", string(e.Action)
	case model.Note, model.Leak:
		gist, _, _ := strings.Cut(strings.TrimPrefix(e.Text, e.Node+" "), ", ") // the lane names the server
		return "note", gist
	case model.Removed:
		if e.Cause == "expired" {
			return "note", "lease runs out"
		}
		if by := d.run.Holder(e.By); e.Cause == "deleted" && by != "" && by != d.run.Holder(e.Hold) {
			return "cross", "deleted by " + by
		}
	case model.Locked, model.Unlocked:
		if e.Result != model.OK {
			return "note", answers[e.Result]
		}
	}
	return "", ""
}

var answers = map[model.Result]string{
	model.Busy: "told: busy", model.Cancelled: "gives up", model.NotHeld: "told: no longer its lock", model.UnknownOutcome: "gets an error",
}

func (d *drawing) addFault(f *story.Fault) {
	band := item{From: micro(f.From), To: micro(f.To), Label: d.text(f.Kind), Tip: d.text(f.Text)}
	if d.faults[f.Number] || story.IsZero(d.violation) {
		band.Weight = central
	}
	band.Lanes = slices.Clone(d.clientLanes[f.Client])
	if f.Node != "" {
		band.Lanes = append(band.Lanes, d.nodeLane(f.Node))
	}
	d.Faults = append(d.Faults, band)
}

func (d *drawing) addSteps() {
	for _, s := range d.steps {
		step := item{Kind: "violation", From: micro(s.At)}
		if s.Event >= 0 {
			e := d.events[s.Event]
			step.Kind, step.Lane = "", d.laneOf(e)
			if e.Kind == model.Fault || e.Kind == model.FaultEnd {
				step.Kind, step.Lane = "fault", 0
			}
		}
		d.Steps = append(d.Steps, step)
	}
}

func (d *drawing) text(s string) int {
	i, known := d.texts[s]
	if !known {
		i, d.Texts = len(d.Texts), append(d.Texts, story.Plain(story.Shorten(s, maxText)))
		d.texts[s] = i
	}
	return i
}

func (d *drawing) until(t time.Duration) int64 { return micro(min(t, d.run.End)) }

func micro(t time.Duration) int64 { return t.Microseconds() }
