package search

import (
	"cmp"
	"slices"
	"time"

	"github.com/locksim/locksim/faults"
)

// Space is what a search needs to know of its scenario.
type Space struct {
	faults.Space
	Shards  int  // that can each fail over
	Persist bool // the scenario says what a restart keeps, whatever its mode
}

// longest outlasts a lease, and after that a client's retries.
func (s Space) longest() time.Duration { return s.Lease + max(s.Lease, 30*time.Second) }

// Family is variants of a fault that often come to the same, so that one job tries them all. The narrowest come first.
type Family []faults.Fault

// families puts the partitions of one client, or of one server, together. Every other variant is alone.
func (s Space) families() (all []Family) {
	type target struct{ client, server int }
	partitions := map[target]int{}
	for _, f := range s.variants() {
		whose := target{client: max(f.Client, 1)}
		if f.Mode == faults.ServerLinks || f.Mode == faults.ReplicaLinks {
			whose = target{server: max(f.Server, 1)}
		}
		if i, known := partitions[whose]; known && f.Kind == faults.Partition {
			all[i] = append(all[i], f)
			continue
		}
		if f.Kind == faults.Partition {
			partitions[whose] = len(all)
		}
		all = append(all, Family{f})
	}
	for _, family := range all {
		slices.Reverse(family) // the table of kinds has the widest modes first, and forms has both ways first
	}
	return all
}

// variants lists each kind, mode and target, at its longest.
func (s Space) variants() (all []faults.Fault) {
	for _, kind := range s.Kinds {
		modes := kind.Modes()
		if modes == nil || kind == faults.Restart && s.Persist {
			modes = []faults.Mode{""}
		}
		for _, mode := range modes {
			for _, f := range s.forms(faults.Fault{Kind: kind, Mode: mode, Length: s.longest()}) {
				all = append(all, s.targets(f)...)
			}
		}
	}
	return all
}

// forms fills in the fields that only some kinds have.
func (s Space) forms(f faults.Fault) []faults.Fault {
	forms := []faults.Fault{f}
	switch f.Kind {
	case faults.Drop, faults.Evict, faults.Silence:
		forms[0].Length = 0
	case faults.Partition:
		if f.Mode == faults.ReplicaLinks && s.Servers == 1 {
			return nil
		}
		return vary(forms, func(f *faults.Fault, way faults.Mode) { f.OneWay = way }, "", faults.Request, faults.Reply)
	case faults.Clock, faults.Skew:
		if f.Mode == faults.Jump {
			return vary(forms, func(f *faults.Fault, shift time.Duration) { f.Length, f.Shift = 0, shift }, s.longest(), -s.longest())
		}
		// Within the hundredth that a lock allows for, and well outside it.
		return vary(forms, func(f *faults.Fault, perMille time.Duration) { f.Shift = f.Length / 1000 * perMille }, 9, 300, -300)
	case faults.Failover:
		forms[0] = s.detecting(f, cmp.Or(s.FailoverTimeout, s.longest()))
		if s.Linger {
			return vary(forms, func(f *faults.Fault, linger bool) { f.Linger = linger }, false, true)
		}
	}
	return forms
}

// detecting has a failover promote after d, and the old primary come back a lease later.
func (s Space) detecting(f faults.Fault, d time.Duration) faults.Fault {
	f.Detect, f.Length = d, d+s.Lease
	return f
}

// targets aims f at each client and server that it can be aimed at.
func (s Space) targets(f faults.Fault) []faults.Fault {
	clients, servers := 0, s.Servers
	switch f.Kind {
	case faults.Pause, faults.Crash, faults.Drop, faults.Delay, faults.Silence, faults.Hang, faults.Skew:
		clients, servers = s.Clients, 0
	case faults.Reshard:
		servers = 0
	case faults.Failover:
		if servers = s.Shards; f.Mode != faults.Killed && !f.Linger {
			clients = s.Clients
		}
	case faults.Partition:
		switch f.Mode {
		case faults.ClientLinks, faults.StoreLinks:
			clients, servers = s.Clients, 0
		case faults.OneLink:
			clients = s.Clients
		default:
		}
	default:
	}
	aimed := vary([]faults.Fault{f}, func(f *faults.Fault, n int) { f.Client = n }, numbers(clients)...)
	return vary(aimed, func(f *faults.Fault, n int) { f.Server = n }, numbers(servers)...)
}

// numbers counts from 1 to n. Where there is no choice it has only 0, which a fault takes for the default.
func numbers(n int) []int {
	if n <= 1 {
		return []int{0}
	}
	all := make([]int, n)
	for i := range all {
		all[i] = i + 1
	}
	return all
}

func vary[T any](forms []faults.Fault, set func(*faults.Fault, T), values ...T) (varied []faults.Fault) {
	for _, f := range forms {
		for _, value := range values {
			set(&f, value)
			varied = append(varied, f)
		}
	}
	return varied
}

// ofOneMessage reports whether f strikes a single message, or its connection.
func ofOneMessage(f faults.Fault) bool {
	return slices.Contains([]faults.Kind{faults.Drop, faults.Delay, faults.Silence}, f.Kind)
}

// onlyObstructs reports whether f changes nothing until something runs into it.
func onlyObstructs(f faults.Fault) bool {
	return slices.Contains([]faults.Kind{faults.Pause, faults.Partition, faults.Stall, faults.Hang, faults.Refuse}, f.Kind)
}
