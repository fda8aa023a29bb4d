package story

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
)

const (
	minWidth, maxWidth = 40, 200
	maxLabel           = 24
	maxLanes           = 14
)

var legend = []string{
	". waiting", "= holds", "~ still at work", "# stored", "X lost", "r/w read/write", "! fault", "^ violation",
	"(time is not to scale)",
}

// Timeline draws the story of v in lines of at most width characters (40 at the least): a lane for
// each caller, server and fault in it. Every step gets the same room, so that a millisecond shows beside a minute.
func Timeline(h model.History, v model.Violation, width int) string {
	r := Read(h)
	steps, _ := r.Steps(v)
	if len(steps) == 0 {
		return ""
	}
	width = min(max(width, minWidth), maxWidth)
	c := chart{leftOut: map[string]bool{}}
	holds, faults := map[int64]bool{}, map[int]bool{}
	for _, s := range steps {
		c.times = append(c.times, s.At)
		if s.Event >= 0 {
			e := r.events[s.Event]
			holds[e.Hold], faults[e.Fault] = true, true
		}
	}
	slices.Sort(c.times)
	c.times = slices.Compact(c.times)

	for _, call := range r.Calls {
		if holds[call.Hold] {
			c.addCall(r.Holder(call.Hold), call)
		}
	}
	for _, record := range r.Records {
		if holds[record.Hold] {
			c.add(record.Node, stroke{record.From, record.To, '#', r.Holder(record.Hold)})
		}
	}
	for _, s := range steps {
		if s.Event >= 0 {
			c.addMark(r, r.events[s.Event])
		}
	}
	for _, f := range r.Faults {
		if faults[f.Number] {
			c.add(f.Kind, stroke{f.From, f.To, '!', strings.TrimSpace(f.Client + " " + f.Node)})
		}
	}
	if !IsZero(v) {
		c.lanes = append(c.lanes, lane{"violation", []stroke{{v.At, max(v.At, v.Until), '^', ""}}})
	}
	return c.draw(width)
}

type chart struct {
	times   []time.Duration // of the steps
	lanes   []lane
	shared  bool            // it has a hold that others may share
	leftOut map[string]bool // lanes that did not fit
}

type lane struct {
	label   string
	strokes []stroke
}

type stroke struct {
	from, to time.Duration
	ink      rune
	caption  string
}

func (c *chart) add(label string, s stroke) {
	i := slices.IndexFunc(c.lanes, func(l lane) bool { return l.label == label })
	if i < 0 {
		if len(c.lanes) >= maxLanes {
			c.leftOut[label] = true
			return
		}
		i, c.lanes = len(c.lanes), append(c.lanes, lane{label: label})
	}
	c.lanes[i].strokes = append(c.lanes[i].strokes, s)
}

func (c *chart) addCall(caller string, call *Call) {
	if call.Parent != 0 && !call.Shares() {
		return
	}
	c.add(caller, stroke{call.Asked, call.Answered, '.', ""})
	if call.Held() {
		c.add(caller, stroke{call.Answered, call.Left, '~', ""})
		ink := '='
		if call.Shares() {
			ink, c.shared = '-', true
		}
		c.add(caller, stroke{call.Answered, call.Believed, ink, call.Share()})
	}
}

func (c *chart) addMark(r *Run, e model.Event) {
	if e.Kind == model.Lost {
		e.Node = cmp.Or(r.Heir(e), e.Node)
	}
	ink := map[model.Kind]rune{model.Read: 'r', model.Write: 'w', model.Lost: 'X', model.Dropped: 'X'}[e.Kind]
	if ink != 0 && e.Result != model.Refused {
		c.add(e.Node, stroke{e.At, e.At, ink, ""})
	}
}

func (c *chart) draw(width int) string {
	margin := 0
	for i, l := range c.lanes {
		c.lanes[i].label = abridge(Plain(l.label), min(maxLabel, width/2))
		margin = max(margin, utf8.RuneCountInString(c.lanes[i].label)+1)
	}
	columns := width - margin
	var b strings.Builder
	line := func(label string, cells []rune) {
		text := label + strings.Repeat(" ", margin-utf8.RuneCountInString(label)) + string(cells)
		b.WriteString(strings.TrimRight(text, " ") + "\n")
	}
	for _, l := range c.lanes {
		line(l.label, c.paint(l.strokes, columns))
	}
	line("", c.axis(columns))
	keys := legend
	if c.shared {
		keys = slices.Insert(slices.Clone(legend), 2, "- shares")
	}
	b.WriteString(wrap(keys, width))
	if len(c.leftOut) > 0 {
		b.WriteString("(" + textual.Plural(len(c.leftOut), "lane") + " left out)\n")
	}
	return b.String()
}

func (c *chart) column(t time.Duration, columns int) int {
	i, _ := slices.BinarySearch(c.times, t)
	return min(i*(columns-1)/max(len(c.times)-1, 1), columns-1)
}

func (c *chart) paint(strokes []stroke, columns int) []rune {
	cells := slices.Repeat([]rune{' '}, columns)
	for _, s := range strokes {
		if s.to < c.times[0] || s.from > c.times[len(c.times)-1] {
			continue
		}
		from, to := c.column(s.from, columns), c.column(s.to, columns)
		for x := from; x <= to; x++ {
			cells[x] = s.ink
		}
		if caption := []rune(" " + Plain(s.caption) + " "); s.caption != "" && len(caption)+2 <= to-from {
			copy(cells[from+1:], caption)
		}
	}
	return cells
}

func (c *chart) axis(columns int) []rune {
	cells := slices.Repeat([]rune{' '}, columns)
	free := 0
	for _, t := range c.times {
		x, label := c.column(t, columns), []rune("|"+Clock(t))
		if x >= free && x+len(label) <= columns {
			copy(cells[x:], label)
			free = x + len(label) + 2
		}
	}
	return cells
}

func wrap(items []string, width int) string {
	text, used := items[0], len(items[0])
	for _, item := range items[1:] {
		gap := "  "
		if used += len(gap) + len(item); used > width {
			gap, used = "\n", len(item)
		}
		text += gap + item
	}
	return text + "\n"
}
