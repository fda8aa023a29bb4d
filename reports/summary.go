package reports

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/audited"
	"github.com/locksim/locksim/internal/explored"
	"github.com/locksim/locksim/internal/formats"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

// Summary adds up runs. Its size does not grow with their number, and it does not depend on their order.
type Summary struct {
	// Verdict comes first, so that the first line of the JSON warns of data loss too.
	Verdict  string        `json:"verdict"`
	Format   int           `json:"format"`
	Build    Build         `json:"build"`
	Scenario *sim.Settings `json:"scenario,omitempty"` // nil for a checked history
	// Audit is set by "simrun audit" alone. A merge leaves it out.
	Audit *audited.Audit `json:"audit,omitempty"`
	// Explored is set by "simrun explore" alone, whose runs are plans and not Seeds.
	Explored *explored.Explored `json:"explored,omitempty"`

	Seeds         []Span  `json:"seeds,omitempty"` // those tried; none for a saved case or a checked history
	Shards        *Shards `json:"shards,omitempty"`
	Partial       bool    `json:"partial"` // for any of the next three reasons
	Interrupted   bool    `json:"interrupted,omitempty"`
	MissingShards []int   `json:"missing_shards,omitempty"` // set by [Merge]
	MissingSeeds  []Span  `json:"missing_seeds,omitempty"`  // those that its shards should have had; set by [Merge]

	Runs      int     `json:"runs"`
	Recheck   float64 `json:"recheck"` // the fraction of seeds picked to run twice
	Rechecked int     `json:"rechecked"`
	Digest    Digest  `json:"digest"`

	SimulatedSeconds float64 `json:"simulated_seconds"`
	Acquisitions     int     `json:"acquisitions"`
	Work             int     `json:"work"` // rounds that the workload completed
	// WantedSeconds is how long callers held or waited for a lock, and UnavailableSeconds
	// the part of it in which they waited and nobody held it.
	WantedSeconds      float64 `json:"wanted_seconds"`
	UnavailableSeconds float64 `json:"unavailable_seconds"`
	// What the runs cost: see [sim.Cost]. All three are zero in a summary of format 1, or of a checked history.
	Requests             int     `json:"requests,omitempty"`
	MostRequestsPerGrant float64 `json:"most_requests_per_grant,omitempty"` // in any one run
	LongestCallSeconds   float64 `json:"longest_call_seconds,omitempty"`

	FaultsFired map[faults.Kind]int `json:"faults_fired"` // has every chosen kind, even at zero
	Paths       map[string]int      `json:"paths"`
	Tallies     map[string]int      `json:"tallies"`
	Waits       []int               `json:"waits"` // lock calls that waited up to 3 ms, 10 ms, 30 ms and so on to 300 s, and longer

	Properties map[model.Property]Tally `json:"properties"`
	// Unjudged are the properties that came after the build that made some of the runs. None of them is held.
	Unjudged []model.Property `json:"unjudged,omitempty"`

	Untrusted int       `json:"untrusted"`          // runs that hung, crashed or did not repeat
	Troubles  []Trouble `json:"troubles,omitempty"` // those of the lowest seeds
}

// Tally is how one property fared. Every number counts runs.
type Tally struct {
	Status     model.Status `json:"status"`
	Violations int          `json:"violations"`
	// FirstSeed is the lowest seed that shows a violated or timed-out status, and FirstDigest its run's digest.
	FirstSeed   *uint64        `json:"first_seed,omitempty"`
	FirstDigest Digest         `json:"first_digest,omitempty"`
	Causes      map[string]int `json:"causes"`
	Unexcused   int            `json:"unexcused"`
	Exercised   int            `json:"exercised"`
	TimedOut    int            `json:"timed_out"`

	doubt string // the first thing that a checked history leaves open
}

// Trouble is a run whose result cannot be trusted.
type Trouble struct {
	Seed  uint64 `json:"seed"`
	Error string `json:"error"`
}

// Build identifies the program that ran the seeds.
type Build struct {
	Version string `json:"version"`
	Go      string `json:"go"`
	GoRedis string `json:"go_redis"`
	ID      string `json:"id"` // a hash of the executable
}

// String describes the build in one line.
func (b Build) String() string {
	return fmt.Sprintf("locksim %s, build %s, %s, go-redis %s", b.Version, b.ID, b.Go, b.GoRedis)
}

// Digest covers every event of a run. The digest of several runs is the sum of theirs.
type Digest uint64

// String gives 16 hexadecimal digits.
func (d Digest) String() string { return fmt.Sprintf("%016x", uint64(d)) }

// MarshalText implements encoding.TextMarshaler.
func (d Digest) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Digest) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(textual.Fold(string(text)), 16, 64)
	if err != nil {
		return fmt.Errorf("digest %q is not 16 hexadecimal digits", text)
	}
	*d = Digest(n)
	return nil
}

// waitBounds are the upper bounds of Summary.Waits, whose one further count is of longer waits.
func waitBounds() []time.Duration {
	const ms, s = time.Millisecond, time.Second
	return []time.Duration{3 * ms, 10 * ms, 30 * ms, 100 * ms, 300 * ms, s, 3 * s, 10 * s, 30 * s, 100 * s, 300 * s}
}

// predates reports whether the summary's format is older than the property.
func (s Summary) predates(p model.Property) bool {
	first, listed := formats.FirstSummary[p]
	return !listed || s.Format < first
}

// upgraded returns the summary in today's format. What its build did not judge is unknown.
func (s Summary) upgraded() Summary {
	properties := map[model.Property]Tally{}
	maps.Copy(properties, s.Properties)
	for _, p := range model.Properties() {
		if _, present := properties[p]; !present && s.predates(p) {
			properties[p] = Tally{Status: model.Unknown, Causes: map[string]int{}}
			s.Unjudged = append(slices.Clip(s.Unjudged), p)
		}
	}
	s.Format, s.Properties = formats.Summary, properties
	return s
}

// obtainable is the share of the time that a lock was wanted in which somebody had it.
func (s Summary) obtainable() float64 {
	if s.WantedSeconds == 0 {
		return 1
	}
	return 1 - s.UnavailableSeconds/s.WantedSeconds
}

// status is the gravest status of any property, or of the audit.
func (s Summary) status() model.Status {
	worst := s.auditStatus()
	for _, tally := range s.Properties {
		if gravity(tally.Status) > gravity(worst) {
			worst = tally.Status
		}
	}
	return worst
}

// Violated lists the violated properties, the gravest first: broken before limit, then data before the rest.
func (s Summary) Violated() []model.Property {
	violated := slices.DeleteFunc(model.Properties(), func(p model.Property) bool { return s.Properties[p].Violations == 0 })
	weight := func(p model.Property) int {
		w := 2 * gravity(s.Properties[p].Status)
		if p == model.Data {
			w++
		}
		return w
	}
	slices.SortStableFunc(violated, func(a, b model.Property) int { return cmp.Compare(weight(b), weight(a)) })
	return violated
}

func gravity(s model.Status) int {
	return slices.Index([]model.Status{model.Skipped, model.Held, model.Unknown, model.Limit, model.Broken}, s)
}
