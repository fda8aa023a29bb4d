package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/strictjson"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
)

const (
	caseFormat   = 2
	maxCaseBytes = 1 << 20
)

// Settings is a [Scenario] as data: its lock and workload by name, and every other field that shapes a run as it is.
type Settings struct {
	Lock        string        `json:"lock"`
	Workload    string        `json:"workload"`
	Topology    Topology      `json:"topology"`
	Faults      []faults.Kind `json:"fault_kinds"`
	Fence       Fence         `json:"fence"`
	Store       Storage       `json:"store"`
	Idempotent  bool          `json:"idempotent"`
	Acks        int           `json:"acks"`
	MinReplicas int           `json:"min_replicas"`
	Persist     Persist       `json:"persist"`
	Clients     int           `json:"clients"`
	Threads     int           `json:"threads"`
	Rounds      int           `json:"rounds"`

	Lease, Hold, Think time.Duration `json:"-"`
}

// Settings returns s as data.
func (s Scenario) Settings() Settings {
	return Settings{
		Lock: s.Lock.Name, Workload: s.Workload.Name, Topology: s.Topology, Faults: s.Faults,
		Fence: s.Fence, Store: s.Store, Idempotent: s.Idempotent, Acks: s.Acks, MinReplicas: s.MinReplicas, Persist: s.Persist,
		Clients: s.Clients, Threads: s.Threads, Rounds: s.Rounds, Lease: s.Lease, Hold: s.Hold, Think: s.Think,
	}
}

// Scenario joins the settings with the code that they name. The result is not yet resolved.
func (s Settings) Scenario(lock Lock, workload Workload) Scenario {
	return Scenario{
		Lock: lock, Workload: workload, Topology: s.Topology, Faults: s.Faults,
		Fence: s.Fence, Store: s.Store, Idempotent: s.Idempotent, Acks: s.Acks, MinReplicas: s.MinReplicas, Persist: s.Persist,
		Clients: s.Clients, Threads: s.Threads, Rounds: s.Rounds, Lease: s.Lease, Hold: s.Hold, Think: s.Think,
	}
}

type plainSettings Settings

type settingsJSON struct {
	plainSettings
	Lease textual.Duration `json:"lease"`
	Hold  textual.Duration `json:"hold,omitempty"`
	Think textual.Duration `json:"think,omitempty"`
}

// MarshalJSON writes durations as text, such as "30s".
func (s Settings) MarshalJSON() ([]byte, error) {
	return json.Marshal(settingsJSON{plainSettings(s), textual.Duration(s.Lease), textual.Duration(s.Hold), textual.Duration(s.Think)})
}

// UnmarshalJSON reads what MarshalJSON writes, and refuses unknown fields.
func (s *Settings) UnmarshalJSON(data []byte) error {
	var j settingsJSON
	if err := strictjson.Unmarshal(data, &j); err != nil {
		return err
	}
	*s = Settings(j.plainSettings)
	s.Lease, s.Hold, s.Think = time.Duration(j.Lease), time.Duration(j.Hold), time.Duration(j.Think)
	s.Topology, s.Fence, s.Store, s.Persist = textual.Fold(s.Topology), textual.Fold(s.Fence), textual.Fold(s.Store), textual.Fold(s.Persist)
	for i, kind := range s.Faults {
		s.Faults[i] = textual.Fold(kind)
	}
	return nil
}

// Case is one run, saved so that it can be run again by any later build.
type Case struct {
	Scenario Settings
	Seed     uint64
	Faults   faults.Plan
	Digest   uint64 // of the run when it was saved; zero in a case written by hand

	// The violation that the run showed, if any.
	Property model.Property
	Status   model.Status
	Cause    string
}

// Case saves a run of s, with its violation of p if it has one.
func (s Scenario) Case(r Result, p model.Property) Case {
	c := Case{Scenario: s.Settings(), Seed: r.Seed, Faults: r.Faults, Digest: r.Digest}
	if v := r.Verdicts.Of(p); len(v.Violations) > 0 {
		c.Property, c.Status, c.Cause = p, v.Status, v.Violations[0].Cause
	}
	return c
}

