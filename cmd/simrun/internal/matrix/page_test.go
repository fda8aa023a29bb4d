package matrix

import (
	"strings"
	"testing"

	"github.com/locksim/locksim/internal/explored"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/reports"
)

func TestACheckWithoutSearchesPassesOverTheirFindingsAlone(t *testing.T) {
	summary := func(status model.Status, violations int) *reports.Summary {
		e := explored.New(1)
		explored.AddFinding(e, explored.Finding{Property: model.Data, Status: status})
		return &reports.Summary{Runs: 1, Explored: e, Properties: map[model.Property]reports.Tally{model.Data: {Status: status, Violations: violations}}}
	}
	matrix := func(cells ...reports.MatrixCell) reports.Matrix {
		return reports.Matrix{Columns: []string{"drop", "pause"}, Rows: []reports.MatrixRow{{Lock: "lock", Cells: cells}}}
	}
	held, limit := reports.MatrixCell{Summary: summary(model.Held, 0)}, reports.MatrixCell{Summary: summary(model.Limit, 1)}
	noLoss := reports.MatrixCell{Summary: &reports.Summary{Runs: 1, Properties: map[model.Property]reports.Tally{model.Overlap: {Status: model.Limit, Violations: 1}}}}
	for _, status := range []model.Status{model.Limit, model.Broken} {
		found := reports.MatrixCell{Summary: held.Summary, Search: summary(status, 1)}
		page, err := Blank.With(matrix(found, limit))
		if err != nil {
			t.Fatal(err)
		}
		page = Page(strings.ReplaceAll(string(page), "\n", "\r\n"))
		for _, c := range []struct {
			now             reports.Matrix
			searched, stale bool
		}{
			{matrix(found, limit), true, false},
			{matrix(held, limit), true, true},
			{matrix(held, limit), false, false},
			{matrix(noLoss, limit), false, false},
			{matrix(held, noLoss), false, true},
			{matrix(limit, limit), false, true},
			{matrix(held, held), false, true},
		} {
			if stale, err := page.Stale(c.now, c.searched); err != nil || len(stale) > 0 != c.stale {
				t.Errorf("searched: %v; stale: %q, %v; with\n%s", c.searched, stale, err, c.now.StatusTable())
			}
		}
	}
}
