package reports

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/locksim/locksim/model"
)

// cellOf is a sweep in which lost of the runs lost data, and exclusion has the given status in all.
func cellOf(runs, lost int, exclusion model.Status) MatrixCell {
	s := &Summary{Runs: runs, WantedSeconds: float64(runs), Properties: map[model.Property]Tally{
		model.Data: {Status: model.Held}, model.Exclusion: {Status: exclusion},
	}}
	if exclusion == model.Limit || exclusion == model.Broken {
		s.Properties[model.Exclusion] = Tally{Status: exclusion, Violations: runs}
	}
	if lost > 0 {
		s.Properties[model.Data] = Tally{Status: model.Limit, Violations: lost}
	}
	return MatrixCell{Summary: s}
}

func matrixOf(seeds int, cells ...MatrixCell) Matrix {
	return Matrix{Workload: "orders", Seeds: seeds, Columns: make([]string, len(cells)), Rows: []MatrixRow{{Lock: "a", Cells: cells}}}
}

var (
	cellLink = regexp.MustCompile(`(?s)<a class="cell .*?--heat: (\d+).*?>(.*?)</a>`)
	tag      = regexp.MustCompile(`<[^>]*>`)
)

// heatMap returns the page, and each cell's words and heat.
func heatMap(t *testing.T, m Matrix) (page string, words []string, heats []int) {
	t.Helper()
	page = string(pagesOf(t, m.pages)["index.html"])
	for _, cell := range cellLink.FindAllStringSubmatch(page, -1) {
		heat, _ := strconv.Atoi(cell[1])
		words, heats = append(words, tag.ReplaceAllString(cell[2], "")), append(heats, heat)
	}
	if len(words) != len(m.Columns) {
		t.Fatalf("found the cells %q", words)
	}
	return page, words, heats
}

func TestHeatMapPutsLostDataFirst(t *testing.T) {
	untested := cellOf(100_000, 0, model.Held)
	untested.Summary.Properties[model.Data] = Tally{Status: model.Unknown}
	page, words, heats := heatMap(t, matrixOf(100_000,
		cellOf(100_000, 0, model.Broken), cellOf(100_000, 1, model.Limit), cellOf(100_000, 900, model.Limit), cellOf(100_000, 900, model.Broken), untested))
	for i, want := range []string{
		"no loss ✕ broken exclusion",
		"loses data in 1 of 100,000 ▲ limit data",
		"loses data in 900 of 100,000 ▲ limit data",
		"loses data in 900 of 100,000 ✕ broken exclusion",
		"no verdict ? unknown",
	} {
		if words[i] != want {
			t.Errorf("cell %d says %q, not %q", i, words[i], want)
		}
	}
	if heats[0] != 0 || heats[1] <= heats[0] || heats[2] <= heats[1] || heats[3] != heats[2] {
		t.Errorf("the heats %v do not follow lost data alone", heats)
	}
	if !strings.Contains(page, "loses data in 3 columns") {
		t.Error("the row does not say that it loses data")
	}
}

func TestAnInterruptedMatrixSaysWhatRan(t *testing.T) {
	m := matrixOf(20, cellOf(20, 0, model.Held), cellOf(7, 0, model.Held), cellOf(0, 0, model.Unknown))
	m.Rows[0].Cells[1].Summary.Interrupted, m.Rows[0].Cells[2].Summary.Interrupted = true, true
	page, words, _ := heatMap(t, m)
	if got, want := strings.Join(words, "|"), "no loss ✓ held|no verdict ✓ held only 7 runs|not run ? unknown"; got != want {
		t.Errorf("the cells say %q, not %q", got, want)
	}
	for name, text := range map[string]string{"page": page, "terminal": m.Text(Terminal{})} {
		if !strings.Contains(text, "0 to 20 runs a cell") || !strings.Contains(text, "2 cells unfinished") {
			t.Errorf("the %s does not say what ran", name)
		}
		for _, untrue := range []string{"is 20 runs", "20 seeds a cell", "3 in 20", "can lose data"} {
			if strings.Contains(text, untrue) {
				t.Errorf("the %s says %q", name, untrue)
			}
		}
	}
	if tables := m.StatusTable() + m.ObtainableTable(); !strings.Contains(tables, "| held | held? | unknown? |") || !strings.Contains(tables, "% | not run |") {
		t.Errorf("the tables hide the unfinished cells:\n%s", tables)
	}
}
