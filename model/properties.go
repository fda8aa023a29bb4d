package model

import "slices"

// Property names one guarantee.
type Property string

// The properties that Judge checks.
const (
	Exclusion Property = "exclusion"
	Overlap   Property = "overlap"
	Data      Property = "data"
	Tokens    Property = "tokens"
	Outcome   Property = "outcome"
	Liveness  Property = "liveness"
	Fairness  Property = "fairness"
)

// promise is a property, with all that is known of it.
type promise struct {
	Property
	meaning string
	// needs says whether a history can show it kept.
	needs func(Setup) bool
	check func(*index, *findings)
	// witnesses are the kinds of event by which a run itself records a violation.
	witnesses []Kind
	// byAbsence marks rules that blame the lock for what did not happen, so that a missing line can look like a violation.
	byAbsence bool
}

func always(Setup) bool { return true }

// promises has every property, in the order of reports.
var promises = []promise{
	{
		Property: Exclusion, needs: always, check: (*index).checkExclusion,
		meaning: "The lock never tells two callers at once that they hold the same name, unless they may share it.",
	}, {
		Property: Overlap, needs: always, check: (*index).checkOverlap,
		meaning: "Two callers never run the code that one name protects at the same time, whatever the lock said, unless they may share it.",
	}, {
		Property: Data, needs: func(s Setup) bool { return s.Invariant }, check: (*index).checkData,
		meaning: "The data that the lock protects stays correct.",
	}, {
		Property: Tokens, needs: func(s Setup) bool { return s.Tokens }, check: (*index).checkTokens,
		meaning: "A lock call that begins after another has returned gets a higher fencing token.",
	}, {
		Property: Outcome, needs: func(s Setup) bool { return s.ServerFacts }, check: (*index).checkOutcome, byAbsence: true, witnesses: []Kind{Wrong},
		meaning: "What the lock tells a caller is what happened on the server.",
	}, {
		Property: Liveness, needs: func(s Setup) bool { return s.Lease > 0 }, check: (*index).checkLiveness, byAbsence: true, witnesses: []Kind{Starved, Deadlock},
		meaning: "Where no fault is in the way, calls and holds keep their times, no waiter is stuck and nothing is left behind.",
	}, {
		Property: Fairness, needs: func(s Setup) bool { return s.Fair && s.ServerFacts }, check: (*index).checkFairness, byAbsence: true,
		meaning: "Waiters get the lock in the order in which they joined the queue.",
	},
}

// Properties lists every property, in the order of reports.
func Properties() []Property {
	all := make([]Property, len(promises))
	for i, p := range promises {
		all[i] = p.Property
	}
	return all
}

func (p Property) promise() promise {
	if i := slices.IndexFunc(promises, func(known promise) bool { return known.Property == p }); i >= 0 {
		return promises[i]
	}
	return promise{needs: func(Setup) bool { return false }}
}

// Meaning says in one sentence what p guarantees. It is empty for an unknown property.
func (p Property) Meaning() string { return p.promise().meaning }

// AppliesTo reports whether a history with that setup is judged on p. All but [Data] also need lock calls.
func (p Property) AppliesTo(s Setup) bool { return p.promise().needs(s) }
