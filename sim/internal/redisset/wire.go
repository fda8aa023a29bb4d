package redisset

import (
	"slices"

	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/redisnode"
)

// Only go-redis has a hook that says whose a request is. For any other client that is read
// from the request: its key, the owner that it names, and the calls that its process has open.

// grant is an owner's text that a client stored, until one of its lock calls has returned with it.
type grant struct {
	owner    string
	askers   []*observe.Call // the calls that it may be for
	events   []int           // their places in the history, if they name no call
	answered []*server       // those whose reply has reached the client
}

// callBehind returns the call that a request is for, or nil. If that can be any of several, it has no Hold.
func (set *Set) callBehind(r *request) *observe.Call {
	n := set.watch.lockOf(r)
	if n == nil || set.Discover {
		return nil
	}
	can := set.abilitiesOf(r)
	if owner, named := n.ownerNamedBy(r); named && !r.is("setnx") && !r.setsWith("nx") {
		return n.callOfOwner(owner, can)
	}
	var open []*observe.Call
	switch {
	case can.takes:
		if open = n.openCalls(r.client, observe.Acquire); len(open) > 1 {
			return &observe.Call{Op: observe.Acquire, Client: r.client, Name: n.name}
		}
	case can.deletes:
		open = n.openCalls(r.client, observe.Release, observe.Force)
	case !can.expires:
		open = n.openCalls(r.client, observe.Query)
	}
	if len(open) == 0 {
		return nil
	}
	return open[0]
}

// lockOf returns the name whose lock key a request has, or nil.
func (w *watchList) lockOf(r *request) *lockName {
	for _, key := range redisnode.Keys(r.args) {
		if n := w.byKey[key]; n != nil && n.keys.Lock == key {
			return n
		}
	}
	return nil
}

func (n *lockName) ownerNamedBy(r *request) (owner string, named bool) {
	for _, arg := range r.args[slices.Index(r.args, n.keys.Lock)+1:] {
		if n.holders[arg].client == r.client {
			return arg, true
		}
	}
	return "", false
}

func (n *lockName) openCalls(client *observe.Host, ops ...observe.Op) (open []*observe.Call) {
	for _, c := range client.Calls {
		if c.Name == n.name && slices.Contains(ops, c.Op) {
			open = append(open, c)
		}
	}
	return open
}

// callOfOwner is callBehind for a request that names one of its client's owners.
func (n *lockName) callOfOwner(owner string, can abilities) *observe.Call {
	whose := n.holders[owner]
	ops := []observe.Op{observe.Acquire}
	if can.deletes {
		ops = append(ops, observe.Release)
	} else if !can.writes() {
		ops[0] = observe.Query
	}
	if can.deletes && !can.takes { // an attempt that is undone is nobody's grant
		n.grants = slices.DeleteFunc(n.grants, func(g *grant) bool { return g.owner == owner })
	}
	for _, c := range slices.Backward(n.openCalls(whose.client, ops...)) {
		if c.Root == whose.hold || c.Op == observe.Query {
			return c
		}
	}
	// The lock's own work for a call that has returned, such as a renewal.
	return &observe.Call{Op: observe.Acquire, Client: whose.client, Thread: whose.thread, Name: n.name, Hold: whose.hold, Root: whose.hold, Done: whose.hold != 0}
}

// noteGrant follows a request that has written an owner's text for a lock call.
func (n *lockName) noteGrant(owner string, r *request) {
	if r == nil || !r.unhooked || r.call == nil || r.call.Op != observe.Acquire || r.call.Done || !slices.Contains(r.args, owner) {
		return
	}
	if r.grant = n.grantOf(owner); r.grant == nil {
		n.grants = slices.DeleteFunc(n.grants, func(g *grant) bool {
			return !slices.ContainsFunc(g.askers, isOpen)
		})
		r.grant = &grant{owner: owner, askers: r.askers}
		n.grants = append(n.grants, r.grant)
	}
}

func isOpen(c *observe.Call) bool { return !c.Done }

func (n *lockName) grantOf(owner string) *grant {
	if i := slices.IndexFunc(n.grants, func(g *grant) bool { return g.owner == owner }); i >= 0 {
		return n.grants[i]
	}
	return nil
}

// Claim gives a lock call that has succeeded the latest grant that its process was told of, and that may be its own.
func (set *Set) Claim(call *observe.Call) {
	n := set.watch.byName[call.Name]
	if n == nil || call.Root != call.Hold {
		return
	}
	enough, best := 1, -1
	if set.Layout == Quorum {
		enough = len(set.servers)/2 + 1
	}
	for i, g := range n.grants {
		if slices.Contains(g.askers, call) && (best < 0 || len(g.answered) >= enough || len(n.grants[best].answered) < enough) {
			best = i
		}
	}
	if best < 0 {
		return
	}
	g := n.grants[best]
	n.grants = slices.Delete(n.grants, best, best+1)
	whose := holder{hold: call.Hold, client: call.Client, thread: call.Thread}
	n.holders[g.owner] = whose
	for i := range n.views {
		if rec := n.views[i].find(g.owner); rec != nil && rec.hold == 0 {
			rec.holder = whose
		}
	}
	for _, i := range g.events {
		set.k.Events[i].Hold, set.k.Events[i].Thread = call.Hold, call.Thread
	}
}

// answered is called as the reply to a request reaches a running client that has no hook.
func (ss *session) answered(r *request) {
	if g := r.grant; g != nil && !slices.Contains(g.answered, ss.server) {
		g.answered = append(g.answered, ss.server)
	}
	if len(r.missed) > 0 {
		hear(ss.server.set.k, r.client, r.missed)
	}
}
