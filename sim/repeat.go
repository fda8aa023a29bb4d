package sim

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/locksim/locksim/model"
)

// Repeat makes the run behind first again. If anything differs, the error names the first event that did.
func (s Scenario) Repeat(t *testing.T, first Result) error {
	trial := Trial{Seed: first.Seed, Faults: first.Faults}
	second, err := s.Play(t, trial)
	if err != nil || second.Digest == first.Digest {
		return err
	}
	// Messages show a difference sooner than calls do, but only traced runs have them.
	trial.Trace = true
	where := ""
	if traced, err := s.Play(t, trial); err == nil {
		for range 8 {
			if again, err := s.Play(t, trial); err == nil && again.Digest != traced.Digest {
				where = firstDifference(traced.History.Events, again.History.Events)
				break
			}
		}
	}
	where = cmp.Or(where, firstDifference(withoutMessages(first.History.Events), second.History.Events), "only the bytes of a message differed")
	return fmt.Errorf("seed %d did not repeat: %s\nThe usual causes are state kept between runs, math/rand/v2, I/O in map order, a select with two ready cases, and goroutines that race for shared state or random numbers", first.Seed, where)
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
