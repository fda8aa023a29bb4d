package cli

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/locksim/locksim/cmd/simrun/internal/sweep"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

func TestInterruptAfterTheSweepLeavesItsVerdicts(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	sum := reports.SummaryOf(&sim.Settings{}, sim.Result{Verdicts: model.Verdicts{{Property: model.Data, Status: model.Limit}}})
	for _, sum.Interrupted = range []bool{false, true} {
		sum.Settle()
		report := followUp(ctx, sweep.Lab{}, sim.Scenario{}, sum, nil, nil, &output{dir: "report"})
		notes := strings.Join(report.Notes, "\n")
		if finished := !sum.Interrupted; report.Trusted() != finished || strings.Contains(notes, "sweep finished") != finished || !strings.Contains(notes, "cut short") {
			t.Errorf("finished %v: trusted %v, %s", finished, report.Trusted(), notes)
		}
	}
}

func TestProgressOfOneRun(t *testing.T) {
	if line := newProgress(0).line(1, 2, "runs", "", time.Second); !strings.Contains(line, " 1 run,") {
		t.Error(line)
	}
}
