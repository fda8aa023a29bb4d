package model

import (
	"fmt"
	"sort"
	"time"
)

// place is a call on one server.
type place struct {
	node string
	call *call
}

func (x *index) checkFairness(f *findings) {
	f.Exercised = false
	for _, n := range x.names {
		var queued []claim
		lines := map[string][]*record{} // by node, in the order of joining
		joined := map[place]*record{}   // the first entry
		for _, entry := range n.queue.items {
			if entry.owner == nil {
				continue
			}
			queued = append(queued, claim{entry.span, entry.owner, entry.owner})
			node := entry.first.Node
			lines[node] = append(lines[node], entry)
			if p := (place{node, entry.owner}); joined[p] == nil {
				joined[p] = entry
			}
		}
		f.Exercised = f.Exercised || len(conflicts(queued, 1)) > 0

		lastGrant := map[*call]int{}
		for _, r := range n.records.items {
			if !r.isGrant() || r.owner == nil || r.first.Hold != r.owner.Hold { // the last is a re-entry's own record
				continue
			}
			lastGrant[r.owner] = r.seq
			node := r.first.Node
			line := lines[node]
			// An entry that has stopped counting never counts again.
			for len(line) > 0 && line[0].seq < r.seq && (lastGrant[line[0].owner] > line[0].seq || !x.keepsPlace(line[0], r.from)) {
				line = line[1:]
			}
			lines[node] = line
			own := joined[place{node, r.owner}]
			if own != nil && own.seq > r.seq {
				own = nil
			}
			before := r.seq
			if own != nil {
				before = own.seq
			}
			ahead := line[:sort.Search(len(line), func(i int) bool { return line[i].seq >= before })]
			if passed := x.passedBy(r, n, ahead, lastGrant); passed != nil {
				f.addOvertaking(r, own, passed)
			}
		}
		x.checkUnqueued(f, n)
	}
}

// checkUnqueued checks that later callers did not keep getting a shared name while another waited that the lock had not queued.
func (x *index) checkUnqueued(f *findings, n *lockName) {
	if !n.shared {
		return
	}
	entries := n.entriesByOwner()
	for _, c := range n.calls {
		owed := span{c.At + longestIdle, c.wait().to}
		if own := entries[c]; len(own) > 0 {
			owed.to = min(owed.to, own[0].from)
		}
		if c.parent != nil || owed.length() <= 0 {
			continue
		}
		place := []*record{{span: c.wait(), owner: c, first: c.Event, seq: c.beganSeq}}
		for r := range n.records.during(owed) {
			if r.isGrant() && r.owner != nil && r.owner.At > owed.from && r.from < owed.to &&
				x.untouched(c, span{c.At, r.owner.At}) > longestIdle && x.passedBy(r, n, place, nil) != nil {
				f.addAs(Violation{At: r.from, Name: n.name, Holds: []int64{c.Hold, r.owner.Hold}}, "", func() string {
					return fmt.Sprintf("At %s %q went to %s, although %s had waited for it since %s. The lock had given that one no place in its queue.",
						clock(r.from), n.name, r.owner.who(), c.who(), clock(c.At))
				})
				break
			}
		}
	}
}

// passedBy returns the first of the waiters ahead that a grant leaves no room for, or nil. The first of them still counts.
func (x *index) passedBy(grant *record, n *lockName, ahead []*record, lastGrant map[*call]int) *record {
	if len(ahead) == 0 {
		return nil
	}
	if !grant.owner.shares() {
		return ahead[0]
	}
	used := grant.owner.demand()
	for r := range n.records.during(instant(grant.from)) {
		if r.seq < grant.seq && r.to > grant.from && r.first.Node == grant.first.Node && r.owner.shares() {
			used = used.plus(r.owner.demand())
		}
	}
	counted := map[*call]bool{grant.owner: true}
	for _, entry := range ahead {
		if counted[entry.owner] || lastGrant[entry.owner] > entry.seq || !x.keepsPlace(entry, grant.from) {
			continue
		}
		if !used.admits(entry.owner) {
			return entry
		}
		counted[entry.owner], used = true, used.plus(entry.owner.demand())
	}
	return nil
}

// keepsPlace reports whether a queue entry still gives its waiter a right to its turn at t. Being
// dropped from the queue ends that right only for a waiter that a fault has touched.
func (x *index) keepsPlace(entry *record, t time.Duration) bool {
	c := entry.owner
	if c.wait().to <= t {
		return false
	}
	if entry.to > t {
		return true
	}
	lostByServer := entry.last.Kind == Dequeued && x.firstFault(entry.last.Cause) < forever
	return !lostByServer && !x.wasHit(c, span{c.At, t})
}

func (f *findings) addOvertaking(grant, own, passed *record) {
	v := Violation{At: grant.from, Name: grant.first.Name, Holds: []int64{passed.owner.Hold, grant.owner.Hold}}
	f.addAs(v, "", func() string {
		since := "had never queued"
		if own != nil {
			since = "had queued at " + clock(own.from)
		}
		text := fmt.Sprintf("At %s %q went to %s, which %s, although %s had queued at %s and was still waiting.",
			clock(grant.from), v.Name, grant.owner.who(), since, passed.owner.who(), clock(passed.from))
		if passed.to <= grant.from {
			text += fmt.Sprintf(" The lock had taken away its place at %s, although no fault had touched it.", clock(passed.to))
		}
		return text
	})
}
