package promises

import (
	"flag"
	"os"
	"path"
	"reflect"
	"regexp"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

var only = flag.String("scenes", "", "play only the scenes whose names match this pattern")

var seeds = flag.Uint64("seeds", 1, "seeds for each scene, kind of lock and topology")

// A sweep plays each scene seldom, so one that raises a false alarm, or does not repeat, is looked for here.
// That they can fail is shown by internal/mutants.
func TestTheLockPassesEveryScene(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(600)) // the default pace would collect several times in a run
	// A plain run plays a scene with each kind and on each set-up, but not with each pair of them.
	everyPair := *seeds > 1 || *only != "" || os.Getenv("LOCKSIM_DEEP") != ""
	type sceneWith struct {
		name string
		kind Kind
	}
	played := map[sceneWith]bool{}
	for i, s := range []sim.Scenario{
		{Topology: sim.Single}, {Topology: sim.Sentinel, Acks: 2}, {Topology: sim.Cluster}, {Topology: sim.Cluster, Acks: 1},
		{Topology: sim.Endpoint, Replicas: 3, OneSlot: true, NoWait: true},
	} {
		s.Clients, s.Rounds, s.Faults = 1, 1, []faults.Kind{}
		playedHere := map[string]bool{}
		for k := range Election + 1 {
			kind := (k + Kind(i)) % (Election + 1) // so that the kinds take turns
			for _, script := range scenesFor(s, kind) {
				name := path.Ext(runtime.FuncForPC(reflect.ValueOf(script).Pointer()).Name())[1:]
				if !regexp.MustCompile(*only).MatchString(name) || !everyPair && playedHere[name] && played[sceneWith{name, kind}] {
					continue
				}
				playedHere[name], played[sceneWith{name, kind}] = true, true
				s.Workload.Start = func(run *sim.Run) {
					run.Serve(func(p *sim.Process) sim.Handler {
						return func(t *sim.Thread) error {
							newScene(t, p, kind, 0).play(script)
							return nil
						}
					})
				}
				if problem := firstProblem(t, s); problem != "" {
					t.Errorf("%s on %s, acks %d, kind %v: %s", name, s.Topology, s.Acks, kind, problem)
				}
			}
		}
	}
}

func firstProblem(t *testing.T, s sim.Scenario) string {
	for seed := range *seeds {
		r, err := s.Play(t, sim.Trial{Seed: seed})
		if err == nil {
			err = s.Repeat(t, r)
		}
		if err != nil {
			return err.Error()
		}
		for _, e := range r.History.Events {
			if e.Kind == model.Wrong || e.Kind == model.Leak {
				return e.Text
			}
		}
	}
	return ""
}
