package model

import (
	"fmt"
	"time"
)

const (
	// longestLag is how long a call that no fault touches may go on once it should return.
	longestLag = time.Second
	// lastPoll is how early a lock that polls may give up, or a tenth of the wait if that is more.
	lastPoll = 100 * time.Millisecond
)

// checkCallTimes checks that a lock call and its release returned neither late nor early.
func (x *index) checkCallTimes(f *findings, c *call) {
	x.checkLate(f, c)
	if x.Complete && c.locked != nil && !c.Try && min(c.gaveUp, c.closed) > c.locked.At {
		x.checkEarly(f, c)
	}
	if c.unlock != nil {
		x.checkReturns(f, c, "Unlock", c.releasing(), c.unlocked)
	}
}

func (x *index) checkLate(f *findings, c *call) {
	if c.locked == nil && !x.Complete {
		return
	}
	running := c.running().clip(span{0, x.end})
	gaveUp := x.knownGiveUp(c)
	cancelled := span{gaveUp, running.to}
	over, why := span{min(gaveUp, c.closed), running.to}, "gave up on"
	switch {
	case x.Grace > 0 && cancelled.length() > x.Grace && cancelled.lengthWithout(x.trouble(c, cancelled, reaction, onlyPauses)) > x.Grace+x.clockError(c, c.running()):
	case over.length() > max(longestLag, x.Grace) && x.untouched(c, over) > max(longestLag, x.Grace):
	case x.Complete && c.Try && running.length() > longestLag && x.untouched(c, running) > longestLag:
		over, why = running, "made a single try for"
	default:
		return
	}
	f.addAs(c.about(over), "", func() string {
		return fmt.Sprintf("At %s %s %s %q, but the call went on for %s, which no fault explains.",
			clock(over.from), c.who(), why, c.Name, clock(over.length()))
	})
}

func (x *index) checkEarly(f *findings, c *call) {
	running := c.running()
	if c.outerEndedBy(running.to) {
		return
	}
	limit := "no limit"
	if c.Wait > 0 {
		if x.Grace == 0 && running.length()+x.clockError(c, running) >= c.Wait-max(c.Wait/10, lastPoll) {
			return
		}
		limit = "a limit of " + clock(c.Wait)
	}
	switch c.locked.Result {
	case Busy:
		if len(x.trouble(c, instant(running.to), x.recovery(), recoveringFor(x.recovery()))) > 0 {
			return
		}
	case UnknownOutcome:
		if !x.RidesOut || c.outerEndedBy(forever) || x.mayHaveFailedFor(c, running) {
			return
		}
	default:
		return
	}
	f.addAs(c.about(running), "", func() string {
		return fmt.Sprintf("%s asked for %q at %s, with %s, and the lock gave up after %s, which no fault explains.",
			c.who(), c.Name, clock(c.At), limit, clock(running.length()))
	})
}

// mayHaveFailedFor reports whether a lock that rides out faults had a right to stop: faults may have made its
// requests fail for a lease, a server may have refused for good, or it had been granted the name in vain, which keeps everyone else out.
func (x *index) mayHaveFailedFor(c *call, running span) bool {
	refused := false
	x.hitsOn(c, running, func(h hit) bool {
		refused = h.Cause == causeRefuse
		return !refused
	})
	return refused || c.anyPart(func(part *call) bool { return len(part.records) > 0 }) || running.length()+x.clockError(c, running) >= x.Lease && x.wasHit(c, running)
}

// checkReturns checks that a call with nothing to wait for did not take more than a lease.
func (x *index) checkReturns(f *findings, c *call, what string, running span, answer *Event) {
	running.to = min(running.to, x.end)
	if !x.Complete || running.length() <= x.Lease || x.untouched(c, running) <= x.Lease {
		return
	}
	v := Violation{At: running.from, Until: running.to, Name: c.Name}
	if c.Kind == Lock {
		v.Holds = []int64{c.Hold}
	}
	f.addAs(v, "", func() string {
		how := "took " + clock(running.length())
		if answer == nil {
			how = "never returned"
		}
		return fmt.Sprintf("At %s %s called %s, which %s. No fault explains that.", clock(running.from), c.who(), c.naming(what), how)
	})
}
