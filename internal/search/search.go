package search

import (
	"math/rand/v2"
	"slices"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/dice"
)

// The size of the scenario, and the number of schedules, unless the user says otherwise.
const (
	Clients, Threads, Rounds = 2, 1, 1
	Schedules                = 2
)

// Search is every plan of up to Depth faults.
type Search struct {
	Depth         int
	Schedules     Choice
	Shard, Shards int  // part Shard, from 0, of Shards; all of it if Shards is 0
	Unpruned      bool // skip nothing, to test that what is skipped does not matter
}

// Level is the jobs that add fault number Depth. They can be done in any order, and at once.
type Level struct {
	Depth int
	Jobs  []Job
	// Own says of each job whether its runs count. A shard does others' jobs too, where deeper ones grow from them.
	Own []bool
}

// Run hands do the levels in turn, so that plans with fewer faults come first.
// do returns what came of each job, in order, or false to end the search.
func (s Search) Run(do func(Level) ([]Done, bool)) {
	done, ok := do(Level{Jobs: []Job{{Schedules: &s.Schedules}}, Own: []bool{s.Shard == 0}})
	if !ok {
		return
	}
	families := done[0].Families
	for depth := 1; ok && depth <= s.Depth; depth++ {
		var jobs []Job
		for _, d := range done {
			for _, prefix := range d.Deeper {
				for _, family := range families {
					jobs = append(jobs, Job{Branch: &Branch{Prefix: prefix, Family: family, Last: depth == s.Depth, Unpruned: s.Unpruned}})
				}
			}
		}
		done, ok = do(s.share(depth, jobs))
	}
}

// share mixes the jobs, so that shards get equal work and the first jobs foretell the cost of the rest.
func (s Search) share(depth int, jobs []Job) Level {
	rand.New(rand.NewPCG(uint64(depth), 0)).Shuffle(len(jobs), func(i, j int) { jobs[i], jobs[j] = jobs[j], jobs[i] })
	if depth == 1 { // there are few, so a long one must not come last
		slices.SortStableFunc(jobs, func(a, b Job) int { return len(b.Branch.Family) - len(a.Branch.Family) })
	}
	level := Level{Depth: depth}
	for i, job := range jobs {
		lot := uint64(i)
		if depth > 1 { // each shard lists these by itself, so one run that differed must not move all the others
			b := job.Branch
			lot = uint64(dice.Dice(b.Prefix.Seed).For(PlanText(b.Prefix.Faults)).For(PlanText(faults.Plan(b.Family))))
		}
		if own := int(lot%uint64(max(s.Shards, 1))) == s.Shard; own || depth < s.Depth {
			level.Jobs, level.Own = append(level.Jobs, job), append(level.Own, own)
		}
	}
	return level
}
