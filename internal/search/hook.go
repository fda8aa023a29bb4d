package search

import "testing"

// Simulator is the function behind [RunJob]. Package sim sets it, and so need not export a way to run jobs.
var Simulator any

// RunJob does a job in a resolved sim.Scenario. It hands count the sim.Result of each run, and makes the run again if count says so.
// This package lies below sim, so it cannot name those types.
func RunJob[Scenario, Result any](s Scenario, t *testing.T, job Job, count func(Result) (twice bool)) (Done, error) {
	return Simulator.(func(Scenario, *testing.T, Job, func(Result) bool) (Done, error))(s, t, job, count)
}
