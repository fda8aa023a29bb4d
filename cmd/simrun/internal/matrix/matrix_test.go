package matrix

import (
	"testing"

	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/reports"
)

func TestACellOpensLostDataFirst(t *testing.T) {
	findings := []reports.Finding{
		{Property: model.Outcome, Status: model.Broken}, {Property: model.Exclusion, Status: model.Limit}, {Property: model.Data, Status: model.Limit},
	}
	if got := shown(findings).Property; got != model.Data {
		t.Errorf("with lost data, the cell opens %s", got)
	}
	if got := shown(findings[:2]).Property; got != model.Outcome {
		t.Errorf("without, it opens %s", got)
	}
}

func TestEveryCellThatLooksSafeIsSearched(t *testing.T) {
	for _, c := range []struct {
		property model.Property
		status   model.Status
		searched bool
	}{{model.Overlap, model.Limit, true}, {model.Data, model.Limit, false}, {model.Outcome, model.Broken, false}} {
		sum := reports.Summary{Runs: 1, Properties: map[model.Property]reports.Tally{c.property: {Status: c.status, Violations: 1}}}
		if looksSafe(sum) != c.searched {
			t.Errorf("%+v", c)
		}
	}
}
