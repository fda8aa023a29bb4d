package observe

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
)

// Topology is a set of servers of one kind. It adds them with AddNode, logs their facts and reports their moments.
type Topology interface {
	// Watch is called before each lock call on name. It returns the name's shard, or "" if there are no shards.
	Watch(name string, keys Keys) (shard string)
	// Primary is the server that a fault means if it names none. The lock name may be empty.
	Primary(name string) *Host
	// Serves says which shard a server belongs to, and whether every client may notice if it is out of action.
	Serves(server *Host) (shard string, noticed bool)
	// NeedsPeers says whether clients notice when the servers cannot reach each other.
	NeedsPeers() bool
	// Inject applies a failover, restart, clock, evict, reshard or refuse fault, with Strike.Begin
	// and Strike.End. If the fault cannot take effect now, it calls neither.
	Inject(s *Strike)
}

// Where is who reached a moment. Only Client is always set.
type Where struct {
	Client, Server *Host
	Name           string
}

// Strike is a fault of the plan, aimed.
type Strike struct {
	faults.Fault
	Number         int
	Client, Server *Host
	Name           string // the lock of the moment, or the one used last

	w     *World
	began time.Duration
	seen  int    // how often its moment has come
	place string // where in its code the client was struck, if that is known
}

type injector struct {
	// Topology must be set before Run.
	Topology Topology
	// OnCrash starts a successor to a dead client.
	OnCrash func(dead *Host)
	// Lease bounds what one lost message explains.
	Lease time.Duration

	hangs     []*Strike
	onNewHost []func(*Host)

	waiting       []*Strike // for their moments
	messageFaults []*Strike // drops, delays and silences that wait for their messages
	lastName      string
	active        int
	backward      time.Duration
	healed        func(backward time.Duration)
}

// Arm sets the plan's triggers.
func (w *World) Arm(plan faults.Plan) {
	for i, f := range plan {
		if modes := f.Kind.Modes(); f.Mode == "" && modes != nil {
			f.Mode = modes[0]
		}
		s := &Strike{Fault: f, Number: i + 1, w: w}
		if f.Moment != "" {
			w.waiting = append(w.waiting, s)
		} else {
			s.launch(Where{})
		}
	}
}

// Heal drops the triggers that have not been reached, and calls healed once the
// other faults have ended, with the sum of all backward moves of clocks.
func (w *World) Heal(healed func(backward time.Duration)) {
	w.waiting, w.healed = nil, healed
	w.active++
	w.finishOne()
}

// SetBack notes that the clock which expires keys has gone back by d, if d is above 0.
// It also does so when a replica takes over from a primary whose clock was ahead.
func (w *World) SetBack(d time.Duration) { w.backward += max(d, 0) }

// Troubled reports whether a fault is in effect or due.
func (w *World) Troubled() bool { return w.active > 0 }

func (w *World) finishOne() {
	if w.active--; w.active == 0 && w.healed != nil {
		healed := w.healed
		w.healed, w.messageFaults = nil, nil
		for i := range w.clients {
			w.clients[i].strikes = nil
		}
		healed(w.backward)
	}
}

// Moment reports that a client reached m. Call it before sending the message that belongs to the moment.
func (w *World) Moment(m faults.Moment, where Where) {
	w.surveyor.moment(m, where.Client)
	if len(w.waiting) == 0 {
		return
	}
	w.lastName = cmp.Or(where.Name, w.lastName)
	for _, s := range w.waiting {
		if s.Moment != m || s.By != 0 && s.By != where.Client.Index {
			continue
		}
		if s.seen++; s.seen == max(s.Nth, 1) {
			s.launch(where)
		}
	}
}

// Using tells faults that have no moment which lock to aim at.
func (w *World) Using(name string) { w.lastName = name }

