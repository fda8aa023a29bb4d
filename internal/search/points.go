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

// pointsOf lists a run's points in order of time. Where a client comes back to a step after
// a quiet and nothing has changed, as one that polls does, only the first two and the last are points.
func pointsOf(s *survey.Survey) (points []point, repeats int) {
	type sameness struct {
		changes, client int
		name            string
		content         uint64
		nth             int // since the last quiet
	}
	all, likes := []point{{Step: survey.Step{Name: start}}}, []sameness{{}}
	sinceQuiet := map[sameness]int{}
	for i, step := range s.Steps {
		like := sameness{changes: step.Changes, client: step.Client, name: step.Name, content: step.Content}
		sinceQuiet[like]++
		like.nth = sinceQuiet[like]
		all, likes = append(all, point{Step: step}), append(likes, like)
		next := s.End
		if i+1 < len(s.Steps) {
			next = s.Steps[i+1].At
		}
		if next > step.At+settle {
			like.name += ", then " + quiet
			all, likes = append(all, point{survey.Step{At: step.At + settle, Name: quiet, Moment: step.Moment, Nth: step.Nth}, settle}), append(likes, like)
			clear(sinceQuiet)
		}
	}
	total, seen := map[sameness]int{}, map[sameness]int{}
	for _, like := range likes {
		total[like]++
	}
	for i, like := range likes {
		if seen[like]++; seen[like] <= 2 || seen[like] == total[like] {
			points = append(points, all[i])
		}
	}
	return points, len(all) - len(points)
}

// aim returns a variant, set to strike at p.
func (p point) aim(f faults.Fault) faults.Fault {
	f.Moment, f.Nth, f.At = p.Moment, p.Nth, p.after
	return f
}
