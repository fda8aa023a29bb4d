package locks

import (
	"context"

	"github.com/locksim/locksim/sim"
)

// None lets everyone in. It shows that the checkers can fail.
func None() sim.Lock {
	return sim.Lock{
		Name: "none", About: "no lock at all: everyone gets in",
		Topologies: sim.Topologies(),
		Keys:       func(string) sim.Keys { return sim.Keys{} },
		Open:       func(*sim.Process) sim.Locker { return open{} },
	}
}

type open struct{}

func (open) Lock(context.Context, sim.Request) (sim.Hold, error) {
	return sim.Hold{Unlock: func(context.Context) error { return nil }}, nil
}
