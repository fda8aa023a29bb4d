package reports

import (
	"strings"
	"testing"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/explored"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

// searched is a whole search of depth 2, in which only a pair of faults loses data.
func searched(step string) Summary {
	s := emptySummary()
	s.Scenario, s.Runs, s.Explored = &sim.Settings{Lock: "lock", Faults: []faults.Kind{faults.Drop}}, 10, explored.New(2)
	s.Properties[model.Data] = Tally{Status: model.Unknown, Exercised: 10, Violations: 1}
	s.Explored.Schedules = []explored.Schedule{{Seed: 1, Points: 200}, {Seed: 2, Points: 14}}
	explored.AddFinding(s.Explored, explored.Finding{
		Property: model.Data, Status: model.Limit, Faults: faults.Plan{{Kind: faults.Drop}, {Kind: faults.Drop}}, Steps: []string{"granted", step},
	})
	explored.AddCell(s.Explored, explored.Cell{Depth: 2, Step: step, Kind: faults.Drop, Plans: 1, Status: model.Limit, LosesData: true})
	s.Settle()
	return s
}

func TestASearchClaimsLessOnceAnythingIsInDoubt(t *testing.T) {
	const claim = `No single fault, at any of these 214 points, loses data. These two together do: drop at "granted", then drop at "read".`
	if s := searched("read"); !s.Explored.Complete || !strings.HasPrefix(s.Verdict, claim) {
		t.Errorf("complete: %v; %s", s.Explored.Complete, s.Verdict)
	}
	for name, spoil := range map[string]func(*Summary){
		"interrupted": func(s *Summary) { s.Interrupted = true },
		"hung":        func(s *Summary) { s.AddTrouble(1, "it hung") },
		"timed out":   func(s *Summary) { s.Properties[model.Exclusion] = Tally{Status: model.Unknown, TimedOut: 1} },
		"one shard":   func(s *Summary) { s.Shards = &Shards{Have: []int{0}, Of: 2} },
	} {
		s := searched("read")
		spoil(&s)
		if s.Settle(); s.Explored.Complete || strings.Contains(s.Verdict, "No single fault") || !strings.Contains(s.Verdict, "claims nothing") {
			t.Errorf("%s: complete: %v; %s", name, s.Explored.Complete, s.Verdict)
		}
	}
}

func TestTheNameOfAStepStaysText(t *testing.T) {
	r := Report{Summary: searched("<b>|\x1b[2J")}
	pages, err := r.pages()
	if err != nil {
		t.Fatal(err)
	}
	for format, text := range map[string]string{"html": string(pages["index.html"]), "markdown": string(r.markdown()), "text": r.Text(Terminal{})} {
		if !strings.Contains(text, "Where the last of two faults hurts") || strings.Contains(text, "\x1b") || format != "text" && strings.Contains(text, "<b>|") {
			t.Errorf("%s:\n%.3000s", format, text)
		}
	}
}

func TestASearchThatFindsSomethingDecidesItsCell(t *testing.T) {
	swept, search := emptySummary(), searched("read")
	swept.Runs, swept.Properties[model.Data] = 60, Tally{Status: model.Held, Exercised: 60}
	cell := MatrixCell{Summary: &swept, Search: &search}
	if got := cell.mark(); got != "limit*+" {
		t.Errorf("with a finding: %s", got)
	}
	search.Properties[model.Data], search.Explored = Tally{Status: model.Unknown, Exercised: 10}, explored.New(1)
	if search.Settle(); cell.mark() != "held" {
		t.Errorf("with none: %s", cell.mark())
	}
	search.Interrupted = true
	if search.Settle(); cell.mark() != "unknown?" {
		t.Errorf("cut short: %s", cell.mark())
	}
}

func TestASearchDecidesACellWithALimitOnlyIfItFindsWorse(t *testing.T) {
	swept, search := emptySummary(), searched("read")
	swept.Runs, swept.Properties[model.Overlap] = 60, Tally{Status: model.Limit, Exercised: 60, Violations: 1}
	cell := MatrixCell{Summary: &swept, Search: &search}
	if got := cell.mark(); got != "limit*+" {
		t.Errorf("with lost data: %s", got)
	}
	search.Explored.Findings[0].Property = model.Overlap
	if got := cell.mark(); got != "limit" {
		t.Errorf("with the same limit: %s", got)
	}
}

func TestOnlyACompleteSearchShowsAStepAsHarmless(t *testing.T) {
	s := searched("read")
	explored.AddCell(s.Explored, explored.Cell{Depth: 1, Step: "granted", Kind: faults.Drop, Plans: 1, Status: model.Held})
	for _, s.Interrupted = range []bool{true, false} {
		s.Settle()
		r := Report{Summary: s}
		pages, err := r.pages()
		if err != nil {
			t.Fatal(err)
		}
		if held := s.Explored.Cells[0].Status == model.Held; held == s.Interrupted || harm(s.Explored.Cells[0]).Mark() == "·" != held {
			t.Errorf("interrupted: %v; %+v", s.Interrupted, s.Explored.Cells[0])
		}
		for _, text := range []string{string(pages["index.html"]), string(r.markdown()), r.Text(Terminal{})} {
			if strings.Contains(text, partOfThePicture) != s.Interrupted {
				t.Errorf("interrupted: %v\n%.3000s", s.Interrupted, text)
			}
		}
	}
}
