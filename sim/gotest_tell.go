package sim

import (
	"errors"
	"fmt"
	"strings"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/search"
	"github.com/locksim/locksim/internal/seededruntime"
	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/model"
)

var errNothingToJudge = errors.New("there is nothing to judge: give the scenario a Lock, or call Run.Invariant in the workload's Start")

// tell is the story of a run's violation of p.
func tell(s Scenario, r Result, p model.Property) string {
	verdict := r.Verdicts.Of(p)
	headline := fmt.Sprintf("%s is broken. It promises: %s", p, p.Meaning())
	if p == model.Data {
		headline = "the data is wrong."
	}
	return fmt.Sprintf("%s\nseed %d, clients %d, threads %d, rounds %d, faults %s\n\n%s\n",
		headline, r.Seed, s.Clients, s.Threads, s.Rounds, search.PlanText(r.Faults), strings.Join(story.Tell(r.History, verdict.Violations[0]), "\n"))
}

// violation is the failure of a run, told as it is.
func (c *testDriver) violation(s Scenario, r Result) failure {
	return failure{text: tell(s, r, c.failed(r)) + "\n" + c.repeatLine(), scenario: s, run: r}
}

func (c *testDriver) noVerdict(s Scenario, r Result, err error) failure {
	text := fmt.Sprintf("%v\nseed %d, faults %s\n%s", err, r.Seed, search.PlanText(r.Faults), c.repeatLine())
	if p := c.failed(r); p != "" {
		text += "\n\nThis violation was seen, but it may not replay: " + tell(s, r, p)
	}
	return failure{text: text, scenario: s, run: r, doubt: err}
}

func neverStruck(number int, f faults.Fault, r Result) string {
	why := "Its target was not there to be struck."
	if f.Moment != "" {
		why = fmt.Sprintf("The run may reach the moment %q fewer than %d times.", f.Moment, max(f.Nth, 1))
	}
	return fmt.Sprintf("fault %d of the script never took effect: %s\n%s This is what happened:\n\n%s",
		number, search.PlanText(faults.Plan{f}), why, strings.Join(story.Tell(r.History, model.Violation{}), "\n"))
}

func (c *testDriver) repeatLine() string { return "To repeat: " + c.repeatCommand() }

func (c *testDriver) repeatCommand() string {
	if seededruntime.Active() {
		return "simrun " + goTestLine(c.t)
	}
	return goTestLine(c.t)
}
