// Package probe asks whether the simulator catches a changed lockimpl. The runs are played
// by a program that was built with the change, so that a crash or a hang is an answer too.
package probe

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/locksim/locksim/faults"
)

// Player is the package to build, from the repository's root.
const Player = "./internal/probe/player"

// Run is a scenario and a seed. Zero values stand for the scenario's defaults.
type Run struct {
	Lock, Workload, Topology       string
	Clients, Threads, Rounds, Acks int
	Faults                         []faults.Kind // nil for all
	Lease, Hold                    time.Duration
	Seed                           uint64

	Patience time.Duration // the processor time after which it has hung; a minute by default
}

// String returns the flags with which simrun plays the run.
func (r Run) String() string {
	text := fmt.Sprintf("-lock %s -workload %s", r.Lock, r.Workload)
	add := func(set bool, flag string, value any) {
		if set {
			text += fmt.Sprintf(" -%s %v", flag, value)
		}
	}
	var kinds []string
	for _, kind := range r.Faults {
		kinds = append(kinds, string(kind))
	}
	add(r.Topology != "", "topology", r.Topology)
	add(r.Clients > 0, "clients", r.Clients)
	add(r.Threads > 0, "threads", r.Threads)
	add(r.Rounds > 0, "rounds", r.Rounds)
	add(r.Acks > 0, "acks", r.Acks)
	add(r.Faults != nil, "faults", cmp.Or(strings.Join(kinds, ","), "none"))
	add(r.Lease > 0, "lease", r.Lease)
	add(r.Hold > 0, "hold", r.Hold)
	return text + fmt.Sprintf(" -seed %d", r.Seed)
}

// What catches a change, besides a broken property.
const (
	Hang      = "hang"       // the run used up its patience, or its memory
	Crash     = "crash"      // the process died
	NoVerdict = "no verdict" // the simulator stopped the run: it panicked, blocked or was stuck
)

// Outcome is what came of one run.
type Outcome struct {
	Caught  string // a broken property, Hang, Crash or NoVerdict; empty if the run passed
	Text    string // what was wrong
	Cost    time.Duration
	Reached []int // the mutants' switches that the run asked about
}

// Play has program play the runs in order, until one is caught. env adds to its environment.
// It returns an outcome for each run played, and whether the last was caught.
func Play(program string, runs []Run, env ...string) (outcomes []Outcome, caught bool, err error) {
	input, err := json.Marshal(runs)
	if err != nil {
		return nil, false, err
	}
	var complaints bytes.Buffer
	command := exec.Command(program)
	command.Stdin, command.Stderr = bytes.NewReader(input), &complaints
	command.Env = append(append(os.Environ(), "GOMAXPROCS=1"), env...)
	output, failure := command.Output()
	for line := range bytes.Lines(output) {
		var o Outcome
		if err := json.Unmarshal(line, &o); err != nil {
			return nil, false, fmt.Errorf("the player said %q: %w", line, err)
		}
		if outcomes = append(outcomes, o); o.Caught != "" {
			return outcomes, true, nil
		}
	}
	if len(outcomes) == len(runs) {
		return outcomes, false, failure
	}
	// Go exits with 2 for a panic or a fatal error. A signal from outside proves nothing about the change.
	if exit, ok := errors.AsType[*exec.ExitError](failure); ok && exit.ExitCode() == 2 {
		return append(outcomes, Outcome{Caught: Crash, Text: complaints.String()}), true, nil
	}
	return nil, false, errors.Join(fmt.Errorf("the player stopped after %d of %d runs: %s", len(outcomes), len(runs), &complaints), failure)
}

// Control plays the runs on every core. A catch counts only if the unchanged lock gets through the same runs,
// so here one is an error.
func Control(program string, runs []Run, env ...string) ([]Outcome, error) {
	const batch = 100
	outcomes := make([]Outcome, len(runs))
	return outcomes, Each((len(runs)+batch-1)/batch, func(i int) error {
		part := runs[i*batch : min((i+1)*batch, len(runs))]
		played, caught, err := Play(program, part, env...)
		if last := len(played) - 1; caught {
			return fmt.Errorf("the unchanged lock fails with %v\n%s: %s", part[last], played[last].Caught, played[last].Text)
		}
		copy(outcomes[i*batch:], played)
		return err
	})
}

// Each calls do for 0 to n-1, as many at a time as there are cores. It starts no more after an error.
func Each(n int, do func(i int) error) error {
	turns := make(chan error, runtime.NumCPU())
	for range cap(turns) {
		turns <- nil
	}
	var calls sync.WaitGroup
	var err error
	for i := range n {
		if err = <-turns; err != nil {
			break
		}
		calls.Go(func() { turns <- do(i) })
	}
	calls.Wait()
	for len(turns) > 0 {
		err = errors.Join(err, <-turns)
	}
	return err
}
