package explored

import (
	"fmt"
	"strings"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/textual"
)

// Claim says that no plan of up to depth faults does a harm, such as "loses data". Follow it with the [Scope].
func Claim(e *Explored, depth int, kinds []faults.Kind, harm string) string {
	points := textual.Plural(pointsIn(e), "point")
	switch {
	case len(kinds) == 0:
		return fmt.Sprintf("No run without faults %s.", harm)
	case depth == 1:
		return fmt.Sprintf("No single fault, at any of these %s, %s.", points, harm)
	}
	return fmt.Sprintf("No plan of up to %d faults, beginning at any of these %s, %s.", depth, points, harm)
}

// Scope gives the two bounds without which a claim would mislead.
func Scope(e *Explored, kinds []faults.Kind) string {
	tried := "no kind of fault"
	if len(kinds) > 0 {
		tried = textual.List(kinds)
	}
	return fmt.Sprintf("The search covers %s, and tried %s.", textual.Plural(len(e.Schedules), "schedule"), tried)
}

// Plan tells a finding's faults, such as `pause of client 1 for 24s at "write sent"`.
func Plan(f Finding) string {
	told := make([]string, len(f.Faults))
	for i, fault := range f.Faults {
		told[i] = fmt.Sprintf("%s at %q", tell(fault), f.Steps[i])
	}
	return strings.Join(told, ", then ")
}

func tell(f faults.Fault) string {
	text := string(f.Kind)
	if f.Mode != "" {
		text += " (" + string(f.Mode) + ")"
	}
	if f.Client > 0 {
		text += fmt.Sprintf(" of client %d", f.Client)
	}
	if f.Key > 0 {
		text += fmt.Sprintf(" of other key %d", f.Key)
	}
	if f.Server > 0 {
		text += fmt.Sprintf(" on server %d", f.Server)
	}
	switch {
	case f.Shift != 0:
		text += fmt.Sprintf(" by %v", f.Shift)
	case f.Kind == faults.Failover:
		text += fmt.Sprintf(" taking %v", f.Detect)
	case f.Length > 0:
		text += fmt.Sprintf(" for %v", f.Length)
	}
	return text
}

// Bound is one limit of what a search can claim.
type Bound struct{ Name, Text string }

// Bounds says what was tried, and what was not.
func Bounds(e *Explored) (bounds []Bound) {
	if len(e.Schedules) == 0 {
		return nil
	}
	repeats := 0
	for _, s := range e.Schedules {
		bounds, repeats = append(bounds, Bound{"schedule", describe(s)}), repeats+s.Repeats
	}
	points := "the start, each message and step of a holder, and each quiet between them"
	if repeats > 0 {
		points += fmt.Sprintf("; not %s that only repeat others, as polls do", textual.Plural(repeats, "step"))
	}
	return append(bounds,
		Bound{"points", points},
		Bound{"lengths", fmt.Sprintf("on both sides of the first time-out, renewal, expiry, grant, end of a hold and end of a call that a fault meets; for one that holds a write back, also until each client next writes; at most %v", time.Duration(e.Schedules[0].Longest))},
		Bound{"not tried", "more faults, callers or rounds; other hold times, starting times, latencies and orders of goroutines"},
	)
}

func describe(s Schedule) string {
	const most = 6
	text := fmt.Sprintf("seed %d, %s; ", s.Seed, textual.Plural(s.Points, "point"))
	var holds []string
	for _, hold := range s.Holds[:min(len(s.Holds), most)] {
		holds = append(holds, time.Duration(hold).String())
	}
	if len(s.Holds) > most {
		holds = append(holds, "…")
	}
	if holds != nil {
		text += "holds of " + textual.List(holds) + "; "
	}
	text += fmt.Sprintf("work of up to %v", time.Duration(s.Hold))
	if len(s.Ways) > 0 {
		text += "; " + textual.List(s.Ways)
	}
	return text
}
