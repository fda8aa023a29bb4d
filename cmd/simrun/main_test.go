package main

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/reports"
)

// lossy loses data in many of its seeds, and each is quick.
const lossy = "simrun -topology single -faults evict -workload counter -clients 2 -rounds 2 -hold 1s -think 10ms"

func TestVerdictsAndExitStatuses(t *testing.T) {
	u := newUser(t)
	for _, c := range []struct {
		line            string
		status          int
		exclusion, data model.Status
	}{
		{"simrun -faults none -seeds 5 -require data,exclusion", 0, model.Held, model.Held},
		{"simrun -faults NONE -seeds 20 -lock None", 1, model.Broken, model.Broken},
		{lossy + " -seeds 20", 0, model.Limit, model.Limit},
		{lossy + " -seeds 20 -require data", 1, model.Limit, model.Limit},
		{"simrun -faults none -seeds 5 -clients 1 -threads 1", 0, model.Unknown, model.Unknown},
		{"simrun -faults none -seeds 5 -clients 1 -threads 1 -require exclusion", 3, model.Unknown, model.Unknown},
	} {
		got := u.summary(c.status, c.line).Properties
		if got[model.Exclusion].Status != c.exclusion || got[model.Data].Status != c.data {
			t.Errorf("%s: got %+v", c.line, got)
		}
	}
	if files := u.files("."); len(files) > 0 {
		t.Errorf("-json without -out wrote %d files", len(files))
	}
}

func TestBadUsageSaysWhatIsAllowed(t *testing.T) {
	u := newUser(t)
	u.write("file", "")
	for args, want := range map[string]string{
		"-lock nope":                           "lockimpl-fair",
		"-workload nope":                       "counter",
		"-topology nope":                       "sentinel, single",
		"-faults pause,nope":                   "partition",
		"-faults failover -topology single":    "pause",
		"-fence claim -lock none":              "token",
		"-fence claim -store redis":            "needs store db",
		"-acks 3":                              "2",
		"-require fairness":                    "skipped",
		"-require nope":                        "exclusion",
		"-seeds 0":                             "1 or more",
		"-clients 0":                           "1 or more",
		"-clients 1000000":                     "clients",
		"-lease 30":                            "unit",
		"-recheck NaN":                         "fraction",
		"-shard 2/2":                           "from 0",
		"-start 18446744073709551615 -seeds 2": "past the last seed",
		"-history h":                           "needs -seed",
		"-replay file -acks 1":                 "cannot go with",
		"-replay file":                         "file: the file is empty",
		"-out file":                            "cannot write",
		"-faults pause, drop":                  "pause",
		"nope":                                 "matrix",
		"check nope":                           "nope",
		"merge file":                           "file: the file is empty",
		"margin -faults crash":                 "pause, partition",
		"matrix -page file":                    "statuses:begin",
	} {
		got := u.run(2, "simrun "+args)
		if u.expect(got.stderr, want); got.stdout != "" {
			t.Errorf("%s printed %s", args, got.stdout)
		}
	}
}

func TestHelp(t *testing.T) {
	u := newUser(t)
	u.expect(u.run(0, "simrun -h").stdout, "simrun -faults failover", "-min-replicas N", "Exit status")
	u.expect(u.run(0, "simrun help merge").stdout, "-shard 0/2")
	u.expect(u.run(0, "simrun list").stdout, "lockimpl-fair", "payment", "ensemble", "reshard", "fairness")
	u.expect(u.run(0, "simrun -version").stdout, "locksim", "go-redis")
}

func TestReportDependsOnNeitherWorkersNorShards(t *testing.T) {
	u := newUser(t)
	const sweep = lossy + " -seeds 30 -start 5 -recheck 0.1"
	text := u.run(0, sweep+" -workers 1 -out merged").stdout
	u.must(os.Rename(filepath.Join(u.dir, "merged"), filepath.Join(u.dir, "one"))) // a report's commands name its folder
	var shards string
	for i := range 3 {
		shards += u.run(0, fmt.Sprintf("%s -workers 3 -json -shard %d/3", sweep, i)).stdout
		if i == 1 {
			u.expect(u.pipe(3, shards, "simrun merge -json").stderr, "missing shard 2/3")
		}
	}
	u.pipe(0, shards, "simrun merge -workers 3 -out merged")
	u.expect(u.pipe(2, shards, "simrun merge - one/summary.json").stderr, "counted twice")

	one, merged := u.files("one"), u.files("merged")
	for name := range one {
		if one[name] != merged[name] {
			t.Errorf("%s differs:\n%.2000s\n%.2000s", name, one[name], merged[name])
		}
	}
	for _, output := range []string{text, firstLine(shards), one["report.md"], one["summary.json"], one["junit.xml"], regexp.MustCompile("<title>.*").FindString(one["index.html"])} {
		u.expect(firstLine(output), "can lose data")
	}

	u.expect(text, "Remedy for data: -fence claim", "Remedy for exclusion: maxmemory-policy noeviction")
	verified := regexp.MustCompile(`simrun (.*-fence claim.* -start 35 -seeds \d+)`).FindStringSubmatch(text)
	if verified == nil {
		t.Fatalf("no command runs the remedy on fresh seeds:\n%s", text)
	}
	u.summary(0, "simrun -require data "+verified[1])
	if without := u.summary(0, "simrun "+verified[1]+" -fence none").Properties[model.Data]; without.Violations < 20 {
		t.Errorf("the remedy was verified on seeds with only %d violations", without.Violations)
	}
}

