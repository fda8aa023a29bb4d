package main

import (
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/locksim/locksim/internal/probe"
)

// A run has hung once it has taken minPatience, and slowdown times as long as without the mutant.
const (
	minPatience = 5 * time.Second
	slowdown    = 20
)

// judge builds one player with a switch for each mutant, in dir, and plays each on up to most of the runs.
func judge(lock *source, mutants []mutant, runs []probe.Run, most int, dir string, record func(result) error) error {
	_, files, err := lock.mutate(mutants)
	if err != nil {
		return err
	}
	if err := wire(files, "."); err != nil {
		return err
	}
	log.Printf("building with %d switches", len(mutants))
	program, err := files.Build(dir, probe.Player)
	if err != nil {
		return err
	}
	log.Printf("playing %d control runs", len(runs))
	control, err := probe.Control(program, runs, switchOn(0))
	if err != nil {
		return err
	}
	log.Printf("they took %v of processor time", cost(control))
	return probe.Each(len(mutants), func(i int) error {
		r := result{ID: mutants[i].id, Mutant: mutants[i].String()}
		if own := reaching(i+1, runs, control, most); len(own) > 0 {
			outcomes, caught, err := probe.Play(program, own, switchOn(i+1))
			if err != nil {
				return fmt.Errorf("%s: %w", r.ID, err)
			}
			r.Runs, r.Seconds = len(outcomes), cost(outcomes).Seconds()
			if last := r.Runs - 1; caught {
				r.Caught, r.Text, r.Flags = outcomes[last].Caught, brief(outcomes[last].Text), own[last].String()
			}
		}
		return record(r)
	})
}

// reaching returns the first runs that reach switch n. Runs repeat, so any other would go as it did in the control.
func reaching(n int, runs []probe.Run, control []probe.Outcome, most int) (own []probe.Run) {
	for i, run := range runs {
		if len(own) < most && slices.Contains(control[i].Reached, n) {
			run.Patience = max(minPatience, slowdown*control[i].Cost)
			own = append(own, run)
		}
	}
	return own
}

func cost(outcomes []probe.Outcome) (sum time.Duration) {
	for _, o := range outcomes {
		sum += o.Cost
	}
	return sum.Round(time.Millisecond)
}
