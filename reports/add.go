package reports

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/explored"
	"github.com/locksim/locksim/internal/formats"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

const maxTroubles = 20

// NewSummary returns the summary of no runs of a resolved scenario.
func NewSummary(s sim.Scenario) Summary {
	sum, settings := emptySummary(), s.Settings()
	sum.Scenario = &settings
	for _, kind := range s.Faults {
		sum.FaultsFired[kind] = 0
	}
	for _, p := range model.Properties() {
		if s.Applies(p) {
			sum.Properties[p] = Tally{Status: model.Unknown, Causes: map[string]int{}}
		}
	}
	return sum
}

// SummaryOf returns the summary of one run, whose statuses are the run's own. The settings are nil for a checked history.
func SummaryOf(settings *sim.Settings, r sim.Result) Summary {
	sum := emptySummary()
	sum.Scenario = settings
	for _, f := range r.Faults {
		sum.FaultsFired[f.Kind] = 0
	}
	sum.Add(r)
	for p, t := range sum.Properties {
		t.Status = r.Verdicts.Of(p).Status
		if settings == nil {
			t.FirstSeed, t.FirstDigest = nil, 0
		}
		if doubts := r.Verdicts.Of(p).Doubts; len(doubts) > 0 {
			t.doubt = doubts[0]
		}
		sum.Properties[p] = t
	}
	sum.Verdict = sum.headline()
	return sum
}

func emptySummary() Summary {
	s := Summary{
		Format: formats.Summary, FaultsFired: map[faults.Kind]int{}, Paths: map[string]int{}, Tallies: map[string]int{},
		Waits: make([]int, len(waitBounds())+1), Properties: map[model.Property]Tally{},
	}
	for _, p := range model.Properties() {
		s.Properties[p] = Tally{Status: model.Skipped, Causes: map[string]int{}}
	}
	return s
}

// Add counts one run. Call [Summary.Settle] after the last.
func (s *Summary) Add(r sim.Result) {
	s.Runs++
	s.Digest += Digest(r.Digest)
	s.Acquisitions += r.Acquisitions
	s.Work += r.Work
	s.addCost(r.Cost.Requests, r.Cost.RequestsPerGrant(), r.Cost.LongestCall.Seconds())
	wanted, unavailable := r.History.Availability()
	addSeconds(&s.SimulatedSeconds, r.Simulated.Seconds())
	addSeconds(&s.WantedSeconds, wanted.Seconds())
	addSeconds(&s.UnavailableSeconds, unavailable.Seconds())
	addCounts(s.FaultsFired, r.FaultsFired)
	addCounts(s.Paths, r.Paths)
	addCounts(s.Tallies, r.Tallies)
	bounds := waitBounds()
	for _, wait := range r.History.Waits() {
		bucket, _ := slices.BinarySearch(bounds, wait)
		s.Waits[bucket]++
	}
	seed := r.Seed
	for _, v := range r.Verdicts {
		one := tallyOf(v)
		one.FirstSeed, one.FirstDigest = &seed, Digest(r.Digest)
		s.Properties[v.Property] = s.Properties[v.Property].plus(one)
	}
}

func (s *Summary) addCost(requests int, perGrant, longestCall float64) {
	s.Requests += requests
	s.MostRequestsPerGrant, s.LongestCallSeconds = max(s.MostRequestsPerGrant, perGrant), max(s.LongestCallSeconds, longestCall)
}

// AddTrouble counts a run that hung, crashed or did not repeat.
func (s *Summary) AddTrouble(seed uint64, cause string) {
	s.includeTroubles(1, []Trouble{{seed, cause}})
}

