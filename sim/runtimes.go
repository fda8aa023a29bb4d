package sim

import (
	"errors"
	"fmt"
	"regexp"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/locksim/locksim/internal/seededruntime"
	"github.com/locksim/locksim/sim/internal/bubble"
)

const wantsSeededRuntime = "needs the seeded runtime: put simrun before the go command, as in simrun go test, or simrun go build ./cmd/simrun"

// needsSeeded is an error that the seeded runtime may cure.
type needsSeeded struct{ error }

// offerSeeded adds the command that may cure err, if this is the stock runtime.
func (c testCall) offerSeeded(err error) error {
	_, hung := errors.AsType[bubble.Hang](err)
	if _, curable := errors.AsType[needsSeeded](err); !hung && !curable || seededruntime.Active() {
		return err
	}
	command := "simrun go build, in place of go build"
	if testing.Testing() {
		command = "simrun " + goTestLine(c.t)
	}
	return fmt.Errorf("%w\nThe seeded runtime runs ordinary Go code, and repeats it. Use it with: %s", err, command)
}

// runPattern selects a test and no other.
func runPattern(t *testing.T) string {
	levels := strings.Split(t.Name(), "/")
	for i, level := range levels {
		levels[i] = "^" + strings.ReplaceAll(regexp.QuoteMeta(level), "'", `\x27`) + "$"
	}
	return strings.Join(levels, "/")
}

// goTestLine is the command that runs a test again, from anywhere in its module.
func goTestLine(t *testing.T) string {
	pkg := "."
	if build, ok := debug.ReadBuildInfo(); ok && build.Path != "" && build.Path != "command-line-arguments.test" {
		pkg = strings.TrimSuffix(build.Path, ".test")
	}
	return fmt.Sprintf("go test -run '%s' %s", runPattern(t), pkg)
}
