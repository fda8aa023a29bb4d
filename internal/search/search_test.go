package search_test

import (
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/explored"
	"github.com/locksim/locksim/internal/search"
	"github.com/locksim/locksim/internal/survey"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
	"github.com/locksim/locksim/sim/workloads"
)

var deep = os.Getenv("LOCKSIM_DEEP") == "1"

func TestMain(m *testing.M) {
	debug.SetGCPercent(600) // as simrun's workers do
	m.Run()
}

func small(t *testing.T, s sim.Scenario) sim.Scenario {
	t.Helper()
	if s.Clients == 0 {
		s.Clients = search.Clients
	}
	if s.Workload.Name == "" {
		s.Workload = workloads.Orders()
	}
	s.Threads, s.Rounds = search.Threads, search.Rounds
	s, err := s.Resolve()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// explore makes a search in this process, and shows each run to see, which returns false to end it.
func explore(t *testing.T, s sim.Scenario, plan search.Search, see func(sim.Result) bool) *explored.Explored {
	t.Helper()
	found, more := explored.New(plan.Depth), true
	plan.Run(func(level search.Level) (all []search.Done, _ bool) {
		for _, job := range level.Jobs {
			done, err := search.RunJob(s, t, job, func(r sim.Result) bool {
				more = see(r) && more
				return false
			})
			if err != nil {
				t.Fatal(err)
			}
			if explored.Include(found, done.Found); !more {
				break
			}
			all = append(all, done)
		}
		return all, more
	})
	return found
}

func toDepth(depth int) search.Search {
	return search.Search{Depth: depth, Schedules: search.Choice{Count: search.Schedules}}
}

// harms names each violation of a run by its property, its cause and whether that excuses it.
func harms(r sim.Result) (names []string) {
	for _, v := range r.Verdicts {
		for _, violation := range v.Violations {
			names = append(names, fmt.Sprintf("%s by %s (excused: %v)", v.Property, violation.Cause, violation.Excused))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// course is what the callers were told and the data became until the faults were over, with the run's harms.
func course(r sim.Result) string {
	told := map[string][]string{}
	for _, e := range r.History.Events {
		if e.Kind == model.Healed {
			break
		}
		if slices.Contains([]model.Kind{model.Locked, model.Notice, model.Unlocked, model.Read, model.Write}, e.Kind) {
			told[e.Client] = append(told[e.Client], fmt.Sprint(e.Kind, " ", e.Result, " ", e.Value))
		}
	}
	return fmt.Sprint(told, harms(r))
}

func TestPruningLosesNoCourseOfEvents(t *testing.T) {
	type exam struct {
		name  string
		depth int
		sim.Scenario
	}
	const hold = 2 * time.Second
	exams := []exam{
		{"obstacles", 1, sim.Scenario{Lock: locks.SetnxLua(), Topology: sim.Single, Clients: 1, Hold: hold, Faults: []faults.Kind{faults.Partition, faults.Pause}}},
		{"replicas", 1, sim.Scenario{Lock: locks.SetnxLua(), Hold: hold, Replicas: 1, Faults: []faults.Kind{faults.Stall, faults.Evict, faults.Silence}}},
		// A request that a pause holds back is missed only when it is due, and by then other clients have made steps.
		{"held back", 1, sim.Scenario{Lock: locks.Lockimpl(), Faults: []faults.Kind{faults.Pause}}},
		{"pairs", 2, sim.Scenario{Lock: locks.SetnxLua(), Topology: sim.Single, Clients: 1, Hold: time.Millisecond, Faults: []faults.Kind{faults.Drop}}},
	}
	if deep {
		exams = append(exams,
			exam{"setnx", 1, sim.Scenario{Lock: locks.SetnxOwner(), Topology: sim.Single, Hold: hold}},
			exam{"lockimpl", 1, sim.Scenario{Lock: locks.Lockimpl()}},
			exam{"acks", 1, sim.Scenario{Lock: locks.LockimplFair(), Acks: 1, Hold: hold, Faults: []faults.Kind{faults.Partition, faults.Failover, faults.Stall}}},
			exam{"slots", 1, sim.Scenario{Lock: locks.LockimplMulti(), Topology: sim.Cluster, Hold: hold, Faults: []faults.Kind{faults.Reshard, faults.Failover}}},
			exam{"dials", 2, sim.Scenario{Lock: locks.Lockimpl(), Topology: sim.Single, Hold: hold, Faults: []faults.Kind{faults.Drop, faults.Hang}}},
		)
	}
	for _, e := range exams {
		t.Run(e.name, func(t *testing.T) {
			s, plan := small(t, e.Scenario), search.Search{Depth: e.depth, Schedules: search.Choice{Count: 1}}
			seen, pruned, all := map[string]bool{}, 0, 0
			explore(t, s, plan, func(r sim.Result) bool {
				seen[course(r)], pruned = true, pruned+1
				return true
			})
			plan.Unpruned = true
			explore(t, s, plan, func(r sim.Result) bool {
				if all++; !seen[course(r)] {
					seen[course(r)] = true
					t.Errorf("only the search without pruning has %s\nwith %+v", course(r), r.Faults)
				}
				return true
			})
			if t.Logf("%d plans of %d, with %d courses", pruned, all, len(seen)); pruned >= all || len(seen) < 3 {
				t.Error("that puts the pruning to no test")
			}
		})
	}
}

func TestDepthOneFindsWhatRandomSingleFaultsDo(t *testing.T) {
	seeds, scenarios := 300, []sim.Scenario{{Lock: locks.Lockimpl(), Topology: sim.Single, Hold: 2 * time.Second, Faults: []faults.Kind{faults.Pause, faults.Evict}}}
	if deep {
		seeds, scenarios = 20_000, []sim.Scenario{{Lock: locks.Lockimpl()}, {Lock: locks.SetnxOwner(), Topology: sim.Single}}
	}
	for _, s := range scenarios {
		t.Run(s.Lock.Name, func(t *testing.T) {
			s, searched := small(t, s), map[string]bool{}
			found := explore(t, s, toDepth(1), func(r sim.Result) bool {
				for _, harm := range harms(r) {
					searched[harm] = true
				}
				return true
			})
			drawn := map[string]int{}
			for i := range seeds {
				// A schedule's seed fixes the hold times and the ways of locking, and another seed draws the fault.
				schedule := found.Schedules[i%len(found.Schedules)]
				space := faults.Space{Kinds: s.Faults, Clients: s.Clients, Servers: 1, Acquisitions: s.Clients, Span: time.Duration(schedule.Hold), Lease: s.Lease}
				if s.Topology == sim.Sentinel {
					space.Servers = 3
				}
				plan := faults.Draw(uint64(i+1), space)[:1]
				r, err := s.Play(t, sim.Trial{Seed: schedule.Seed, Faults: plan})
				if err != nil {
					t.Fatal(err)
				}
				for _, harm := range harms(r) {
					if drawn[harm]++; drawn[harm] == 1 && !searched[harm] {
						t.Errorf("the search missed %s: seed %d, %+v", harm, r.Seed, plan)
					}
				}
			}
			t.Logf("drawn: %v\nsearched: %s", drawn, strings.Join(slices.Sorted(maps.Keys(searched)), ", "))
			if len(drawn) < 3 {
				t.Error("the random faults found too little to compare")
			}
		})
	}
}

// A lock that does not renew ends every long hold before its write, so schedules of long holds alone would lose no data.
func TestTheSchedulesIncludeHoldersThatFinishTheirWork(t *testing.T) {
	s := small(t, sim.Scenario{Lock: locks.SetnxLua(), Topology: sim.Single, Faults: []faults.Kind{faults.Pause}})
	found := explore(t, s, toDepth(1), func(r sim.Result) bool { return len(r.Verdicts.Of(model.Data).Violations) == 0 })
	if _, lost := explored.Shown(found, model.Data, model.Limit); !lost {
		t.Errorf("no pause loses data on %v", found.Schedules)
	}
}

// While a job runs, its hold keeps a second caller out. Only afterwards does all depend on the marker.
func TestTheSchedulesIncludeACallerThatComesAfterAnother(t *testing.T) {
	s := small(t, sim.Scenario{Workload: workloads.Once(), Topology: sim.Single, Faults: []faults.Kind{faults.Evict}})
	found := explore(t, s, toDepth(1), func(r sim.Result) bool { return len(r.Verdicts.Of(model.Data).Violations) == 0 })
	if _, lost := explored.Shown(found, model.Data, model.Limit); !lost {
		t.Errorf("no eviction loses data on %v", found.Schedules)
	}
}

// A token on the write stops a late write only once the next holder has written, which here is under a millisecond after its read.
func TestAHeldWriteLandsBetweenTheNextHoldersReadAndWrite(t *testing.T) {
	for _, kind := range []faults.Kind{faults.Pause, faults.Delay, faults.Partition} {
		s := small(t, sim.Scenario{
			Lock: locks.Lockimpl(), Workload: workloads.Counter(), Topology: sim.Single, Fence: sim.FenceWrite, Hold: time.Microsecond, Faults: []faults.Kind{kind},
		})
		lost := false
		explore(t, s, toDepth(1), func(r sim.Result) bool {
			lost = lost || len(r.Verdicts.Of(model.Data).Violations) > 0
			return !lost
		})
		if !lost {
			t.Errorf("no %s loses an update", kind)
		}
	}
}

func TestEveryKeyWithATTLIsEvicted(t *testing.T) {
	keys, evicted := []string{"a", "b", "c"}, map[string]bool{}
	setKeys := sim.Workload{Name: "keys", OwnLock: "keys", Start: func(run *sim.Run) {
		run.Serve(func(p *sim.Process) sim.Handler {
			rdb := p.Redis()
			return func(t *sim.Thread) error {
				for _, key := range keys {
					rdb.Set(t.Context(), key, 1, time.Minute)
				}
				return rdb.Set(t.Context(), "for ever", 1, 0).Err()
			}
		})
	}}
	s := small(t, sim.Scenario{Workload: setKeys, Topology: sim.Single, Clients: 1, Faults: []faults.Kind{faults.Evict}})
	explore(t, s, search.Search{Depth: 1, Schedules: search.Choice{Count: 1}}, func(r sim.Result) bool {
		for _, e := range r.History.Events {
			if e.Kind == model.Fault && r.Faults[0].Moment == faults.Answered && r.Faults[0].Nth == len(keys)+1 {
				evicted[e.Name] = true
			}
		}
		return true
	})
	if got := slices.Sorted(maps.Keys(evicted)); !slices.Equal(got, keys) {
		t.Errorf("at the last reply, the search evicts %v", got)
	}
}

// The matrix searches the better of a row's schedules first, and gives `-schedules 1` as the command that repeats that.
func TestTheBestOfTheChosenSchedulesIsTheBestOfAll(t *testing.T) {
	s := small(t, sim.Scenario{Lock: locks.SetnxLua(), Topology: sim.Single})
	choose := func(c search.Choice) (seeds []uint64) {
		for _, schedule := range explore(t, s, search.Search{Schedules: c}, func(sim.Result) bool { return true }).Schedules {
			seeds = append(seeds, schedule.Seed)
		}
		return seeds
	}
	chosen := choose(search.Choice{Count: 3})
	if ofAll, ofChosen := choose(search.Choice{Count: 1}), choose(search.Choice{Count: 1, Among: chosen}); len(ofAll) != 1 || !slices.Equal(ofAll, ofChosen) {
		t.Errorf("the best of all is %v, and of %v it is %v", ofAll, chosen, ofChosen)
	}
}

func TestAViolationSeenWhileChoosingIsNeverDropped(t *testing.T) {
	_, err := search.Job{Schedules: &search.Choice{Count: 1}}.Do(search.Space{Space: faults.Space{Lease: time.Second}}, func(trial search.Trial) (search.Run, error) {
		run := search.Run{Survey: new(survey.Survey)}
		if trial.Seed == 7 && trial.Aside {
			run.Verdicts = model.Verdicts{{Property: model.Outcome, Status: model.Broken, Violations: make([]model.Violation, 1)}}
		}
		return run, nil
	})
	if err == nil || !strings.Contains(err.Error(), "seed 7 has outcome broken") {
		t.Errorf("got %v", err)
	}
}

func TestShardsShareTheOtherJobsIfOneFindsAPlanMore(t *testing.T) {
	const plans, shards = 60, 3
	owners := map[time.Duration]int{}
	for shard := range shards {
		search.Search{Depth: 2, Shard: shard, Shards: shards}.Run(func(level search.Level) ([]search.Done, bool) {
			done := search.Done{Families: []search.Family{{{Kind: faults.Drop}}}}
			for i := range plans + shard {
				done.Deeper = append(done.Deeper, search.Prefix{Faults: faults.Plan{{Kind: faults.Pause, Length: time.Duration(i)}}})
			}
			for _, job := range level.Jobs {
				if level.Depth == 2 {
					owners[job.Branch.Prefix.Faults[0].Length]++
				}
			}
			return []search.Done{done}, true
		})
	}
	for i := range time.Duration(plans) {
		if owners[i] != 1 {
			t.Errorf("%d shards go deeper from plan %d", owners[i], i)
		}
	}
}

func TestDepthOneBreaksEachStepOfSetnx(t *testing.T) {
	for _, step := range []struct {
		lock   sim.Lock
		fault  faults.Kind
		broken model.Property
	}{
		{locks.Setnx(), faults.Crash, model.Liveness},
		{locks.SetnxExpire(), faults.Crash, model.Liveness},
		{locks.SetnxTTL(), faults.Pause, model.Exclusion},
		{locks.SetnxOwner(), faults.Pause, model.Exclusion},
		{locks.SetnxLua(), faults.Drop, model.Outcome},
	} {
		t.Run(step.lock.Name, func(t *testing.T) {
			s := small(t, sim.Scenario{Lock: step.lock, Clients: 3, Topology: sim.Single, Faults: []faults.Kind{step.fault}})
			found := explore(t, s, toDepth(1), func(r sim.Result) bool { return r.Verdicts.Of(step.broken).Status != model.Broken })
			if f, broken := explored.Shown(found, step.broken, model.Broken); !broken || len(f.Faults) != 1 {
				t.Errorf("no single %s breaks %s: %+v", step.fault, step.broken, found.Findings)
			}
		})
	}
}