// Trial returns the trial that runs the case again, in the scenario that c.Scenario describes.
func (c Case) Trial() Trial {
	return Trial{Seed: c.Seed, Faults: append(faults.Plan{}, c.Faults...)}
}

type caseJSON struct {
	Format   int               `json:"format"`
	Property model.Property    `json:"property,omitempty"`
	Status   model.Status      `json:"status,omitempty"`
	Cause    string            `json:"cause,omitempty"`
	Scenario json.RawMessage   `json:"scenario"`
	Seed     *uint64           `json:"seed"`
	Faults   []json.RawMessage `json:"faults"`
	Digest   string            `json:"digest"`
}

// MarshalJSON writes the case file.
func (c Case) MarshalJSON() ([]byte, error) {
	scenario, err := json.Marshal(c.Scenario)
	j := caseJSON{
		Format: caseFormat, Property: c.Property, Status: c.Status, Cause: c.Cause,
		Scenario: scenario, Seed: &c.Seed, Faults: []json.RawMessage{}, Digest: fmt.Sprintf("%016x", c.Digest),
	}
	for _, f := range c.Faults {
		fault, faultErr := json.Marshal(f)
		j.Faults, err = append(j.Faults, fault), errors.Join(err, faultErr)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(j)
}

// UnmarshalJSON reads a case file strictly. Its error names the place that is wrong.
func (c *Case) UnmarshalJSON(data []byte) error {
	var j caseJSON
	if err := strictjson.UnmarshalFormat(data, caseFormat, &j); err != nil {
		return err
	}
	switch {
	case j.Scenario == nil || string(j.Scenario) == "null":
		return errors.New(`"scenario" is missing`)
	case j.Seed == nil:
		return errors.New(`"seed" is missing`)
	case j.Faults == nil:
		return errors.New(`"faults" is missing; write [] for a run without faults`)
	}
	read := Case{Seed: *j.Seed, Faults: make(faults.Plan, len(j.Faults)), Property: textual.Fold(j.Property), Status: textual.Fold(j.Status), Cause: textual.Fold(j.Cause)}
	if err := strictjson.Unmarshal(j.Scenario, &read.Scenario); err != nil {
		return fmt.Errorf("scenario: %w", err)
	}
	for i, fault := range j.Faults {
		if err := strictjson.Unmarshal(fault, &read.Faults[i]); err != nil {
			return fmt.Errorf("faults[%d]: %w", i, err)
		}
	}
	if j.Digest != "" {
		var err error
		if read.Digest, err = strconv.ParseUint(textual.Fold(j.Digest), 16, 64); err != nil {
			return fmt.Errorf("digest %q is not 16 hexadecimal digits", j.Digest)
		}
	}
	if err := read.validate(); err != nil {
		return err
	}
	*c = read
	return nil
}

func (c Case) validate() error {
	if c.Property == "" && c.Status != "" {
		return errors.New(`"status" needs a "property"`)
	}
	if c.Property != "" {
		if err := textual.OneOf("property", c.Property, model.Properties()); err != nil {
			return err
		}
	}
	if c.Status != "" {
		if err := textual.OneOf("status", c.Status, []model.Status{model.Limit, model.Broken}); err != nil {
			return err
		}
	}
	return c.Faults.Validate()
}

// ReadCase reads a case file of up to 1 MiB. It refuses one that is cut short, comes from a newer
// format or has an unknown field. [Scenario.Resolve] and [Scenario.Admits] judge its values.
func ReadCase(r io.Reader) (Case, error) {
	var c Case
	data, err := strictjson.Read(r, maxCaseBytes)
	if err != nil {
		return c, err
	}
	err = c.UnmarshalJSON(data)
	return c, err
}
