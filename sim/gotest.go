package sim

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/explored"
	"github.com/locksim/locksim/internal/search"
	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/model"
)

// Sweep runs seeds 1 to seeds, and stops t at the first run in which a property is broken, or
// an invariant is false whatever the excuse (but see Workload.TestsLock). That run is shrunk, told as a story and saved
// under testdata/locksim, and later calls from the same test try the saved cases first.
// For an HTML report of it too, import [github.com/locksim/locksim/reports/testreport].
//
// Sweep also fails if a run hangs or does not repeat, or if the runs put nothing to the test.
func (s Scenario) Sweep(t *testing.T, seeds int) {
	t.Helper()
	call, due := s.enter(t)
	if !due {
		return
	}
	c := s.newTestDriver(call)
	if seeds < 1 {
		t.Fatalf("Sweep needs at least 1 seed, not %d", seeds)
	}
	c.trySaved()
	if _, failed := c.do(search.Job{Seeds: &search.Seeds{First: 1, Last: uint64(seeds), Step: 1}}); failed != nil {
		c.stop(*failed)
	}
	c.conclude()
}

// Explore is Sweep with every plan of up to depth faults, where Sweep has a sample. It tries each kind
// of fault at each message and each step of a holder, fewest faults first, and logs the bounds of a pass.
//
// The number of plans grows steeply with the depth and the scenario. So Clients, Threads and
// Rounds are 2, 1 and 1 if they are unset. Beyond depth 1, name a few kinds in Faults.
func (s Scenario) Explore(t *testing.T, depth int) {
	t.Helper()
	s.Clients, s.Threads, s.Rounds = cmp.Or(s.Clients, search.Clients), cmp.Or(s.Threads, search.Threads), cmp.Or(s.Rounds, search.Rounds)
	call, due := s.enter(t)
	if !due {
		return
	}
	c := s.newTestDriver(call)
	if err := within("Explore's depth", depth, 1, explored.MaxDepth); err != nil {
		t.Fatal(err)
	}
	c.trySaved()
	found := explored.New(depth)
	var failed *failure
	search.Search{Depth: depth, Schedules: search.Choice{Count: search.Schedules}}.Run(func(level search.Level) (all []search.Done, _ bool) {
		for _, job := range level.Jobs {
			var done search.Done
			if done, failed = c.do(job); failed != nil {
				break
			}
			explored.Include(found, done.Found)
			all = append(all, search.Done{Deeper: done.Deeper, Families: done.Families})
		}
		return all, failed == nil
	})
	if failed != nil {
		c.stop(*failed)
	}
	if c.Applies(model.Fairness) && !c.exercised[model.Fairness] && c.Clients*c.Threads < 3 {
		c.exercised[model.Fairness] = true
		t.Log("fairness is not tested: that takes three contenders")
	}
	c.conclude()
	t.Log(explored.Claim(found, depth, c.Faults, "fails this test"), explored.Scope(found, c.Faults))
	for _, bound := range explored.Bounds(found) {
		t.Log(story.Plain(bound.Name + ": " + bound.Text))
	}
}

// Rapid is Sweep with seeds and fault plans that rapid draws and shrinks. They
// are new each time, and rapid's flags apply, such as -rapid.checks and -rapid.seed.
func (s Scenario) Rapid(t *testing.T) {
	t.Helper()
	call, due := s.enter(t)
	if !due {
		return
	}
	c := s.newTestDriver(call)
	c.trySaved()
	var smallest *Result
	defer func() { // rapid does not return from a failure
		t.Helper()
		if smallest != nil {
			c.fail(c.shrinkAndSave(c.Scenario, *smallest))
		}
	}()
	rapid.Check(t, func(rt *rapid.T) {
		seed := rapid.Uint64().Draw(rt, "seed")
		plan := faults.Plans(c.paced(seed).space()).Draw(rt, "faults")
		result, err := c.play(c.Scenario, Trial{Seed: seed, Faults: plan})
		if err != nil {
			// Past rapid, because a run that hangs or varies cannot be shrunk.
			f := c.noVerdict(c.Scenario, result, err)
			f.text += "\n" + c.save(c.Case(result, ""))
			c.stop(f)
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
	_, result, _ := s.answer(t, func(call testCall) (Scenario, Result, error) {
		t.Helper()
		return s, s.newTestDriver(call).script(plan), nil
	})
	return result
}

func (c *testDriver) script(plan faults.Plan) Result {
	t := c.t
	t.Helper()
	if err := c.Admits(plan); err != nil {
		t.Fatalf("the script cannot be run: %v", err)
	}
	result, err := c.play(c.Scenario, Trial{Seed: 1, Faults: append(faults.Plan{}, plan...)})
	if err != nil {
		c.stop(c.noVerdict(c.Scenario, result, err))
	}
	if c.failed(result) != "" {
		c.stop(c.violation(c.Scenario, result))
	}
	for i, f := range plan {
		if !slices.ContainsFunc(result.History.Events, func(e model.Event) bool { return e.Kind == model.Fault && e.Fault == i+1 }) {
			t.Fatal(neverStruck(i+1, f, result))
		}
		if f.Moment == "" && f.At > c.roundsEnd {
			t.Fatalf("fault %d of the script came too late: at %v, and the last round ended at %v. Move it earlier, or give it a Moment",
				i+1, f.At, c.roundsEnd)
		}
	}
	if result.Work == 0 {
		t.Fatal("nothing failed, but this is no pass: " + c.noWork())
	}
	return result
}
