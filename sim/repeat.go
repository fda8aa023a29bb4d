package sim

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/locksim/locksim/internal/seededruntime"
	"github.com/locksim/locksim/model"
)

// Repeat makes the run behind first again. If anything differs, the error names the first event that did.
func (s Scenario) Repeat(t *testing.T, first Result) error {
	_, _, err := s.answer(t, func(call testCall) (Scenario, Result, error) { return s, Result{}, s.repeat(call, first) })
	return err
}

func (s Scenario) repeat(call testCall, first Result) error {
	trial := Trial{Seed: first.Seed, Faults: first.Faults, Switches: first.Switches}
	second, err := s.play(call, trial)
	if err != nil || second.Digest == first.Digest {
		return err
	}
	// Messages show a difference sooner than calls do, but only traced runs have them.
	trial.Trace = true
	where := ""
	if traced, err := s.play(call, trial); err == nil {
		for range 8 {
			if again, err := s.play(call, trial); err == nil && again.Digest != traced.Digest {
				where = firstDifference(traced.History.Events, again.History.Events)
				break
			}
		}
	}
	where = cmp.Or(where, firstDifference(withoutMessages(first.History.Events), second.History.Events), "only the bytes of a message differed")
	return call.offerSeeded(needsSeeded{fmt.Errorf("seed %d did not repeat: %s\n%s", first.Seed, where, s.whyDiffers(call, trial))})
}

func (s Scenario) whyDiffers(call testCall, trial Trial) string {
	switch {
	case !s.Isolated && testing.Testing() && s.repeatsIsolated(call, trial):
		return "In a fresh process for each run it does repeat, so something keeps state between runs, such as a package variable. " +
			"Make that state in the workload's Start or, if it is a library's, set Scenario.Isolated"
	case seededruntime.Active():
		return "The usual causes are state kept between runs, real files, a database's own clock or randomness, a goroutine that was started outside the run, and the order of a large map whose keys are pointers"
	}
	return "The usual causes are state kept between runs, math/rand/v2, I/O in map order, a select with two ready cases, and goroutines that race for shared state or random numbers"
}

// repeatsIsolated reports whether a fresh process is the cure. On the stock runtime
// a rare race may hide in a few runs, so there the run must differ every time without one.
func (s Scenario) repeatsIsolated(call testCall, trial Trial) bool {
	const tries = 5
	distinct := func(isolated bool) int {
		s.Isolated = isolated
		digests := map[uint64]bool{}
		for range tries {
			run, err := s.play(call, trial)
			if digests[run.Digest] = true; err != nil {
				return 0
			}
		}
		return len(digests)
	}
	return (seededruntime.Active() || distinct(false) == tries) && distinct(true) == 1
}

func withoutMessages(events []model.Event) []model.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e model.Event) bool { return e.Kind == model.Message })
}

func firstDifference(a, b []model.Event) string {
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return fmt.Sprintf("event %d was\n\t%s\nand then\n\t%s", i+1, describe(a[i]), describe(b[i]))
		}
	}
	return ""
}

func describe(e model.Event) string {
	text := fmt.Sprintf("at %v, %s", e.At, e.Kind)
	for _, field := range [][2]string{{"client", e.Client}, {"server", e.Node}, {"name", e.Name}, {"result", string(e.Result)}, {"cause", e.Cause}, {"text", e.Text}} {
		if field[1] != "" {
			text += fmt.Sprintf(", %s %q", field[0], field[1])
		}
	}
	return text + fmt.Sprintf(", hold %d, token %d, value %d", e.Hold, e.Token, e.Value)
}
