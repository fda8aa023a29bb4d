package sim

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/seededruntime"
	"github.com/locksim/locksim/internal/textual"
)

// Limits of a scenario.
const (
	maxClients         = 64
	maxThreads         = 1000
	maxRounds          = 10_000
	maxContenders      = 4000
	maxAcquisitions    = 100_000
	minLease           = time.Second
	maxLease           = time.Hour
	maxLeasesLong      = 100 // of Hold and Think
	maxReplicas        = 5
	maxFailoverTimeout = 10 * time.Minute
)

const defaultLease = 30 * time.Second

// Resolve returns the scenario with its defaults filled in, or says why it cannot be run.
func (s Scenario) Resolve() (Scenario, error) {
	if s.Workload.Start == nil {
		return s, errors.New("the scenario has no workload")
	}
	if own := s.Workload.OwnLock; own != "" {
		if s.Lock.Name != "" && s.Lock.Name != own {
			return s, fmt.Errorf("workload %q calls lock %q by itself, so it cannot test %q", s.Workload.Name, own, s.Lock.Name)
		}
		s.Lock = Lock{Name: own, Topologies: s.Lock.Topologies}
	}
	if only := s.Workload.ForLock; only != "" && s.Lock.Name != only {
		return s, fmt.Errorf("workload %q is for lock %q, not %q", s.Workload.Name, only, s.Lock.Name)
	}
	if s.Lock.NeedsSeededRuntime && !seededruntime.Active() {
		return s, fmt.Errorf("lock %q %s", s.Lock.Name, wantsSeededRuntime)
	}
	if s.Lock.Permits > 0 && (s.Lock.Reentrant || s.Lock.ReadWrite) {
		return s, fmt.Errorf("lock %q has Permits, so it can be neither Reentrant nor ReadWrite", s.Lock.Name)
	}
	if l := s.Lock; (l.Permits > 0 || l.ReadWrite) && l.Fair && l.hasServer() && l.keys("a").Queue == "" {
		return s, fmt.Errorf("lock %q is Fair, so its Keys must name the list of its waiters as Queue; if it keeps no such list, leave Fair out", l.Name)
	}
	topologies := s.Lock.Topologies
	if topologies == nil {
		// A lock must say so if it knows how to use a quorum.
		topologies = topologiesWhere(func(b backEnd) bool { return b.IsRedis() && (b.Quorum == 0 || s.Lock.Open == nil) })
	}
	s.Topology = cmp.Or(s.Topology, topologies[0])
	s.Fence, s.Store, s.Persist = cmp.Or(s.Fence, FenceNone), cmp.Or(s.Store, InDatabase), cmp.Or(s.Persist, PersistAny)
	s.Lease = cmp.Or(s.Lease, defaultLease)
	s.Clients, s.Threads, s.Rounds = cmp.Or(s.Clients, s.Workload.Clients, 3), cmp.Or(s.Threads, s.Workload.Threads, 1), cmp.Or(s.Rounds, s.Workload.Rounds, 5)
	if s.Faults == nil {
		s.Faults = s.Topology.Faults()
	}
	if err := cmp.Or(s.checkWords(topologies), s.checkSizes(), s.checkServers(), s.checkRemedies()); err != nil {
		return s, err
	}
	// In one order, so that a seed does not depend on how the kinds were listed.
	s.Faults = slices.DeleteFunc(faults.Kinds(), func(k faults.Kind) bool { return !slices.Contains(s.Faults, k) })
	return s, nil
}

func (s Scenario) checkWords(topologies []Topology) error {
	err := cmp.Or(
		textual.OneOf("topology", s.Topology, Topologies()),
		textual.OneOf("fence", s.Fence, []Fence{FenceNone, FenceWrite, FenceClaim}),
		textual.OneOf("store", s.Store, []Storage{InDatabase, InRedis}),
		textual.OneOf("persist", s.Persist, []Persist{PersistAny, PersistNone, PersistEverysec, PersistAlways}),
	)
	if err == nil && !slices.Contains(topologies, s.Topology) {
		err = fmt.Errorf("lock %q cannot run on topology %s, only on: %s", s.Lock.Name, s.Topology, textual.List(topologies))
	}
	for _, kind := range s.Faults {
		err = cmp.Or(err, s.checkKind(kind))
	}
	return err
}

func (s Scenario) checkKind(kind faults.Kind) error {
	if kind == faults.Skew && !seededruntime.Active() {
		return fmt.Errorf("a skew %s", wantsSeededRuntime)
	}
	if slices.Contains(faults.Kinds(), kind) && !slices.Contains(s.Topology.Faults(), kind) {
		return fmt.Errorf("topology %s has no %s, only: %s", s.Topology, kind, textual.List(s.Topology.Faults()))
	}
	return textual.OneOf("fault", kind, s.Topology.Faults())
}

func within[T int | float64 | time.Duration](what string, value, low, high T) error {
	if !(low <= value && value <= high) { //nolint:staticcheck // NaN is neither
		return fmt.Errorf("%s must be from %v to %v, not %v", what, low, high, value)
	}
	return nil
}

