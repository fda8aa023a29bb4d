package reports

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

// Terminal describes where text will be shown.
type Terminal struct {
	Color bool
	Width int // in columns, for the timeline; 100 if zero
}

// page collects lines for a terminal. Whatever it is given stays text.
type page struct {
	strings.Builder
	Terminal
}

func (p *page) line(text string) { p.WriteString(story.Plain(text) + "\n") }

// block writes text of several lines, such as a stack trace, with all but the first set in.
func (p *page) block(indent, text string) {
	for line := range strings.Lines(text) {
		p.line(indent + strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  "))
		indent = "      "
	}
}

func (p *page) paint(status model.Status, text string) string {
	text = story.Plain(text)
	if !p.Color {
		return text
	}
	codes := map[model.Status]string{model.Held: "32", model.Limit: "1;33", model.Broken: "1;31", model.Unknown: "35", model.Skipped: "2"}
	return "\x1b[" + codes[status] + "m" + text + "\x1b[0m"
}

// Text gives the report for a terminal.
func (r Report) Text(t Terminal) string {
	p, s := &page{Terminal: t}, r.Summary
	p.WriteString(p.paint(s.status(), s.Verdict) + "\n\n")
	p.audit(s.auditSections())
	p.nextSteps(r)
	for _, fact := range s.facts() {
		p.line(fmt.Sprintf("  %-10s %s", fact.name, fact.text))
	}
	p.line("")
	for _, property := range model.Properties() {
		status := s.Properties[property].Status
		fmt.Fprintf(p, "  %-10s %s %s\n", property, p.paint(status, fmt.Sprintf("%-8s", status)), story.Plain(r.detail(property)))
	}
	p.legend(r)
	p.harms(s.harmMaps())
	if r.Run != nil {
		p.story(r)
	}
	for _, f := range r.withStories().Findings {
		if r.Run != nil {
			f.Run, f.read = *r.Run, nil // the run just told, not its shrunk case
		}
		p.finding(f)
	}
	for _, remedy := range r.Remedies {
		p.line("")
		p.line("How the remedy for " + string(remedy.Property) + " was verified")
		for _, text := range []string{remedy.evidence(), remedy.cost(), remedy.Command} {
			p.line("  " + text)
		}
	}
	if doubts := r.Doubts(); len(doubts) > 0 {
		p.WriteString("\n" + p.paint(model.Unknown, "Why this result cannot be trusted") + "\n")
		for _, doubt := range doubts {
			p.block("  ", doubt)
		}
	}
	return p.String()
}

// nextSteps follows the verdict with the fix, a command that shows the gravest finding, and the notes.
func (p *page) nextSteps(r Report) {
	before := p.Len()
	for i, remedy := range r.Remedies {
		p.WriteString(p.paint(model.Held, fmt.Sprintf("Remedy for %s: %s", remedy.Property, remedy.Flags)) + "\n")
		if i+1 == len(r.Remedies) || r.Remedies[i+1].Advice != remedy.Advice {
			p.line("  " + remedy.Advice)
		}
	}
	if len(r.Findings) > 0 {
		if command := cmp.Or(r.Findings[0].Replay, r.Findings[0].Command); command != "" {
			p.line("Replay: " + command)
		}
	}
	for _, note := range r.Notes {
		p.block("", note)
	}
	if p.Len() > before {
		p.line("")
	}
}

var statusMeanings = map[model.Status]string{
	model.Limit:   "Violated, each time by a fault that this kind of lock cannot survive. It can happen in production.",
	model.Broken:  "Violated, with no such fault to excuse it.",
	model.Unknown: "Not put to the test, or the checker gave up. It is not a pass.",
}

// legend explains those words of the table that a newcomer needs.
func (p *page) legend(r Report) {
	var lines, statuses []string
	for _, property := range model.Properties() {
		t := r.Summary.Properties[property]
		if t.Violations > 0 || t.Status != model.Skipped && (property == model.Exclusion || property == model.Overlap) {
			lines = append(lines, fmt.Sprintf("  %s promises: %s", property, property.Meaning()))
		}
		if meaning := statusMeanings[t.Status]; meaning != "" {
			statuses = append(statuses, fmt.Sprintf("  %s means: %s", t.Status, meaning))
		}
	}
	slices.Sort(statuses)
	if lines = append(lines, slices.Compact(statuses)...); len(lines) > 0 {
		p.line("")
	}
	for _, line := range lines {
		p.line(line)
	}
}

var restartedClient = regexp.MustCompile(`(client-\d+)\.\d+`)

func (p *page) finding(f Finding) {
	p.WriteString("\n" + p.paint(f.Status, f.title()) + "\n")
	if f.Case == nil {
		p.steps(f.story().Tell(f.violation()))
		return
	}
	p.line("  " + f.violation().Text)
	if names := restartedClient.FindStringSubmatch(f.violation().Text); names != nil {
		p.line(fmt.Sprintf("  (%s is %s, started again after a crash.)", names[0], names[1]))
	}
	if f.Replay != "" {
		p.line("  Smallest case: " + f.Replay)
	}
	if f.Command != "" {
		p.line("  As found:      " + f.Command)
	}
}

// story tells a single run, and draws it around its gravest violation.
func (p *page) story(r Report) {
	var gravest model.Violation
	if violated := r.Summary.Violated(); len(violated) > 0 {
		gravest = Finding{Property: violated[0], Run: *r.Run}.violation()
	}
	p.line("")
	p.line("What happened")
	p.steps(story.Tell(r.Run.History, gravest))
	p.line("")
	width := p.Width
	if width == 0 {
		width = 100
	}
	for line := range strings.Lines(story.Timeline(r.Run.History, gravest, width)) {
		p.line(strings.TrimSuffix(line, "\n"))
	}
}

func (p *page) steps(steps []string) {
	for i, step := range steps {
		p.line(fmt.Sprintf("  %2d. %s", i+1, step))
	}
}

func (f Finding) title() string {
	if f.Status == model.Broken {
		return fmt.Sprintf("%s is broken", f.Property)
	}
	return fmt.Sprintf("%s has a limit, caused by %s", f.Property, story.Cause(f.violation().Cause))
}

func (r Report) detail(p model.Property) string {
	if r.requires(p) {
		return r.Summary.Detail(p) + "; required"
	}
	return r.Summary.Detail(p)
}

type summaryFact struct{ name, text string }

// facts say what was tried.
func (s Summary) facts() []summaryFact {
	simulated := time.Duration(min(s.SimulatedSeconds, 9e9) * float64(time.Second)).Round(time.Second)
	var facts []summaryFact
	if s.Scenario == nil {
		facts = append(facts, summaryFact{"history", fmt.Sprintf("%s in %v", plural(s.Acquisitions, "acquisition"), simulated)})
	} else {
		facts = append(facts,
			summaryFact{"set-up", s.setUp()},
			summaryFact{"tried", fmt.Sprintf("%s%s%s; %v simulated; %s",
				plural(s.Runs, "run"), s.seedsTried(), s.repeated(), simulated, s.achieved())},
		)
	}
	facts = append(facts, s.bounds()...)
	for _, fact := range []summaryFact{{"not run", describeSeeds(s.gaps())}, {"cost", s.cost()}, {"faults", textual.Counts(s.FaultsFired)}, {"workload", textual.Counts(s.Tallies)}} {
		if fact.text != "" {
			facts = append(facts, fact)
		}
	}
	return facts
}

// achieved counts what the runs got done.
func (s Summary) achieved() string {
	if s.lockless() {
		return plural(s.Work, "round") + " of work"
	}
	return plural(s.Acquisitions, "acquisition")
}

// costUnits names what a [sim.Cost] counts as a grant, and as a call.
func (s Summary) costUnits() (grant, call string) {
	if s.lockless() {
		return "round", "round"
	}
	return "grant", "call"
}

func (s Summary) requestsPerGrant() float64 {
	return sim.Cost{Requests: s.Requests, Grants: cmp.Or(s.Acquisitions, s.Work)}.RequestsPerGrant()
}

func (s Summary) cost() string {
	if s.Requests == 0 {
		return ""
	}
	grant, call := s.costUnits()
	return fmt.Sprintf("%.1f requests for each %s, %.1f in the worst run; the longest %s took %.3f s",
		s.requestsPerGrant(), grant, s.MostRequestsPerGrant, call, s.LongestCallSeconds)
}

func (s Summary) repeated() string {
	switch {
	case s.Rechecked == 0:
		return ""
	case s.Runs == 1:
		return ", repeated as a check"
	}
	return fmt.Sprintf(", %s of them repeated as a check", thousands(s.Rechecked))
}

func (s Summary) seedsTried() string {
	switch {
	case len(s.Seeds) == 0:
		return ""
	case len(s.Seeds) > 1:
		return fmt.Sprintf(" (%d ranges of seeds)", len(s.Seeds))
	case s.Seeds[0].Len() == 1:
		return fmt.Sprintf(" (seed %v)", s.Seeds[0])
	}
	return fmt.Sprintf(" (seeds %v)", s.Seeds[0])
}

func lockName(c *sim.Settings) string { return cmp.Or(c.Lock, "an unnamed lock") }

func (s Summary) setUp() string {
	c := s.Scenario
	text := fmt.Sprintf("%s, workload %s; %s, %s, %s",
		topologyInWords(c), c.Workload, plural(c.Clients, "client"), plural(c.Threads, "thread"), plural(c.Rounds, "round"))
	if s.lockless() {
		return text
	}
	text = fmt.Sprintf("%s on %s; lease %v; fence %s", lockName(c), text, c.Lease, c.Fence)
	if c.Acks > 0 {
		text += fmt.Sprintf("; acks %d", c.Acks)
	}
	if c.Idempotent {
		text += "; idempotent"
	}
	return text
}