func (s *Strike) launch(where Where) {
	w := s.w
	w.active++
	strike := func() {
		s.aim(where)
		s.apply()
		w.finishOne()
	}
	// These catch the message of the moment, or its connection. The others let its step finish.
	catches := s.Kind == faults.Silence || s.At == 0 && (s.Step > 0 || s.Kind == faults.Pause || s.Kind == faults.Drop || s.Kind == faults.Delay)
	if s.Moment != "" && catches {
		strike()
	} else {
		w.After(s.At+1, strike)
	}
}

func (s *Strike) aim(where Where) {
	w := s.w
	s.Name = cmp.Or(where.Name, w.lastName)
	if s.Client = where.Client; s.Fault.Client > 0 || s.Client == nil {
		s.Client = w.find(Client, max(s.Fault.Client, 1))
	}
	if s.Server = where.Server; s.Fault.Server > 0 {
		s.Server = w.find(Node, s.Fault.Server)
	}
	if s.Server == nil || s.Server.Role != Node {
		s.Server = w.Topology.Primary(s.Name)
	}
}

// find returns the newest host with that role and index.
func (w *World) find(role Role, index int) *Host {
	for _, h := range slices.Backward(w.hosts) {
		if h.Role == role && h.Index == index {
			return h
		}
	}
	return nil
}

// Begin records that the fault takes effect on client and server, either of which may be nil.
func (s *Strike) Begin(client, server *Host, format string, args ...any) {
	w := s.w
	w.active++
	w.Fired[s.Kind]++
	s.began = w.Now()
	if s.Kind == faults.Clock {
		w.SetBack(-s.Shift)
	}
	w.Log(model.Event{
		Kind: model.Fault, Fault: s.Number, Cause: string(s.Kind),
		Client: client.name(), Node: server.name(), Text: fmt.Sprintf(format, args...),
	})
}

// Detail adds to the event that Begin has just logged: the key that the fault struck, and the index of a second
// server or the rate of a drift. Both follow from the run so far, so the digest does without them.
func (s *Strike) Detail(key string, value int) {
	e := &s.w.Events[len(s.w.Events)-1]
	e.Name, e.Value = key, int64(value)
}

// Left is how much of the fault is still to come. A failover lasts at least until it is detected.
func (s *Strike) Left() time.Duration { return max(s.began+max(s.Length, s.Detect)-s.w.Now(), 0) }

// End records that the fault is over, and that what it damaged has been put right or is about to be.
func (s *Strike) End() {
	s.w.Log(model.Event{Kind: model.FaultEnd, Fault: s.Number, Cause: string(s.Kind)})
	s.w.finishOne()
}

// Hit records that the fault keeps client from server for d from now. A nil client is every client, a nil server every server.
func (s *Strike) Hit(client, server *Host, d time.Duration) { s.hit(client, server, nil, d) }

// HitMachineOf is Hit for a fault that also touches the processes that replace client after a crash.
func (s *Strike) HitMachineOf(client, server *Host, d time.Duration) {
	w, until := s.w, s.w.Now()+d
	s.Hit(w.find(Client, client.Index), server, d)
	w.onNewHost = append(w.onNewHost, func(h *Host) {
		if h.Role == Client && h.Index == client.Index && w.Now() < until {
			s.Hit(h, server, until-w.Now())
		}
	})
}

func (s *Strike) hit(client, server *Host, call *Call, d time.Duration) {
	w := s.w
	e := model.Event{
		Kind: model.Hit, Fault: s.Number, Cause: string(s.Kind),
		Client: client.name(), Node: server.name(), Until: w.Now() + max(d, 0),
	}
	if server != nil {
		if e.Store = server.Role == Service || server.Role == Client; server.Role == Node && (client == nil || client.Discovering == 0) {
			e.Shard, _ = w.Topology.Serves(server)
		}
	}
	if call != nil {
		e.Hold = call.Hold
	}
	w.Log(e)
}

func (h *Host) name() string {
	if h == nil {
		return ""
	}
	return h.Name
}
