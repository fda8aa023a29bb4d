package worker

import (
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"testing"

	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
	"github.com/locksim/locksim/internal/search"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

const workerVariable = "SIMRUN_WORKER"

// IsWorker reports whether a Pool started this process.
func IsWorker() bool { return os.Getenv(workerVariable) != "" }

// Serve answers the jobs on stdin, and exits when it closes.
func Serve(known catalog.Catalog) {
	signal.Ignore(os.Interrupt) // Ctrl-C reaches the whole process group, and is the parent's to handle
	paceCollector()
	answers := os.Stdout
	os.Stdout = os.Stderr

	jobs := make(chan Job)
	go func() {
		// Reading goes on during a job, so that a worker never outlives its parent.
		for decoder := json.NewDecoder(os.Stdin); ; {
			var job Job
			if decoder.Decode(&job) != nil {
				os.Exit(0)
			}
			jobs <- job
		}
	}()

	serve := func(t *testing.T) {
		for job := range jobs {
			line, err := json.Marshal(do(t, known, job))
			if err != nil {
				panic(err)
			}
			if _, err := fmt.Fprintf(answers, "%s%s\n", answerMark, line); err != nil {
				return
			}
		}
	}
	// A simulation needs a *testing.T, and this is the one way to get one outside go test.
	testing.Main(func(_, _ string) (bool, error) { return true, nil }, []testing.InternalTest{{Name: "simrun", F: serve}}, nil, nil)
}

func do(t *testing.T, known catalog.Catalog, job Job) (answer Answer) {
	scenario, err := known.Resolve(job.Scenario)
	switch {
	case err != nil:
		panic(fmt.Errorf("the worker does not know its parent's scenario: %w", err))
	case job.Batch != nil:
		answer.Summary, answer.Done, err = batch(t, scenario, *job.Batch, job.Recheck)
	default:
		scenario, answer.Run, err = trial(t, scenario, job)
		answer.Scenario = scenario.Settings()
	}
	if err != nil {
		answer.Trouble = err.Error()
	}
	if answer.Run != nil && job.Brief {
		answer.Run.History = model.History{}
	}
	return answer
}

func batch(t *testing.T, s sim.Scenario, job search.Job, recheck float64) (*reports.Summary, search.Done, error) {
	sum := reports.NewSummary(s)
	sum.Recheck = recheck
	done, err := search.RunJob(s, t, job, func(run sim.Result) (twice bool) {
		sum.Add(run)
		if job.Seeds == nil { // its runs share a seed
			twice = sum.Samples(run.Digest)
		} else {
			twice = sum.Samples(run.Seed)
		}
		if twice {
			sum.Rechecked++
		}
		return twice
	})
	if job.Seeds != nil {
		sum.Seeds = []reports.Span{{First: job.Seeds.First, Last: done.Seed, Step: job.Seeds.Step}}
	}
	if err != nil {
		sum.AddTrouble(done.Seed, err.Error())
	}
	return &sum, done, err
}

func trial(t *testing.T, s sim.Scenario, job Job) (sim.Scenario, *sim.Result, error) {
	run, err := s.Play(t, job.Trial)
	switch {
	case err != nil:
		return s, nil, err
	case job.Repeat:
		err = s.Repeat(t, run)
	case job.Shrink != "":
		s, run, err = s.Shrink(t, run, job.Shrink)
	}
	return s, &run, err
}
