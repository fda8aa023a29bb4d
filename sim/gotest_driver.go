package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/search"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/bubble"
)

// The first few runs of a test, and a share of the others, are made twice to see that they repeat.
const (
	recheckFirst = 5
	recheckEvery = 10
)

// testDriver is one call of Sweep, Explore, Rapid or Script.
type testDriver struct {
	Scenario
	testCall
	namesKinds bool // the test chose the fault kinds

	mostRequests float64 // for each grant, in any run
	longestCall  time.Duration
	roundsEnd    time.Duration // in the latest run

	runs, work int
	lastError  string // of a handler
	strays     []string
	fired      map[faults.Kind]bool
	exercised  map[model.Property]bool
}

func (s Scenario) newTestDriver(call testCall) *testDriver {
	t := call.t
	t.Helper()
	resolved, err := s.Resolve()
	if err != nil {
		t.Fatalf("the scenario cannot be run: %v", err)
	}
	// Earlier tests may have left real timers in go-redis's pool.
	bubble.EmptyPools()
	return &testDriver{
		Scenario: resolved, testCall: call, namesKinds: s.Faults != nil,
		fired: map[faults.Kind]bool{}, exercised: map[model.Property]bool{},
	}
}

// do makes a job's runs, as far as the first that fails the test.
func (c *testDriver) do(job search.Job) (search.Done, *failure) {
	var last Result
	var lastErr error
	done, err := c.runJob(c.testCall, job, func(trial Trial, v variation) (run recording, _ error) {
		run, lastErr = c.playVaried(c.Scenario, trial, v)
		if last = run.Result; lastErr == nil && c.failed(last) != "" {
			return run, errFailed
		}
		return run, lastErr
	})
	switch {
	case err == nil:
		return done, nil
	case errors.Is(err, errFailed):
		return done, new(c.shrinkAndSave(c.Scenario, last))
	case lastErr == nil: // the search itself stopped
		last = Result{Seed: done.Seed, Faults: faults.Plan{}}
	}
	return done, new(c.noVerdict(c.Scenario, last, err))
}

var errFailed = errors.New("the run fails the test")

// play makes one run. An error means that the run cannot be trusted, or cost too much.
func (c *testDriver) play(s Scenario, trial Trial) (Result, error) {
	run, err := c.playVaried(s, trial, variation{})
	return run.Result, err
}

func (c *testDriver) playVaried(s Scenario, trial Trial, v variation) (recording, error) {
	run, err := s.playChecked(c.testCall, trial, v, func(run recording) (bool, error) { return c.count(s, run) })
	if c.roundsEnd = run.RoundsEnd; err == nil && c.failed(run.Result) == "" {
		err = s.afford(run.Cost)
	}
	return run, err
}

// count takes note of a run, and says whether to make it twice.
func (c *testDriver) count(s Scenario, run recording) (twice bool, err error) {
	result := run.Result
	if s.Lock.Open == nil && !result.History.Setup.Invariant && c.failed(result) == "" {
		return false, errNothingToJudge
	}
	c.runs++
	c.work += result.Work
	c.lastError = cmp.Or(run.LastError, c.lastError)
	for _, address := range run.Strays {
		if !slices.Contains(c.strays, address) {
			c.strays = append(c.strays, address)
			c.t.Logf("the code asks for %q, which no simulated host has: serve it with Run.HTTPServer", address)
		}
	}
	c.mostRequests, c.longestCall = max(c.mostRequests, result.Cost.RequestsPerGrant()), max(c.longestCall, result.Cost.LongestCall)
	for kind := range result.FaultsFired {
		c.fired[kind] = true
	}
	for _, v := range result.Verdicts {
		if v.TimedOut && v.Status != model.Broken {
			return false, fmt.Errorf("the check of %s timed out: use fewer clients, threads or rounds", v.Property)
		}
		c.exercised[v.Property] = c.exercised[v.Property] || v.Exercised
	}
	return c.runs <= recheckFirst || c.runs%recheckEvery == 0 || c.failed(result) != "", nil
}

// failed returns the property for which a run fails a test, if there is one.
func (c *testDriver) failed(r Result) model.Property {
	for _, v := range r.Verdicts {
		if v.Status == model.Broken {
			return v.Property
		}
	}
	if len(r.Verdicts.Of(model.Data).Violations) > 0 && !c.Workload.TestsLock {
		return model.Data
	}
	return ""
}

func (c *testDriver) noWork() string {
	return fmt.Sprintf("the handler never returned nil, so no work got done. Its last error was %q", c.lastError)
}

// conclude fails the test if its runs, though none failed, prove nothing.
func (c *testDriver) conclude() {
	c.t.Helper()
	idle := slices.DeleteFunc(slices.Clone(c.Faults), func(kind faults.Kind) bool { return c.fired[kind] })
	untested := slices.DeleteFunc(model.Properties(), func(p model.Property) bool {
		return p == model.Data || !c.Applies(p) || c.exercised[p]
	})
	var why string
	switch {
	case c.work == 0:
		why = c.noWork()
	case len(untested) > 0:
		why = "no two calls of Thread.Lock contended in a way that tests " + textual.List(untested)
	case len(idle) > 0 && (c.namesKinds || len(c.fired) == 0):
		why = "these kinds of fault never took effect: " + textual.List(idle) + ". Run more seeds, or take them out of Scenario.Faults"
	}
	if why != "" {
		c.t.Fatalf("nothing failed, but this is no pass: %s (runs: %d)", why, c.runs)
	}
	c.t.Logf("passed; runs: %d, rounds of work done: %d", c.runs, c.work)
	c.t.Logf("cost in the worst run: %.1f requests for each grant, and a call of %v", c.mostRequests, c.longestCall.Round(time.Millisecond))
	if len(idle) > 0 {
		c.t.Logf("these kinds of fault never took effect: %s", textual.List(idle))
	}
}
