package model

import (
	"fmt"
	"slices"
	"time"
)

// reaction is how long a careful caller may take to stop once it can.
const reaction = time.Millisecond

func (x *index) checkOverlap(f *findings) {
	for _, n := range x.names {
		sections := make([]claim, 0, len(n.calls))
		for _, c := range n.calls {
			// A caller whose hold had ended before it was returned may let go of it at once.
			if !c.granted() || !c.held && c.section().length() <= reaction {
				continue
			}
			for s := range c.section().without(x.unwinding(c)) {
				sections = append(sections, claim{s, c, c.root})
			}
		}
		if len(conflicts(sections, 1)) > 0 {
			f.addConflicts(sections, unexcused(sections, x.sectionExcuses), x.sectionExcuses, tellOverlap)
		}
	}
}

// unwinding returns the times after c's hold ended in which its thread was blocked in a nested
// lock call or release. It runs no protected code then, and cannot reach its own release.
func (x *index) unwinding(c *call) []span {
	late := span{c.end, c.section().to}
	if late.length() == 0 {
		return nil
	}
	var blocked []span
	for _, nested := range c.root.reentries {
		if nested.Thread != c.Thread {
			continue
		}
		releasing := span{when(nested.unlock), when(nested.unlocked)}
		if nested.unlocked == nil && (c.unlock != nil || c.died > x.end) {
			releasing = span{} // a log may leave out when a release returned
		}
		for _, s := range [...]span{{nested.At, when(nested.locked)}, releasing} {
			if s = s.clip(late); s.length() > 0 {
				blocked = append(blocked, s)
			}
		}
	}
	return union(blocked)
}

// sectionExcuses returns the times in which c's record was lost, or a fault kept c from stopping.
func (x *index) sectionExcuses(c *call) []excuse {
	excuses := slices.Clip(x.safetyLosses(c))
	if c.end == c.section().to {
		return excuses
	}
	var heldUp []excuse
	stuck := []span{{c.end, c.end + reaction}}
	for _, s := range x.unwinding(c) {
		stuck = append(stuck, span{s.from, s.to + reaction})
	}
	x.hitsOn(c, span{c.end, c.section().to + reaction}, func(h hit) bool {
		if h.Cause == causePause || h.owner == c.root {
			s := span{max(h.from-reaction, c.end), h.to + reaction}
			heldUp, stuck = append(heldUp, excuse{s, c, h.Event}), append(stuck, s)
		}
		return true
	})
	// Once it has had the chance to stop, no later fault is to blame.
	unbroken := union(stuck)[0]
	return append(excuses, slices.DeleteFunc(heldUp, func(e excuse) bool { return !unbroken.covers(e.span) })...)
}

func tellOverlap(c conflict, e *excuse) string {
	a, b := c.first.call, c.second.call
	text := fmt.Sprintf("%s and %s both ran the code that %q protects, for %s from %s.",
		a.who(), b.who(), a.Name, clock(c.shared().length()), clock(c.shared().from))
	if e != nil {
		return text
	}
	for _, late := range []*call{a, b} {
		if late.end <= c.shared().from {
			return text + fmt.Sprintf(" The hold of %s ended at %s, and no fault kept it from stopping.", late.who(), clock(late.end))
		}
	}
	return text + " The lock had let both in and told neither to stop, and " + whyUnprotected(c)
}
