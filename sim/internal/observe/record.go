package observe

import (
	"github.com/cespare/xxhash/v2"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/dice"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/kernel"
)

// Record is what a run leaves behind.
type Record struct {
	Events []model.Event
	Digest uint64
	Fired  map[faults.Kind]int
	Paths  map[string]int
	// Requests counts what clients have sent to the lock's servers.
	Requests int
	// Tracing says whether messages are wanted in the history.
	Tracing bool

	clock *kernel.Kernel
}

func newRecord(clock *kernel.Kernel, trace bool) Record {
	return Record{
		Events: make([]model.Event, 0, 256), Fired: map[faults.Kind]int{}, Paths: map[string]int{},
		Tracing: trace, clock: clock,
	}
}

// Log adds an event to the history, at the present time.
func (r *Record) Log(e model.Event) {
	e.At = r.clock.Now()
	r.Events = append(r.Events, e)
	for _, n := range [...]int64{int64(e.At), int64(e.Thread), e.Hold, e.Parent, e.By, e.Token, int64(e.Lease), int64(e.Until), e.Value, e.Version, int64(e.Fault)} {
		r.fold(uint64(n))
	}
	for _, s := range [...]string{string(e.Kind), e.Client, e.Node, e.Name, string(e.Result), e.Cause} {
		r.fold(xxhash.Sum64String(s))
	}
	if e.Kind == model.Breach {
		r.fold(xxhash.Sum64String(e.Text))
	}
}

// Infer adds an event that follows from the others and the bytes sent, and so leaves the digest as it is.
func (r *Record) Infer(e model.Event) {
	e.At = r.clock.Now()
	r.Events = append(r.Events, e)
}

// Note adds a step worth telling to the history.
func (r *Record) Note(node, text string) {
	r.Log(model.Event{Kind: model.Note, Node: node, Text: text})
}

// Reached counts a rare path.
func (r *Record) Reached(path string) { r.Paths[path]++ }

func (r *Record) fold(n uint64) { r.Digest = dice.Mix(r.Digest, n) }
