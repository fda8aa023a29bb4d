// Package cli reads simrun's command line, and turns results into output and an exit status.
package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
	"github.com/locksim/locksim/cmd/simrun/internal/rerun"
	"github.com/locksim/locksim/cmd/simrun/internal/sweep"
	"github.com/locksim/locksim/cmd/simrun/internal/worker"
	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/reports"
)

// The exit statuses.
const (
	ExitOK        = 0
	ExitBroken    = 1 // a property is broken, or a required one is violated
	ExitUsage     = 2 // bad usage or input
	ExitUntrusted = 3 // the result cannot be trusted
)

// A command returns an exit status. An error is printed, and with ExitOK it means ExitUsage.
type command func(known catalog.Catalog, args []string) (int, error)

func subcommands() map[string]command {
	return map[string]command{"audit": runAudit, "explore": explore, "list": list, "matrix": runMatrix, "margin": runMargin, "check": check, "confirm": runConfirm, "merge": merge, "go": runGo}
}

// Run runs the command line args, and returns the exit status.
func Run(known catalog.Catalog, args []string) int {
	run := simulate
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		name := textual.Fold(args[0])
		if name == "help" {
			return Run(known, append(args[1:min(2, len(args))], "-h"))
		}
		if err := textual.OneOf("subcommand", name, slices.Sorted(maps.Keys(subcommands()))); err != nil {
			complain(withoutLogins(err, args))
			return ExitUsage
		}
		run, args = subcommands()[name], args[1:]
	}
	status, err := run(known, args)
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return status
	}
	complain(withoutLogins(err, args))
	if status == ExitOK {
		return ExitUsage
	}
	return status
}

func complain(err error) {
	for line := range strings.Lines(err.Error()) {
		fmt.Fprintln(os.Stderr, "simrun:", story.Plain(strings.TrimSuffix(line, "\n")))
	}
}

// openLab starts handling interrupts. The first one ends the context, and a second the process.
func openLab(known catalog.Catalog, workers int, commands rerun.Commands) (context.Context, sweep.Lab, func()) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) }) // one Ctrl-C can arrive twice, through a wrapper
	lab := sweep.Lab{Pool: worker.NewPool(workers), Catalog: known, Rerun: commands}
	return ctx, lab, lab.Pool.Close
}

func terminal() reports.Terminal {
	width, _, err := term.GetSize(int(os.Stdout.Fd()))
	return reports.Terminal{Width: width, Color: err == nil && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}
