package reports

import (
	"fmt"
	"strings"

	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
)

// These keep report.md under the 65,536 characters of a pull-request comment.
const (
	maxMarkdownStory = 5000
	maxMarkdownText  = 700
)

var markdownEscaper = strings.NewReplacer(
	"&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "&#64;",
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "#", `\#`, "$", `\$`,
)

// markdownText makes text safe anywhere in a line of Markdown, a table's cell included.
func markdownText(text string) string {
	if runes := []rune(text); len(runes) > maxMarkdownText {
		text = string(runes[:maxMarkdownText]) + "…"
	}
	return markdownEscaper.Replace(story.Plain(text))
}

// markdownCode sets commands in a block. Being indented, it has no fence that they could close.
func markdownCode(commands ...string) string {
	var block string
	for _, command := range commands {
		if command != "" {
			block += "    " + story.Plain(command) + "\n"
		}
	}
	return block + "\n"
}

func (r Report) markdown() []byte {
	s := r.Summary
	b := fmt.Appendf(nil, "## %s\n\n", markdownText(s.Verdict))
	for _, doubt := range r.Doubts() {
		b = fmt.Appendf(b, "> %s\n\n", markdownText(doubt))
	}
	if s.Audit != nil {
		b = append(append(b, auditMarkdown(s.auditSections())...), "### The sweep\n\n"...)
	}
	b = append(b, "| Property | Status | Meaning | Evidence |\n|---|---|---|---|\n"...)
	for _, p := range model.Properties() {
		b = fmt.Appendf(b, "| `%s` | **%s** | %s | %s |\n", p, s.Properties[p].Status, markdownText(p.Meaning()), markdownText(r.detail(p)))
	}
	b = append(b, "\n`limit`: violated, each time through a fault that such a lock cannot survive. `broken`: violated with no such excuse. Only `held` is a pass.\n\n"...)
	b = append(b, harmsMarkdown(s.harmMaps())...)
	for _, remedy := range r.Remedies {
		b = fmt.Appendf(b, "### Remedy for %s: %s\n\n%s\n\n%s %s\n\n%s", remedy.Property, markdownText(remedy.Flags),
			markdownText(remedy.Advice), markdownText(remedy.evidence()), markdownText(remedy.cost()), markdownCode(remedy.Command))
	}
	for _, note := range r.Notes {
		b = fmt.Appendf(b, "%s\n\n", markdownText(note))
	}
	for _, f := range r.Findings {
		b = append(b, f.markdown()...)
	}
	b = append(b, "### What was tried\n\n"...)
	facts := s.facts()
	if len(s.Paths) > 0 {
		facts = append(facts, summaryFact{"rare paths", textual.Counts(s.Paths)})
	}
	if s.Scenario != nil {
		facts = append(facts, summaryFact{"digest", s.Digest.String()})
	}
	for _, fact := range facts {
		b = fmt.Appendf(b, "- **%s:** %s\n", fact.name, markdownText(fact.text))
	}
	b = fmt.Appendf(b, "- **build:** %s\n\n", markdownText(s.Build.String()))
	if s.Scenario != nil {
		b = append(b, "Runs without a violation are evidence, not proof, and rates under injected faults are not production rates. "...)
	}
	if r.Command == "" {
		return append(b, "No one command repeats this.\n"...)
	}
	b = append(b, "To repeat this:\n\n"...)
	return append(b, strings.TrimSuffix(markdownCode(r.Command), "\n")...)
}

func (f Finding) markdown() []byte {
	b := fmt.Appendf(nil, "### %s\n\n%s\n\n<details><summary>Step by step</summary>\n\n", markdownText(f.title()), markdownText(f.violation().Text))
	steps := f.story().Tell(f.violation())
	for i, step := range steps {
		if len(b) > maxMarkdownStory {
			b = fmt.Appendf(b, "\n%s more in index.html.\n", plural(len(steps)-i, "step"))
			break
		}
		b = fmt.Appendf(b, "%d. %s\n", i+1, markdownText(step))
	}
	b = append(b, "\n</details>\n\n"...)
	switch {
	case f.Case == nil:
	case f.Command == "":
		b = fmt.Appendf(b, "Run it again:\n\n%s", markdownCode(f.Replay))
	default:
		b = fmt.Appendf(b, "Run it again, as the saved case or as it was found:\n\n%s", markdownCode(f.Replay, f.Command))
	}
	return b
}
