package model

import "time"

// Status is how a property fared.
type Status string

// The statuses. Only Held is a pass.
const (
	Held    Status = "held"    // never violated, and exercised
	Limit   Status = "limit"   // violated, and each violation has an excuse
	Broken  Status = "broken"  // a violation has no excuse
	Unknown Status = "unknown" // the checker timed out, nothing exercised the property, or a log leaves a doubt
	Skipped Status = "skipped" // does not apply, or the history lacks the facts
)

// Violation is one failure of a property, traced to its cause.
type Violation struct {
	At, Until time.Duration
	Name      string  // the lock or key
	Holds     []int64 // the calls involved
	Excused   bool
	// Cause is the fault kind behind an excused violation, with "store-" in front if the
	// store lost the data by itself. Without an excuse it is "unexplained".
	Cause string
	Text  string // what went wrong and why, in plain words
}

// Verdict is the judgement of one property on one history.
type Verdict struct {
	Property Property
	Status   Status
	// Exercised is true if callers contended in a way that could have shown a violation.
	Exercised  bool
	TimedOut   bool
	Violations []Violation // those without an excuse first, then by time; at most 20 for each cause
	Doubts     []string    // the first few things that a log leaves open, in plain words; none if it is Broken
}

// Verdicts has one Verdict for each property, in the order of Properties.
type Verdicts []Verdict

// Of returns the verdict on p.
func (vs Verdicts) Of(p Property) Verdict {
	for _, v := range vs {
		if v.Property == p {
			return v
		}
	}
	return Verdict{Property: p, Status: Skipped}
}