func TestShardsOfDifferentSweeps(t *testing.T) {
	u := newUser(t)
	for limit, status := range map[string]int{"": 3, " -duration 1h": 0} {
		var shards string
		for i, seeds := range []int{12, 3, 12} {
			shards += u.run(0, fmt.Sprintf("simrun -faults none -json -seeds %d -shard %d/3%s", seeds, i, limit)).stdout
		}
		u.expect(u.pipe(status, shards, "simrun merge").stdout, "seeds 4 to 10 in steps of 3")
		u.expect(u.read("simrun-report/report.md"), "No one command repeats")
	}
}

func TestWrongKindOfFile(t *testing.T) {
	u := newUser(t)
	u.run(1, "simrun -lock none -faults none -seed 1 -history run.jsonl -out r")
	u.write("test.json", strings.Replace(u.read("r/cases/exclusion.json"), `"orders"`, `""`, 1))
	u.write("fenced.json", strings.Replace(u.read("r/summary.json"), `"fence": "none"`, `"fence": "claim"`, 1))
	for args, want := range map[string]string{
		"check r/summary.json":         "looks like a summary, not a history",
		"check r/cases/exclusion.json": "looks like a case, not a history",
		"-replay r/summary.json":       "looks like a summary, not a case",
		"-replay test.json":            `saved by "go test"`,
		"merge run.jsonl":              "looks like a history, not a summary",
		"merge -json fenced.json":      "needs a lock with tokens",
	} {
		u.expect(u.run(2, "simrun "+args).stderr, want)
	}
}

func TestNoRemedyIsStatedThatFails(t *testing.T) {
	u := newUser(t)
	text := u.run(0, lossy+" -workload payment -seeds 30").stdout
	if u.expect(text, "Remedy for data: -idempotent"); strings.Contains(text, "-fence claim") {
		t.Errorf("no token protects the gateway:\n%s", text)
	}
}

func TestSeedCaseAndHistoryShowTheSameViolation(t *testing.T) {
	u := newUser(t)
	found := u.summary(0, lossy+" -seeds 30 -recheck 0")
	data := found.Properties[model.Data]
	seed := fmt.Sprintf("%s -seeds 30 -seed %d", lossy, *data.FirstSeed)
	alone := u.summary(1, seed+" -require data")
	if alone.Digest != data.FirstDigest || alone.Runs != 1 || found.Rechecked == 0 {
		t.Errorf("the sweep had digest %v and rechecked %d; alone: %+v", data.FirstDigest, found.Rechecked, alone)
	}
	u.expect(u.run(0, seed+" -v -history run.jsonl").stdout, alone.Digest.String(), "What happened", "evict")

	before := u.files("simrun-report/cases")
	u.expect(u.run(0, "simrun -replay simrun-report/cases/data.json").stdout, "the same as when", "still there")
	u.run(0, "simrun -faults none -seed 1")
	if !maps.Equal(before, u.files("simrun-report/cases")) {
		t.Error("a single run replaced the report that it came from")
	}
	u.write("calm.json", regexp.MustCompile(`(?s)"faults": \[.*\]`).ReplaceAllString(before["data.json"], `"faults": []`))
	u.expect(u.run(0, "simrun -replay calm.json").stdout, "has changed", "is gone")
	u.write("bad.json", strings.Replace(before["data.json"], `"acks": 0`, `"acks": 9`, 1))
	u.expect(u.run(2, "simrun -replay bad.json").stderr, "bad.json: scenario:", "acks")

	checked := u.parse(u.pipe(1, u.read("run.jsonl"), "simrun check -json -require data").stdout)
	for p, want := range alone.Properties {
		if got := checked.Properties[p]; got.Status != want.Status {
			t.Errorf("%s is %s in the history, and %s in its run", p, got.Status, want.Status)
		}
	}
	u.expect(u.run(0, "simrun check run.jsonl").stdout, "can lose data")
	u.expect(u.pipe(2, firstLine(u.read("run.jsonl"))+"\n{oops\n", "simrun check -").stderr, "stdin: line 2")
}

func TestDuration(t *testing.T) {
	got := newUser(t).summary(0, "simrun -faults none -duration 300ms -workers 2")
	if want := (reports.Span{First: 1, Last: uint64(got.Runs), Step: 1}); got.Partial || len(got.Seeds) != 1 || got.Seeds[0] != want {
		t.Errorf("got %+v", got)
	}
}

