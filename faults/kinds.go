package faults

import (
	"github.com/locksim/locksim/internal/seededruntime"
	"github.com/locksim/locksim/internal/topologies"
)

// Kind is a kind of fault.
type Kind string

// The kinds of fault. [Kind.About] describes each.
const (
	Pause     Kind = "pause"
	Partition Kind = "partition"
	Failover  Kind = "failover"
	Crash     Kind = "crash"
	Drop      Kind = "drop"
	Delay     Kind = "delay"
	Stall     Kind = "stall"
	Restart   Kind = "restart"
	Clock     Kind = "clock"
	Evict     Kind = "evict"
	Reshard   Kind = "reshard"
	Silence   Kind = "silence"
	Hang      Kind = "hang"
	Refuse    Kind = "refuse"
	Skew      Kind = "skew" // only on the seeded runtime
)

type entry struct {
	kind      Kind
	about     string
	needs     topologies.Need
	seeded    bool     // it needs the seeded runtime
	modes     []Mode   // the default first
	weakSpots []Moment // where it is most likely to do harm; a repeat makes one likelier
}

// table is every kind. Seeds draw from its lists by position, so a new kind goes last, and the lists stay as they are.
var table = []entry{{
	kind: Pause, about: "a client process stops, as in a GC pause, and goes on",
	weakSpots: []Moment{WriteSent, WriteSent, Read, Granted, ReleaseSent, Holding},
}, {
	kind: Partition, about: "links go silent; their bytes may arrive after the heal",
	modes:     []Mode{ClientLinks, OneLink, StoreLinks, ServerLinks, ReplicaLinks},
	weakSpots: []Moment{WriteSent, Holding, Granted, RenewalSent, ReleaseSent, Woken},
}, {
	kind: Failover, about: "a replica takes over, without the writes that it had not received", needs: topologies.NeedsStandby,
	modes:     []Mode{Killed, CutOff, CutOffWithReplica},
	weakSpots: []Moment{Granted, Granted, AcquireSent, Renewed, Released},
}, {
	kind: Crash, about: "a client process dies for good, and a new one starts",
	weakSpots: []Moment{Granted, Holding, Queued, Woken},
}, {
	kind: Drop, about: "a connection is reset before a request runs, or before its reply",
	modes:     []Mode{Reply, Request},
	weakSpots: []Moment{Granted, Released, AcquireSent, ReleaseSent, RenewalSent, Renewed, Woken},
}, {
	kind: Delay, about: "one request or reply is late",
	modes:     []Mode{Reply, Request},
	weakSpots: []Moment{AcquireSent, Granted, ReleaseSent, Released, RenewalSent, Renewed, WriteSent},
}, {
	kind: Stall, about: "a server stops answering for a while",
	weakSpots: []Moment{AcquireSent, RenewalSent, ReleaseSent},
}, {
	kind: Restart, about: "a server comes back with everything, without its last second, or empty",
	modes:     []Mode{KeepNone, KeepEverysec, KeepAlways},
	weakSpots: []Moment{Granted, Holding, Renewed, Released},
}, {
	kind: Clock, about: "a server's clock jumps or drifts",
	modes:     []Mode{Jump, Drift},
	weakSpots: []Moment{Granted, Holding, Renewed, Released},
}, {
	kind: Evict, about: "a key with a TTL goes early", needs: topologies.NeedsRedis,
	weakSpots: []Moment{Holding, Renewed, Read},
}, {
	kind: Reshard, about: "a cluster slot moves", needs: topologies.NeedsSlots,
	weakSpots: []Moment{Holding, Queued, AcquireSent, ReleaseSent},
}, {
	kind: Silence, about: "one connection goes silent for good, with no reset",
	weakSpots: []Moment{SubscribeSent, Woken, AcquireSent, Granted, RenewalSent, ReleaseSent, Released},
}, {
	kind: Hang, about: "a client's dials hang for a while",
	weakSpots: []Moment{AcquireSent, Granted, RenewalSent, ReleaseSent},
}, {
	kind: Refuse, about: "a server answers LOADING, OOM or BUSY for a while", needs: topologies.NeedsRedis,
	modes:     []Mode{Loading, OutOfMemory, Busy},
	weakSpots: []Moment{AcquireSent, Holding, RenewalSent, ReleaseSent, SubscribeSent, Woken},
}, {
	kind: Skew, about: "a client's wall clock jumps, or its clocks drift", seeded: true,
	modes:     []Mode{Jump, Drift},
	weakSpots: []Moment{AcquireSent, Granted, Holding, Renewed},
}}

func init() {
	for _, e := range table {
		topologies.NeedOf[string(e.kind)] = e.needs
	}
}

// Kinds lists every kind that this program can inject. [Skew] is one only if it was built with simrun go.
func Kinds() []Kind { return kinds(seededruntime.Active()) }

func kinds(seeded bool) (kinds []Kind) {
	for _, e := range table {
		if seeded || !e.seeded {
			kinds = append(kinds, e.kind)
		}
	}
	return kinds
}

func (k Kind) entry() entry {
	for _, e := range table {
		if e.kind == k {
			return e
		}
	}
	return entry{}
}

// About describes k in a line.
func (k Kind) About() string { return k.entry().about }

// Modes lists the modes of k, if it has any.
func (k Kind) Modes() []Mode { return append([]Mode(nil), k.entry().modes...) }
