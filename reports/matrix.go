package reports

import (
	"github.com/locksim/locksim/model"
)

// Matrix compares locks, with and without remedies, under each kind of fault.
type Matrix struct {
	Build    Build
	Command  string
	Workload string
	Seeds    int      // in each cell
	Columns  []string // "none", each fault kind, and "all"
	Rows     []MatrixRow
}

// MatrixRow is one lock in one set-up.
type MatrixRow struct {
	Lock     string
	Topology string
	Remedy   string       // as flags; empty for the lock as it comes
	Cells    []MatrixCell // one for each column
}

// MatrixCell is the sweep of one row under one column's faults.
type MatrixCell struct {
	Summary *Summary // nil if the topology has no such fault
	Command string
	Finding *Finding // for the gravest violated property, if there is one
}

// Status is the gravest status of any property, or Skipped for a cell without a sweep.
func (c MatrixCell) Status() model.Status {
	if c.Summary == nil {
		return model.Skipped
	}
	return c.Summary.Status()
}
