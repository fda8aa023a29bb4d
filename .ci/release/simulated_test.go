package release

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A fleet in which every other process has the release's lock, in today's simulator, under every kind of fault.
func TestRollingUpgradeInTheSimulator(t *testing.T) {
	seeds := "60"
	if os.Getenv("LOCKSIM_DEEP") != "" {
		seeds = "2000"
	}
	eachRelease(t, func(t *testing.T, release version) {
		simrun := buildMixed(t, release)
		for _, lock := range []string{"mixed", "mixed-fair"} {
			for _, topology := range []string{"single", "sentinel", "cluster"} {
				got := try(t, bin, simrun, "-json", "-lock", lock, "-topology", topology, "-workload", "counter", "-clients", "4", "-lease", "6s", "-seeds", seeds)
				var summary struct {
					Untrusted  int
					Properties map[string]struct{ Status string }
				}
				if err := json.Unmarshal([]byte(got.stdout), &summary); err != nil || summary.Untrusted > 0 || len(summary.Properties) == 0 {
					t.Fatalf("%s on %s: %v\n%s%s", lock, topology, err, got.stdout, got.stderr)
				}
				for property, verdict := range summary.Properties {
					if verdict.Status == "broken" || verdict.Status == "unknown" {
						t.Errorf("%s on %s: %s is %s\n%s", lock, topology, property, verdict.Status, got.stdout)
					}
				}
			}
		}
	})
}

// buildMixed builds testdata/mixed, with the release's lock laid into today's module under another path.
func buildMixed(t *testing.T, release version) string {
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
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	must(t, err)
	list, program := filepath.Join(t.TempDir(), "overlay.json"), filepath.Join(t.TempDir(), "simrun")
	must(t, os.WriteFile(list, overlay, 0o666))
	run(t, root, "go", "build", "-buildvcs=false", "-ldflags=-w", "-overlay", list, "-o", program, "./.ci/release/testdata/mixed")
	return program
}
