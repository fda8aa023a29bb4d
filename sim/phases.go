package sim

import (
	"fmt"
	"time"

	"github.com/locksim/locksim/model"
)

// After the faults have healed, the first few threads of each process contend for a few more rounds.
const (
	calmThreads = 3
	calmRounds  = 2
)

// phases takes a run from its rounds under faults, through the heal and the calm rounds, to its end.
type phases struct {
	variation    variation
	threads      [][]progress // by client and thread
	unfinished   int          // threads with rounds to do in this phase
	healing      bool
	calm         bool
	closing      bool
	onCalm       []func()
	calmWork     int           // rounds done in calm time
	roundsEnd    time.Duration // of the rounds under faults
	lastProgress time.Duration // the latest that any thread is known to be getting somewhere
}

// progress is how far a thread has got. It outlives a crash.
type progress struct {
	done    int  // rounds
	waiting bool // inside a call on the lock
}

func (r *Run) beginPhases() {
	s := r.scenario
	r.threads = make([][]progress, s.Clients)
	for i := range r.threads {
		r.threads[i] = make([]progress, s.Threads)
	}
	r.unfinished = s.Clients * s.Threads
	r.k.After(r.patience(), r.checkProgress)
}

// heals reports whether the run has a heal, and calm rounds after it.
func (r *Run) heals() bool { return len(r.plan) > 0 || r.variation.AlwaysHeal }

// quota is how many rounds a thread does in all.
func (r *Run) quota(thread int) int {
	if r.heals() && thread <= calmThreads {
		return r.scenario.Rounds + calmRounds
	}
	return r.scenario.Rounds
}

func (r *Run) expectProgress(until time.Duration) { r.lastProgress = max(r.lastProgress, until) }

func (r *Run) roundDone(t *Thread) {
	r.expectProgress(r.k.Now())
	t.progress.done++
	if t.progress.done == r.scenario.Rounds {
		r.unfinished--
	}
	switch {
	case r.unfinished > 0:
	case r.heals() && !r.calm:
		r.heal()
	case r.laggard() == "":
		r.close()
	}
}

// laggard names a thread that has rounds left to do.
func (r *Run) laggard() string {
	for client, threads := range r.threads {
		for i, progress := range threads {
			if progress.done < r.quota(i+1) {
				return fmt.Sprintf("thread %d of client %d", i+1, client+1)
			}
		}
	}
	return ""
}

func (r *Run) heal() {
	if r.healing {
		return
	}
	k := r.k
	r.healing, r.roundsEnd = true, k.Now()
	k.EndSurvey()
	k.Heal(func(backward time.Duration) {
		wait := 2*r.scenario.Lease + backward + r.variation.LongerCalm
		k.Log(model.Event{Kind: model.Healed, Until: k.Now() + wait})
		r.expectProgress(k.Now() + wait)
		k.After(wait, func() {
			r.calm = true
			for _, wake := range r.onCalm {
				wake()
			}
		})
	})
}

// close watches for a little over a lease, to see whether anything outlives its hold.
func (r *Run) close() {
	if !r.closing {
		r.closing = true
		r.k.EndSurvey()
		r.k.After(r.scenario.Lease*21/20+time.Second, r.finish)
	}
}

func (r *Run) patience() time.Duration { return 3*r.scenario.Lease + time.Minute }

// checkProgress moves the run on when its threads are stuck, as they are behind a lock that never frees.
func (r *Run) checkProgress() {
	k := r.k
	if k.Troubled() {
		r.expectProgress(k.Now())
	}
	if r.closing {
		return
	}
	if left := r.lastProgress + r.patience() - k.Now(); left > 0 {
		k.After(left, r.checkProgress)
		return
	}
	if r.stopIfDeadlocked() {
		return
	}
	if r.heals() && !r.healing {
		r.heal()
		k.After(r.patience(), r.checkProgress)
		return
	}
	if !r.stuckOnLock() {
		r.stopStuck()
	}
	r.close()
}

// stuckOnLock reports whether some thread is inside a call on the lock, which the liveness check may explain.
func (r *Run) stuckOnLock() bool {
	for _, threads := range r.threads {
		for _, progress := range threads {
			if progress.waiting {
				return true
			}
		}
	}
	return false
}
