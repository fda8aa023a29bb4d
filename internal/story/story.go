// Package story retells a history for a reader who knows nothing of the checkers:
// as sentences, as a small text timeline, and as the spans from which a picture is drawn.
package story

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
)

// maxSteps bounds a story, however long the run.
const maxSteps = 60

// Step is one sentence of a story.
type Step struct {
	At    time.Duration
	Event int // its index in the history, or -1 for a conclusion
	Text  string
	rank  rank
}

// rank says which steps stay when a story is too long.
type rank int

const (
	routine rank = iota
	notable
	vital
	fault
)

// Tell returns the steps that led to v, each with its time, and then v and its cause.
// For a zero Violation it tells the whole run. The lines are safe to print on a terminal.
func Tell(h model.History, v model.Violation) []string { return Read(h).Tell(v) }

// Tell is [Tell] for a history that has been read.
func (r *Run) Tell(v model.Violation) []string {
	steps, leftOut := r.Steps(v)
	lines := make([]string, 0, len(steps)+1)
	for _, s := range steps {
		if s.Event >= 0 {
			s.Text = Clock(s.At) + ": " + s.Text
		}
		lines = append(lines, s.Text)
	}
	if leftOut > 0 {
		lines = append(lines, fmt.Sprintf("(%s left out.)", textual.Plural(leftOut, "lesser step")))
	}
	return lines
}

// Steps returns the story of v in the order of time with the conclusion last, and how many steps did not fit.
func (r *Run) Steps(v model.Violation) (steps []Step, leftOut int) {
	bears := r.focus(v)
	for i, e := range r.events {
		if worth, told := r.rankOf(i, e); told && bears(e) {
			steps = append(steps, Step{At: e.At, Event: i, rank: worth})
		} else if e.Kind == model.Fault && e.At <= v.At {
			leftOut++
		}
	}
	all := len(steps)
	steps = trim(steps)
	leftOut += all - len(steps)
	for i, s := range steps {
		steps[i].Text = Plain(r.sentence(s.Event) + r.clockBehind(steps[:i], r.events[s.Event], v))
	}
	r.introduceSuccessors(steps)
	if !IsZero(v) {
		steps = append(steps, Step{At: v.At, Event: -1, Text: Plain(Hindsight(steps, v) + r.conclusion(v)), rank: vital})
	}
	return steps, leftOut
}

// clockBehind says so if a server grants one of v's holds by a clock that is behind that of an earlier grant,
// and the token does not rise. Nothing else would show a reader what a clock's jump has to do with it.
func (r *Run) clockBehind(before []Step, e model.Event, v model.Violation) string {
	if e.Kind != model.Stored || e.Clock == 0 || !slices.Contains(v.Holds, e.Hold) {
		return ""
	}
	for _, s := range before {
		earlier := r.events[s.Event]
		if earlier.Kind != model.Stored || earlier.Hold == e.Hold || earlier.Clock <= e.Clock {
			continue
		}
		if a, b := r.calls[earlier.Hold], r.calls[e.Hold]; a != nil && b != nil && b.Token != 0 && b.Token <= a.Token {
			return fmt.Sprintf(" Its clock shows %v less than %s's did at %s's grant.",
				time.Duration(earlier.Clock-e.Clock)*time.Microsecond, clip(earlier.Node), r.Holder(a.Hold))
		}
	}
	return ""
}

// introduceSuccessors explains a name such as client-1.2 where it first appears, since the crash may not be in the story.
func (r *Run) introduceSuccessors(steps []Step) {
	for _, f := range r.Faults {
		if f.Kind != "crash" {
			continue
		}
		name := Plain(successor(f.Client))
		if i := slices.IndexFunc(steps, func(s Step) bool { return strings.Contains(s.Text, name) }); i >= 0 {
			steps[i].Text += fmt.Sprintf(" (%s is the process that replaced %s after its crash.)", name, Plain(f.Client))
		}
	}
}

// successor is the simulator's name for the process that follows a crashed one.
func successor(client string) string {
	first, life, _ := strings.Cut(client, ".")
	n, _ := strconv.Atoi(life)
	return fmt.Sprintf("%s.%d", first, max(n, 1)+1)
}

