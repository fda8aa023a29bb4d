package sim

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cespare/xxhash/v2"

	"github.com/locksim/locksim/internal/testhook"
)

// failure is what a test says as it fails, and the run behind that.
type failure struct {
	text     string
	scenario Scenario
	run      Result
	traced   bool
	doubt    error // why the run has no verdict
}

func (f failure) prefixed(lead string) failure {
	f.text = lead + f.text
	return f
}

// stop fails the test, and ends it.
func (c *testDriver) stop(f failure) {
	c.t.Helper()
	c.fail(f)
	c.t.FailNow()
}

// fail tells of the failure before it writes any report, so that no trouble with one can hide it.
func (c *testDriver) fail(f failure) {
	c.t.Helper()
	c.t.Error(f.text)
	if testhook.WriteReport == nil || c.failed(f.run) == "" {
		return
	}
	if page, err := c.writeReport(f); err != nil {
		c.t.Logf("The report could not be written: %v\nTo put it elsewhere, add: -artifacts -outputdir FOLDER", err)
	} else {
		c.t.Logf("Report: %s", page)
	}
}

// writeReport returns the absolute path of the page.
func (c *testDriver) writeReport(f failure) (string, error) {
	c.t.Helper()
	dir, err := c.reportDir()
	if err != nil {
		return "", err
	}
	run := f.run
	if !f.traced && f.doubt == nil {
		// The timeline draws messages, and only a traced run has them.
		again, err := f.scenario.play(c.testCall, Trial{Seed: run.Seed, Faults: run.Faults, Switches: run.Switches, Trace: true})
		if err == nil && again.Digest == run.Digest {
			run = again.Result
		}
	}
	found := testhook.Finding{Test: c.t.Name(), Repeat: c.repeatCommand(), Doubt: errorText(f.doubt)}
	var caseErr, runErr error
	found.Case, caseErr = json.Marshal(f.scenario.Case(run, c.failed(f.run)))
	found.Run, runErr = json.Marshal(run)
	if err := cmp.Or(caseErr, runErr); err != nil {
		return "", err
	}
	return filepath.Join(dir, "index.html"), testhook.WriteReport(dir, found)
}

// reportDir makes a folder that is this test's alone, and outlives it.
func (c *testDriver) reportDir() (string, error) {
	c.t.Helper()
	// Without the flag, ArtifactDir is removed when the test ends.
	if keep := flag.Lookup("test.artifacts"); keep != nil && keep.Value.String() == "true" {
		return filepath.Join(c.t.ArtifactDir(), "locksim"), nil
	}
	// Tests with like names share savedDir, hence the hash. The test may have moved to a temporary folder, hence firstFolder.
	dir := filepath.Join(firstFolder, c.savedDir(), fmt.Sprintf("report-%08x", uint32(xxhash.Sum64String(c.t.Name()))))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	// The cases beside it are to be committed, and the report is not.
	return dir, os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o644)
}
