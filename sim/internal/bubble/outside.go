package bubble

import (
	"sync"
	"sync/atomic"
)

// Outside runs jobs for a bubble on a goroutine that is not in it, where sockets, files and the clock are real.
type Outside struct {
	jobs chan func()
	// The bubble waits for a job at a mutex that the outside holds, since no other wait
	// keeps both time and the turn still on the seeded runtime. Jobs use the two by turns.
	gates   [2]sync.Mutex
	next    int
	busy    atomic.Bool
	closers []func()
	closed  chan struct{}
}

func newOutside() *Outside {
	o := &Outside{jobs: make(chan func(), 1), closed: make(chan struct{})}
	o.gates[0].Lock()
	go o.work()
	return o
}

func (o *Outside) work() {
	defer close(o.closed)
	for gate := 0; ; gate = 1 - gate {
		job := <-o.jobs
		if job == nil {
			break
		}
		o.busy.Store(true)
		job()
		o.busy.Store(false)
		o.gates[1-gate].Lock()
		o.gates[gate].Unlock()
	}
	for _, f := range o.closers {
		f()
	}
}

// Do runs job while simulated time stands still, and returns its panic, if any. Callers must take turns.
// The job must keep a time limit of its own, as the watchdog leaves it alone.
func (o *Outside) Do(job func()) (err error) {
	gate := &o.gates[o.next]
	o.next = 1 - o.next
	o.jobs <- func() {
		defer func() {
			if cause := recover(); cause != nil {
				err = Panic(cause)
			}
		}()
		job()
	}
	gate.Lock()
	defer gate.Unlock()
	return err
}

// OnClose has f called once the bubble has ended or hung. Only a job may call it.
func (o *Outside) OnClose(f func()) { o.closers = append(o.closers, f) }

func (o *Outside) close() {
	o.jobs <- nil
	<-o.closed
}
