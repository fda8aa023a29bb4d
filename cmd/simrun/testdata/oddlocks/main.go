// Oddlocks is simrun with locks that misbehave in some seeds, for the tests of the command.
package main

import (
	"context"
	"fmt"
	"math/rand"
	"os"
	"slices"
	"time"

	"github.com/locksim/locksim/cmd/simrun/app"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
)

type locker struct {
	sim.Locker
	before func()
}

func (l locker) Lock(ctx context.Context, r sim.Request) (sim.Hold, error) {
	if rand.Intn(50) == 0 { // the simulator seeds math/rand
		l.before()
	}
	return l.Locker.Lock(ctx, r)
}

// like returns a built-in lock under another name, which now and then calls before as it locks.
func like(builtIn, name string, before func()) sim.Lock {
	all := locks.All()
	lock := all[slices.IndexFunc(all, func(l sim.Lock) bool { return l.Name == builtIn })]
	open := lock.Open
	lock.Name, lock.Open = name, func(p *sim.Process) sim.Locker { return locker{open(p), before} }
	return lock
}

func main() {
	var calls time.Duration
	app.Main(app.Extras{Locks: []sim.Lock{
		like("none", "</script><b>x|y\n\x1b[31m`z'", func() {}),
		like("lockimpl", "chatty", func() { fmt.Print("{no newline") }),
		like("lockimpl", "panics", func() { panic("no luck") }),
		like("lockimpl", "crashes", func() { go panic("no luck"); time.Sleep(time.Second) }),
		like("lockimpl", "exits", func() { os.Exit(0) }),
		like("lockimpl", "differs", func() { calls++; time.Sleep(calls * time.Millisecond) }),
		like("lockimpl", "spins", func() {
			for {
			}
		}),
		like("none", "broken-and-panics", func() { panic("no luck") }),
	}})
}
