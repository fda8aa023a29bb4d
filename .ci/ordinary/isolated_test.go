package ordinary

import (
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim"
)

// Version 7 ids never go back, so the library remembers the last one.
func withRisingIDs() sim.Scenario {
	return alone(func(run *sim.Run) {
		run.Invariant(func() error { return nil })
		run.Serve(func(p *sim.Process) sim.Handler {
			return func(t *sim.Thread) error {
				return p.Redis().Set(t.Context(), "order", uuid.Must(uuid.NewV7()).String(), 0).Err()
			}
		})
	})
}

func TestARunThatDiffersNamesTheCure(t *testing.T) {
	s := withRisingIDs()
	if err := s.Repeat(t, play(t, s, 1)); err == nil || !strings.Contains(err.Error(), "set Scenario.Isolated") {
		t.Errorf("the error is %v", err)
	}
}

func TestIsolatedRunsRepeat(t *testing.T) {
	s := withRisingIDs()
	s.Isolated, s.Faults = true, []faults.Kind{faults.Pause}
	first, second := play(t, s, 1), play(t, s, 2)
	if err := s.Repeat(t, first); err != nil || first.Digest == second.Digest || first.Work == 0 {
		t.Errorf("digests %x and %x, work %d, error %v", first.Digest, second.Digest, first.Work, err)
	}
	s.Sweep(t, 20)
	t.Run("it's a sub/test", func(t *testing.T) {
		if again := play(t, s, 2); again.Digest != second.Digest {
			t.Errorf("digest %x, not %x", again.Digest, second.Digest)
		}
	})
}
