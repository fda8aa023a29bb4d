package reports

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/locksim/locksim/internal/explored"
	"github.com/locksim/locksim/internal/folder"
	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/model"
)

// matrixFormat is the format of a matrix as JSON.
const matrixFormat = 2

// Matrix compares locks, with and without remedies, under each kind of fault.
type Matrix struct {
	Build    Build
	Command  string
	Workload string
	Seeds    int      // in each cell
	Columns  []string // "none", each fault kind, and "all"
	Rows     []MatrixRow
}

// MatrixRow is one lock in one set-up.
type MatrixRow struct {
	Lock     string
	Topology string
	Remedy   string       // as flags; empty for the lock as it comes
	Cells    []MatrixCell // one for each column
}

// MatrixCell is the sweep of one row under one column's faults.
type MatrixCell struct {
	Summary *Summary // nil if the topology has no such fault
	// Search is set if the sweep lost no data and broke nothing, and every single fault was then tried on a smaller scenario.
	Search *Summary
	// These are of the Search if that found something worse, and otherwise of the sweep.
	Command string
	Finding *Finding // for data if it was lost, or else for the gravest violated property
}

// deciding returns the summary that gives the cell its status.
func (c MatrixCell) deciding() *Summary {
	if c.searchIsWorse() || c.Search != nil && len(c.Search.doubts()) > 0 {
		return c.Search
	}
	return c.Summary
}

func (c MatrixCell) searchIsWorse() bool {
	return c.Search != nil && c.Search.Explored != nil && explored.Worsens(c.Search.Explored, len(c.Summary.Violated()) > 0)
}

// status is the gravest status of any property, or Skipped for a cell without a sweep.
func (c MatrixCell) status() model.Status {
	if c.Summary == nil {
		return model.Skipped
	}
	return c.deciding().status()
}

func (c MatrixCell) losesData() bool {
	return c.Summary != nil && c.deciding().Properties[model.Data].Violations > 0
}

func (c MatrixCell) inDoubt() bool { return c.Summary != nil && len(c.deciding().doubts()) > 0 }

// mark is the cell's status, with a star if data was lost, a plus if only the search found that, and a question mark if it cannot be trusted.
func (c MatrixCell) mark() string {
	if c.Summary == nil {
		return "-"
	}
	mark := string(c.status())
	if c.losesData() {
		mark += "*"
	}
	if c.searchIsWorse() {
		mark += "+"
	}
	if c.inDoubt() {
		mark += "?"
	}
	return mark
}

const searchedLegend = "Under one kind of fault, held and a limit with no lost data also mean that a complete search of depth 1, with two clients, found nothing worse."

func (m Matrix) searched() bool {
	return slices.ContainsFunc(m.Rows, func(row MatrixRow) bool {
		return slices.ContainsFunc(row.Cells, func(c MatrixCell) bool { return c.Search != nil })
	})
}

func (m Matrix) legend() string {
	legend := "Each cell has the gravest status of any property. A star marks lost data, and a dash a fault that the topology lacks."
	if m.searched() {
		legend += "\n" + searchedLegend + " A plus marks a cell in which that search found something worse than the seeds did."
	}
	if len(m.Doubts()) > 0 {
		legend += " A question mark marks a cell that is unfinished or cannot be trusted."
	}
	return legend
}

func (r MatrixRow) label() string {
	return strings.TrimSpace(fmt.Sprintf("%s on %s %s", r.Lock, r.Topology, r.Remedy))
}

func (m Matrix) headline() string {
	losing := 0
	for _, row := range m.Rows {
		if slices.ContainsFunc(row.Cells, MatrixCell.losesData) {
			losing++
		}
	}
	if len(m.Doubts()) > 0 {
		return fmt.Sprintf("%d of these %s lost data in the runs that finished (workload %s, %s a cell). This result cannot be trusted.",
			losing, plural(len(m.Rows), "set-up"), m.Workload, m.runsInACell())
	}
	return fmt.Sprintf("%d of these %s can lose data (workload %s, %s a cell).", losing, plural(len(m.Rows), "set-up"), m.Workload, plural(m.Seeds, "seed"))
}

// runs returns the fewest and the most runs that any cell finished.
func (m Matrix) runs() (fewest, most int) {
	fewest = m.Seeds
	for _, row := range m.Rows {
		for _, cell := range row.Cells {
			if cell.Summary != nil {
				fewest, most = min(fewest, cell.Summary.Runs), max(most, cell.Summary.Runs)
			}
		}
	}
	return min(fewest, most), most
}

// runsInACell tells what was run, which may be less than was planned.
func (m Matrix) runsInACell() string {
	fewest, most := m.runs()
	if fewest == most {
		return plural(most, "run")
	}
	return thousands(fewest) + " to " + plural(most, "run")
}

