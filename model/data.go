package model

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"sort"
	"strings"
	"time"
)

// dataKey is everything that happened to one key of the shared data.
type dataKey struct {
	writes  []*Event // those applied, by version
	reads   map[int64][]*Event
	dropped map[int64]*Event // by version
	drop    *Event           // the first
	rereads []*Event         // by readers that had read it before
	traced  *trace
}

// trace is the explanation of a breach.
type trace struct {
	cause string // empty if there is no excuse
	holds []int64
	at    time.Duration // of the stale write or the store's loss, if there is one
	text  string
}

func (x *index) checkData(f *findings) {
	f.Exercised = f.Exercised || len(x.calls) == 0 || x.hasRuns
	x.checkOnce(f)
	if !slices.ContainsFunc(x.data, func(e *Event) bool { return e.Kind == Breach || e.Kind == Dropped }) {
		return
	}
	keys := x.dataKeys()
	for _, e := range x.data {
		v := Violation{At: e.At, Name: e.Name}
		switch e.Kind {
		case Dropped:
			f.addAs(v, storeCause(e), func() string { return tellDropped(e) })
		case Breach:
			k := keys[e.Name]
			if k.traced == nil {
				k.traced = x.traceBreach(k)
			}
			traced := k.traced
			if traced.at > e.At {
				traced = &trace{text: "No write before that overtook another, and the store had lost none."}
			}
			if v.Holds = traced.holds; v.Holds != nil {
				v.At = traced.at
			}
			f.addAs(v, traced.cause, func() string {
				what := cmp.Or(strings.TrimSuffix(e.Text, "."), "its invariant is false")
				return strings.TrimSpace(fmt.Sprintf("The data is wrong: %s. %s", plain(what), traced.text))
			})
		}
	}
}

func (x *index) dataKeys() map[string]*dataKey {
	keys := map[string]*dataKey{}
	for _, e := range x.data {
		k := keys[e.Name]
		if k == nil {
			k = &dataKey{reads: map[int64][]*Event{}, dropped: map[int64]*Event{}}
			keys[e.Name] = k
		}
		switch {
		case e.Kind == Read:
			if c := x.byID[e.Hold]; c != nil && c.Mode == ReadMode && len(k.reads[x.ownerID(e)]) > 0 && e.At < c.end {
				k.rereads = append(k.rereads, e)
			}
			k.reads[x.ownerID(e)] = append(k.reads[x.ownerID(e)], e)
		case e.Kind == Write && e.Result == OK:
			k.writes = append(k.writes, e)
		case e.Kind == Dropped:
			k.dropped[e.Version] = e
			k.drop = cmp.Or(k.drop, e)
		}
	}
	return keys
}

func (x *index) ownerID(e *Event) int64 {
	if owner := x.owner(e.Hold); owner != nil {
		return owner.Hold
	}
	return e.Hold
}

// staleUse is a write, or a reader's second read, before which its owner had missed another's write.
type staleUse struct{ read, use, missed *Event }

func (x *index) staleUses(k *dataKey) iter.Seq[staleUse] {
	slices.SortStableFunc(k.writes, func(a, b *Event) int { return cmp.Compare(a.Version, b.Version) })
	after := func(version int64) int {
		return sort.Search(len(k.writes), func(i int) bool { return k.writes[i].Version > version })
	}
	return func(yield func(staleUse) bool) {
		for _, use := range slices.Concat(k.writes, k.rereads) {
			owner := x.ownerID(use)
			read := lastRead(k.reads[owner], use)
			if read == nil || use.Kind == Read && read.Hold != use.Hold {
				continue
			}
			for _, missed := range k.writes[after(read.Version):after(use.Version)] {
				if x.ownerID(missed) != owner && !yield(staleUse{read, use, missed}) {
					return
				}
			}
		}
	}
}

// traceBreach looks at every stale use of the key. One without an excuse decides.
func (x *index) traceBreach(k *dataKey) *trace {
	var first *trace
	for stale := range x.staleUses(k) {
		read, w, missed := stale.read, stale.use, stale.missed
		cause, why := x.excuseStale(k, read, w, missed)
		if cause == "" || first == nil {
			text := "%s read %q at %s and its write landed at %s, without having seen what %s wrote at %s. %s"
			if w.Kind == Read {
				text = "%s read %q at %s and again at %s, under one read hold, and %s wrote it at %s. %s"
			}
			first = &trace{cause, []int64{w.Hold, missed.Hold}, w.At, fmt.Sprintf(text,
				x.byID[w.Hold].who(), w.Name, clock(read.At), clock(w.At), x.byID[missed.Hold].who(), clock(missed.At), why())}
		}
		if cause == "" {
			return first
		}
	}
	switch {
	case first != nil:
		return first
	case k.drop != nil: // nobody wrote after the loss, so no write is stale
		return &trace{cause: storeCause(k.drop), at: k.drop.At, text: tellDropped(k.drop)}
	case len(k.writes) == 0:
		return &trace{}
	}
	return &trace{text: "No recorded write overtook another, so no fault of the lock's servers is known to explain it."}
}

