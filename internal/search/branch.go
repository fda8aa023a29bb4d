package search

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/explored"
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

// Branch is the plans that add one fault of a family to a prefix: each variant, at each point, with each length.
type Branch struct {
	Prefix   Prefix
	Family   Family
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

	variant faults.Fault
	tried   map[int][]probe // by point, of the variants before
}

func (b Branch) walk(space Space, play Player, done *Done) (err error) {
	w := walker{Branch: b, space: space, play: play, done: done, tried: map[int][]probe{}}
	if w.alone, err = play(Trial{Seed: b.Prefix.Seed, Faults: b.Prefix.Faults, Aside: true}); err != nil {
		return err
	}
	if w.alone.Digest != b.Prefix.Digest {
		return fmt.Errorf("seed %d did not repeat with the faults %s", b.Prefix.Seed, PlanText(b.Prefix.Faults))
	}
	w.points, _ = pointsOf(w.alone.Survey)
	w.points = slices.DeleteFunc(w.points, func(p point) bool { return p.At < b.Prefix.From })
	for _, w.variant = range b.Family {
		if w.outOfReach() {
			continue
		}
		for i := 0; i < len(w.points); {
			if w.repeatsAnother(i) {
				i++
			} else if i, err = w.strike(i, w.variant); err != nil {
				return err
			}
		}
	}
	return nil
}

// PlanText is a plan as a message quotes it, and as a case file has it.
func PlanText(plan faults.Plan) string {
	text, _ := json.Marshal(plan) // a plan is plain data
	return string(text)
}

// strike tries the variant at point i, and returns the next point to try it at.
func (w *walker) strike(i int, variant faults.Fault) (next int, err error) {
	at := w.points[i]
	p := probe{fault: at.aim(variant), at: at, alone: w.alone}
	longest, with, err := w.run(p.fault, at)
	if err != nil || !tookEffect(with, len(longest.Faults)) {
		return i + 1, err
	}
	p.with, p.felt = with, max(at.At, firstFelt(w.alone, with, len(longest.Faults))) // a run may revise its earlier events
	// A process whose clock may drift keeps its time in another way from the start.
	if trafficParts(w.alone, with) < at.At && p.fault.Kind != faults.Skew {
		return 0, fmt.Errorf("seed %d did not repeat: with the faults %s, it differed before the last of them struck", longest.Seed, PlanText(longest.Faults))
	}
	if later := w.lastIdlePoint(i, p); later > i {
		return later, nil
	}
	w.deepen(longest)
	p.forms = p.shorter(w.space)
	for _, f := range w.unlikeTried(i, p) {
		plan, _, err := w.run(f, at)
		if err != nil {
			return 0, err
		}
		w.deepen(plan)
	}
	if len(w.Family) > 1 {
		w.tried[i] = append(w.tried[i], p)
	}
	if variant.Kind == faults.Evict { // until no key is left
		variant.Key++
		return w.strike(i, variant)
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
	explored.AddCell(&w.done.Found, cell)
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
			explored.AddFinding(&d.Found, explored.Finding{
				Property: v.Property, Status: status, Cause: violation.Cause,
				Seed: plan.Seed, Faults: plan.Faults, Steps: append([]string{}, plan.Steps...), Digest: fmt.Sprintf("%016x", run.Digest),
			})
		}
	}
}

func tookEffect(run Run, fault int) bool {
	return slices.ContainsFunc(run.Events, func(e model.Event) bool { return e.Kind == model.Fault && e.Fault == fault })
}
