package sim_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/seededruntime"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
	"github.com/locksim/locksim/sim/workloads"
)

// formatOneCase must open in every later build.
const formatOneCase = `{
  "format": 1, "property": "exclusion", "status": "limit", "cause": "failover",
  "scenario": {"lock": "lockimpl", "workload": "orders", "topology": "sentinel", "fault_kinds": ["failover"],
    "fence": "none", "store": "db", "idempotent": false, "acks": 0, "min_replicas": 0, "persist": "any",
    "clients": 2, "threads": 1, "rounds": 1, "lease": "30s", "hold": "5s"},
  "seed": 17,
  "faults": [
    {"kind": "pause", "at": "1s", "length": "2s"},
    {"kind": "failover", "moment": "granted", "nth": 1, "length": "10s"}
  ],
  "digest": "9f2c41d07ab35e68"
}`

func ExampleReadCase() {
	saved, err := sim.ReadCase(strings.NewReader(formatOneCase))
	if err != nil {
		panic(err)
	}
	fmt.Println(saved.Scenario.Lock, saved.Property, saved.Cause, len(saved.Trial().Faults))
	// Output: lockimpl exclusion failover 2
}

func TestCaseKeepsEverySetting(t *testing.T) {
	scenario := sim.Scenario{
		Lock: sim.Lock{Name: "a\n<b>"}, Workload: sim.Workload{Name: "w"}, Topology: sim.Cluster, Faults: []faults.Kind{faults.Pause},
		Fence: sim.FenceClaim, Store: sim.InRedis, Idempotent: true, Acks: 1, MinReplicas: 2, Persist: sim.PersistAlways,
		Lease: time.Second, Hold: 2*time.Second + 1, Think: 3 * time.Second, Clients: 4, Threads: 5, Rounds: 6,
		Replicas: 3, FailoverTimeout: 7 * time.Second, OneSlot: true, NoWait: true,
	}
	for field, value := range reflect.ValueOf(scenario).Fields() {
		if ofTest := strings.HasPrefix(field.Name, "Max") || field.Name == "Isolated"; field.IsExported() && value.IsZero() && !ofTest { // these shape no run
			t.Fatalf("Scenario.%s is new: add it to Settings, to simrun's flags and to this test", field.Name)
		}
	}
	run := sim.Result{Seed: 1<<64 - 1, Digest: 7, Faults: faults.Plan{}, Verdicts: model.Verdicts{
		{Property: model.Data, Status: model.Limit, Violations: []model.Violation{{Cause: "pause"}}},
	}}
	saved := scenario.Case(run, model.Data)
	file, err := json.Marshal(saved)
	if err != nil {
		t.Fatal(err)
	}
	read, err := sim.ReadCase(strings.NewReader(string(file)))
	if err != nil || !reflect.DeepEqual(read, saved) || read.Cause != "pause" {
		t.Fatalf("got %+v, %v\nwant %+v", read, err, saved)
	}
	if got := read.Scenario.Scenario(scenario.Lock, scenario.Workload); !reflect.DeepEqual(got, scenario) {
		t.Errorf("got %+v\nwant %+v", got, scenario)
	}
	if read.Trial().Faults == nil {
		t.Error("a case without faults would draw some from its seed")
	}
}

func TestCaseAsEditorsSaveIt(t *testing.T) {
	want, _ := sim.ReadCase(strings.NewReader(formatOneCase))
	for name, file := range map[string]string{
		"BOM and CRLF": "\uFEFF" + strings.ReplaceAll(formatOneCase, "\n", "\r\n") + "\r\n\r\n",
		"UTF-16":       "\xff\xfe" + strings.Join(strings.Split(formatOneCase, ""), "\x00") + "\x00",
		"letter case":  strings.NewReplacer("sentinel", "Sentinel", "failover", "FAILOVER", "9f2c", "9F2C").Replace(formatOneCase),
	} {
		if got, err := sim.ReadCase(strings.NewReader(file)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestBadCaseNamesThePlace(t *testing.T) {
	edit := func(from, to string) string { return strings.Replace(formatOneCase, from, to, 1) }
	for want, file := range map[string]string{
		"the file is empty":                        " \n",
		"line 4: the file is cut short":            formatOneCase[:220],
		"line 6: not JSON":                         edit(`17,`, `17,,`),
		"line 12: not JSON":                        formatOneCase + "{}",
		"format 3 is newer":                        edit(`"format": 1`, `"format": 3, "new": 1`),
		`"format" is missing`:                      "{}",
		`"seed" is missing`:                        edit(`"seed": 17,`, ""),
		`"seed" is given twice`:                    edit(`"seed": 17,`, `"seed": 17, "Seed": 18,`),
		"seed: found number -1":                    edit("17", "-1"),
		`unknown field "sed"`:                      edit(`"seed"`, `"sed"`),
		`scenario: unknown field "leese"`:          edit(`"lease"`, `"leese"`),
		`scenario: hold: "soon" is not a duration`: edit(`"5s"`, `"soon"`),
		"scenario: clients: found string":          edit(`"clients": 2`, `"clients": "two"`),
		`faults[1]: unknown field "nht"`:           edit(`"nth"`, `"nht"`),
		`faults[1]: length: "long" is not`:         edit(`"10s"`, `"long"`),
		`faults[0]: kind "nap" is not one of`:      edit(`"pause"`, `"nap"`),
		"faults[0]: length -2s":                    edit(`"2s"`, `"-2s"`),
		`property "safety" is not one of`:          edit("exclusion", "safety"),
		`digest "xyz"`:                             edit("9f2c41d07ab35e68", "xyz"),
		"over the limit of 1 MiB":                  formatOneCase + strings.Repeat(" ", 1<<20),
	} {
		if _, err := sim.ReadCase(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestACaseOfTheSeededRuntimeSaysSo(t *testing.T) {
	const text = `{"format": 2, "runtime": "Seeded", "scenario": {}, "seed": 1, "faults": [],
		"switches": [{"client": 1, "site": "shop/stock.go:38", "nth": 2, "for": "114µs"}]}`
	saved, err := sim.ReadCase(strings.NewReader(text))
	want := []sim.Switch{{Client: 1, Site: "shop/stock.go:38", Nth: 2, For: 114 * time.Microsecond}}
	if err != nil || !slices.Equal(saved.Trial().Switches, want) || !strings.Contains(seededruntime.CaseNote(saved.Seeded, saved.Digest), "simrun go test") {
		t.Errorf("%+v, note %q, error %v", saved, seededruntime.CaseNote(saved.Seeded, saved.Digest), err)
	}
	for _, c := range [][3]string{
		{"Seeded", "stock", `need "runtime"`}, {"Seeded", "other", "stock, seeded"}, {"114µs", "1s", "switches[0]: for"},
		{`"nth"`, `"turn"`, "switches[0]"}, {"shop/stock.go:38", "", `"site" is missing`},
	} {
		if _, err := sim.ReadCase(strings.NewReader(strings.Replace(text, c[0], c[1], 1))); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %s, the error is %v", c[1], err)
		}
	}
	s := sim.Scenario{Workload: workloads.Counter()}
	for _, f := range []faults.Fault{{Kind: faults.Skew}, {Kind: faults.Pause, Step: 3}} {
		if err := s.Admits(faults.Plan{f}); err == nil || !strings.Contains(err.Error(), "needs the seeded runtime") {
			t.Errorf("%+v: %v", f, err)
		}
	}
	s.Lock = locks.Rueidislock()
	if _, err := s.Resolve(); err == nil || !strings.Contains(err.Error(), "simrun go build") {
		t.Errorf("rueidislock: %v", err)
	}
}
