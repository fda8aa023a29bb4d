package confirm

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/locksim/locksim/internal/fence"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

// store is the database and the gateway of a real run, with the scenario's fencing mode.
// Callers send it the reads and writes that they made in the simulated run.
type store struct {
	record *record
	rule   fence.Rule // the database's
	// guarded are the keys on which the workload's invariant was false in the simulated run.
	guarded map[string]bool

	rows   map[string]*row
	seen   map[reading]int64 // the version that a caller read
	astray map[*call]bool    // callers that read another value than in the simulated run, on which their writes were based
	writes int64
}

type row struct {
	last  model.Event // has the value, its version and its writer
	guard fence.Guard
}

type reading struct {
	caller *call
	key    string
}

func newStore(r *record, mode sim.Fence, simulated []model.Event) *store {
	rule := fence.Rule{Write: mode == sim.FenceWrite, Claim: mode == sim.FenceClaim}
	s := &store{record: r, rule: rule, guarded: map[string]bool{}, rows: map[string]*row{}, seen: map[reading]int64{}, astray: map[*call]bool{}}
	for _, e := range simulated {
		if e.Kind == model.Breach {
			s.guarded[e.Name] = true
		}
	}
	return s
}

// apply runs e, a read or a write of the simulated run, for a real caller with the given token.
func (s *store) apply(e model.Event, caller *call, token int64) {
	if s.rows[e.Name] == nil {
		// A row starts as the callers that are left out had left it.
		s.rows[e.Name] = &row{last: model.Event{Value: e.Value, Text: e.Text}}
	}
	row, rule := s.rows[e.Name], s.rule
	if e.Node == "gateway" {
		rule = fence.Rule{Once: e.Guarded}
	}
	if e.At, e.Token, e.Version = 0, token, 0; e.Kind == model.Read {
		s.read(e, row, caller, rule)
	} else {
		s.write(e, row, caller, rule)
	}
}

func (s *store) read(e model.Event, row *row, caller *call, rule fence.Rule) {
	if !row.guard.Read(rule, caller.Hold, e.Token) {
		s.astray[caller] = true
		s.record.log(model.Event{Kind: model.Note, Node: e.Node, Text: fmt.Sprintf("the database refuses %s's claim on %s: its token is stale", e.Client, e.Name)})
		return
	}
	s.astray[caller] = s.astray[caller] || e.Value != row.last.Value
	s.seen[reading{caller, e.Name}] = row.last.Version
	e.Value, e.Version, e.Text = row.last.Value, row.last.Version, row.last.Text
	s.record.log(e)
}

func (s *store) write(e model.Event, row *row, caller *call, rule fence.Rule) {
	if !row.guard.Write(rule, e.Token) {
		e.Result = model.Refused
		s.record.log(e)
		return
	}
	s.writes++
	e.Result, e.Version = model.OK, s.writes
	s.record.log(e)
	if version, read := s.seen[reading{caller, e.Name}]; read && version != row.last.Version && s.guarded[e.Name] {
		s.record.log(model.Event{Kind: model.Breach, Name: e.Name, Text: fmt.Sprintf(
			"%s was set to %s by a caller that had not seen it become %s", e.Name, describe(e), describe(row.last))})
	}
	row.last, s.seen[reading{caller, e.Name}] = e, e.Version
}

func describe(e model.Event) string { return cmp.Or(e.Text, strconv.FormatInt(e.Value, 10)) }
