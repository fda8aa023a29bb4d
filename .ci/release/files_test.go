package release

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

type object = map[string]any

// eachStored tests the files that ./record had each release write.
func eachStored(t *testing.T, pattern string, test func(t *testing.T, path string)) {
	eachRelease(t, func(t *testing.T, release version) {
		paths, err := filepath.Glob(filepath.Join(absolute(t, "testdata"), release.name, pattern))
		if err != nil || len(paths) == 0 {
			t.Fatalf("no %s are stored for %s: run .ci/release/record (%v)", pattern, release.name, err)
		}
		for _, path := range paths {
			t.Run(filepath.Base(path), func(t *testing.T) { test(t, path) })
		}
	})
}

// A case may run differently now, but it must run, with all that it says.
func TestStoredCases(t *testing.T) {
	eachStored(t, "cases/*.json", func(t *testing.T, path string) {
		stored := read(t, path)
		opened, err := sim.ReadCase(bytes.NewReader(stored))
		must(t, err)
		rewritten, err := json.Marshal(opened)
		must(t, err)
		want := decode(t, stored)
		delete(want, "format")
		wantKept(t, "case", want, decode(t, rewritten))
		wantKept(t, "replay", object{"scenario": want["scenario"], "runs": json.Number("1")}, summary(t, "-replay", path))
	})
}

// The rules may get finer, but a history must be read whole, and its violations still found.
func TestStoredHistories(t *testing.T) {
	eachStored(t, "histories/*.jsonl", func(t *testing.T, path string) {
		stored := read(t, path)
		opened, err := model.ReadHistory(bytes.NewReader(stored))
		must(t, err)
		var rewritten bytes.Buffer
		must(t, opened.WriteJSONL(&rewritten))
		lines := func(data []byte) (events []any) {
			for line := range bytes.Lines(data) {
				event := decode(t, line)
				delete(event, "format")
				events = append(events, event)
			}
			return events
		}
		wantKept(t, "lines", lines(stored), lines(rewritten.Bytes()))

		then, violated := decode(t, read(t, strings.TrimSuffix(path, "l"))), object{}
		for name, tally := range then["properties"].(object) {
			if count := tally.(object)["violations"]; count != json.Number("0") {
				violated[name] = object{"violations": count}
			}
		}
		wantKept(t, "check", object{"acquisitions": then["acquisitions"], "faults_fired": then["faults_fired"], "properties": violated}, summary(t, "check", path))
	})
}

// Shards merge into what the release made of them, and prove nothing about a property that came later.
func TestStoredSummaries(t *testing.T) {
	eachStored(t, "sweeps/*", func(t *testing.T, dir string) {
		in := func(name string) string { return filepath.Join(dir, name) }
		want := decode(t, read(t, in("merged.json")))
		delete(want, "format")
		delete(want, "verdict") // for people
		for _, args := range [][]string{{"merge", in("0.json"), in("1.json")}, {"merge", in("merged.json")}} {
			got := summary(t, args...)
			wantKept(t, "merge", want, got)
			for name, tally := range got["properties"].(object) {
				if _, judged := want["properties"].(object)[name]; !judged && tally.(object)["status"] == "held" {
					t.Errorf("%s is held, though the release did not judge it", name)
				}
			}
		}
	})
	// Only for a sweep without violations, which needs no search for remedies.
	eachStored(t, "sweeps/calm", func(t *testing.T, dir string) {
		out := t.TempDir()
		run(t, out, today.simrun(t), "merge", "-require", "data", "-out", "report", filepath.Join(dir, "merged.json"))
		if page := read(t, filepath.Join(out, "report", "index.html")); !bytes.Contains(page, []byte("lockimpl-fair")) {
			t.Error("the report does not name the sweep's lock")
		}
	})
}

// summary runs today's simrun, which must give a verdict that it trusts.
func summary(t *testing.T, args ...string) object {
	t.Helper()
	got := try(t, t.TempDir(), today.simrun(t), append(args, "-json")...)
	if got.status != 0 && got.status != 1 {
		t.Fatalf("simrun %s: exit status %d\n%s%s", strings.Join(args, " "), got.status, got.stdout, got.stderr)
	}
	return decode(t, []byte(got.stdout))
}

func decode(t *testing.T, data []byte) (value object) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	must(t, decoder.Decode(&value))
	return value
}

// wantKept compares JSON values. Objects may have gained fields.
func wantKept(t *testing.T, place string, then, now any) {
	t.Helper()
	switch then := then.(type) {
	case object:
		fields, _ := now.(object)
		for name, value := range then {
			wantKept(t, place+"."+name, value, fields[name])
		}
	case []any:
		items, _ := now.([]any)
		if len(items) != len(then) {
			t.Errorf("%s had %d items, and now has %d", place, len(then), len(items))
			return
		}
		for i := range then {
			wantKept(t, fmt.Sprintf("%s[%d]", place, i), then[i], items[i])
		}
	default:
		if then != now {
			t.Errorf("%s was %v, and is now %v", place, then, now)
		}
	}
}
