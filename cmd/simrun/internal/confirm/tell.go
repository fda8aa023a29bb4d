package confirm

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/internal/topologies"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

// teller prints the progress and the result.
type teller struct {
	w io.Writer
	goal
}

func (t teller) say(format string, args ...any) {
	fmt.Fprintln(t.w, story.Plain(fmt.Sprintf(format, args...)))
}

func (t teller) opening(a *attempt) {
	switch {
	case t.simulated:
		t.say("In the simulator, this case violates %s (cause: %s).", t.property, t.cause)
	case t.property != "":
		t.say("In the simulator, this case no longer violates %s.", t.property)
	default:
		t.say("In the simulator, this case shows no violation to look for.")
	}
	callers := 0
	for _, c := range a.script.roots {
		if c.cast {
			callers++
		}
	}
	t.say("Repeating %d of its %d lock calls with lock %s on %s. The lease of %v becomes %v.",
		callers, len(a.script.roots), a.scenario.Lock.Name, serversInWords(a.scenario), a.scenario.Lease, round(a.lease))
	if a.scenario.OneSlot {
		t.say("These servers do not keep a script to one slot.")
	}
}

func serversInWords(s sim.Scenario) string {
	replicas := "a replica"
	if n := topologies.Named(s.Topology).ReplicasEach(s.Replicas); n > 1 {
		replicas = fmt.Sprint(n, " replicas")
	}
	switch s.Topology {
	case sim.Sentinel:
		return "a real primary, " + replicas + " and a Sentinel"
	case sim.Endpoint:
		return "a real primary and " + replicas + ", behind one address"
	}
	return "a real Redis server"
}

func (t teller) again(a *attempt, number int, err error) {
	why := cmp.Or(a.departure, "the violation did not appear")
	if err != nil {
		why = err.Error()
	}
	t.say("Attempt %d of %d: %s. Trying again, more slowly.", number, maxAttempts, why)
}

func (t teller) result(a *attempt, number int, h model.History, found finding) {
	t.say("")
	t.say("What happened, with a lease of %v:", round(a.lease))
	for _, line := range story.Tell(h, found.violation) {
		t.say("  %s", line)
	}
	t.say("")
	for _, f := range a.script.faults {
		switch name := fmt.Sprintf("Fault %d (%s)", f.event.Fault, f.Kind); {
		case !f.applied:
		case f.exact && f.Moment != "" && f.At == 0:
			t.say("%s struck at its moment, %s.", name, f.Moment)
		default:
			t.say("%s struck between the same steps as in the simulated run.", name)
		}
	}
	if err := a.script.unapplied(); err != nil {
		for line := range strings.Lines(err.Error()) {
			t.say("Left out: %s.", strings.TrimSpace(line))
		}
	}
	if found.wanted {
		t.say("Confirmed: %s was violated on real servers (cause: %s), in attempt %d of %d.", found.property, found.violation.Cause, number, maxAttempts)
		return
	}
	if a.departure != "" {
		t.say("The runs differ: %s.", a.departure)
	}
	if found.property != "" {
		t.say("Another violation appeared: %s (cause: %s).", found.property, found.violation.Cause)
	}
	attempts := "1 attempt"
	if number > 1 {
		attempts = fmt.Sprintf("%d attempts", number)
	}
	if t.property == "" {
		t.say("Not confirmed: no violation appeared on real servers, in %s.", attempts)
	} else {
		t.say("Not confirmed: the case's violation of %s did not appear on real servers, in %s.", t.property, attempts)
	}
}
