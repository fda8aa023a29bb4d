package faults

import (
	"errors"
	"fmt"
	"time"

	"github.com/locksim/locksim/internal/textual"
)

const (
	maxFaults   = 1000
	maxDuration = 30 * 24 * time.Hour
)

// Validate reports the first fault that makes no sense, by its place in the plan.
func (p Plan) Validate() error {
	if len(p) > maxFaults {
		return fmt.Errorf("faults: %d is over the limit of %d", len(p), maxFaults)
	}
	for i, f := range p {
		if err := f.validate(); err != nil {
			return fmt.Errorf("faults[%d]: %w", i, err)
		}
	}
	return nil
}

func (f Fault) validate() error {
	if err := textual.OneOf("kind", f.Kind, kinds(true)); err != nil {
		return err
	}
	for _, d := range []struct {
		name  string
		value time.Duration
	}{{"at", f.At}, {"length", f.Length}, {"detect", f.Detect}, {"notify", f.Notify}, {"shift", f.Shift.Abs()}} {
		if d.value < 0 || d.value > maxDuration {
			return fmt.Errorf("%s %v is not between 0 and %v", d.name, d.value, maxDuration)
		}
	}
	switch {
	case f.Nth < 0 || f.Client < 0 || f.Server < 0:
		return errors.New("nth, client and server cannot be negative")
	case f.Moment == "" && f.Nth != 0:
		return errors.New("nth needs a moment")
	case f.By < 0:
		return errors.New("by cannot be negative")
	case f.Moment == "" && f.By != 0:
		return errors.New("by needs a moment")
	case f.Kind == Silence && f.Length != 0:
		return errors.New("a silence has no length: it is for good")
	case f.Mode != "" && f.Kind.Modes() == nil:
		return fmt.Errorf("a %s has no mode", f.Kind)
	case f.OneWay != "" && f.Kind != Partition:
		return errors.New("only a partition can be one_way")
	case f.Shift != 0 && f.Kind != Clock && f.Kind != Skew:
		return errors.New("only a clock fault or a skew has a shift")
	case f.Key < 0:
		return errors.New("key cannot be negative")
	case f.Key > 0 && f.Kind != Evict:
		return errors.New("only an eviction has a key")
	case f.Step < 0:
		return errors.New("step cannot be negative")
	case f.Step > 0 && f.Kind != Pause && f.Kind != Crash:
		return errors.New("only a pause or a crash has a step")
	case (f.Detect != 0 || f.Notify != 0) && f.Kind != Failover:
		return errors.New("only a failover has detect and notify")
	case f.Linger && f.Kind != Failover:
		return errors.New("only a failover lets connections linger")
	case f.Mode == Drift && f.Shift.Abs() >= f.Length:
		return errors.New("a drift's shift must be shorter than its length")
	case f.Mode == Drift && f.Kind == Skew && f.Shift.Abs() > f.Length/2:
		return errors.New("a client's drift can shift its clock by half of its length at most")
	}
	return errors.Join(
		optional("mode", f.Mode, f.Kind.Modes()),
		optional("moment", f.Moment, append(Moments(), Sent, Answered)),
		optional("one_way", f.OneWay, []Mode{Request, Reply}),
	)
}

func optional[S ~string](what string, value S, allowed []S) error {
	if value == "" {
		return nil
	}
	return textual.OneOf(what, value, allowed)
}
