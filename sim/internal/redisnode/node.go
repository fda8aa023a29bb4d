// Package redisnode is one simulated Redis server: a passive, deterministic state machine with no
// goroutine, socket or timer of its own. Its owner supplies the clock, carries bytes to and from
// sessions, and moves writes between nodes. A node is not safe for concurrent use.
//
// miniredis runs the data commands. The node adds what miniredis lacks or does otherwise than Redis:
// expiry, replication, cluster routing, pub/sub, transactions and scripts.
package redisnode

import (
	"maps"
	"slices"
	"time"
)

// Config connects a node to the simulation. Now is required, and so are After and Linked except on a Sentinel.
type Config struct {
	// Addr is where clients reach the node.
	Addr string
	// Now is this server's clock, which may jump either way. TIME and expiry follow it.
	Now func() time.Time
	// After calls f once d has passed. It times out WAIT and the blocking pops.
	After func(d time.Duration, f func())
	// Outside runs a job outside the simulation, and returns its panic. It is nil where there is no simulation.
	Outside func(job func()) error
	// OnWrite is called on a primary once for each command, script or EXEC that wrote or published,
	// before the reply is sent. by is nil for expiry and Put. Apply and Load do not call it.
	OnWrite func(w Write, by *Session)
	// Homes is shared by the nodes of a deployment. If nil, the node has its own.
	Homes Homes
	// Linked reports whether a replica has its primary's data and is connected to it.
	Linked func() bool
	// Monitored is what a Sentinel tells the client that is asking. It is nil unless this is a Sentinel.
	Monitored func() Monitored
	// Route says who serves a slot. It is nil unless this is a cluster node.
	Route func(slot int) Route
	// Slots is the map that a cluster node gives a session. If nil, CLUSTER SLOTS and SHARDS are not modelled.
	Slots func(to *Session) []SlotRange
	// OneSlot keeps each command, transaction and script to one slot, as a proxy in front of shards does. NoWait refuses WAIT.
	OneSlot, NoWait bool
	// OnUnmodelled names a command or option that the node does not model. The run must stop:
	// the client gets an error that real Redis would not have sent.
	OnUnmodelled func(command string)
	// OnHangUp asks for the session's connection to be closed after the replies already sent, as
	// Redis does after QUIT and to a wait cut short by demotion. If nil, the session stays open.
	OnHangUp func(s *Session)
}

// A Change is the state of a key after a write.
type Change struct {
	Key     string
	Value   *Value // nil if the key is gone
	Expired bool   // it is gone because its time ran out
}

// A Message is one PUBLISH, or SPUBLISH if Sharded.
type Message struct {
	Channel, Payload string
	Sharded          bool
}

// A Write is one atomic step of the replication stream.
type Write struct {
	Offset int64 // one more than the previous Write's
	// Changes are in the order in which keys were first touched. A write that leaves a key
	// as it was, such as a repeated PEXPIRE, still counts.
	Changes   []Change
	Published []Message
	flushed   bool // it emptied a database
}

// A Node is one Redis server. It starts as an empty primary.
type Node struct {
	config Config
	now    time.Time // read once for each command, so time stands still in a script or EXEC

	started    time.Time
	restarts   int
	askedNames []string // by which clients have asked a Sentinel for its primary, sorted

	keys     map[string]*entry
	expiries expiryQueue
	offset   int64
	pending  Write          // what the running command has done so far
	touched  map[string]int // where each key is in pending.Changes

	primary      string // empty on a primary
	replicas     []Replica
	refuseWrites bool
	refusal      Refusal
	onRefusal    func(*Session)
	waiting      []*wait

	pops   []*blockedPop // in order of arrival
	filled []string      // keys written since those were last served

	lastSessionID int64
	sessions      []*Session // the open ones, by id
	watchers      map[string][]*Session
	subscribers   [families]map[string][]*Session
	scripts       map[string]*script

	everTracked   bool
	readers       map[string][]*Session // who is to be told when a key changes
	invalidations []invalidation

	call    call
	running *Session     // whose command call is, while it runs
	picks   int64        // how many commands have picked at random
	engine  *engine      // borrowed at first use
	sandbox *interpreter // borrowed at first use
}

