package confirm

import (
	"regexp"
	"slices"
	"sync"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/faultnet"
	"github.com/locksim/locksim/model"
)

// trap catches one message of a client at the proxy, and holds it until it is freed.
type trap struct {
	client string
	moment faults.Moment // if empty, any message about a lock will do
	reply  bool          // of that direction
	// onCatch, if set, runs in place of holding the message.
	onCatch func()

	caught chan struct{}
	freed  chan struct{}
	free   func()
	held   faultnet.Message // once caught
}

func (t *trap) sprung() bool {
	select {
	case <-t.caught:
		return true
	default:
		return false
	}
}

// traps sees every message between a client and a server.
type traps struct {
	observer *observer

	mu    sync.Mutex
	armed []*trap
	all   []*trap
}

func (ts *traps) arm(t *trap) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t.caught, t.freed = make(chan struct{}), make(chan struct{})
	t.free = sync.OnceFunc(func() {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		ts.armed = slices.DeleteFunc(ts.armed, func(other *trap) bool { return other == t })
		close(t.freed)
	})
	ts.armed, ts.all = append(ts.armed, t), append(ts.all, t)
}

func (ts *traps) freeAll() {
	for _, t := range ts.all {
		t.free()
	}
}

var (
	subscribing = regexp.MustCompile(`(?i)^\*\d+\r\n\$\d+\r\n[ps]?subscribe\r\n`)
	published   = regexp.MustCompile(`^[*>]\d+\r\n\$\d+\r\n[ps]?message\r\n`)
)

// moments says what a message stands for, and whether it is about a lock at all.
func (ts *traps) moments(m faultnet.Message) (moments []faults.Moment, aboutLock bool) {
	switch {
	case m.Reply && published.Match(m.Data):
		return []faults.Moment{faults.Woken}, true
	case !m.Reply && subscribing.Match(m.Data):
		return []faults.Moment{faults.SubscribeSent}, true
	}
	names, r := ts.observer.namesIn(m.Request), ts.observer.record
	for _, name := range names {
		switch {
		case m.Reply && m.Data[0] == '-': // nothing ran, and the server may be a replica by now
		case m.Reply:
			moments = append(moments, ts.observer.answered(m, name)...)
		case r.callOf(m.Client, name, model.Unlock) != 0:
			moments = append(moments, faults.ReleaseSent)
		case r.callOf(m.Client, name, model.Lock) != 0:
			moments = append(moments, faults.AcquireSent)
		default:
			moments = append(moments, faults.RenewalSent)
		}
	}
	return moments, len(names) > 0
}

func (ts *traps) see(m faultnet.Message) {
	if clientIndex(m.Client) == 0 || m.Server == faultnet.Sentinel {
		return
	}
	moments, aboutLock := ts.moments(m)
	if !aboutLock {
		return
	}
	holding := ts.spring(m, moments)
	ts.observer.record.log(model.Event{Kind: model.Message, Client: m.Client, Node: m.Server, Reply: m.Reply})
	for _, t := range holding {
		<-t.freed
	}
}

func (ts *traps) spring(m faultnet.Message, moments []faults.Moment) (holding []*trap) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, t := range ts.armed {
		if t.sprung() || t.client != m.Client || !slices.Contains(moments, t.moment) && (t.moment != "" || t.reply != m.Reply) {
			continue
		}
		if t.held = m; t.onCatch != nil {
			t.onCatch()
		} else {
			holding = append(holding, t)
		}
		close(t.caught)
	}
	return holding
}
