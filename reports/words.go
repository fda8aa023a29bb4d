package reports

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

// lockless reports whether the runs judged no lock. A handler may have had its own, but nothing was measured of it.
func (s Summary) lockless() bool {
	return s.Scenario != nil && s.Scenario.Lock == "" && s.Properties[model.Exclusion].Status == model.Skipped
}

// headline is the verdict in a sentence or two.
func (s Summary) headline() string {
	var said []string
	data := s.Properties[model.Data]
	if data.Violations > 0 {
		said = append(said, fmt.Sprintf("This set-up can lose data: it did in %s.", s.share(data.Violations)))
	}
	switch broken, limits, unknown := s.with(model.Broken), s.with(model.Limit), s.with(model.Unknown); {
	case s.lockless() && slices.Equal(s.Violated(), []model.Property{model.Data}):
		// Excuses are a lock's, so none was looked for.
		said = []string{fmt.Sprintf("The data went wrong in %s.", s.share(data.Violations))}
	case len(broken) > 0:
		said = append(said, brokenInWords(broken))
	case len(limits) > 0:
		said = append(said, limitsInWords(limits))
	case s.Runs == 0:
		said = append(said, "No run finished, so nothing is known.")
	case len(unknown) > 0:
		said = append(said, fmt.Sprintf("No violation in %s, but no verdict on %s.", s.extent(), textual.List(unknown)))
		if i := slices.IndexFunc(unknown, func(p model.Property) bool { return s.Properties[p].doubt != "" }); i >= 0 {
			said = append(said, s.Properties[unknown[i]].doubt)
		}
	default:
		said = append(said, fmt.Sprintf("No violation in %s.", s.extent()))
	}
	if s.Explored != nil {
		said = s.searchHeadline()
	}
	if s.Audit != nil {
		said = s.auditHeadline(said)
	}
	if len(s.doubts()) > 0 {
		said = append(said, "This result cannot be trusted.")
	}
	return strings.Join(said, " ")
}

func (s Summary) with(status model.Status) []model.Property {
	return slices.DeleteFunc(model.Properties(), func(p model.Property) bool { return s.Properties[p].Status != status })
}

func brokenInWords(broken []model.Property) string {
	return fmt.Sprintf("Broken, with no fault to excuse it: %s.", textual.List(broken))
}

// limitsInWords says what faults led to. If data is among the limits, the sentence before has told of it.
func limitsInWords(limits []model.Property) string {
	var harms []string
	for _, p := range limits {
		if p != model.Data {
			harms = append(harms, fmt.Sprintf("%s (%s)", wordingOf(p).let, p))
		}
	}
	const cause = "The cause is faults that this kind of lock cannot survive."
	switch let := strings.Join(harms, " and "); len(harms) {
	case len(limits):
		return "Faults that this kind of lock cannot survive let " + let + "."
	case 0:
		return cause
	default:
		return cause + " They also let " + let + "."
	}
}

func (s Summary) extent() string {
	if s.Scenario == nil {
		return "this history"
	}
	return plural(s.Runs, "run")
}

func (s Summary) share(runs int) string {
	switch {
	case s.Scenario == nil:
		return "this history"
	case s.Runs == 1:
		return "this run"
	}
	return fmt.Sprintf("%s of %s", thousands(runs), plural(s.Runs, "run"))
}

// doubts gives each reason why the result cannot be trusted.
func (s Summary) doubts() []string {
	var doubts []string
	if len(s.MissingShards) > 0 {
		doubts = append(doubts, fmt.Sprintf("Partial: missing %s.", s.Shards.describe(s.MissingShards)))
	}
	if len(s.MissingSeeds) > 0 {
		doubts = append(doubts, fmt.Sprintf("Partial: missing %s. A shard was cut short, or the shards are of different sweeps.", describeSeeds(s.MissingSeeds)))
	}
	if s.Interrupted {
		doubts = append(doubts, fmt.Sprintf("Partial: interrupted, with the results of %s.", plural(s.Runs, "run")))
	}
	for _, t := range s.Troubles {
		doubts = append(doubts, fmt.Sprintf("Seed %d: %s", t.Seed, t.Error))
	}
	if more := s.Untrusted - len(s.Troubles); more > 0 {
		doubts = append(doubts, fmt.Sprintf("%s more hung, crashed or did not repeat.", plural(more, "run")))
	}
	for _, p := range model.Properties() {
		if n := s.Properties[p].TimedOut; n > 0 {
			doubts = append(doubts, fmt.Sprintf("The checker of %s timed out in %s.", p, s.share(n)))
		}
	}
	return doubts
}

