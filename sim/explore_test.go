package sim_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

// retriesOnce survives any one drop, and not a second in its retry.
func retriesOnce() sim.Scenario {
	return sim.Scenario{Clients: 1, Topology: sim.Single, Faults: []faults.Kind{faults.Drop}, Workload: sim.Workload{Start: func(run *sim.Run) {
		db := run.Service("database")
		var wrong error
		run.Invariant(func() error { return wrong })
		run.Serve(func(*sim.Process) sim.Handler {
			return func(t *sim.Thread) error {
				for range 2 {
					if db.Call(t.Context(), "save", func() {}) == nil {
						return nil
					}
				}
				wrong = errors.New("gave up")
				return nil
			}
		})
	}}}
}

// countsThirdTwice has a flaw in the middle of five requests that look like polls, and are not.
func countsThirdTwice() sim.Scenario {
	return sim.Scenario{Clients: 1, Topology: sim.Single, Faults: []faults.Kind{faults.Drop}, Workload: sim.Workload{Start: func(run *sim.Run) {
		var wrong error
		run.Invariant(func() error { return wrong })
		run.Serve(func(p *sim.Process) sim.Handler {
			return func(t *sim.Thread) error {
				for i := range 5 {
					if n, _ := p.Redis().Incr(t.Context(), fmt.Sprint(t.Round(), ":", i)).Result(); n > 1 && i == 2 {
						wrong = errors.New("counted twice")
					}
					_ = t.Sleep(t.Context(), time.Second)
				}
				return nil
			}
		})
	}}}
}

func TestExplorePassesAHandlerThatSurvivesEverySingleFault(t *testing.T) {
	retriesOnce().Explore(t, 1)
}

func TestAFaultCanBeAimedAtAnyMessage(t *testing.T) {
	s := handling(func(t *sim.Thread, p *sim.Process, _ *sim.Service) error {
		return errors.Join(p.Redis().Get(t.Context(), "a").Err(), p.Redis().Set(t.Context(), "b", 1, 0).Err())
	})
	s.Clients, s.Rounds, s.Topology = 1, 1, sim.Single
	for moment, mode := range map[faults.Moment]faults.Mode{faults.Sent: faults.Request, faults.Answered: faults.Reply} {
		plan := faults.Plan{{Kind: faults.Delay, Mode: mode, Moment: moment, Nth: 2, Length: time.Second}}
		result, err := s.Play(t, sim.Trial{Seed: 1, Faults: plan, Trace: true})
		if err != nil {
			t.Fatal(err)
		}
		var late []model.Event
		for _, e := range result.History.Events {
			if e.Kind == model.Message && e.At-e.Sent > time.Second {
				late = append(late, e)
			}
		}
		if len(late) != 1 || late[0].Version != 2 || late[0].Reply != (mode == faults.Reply) {
			t.Errorf("at %s, these were late: %+v", moment, late)
		}
	}
}
