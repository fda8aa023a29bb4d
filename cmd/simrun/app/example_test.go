package app_test

import (
	"context"
	"time"

	"github.com/locksim/locksim/cmd/simrun/app"
	"github.com/locksim/locksim/sim"
)

// hopeful waits a little, and trusts that everyone else has finished by then.
type hopeful struct{}

func (hopeful) Lock(context.Context, sim.Request) (sim.Hold, error) {
	time.Sleep(time.Second)
	return sim.Hold{Unlock: func(context.Context) error { return nil }}, nil
}

// The body of a main function that gives all of simrun for one more lock.
func ExampleMain() {
	app.Main(app.Extras{Locks: []sim.Lock{{
		Name:  "hopeful",
		About: "waits a second, and goes ahead",
		Open:  func(*sim.Process) sim.Locker { return hopeful{} },
	}}})
}
