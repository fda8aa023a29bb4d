package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/bubble"
)

// Sweep runs seeds 1 to seeds, and stops t at the first run in which a property is broken, or
// an invariant is false whatever the excuse (but see Workload.TestsLock). That run is shrunk, told as a story and saved
// under testdata/locksim, and later calls from the same test try the saved cases first.
//
// Sweep also fails if a run hangs or does not repeat, or if the runs put nothing to the test.
func (s Scenario) Sweep(t *testing.T, seeds int) {
	t.Helper()
	c := s.newCheck(t)
	if seeds < 1 {
		t.Fatalf("Sweep needs at least 1 seed, not %d", seeds)
	}
	c.trySaved()
	for seed := range uint64(seeds) {
		result, err := c.play(c.Scenario, Trial{Seed: seed + 1})
		if err != nil {
			t.Fatal(c.noVerdict(result, err))
		}
		if c.failed(result) != "" {
			t.Fatal(c.shrinkAndSave(c.Scenario, result))
		}
	}
	c.conclude()
}

// Rapid is Sweep with seeds and fault plans that rapid draws and shrinks. They
// are new each time, and rapid's flags apply, such as -rapid.checks and -rapid.seed.
func (s Scenario) Rapid(t *testing.T) {
	t.Helper()
	c := s.newCheck(t)
	c.trySaved()
	var smallest *Result
	defer func() { // rapid does not return from a failure
		t.Helper()
		if smallest != nil {
			t.Error(c.shrinkAndSave(c.Scenario, *smallest))
		}
	}()
	rapid.Check(t, func(rt *rapid.T) {
		seed := rapid.Uint64().Draw(rt, "seed")
		plan := faults.Plans(c.paced(seed).space()).Draw(rt, "faults")
		result, err := c.play(c.Scenario, Trial{Seed: seed, Faults: plan})
		if err != nil {
			// Past rapid, because a run that hangs or varies cannot be shrunk.
			t.Fatal(c.noVerdict(result, err) + "\n" + c.save(c.Case(result, "")))
		}
		if p := c.failed(result); p != "" {
			smallest = &result
			rt.Fatalf("%s is violated", p)
		}
	})
	c.conclude()
}

// Script makes one run, with seed 1 and exactly these faults, and judges it as Sweep does.
// It also stops t if no work got done, or if one of the faults never took effect or came after the last round.
// It returns the run, for further checks.
func (s Scenario) Script(t *testing.T, plan ...faults.Fault) Result {
	t.Helper()
	c := s.newCheck(t)
	if err := c.Admits(plan); err != nil {
		t.Fatalf("the script cannot be run: %v", err)
	}
	result, err := c.play(c.Scenario, Trial{Seed: 1, Faults: append(faults.Plan{}, plan...)})
	if err != nil {
		t.Fatal(c.noVerdict(result, err))
	}
	if p := c.failed(result); p != "" {
		t.Fatal(tell(c.Scenario, result, p) + "\n" + c.repeatLine())
	}
	for i, f := range plan {
		if !slices.ContainsFunc(result.History.Events, func(e model.Event) bool { return e.Kind == model.Fault && e.Fault == i+1 }) {
			t.Fatal(neverStruck(i+1, f, result))
		}
		if f.Moment == "" && f.At > result.roundsEnd {
			t.Fatalf("fault %d of the script came too late: at %v, and the last round ended at %v. Move it earlier, or give it a Moment",
				i+1, f.At, result.roundsEnd)
		}
	}
	if result.Work == 0 {
		t.Fatal("nothing failed, but this is no pass: " + noWork)
	}
	return result
}

// The first few runs of a check, and a share of the others, are made twice to see that they repeat.
const (
	recheckFirst = 5
	recheckEvery = 10
)

const noWork = "the handler never returned nil, so no work got done"

// check is one call of Sweep, Rapid or Script.
type check struct {
	Scenario
	t          *testing.T
	namesKinds bool // the test chose the fault kinds

	mostRequests float64 // for each grant, in any run
	longestCall  time.Duration

	runs, work int
	fired      map[faults.Kind]bool
	exercised  map[model.Property]bool
}

func (s Scenario) newCheck(t *testing.T) *check {
	t.Helper()
	resolved, err := s.Resolve()
	if err != nil {
		t.Fatalf("the scenario cannot be run: %v", err)
	}
	// Earlier tests may have left real timers in go-redis's pool.
	bubble.EmptyPools()
	return &check{
		Scenario: resolved, t: t, namesKinds: s.Faults != nil,
		fired: map[faults.Kind]bool{}, exercised: map[model.Property]bool{},
	}
}

// play makes one run. An error means that the run cannot be trusted, or cost too much.
func (c *check) play(s Scenario, trial Trial) (Result, error) {
	result, err := s.Play(c.t, trial)
	if err != nil {
		return result, err
	}
	if s.Lock.Open == nil && !result.History.Setup.Invariant {
		return result, errNothingToJudge
	}
	c.runs++
	c.work += result.Work
	c.mostRequests, c.longestCall = max(c.mostRequests, result.Cost.RequestsPerGrant()), max(c.longestCall, result.Cost.LongestCall)
	for kind := range result.FaultsFired {
		c.fired[kind] = true
	}
	for _, v := range result.Verdicts {
		if v.TimedOut && v.Status != model.Broken {
			return result, fmt.Errorf("the check of %s timed out: use fewer clients, threads or rounds", v.Property)
		}
		c.exercised[v.Property] = c.exercised[v.Property] || v.Exercised
	}
	if c.runs <= recheckFirst || c.runs%recheckEvery == 0 || c.failed(result) != "" {
		err = s.Repeat(c.t, result)
	}
	if err == nil && c.failed(result) == "" {
		err = s.afford(result.Cost)
	}
	return result, err
}

// failed returns the property for which a run fails a test, if there is one.
func (c *check) failed(r Result) model.Property {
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

// conclude fails the test if its runs, though none failed, prove nothing.
func (c *check) conclude() {
	c.t.Helper()
	idle := slices.DeleteFunc(slices.Clone(c.Faults), func(kind faults.Kind) bool { return c.fired[kind] })
	untested := slices.DeleteFunc(model.Properties(), func(p model.Property) bool {
		return p == model.Data || !c.Applies(p) || c.exercised[p]
	})
	var why string
	switch {
	case c.work == 0:
		why = noWork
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
