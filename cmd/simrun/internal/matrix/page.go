package matrix

import (
	"fmt"
	"slices"
	"strings"

	"github.com/locksim/locksim/reports"
)

// The blocks of a Markdown page that a matrix fills.
const (
	statuses   = "statuses"
	obtainable = "obtainable"
)

// Page is a Markdown page with a place for each table, between <!-- statuses:begin --> and
// <!-- statuses:end -->, and likewise for obtainable.
type Page string

// Blank is a page with nothing but the markers.
const Blank Page = "# Safety matrix\n\n<!-- statuses:begin -->\n<!-- statuses:end -->\n\n<!-- obtainable:begin -->\n<!-- obtainable:end -->\n"

// split returns the page up to and with a block's first marker, the block, and the rest.
func (p Page) split(block string) (before, inside, after string, err error) {
	begin, end := "<!-- "+block+":begin -->", "<!-- "+block+":end -->"
	before, rest, _ := strings.Cut(string(p), begin)
	inside, after, found := strings.Cut(rest, end)
	if !found {
		return "", "", "", fmt.Errorf("the page needs a line %s and, after it, a line %s", begin, end)
	}
	return before + begin, inside, end + after, nil
}

// Validate reports a missing marker.
func (p Page) Validate() error {
	_, err := p.With(reports.Matrix{})
	return err
}

// With returns the page with m's tables in it.
func (p Page) With(m reports.Matrix) (Page, error) {
	for _, block := range [][2]string{{statuses, m.StatusTable()}, {obtainable, m.ObtainableTable()}} {
		before, _, after, err := p.split(block[0])
		if err != nil {
			return "", err
		}
		p = Page(before + "\n\n" + block[1] + "\n" + after)
	}
	return p, nil
}

// Stale returns the lines of the statuses that differ from m's, with - for the page's and + for m's.
// The shares of time are left out, since nearly any change to the code moves them a little.
// Unless m was searched, the page is read as it would be without its searches.
func (p Page) Stale(m reports.Matrix, searched bool) ([]string, error) {
	_, inside, _, err := p.split(statuses)
	if err != nil {
		return nil, err
	}
	old, fresh := lines(inside), lines(m.StatusTable())
	if !searched {
		old = withoutSearches(old, fresh)
	}
	return slices.Concat(missing("- ", old, fresh), missing("+ ", fresh, old)), nil
}

// withoutSearches gives each cell that a search decided the status that it has in fresh, if that would have led to a search.
func withoutSearches(old, fresh []string) []string {
	old = slices.DeleteFunc(old, func(line string) bool { return line[0] != '|' && strings.Contains(line, "complete search") })
	for row := range min(len(old), len(fresh)) {
		cells, now := strings.Split(old[row], " | "), strings.Split(fresh[row], " | ")
		for i := 1; i < min(len(cells), len(now)); i++ {
			if strings.Contains(cells[i], "+") && (now[i] == "held" || now[i] == "limit") {
				cells[i] = now[i]
			}
		}
		old[row] = strings.Join(cells, " | ")
	}
	return old
}

func lines(text string) (nonBlank []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			nonBlank = append(nonBlank, line)
		}
	}
	return nonBlank
}

func missing(sign string, these, from []string) (marked []string) {
	for _, line := range these {
		if !slices.Contains(from, line) {
			marked = append(marked, sign+line)
		}
	}
	return marked
}
