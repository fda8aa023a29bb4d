package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// A real pause stops the lock too. It cannot give notice until it wakes, so it is judged by what it says then.

// afterReacting returns when c's process has run for long enough since t to have reacted.
func (x *index) afterReacting(c *call, t time.Duration) time.Duration {
	due := t + reaction
	for _, pause := range meeting(x.pauses[c.Client], span{t, forever}) {
		if pause.from > due {
			break
		}
		due = pause.to + reaction
	}
	return due
}

// sleptThrough reports whether c's process was paused at t, or too soon after to react.
func (x *index) sleptThrough(c *call, t time.Duration) bool {
	return x.afterReacting(c, t) > t+reaction
}

// knownGiveUp is c.gaveUp as the lock can know it. One that keeps the limit itself, and was
// paused as the call began, may not have read its clock until it woke.
func (x *index) knownGiveUp(c *call) time.Duration {
	if x.Grace == 0 || c.Wait == 0 || !x.sleptThrough(c, c.At) || c.gaveUp+x.clockError(c, c.running()) < c.At+c.Wait {
		return c.gaveUp
	}
	return max(c.gaveUp, x.afterReacting(c, c.At)+c.Wait)
}

// deadlineAt returns the deadline of c's hold at a notice or a check: the lock's own or, if it
// reports none, the expiry that enough servers had promised. It is forever if neither is known.
func (x *index) deadlineAt(c *call, e *Event) time.Duration {
	if e.Until != 0 {
		return e.Until
	}
	promised := map[string]time.Duration{}
	for _, change := range c.root.changes {
		node := change.Node
		if x.Quorum == 0 {
			node = "" // an heir keeps the promises of the server that it replaces
		}
		switch until, made := promised[node]; {
		case change.At > e.At:
		case change.Kind != Removed && change.Cause == "" && change.Until != 0: // a copy that a fault brings back promises nothing
			promised[node] = change.Until
		case made && change.Kind == Removed && change.Cause == causeExpired && x.firstFault(causeClock) <= change.At && x.sleptThrough(c, change.At):
			promised[node] = min(until, change.At) // a fast clock cut it short, and the lock may well have allowed for that
		}
	}
	expiries, enough := slices.Sorted(maps.Values(promised)), max(x.Quorum, 1)
	if len(expiries) < enough {
		return forever
	}
	return expiries[len(expiries)-enough]
}

// dateNotice moves the end of a hold back to a deadline that passed in a pause, if the lock's first word on waking was that it had ended,
// or if its process died before it could say a word.
func (x *index) dateNotice(c *call) {
	if len(x.pauses[c.Client]) == 0 {
		return
	}
	dated := *cmp.Or(c.notice, &Event{Kind: Notice, At: c.died})
	told, deadline := dated.At, x.deadlineAt(c, &dated)
	if deadline >= told || !x.sleptThrough(c, deadline) || dated.Kind != Check && told > x.afterReacting(c, deadline) {
		return
	}
	dated.At = max(deadline, c.locked.At)
	for _, check := range c.checks {
		if check.Result == OK && sent(check) <= told {
			dated.At = max(dated.At, sent(check))
		}
	}
	c.notice = &dated
}

// endedUnseen reports whether c's hold may have ended after its release began, but before the lock had its turn to look.
func (x *index) endedUnseen(c *call) bool {
	if !x.RealPauses || len(c.checks) == 0 {
		return false
	}
	began, deadline := c.unlock.At, c.checks[len(c.checks)-1].Until
	unseen := span{began, x.afterReacting(c, began)}
	return c.closedDuring(unseen) || deadline == 0 && x.sleptThrough(c, began) || deadline != 0 && deadline <= unseen.to
}

// checkChecks checks that a holder was never told that its hold was live once its deadline had passed.
func (x *index) checkChecks(f *findings, c *call) {
	for _, check := range c.checks {
		deadline, asked := x.deadlineAt(c, check), sent(check)
		if check.Result != OK || asked <= deadline+reaction {
			continue
		}
		// An expiry is on the server's clock. Where the lock was running as it came, the rule of exclusion judges.
		if check.Until == 0 && (!x.sleptThrough(c, deadline) || x.firstFault(causeClock) <= asked) {
			continue
		}
		f.add(c.about(span{deadline, asked}), firstMeeting(c.root.slips, instant(asked)), func() string {
			return fmt.Sprintf("At %s %s checked its hold of %q and was told that it was live, although its deadline had passed at %s.",
				clock(asked), c.who(), c.Name, clock(deadline))
		})
		return
	}
}