// Include adds other runs of the same scenario. Call [Summary.Settle] after the last.
func (s *Summary) Include(o Summary) {
	s.Seeds = joinSpans(append(s.Seeds, o.Seeds...))
	if s.Explored != nil && o.Explored != nil {
		explored.Include(s.Explored, *o.Explored)
	}
	s.Interrupted = s.Interrupted || o.Interrupted
	s.Runs += o.Runs
	s.Rechecked += o.Rechecked
	s.Digest += o.Digest
	s.Acquisitions += o.Acquisitions
	s.Work += o.Work
	s.addCost(o.Requests, o.MostRequestsPerGrant, o.LongestCallSeconds)
	addSeconds(&s.SimulatedSeconds, o.SimulatedSeconds)
	addSeconds(&s.WantedSeconds, o.WantedSeconds)
	addSeconds(&s.UnavailableSeconds, o.UnavailableSeconds)
	addCounts(s.FaultsFired, o.FaultsFired)
	addCounts(s.Paths, o.Paths)
	addCounts(s.Tallies, o.Tallies)
	for i, n := range o.Waits {
		s.Waits[i] += n
	}
	for p, t := range o.Properties {
		s.Properties[p] = s.Properties[p].plus(t)
	}
	s.Unjudged = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Unjudged, o.Unjudged))))
	s.includeTroubles(o.Untrusted, o.Troubles)
}

func (s *Summary) includeTroubles(count int, troubles []Trouble) {
	s.Untrusted += count
	for _, t := range troubles {
		at, known := slices.BinarySearchFunc(s.Troubles, t, func(a, b Trouble) int { return cmp.Compare(a.Seed, b.Seed) })
		if known {
			s.Untrusted--
		} else {
			s.Troubles = slices.Insert(s.Troubles, at, t)
		}
	}
	s.Troubles = s.Troubles[:min(len(s.Troubles), maxTroubles)]
	s.Verdict = s.headline()
}

// Settle gives each property its status over all the runs, and writes the verdict.
func (s *Summary) Settle() {
	for p, t := range s.Properties {
		switch {
		case t.Unexcused > 0:
			t.Status = model.Broken
		case t.Violations > 0:
			t.Status = model.Limit
		case t.Status == model.Skipped:
		case t.TimedOut > 0, t.Exercised == 0, len(s.unfired()) > 0, slices.Contains(s.Unjudged, p):
			t.Status = model.Unknown
		default:
			t.Status = model.Held
		}
		s.Properties[p] = t
	}
	s.Seeds = weave(s.Seeds)
	s.Partial = s.Interrupted || len(s.MissingShards) > 0 || len(s.MissingSeeds) > 0
	if s.Explored != nil {
		s.settleSearch()
	}
	s.Verdict = s.headline()
}

// Samples reports whether the seed is in the fraction that runs twice. The choice depends on nothing else.
func (s Summary) Samples(seed uint64) bool {
	return float64(rand.NewPCG(seed, 0).Uint64()>>11)/(1<<53) < s.Recheck
}

func tallyOf(v model.Verdict) Tally {
	t := Tally{Status: v.Status}
	if v.Exercised {
		t.Exercised = 1
	}
	if v.TimedOut {
		t.TimedOut = 1
	}
	if v.Status == model.Broken {
		t.Unexcused = 1
	}
	if v.Status == model.Broken || v.Status == model.Limit {
		t.Violations, t.Causes = 1, map[string]int{}
		for _, violation := range v.Violations {
			t.Causes[violation.Cause] = 1
		}
	}
	return t
}

func (t Tally) plus(o Tally) Tally {
	if graver := cmp.Compare(o.rank(), t.rank()); o.rank() > 0 && (graver > 0 || graver == 0 && *o.FirstSeed < *t.FirstSeed) {
		t.FirstSeed, t.FirstDigest = o.FirstSeed, o.FirstDigest
	}
	if gravity(o.Status) > gravity(t.Status) {
		t.Status = o.Status
	}
	t.Violations += o.Violations
	t.Unexcused += o.Unexcused
	t.Exercised += o.Exercised
	t.TimedOut += o.TimedOut
	addCounts(t.Causes, o.Causes)
	return t
}

// rank orders what a first seed can show. It is zero if there is nothing to show.
func (t Tally) rank() int {
	switch {
	case t.Unexcused > 0:
		return 3
	case t.Violations > 0:
		return 2
	case t.TimedOut > 0:
		return 1
	}
	return 0
}

// addSeconds adds whole milliseconds, so that the total does not depend on the order.
func addSeconds(total *float64, seconds float64) {
	*total = (math.Round(*total*1000) + math.Round(seconds*1000)) / 1000
}

func addCounts[K comparable](total, more map[K]int) {
	for k, n := range more {
		total[k] += n
	}
}