// Doubts gives each reason why a cell cannot be trusted.
func (m Matrix) Doubts() (doubts []string) {
	unfinished := 0
	for _, row := range m.Rows {
		for i, cell := range row.Cells {
			if cell.Summary == nil {
				continue
			}
			if cell.deciding().Interrupted && cell.deciding().Untrusted == 0 {
				unfinished++
				continue
			}
			for _, doubt := range cell.deciding().doubts() {
				doubts = append(doubts, fmt.Sprintf("%s, faults %s: %s", row.label(), m.Columns[i], doubt))
			}
		}
	}
	if unfinished > 0 {
		doubts = append(doubts, fmt.Sprintf("Partial: interrupted, with %s unfinished.", plural(unfinished, "cell")))
	}
	return doubts
}

// Text gives the matrix for a terminal.
func (m Matrix) Text(t Terminal) string {
	p, width := &page{Terminal: t}, 0
	for _, row := range m.Rows {
		width = max(width, len(story.Plain(row.label())))
	}
	p.line(m.headline())
	fmt.Fprintf(p, "\n%*s", width, "")
	for _, column := range m.Columns {
		fmt.Fprintf(p, " %-9s", column)
	}
	for _, row := range m.Rows {
		fmt.Fprintf(p, "\n%-*s", width, story.Plain(row.label()))
		for _, cell := range row.Cells {
			p.WriteString(" " + p.paint(cell.status(), fmt.Sprintf("%-9s", cell.mark())))
		}
	}
	p.WriteString("\n\n" + m.legend() + "\n")
	for _, doubt := range m.Doubts() {
		p.block("", doubt)
	}
	return p.String()
}

// StatusTable gives every cell's status in Markdown.
func (m Matrix) StatusTable() string {
	return m.table(func(c MatrixCell) string {
		if c.status() == model.Broken {
			return "**" + markdownText(c.mark()) + "**"
		}
		return markdownText(c.mark())
	}) + "\n" + m.legend() + "\n"
}

// ObtainableTable gives, in Markdown, each cell's share of the time that a lock was wanted in which somebody had it.
func (m Matrix) ObtainableTable() string {
	return m.table(func(c MatrixCell) string {
		if c.Summary == nil {
			return "-"
		}
		if c.Summary.Runs == 0 {
			return "not run"
		}
		return fmt.Sprintf("%.1f%%", 100*c.Summary.obtainable())
	}) + "\nEach cell has the share of the time that a lock was wanted in which somebody had it.\n"
}

func (m Matrix) table(show func(MatrixCell) string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "| Set-up | %s |\n|---%s|\n", strings.Join(m.Columns, " | "), strings.Repeat("|---", len(m.Columns)))
	for _, row := range m.Rows {
		b.WriteString("| " + markdownText(row.label()))
		for _, cell := range row.Cells {
			b.WriteString(" | " + show(cell))
		}
		b.WriteString(" |\n")
	}
	return b.String()
}

// MarshalJSON writes the summary of every cell that has one.
func (m Matrix) MarshalJSON() ([]byte, error) {
	type cell struct {
		Lock    string       `json:"lock"`
		Remedy  string       `json:"remedy"`
		Faults  string       `json:"faults"`
		Status  model.Status `json:"status"`
		Case    string       `json:"case,omitempty"`
		Summary *Summary     `json:"summary"`
		Search  *Summary     `json:"search,omitempty"`
	}
	var cells []cell
	for _, row := range m.Rows {
		for i, c := range row.Cells {
			if c.Summary != nil {
				cells = append(cells, cell{Lock: row.Lock, Remedy: row.Remedy, Faults: m.Columns[i], Status: c.status(), Summary: c.Summary, Search: c.Search})
			}
			if c.Finding != nil {
				cells[len(cells)-1].Case = c.Finding.File
			}
		}
	}
	return json.Marshal(struct {
		Verdict string `json:"verdict"`
		Format  int    `json:"format"`
		Cells   []cell `json:"cells"`
	}{m.headline(), matrixFormat, cells})
}

// Write puts index.html, report.md, matrix.json and the cells' pages and cases in dir, as [Report.Write] does.
func (m Matrix) Write(dir string) error {
	files, err := m.pages()
	if err != nil {
		return err
	}
	files["matrix.json"] = append(encode(m), '\n')
	markdown := fmt.Appendf(nil, "## %s\n\n%s\n%s\n", markdownText(m.headline()), m.StatusTable(), m.ObtainableTable())
	for _, doubt := range m.Doubts() {
		markdown = fmt.Appendf(markdown, "> %s\n\n", markdownText(doubt))
	}
	files["report.md"] = append(markdown, "To repeat this:\n\n"+markdownCode(m.Command)...)
	for _, row := range m.Rows {
		for _, cell := range row.Cells {
			cell.Finding.addCase(files)
		}
	}
	return folder.Replace(dir, reportManifest, files)
}
