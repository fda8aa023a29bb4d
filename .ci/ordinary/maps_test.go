package ordinary

import (
	"fmt"
	"slices"
	"testing"

	"github.com/locksim/locksim/sim"
)

// walk numbers 40 things from a counter that outlives the run, and returns the order in which a map gives them back.
// It deletes the second half of them as soon as it has seen one.
func walk[ID int32 | uint64](t *testing.T, seed uint64, counter *ID) (order []int) {
	play(t, alone(firstRound(func(*sim.Thread) {
		things, first := map[ID]int{}, *counter
		for i := range 40 {
			things[*counter] = i
			*counter++
		}
		for id, i := range things {
			if order = append(order, i); id != first+ID(i) {
				t.Errorf("thing %d has the id %d", i, id)
			}
			for i := range 20 {
				delete(things, first+20+ID(i))
			}
		}
	})), seed)
	return order
}

func TestAMapOfIDsFromAPackageCounterRepeats(t *testing.T) {
	var small int32
	var large uint64
	orders := map[string]bool{}
	for seed := range uint64(10) {
		order := walk(t, seed, &large)
		if again, narrow := walk(t, seed, &large), walk(t, seed, &small); !slices.Equal(order, again) || !slices.Equal(order, narrow) {
			t.Errorf("seed %d: %v, then %v, and %v with smaller ids", seed, order, again, narrow)
		}
		orders[fmt.Sprint(order)] = true
		if order[0] >= 20 {
			order = order[1:]
		}
		if slices.Sort(order); len(slices.Compact(order)) != 20 || order[19] != 19 {
			t.Errorf("seed %d: the walk gave %v", seed, order)
		}
	}
	if len(orders) != 10 {
		t.Errorf("10 seeds gave %d orders", len(orders))
	}
}
