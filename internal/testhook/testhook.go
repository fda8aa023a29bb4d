// Package testhook lets sim hand a failed test's finding to package testreport, which it cannot import.
package testhook

import "encoding/json"

// WriteReport puts the report of a finding in dir. It is nil unless the test imports testreport.
var WriteReport func(dir string, f Finding) error

// Finding is the run for which a test failed.
type Finding struct {
	Test   string
	Repeat string // the command that runs the test again
	Doubt  string // why the run cannot be trusted, if it cannot

	// A sim.Case and its sim.Result. This package lies below sim, so it cannot name them.
	Case, Run json.RawMessage
}
