package search

import (
	"cmp"
	"slices"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
)

// deadline is something that a run does because time has passed.
type deadline struct {
	at   time.Duration
	sort string
}

const (
	timeOut = "time-out"
	expiry  = "expiry"
)

// deadlinesOf lists a run's deadlines.
func deadlinesOf(run Run) (all []deadline) {
	for _, at := range run.Survey.TimeOuts {
		all = append(all, deadline{at, timeOut})
	}
	for _, step := range run.Survey.Steps {
		if step.Moment == faults.RenewalSent {
			all = append(all, deadline{step.At, "renewal"})
		}
	}
	for _, e := range run.Events {
		switch {
		case e.At > run.Survey.End:
		case e.Kind == model.Removed && e.Cause == "expired":
			all = append(all, deadline{e.At, expiry})
		case e.Kind == model.Stored && e.Cause == "":
			all = append(all, deadline{e.At, "grant"})
		case e.Kind == model.Notice, e.Kind == model.Unlock:
			all = append(all, deadline{e.At, "end of a hold"})
		case e.Kind == model.GiveUp, (e.Kind == model.Locked || e.Kind == model.Unlocked) && e.Result == model.UnknownOutcome:
			all = append(all, deadline{e.At, "end of a call"})
		}
	}
	return all
}

// probe is a fault at its longest, with the run that it made and the run without it.
type probe struct {
	fault       faults.Fault
	at          point
	with, alone Run
	felt        time.Duration  // when the two first differ
	forms       []faults.Fault // the shorter ones
}

// shorter returns the fault's other forms: one that ends just after each of the deadlines that it
// outlasted, the first of each sort, and one just before the first of them all and before a key expires.
func (p probe) shorter(space Space) (forms []faults.Fault) {
	f := p.fault
	switch {
	case f.Mode == faults.Jump:
		return p.smallerJumps()
	case f.Length == 0, f.Mode == faults.Drift:
		return nil
	case f.Kind == faults.Failover:
		return p.quickerFailovers(space)
	}
	for _, f.Length = range append(p.lengths(f.Length), p.untilNextWrites()...) {
		forms = append(forms, f)
	}
	return forms
}

// untilNextWrites returns the lengths that let a write which the fault holds back land just as each client
// sends its next, and so after that client's read, however close the two are.
func (p probe) untilNextWrites() (lengths []time.Duration) {
	if !slices.Contains([]faults.Kind{faults.Pause, faults.Partition, faults.Delay}, p.fault.Kind) {
		return nil
	}
	missed, from := trafficParts(p.alone, p.with), p.at.At
	if p.fault.Kind == faults.Delay { // it adds to the message's latency; the others let go as they end
		from = missed
	}
	const grain = 10 * time.Microsecond // far less than any message takes
	held, wrote := false, map[int]bool{}
	for _, step := range p.with.Survey.Steps {
		switch {
		case step.Moment != faults.WriteSent:
		case step.At <= missed:
			held = held || step.Client == cmp.Or(p.fault.Client, 1) && missed-step.At < settle/2
		case held && !wrote[step.Client] && step.At-from < p.fault.Length:
			wrote[step.Client] = true
			lengths = append(lengths, max((step.At-from).Truncate(grain), grain))
		}
	}
	return lengths
}

func (p probe) quickerFailovers(space Space) (forms []faults.Fault) {
	lengths := p.lengths(p.fault.Detect)
	if space.FailoverTimeout > 0 { // only a planned one is quicker
		lengths = lengths[:min(len(lengths), 1)]
	}
	for _, length := range lengths {
		forms = append(forms, space.detecting(p.fault, length))
	}
	if len(forms) > 0 {
		unannounced := forms[0]
		unannounced.Notify = space.Lease / 2
		forms = append(forms, unannounced)
	}
	return forms
}

// smallerJumps leaves each record that a jump forward would expire with a moment to live.
func (p probe) smallerJumps() (forms []faults.Fault) {
	until := map[int64]time.Duration{}
	for _, e := range p.alone.Events {
		switch {
		case e.At > p.at.At:
		case e.Kind == model.Stored, e.Kind == model.Renewed:
			until[e.Hold] = e.Until
		case e.Kind == model.Removed:
			delete(until, e.Hold)
		}
	}
	for _, at := range until {
		f := p.fault
		if f.Shift = (at - p.at.At - 2*settle).Truncate(time.Millisecond); p.fault.Shift > 0 && f.Shift > 0 {
			forms = append(forms, f)
		}
	}
	slices.SortFunc(forms, func(a, b faults.Fault) int { return cmp.Compare(a.Shift, b.Shift) })
	return slices.Compact(forms)
}

// lengths are all below longest, in rising order.
func (p probe) lengths(longest time.Duration) (lengths []time.Duration) {
	from := p.at.At
	if onlyObstructs(p.fault) && p.felt != never {
		from = p.felt
	}
	deadlines := deadlinesOf(p.with)
	if p.fault.Kind == faults.Pause { // a stopped client's own deadlines pass unseen
		deadlines = append(append(deadlines, deadlinesOf(p.alone)...), deadline{p.at.Patient, timeOut})
	}
	slices.SortStableFunc(deadlines, func(a, b deadline) int { return cmp.Compare(a.at, b.at) })

	ends := []time.Duration{p.settled(from)}
	seen := map[string]bool{}
	for _, d := range deadlines {
		if d.at <= ends[0] || d.at < p.felt || seen[d.sort] {
			continue
		}
		seen[d.sort] = true
		if d.sort == expiry && d.at-settle > ends[len(ends)-1] {
			ends = append(ends, d.at-settle)
		}
		if d.at > ends[len(ends)-1] {
			ends = append(ends, p.settled(d.at))
		}
	}
	for _, end := range ends {
		if length := (end - p.at.At).Round(time.Millisecond); length < longest {
			lengths = append(lengths, length)
		}
	}
	return slices.Compact(lengths)
}

// settled returns when the messages that follow on from at have all arrived.
func (p probe) settled(at time.Duration) time.Duration {
	for _, step := range p.with.Survey.Steps {
		if at < step.At && step.At <= at+settle {
			at = step.At
		}
	}
	return at + settle
}
