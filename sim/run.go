package sim

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/bubble"
	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/redisset"
	"github.com/locksim/locksim/sim/internal/tcp"
)

// Run is one run of a scenario, as its workload sees it.
// Call its methods from Workload.Start; Scenario and Tally may be called anywhere.
type Run struct {
	scenario Scenario
	plan     faults.Plan
	k        *observe.World
	redis    *redisset.Set // nil unless the servers are Redis
	network  *tcp.Network
	outside  *bubble.Outside

	serve      func(p *Process) Handler
	invariants []func() error
	jobRan     bool // so that the checkers have the invariant of Once to judge
	processes  []*Process
	databases  []*SQL
	phases

	holds        int64
	acquisitions int
	work         int
	lastError    string // of a handler
	longestRound time.Duration
	tallies      map[string]int
	ended        time.Duration
	exitPanic    error
	deadlocked   bool
	// freeMutexes unlocks those that the run left locked, once the bubble has ended.
	freeMutexes func()
}

// Handler does one round of work on one goroutine of a process. It returns nil if the work got done.
// An error is no failure: under faults, giving up is often the right thing to do.
type Handler func(t *Thread) error

func newRun(s Scenario, plan faults.Plan, k *observe.World) *Run {
	return &Run{scenario: s, plan: plan, k: k, network: tcp.New(k), tallies: map[string]int{}}
}

// Scenario returns the scenario, with its defaults and the seed's choices filled in.
func (r *Run) Scenario() Scenario { return r.scenario }

// Serve sets what each client process does. start is called as a process starts, and again for its successor after a crash.
func (r *Run) Serve(start func(p *Process) Handler) { r.serve = start }

// Invariant adds a check of the workload's state, made when the run ends. An error violates
// the data property. To have it traced to a fault, return one or more [Breach] values, with errors.Join.
func (r *Run) Invariant(check func() error) { r.invariants = append(r.invariants, check) }

// Tally adds n to one of the workload's own counts, which reports show.
func (r *Run) Tally(what string, n int) {
	r.k.Locked(func() {
		if !r.k.Seeded() || !r.k.Stopped() { // the deferred calls of a crashed process run only then
			r.tallies[what] += n
		}
	})
}

// Breach is an invariant found false for one key of a [Store].
type Breach struct{ Key, Problem string }

// Error implements error.
func (b Breach) Error() string { return b.Problem }

// perform makes the run, inside its bubble.
func (r *Run) perform(switches []Switch) error {
	k := r.k
	if k.Seeded() {
		k.Interleave(r.scenario.Clients, converted[observe.Switch](switches))
	}
	if r.variation.Survey {
		k.BeginSurvey()
	}
	k.Lease = r.scenario.Lease
	k.Topology = r.deploy()
	k.OnCrash = func(dead *observe.Host) { r.startProcess(dead.Index) }
	k.Aside(func() { r.scenario.Workload.Start(r) })
	if r.serve == nil {
		return errors.New("the workload's Start did not call Run.Serve")
	}
	err := k.Run(func() {
		r.beginPhases()
		for i := range r.scenario.Clients {
			r.startProcess(i + 1)
		}
		k.Arm(r.plan)
	})
	for _, p := range r.processes {
		p.exit()
	}
	r.network.Shut()
	for _, d := range r.databases {
		_ = d.direct.Close()
	}
	// Time for retries and back-offs to notice; whatever outlasts it has leaked.
	time.Sleep(2*r.scenario.Lease + time.Minute)
	r.freeMutexes = k.Abandon()
	k.Locked(func() { err = cmp.Or(err, r.exitPanic) })
	return err
}

// finish checks the invariants and stops the run. The checks are the workload's
// code, which may call back into the simulator, so they get a goroutine of their own.
func (r *Run) finish() {
	k := r.k
	if r.stopIfDeadlocked() {
		return
	}
	k.Go(func() {
		defer r.catchPanic()
		var breaches []error
		for _, check := range r.invariants {
			breaches = append(breaches, leaves(check())...)
		}
		k.Locked(func() {
			for _, err := range breaches {
				var breach Breach
				errors.As(err, &breach)
				k.Log(model.Event{Kind: model.Breach, Name: breach.Key, Text: err.Error()})
			}
			r.ended = k.Now()
			k.Stop(nil)
		})
	})
	// Long enough for the holder of a mutex to get its turn back.
	k.After(5*observe.LongestSwitch, func() {
		k.Stop(errors.New("an invariant blocked: it must only look at the workload's own state"))
	})
}

func leaves(err error) []error {
	if err == nil {
		return nil
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []error{err}
	}
	var all []error
	for _, part := range joined.Unwrap() {
		all = append(all, leaves(part)...)
	}
	if len(all) == 0 { // it wraps only nil errors, but is one itself
		return []error{err}
	}
	return all
}

func (r *Run) fail(format string, args ...any) {
	r.k.Locked(func() { r.k.Stop(fmt.Errorf(format, args...)) })
}