func (s Scenario) checkSizes() error {
	return cmp.Or(
		within("clients", s.Clients, 1, maxClients),
		within("threads", s.Threads, 1, maxThreads),
		within("rounds", s.Rounds, 1, maxRounds),
		within("clients × threads", s.Clients*s.Threads, 1, maxContenders),
		within("clients × threads × rounds", s.acquisitions(), 1, maxAcquisitions),
		within("lease", s.Lease, minLease, maxLease),
		within("hold", s.Hold, 0, maxLeasesLong*s.Lease),
		within("think", s.Think, 0, maxLeasesLong*s.Lease),
		within("the lock's grace", s.Lock.Grace, 0, maxLease),
		within("the lock's Permits", s.Lock.Permits, 0, math.MaxInt32),
		within("the lock's MaxDrift", s.Lock.MaxDrift, 0, 1),
		within("MaxRequestsPerGrant", s.MaxRequestsPerGrant, 0, math.MaxInt),
		within("MaxCall", s.MaxCall, 0, math.MaxInt64),
	)
}

func (s Scenario) checkServers() error {
	switch b := s.Topology.backEnd(); {
	case (s.OneSlot || s.NoWait) && !b.OneAddress:
		return fmt.Errorf("one-slot and no-wait need topology %s, not %s", Endpoint, s.Topology)
	case (s.Replicas != 0 || s.FailoverTimeout != 0) && b.Replicas == 0:
		replicated := topologiesWhere(func(b backEnd) bool { return b.Replicas > 0 })
		return fmt.Errorf("replicas and failover-timeout cannot be set on topology %s, only on: %s", s.Topology, textual.List(replicated))
	}
	return cmp.Or(
		within("replicas", cmp.Or(s.Replicas, 1), 1, maxReplicas),
		within("failover-timeout", cmp.Or(s.FailoverTimeout, time.Millisecond), time.Millisecond, maxFailoverTimeout),
	)
}

func (s Scenario) checkRemedies() error {
	backEnd, replicas := s.Topology.backEnd(), s.replicas()
	switch {
	case s.Fence != FenceNone && s.Store == InRedis:
		return fmt.Errorf("fence %s needs store db: only the database checks tokens", s.Fence)
	case s.Fence != FenceNone && s.Workload.OwnLock != "":
		return fmt.Errorf("fence %s needs the lock's tokens, and workload %q calls its lock by itself: use fence none", s.Fence, s.Workload.Name)
	case s.Fence != FenceNone && !s.Lock.Tokens:
		return fmt.Errorf("fence %s needs a lock with tokens, and %q has none: use fence none", s.Fence, s.Lock.Name)
	case s.Store == InRedis && !backEnd.HoldsData:
		return fmt.Errorf("store redis needs topology single, sentinel, cluster or endpoint, not %s", s.Topology)
	case backEnd.KeepsAll && s.Persist != PersistAny && s.Persist != PersistAlways:
		return fmt.Errorf("an ensemble keeps everything: persist must be any or always, not %s", s.Persist)
	case replicas == 0 && (s.Acks != 0 || s.MinReplicas != 0):
		return fmt.Errorf("topology %s has no replicas to count: acks and min-replicas must be 0", s.Topology)
	case s.Acks < 0 || s.Acks > replicas:
		return fmt.Errorf("acks must be from 0 to %d, the replicas of a primary in topology %s, not %d", replicas, s.Topology, s.Acks)
	case s.MinReplicas < 0 || s.MinReplicas > replicas:
		return fmt.Errorf("min-replicas must be from 0 to %d, the replicas of a primary in topology %s, not %d", replicas, s.Topology, s.MinReplicas)
	case s.Acks > 0 && s.NoWait:
		return errors.New("acks needs WAIT, which no-wait refuses: acks must be 0")
	case s.Acks > 0 && s.Lock.Open != nil && !s.Lock.Acks:
		return fmt.Errorf("lock %q cannot wait for replicas: acks must be 0", s.Lock.Name)
	}
	return nil
}

func (s Scenario) acquisitions() int { return s.Clients * s.Threads * s.Rounds }

// Admits says why a plan cannot be run in the scenario, if it cannot.
func (s Scenario) Admits(plan faults.Plan) error {
	s, err := s.Resolve()
	if err = cmp.Or(err, plan.Validate()); err != nil {
		return err
	}
	servers := s.servers()
	for i, f := range plan {
		if f.Step > 0 && !seededruntime.Active() {
			return fmt.Errorf("faults[%d]: a step %s", i, wantsSeededRuntime)
		}
		if f.Linger && !s.Topology.backEnd().OneAddress {
			return fmt.Errorf("faults[%d]: linger needs topology %s, not %s", i, Endpoint, s.Topology)
		}
		if err := cmp.Or(s.checkKind(f.Kind), within("client", f.Client, 0, s.Clients), within("by", f.By, 0, s.Clients), within("server", f.Server, 0, servers)); err != nil {
			return fmt.Errorf("faults[%d]: %w", i, err)
		}
	}
	return nil
}
