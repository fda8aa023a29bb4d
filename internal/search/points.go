package search

import (
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/survey"
)

// settle is a little over a round trip: once nothing has left for so long, nothing is in flight.
const settle = 2500 * time.Microsecond

// The points that are no step of a client's.
const (
	start = "start"
	quiet = "quiet"
)

// point is a place where a fault can strike: the start, a step, or the quiet that follows some steps.
type point struct {
	survey.Step
	after time.Duration // from the moment to the point
}

// pointsOf lists a run's points in order of time. Where a client repeats a step while
// nothing changes, as one that polls does, only the first two and the last are points.
func pointsOf(s *survey.Survey) (points []point, repeats int) {
	all := []point{{Step: survey.Step{Name: start}}}
	for i, step := range s.Steps {
		all = append(all, point{Step: step})
		next := s.End
		if i+1 < len(s.Steps) {
			next = s.Steps[i+1].At
		}
		if next > step.At+settle {
			all = append(all, point{survey.Step{At: step.At + settle, Name: quiet, Moment: step.Moment, Nth: step.Nth, Changes: step.Changes}, settle})
		}
	}
	type sameness struct {
		changes, client int
		name            string
	}
	total, seen := map[sameness]int{}, map[sameness]int{}
	for _, p := range all {
		total[sameness{p.Changes, p.Client, p.Name}]++
	}
	for _, p := range all {
		same := sameness{p.Changes, p.Client, p.Name}
		if seen[same]++; seen[same] <= 2 || seen[same] == total[same] {
			points = append(points, p)
		}
	}
	return points, len(all) - len(points)
}

// aim returns a variant, set to strike at p.
func (p point) aim(f faults.Fault) faults.Fault {
	f.Moment, f.Nth, f.At = p.Moment, p.Nth, p.after
	return f
}
