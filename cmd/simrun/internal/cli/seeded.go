package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
	"github.com/locksim/locksim/internal/seededruntime/patch"
)

const goUsage = `Usage: simrun go ARGS

Runs the go command with the seeded runtime, on which ordinary Go code repeats,
a pause stops a whole process, and the seed explores interleavings.

  simrun go test ./...              run your tests
  simrun go build ./cmd/simrun      build a simrun that sweeps on it
  simrun go env GOFLAGS GOROOT      the settings that give it to an IDE or a debugger

It exits as go does. It knows Go 1.26 and 1.27, and writes only to your cache.
`

// runGo runs the go command with the seeded runtime.
func runGo(_ catalog.Catalog, args []string) (int, error) {
	if len(args) == 0 {
		fmt.Fprint(os.Stderr, goUsage)
		return ExitUsage, nil
	}
	if args[0] == "-h" || args[0] == "-help" || args[0] == "--help" {
		fmt.Print(goUsage)
		return ExitOK, nil
	}
	cmd, err := patch.Command(args...)
	if err != nil {
		return ExitUsage, err
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	if err := cmd.Start(); err != nil {
		return ExitUsage, err
	}
	go func() {
		for received := range signals {
			_ = cmd.Process.Signal(received) // it may have ended
		}
	}()
	err = cmd.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return max(exit.ExitCode(), ExitBroken), nil
	}
	return ExitOK, err
}
