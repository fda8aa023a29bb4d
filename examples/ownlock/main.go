// Ownlock is all of simrun, for a lock of your own: try "go run ./examples/ownlock -seeds 100".
package main

import (
	"github.com/locksim/locksim/cmd/simrun/app"
	"github.com/locksim/locksim/sim"
)

func main() { app.Main(app.Extras{Locks: []sim.Lock{myLock}}) }
