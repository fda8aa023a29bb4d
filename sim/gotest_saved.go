package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/dice"
	"github.com/locksim/locksim/internal/seededruntime"
)

var unsafeInPath = regexp.MustCompile(`[^\pL\pN_-]`)

// savedDir is where the test's cases are kept, from its package's folder.
func (c *testDriver) savedDir() string {
	const longest = 60
	name := []rune(unsafeInPath.ReplaceAllString(c.t.Name(), "_"))
	return filepath.Join("testdata", "locksim", string(name[:min(len(name), longest)]))
}

// shrinkAndSave returns the failure of a run, at its smallest.
func (c *testDriver) shrinkAndSave(s Scenario, found Result) failure {
	p := c.failed(found)
	small, result, err := s.shrink(c.testCall, found, p)
	if err == nil && len(result.Verdicts.Of(p).Violations) == 0 {
		err = fmt.Errorf("seed %d did not repeat: it violated %s, and then did not", found.Seed, p)
	}
	if err != nil {
		return c.noVerdict(s, found, err)
	}
	text := tell(small, result, p) + "\n" + c.save(small.Case(result, p)) + "\n" + c.repeatLine()
	return failure{text: text, scenario: small, run: result, traced: true}
}

// save writes a case, and says how that went.
func (c *testDriver) save(saved Case) string {
	path := filepath.Join(c.savedDir(), fmt.Sprintf("%s-%016x.json", cmp.Or(saved.Property, "error"), cmp.Or(saved.Digest, saved.Seed)))
	text, err := json.MarshalIndent(saved, "", "  ")
	if err = cmp.Or(err, os.MkdirAll(c.savedDir(), 0o755)); err == nil {
		err = os.WriteFile(path, append(text, '\n'), 0o644)
	}
	if err != nil {
		return fmt.Sprintf("The case could not be saved: %v", err)
	}
	return fmt.Sprintf("Saved as %s, which this test now tries first. Commit it.", path)
}

// trySaved runs the test's saved cases, and stops the test if one still fails.
func (c *testDriver) trySaved() {
	c.t.Helper()
	files, err := os.ReadDir(c.savedDir())
	if info, statErr := os.Stat(c.savedDir()); err != nil && (errors.Is(statErr, fs.ErrPermission) || statErr == nil && info.IsDir()) {
		c.t.Fatalf("the saved cases cannot be read: %v", err)
	}
	for _, file := range files {
		if !strings.EqualFold(filepath.Ext(file.Name()), ".json") || strings.HasPrefix(file.Name(), ".") {
			continue
		}
		path := filepath.Join(c.savedDir(), file.Name())
		saved, err := readCaseFile(path)
		if err != nil {
			c.t.Fatalf("the saved case %s cannot be read: %v", path, err)
		}
		s, err := c.fitted(saved)
		if err != nil {
			c.t.Logf("the saved case %s is left out, because it does not fit the scenario: %v", path, err)
			continue
		}
		if note := seededruntime.CaseNote(saved.Seeded, saved.Digest); note != "" {
			c.t.Logf("%s: %s", path, note)
		}
		result, err := c.play(s, saved.Trial())
		if err != nil {
			c.stop(c.noVerdict(s, result, err).prefixed("the saved case " + path + " has no verdict: "))
		}
		if c.failed(result) != "" {
			c.stop(c.violation(s, result).prefixed("the saved case " + path + " still fails: "))
		}
		if saved.Digest != 0 && result.Digest != saved.Digest {
			c.searchAround(path, s, saved)
		}
	}
}

// nearbySeeds is how many runs stand in for a saved case whose own run has changed.
const nearbySeeds = 200

// searchAround tries a saved case's faults with fresh seeds. Any change to the code, even one more
// random choice, makes another run of the case's seed, which may pass with the bug still there.
func (c *testDriver) searchAround(path string, s Scenario, saved Case) {
	c.t.Helper()
	c.t.Logf("the run of the saved case %s has changed since it was saved, so its pass proves little; trying its faults with %d fresh seeds", path, nearbySeeds)
	for i := range nearbySeeds {
		d := dice.Dice(saved.Seed).For("nearby", i)
		near, trial := s, saved.Trial()
		trial.Seed, trial.Switches = d.Uint64()>>32, nil
		if i%2 == 1 {
			// The moment may come sooner or later now, or only in a run of the test's own size.
			near.Clients, near.Threads, near.Rounds = c.Clients, c.Threads, c.Rounds
			for j, f := range trial.Faults {
				if f.Moment != "" {
					trial.Faults[j].Nth = max(f.Nth+d.Intn(4)-1, 1)
				}
			}
		}
		result, err := c.play(near, trial)
		if err != nil {
			c.stop(c.noVerdict(near, result, err).prefixed("a run near the saved case " + path + " has no verdict: "))
		}
		if c.failed(result) != "" {
			c.stop(c.shrinkAndSave(near, result).prefixed("the run of the saved case " + path + " has changed, but its faults still fail with another seed: "))
		}
	}
}

func readCaseFile(path string) (Case, error) {
	file, err := os.Open(path)
	if err != nil {
		return Case{}, err
	}
	defer file.Close()
	return ReadCase(file)
}

// fitted is the test's scenario at the case's size. The other settings stay the test's, because a fix may lie in them.
func (c *testDriver) fitted(saved Case) (Scenario, error) {
	s, was := c.Scenario, saved.Scenario
	s.Clients, s.Threads, s.Rounds = atMost(was.Clients, s.Clients), atMost(was.Threads, s.Threads), atMost(was.Rounds, s.Rounds)
	s.Hold, s.Think = atMost(was.Hold, s.Hold), atMost(was.Think, s.Think)
	if i := slices.IndexFunc(saved.Faults, func(f faults.Fault) bool { return !slices.Contains(s.Faults, f.Kind) }); i >= 0 {
		return s, fmt.Errorf("it has a %s", saved.Faults[i].Kind)
	}
	return s, s.Admits(saved.Faults)
}

// atMost is the lesser of two settings, of which an unset one does not count.
func atMost[T int | time.Duration](value, limit T) T {
	return min(cmp.Or(value, limit), cmp.Or(limit, value))
}
