// Package survey holds what a search needs of a run besides its history: the steps that a fault can be aimed at.
package survey

import (
	"time"

	"github.com/locksim/locksim/faults"
)

// Survey covers a run until its last round under faults ends.
type Survey struct {
	Steps    []Step
	Packets  []Packet        // each as it left, was held back and arrived, those between servers too
	TimeOuts []time.Duration // when a client closed a connection on which it awaited a reply
	End      time.Duration

	// Dialled are the servers that a client tried to reach in the whole run.
	Dialled []int
	// NeedsPeers says that clients can notice the state of the other servers.
	NeedsPeers bool
}

// Step is a message leaving, or a lock call returning with a hold.
type Step struct {
	At   time.Duration
	Name string // such as "acquire sent", "granted" or "get answered"

	// Moment and Nth aim a fault at it.
	Moment faults.Moment
	Nth    int

	Client  int
	Message faults.Mode   // Request or Reply, or empty for none
	Lock    bool          // the other end is one of the lock's servers
	Patient time.Duration // until when the client will wait for a reply; 0 if it has no such deadline
	// Content is equal for the exchanges of one lock call, or else for those with the same request and reply.
	Content uint64
	Changes int // events in the history before it
}

// Packet is enough to tell whether two runs have the same traffic.
type Packet struct {
	At   time.Duration
	Hash uint64
}
