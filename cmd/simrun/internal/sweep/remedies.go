package sweep

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

const (
	// Proof is how many violations the fresh seeds must show without a remedy. By luck alone,
	// a useless one would then show none about once in 500 million tries.
	Proof = 20
	// A remedy gets twice as many seeds as the sweep had, or this many if that is more.
	leastBudget = 500
	leastSeeds  = 100 // so that the cost is worth stating
)

// Remedies looks for a remedy for each violated property, and states one only if it passes on fresh seeds.
// The notes say why the other properties have none, and what helps with them all the same.
func (l Lab) Remedies(ctx context.Context, s sim.Scenario, sum reports.Summary) (remedies []reports.Remedy, notes []string, err error) {
	search := remedySearch{Lab: l, scenario: s, found: sum, fresh: l.Series(0), budget: max(2*sum.Runs, leastBudget)}
	search.tested = affordable(s, sum, search.budget)
	for _, span := range sum.Seeds {
		if span.Last < math.MaxUint64/2 { // seeds above that leave the low ones fresh
			search.fresh.after = max(search.fresh.after, span.Last)
		}
	}
	var reasons []string
	var open []model.Property
	byReason := map[string][]model.Property{}
	for _, p := range sum.Violated() {
		var remedy *reports.Remedy
		var reason string
		if err == nil {
			remedy, reason, err = search.remedy(ctx, p)
		}
		if remedy != nil {
			remedies = append(remedies, *remedy)
			continue
		}
		if reason != "" && !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
		open, byReason[reason] = append(open, p), append(byReason[reason], p)
	}
	notes = l.Hints(s, sum, open)
	for _, reason := range reasons {
		notes = append(notes, fmt.Sprintf("No remedy is verified for %s: %s.", textual.List(byReason[reason]), reason))
	}
	return remedies, notes, err
}

type remedySearch struct {
	Lab
	scenario sim.Scenario
	tested   sim.Scenario // the same, or a smaller form of it
	found    reports.Summary
	fresh    *Series // of seeds that found does not have
	budget   int     // of fresh seeds
}

func (r remedySearch) remedy(ctx context.Context, p model.Property) (*reports.Remedy, string, error) {
	tally := r.found.Properties[p]
	note := "no known change stops every cause"
	seedsFor := func(violations int) int { return (violations*r.found.Runs + tally.Violations - 1) / tally.Violations }
	tried := map[string]bool{}
	for _, changes := range candidates(r.scenario, p, tally) {
		proposed, ok := r.propose(r.scenario, changes)
		changed := proposed.scenario
		if !ok || !changed.Applies(p) || tried[proposed.name] {
			continue
		}
		tried[proposed.name] = true
		note = "each one tried failed on fresh seeds"
		if smaller := AsFlags(r.scenario, r.tested); smaller != "" {
			// The size itself may be the cause, and the smaller form would hide that.
			seed := *tally.FirstSeed
			whole, err := Sweep{Scenario: changed, Seeds: reports.Span{First: seed, Last: seed, Step: 1}}.Run(ctx, r.Pool)
			if err != nil {
				return nil, "", err
			}
			if note = fmt.Sprintf("each one tried failed on seed %d, or on fresh seeds with %s", seed, smaller); r.spoils(whole, p) {
				continue
			}
			changed.Clients, changed.Threads, changed.Rounds = r.tested.Clients, r.tested.Threads, r.tested.Rounds
			proposed.advice += fmt.Sprintf(" To save time, this was verified on smaller runs (%s), and at full size only on seed %d. A sweep of %d seeds or more tries remedies at full size.", smaller, seed, leastBudget/2)
		}
		for seeds := max(seedsFor(Proof), leastSeeds); ; {
			if seeds > r.budget {
				return nil, fmt.Sprintf("the violations are too rare to verify one in a sweep this short; try -seeds %d", (seeds+999)/1000*1000), nil
			}
			with, err := r.fresh.First(ctx, changed, seeds, func(so reports.Summary) bool { return !r.spoils(so, p) })
			if err != nil {
				return nil, "", err
			}
			if r.spoils(with, p) || with.Properties[p].Status != model.Held {
				break
			}
			without, err := r.fresh.First(ctx, r.tested, seeds, nil)
			if err != nil {
				return nil, "", err
			}
			short := Proof - without.Properties[p].Violations
			if short <= 0 {
				return &reports.Remedy{Property: p, Advice: proposed.advice, Flags: proposed.name, Command: r.command(changed, seeds), With: with, Without: without}, "", nil
			}
			if more := seeds + seedsFor(short); seeds < r.budget {
				seeds = min(more, r.budget)
			} else {
				seeds = more
			}
		}
	}
	return nil, note, nil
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
	return r.Command(s.Settings(), "-start", fmt.Sprint(r.fresh.after+1), "-seeds", fmt.Sprint(seeds))
}
