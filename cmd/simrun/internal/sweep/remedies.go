package sweep

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
	"github.com/locksim/locksim/cmd/simrun/internal/shell"
	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

const (
	// proof is how many violations the fresh seeds must show without a remedy. By luck alone,
	// a useless one would then show none about once in 500 million tries.
	proof = 20
	// A remedy gets twice as many seeds as the sweep had, or this many if that is more.
	leastBudget = 500
	leastSeeds  = 100 // so that the cost is worth stating
)

type change struct {
	advice string
	apply  func(*sim.Settings)
}

var (
	useLockimpl = change{"Use lockimpl as the lock.", func(s *sim.Settings) {
		if s.Lock = "lockimpl"; s.Topology == sim.Quorum || s.Topology == sim.Ensemble {
			s.Topology = sim.Sentinel
			if slices.Equal(s.Faults, sim.Quorum.Faults()) || slices.Equal(s.Faults, sim.Ensemble.Faults()) {
				s.Faults = nil
			}
		}
	}}
	claimRows = change{
		"Fence the database: the holder first claims the row with its token, and only the latest claimant may write.",
		func(s *sim.Settings) { s.Fence = sim.FenceClaim },
	}
	useDatabase = change{"Keep the data in a database, not in Redis.", func(s *sim.Settings) { s.Store = sim.InDatabase }}
	idempotency = change{"Send an idempotency key with each charge, so that a second one has no effect.", func(s *sim.Settings) { s.Idempotent = true }}
	fullAcks    = change{"Have every replica acknowledge each grant and renewal.", func(s *sim.Settings) {
		s.Acks = map[sim.Topology]int{sim.Sentinel: 2, sim.Cluster: 1}[s.Topology]
	}}
	syncWrites = change{"Set appendfsync always, so that a restart loses nothing.", func(s *sim.Settings) { s.Persist = sim.PersistAlways }}
)

// candidates lists the sets of changes that might stop the violations of p, the least demanding first.
func candidates(p model.Property, t reports.Tally) [][]change {
	var all [][]change
	if t.Status == model.Broken {
		all = append(all, []change{useLockimpl})
	}
	lostWrites := t.Causes[string(faults.Failover)] + t.Causes[string(faults.Restart)] + t.Causes[string(faults.Partition)]
	if lostWrites >= t.Violations {
		all = append(all, []change{fullAcks}, []change{syncWrites}, []change{fullAcks, syncWrites})
	}
	if p == model.Data {
		all = slices.Concat([][]change{{claimRows}, {idempotency}}, all, [][]change{{useDatabase, claimRows}, {useLockimpl, claimRows}})
	}
	return all
}

// Remedies looks for a remedy for each violated property, and states one only if it passes on fresh seeds.
// The notes say why the other properties have none.
func (l Lab) Remedies(ctx context.Context, s sim.Scenario, sum reports.Summary) (remedies []reports.Remedy, notes []string, err error) {
	search := remedySearch{Lab: l, scenario: s, found: sum, sweeps: map[string][]reports.Summary{}}
	for _, span := range sum.Seeds {
		if span.Last < math.MaxUint64/2 { // seeds above that leave the low ones fresh
			search.after = max(search.after, span.Last)
		}
	}
	for _, p := range sum.Violated() {
		remedy, note, err := search.remedy(ctx, p)
		if err != nil {
			return remedies, notes, err
		}
		if remedy != nil {
			remedies = append(remedies, *remedy)
		} else {
			notes = append(notes, fmt.Sprintf("No remedy is stated for %s: %s.", p, note))
		}
	}
	return remedies, notes, nil
}

type remedySearch struct {
	Lab
	scenario sim.Scenario
	found    reports.Summary
	after    uint64                       // fresh seeds come after this one
	sweeps   map[string][]reports.Summary // finished ones, by scenario
}

func (r remedySearch) remedy(ctx context.Context, p model.Property) (*reports.Remedy, string, error) {
	tally := r.found.Properties[p]
	note := "no setting is known to stop its causes"
	budget := max(2*r.found.Runs, leastBudget)
	seedsFor := func(violations int) int { return (violations*r.found.Runs + tally.Violations - 1) / tally.Violations }
	for _, changes := range candidates(p, tally) {
		changed, advice, ok := r.apply(changes)
		if !ok || !changed.Applies(p) {
			continue
		}
		note = "each one tried failed on fresh seeds"
		for seeds := max(seedsFor(proof), leastSeeds); ; {
			if seeds > budget {
				return nil, fmt.Sprintf("its violations are too rare to verify one in a sweep this short; try -seeds %d", (seeds+999)/1000*1000), nil
			}
			with, err := r.sweep(ctx, changed, seeds, func(so reports.Summary) bool { return !r.spoils(so, p) })
			if err != nil {
				return nil, "", err
			}
			if r.spoils(with, p) || with.Properties[p].Status != model.Held {
				break
			}
			without, err := r.sweep(ctx, r.scenario, seeds, nil)
			if err != nil {
				return nil, "", err
			}
			short := proof - without.Properties[p].Violations
			if short <= 0 {
				flags := shell.Join(catalog.Changes(r.scenario.Settings(), changed.Settings())...)
				return &reports.Remedy{Property: p, Advice: advice, Flags: flags, Command: r.command(changed, seeds), With: with, Without: without}, "", nil
			}
			if more := seeds + seedsFor(short); seeds < budget {
				seeds = min(more, budget)
			} else {
				seeds = more
			}
		}
	}
	return nil, note, nil
}

// apply refuses changes of which one is impossible or already made.
func (r remedySearch) apply(changes []change) (changed sim.Scenario, advice string, ok bool) {
	settings := r.scenario.Settings()
	for i, c := range changes {
		before := settings
		if c.apply(&settings); len(catalog.Changes(before, settings)) == 0 {
			return changed, "", false
		}
		if i > 0 {
			advice += " "
		}
		advice += c.advice
	}
	changed, err := r.Catalog.Resolve(settings)
	return changed, advice, err == nil
}

// spoils reports whether a sweep with a remedy violates p, cannot be trusted, or breaks something else.
func (r remedySearch) spoils(with reports.Summary, p model.Property) bool {
	for q, t := range with.Properties {
		if t.Unexcused > 0 && r.found.Properties[q].Unexcused == 0 {
			return true
		}
	}
	return with.Properties[p].Violations > 0 || with.Untrusted > 0
}

func (r remedySearch) command(s sim.Scenario, seeds int) string {
	return r.Command(s.Settings(), "-start", fmt.Sprint(r.after+1), "-seeds", fmt.Sprint(seeds))
}

// sweep sums up the first so many fresh seeds of s, and runs only those that no earlier sweep has.
func (r remedySearch) sweep(ctx context.Context, s sim.Scenario, seeds int, watch func(reports.Summary) bool) (reports.Summary, error) {
	key, earlier := r.Command(s.Settings()), reports.Summary{}
	for _, done := range r.sweeps[key] {
		if done.Runs <= seeds && done.Runs > earlier.Runs {
			earlier = done
		}
	}
	if earlier.Runs == seeds {
		return earlier, nil
	}
	fresh := reports.Span{First: r.after + uint64(earlier.Runs) + 1, Last: r.after + uint64(seeds), Step: 1}
	sum, err := Sweep{Scenario: s, Seeds: fresh, Recheck: DefaultRecheck, Watch: watch}.Run(ctx, r.Pool)
	sum.Include(earlier)
	if sum.Settle(); sum.Runs == seeds {
		r.sweeps[key] = append(r.sweeps[key], sum)
	}
	return sum, err
}