func TestBadSeedsAreNamedAndTheRestKept(t *testing.T) {
	u := newUser(t)
	const flags = " -faults none -topology single -clients 2 -rounds 3 -hold 1s -think 1s -recheck 1 -seeds 30"
	u.summary(0, "oddlocks -lock chatty"+flags)
	causes := map[string]string{"panics": "no luck", "crashes": "no luck", "exits": "crashed", "differs": "event"}
	if os.Getenv("LOCKSIM_DEEP") != "" {
		causes["spins"] = "oddlocks/main.go"
	}
	for lock, cause := range causes {
		got := u.summary(3, "oddlocks -lock "+lock+flags)
		if got.Untrusted == 0 || got.Runs < 15 || got.Runs+got.Untrusted < 30 || got.Partial {
			t.Fatalf("%s: got %+v", lock, got)
		}
		u.expect(got.Troubles[0].Error, cause)
		u.expect(u.run(3, fmt.Sprintf("oddlocks -lock %s%s -seed %d", lock, flags, got.Troubles[0].Seed)).stdout, "cannot be trusted", cause)
	}
	if got := u.summary(1, "oddlocks -lock broken-and-panics"+flags); got.Untrusted == 0 {
		t.Errorf("got %+v", got)
	}
}

func TestHostileNameStaysText(t *testing.T) {
	u := newUser(t)
	text := u.run(1, "oddlocks -faults none -topology single -clients 2 -rounds 2 -seeds 10").stdout
	files := u.files("simrun-report")
	for name, content := range files {
		if strings.ContainsAny(content, "\x1b") || strings.Contains(content, "<b>x") || name == "report.md" && strings.Contains(content, "x|y") {
			t.Errorf("%s has the name raw", name)
		}
	}
	for _, shown := range []string{text, u.run(0, "oddlocks list").stdout} {
		if u.expect(shown, `</script><b>x|y\n\x1b[31m`); strings.Contains(shown, "\x1b") {
			t.Errorf("an escape code reached the terminal: %q", shown)
		}
	}
	var suites struct {
		Cases []struct {
			Failure *struct{} `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	if u.must(xml.Unmarshal([]byte(files["junit.xml"]), &suites)); len(suites.Cases) != len(model.Properties()) || suites.Cases[0].Failure == nil {
		t.Errorf("junit.xml: %s", files["junit.xml"])
	}
	u.expect(u.run(1, "oddlocks -replay simrun-report/cases/exclusion.json").stdout, "still there")
}

func TestMargin(t *testing.T) {
	u := newUser(t)
	const margin = "simrun margin -topology single -workload counter -clients 2 -rounds 3 -faults pause -lease 3s -hold 6s -seeds 30"
	u.expect(u.run(0, margin).stdout, "not a proof", "With a 3 s lease, a pause of 2", "No pause of up to 12 s was found to violate: exclusion")
	var found struct {
		Margins []struct {
			Property, File string
			Seconds        float64
		}
	}
	u.must(json.Unmarshal([]byte(u.read("simrun-report/margin.json")), &found))
	for _, m := range found.Margins {
		if u.summary(1, "simrun -require "+m.Property+" -replay simrun-report/"+m.File); m.Seconds < 1.9 {
			t.Errorf("a renewed lease has two thirds left, yet %+v", m)
		}
	}
	u.expect(u.run(1, "simrun margin -lock none -faults delay -seeds 3").stdout, "no delay at all")
}

func TestMarginSaysWhatWasTried(t *testing.T) {
	u := newUser(t)
	text := u.run(3, "simrun margin -clients 1 -seeds 2 -faults pause -require data").stdout
	if u.expect(text, "lockimpl on sentinel", "-clients 1", "Unknown, since in 2 seeds", "data is required"); strings.Contains(text, "No pause") {
		t.Errorf("nothing was exercised, yet:\n%s", text)
	}
	u.expect(u.read("simrun-report/margin.json"), `"seeds":2,"not_violated":[],"unknown":["exclusion"`)

	text = u.run(0, "simrun margin -topology single -clients 2 -rounds 2 -lease 10s -hold 20s -seeds 6 -faults pause -require exclusion").stdout
	if u.expect(text, "No pause of up to 40 s", "(in 6 seeds)", "is enough"); regexp.MustCompile(`\.\d{3,} s`).MatchString(text) {
		t.Errorf("a length is not rounded:\n%s", text)
	}
}

func TestMatrixPage(t *testing.T) {
	u := newUser(t)
	const matrix = "simrun matrix -lock none -seeds 3 -page safety.md"
	u.write("safety.md", "above\n<!-- statuses:begin -->\n<!-- statuses:end -->\n<!-- obtainable:begin -->\n<!-- obtainable:end -->\nbelow\n")
	u.run(0, matrix+" -out report")
	page := u.read("safety.md")
	u.expect(page, "above\n", "| none on sentinel | **broken", "%", "below\n")
	if strings.Contains(page, "none on quorum") {
		t.Errorf("the lock none has two rows:\n%s", page)
	}
	u.run(1, "simrun -json -replay report/cases/01-none-all.json")

	u.write("safety.md", strings.ReplaceAll(strings.ReplaceAll(page, "%", "1%"), "\n", "\r\n"))
	u.run(0, matrix+" -check")
	u.write("safety.md", strings.Replace(page, "broken", "held", 1))
	u.expect(u.run(1, matrix+" -check").stderr, "stale", "- | none on sentinel | **held")
}
