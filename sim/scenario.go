package sim

import (
	"time"

	"github.com/locksim/locksim/faults"
)

// Fence is how the database uses fencing tokens.
type Fence string

// The fencing modes.
const (
	FenceNone  Fence = "none"
	FenceWrite Fence = "write" // a write with a token below the highest written is refused
	FenceClaim Fence = "claim" // a read claims the row, and only the latest claimant may write
)

// Storage is where the shared data lives.
type Storage string

// The places for shared data.
const (
	InDatabase Storage = "db"
	InRedis    Storage = "redis" // on the lock's own servers
)

// Persist is what a Redis server keeps over a restart.
type Persist string

// The persistence settings.
const (
	PersistAny      Persist = "any" // varies by seed
	PersistNone     Persist = "none"
	PersistEverysec Persist = "everysec"
	PersistAlways   Persist = "always"
)

// Scenario is a set-up to put under test. A seed picks one run of it.
// Every field but Workload may be left at its zero value, which stands for its default.
type Scenario struct {
	// Lock is what Thread.Lock takes. Leave it out if the workload calls a lock of its own.
	Lock     Lock
	Workload Workload

	Topology Topology // by default the first of Lock.Topologies, or Sentinel
	// Faults are the kinds that plans are drawn from. Nil means all that the topology has;
	// an empty slice means none.
	Faults []faults.Kind

	Fence       Fence
	Store       Storage
	Idempotent  bool // the payment gateway takes an idempotency key
	Acks        int  // replicas that must acknowledge a grant or renewal
	MinReplicas int  // Redis's min-replicas-to-write
	Persist     Persist

	// Replicas is how many follow each primary, from 1 to 5. By default it is 2, and 1 in a Cluster.
	Replicas int
	// FailoverTimeout is Sentinel's down-after-milliseconds, or cluster-node-timeout, from 1 ms to 10 minutes. Most drawn
	// failovers then take that long and an election, and the rest are quick, as planned ones are. By default it varies by seed.
	FailoverTimeout time.Duration
	// On an Endpoint, OneSlot keeps each script, transaction and command to one hash slot, and NoWait refuses WAIT.
	OneSlot, NoWait bool

	Lease time.Duration // 30 s by default
	// Hold is the longest critical section, and Think the longest gap between two.
	// By default they vary by seed, from milliseconds to several leases.
	Hold, Think time.Duration

	// Processes, goroutines in each, and rounds by each goroutine. The workload has the defaults.
	Clients, Threads, Rounds int

	// If set, Sweep, Explore, Rapid and Script fail for a run whose [Cost] is higher.
	MaxRequestsPerGrant int
	MaxCall             time.Duration

	// Isolated gives each run a fresh operating-system process, for libraries that keep state in package variables.
	// That process runs the test again as far as the call that makes the run, so the test must get there the same way each time.
	Isolated bool
}
