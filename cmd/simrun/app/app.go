// Package app is the simrun command, for a main package that adds locks and workloads of its own.
package app

import (
	"fmt"
	"os"

	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
	"github.com/locksim/locksim/cmd/simrun/internal/cli"
	"github.com/locksim/locksim/cmd/simrun/internal/confirm/client"
	"github.com/locksim/locksim/cmd/simrun/internal/worker"
	"github.com/locksim/locksim/sim"
)

// Extras are offered beside the built-in locks and workloads, under names of their own.
// The first of each becomes the default.
type Extras struct {
	Locks     []sim.Lock
	Workloads []sim.Workload
}

// Main runs simrun with the process's arguments, and exits. Worker processes are copies of the
// program, so each start of it must reach Main, with the same extras.
func Main(extras Extras) {
	known, err := catalog.New(extras.Locks, extras.Workloads)
	if err != nil {
		fmt.Fprintln(os.Stderr, "simrun:", err)
		os.Exit(cli.ExitUsage)
	}
	if client.IsClient() {
		client.Serve(known)
	}
	if worker.IsWorker() {
		worker.Serve(known)
	}
	os.Exit(cli.Run(known, os.Args[1:]))
}