// Hindsight returns the words that open a conclusion whose time is before that of the last step.
func Hindsight(steps []Step, v model.Violation) string {
	if slices.ContainsFunc(steps, func(s Step) bool { return s.At > v.At }) {
		return "Looking back. "
	}
	return ""
}

// IsZero reports whether v stands for no violation.
func IsZero(v model.Violation) bool {
	return v.Text == "" && v.Cause == "" && v.Name == "" && len(v.Holds) == 0
}

func (r *Run) rankOf(i int, e model.Event) (worth rank, told bool) {
	switch e.Kind {
	case model.Lost: // a deposed primary breaks its promise again with each renewal
		return vital, r.losses[promiseOf(e)].event == i
	case model.Fault, model.Switch:
		return fault, true
	case model.CounterLost, model.Dropped, model.Breach, model.Notice, model.Leak, model.Wrong, model.Starved, model.Deadlock, model.Ran:
		return vital, true
	case model.Check:
		return vital, r.wakingChecks[i]
	case model.Note, model.Gap, model.Heard, model.Act, model.Acted:
		return notable, true
	case model.FaultEnd: // an eviction or a clock's jump has no end to tell of
		f := r.faults[e.Fault]
		return notable, e.Cause != "evict" && (f == nil || f.From < e.At)
	case model.Locked, model.Write:
		if e.Result == model.Busy {
			return routine, true
		}
		return notable, true
	case model.Unlocked:
		return notable, e.Result != model.OK
	case model.Removed:
		switch _, lost := r.losses[promiseOf(e)]; {
		case e.Cause == "deleted" && !r.byAnother(e):
			return routine, true
		case lost && e.Cause != "deleted" && e.Cause != "expired":
			return routine, false // the loss tells of it
		}
		return notable, true
	case model.Renewed, model.Extended:
		return routine, r.lastRenewals[i] > 0
	case model.Lock, model.GiveUp, model.Unlock, model.Read, model.Stored, model.Queued, model.Dequeued:
		return routine, true
	}
	return routine, false
}

// trim drops the least important steps, latest first, until the story fits.
func trim(steps []Step) []Step {
	if len(steps) <= maxSteps {
		return steps
	}
	// Faults come first, but a storm of them must leave room for what they did.
	room := maxSteps / 2
	for i, s := range slices.Backward(steps) {
		if s.rank != fault {
			continue
		}
		if room--; room < 0 {
			steps[i].rank = routine
		}
	}
	slices.SortStableFunc(steps, func(a, b Step) int { return int(b.rank - a.rank) })
	steps = steps[:maxSteps]
	slices.SortFunc(steps, func(a, b Step) int { return a.Event - b.Event })
	return steps
}

func (r *Run) conclusion(v model.Violation) string {
	what := strings.TrimPrefix(strings.TrimSpace(v.Text), "At "+Clock(v.At)+" ")
	return fmt.Sprintf("Violation at %s: %s %s", Clock(v.At), period(cmp.Or(what, "no details")), r.Blame(v))
}

// Blame names the cause of v, and any other kind of fault that may have had a part in it.
func (r *Run) Blame(v model.Violation) string {
	var kinds []string
	for _, f := range r.Faults {
		if f.From <= v.At && !slices.Contains(kinds, f.Kind) && f.Kind != strings.TrimPrefix(v.Cause, "store-") {
			kinds = append(kinds, f.Kind)
		}
	}
	switch {
	case v.Excused && len(kinds) > 0:
		return "Cause: " + Cause(v.Cause) + ". Other faults before it: " + textual.List(kinds) + "."
	case v.Excused:
		return "Cause: " + Cause(v.Cause) + "."
	case len(v.Holds) > 0 || !r.foundAt(v.At):
		return "No fault excuses this."
	// The checkers cannot see what broke the invariant, so they have not ruled the faults out.
	case len(kinds) == 0:
		return "It happened without any fault."
	}
	return "It happened under these faults: " + textual.List(kinds) + "."
}

// Cause puts the cause of an excused violation in words.
func Cause(cause string) string {
	if kind, ok := strings.CutPrefix(cause, "store-"); ok {
		return fmt.Sprintf("the store losing a write in the %s", faultNoun(kind))
	}
	return cause
}
