package sweep

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
	"github.com/locksim/locksim/cmd/simrun/internal/shell"
	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/internal/topologies"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/workloads"
)

// change is something that a user can do to a set-up.
type change struct {
	advice string
	config string // the setting of Redis, if no flag stands for it
	apply  func(*sim.Settings)
}

var (
	useLockimpl = change{advice: "Use lockimpl as the lock.", apply: func(s *sim.Settings) {
		if s.Lock = "lockimpl"; s.Topology == sim.Quorum || !topologies.Named(s.Topology).IsRedis() {
			if slices.Equal(s.Faults, s.Topology.Faults()) {
				s.Faults = nil
			}
			s.Topology = sim.Sentinel
		}
	}}
	useFairLock = change{advice: "Use lockimpl's fair lock.", apply: func(s *sim.Settings) {
		useLockimpl.apply(s)
		s.Lock = "lockimpl-fair"
	}}
	claimRows = change{
		advice: "Fence the database: the holder first claims the row with its token, and only the latest claimant may write.",
		apply:  func(s *sim.Settings) { s.Fence = sim.FenceClaim },
	}
	useDatabase = change{advice: "Keep the data in a database, not in Redis.", apply: func(s *sim.Settings) { s.Store = sim.InDatabase }}
	idempotency = change{advice: "Send an idempotency key with each charge, so that a second one has no effect.", apply: func(s *sim.Settings) { s.Idempotent = true }}
	keyByTick   = change{advice: "Key the job's effects by its tick, so that a second run has none.", apply: idempotency.apply}
	fullAcks    = change{advice: "Have every replica acknowledge each grant and renewal.", apply: func(s *sim.Settings) {
		if !s.NoWait { // or it cannot be had, and the other changes must do
			s.Acks = topologies.Named(s.Topology).ReplicasEach(s.Replicas)
		}
	}}
	syncWrites = change{advice: "Set appendfsync always, so that a restart loses nothing.", apply: func(s *sim.Settings) {
		if !topologies.Named(s.Topology).KeepsAll {
			s.Persist = sim.PersistAlways
		}
	}}
	noEviction = change{
		advice: "Set maxmemory-policy noeviction, so that a full Redis refuses writes and drops no lock. It is simulated by leaving out the fault evict.",
		config: "maxmemory-policy noeviction",
		apply: func(s *sim.Settings) {
			s.Faults = slices.DeleteFunc(slices.Clone(s.Faults), func(k faults.Kind) bool { return k == faults.Evict })
		},
	}
)

// cures returns the changes that keep a cause from violating p.
func cures(p model.Property, cause string) []change {
	switch kind := faults.Kind(cause); {
	case strings.HasPrefix(cause, "store-"):
		return []change{useDatabase}
	case kind == faults.Failover, kind == faults.Partition:
		return []change{fullAcks}
	case kind == faults.Restart:
		return []change{syncWrites}
	case kind == faults.Evict:
		return []change{noEviction}
	case kind == faults.Clock && p == model.Tokens: // a token comes from the clock only once the counter is lost
		return []change{fullAcks, syncWrites}
	}
	return nil
}

// precautions are for the causes that no change stops.
var precautions = map[faults.Kind]string{
	faults.Clock: "server clocks that are slewed, never stepped",
	faults.Skew:  "client clocks that keep their rate, within the lock's margin",
	faults.Pause: "a lease well above the longest pause",
	faults.Delay: "a lease well above the longest delay",
}

