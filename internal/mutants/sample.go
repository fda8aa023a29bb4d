package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/locksim/locksim/internal/dice"
)

// draw splits mutants into a sample and the rest. Each has its own lot, so an edit to the lock leaves most of a sample as it was.
func draw(mutants []mutant, seed uint64, size int) (sample, rest []mutant) {
	ranked := slices.SortedStableFunc(slices.Values(mutants), func(a, b mutant) int {
		return cmp.Compare(dice.Dice(seed).For(a.id), dice.Dice(seed).For(b.id))
	})
	size = min(size, len(ranked))
	return ranked[:size], ranked[size:]
}

// without leaves out earlier samples, given as SEED:SIZE with commas between, in the order in which they were drawn.
func without(mutants []mutant, samples string) ([]mutant, error) {
	for sample := range strings.FieldsFuncSeq(samples, func(r rune) bool { return r == ',' }) {
		var seed uint64
		var size int
		if _, err := fmt.Sscanf(sample+"\n", "%d:%d\n", &seed, &size); err != nil || size < 1 {
			return nil, fmt.Errorf("-without: %q is not SEED:SIZE, such as 1:300", sample)
		}
		_, mutants = draw(mutants, seed, size)
	}
	return mutants, nil
}

func named(mutants []mutant, ids []string) (chosen []mutant, err error) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		i := slices.IndexFunc(mutants, func(m mutant) bool { return m.id == id })
		if i < 0 {
			return nil, fmt.Errorf("there is no mutant %s; -list shows them", id)
		}
		chosen = append(chosen, mutants[i])
	}
	return chosen, nil
}
