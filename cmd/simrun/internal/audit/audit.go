// Package audit turns the facts of a live Redis into risks and a scenario, and verifies the change for each risk.
// A risk follows from those facts and not from a simulation, so no lucky sweep can hide one.
package audit

import (
	"fmt"
	"slices"
	"time"

	"github.com/locksim/locksim/cmd/simrun/internal/audit/live"
	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/audited"
	"github.com/locksim/locksim/sim"
)

// Given is what the user's flags say. It describes the clients, and fills in for what the servers will not tell.
type Given struct {
	Settings        sim.Settings
	Policy          string // maxmemory-policy
	Replicas        *int
	ClockDifference *time.Duration
}

// Clients resolves the flags that need no deployment to be right or wrong.
func (g Given) Clients(known catalog.Catalog) (sim.Scenario, error) {
	s := g.Settings
	return known.Resolve(sim.Settings{Lock: s.Lock, Workload: s.Workload, Lease: s.Lease, Acks: min(s.Acks, 1)})
}

// Assessment is an audit whose changes are yet to be verified.
type Assessment struct {
	Audit    audited.Audit
	Scenario sim.Scenario

	live.Deployment
	given    Given
	settings sim.Settings // of the scenario, while it takes shape
	clients  sim.Scenario
	trials   map[string]trial // by the name of their risk
}

// Assess judges a deployment. It fails if the flags describe no scenario that the deployment could have.
func Assess(known catalog.Catalog, d live.Deployment, given Given) (*Assessment, error) {
	clients, err := given.Clients(known)
	if err != nil {
		return nil, err
	}
	a := &Assessment{
		Audit:      audited.Audit{Deployment: d.Name, Risks: []audited.Risk{}, Unknown: []audited.Unknown{}, RuledOut: []audited.Fact{}},
		Deployment: d, given: given, settings: given.Settings, clients: clients, trials: map[string]trial{},
	}
	a.settings.Lock = clients.Lock.Name
	replicas := a.countReplicas()
	if err := a.chooseTopology(replicas); err != nil {
		return nil, err
	}
	a.describe(replicas)
	a.checkEviction()
	a.checkFailover(replicas)
	a.checkRestart()
	a.checkClocks(replicas)
	a.checkAccess(replicas)

	if a.settings.Faults == nil {
		a.settings.Faults = a.settings.Topology.Faults()
	}
	for _, kind := range a.Audit.RuledOut {
		a.settings.Faults = without(a.settings.Faults, faults.Kind(kind.Name))
	}
	a.Scenario, err = known.Resolve(a.settings)
	return a, err
}

func without(kinds []faults.Kind, kind faults.Kind) []faults.Kind {
	return slices.DeleteFunc(slices.Clone(kinds), func(k faults.Kind) bool { return k == kind })
}

func (a *Assessment) risk(name, text string, change audited.Change) {
	a.Audit.Risks = append(a.Audit.Risks, audited.Risk{Name: name, Text: text, Change: change})
}

func (a *Assessment) unknown(name, reason, flag string) {
	a.Audit.Unknown = append(a.Audit.Unknown, audited.Unknown{Name: name, Reason: reason, Flag: flag})
}

func (a *Assessment) fact(name, value string) {
	a.Audit.Facts = append(a.Audit.Facts, audited.Fact{Name: name, Value: value})
}

func (a *Assessment) ruleOut(kind faults.Kind, why string) {
	a.Audit.RuledOut = append(a.Audit.RuledOut, audited.Fact{Name: string(kind), Value: why})
}

func (a *Assessment) note(text string) { a.Audit.Notes = append(a.Audit.Notes, text) }

// overruled notes a flag that is more hopeful than the servers.
func (a *Assessment) overruled(flag string) {
	a.note(fmt.Sprintf("%s is overruled where a server says otherwise.", flag))
}