// Detail says why p has its status, such as "violated in 31 of 1,000 runs (failover 31); first seed 17".
func (s Summary) Detail(p model.Property) string {
	t := s.Properties[p]
	var detail string
	switch {
	case t.Status == model.Skipped && s.Scenario == nil:
		return "does not apply, or the history lacks the facts"
	case t.Status == model.Skipped:
		return "does not apply"
	case t.Status == model.Held:
		return "never violated; exercised in " + s.share(t.Exercised)
	case t.Violations > 0 && s.Runs == 1:
		return "violated; cause: " + textual.List(slices.Sorted(maps.Keys(t.Causes)))
	case t.Violations > 0:
		detail = fmt.Sprintf("violated in %s (%s)", s.share(t.Violations), textual.Counts(t.Causes))
	case t.TimedOut > 0:
		detail = "the checker timed out in " + s.share(t.TimedOut)
	case t.doubt != "":
		return "cannot be told from this history, which lacks lines or exact times"
	case slices.Contains(s.Unjudged, p):
		return "not judged: runs were made by a build that did not have this property"
	case s.Explored != nil && !s.Explored.Complete:
		return "not violated so far, but the search is not complete"
	case t.Exercised == 0:
		return "not exercised: callers never contended in a way that could show a violation"
	case len(s.unfired()) > 0:
		return "not exercised: these faults never took effect: " + textual.List(s.unfired())
	default:
		return "not exercised: a planned fault never took effect"
	}
	if s.Explored != nil {
		return detail + s.smallestPlan(p)
	}
	if t.FirstSeed != nil && s.Runs > 1 {
		detail += fmt.Sprintf("; first seed %d", *t.FirstSeed)
	}
	return detail
}

func (s Summary) unfired() []faults.Kind {
	return slices.DeleteFunc(faults.Kinds(), func(k faults.Kind) bool {
		n, chosen := s.FaultsFired[k]
		return !chosen || n > 0
	})
}

// evidence says what verified the remedy.
func (r Remedy) evidence() string {
	return fmt.Sprintf("No violation of %s in %s; without the change, the same seeds violated it in %s.",
		r.Property, plural(r.With.Runs, "fresh run"), plural(r.Without.Properties[r.Property].Violations, "run"))
}

// cost says what the remedy costs, in completed work and in time without a lock.
func (r Remedy) cost() string {
	if len(r.With.FaultsFired) == 0 && len(r.Without.FaultsFired) > 0 {
		return "No fault is left, which makes the runs shorter, so its cost cannot be measured."
	}
	return fmt.Sprintf("It completes %.1f%% of the work done without it. A wanted lock has no holder for %.1f%% of the time, against %.1f%%.",
		100*float64(r.With.Work)/float64(max(r.Without.Work, 1)), 100*(1-r.With.obtainable()), 100*(1-r.Without.obtainable()))
}

// topologyInWords names the topology, with those of its settings that were given.
func topologyInWords(c *sim.Settings) string {
	var given []string
	if c.Replicas > 0 {
		given = append(given, plural(c.Replicas, "replica"))
	}
	if c.FailoverTimeout > 0 {
		given = append(given, fmt.Sprint("failover time-out ", c.FailoverTimeout))
	}
	if c.OneSlot {
		given = append(given, "one slot")
	}
	if c.NoWait {
		given = append(given, "no WAIT")
	}
	if given == nil {
		return string(c.Topology)
	}
	return fmt.Sprintf("%s (%s)", c.Topology, textual.List(given))
}

var plural, thousands = textual.Plural, textual.Thousands