// lastRead returns the last of an owner's reads that w can have been based on.
func lastRead(reads []*Event, w *Event) *Event {
	n := sort.Search(len(reads), func(i int) bool { return reads[i].At > sent(w) })
	for ; n > 0; n-- {
		if reads[n-1].Version < w.Version {
			return reads[n-1]
		}
	}
	return nil
}

// excuseStale returns the cause of w, based on read, not having seen missed, or "" if no fault excuses it.
func (x *index) excuseStale(k *dataKey, read, w, missed *Event) (cause string, why func() string) {
	if w.Guarded {
		return "", func() string { return "The store's own guard should have refused that write, whatever the lock did." }
	}
	drop := k.dropped[missed.Version]
	if drop == nil && w.Node != missed.Node {
		drop = k.dropped[w.Version]
	}
	if drop != nil {
		return storeCause(drop), func() string { return tellDropped(drop) }
	}
	if read.Cause == causeFailover && read.Node != "" && read.Node != missed.Node && missed.At < read.At && !x.grantedWithoutAcks(read) {
		return storeCause(read), func() string {
			return fmt.Sprintf("The read was answered by %s, which a failover had replaced and which never got that write.", plain(read.Node))
		}
	}
	if missed.At < read.At {
		return "", func() string { return "That write had landed before the read, so no lock's fault explains it." }
	}
	for _, write := range [...]*Event{w, missed} {
		c := x.byID[write.Hold]
		if c == nil || !c.held {
			continue
		}
		e := x.lostUnawares(c, write, missed.At)
		if e == nil && missed.At >= c.root.holdsEnd {
			e = x.heldUp(c, write)
		}
		if e != nil {
			return e.cause(), e.String
		}
	}
	return "", func() string {
		a, b := x.byID[w.Hold], x.byID[missed.Hold]
		if a != nil && b != nil && a.held && b.held && missed.At < min(a.root.holdsEnd, b.root.holdsEnd) {
			if loss := firstMeeting(x.safetyLosses(a), span{0, missed.At}); loss != nil {
				return loss.String() + " But the write was sent after the holder could have been told, or its lease was over."
			}
			return "The lock had let both in and told neither to stop, and no record lost by a server explains it."
		}
		return "No fault took away either hold, or held up a write that was sent within its hold."
	}
}

// grantedWithoutAcks reports whether the reader got in only because the lock ignored the
// acknowledgements that it was to wait for: a failover had left its hold without a record.
func (x *index) grantedWithoutAcks(read *Event) bool {
	c := x.byID[read.Hold]
	return x.FullAcks && c != nil && slices.ContainsFunc(c.root.losses, func(e excuse) bool {
		return e.cause() == causeFailover && e.meets(instant(read.At))
	})
}

// lostUnawares returns the loss that let another owner in by a time, if c sent w before it could know of that.
func (x *index) lostUnawares(c *call, w *Event, by time.Duration) *excuse {
	losses, chance := x.safetyLosses(c), x.lastChance(c, w)
	if chance > c.root.holdsEnd+reaction {
		return nil
	}
	joined := stretches(losses)
	for i, e := range losses {
		if stretch := meeting(joined, e.span)[0]; e.from <= by && (chance <= stretch.to || c.root.cameBack(stretch)) {
			return &losses[i]
		}
	}
	return nil
}

// cameBack reports whether a later fault brought a lost record back, so that no reply ever showed the loss.
func (c *call) cameBack(lost span) bool {
	return len(c.known) == 0 && slices.ContainsFunc(c.records, func(r *record) bool {
		return r.first.Kind == Stored && !r.isGrant() && lost.from < r.from && r.from <= lost.to
	})
}

// lastChance returns when the holder could last have kept from sending w. If it sent w on waking
// from a pause, its check may have come just before that pause.
func (x *index) lastChance(c *call, w *Event) time.Duration {
	at := sent(w)
	if at <= c.end || len(x.hits) == 0 {
		return at
	}
	pauses := x.trouble(c, span{c.locked.At, at}, reaction, onlyPauses)
	if last := meeting(pauses, instant(at)); len(last) > 0 && last[0].to <= at+2*reaction {
		return last[0].from
	}
	return at
}

// heldUp returns the fault that made a write, begun within its hold, land after it.
func (x *index) heldUp(c *call, w *Event) (e *excuse) {
	begun := x.lastChance(c, w)
	if !c.hold().meets(instant(begun)) || w.At <= c.end {
		return nil
	}
	var delays []span
	x.hitsOn(c, span{begun, w.At}, func(h hit) bool {
		delays = append(delays, span{h.from, h.to + x.faultLeft(h)})
		if e == nil && (h.Cause == causePause || c.actsFor(h.owner) || h.Store && h.owner == nil) {
			e = &excuse{h.span, c, h.Event}
		}
		return true
	})
	if (span{c.end, w.At}).lengthWithout(union(delays)) > x.recovery() {
		return nil
	}
	return e
}

func sent(w *Event) time.Duration { return cmp.Or(w.Sent, w.At) }

func storeCause(e *Event) string { return "store-" + e.Cause }

func tellDropped(drop *Event) string {
	return fmt.Sprintf("At %s a fault (%s) made the store itself lose write %d to %q, which it had applied. No lock can prevent that.",
		clock(drop.At), plain(drop.Cause), drop.Version, drop.Name)
}
