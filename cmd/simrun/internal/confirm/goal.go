package confirm

import (
	"cmp"
	"slices"

	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

// goal is the violation to look for.
type goal struct {
	property  model.Property // empty if neither the case nor its simulated run has a violation
	cause     string         // empty for any
	violation model.Violation
	simulated bool // the simulated run shows it
}

// chooseGoal takes the violation that the case records or, if it records none, the first of its simulated run.
func chooseGoal(c sim.Case, simulated model.Verdicts) goal {
	g := goal{property: c.Property}
	for _, p := range properties {
		violations := simulated.Of(p).Violations
		if len(violations) == 0 || g.property != "" && g.property != p {
			continue
		}
		v := violations[max(0, slices.IndexFunc(violations, func(v model.Violation) bool { return v.Cause == c.Cause }))]
		return goal{p, v.Cause, v, true}
	}
	return g
}

// finding is what a real history shows.
type finding struct {
	verdicts  model.Verdicts
	property  model.Property
	violation model.Violation
	wanted    bool // it is the goal's, and has the same cause
}

func (g goal) findIn(h model.History) finding {
	f := finding{verdicts: model.Judge(h)}
	for _, p := range properties {
		for _, v := range f.verdicts.Of(p).Violations {
			if p == cmp.Or(g.property, p) && v.Cause == cmp.Or(g.cause, v.Cause) {
				return finding{f.verdicts, p, v, true}
			}
			if f.property == "" {
				f.property, f.violation = p, v
			}
		}
	}
	return f
}
