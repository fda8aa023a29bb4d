// Package worker runs simulations in child processes, since a process can run only one at a time.
package worker

import (
	"github.com/locksim/locksim/internal/search"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

// Job is a Batch of runs, or else one Trial.
type Job struct {
	Scenario sim.Settings

	Batch   *search.Job
	Recheck float64 // the fraction of it to run twice

	Trial  sim.Trial
	Repeat bool           // run the trial twice
	Shrink model.Property // answer with the smallest run that violates this as the trial does
	Brief  bool           // leave the history out of the answer
}

// Answer is what came of a Job.
type Answer struct {
	// Summary adds up a batch, as far as the first run that could not be trusted.
	Summary *reports.Summary
	Done    search.Done

	Scenario sim.Settings // as shrunk
	Run      *sim.Result  // nil if the trial did not finish

	// Trouble says why a run hung, panicked or did not repeat. The process that met it is replaced.
	Trouble string
}

// answerMark starts an answer, and sets it apart from whatever else the program prints.
const answerMark = "\x00simrun-answer\x00"
