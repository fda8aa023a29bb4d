package lockimpl

import (
	"runtime"
	"strings"
	"sync"
)

const backlogWorkers = 8

// backlog runs the user's hooks and logger away from the goroutines that keep locks.
// It has goroutines only while there is work, and drops what it has no room for.
type backlog struct {
	settings *settings
	spare    int

	mu      sync.Mutex
	idle    sync.Cond
	jobs    []func()
	room    int // beyond spare
	dropped int // and not yet logged
	workers int
}

func newBacklog(s *settings, spare int) *backlog {
	b := &backlog{settings: s, spare: spare}
	b.idle.L = &b.mu
	return b
}

// reserve makes room for a burst of n jobs.
func (b *backlog) reserve(n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.room = max(b.room, n)
}

// post never blocks.
func (b *backlog) post(job func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.jobs) >= b.room+b.spare {
		b.dropped++
		return
	}
	b.jobs = append(b.jobs, job)
	if b.workers < backlogWorkers {
		b.workers++
		go b.work()
	}
}

func (b *backlog) work() {
	finished := false
	defer func() {
		if !finished { // a job panicked or called runtime.Goexit
			defer func() { go b.work() }()
			if value := recover(); value != nil {
				b.settings.logPanic(value)
			}
		}
	}()
	for job := b.next(); job != nil; job = b.next() {
		job()
	}
	finished = true
}

// next returns a worker's next job, or nil to dismiss it.
func (b *backlog) next() (job func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch dropped := b.dropped; {
	case dropped > 0 && len(b.jobs) <= b.spare/2:
		b.dropped = 0
		return func() { b.settings.logDropped(dropped) }
	case len(b.jobs) > 0:
		job, b.jobs[0], b.jobs = b.jobs[0], nil, b.jobs[1:]
		return job
	}
	b.jobs = nil
	b.workers--
	b.idle.Broadcast()
	return nil
}

// discard drops the jobs that have not begun.
func (b *backlog) discard() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.dropped += len(b.jobs)
	b.jobs = nil
}

func (b *backlog) wait() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.workers > 0 {
		b.idle.Wait()
	}
}

// calledFromBacklog reports whether this goroutine is a worker. A hook is given no context, so only its stack can tell.
func calledFromBacklog() bool {
	callers := make([]uintptr, 64)
	for runtime.Callers(0, callers) == len(callers) {
		callers = make([]uintptr, 2*len(callers))
	}
	for _, pc := range callers {
		if strings.HasSuffix(runtime.FuncForPC(pc-1).Name(), "/lockimpl.(*backlog).work") {
			return true
		}
	}
	return false
}