// candidates lists the sets of changes that might stop the violations of p, the least demanding first.
func candidates(s sim.Scenario, p model.Property, t reports.Tally) (all [][]change) {
	var ofCauses, ofFaults []change
	curable := true
	for _, cause := range slices.Sorted(maps.Keys(t.Causes)) {
		ofCauses, curable = append(ofCauses, cures(p, cause)...), curable && cures(p, cause) != nil
	}
	// Fresh seeds, or another lock, can show causes that this sweep did not.
	for _, kind := range s.Faults {
		ofFaults = append(ofFaults, cures(p, string(kind))...)
	}
	betterLock := []change{useLockimpl}
	if p == model.Fairness {
		betterLock = []change{useFairLock}
	}
	switch {
	case t.Status == model.Broken:
		all = [][]change{betterLock, slices.Concat(betterLock, ofFaults)}
	case curable:
		all = [][]change{ofCauses, slices.Concat(ofCauses, ofFaults)}
		if !s.Lock.Acks {
			all = append(all, slices.Concat(betterLock, ofCauses, ofFaults))
		}
		if slices.Contains(s.Faults, faults.Restart) { // which can set off a failover
			all = append(all, slices.Concat(ofCauses, ofFaults, []change{fullAcks}))
		}
	}
	if p == model.Data {
		harmlessRepeat := idempotency
		if s.Workload.Name == workloads.Once().Name {
			harmlessRepeat = keyByTick
		}
		all = slices.Concat([][]change{{claimRows}, {harmlessRepeat}}, all, [][]change{{useDatabase, claimRows}, {useLockimpl, claimRows}})
	}
	return all
}

// proposal is a scenario after some changes.
type proposal struct {
	scenario sim.Scenario
	advice   string
	name     string // the changes as flags, and then as settings of Redis
}

// propose leaves out the changes that are made already. It fails if that is all of them, or if one is impossible.
func (l Lab) propose(s sim.Scenario, changes []change) (proposal, bool) {
	var advice, configs []string
	changed, flagged := s, s
	for _, c := range changes {
		next, err := l.After(changed, c.apply)
		switch {
		case err != nil:
			return proposal{}, false
		case len(catalog.Changes(changed.Settings(), next.Settings())) == 0:
			continue
		case c.config != "":
			configs = append(configs, c.config)
		default:
			flagged, _ = l.After(flagged, c.apply) // it differs from changed only in its faults
		}
		changed, advice = next, append(advice, c.advice)
	}
	if flags := catalog.Changes(s.Settings(), flagged.Settings()); len(flags) > 0 {
		configs = slices.Insert(configs, 0, shell.Join(flags...))
	}
	return proposal{changed, strings.Join(advice, " "), strings.Join(configs, ", and ")}, len(advice) > 0
}

// After returns s with a change to its settings.
func (l Lab) After(s sim.Scenario, apply func(*sim.Settings)) (sim.Scenario, error) {
	settings := s.Settings()
	apply(&settings)
	return l.Catalog.Resolve(settings)
}

// Hints returns a note, if there is anything to say, on what helps against the causes that violated these properties. It runs nothing.
func (l Lab) Hints(s sim.Scenario, sum reports.Summary, violated []model.Property) []string {
	var changes []change
	var cured, hints []string
	for _, p := range violated {
		for _, cause := range slices.Sorted(maps.Keys(sum.Properties[p].Causes)) {
			cure := cures(p, cause)
			if slices.ContainsFunc(cure, func(c change) bool { _, err := l.After(s, c.apply); return err != nil }) {
				cure = append([]change{useLockimpl}, cure...) // this lock cannot do it
			}
			_, possible := l.propose(s, cure)
			switch precaution := precautions[faults.Kind(cause)]; {
			case possible:
				changes, cured = append(changes, cure...), append(cured, cause)
			case cure == nil && precaution != "":
				hints = append(hints, fmt.Sprintf("%s (against %s)", precaution, cause))
			}
		}
	}
	hints = slices.Compact(slices.Sorted(slices.Values(hints)))
	if all, ok := l.propose(s, changes); ok {
		hints = slices.Insert(hints, 0, fmt.Sprintf("%s (against %s)", all.name, textual.List(slices.Compact(slices.Sorted(slices.Values(cured))))))
	}
	if len(hints) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("What helps with %s, though not verified here: %s.", textual.List(violated), strings.Join(hints, "; "))}
}
