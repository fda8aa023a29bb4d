package release

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// mend corrects one line of a release's lock, for a flaw that it has by itself and that later ones lack.
type mend struct {
	file, from, to string
	shownBy        []string // the flags of a sweep that the flaw breaks
}

var mends = map[string]mend{
	// A resent inner Unlock hears that the record is gone, and leaves the outer hold live.
	"862e1c1": {"hold.go", "case repeated:", "case repeated && req.script != recountScript:",
		[]string{"-lock", "mixed-fair", "-topology", "single", "-start", "1381", "-seeds", "60"}},
}

// A fleet in which every other process has the release's lock, in today's simulator, under every kind of fault.
// What it breaks is put down to the release's own flaw only if the same seeds break nothing once that is mended.
func TestRollingUpgradeInTheSimulator(t *testing.T) {
	seeds := "60"
	if os.Getenv("LOCKSIM_DEEP") != "" {
		seeds = "2000"
	}
	eachRelease(t, func(t *testing.T, release version) {
		m, flawed := mends[release.name]
		asReleased, mended := buildMixed(t, release, mend{}), ""
		if flawed {
			mended = buildMixed(t, release, m)
		}
		judge := func(flags ...string) (failed []string, summary string, excused bool) {
			if failed, summary = sweepMixed(t, asReleased, flags); !flawed || len(failed) == 0 {
				return failed, summary, false
			}
			t.Logf("%v, before %s is mended: %v", flags, m.file, failed)
			failed, summary = sweepMixed(t, mended, flags)
			return failed, summary, len(failed) == 0
		}

		for _, lock := range []string{"mixed", "mixed-fair"} {
			for _, topology := range []string{"single", "sentinel", "cluster"} {
				if failed, summary, _ := judge("-lock", lock, "-topology", topology, "-seeds", seeds); len(failed) > 0 {
					t.Errorf("%s on %s: %v\n%s", lock, topology, failed, summary)
				}
			}
		}
		if failed, summary, _ := judge("-lock", "mixed-apart", "-topology", "single", "-faults", "none", "-seeds", "5"); !slices.Contains(failed, "exclusion is broken") {
			t.Errorf("locks that share no key pass for a sound fleet: %v\n%s", failed, summary)
		}
		if flawed {
			if failed, _, excused := judge(m.shownBy...); !excused {
				t.Errorf("%v no longer shows the release's flaw and nothing else (%v): take a seed that does from the deep sweep", m.shownBy, failed)
			}
		}
	})
}

// sweepMixed returns the properties that are broken or unknown, and the summary.
func sweepMixed(t *testing.T, simrun string, flags []string) (failed []string, text string) {
	got := try(t, bin, simrun, slices.Concat([]string{"-json", "-workload", "counter", "-clients", "4", "-lease", "6s"}, flags)...)
	var summary struct {
		Untrusted  int
		Properties map[string]struct{ Status string }
	}
	if err := json.Unmarshal([]byte(got.stdout), &summary); err != nil || summary.Untrusted > 0 || len(summary.Properties) == 0 {
		t.Fatalf("%v: %v\n%s%s", flags, err, got.stdout, got.stderr)
	}
	for property, verdict := range summary.Properties {
		if verdict.Status == "broken" || verdict.Status == "unknown" {
			failed = append(failed, property+" is "+verdict.Status)
		}
	}
	slices.Sort(failed)
	return failed, got.stdout
}

// buildMixed builds testdata/mixed, with the release's lock laid into today's module under another path.
func buildMixed(t *testing.T, release version, m mend) string {
	from, to := filepath.Join(release.source(t), "lockimpl"), filepath.Join(absolute(t, root), "internal", "released")
	replace := map[string]string{}
	for _, pattern := range []string{"*.go", "lua/*.lua"} {
		files, err := filepath.Glob(filepath.Join(from, pattern))
		must(t, err)
		for _, file := range files {
			if !strings.HasSuffix(file, "_test.go") {
				replace[to+strings.TrimPrefix(file, from)] = file
			}
		}
	}
	if m.file != "" {
		source, changed := string(read(t, filepath.Join(from, m.file))), filepath.Join(t.TempDir(), m.file)
		if n := strings.Count(source, m.from); n != 1 {
			t.Fatalf("%s has %q %d times, want once", m.file, m.from, n)
		}
		must(t, os.WriteFile(changed, []byte(strings.Replace(source, m.from, m.to, 1)), 0o666))
		replace[filepath.Join(to, m.file)] = changed
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	must(t, err)
	list, program := filepath.Join(t.TempDir(), "overlay.json"), filepath.Join(t.TempDir(), "simrun")
	must(t, os.WriteFile(list, overlay, 0o666))
	run(t, root, "go", "build", "-buildvcs=false", "-ldflags=-w", "-overlay", list, "-o", program, "./.ci/release/testdata/mixed")
	return program
}
