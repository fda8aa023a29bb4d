package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/formats"
	"github.com/locksim/locksim/internal/seededruntime"
	"github.com/locksim/locksim/internal/strictjson"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
)

const maxCaseBytes = 1 << 20

// Case is one run, saved so that it can be run again by any later build.
type Case struct {
	Scenario Settings
	Seed     uint64
	Faults   faults.Plan
	Digest   uint64 // of the run when it was saved; zero in a case written by hand

	Seeded   bool     // it was run on the seeded runtime
	Switches []Switch // as in a [Trial]

	// The violation that the run showed, if any.
	Property model.Property
	Status   model.Status
	Cause    string
}

// Case saves a run of s, with its violation of p if it has one.
func (s Scenario) Case(r Result, p model.Property) Case {
	c := Case{Scenario: s.Settings(), Seed: r.Seed, Faults: r.Faults, Digest: r.Digest}
	if c.Seeded = seededruntime.Active(); c.Seeded {
		c.Switches = r.Switches
	}
	if v := r.Verdicts.Of(p); len(v.Violations) > 0 {
		c.Property, c.Status, c.Cause = p, v.Status, v.Violations[0].Cause
	}
	return c
}

// Trial returns the trial that runs the case again, in the scenario that c.Scenario describes.
func (c Case) Trial() Trial {
	trial := Trial{Seed: c.Seed, Faults: append(faults.Plan{}, c.Faults...), Switches: slices.Clone(c.Switches)}
	if !c.Seeded && seededruntime.Active() && c.Switches == nil {
		trial.Switches = []Switch{} // it had none
	}
	return trial
}

var runtimeNames = map[bool]string{false: "stock", true: "seeded"}

type caseJSON struct {
	Format   int               `json:"format"`
	Property model.Property    `json:"property,omitempty"`
	Status   model.Status      `json:"status,omitempty"`
	Cause    string            `json:"cause,omitempty"`
	Runtime  string            `json:"runtime"`
	Scenario json.RawMessage   `json:"scenario"`
	Seed     *uint64           `json:"seed"`
	Faults   []json.RawMessage `json:"faults"`
	Switches []json.RawMessage `json:"switches,omitzero"`
	Digest   string            `json:"digest"`
}

// MarshalJSON writes the case file.
func (c Case) MarshalJSON() ([]byte, error) {
	scenario, err := json.Marshal(c.Scenario)
	j := caseJSON{
		Format: formats.Case, Property: c.Property, Status: c.Status, Cause: c.Cause, Runtime: runtimeNames[c.Seeded],
		Scenario: scenario, Seed: &c.Seed, Digest: fmt.Sprintf("%016x", c.Digest),
	}
	var faultsErr, switchesErr error
	j.Faults, faultsErr = marshalEach(append(faults.Plan{}, c.Faults...))
	j.Switches, switchesErr = marshalEach(c.Switches)
	if err = errors.Join(err, faultsErr, switchesErr); err != nil {
		return nil, err
	}
	return json.Marshal(j)
}

// UnmarshalJSON reads a case file strictly. Its error names the place that is wrong.
func (c *Case) UnmarshalJSON(data []byte) error {
	var j caseJSON
	if err := strictjson.UnmarshalFormat(data, formats.Case, &j); err != nil {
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
	read := Case{Seed: *j.Seed, Property: textual.Fold(j.Property), Status: textual.Fold(j.Status), Cause: textual.Fold(j.Cause)}
	if err := strictjson.Unmarshal(j.Scenario, &read.Scenario); err != nil {
		return fmt.Errorf("scenario: %w", err)
	}
	var err error
	if read.Faults, err = unmarshalEach[faults.Fault]("faults", j.Faults); err != nil {
		return err
	}
	if read.Switches, err = unmarshalEach[Switch]("switches", j.Switches); err != nil {
		return err
	}
	runtime := cmp.Or(textual.Fold(j.Runtime), runtimeNames[false])
	if err := textual.OneOf("runtime", runtime, []string{runtimeNames[false], runtimeNames[true]}); err != nil {
		return err
	}
	read.Seeded = runtime == runtimeNames[true]
	if j.Digest != "" {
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
	if len(c.Switches) > 0 && !c.Seeded {
		return errors.New(`"switches" need "runtime": "seeded"`)
	}
	return cmp.Or(c.Faults.Validate(), validateSwitches(c.Switches))
}

func marshalEach[T any](list []T) (texts []json.RawMessage, err error) {
	text, err := json.Marshal(list)
	if err == nil {
		err = json.Unmarshal(text, &texts)
	}
	return texts, err
}

// unmarshalEach reads a list one item at a time, so that an error can give the place. A nil list stays nil.
func unmarshalEach[T any](name string, texts []json.RawMessage) (list []T, err error) {
	if texts != nil {
		list = make([]T, len(texts))
	}
	for i, text := range texts {
		if err := strictjson.Unmarshal(text, &list[i]); err != nil {
			return nil, fmt.Errorf("%s[%d]: %w", name, i, err)
		}
	}
	return list, nil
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