// New returns an empty primary.
func New(config Config) *Node {
	if config.Homes == nil {
		config.Homes = Homes{}
	}
	return &Node{
		config:   config,
		started:  config.Now().Add(-24 * time.Hour), // so that no client takes it for just restarted
		keys:     map[string]*entry{},
		touched:  map[string]int{},
		watchers: map[string][]*Session{},
		readers:  map[string][]*Session{},
		scripts:  map[string]*script{},
	}
}

// Release hands what is costly to build over to later nodes. Call it at the end of a run.
func (n *Node) Release() {
	if n.engine != nil {
		n.engine.release()
	}
	if n.sandbox != nil {
		interpreters.put(n.sandbox)
	}
	n.engine, n.sandbox = nil, nil
}

// Get returns a key's value, or nil. It ignores expiry that has not been processed yet.
func (n *Node) Get(key string) *Value {
	if e := n.keys[key]; e != nil {
		return e.value
	}
	return nil
}

// Snapshot returns every key's value, in a map that is the caller's to keep.
func (n *Node) Snapshot() map[string]*Value {
	data := make(map[string]*Value, len(n.keys))
	for key, e := range n.keys {
		data[key] = e.value
	}
	return data
}

// Load replaces all data, as a full sync or a restart does.
func (n *Node) Load(data map[string]*Value, offset int64) {
	n.invalidateAll()
	for key := range n.keys {
		n.replace(key, nil)
	}
	for key, value := range data {
		n.replace(key, value)
	}
	n.offset = offset
	n.sendInvalidations(nil)
}

// Apply performs a primary's write on this replica.
func (n *Node) Apply(w Write) {
	if w.flushed {
		n.invalidateAll()
	}
	for _, change := range w.Changes {
		n.replace(change.Key, change.Value)
		if !w.flushed || change.Value != nil {
			n.invalidate(change.Key)
		}
	}
	n.offset = w.Offset
	n.sendInvalidations(nil)
	for _, m := range w.Published {
		n.Deliver(m)
	}
}

// Offset is that of the last write made or applied.
func (n *Node) Offset() int64 { return n.offset }

// Put makes one write that no client asked for, such as an eviction or a key's migration.
func (n *Node) Put(changes []Change) {
	for _, change := range changes {
		n.write(change)
	}
	n.commit(nil)
	n.servePops()
}

// FlushScripts empties the script cache.
func (n *Node) FlushScripts() { clear(n.scripts) }

// replace sets or, with nil, removes a key, without recording a Write.
func (n *Node) replace(key string, value *Value) {
	n.outdate(key)
	n.breakWatches(key)
	n.store(key, value)
}

// write makes a change, which miniredis has yet to learn, as part of the pending Write.
func (n *Node) write(change Change) {
	n.outdate(change.Key)
	n.record(change)
}

// record is write for a change that miniredis has made, or that is only to a TTL.
func (n *Node) record(change Change) {
	n.modified(change.Key)
	n.recordUnwatched(change)
}

// modified tells those who watch or track a key.
func (n *Node) modified(key string) {
	n.breakWatches(key)
	n.invalidate(key)
}

func (n *Node) recordUnwatched(change Change) {
	n.store(change.Key, change.Value)
	if len(n.pops) > 0 && change.Value != nil {
		n.filled = append(n.filled, change.Key)
	}
	if i, ok := n.touched[change.Key]; ok {
		n.pending.Changes[i] = change
		return
	}
	n.touched[change.Key] = len(n.pending.Changes)
	n.pending.Changes = append(n.pending.Changes, change)
}

// commit ends the pending Write, if there is one.
func (n *Node) commit(by *Session) {
	w := n.pending
	if w.Changes == nil && w.Published == nil && !w.flushed {
		return
	}
	n.pending = Write{}
	clear(n.touched)
	if n.primary == "" { // a replica's PUBLISH stays local
		n.offset++
		w.Offset = n.offset
		if by != nil {
			by.lastWrite = n.offset
		}
		if n.config.OnWrite != nil {
			n.config.OnWrite(w, by)
		}
	}
	n.sendInvalidations(by)
	for _, m := range w.Published {
		n.Deliver(m)
	}
}

func sortedKeys[V any](m map[string]V) []string {
	if len(m) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(m))
}
