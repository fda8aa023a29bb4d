package redisset

import (
	"slices"
	"strconv"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/redisnode"
)

// watchList is the lock names whose keys are turned into facts.
type watchList struct {
	names      []*lockName
	byName     map[string]*lockName
	byKey      map[string]*lockName
	recordKeys map[string]*lockName // those from which a lock has read its own records
	read       map[string]bool      // keys that a client asked for before they were watched
}

type lockName struct {
	name    string
	keys    observe.Keys
	views   []view // by server
	holders map[string]holder
	latest  map[*observe.Host]string // the owner that each client stored last
	grants  []*grant                 // oldest first
	guessed *evidence                // nil if the lock was declared
}

// holder is whom an owner's text on the server stands for.
type holder struct {
	hold   int64
	client *observe.Host
	thread int
	// unclaimed is the text itself, while it may be for any of several calls.
	unclaimed string
}

func (h holder) is(c *observe.Call) bool { return c.Hold == h.hold }

// view is what one server that takes writes has for a name.
type view struct {
	records []*record
	queue   []string
	counter int64
	// counterMigrated is set until the counter is next written, since no acknowledgement covers this copy.
	counterMigrated bool
}

// record is one owner of a lock key, and the promise made to it.
type record struct {
	holder
	owner   string
	expires time.Time     // on the server's clock
	until   time.Duration // promised, in true time; 0 for ever
	lease   time.Duration
	// cutShortBy is the fault that left this copy with less than was promised.
	cutShortBy faults.Kind
	migrated   bool // and not written since, so no acknowledgement covers this copy
	attempts   int  // renewals sent since one ran
}

func newWatchList() watchList {
	return watchList{byName: map[string]*lockName{}, byKey: map[string]*lockName{}, recordKeys: map[string]*lockName{}, read: map[string]bool{}}
}

// Watch implements observe.Topology.
func (set *Set) Watch(name string, keys observe.Keys) (shard string) {
	if w := &set.watch; w.byName[name] == nil && keys.Lock != "" {
		n := &lockName{name: name, keys: keys, views: make([]view, len(set.servers)), holders: map[string]holder{}, latest: map[*observe.Host]string{}}
		w.names, w.byName[name] = append(w.names, n), n
		for _, key := range []string{keys.Lock, keys.Queue, keys.Counter} {
			if key != "" {
				w.byKey[key] = n
			}
		}
		w.recordsIn(n, func(string) *redisnode.Value { return nil }) // to learn its keys
	}
	if set.slots.hasMoved(redisnode.Slot(keys.Lock)) {
		return "" // a client may still look for it where it was
	}
	return set.label(set.shardOf(keys.Lock))
}

func (w *watchList) keyOf(name string) string {
	if n := w.byName[name]; n != nil {
		return n.keys.Lock
	}
	return name
}

func (n *lockName) on(s *server) *view { return &n.views[s.host.Index-1] }

func (v *view) find(owner string) *record {
	for _, r := range v.records {
		if r.owner == owner {
			return r
		}
	}
	return nil
}

func (v *view) recordOf(client *observe.Host) *record {
	for _, r := range v.records {
		if r.client == client {
			return r
		}
	}
	return nil
}

// identify says whose an owner's text is, given the request that wrote it.
func (n *lockName) identify(owner string, r *request) holder {
	known, ok := n.holders[owner]
	if r == nil {
		return known
	}
	call := r.call
	if call == nil && !ok && !r.unhooked {
		// The lock did not pass its context on: take the client's oldest call for the name.
		if open := n.openCalls(r.client, observe.Acquire); len(open) > 0 {
			call = open[0]
		}
	}
	switch {
	case call != nil && call.Op == observe.Acquire && call.Hold == 0:
		// A late copy of a request that has been claimed changes nothing.
		if !ok || slices.Contains(r.args, owner) && (known.client != r.client || slices.ContainsFunc(r.askers, isOpen) && !slices.ContainsFunc(r.askers, known.is)) {
			known = holder{client: r.client, unclaimed: owner}
		}
	case call != nil && call.Op == observe.Acquire && call.Name == n.name && (!ok || slices.Contains(r.args, owner) && call.Root >= known.hold):
		known = holder{hold: call.Root, client: r.client, thread: call.Thread}
	case !ok:
		known = holder{client: r.client}
	}
	n.holders[owner] = known
	return known
}

// ownersIn lists the owners that a value of the lock key has. A key that cannot be a lock has one, with no text.
func (n *lockName) ownersIn(v *redisnode.Value) []string {
	switch {
	case v == nil:
		return nil
	case !n.mayBeLock():
		return []string{""}
	case v.Type == "hash":
		owners := make([]string, len(v.Fields))
		for i, f := range v.Fields {
			owners[i] = f.Name
		}
		return owners
	}
	return []string{v.Text}
}

func itemsIn(v *redisnode.Value) []string {
	if v == nil {
		return nil
	}
	return v.Items
}

func numberIn(v *redisnode.Value) int64 {
	if v == nil {
		return 0
	}
	n, _ := strconv.ParseInt(v.Text, 10, 64)
	return n
}
