// Package formats has the format numbers of cases and summaries. A build writes these, and reads none newer.
//
// Whatever a release could not read needs a number above that release's.
package formats

import "github.com/locksim/locksim/model"

// A summary holds a scenario and counts faults, so a new topology or kind of fault raises both.
const (
	Case    = 2
	Summary = 2
)

// FirstSummary is the format from which every summary has a property. A new property gets a new format.
var FirstSummary = map[model.Property]int{
	model.Exclusion: 1, model.Overlap: 1, model.Data: 1, model.Tokens: 1, model.Outcome: 1, model.Liveness: 1, model.Fairness: 1,
}
