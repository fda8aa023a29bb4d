// Package client runs a lock's callers in real processes, which are copies of the running program.
// The parent says when each call starts. What comes of it is up to the lock and its servers.
package client

import (
	"time"

	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

// Setup is the first thing that a process is told.
type Setup struct {
	Name     string
	Index    int
	Scenario sim.Settings // with the real lease

	Addr, MasterName string
	Timeout          time.Duration // go-redis's, for dials, reads and writes
}

// Verb is what an Order asks for.
type Verb string

// The verbs.
const (
	Lock   Verb = "lock"
	GiveUp Verb = "give-up"
	Unlock Verb = "unlock"
	// Prepare has the caller check its hold, as it must before a call to the store, and stop just short of sending.
	Prepare Verb = "prepare"
	Send    Verb = "send"

	heard Verb = "heard" // answers a Report that beginsCall
)

// Order is the next step for one caller.
type Order struct {
	Verb Verb
	// Root is the outermost lock call, which stands for the caller. Hold is that call or a re-entry.
	Root, Hold int64
	Request    sim.Request // for Lock
	Access     int         // for Prepare: numbers the call to the store
}

// The kinds of Report that are not those of a history.
const (
	Prepared model.Kind = "prepared" // Result says whether the hold allows the call
	Sent     model.Kind = "sent"     // the call to the store itself

	ready model.Kind = "ready"
)

// Report is something that a caller did or was told. Its times are on the machine's clock, which all processes share.
type Report struct {
	Kind      model.Kind
	At, Until time.Time
	Hold      int64
	Access    int
	Result    model.Result
	Token     int64
	Text      string
}

// beginsCall reports whether the caller waits until the parent has the report. The proxy tells an acquire from a release
// by these reports, and on a busy machine the request would get there first.
func (r Report) beginsCall() bool { return r.Kind == model.Lock || r.Kind == model.Unlock }
