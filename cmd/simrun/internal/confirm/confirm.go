// Package confirm tries a case on real Redis servers, with real client processes.
//
// Real timing never repeats simulated timing, but the order of events can be repeated. So the case's simulated
// run is turned into a script: who calls the lock and the store, and between which two steps each fault strikes.
// Nothing else is arranged. The answers are the real lock's, and package model judges the history that they make.
package confirm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/redis/go-redis/v9/logging"

	"github.com/locksim/locksim/cmd/simrun/internal/confirm/client"
	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/realredis"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

const (
	maxAttempts = 3
	// maxFaults keeps a run short, since each fault takes real time. A shrunk case has one or two.
	maxFaults = 16
)

// properties are those that a few real calls can show. The others need a whole run, and all that the servers did in it.
var properties = []model.Property{model.Exclusion, model.Overlap, model.Data, model.Tokens}

// Unsupported is the error for a case that is not of a kind that can be tried.
type Unsupported struct{ Reason string }

func (u Unsupported) Error() string { return u.Reason }

func unsupported(format string, args ...any) error { return Unsupported{fmt.Sprintf(format, args...)} }

// Check says why a case cannot be tried, as far as that is plain without running it.
// An error that is not [Unsupported] is about a fault or the machine.
func Check(s sim.Scenario, c sim.Case) error {
	switch {
	case !client.Supported:
		return unsupported("confirm needs SIGSTOP, which %s lacks: run it on Linux or macOS", runtime.GOOS)
	case !slices.Contains([]sim.Topology{sim.Single, sim.Sentinel, sim.Endpoint}, s.Topology):
		return unsupported("confirm covers the topologies single, sentinel and endpoint, not %s", s.Topology)
	case s.Lock.Open == nil:
		return unsupported("workload %q brings its own lock, and confirm can run only a sim.Lock", s.Workload.Name)
	case s.Lock.ReadWrite || s.Lock.Permits > 0:
		return unsupported("confirm covers locks with one holder, and %q may have several", s.Lock.Name)
	case len(c.Faults) > maxFaults:
		return unsupported("confirm takes up to %d faults, not %d: use a shrunk case from a report", maxFaults, len(c.Faults))
	}
	if err := checkFaults(s, c.Faults); err != nil {
		return err
	}
	switch {
	case c.Property != "" && !slices.Contains(properties, c.Property):
		return unsupported("confirm judges %s, not %s", textual.List(properties), c.Property)
	case c.Property == model.Data && s.Store == sim.InRedis:
		return unsupported("confirm judges data in store db, not in store redis")
	}
	_, err := realredis.Program()
	return err
}

// applicable are the kinds of fault that attempt.apply knows.
var applicable = []faults.Kind{faults.Pause, faults.Crash, faults.Stall, faults.Restart, faults.Evict, faults.Partition, faults.Failover, faults.Drop, faults.Delay}

func checkFaults(s sim.Scenario, plan faults.Plan) error {
	var errs []error
	var kept faults.Mode
	for i, f := range plan {
		why := ""
		switch mode := cmp.Or(keeps(s, f), faults.KeepNone); {
		case f.Kind == faults.Clock:
			why = "a real server's clock is the machine's, which confirm leaves alone"
		case f.Kind == faults.Skew:
			why = "a real client's clock is the machine's, which confirm leaves alone"
		case f.Step > 0:
			why = "a real process cannot be stopped at a chosen step"
		case f.Kind == faults.Silence || f.Kind == faults.Hang:
			why = "the proxy can hold back or reset a client's traffic, but cannot silence one connection or make a dial hang"
		case f.Kind == faults.Refuse:
			why = "confirm does not make a real server load, fill up or run an endless script"
		case !slices.Contains(applicable, f.Kind):
			why = "confirm has no real form of this kind of fault"
		case f.Kind != faults.Restart:
		case mode == faults.KeepEverysec:
			why = "only a power cut, not a killed process, loses the last second"
		case kept != "" && kept != mode:
			why = "a real server keeps the same over every restart"
		default:
			kept = mode
		}
		if why != "" {
			errs = append(errs, notApplied{i + 1, f.Kind, errors.New(why)})
		}
	}
	return errors.Join(errs...)
}

// Run tries a case that passed Check, given its simulated run with a trace, and tells w what came of it.
// It reports whether the case's violation appeared.
func Run(ctx context.Context, w io.Writer, s sim.Scenario, c sim.Case, simulated sim.Result) (appeared bool, err error) {
	logging.Disable() // go-redis would log each connection that a fault breaks
	goal := chooseGoal(c, simulated.Verdicts)
	if goal.simulated && len(goal.violation.Holds) == 0 {
		return false, unsupported("the violation of %s is not traced to any lock call, so confirm has none to repeat", goal.property)
	}
	if slices.ContainsFunc(simulated.History.Events, func(e model.Event) bool { return e.Group != 0 }) {
		return false, unsupported("confirm covers calls for one name, and this run has calls for several")
	}
	src := readSource(simulated.History, c.Faults)
	if len(src.roots) == 0 {
		return false, unsupported("workload %q made no call through Thread.Lock, so confirm has none to repeat", s.Workload.Name)
	}
	src.chooseCast(goal.violation)
	t := teller{w, goal}
	for number := 1; ; number++ {
		a := newAttempt(s, goal.violation, writeScript(src, goal.violation, s.Store == sim.InDatabase, number > 1), number)
		if number == 1 {
			if err := a.script.checkStoreFaults(); err != nil {
				return false, err
			}
			t.opening(a)
		}
		history, err := a.run(ctx, simulated.History.Setup)
		if ctx.Err() != nil {
			return false, errors.New("interrupted; the servers and client processes are stopped")
		}
		found := goal.findIn(history)
		// Without a simulated violation to aim for, a slower run has no better chance.
		if !found.wanted && goal.simulated && number < maxAttempts {
			t.again(a, number, err)
			continue
		}
		if err != nil {
			return false, err
		}
		if err := a.script.unapplied(); err != nil && !found.wanted {
			return false, err
		}
		t.result(a, number, history, found)
		return found.wanted, nil
	}
}

// checkStoreFaults refuses what the store, which has no connections, cannot suffer.
func (s *script) checkStoreFaults() error {
	for _, f := range s.faults {
		if f.Kind == faults.Drop && !isServer(f.event.Node) {
			return notApplied{f.event.Fault, f.Kind, fmt.Errorf("there is no real connection to the %s to reset", f.event.Node)}
		}
	}
	return nil
}

// unapplied names each fault of the plan that did not strike.
func (s *script) unapplied() error {
	var errs []error
	for n, planned := range s.plan {
		switch i := slices.IndexFunc(s.faults, func(f *fault) bool { return f.event.Fault == n+1 }); {
		case i < 0:
			errs = append(errs, notApplied{n + 1, planned.Kind, errors.New("it never takes effect in the case's simulated run")})
		case !s.faults[i].applied:
			errs = append(errs, notApplied{n + 1, planned.Kind, errMissed})
		}
	}
	return errors.Join(errs...)
}
