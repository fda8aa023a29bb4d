// Package switches is what a rewritten copy of the lock calls to learn which mutant is on.
// Mutants are numbered from 1. None is on unless the overlay adds a file that chooses one.
package switches

import (
	"cmp"
	"sync"
)

var (
	chosen int

	mu      sync.Mutex
	reached []bool
)

// On reports whether mutant n is on, and notes that it was reached.
func On(n int) bool {
	if chosen != 0 {
		return n == chosen
	}
	mu.Lock()
	defer mu.Unlock()
	for len(reached) <= n {
		reached = append(reached, false)
	}
	reached[n] = true
	return false
}

// TakeReached returns the mutants that were reached since the last call, while none was on.
func TakeReached() (numbers []int) {
	mu.Lock()
	defer mu.Unlock()
	for n, yes := range reached {
		if yes {
			numbers = append(numbers, n)
		}
	}
	clear(reached)
	return numbers
}

// Pick stands in for a constant.
func Pick[T any](n int, mutated, original T) T {
	if On(n) {
		return mutated
	}
	return original
}

// Compare stands in for <, <=, > or >=. Mutant n moves the bound, which shows only
// if a equals b, so nothing else counts as reaching it.
func Compare[T cmp.Ordered](n int, operator string, a, b T) bool {
	switch {
	case a == b:
		return On(n) != (operator == "<=" || operator == ">=")
	case operator[0] == '<':
		return a < b
	}
	return a > b
}
