package reports

import (
	"bytes"
	"fmt"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/story/storytest"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

// pageReport is a sweep of 100,000 seeds in which h shows v for each of the properties. Every text in it is name.
func pageReport(name string, h model.History, v model.Violation, violated ...model.Property) Report {
	settings := sim.Settings{Lock: name, Workload: name, Topology: sim.Sentinel, Faults: []faults.Kind{faults.Failover}, Lease: 30 * time.Second}
	r := Report{Command: name, Notes: []string{name}, Summary: Summary{
		Verdict: name, Scenario: &settings, Runs: 100_000, Seeds: []Span{{1, 100_000, 1}}, Build: Build{Version: name},
		FaultsFired: map[faults.Kind]int{faults.Failover: 9}, Paths: map[string]int{name: 1, "a": 1, "b": 1}, Tallies: map[string]int{name: 2},
		Waits: []int{5, 0, 2}, Properties: map[model.Property]Tally{}, Troubles: []Trouble{{1, name}},
	}}
	for _, p := range model.Properties() {
		r.Summary.Properties[p] = Tally{Status: model.Held, Exercised: 1}
	}
	for _, p := range violated {
		r.Summary.Properties[p] = Tally{Status: model.Limit, Violations: 31, Causes: map[string]int{name: 31}}
		r.Findings = append(r.Findings, Finding{
			Property: p, Status: model.Limit, Case: &sim.Case{Scenario: settings}, File: fmt.Sprintf("cases/%s.json", p), Replay: name, Command: name,
			Run: sim.Result{History: h, Verdicts: model.Verdicts{{Property: p, Status: model.Limit, Violations: []model.Violation{v}}}},
		})
	}
	r.Remedies = []Remedy{{Property: model.Data, Advice: name, Flags: name, Command: name}}
	return r
}

func pageMatrix(name string) Matrix {
	h, v := storytest.Failover(name)
	bad, good := pageReport(name, h, v, model.Exclusion), pageReport(name, h, v)
	cells := []MatrixCell{{Summary: &good.Summary}, {Summary: &bad.Summary, Finding: &bad.Findings[0]}, {}}
	return Matrix{Workload: name, Command: name, Seeds: 100, Columns: []string{"none", name, "reshard"}, Rows: []MatrixRow{{name, name, name, cells}}}
}

func pagesOf(t *testing.T, pages func() (map[string][]byte, error)) map[string][]byte {
	t.Helper()
	files, err := pages()
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestPagesKeepUsersTextAsText(t *testing.T) {
	h, v := storytest.Failover(storytest.Hostile)
	for i := range h.Events {
		h.Events[i].Client += storytest.Hostile
		h.Events[i].Node += storytest.Hostile
	}
	report := pageReport(storytest.Hostile, h, v, model.Data)
	report.Run = &report.Findings[0].Run
	for _, files := range []map[string][]byte{pagesOf(t, report.pages), pagesOf(t, pageMatrix(storytest.Hostile).pages)} {
		for name, page := range files {
			if bytes.Contains(page, []byte("<b>x")) || bytes.ContainsAny(page, "\x1b\u202e\u009b") {
				t.Errorf("%s has the name as markup, or its control characters", name)
			}
		}
		if want := `&lt;/script&gt;&lt;b&gt;x|y\n\x1b[31m`; !bytes.Contains(files["index.html"], []byte(want)) {
			t.Errorf("index.html lacks %s", want)
		}
	}
}

func TestPageOfASweepIsSmallAndRepeats(t *testing.T) {
	h := storytest.Long(20_000)
	for i := range h.Events {
		h.Events[i].Text = strings.Repeat(fmt.Sprint("<", i), 10)
	}
	v := model.Violation{At: 100 * time.Second, Name: "counter", Holds: []int64{1, 1001}, Text: "the first hold came back"}
	report := pageReport("name", h, v, model.Properties()...)
	page := pagesOf(t, report.pages)["index.html"]
	if len(page) >= 2_000_000 {
		t.Errorf("the page has %d bytes", len(page))
	}
	if !bytes.Contains(page, []byte("too long to draw in full")) {
		t.Error("the page does not say that it leaves something out")
	}
	if !bytes.Equal(page, pagesOf(t, report.pages)["index.html"]) {
		t.Error("the same report gave another page")
	}
}

func TestPageLinksLeadSomewhere(t *testing.T) {
	h, v := storytest.Failover("order:1")
	link := regexp.MustCompile(`<a [^>]*href="([^"#]*)#?([^"]*)"`)
	for _, files := range []map[string][]byte{pagesOf(t, pageReport("name", h, v, model.Exclusion).pages), pagesOf(t, pageMatrix("name").pages)} {
		files["cases/exclusion.json"] = []byte("{}")
		found := 0
		for name, page := range files {
			for _, m := range link.FindAllStringSubmatch(string(page), -1) {
				target := name
				if m[1] != "" {
					target = path.Join(path.Dir(name), m[1])
				}
				if files[target] == nil || (m[2] != "" && !bytes.Contains(files[target], []byte(`id="`+m[2]+`"`))) {
					t.Errorf("%s: %s leads nowhere", name, m[0])
				}
				found++
			}
		}
		if found < 3 {
			t.Errorf("found only %d links", found)
		}
	}
}

func TestPageInDoubtDoesNotLookLikeAPass(t *testing.T) {
	report := pageReport("name", model.History{}, model.Violation{})
	if page := pagesOf(t, report.pages)["index.html"]; !bytes.Contains(page, []byte("verdict unknown")) {
		t.Error("a sweep with a hung run has the colour of a pass")
	}
	pagesOf(t, Report{}.pages)
}

func TestPageOfACheckedHistoryClaimsNothingOfASimulation(t *testing.T) {
	h, v := storytest.Failover("order:1")
	report := pageReport("name", h, v)
	report.Summary.Paths, report.Summary.Troubles, report.Remedies = nil, nil, nil
	simulated := string(pagesOf(t, report.pages)["index.html"])
	report.Summary.Scenario = nil
	checked := string(pagesOf(t, report.pages)["index.html"])
	for _, words := range []string{"Rare paths", "· digest", "These runs"} {
		if !strings.Contains(simulated, words) || strings.Contains(checked, words) {
			t.Errorf("want %q on a sweep's page alone", words)
		}
	}
}

func TestPorcupineIsOfferedOnlyWhereItShowsTheConflict(t *testing.T) {
	h, v := storytest.Failover("order:1")
	report := pageReport("name", h, v, model.Properties()...)
	offered := func() int {
		files := pagesOf(t, report.pages)
		if links := bytes.Count(files["index.html"], []byte(`href="porcupine/`)); links != len(files)-1 {
			t.Errorf("%d links to %d pages", links, len(files)-1)
		}
		return len(files) - 1
	}
	if offered() != 1 || pagesOf(t, report.pages)["porcupine/exclusion.html"] == nil {
		t.Error("want a page for exclusion alone")
	}
	exclusion := &report.Findings[0].Run.Verdicts[0]
	exclusion.Violations = append(exclusion.Violations, model.Violation{At: v.At - 1, Name: "other"})
	if offered() != 1 {
		t.Error("a conflict on another lock is not in the way")
	}
	exclusion.Violations[1].Name = v.Name
	if offered() != 0 {
		t.Error("porcupine would stop at the earlier conflict")
	}
}
