package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/explored"
	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/model"
)

// harmMap is the picture of where a fault hurts: the protocol's steps against the kinds of fault.
type harmMap struct {
	Title string
	Doubt string
	Kinds []faults.Kind
	Rows  []harmRow
}

type harmRow struct {
	Step  string
	Cells []harm
}

type harm explored.Cell

const harmLegend = "Each cell has the gravest harm that a fault of that kind adds at that step. A star marks lost data, a dot no harm, " +
	"and a blank a fault that has no effect there, or the same as at another step."

const partOfThePicture = "The search is not complete, so a question mark or a blank may hide harm, and steps may be missing."

func legendOf(maps []harmMap) string { return strings.TrimSpace(harmLegend + " " + maps[0].Doubt) }

// Mark is the cell in a word.
func (h harm) Mark() string {
	switch {
	case h.Plans == 0:
		return ""
	case h.Status == model.Held:
		return "·"
	case h.Status == model.Unknown:
		return "?"
	case h.LosesData:
		return string(h.Status) + "*"
	}
	return string(h.Status)
}

// stepOrder is a lock's life. A step that is not listed comes after those that are.
var stepOrder = []string{
	"start", "acquire sent", "acquire answered", "queued", "subscribe sent", "subscribe answered", "woken", "granted", "holding", "read sent", "read",
	"quiet", "renewal sent", "renewal answered", "renewed", "write sent", "write answered", "release sent", "release answered", "released",
}

func byStep(a, b string) int {
	place := func(step string) int {
		return (slices.Index(stepOrder, step) + len(stepOrder) + 1) % (len(stepOrder) + 1)
	}
	request := func(step string) string { return strings.Fields(step + " -")[0] }
	return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(request(a), request(b)), cmp.Compare(b, a))
}

// harmMaps has a picture for each depth of a search.
func (s Summary) harmMaps() (maps []harmMap) {
	for depth := 1; s.Explored != nil && depth <= s.Explored.Depth; depth++ {
		m := harmMap{Title: "Where a single fault hurts", Kinds: s.Scenario.Faults}
		if !s.Explored.Complete {
			m.Doubt = partOfThePicture
		}
		if depth > 1 {
			m.Title = fmt.Sprintf("Where the last of %s faults hurts", numerals[depth])
		}
		for _, cell := range s.Explored.Cells {
			column := slices.Index(m.Kinds, cell.Kind)
			if cell.Depth != depth || column < 0 {
				continue
			}
			row, known := slices.BinarySearchFunc(m.Rows, cell.Step, func(r harmRow, step string) int { return byStep(r.Step, step) })
			if !known {
				m.Rows = slices.Insert(m.Rows, row, harmRow{cell.Step, make([]harm, len(m.Kinds))})
			}
			m.Rows[row].Cells[column] = harm(cell)
		}
		if m.Rows != nil {
			maps = append(maps, m)
		}
	}
	return maps
}

func (p *page) harms(maps []harmMap) {
	for _, m := range maps {
		widths := make([]int, len(m.Kinds))
		steps := 0
		for _, row := range m.Rows {
			steps = max(steps, len(story.Plain(row.Step)))
			for i, cell := range row.Cells {
				widths[i] = max(widths[i], len(m.Kinds[i]), len(cell.Mark()))
			}
		}
		fmt.Fprintf(p, "\n%s\n  %*s", m.Title, steps, "")
		for i, kind := range m.Kinds {
			fmt.Fprintf(p, " %*s", widths[i], kind)
		}
		for _, row := range m.Rows {
			fmt.Fprintf(p, "\n  %-*s", steps, story.Plain(row.Step))
			for i, cell := range row.Cells {
				p.WriteString(" " + p.paint(cmp.Or(cell.Status, model.Skipped), fmt.Sprintf("%*s", widths[i], cell.Mark())))
			}
		}
		p.line("")
	}
	if maps != nil {
		p.line("  " + legendOf(maps))
	}
}

func harmsMarkdown(maps []harmMap) (b []byte) {
	for _, m := range maps {
		b = fmt.Appendf(b, "### %s\n\n| Step |", m.Title)
		for _, kind := range m.Kinds {
			b = fmt.Appendf(b, " %s |", kind)
		}
		b = fmt.Appendf(b, "\n|---%s|\n", strings.Repeat("|---", len(m.Kinds)))
		for _, row := range m.Rows {
			b = fmt.Appendf(b, "| %s |", markdownText(row.Step))
			for _, cell := range row.Cells {
				b = fmt.Appendf(b, " %s |", markdownText(cell.Mark()))
			}
			b = append(b, '\n')
		}
		b = append(b, '\n')
	}
	if maps != nil {
		b = append(b, legendOf(maps)+"\n\n"...)
	}
	return b
}

func (r reportView) HarmMaps() []harmMap { return r.Summary.harmMaps() }

func (r reportView) Bounds() (bounds []labelled) {
	for _, fact := range r.Summary.bounds() {
		bounds = append(bounds, labelled{fact.name, fact.text})
	}
	return bounds
}
