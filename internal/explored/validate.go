package explored

import (
	"cmp"
	"fmt"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
)

// Validate spells the keywords as the project does, and reports what no search can have written.
func Validate(e *Explored) error {
	if e.Depth < 1 || e.Depth > MaxDepth {
		return fmt.Errorf("depth %d is not from 1 to %d", e.Depth, MaxDepth)
	}
	for i := range e.Findings {
		f := &e.Findings[i]
		f.Property, f.Status, f.Cause = textual.Fold(f.Property), textual.Fold(f.Status), textual.Fold(f.Cause)
		err := cmp.Or(
			textual.OneOf("property", f.Property, model.Properties()),
			textual.OneOf("status", f.Status, []model.Status{model.Limit, model.Broken}),
			f.Faults.Validate(),
		)
		if f.Faults == nil || len(f.Faults) != len(f.Steps) || len(f.Faults) > e.Depth {
			err = fmt.Errorf("it has %d faults and %d steps, at depth %d", len(f.Faults), len(f.Steps), e.Depth)
		}
		if err != nil {
			return fmt.Errorf("findings[%d]: %w", i, err)
		}
	}
	for i := range e.Cells {
		c := &e.Cells[i]
		c.Kind, c.Status = textual.Fold(c.Kind), textual.Fold(c.Status)
		err := cmp.Or(
			textual.OneOf("status", c.Status, []model.Status{model.Held, model.Unknown, model.Limit, model.Broken}),
			faults.Plan{{Kind: c.Kind}}.Validate(),
		)
		if c.Depth < 1 || c.Depth > e.Depth || c.Plans < 1 {
			err = fmt.Errorf("%d plans of depth %d is impossible", c.Plans, c.Depth)
		}
		if err != nil {
			return fmt.Errorf("cells[%d]: %w", i, err)
		}
	}
	return nil
}
