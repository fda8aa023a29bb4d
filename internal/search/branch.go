package search

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/explored"
	"github.com/locksim/locksim/internal/survey"
	"github.com/locksim/locksim/model"
)

// Prefix is a plan that has been run.
type Prefix struct {
	Seed   uint64
	Faults faults.Plan
	Steps  []string      // at which each fault strikes
	From   time.Duration // when the last one does; no further fault comes before
	Digest uint64
}

// Branch is the plans that add one variant of a fault to a prefix: at each point, with each length.
type Branch struct {
	Prefix   Prefix
	Variant  faults.Fault
	Last     bool // no fault will be added after this one
	Unpruned bool
}

// walker is a branch being run.
type walker struct {
	Branch
	space  Space
	play   Player
	done   *Done
	alone  Run // of the prefix
	points []point
}

func (b Branch) walk(space Space, play Player, done *Done) (err error) {
	w := walker{Branch: b, space: space, play: play, done: done}
	if w.alone, err = play(Trial{Seed: b.Prefix.Seed, Faults: b.Prefix.Faults, Aside: true}); err != nil {
		return err
	}
	if w.alone.Digest != b.Prefix.Digest {
		return notRepeated(b.Prefix)
	}
	if w.outOfReach() {
		return nil
	}
	w.points, _ = pointsOf(w.alone.Survey)
	w.points = slices.DeleteFunc(w.points, func(p point) bool { return p.At < b.Prefix.From })
	for i := 0; i < len(w.points) && err == nil; {
		if w.repeatsAnother(i) {
			i++
		} else {
			i, err = w.strike(i)
		}
	}
	return err
}

func notRepeated(p Prefix) error {
	plan, _ := json.Marshal(p.Faults) // plain data
	return fmt.Errorf("seed %d did not repeat with the faults %s", p.Seed, plan)
}

// strike tries the variant at point i, and returns the next point to try it at.
func (w *walker) strike(i int) (next int, err error) {
	at := w.points[i]
	p := probe{fault: at.aim(w.Variant), at: at, alone: w.alone}
	longest, with, err := w.run(p.fault, at)
	if err != nil || !tookEffect(with, len(longest.Faults)) {
		return i + 1, err
	}
	p.with, p.felt = with, firstDifference(w.alone, with, len(longest.Faults))
	// A process whose clock may drift keeps its time in another way from the start.
	if p.felt < at.At && p.fault.Kind != faults.Skew {
		return 0, notRepeated(w.Prefix)
	}
	if later := w.lastIdlePoint(i, p); later > i {
		return later, nil
	}
	w.deepen(longest)
	for _, f := range p.shorter(w.space) {
		plan, _, err := w.run(f, at)
		if err != nil {
			return 0, err
		}
		w.deepen(plan)
	}
	return i + 1, nil
}

// run plays the prefix with one more fault, and notes what comes of it.
func (w *walker) run(f faults.Fault, at point) (Prefix, Run, error) {
	plan := Prefix{Seed: w.Prefix.Seed, Faults: append(slices.Clip(w.Prefix.Faults), f), Steps: append(slices.Clip(w.Prefix.Steps), at.Name), From: at.At}
	run, err := w.play(Trial{Seed: plan.Seed, Faults: plan.Faults})
	if err != nil {
		return plan, run, err
	}
	plan.Digest = run.Digest
	w.done.note(plan, run)
	if !tookEffect(run, len(plan.Faults)) {
		return plan, run, nil
	}
	cell := explored.Cell{Depth: len(plan.Faults), Step: at.Name, Kind: f.Kind, Plans: 1, Status: model.Held}
	for _, v := range run.Verdicts {
		before := w.alone.Verdicts.Of(v.Property).Status
		if explored.Graver(before, v.Status) != before {
			cell.Status, cell.LosesData = explored.Graver(cell.Status, v.Status), cell.LosesData || v.Property == model.Data
		}
	}
	w.done.Found.AddCell(cell)
	return plan, run, nil
}

func (w *walker) deepen(plan Prefix) {
	if !w.Last {
		w.done.Deeper = append(w.done.Deeper, plan)
	}
}

// note keeps a run's violations.
func (d *Done) note(plan Prefix, run Run) {
	for _, v := range run.Verdicts {
		for _, violation := range v.Violations {
			status := model.Broken
			if violation.Excused {
				status = model.Limit
			}
			d.Found.AddFinding(explored.Finding{
				Property: v.Property, Status: status, Cause: violation.Cause,
				Seed: plan.Seed, Faults: plan.Faults, Steps: append([]string{}, plan.Steps...), Digest: fmt.Sprintf("%016x", run.Digest),
			})
		}
	}
}

func tookEffect(run Run, fault int) bool {
	return slices.ContainsFunc(run.Events, func(e model.Event) bool { return e.Kind == model.Fault && e.Fault == fault })
}

const never = time.Duration(math.MaxInt64)

// firstDifference returns when the run with one more fault first parts from the run without, in its
// traffic or its history, before the rounds end. That the fault began and ended is no difference.
func firstDifference(alone, with Run, fault int) time.Duration {
	began := never
	events := slices.DeleteFunc(slices.Clone(with.Events), func(e model.Event) bool {
		if e.Fault == fault && e.Kind == model.Fault {
			began = e.At
		}
		return e.Fault == fault && (e.At == began || e.Kind == model.FaultEnd)
	})
	at := min(
		parting(alone.Events, events, func(e model.Event) time.Duration { return e.At }),
		parting(alone.Survey.Packets, with.Survey.Packets, func(p survey.Packet) time.Duration { return p.At }),
	)
	if at >= alone.Survey.End && alone.Survey.End == with.Survey.End {
		return never
	}
	return min(at, alone.Survey.End)
}

// parting returns the time of the first item that only one of two lists has.
func parting[T comparable](a, b []T, timeOf func(T) time.Duration) time.Duration {
	i := 0
	for i < min(len(a), len(b)) && a[i] == b[i] {
		i++
	}
	at := never
	for _, list := range [][]T{a, b} {
		if i < len(list) {
			at = min(at, timeOf(list[i]))
		}
	}
	return at
}
