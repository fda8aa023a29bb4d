// Package explored holds what an exhaustive search tried and found, as a summary stores it.
//
// Users reach these types through reports.Summary. So their fields stay for ever, and they have no methods.
package explored

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
)

// The limits of a search.
const (
	MaxDepth     = 5
	MaxSchedules = 100
)

// Explored is the result of a search. It does not depend on the order of its parts.
type Explored struct {
	Depth int `json:"depth"`
	// Complete is true only if every plan within the bounds was run, and every run can be trusted.
	Complete bool `json:"complete"`

	Schedules []Schedule `json:"schedules"`
	Findings  []Finding  `json:"findings"` // the smallest for each property, status and cause
	Cells     []Cell     `json:"cells"`
}

// Schedule is a run without faults, from which the search starts. Its seed fixes hold times, ways of locking and latencies.
type Schedule struct {
	Seed    uint64             `json:"seed"`
	Hold    textual.Duration   `json:"hold"`  // the longest that a critical section may take
	Holds   []textual.Duration `json:"holds"` // those that the run had
	Ways    []string           `json:"ways"`
	Points  int                `json:"points"`
	Repeats int                `json:"repeats"` // steps that are not points, as they repeat others while nothing changes
	Longest textual.Duration   `json:"longest_fault"`
}

// Finding is a plan that violates a property.
type Finding struct {
	Property model.Property `json:"property"`
	Status   model.Status   `json:"status"`
	Cause    string         `json:"cause"`
	Seed     uint64         `json:"seed"`
	Faults   faults.Plan    `json:"faults"`
	Steps    []string       `json:"steps"` // at which each fault strikes
	Digest   string         `json:"digest"`
}

// Cell adds up the plans of Depth faults whose last is of one kind, at one step.
// Its harm is what that fault added to the harm of those before it.
type Cell struct {
	Depth     int          `json:"depth"`
	Step      string       `json:"step"`
	Kind      faults.Kind  `json:"kind"`
	Plans     int          `json:"plans"`
	Status    model.Status `json:"status"` // held, limit or broken; unknown in place of held until the search is complete
	LosesData bool         `json:"loses_data,omitempty"`
}

// New returns the result of a search that has not begun.
func New(depth int) *Explored {
	return &Explored{Depth: depth, Schedules: []Schedule{}, Findings: []Finding{}, Cells: []Cell{}}
}

// Include adds the findings and cells of another part of the search.
func Include(e *Explored, o Explored) {
	if len(o.Schedules) > 0 {
		e.Schedules = o.Schedules
	}
	for _, f := range o.Findings {
		AddFinding(e, f)
	}
	for _, c := range o.Cells {
		AddCell(e, c)
	}
}

// AddFinding keeps f, unless a smaller plan shows the same.
func AddFinding(e *Explored, f Finding) {
	at, known := slices.BinarySearchFunc(e.Findings, f, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Property, b.Property), cmp.Compare(a.Status, b.Status), cmp.Compare(a.Cause, b.Cause))
	})
	if !known {
		e.Findings = slices.Insert(e.Findings, at, f)
	} else if bySize(f, e.Findings[at]) < 0 {
		e.Findings[at] = f
	}
}

// AddCell adds plans to the picture.
func AddCell(e *Explored, c Cell) {
	at, known := slices.BinarySearchFunc(e.Cells, c, func(a, b Cell) int {
		return cmp.Or(cmp.Compare(a.Depth, b.Depth), cmp.Compare(a.Step, b.Step), cmp.Compare(a.Kind, b.Kind))
	})
	if !known {
		e.Cells = slices.Insert(e.Cells, at, c)
		return
	}
	sum := &e.Cells[at]
	sum.Plans, sum.Status, sum.LosesData = sum.Plans+c.Plans, Graver(sum.Status, c.Status), sum.LosesData || c.LosesData
}

// Graver returns the worse of two statuses, counting only violations.
func Graver(a, b model.Status) model.Status {
	if b == model.Broken || b == model.Limit && a != model.Broken {
		return b
	}
	return a
}

// Smallest returns the smallest finding that is wanted, if there is one.
func Smallest(e *Explored, wanted func(Finding) bool) (Finding, bool) {
	those := slices.DeleteFunc(slices.Clone(e.Findings), func(f Finding) bool { return !wanted(f) })
	if len(those) == 0 {
		return Finding{}, false
	}
	return slices.MinFunc(those, bySize), true
}

// Shown returns the smallest finding that gives p its status.
func Shown(e *Explored, p model.Property, status model.Status) (Finding, bool) {
	return Smallest(e, func(f Finding) bool { return f.Property == p && f.Status == status })
}

// Worsens reports whether a search found worse than a sweep that lost no data and broke nothing, but may have met a limit.
func Worsens(e *Explored, limit bool) bool {
	return slices.ContainsFunc(e.Findings, func(f Finding) bool { return !limit || f.Property == model.Data || f.Status == model.Broken })
}

// bySize puts fewer faults first, and then shorter ones.
func bySize(a, b Finding) int {
	if order := cmp.Or(cmp.Compare(len(a.Faults), len(b.Faults)), cmp.Compare(extent(a.Faults), extent(b.Faults)), cmp.Compare(a.Seed, b.Seed)); order != 0 {
		return order
	}
	return cmp.Compare(fmt.Sprint(a.Faults), fmt.Sprint(b.Faults))
}

func extent(plan faults.Plan) (sum time.Duration) {
	for _, f := range plan {
		sum += max(f.Length, f.Detect, f.Shift.Abs()) + f.Notify
	}
	return sum
}

// pointsIn counts the points of every schedule: those at which a first fault is tried.
func pointsIn(e *Explored) (points int) {
	for _, s := range e.Schedules {
		points += s.Points
	}
	return points
}
