package model

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// usage is how much of a name some calls have, or want.
type usage struct{ writers, readers, permits int }

// demand is what c asks for. A call that is not known is taken to want all of the name.
func (c *call) demand() usage {
	switch {
	case !c.shares():
		return usage{writers: 1}
	case c.Permits > 0:
		return usage{permits: c.Permits}
	}
	return usage{readers: 1}
}

// shares reports whether others may hold the name beside c.
func (c *call) shares() bool { return c != nil && (c.Permits > 0 || c.Mode == ReadMode) }

func (u usage) plus(o usage) usage {
	return usage{u.writers + o.writers, u.readers + o.readers, u.permits + o.permits}
}

func (u usage) minus(o usage) usage { return u.plus(usage{-o.writers, -o.readers, -o.permits}) }

// admits reports whether there is room for c beside other owners with that usage.
func (u usage) admits(c *call) bool {
	switch {
	case !c.shares():
		return u == usage{}
	case c.Permits > 0:
		return u.writers+u.readers == 0 && u.permits+c.Permits <= c.Size
	}
	return u.writers+u.permits == 0
}

// load is a demand that lasts for a time.
type load struct {
	span
	usage
}

// shares collects loads, so that each owner's counts once at any time, on however many servers and in however many holds.
type shares map[ownerUsage][]span

type ownerUsage struct {
	owner *call
	usage
}

func (s shares) add(owner *call, loads ...load) {
	for _, l := range loads {
		if l.length() >= 0 {
			s[ownerUsage{owner, l.usage}] = append(s[ownerUsage{owner, l.usage}], l.span)
		}
	}
}

// loads are in the order in which they begin.
func (s shares) loads() (loads []load) {
	for whose, spans := range s {
		for _, joined := range union(spans) {
			loads = append(loads, load{joined, whose.usage})
		}
	}
	slices.SortFunc(loads, func(a, b load) int { return compareSpans(a.span, b.span) })
	return loads
}

// crowdedOut returns the times in which the loads leave no room for c.
func crowdedOut(c *call, loads []load) []span {
	type change struct {
		at  time.Duration
		end int // 1 for an end, which comes after the starts of its instant
		usage
	}
	changes := make([]change, 0, 2*len(loads))
	for _, l := range loads {
		if l.length() >= 0 {
			changes = append(changes, change{l.from, 0, l.usage}, change{l.to, 1, usage{}.minus(l.usage)})
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Or(cmp.Compare(a.at, b.at), a.end-b.end) })
	var full []span
	var used usage
	for i, change := range changes {
		if used = used.plus(change.usage); !used.admits(c) && i+1 < len(changes) {
			full = append(full, span{change.at, changes[i+1].at})
		}
	}
	return union(full)
}

// downgraded returns from when, until end, a writer's record is known to be only a reader's, or forever.
func (x *index) downgraded(owner *call, end time.Duration) time.Duration {
	if owner == nil || !owner.shared {
		return forever
	}
	var at time.Duration
	for _, c := range owner.family {
		if !c.shares() {
			if c.unlocked == nil || c.unlocked.Result != OK {
				return forever
			}
			at = max(at, c.unlocked.At)
		}
	}
	// A server that takes over, or comes back, may not have heard, even of the owner's last release.
	if slices.ContainsFunc(x.faults, func(f *hit) bool { return f.changesServer() && f.meets(span{owner.At, end}) }) {
		return forever
	}
	return at
}

// loadsOf returns how much of its name a record, or a queue entry, took during s.
func (x *index) loadsOf(r *record, s span) []load {
	s = r.clip(s)
	if r.owner.shares() {
		loads := []load{{s, r.owner.demand()}}
		for _, c := range r.owner.family {
			if c.granted() && !c.shares() { // some locks do upgrade
				loads = append(loads, load{s.clip(span{c.At, when(c.unlocked)}), c.demand()})
			}
		}
		return loads
	}
	until := x.downgraded(r.owner, s.to)
	return []load{{s.clip(span{0, until}), usage{writers: 1}}, {s.clip(span{until, forever}), usage{readers: 1}}}
}

// isUpgrade reports whether c asks to write as an owner that may have had no write hold at some time in s.
func (c *call) isUpgrade(s span) bool {
	return c.parent != nil && !c.shares() && c.root.shared &&
		!slices.ContainsFunc(c.root.family, func(other *call) bool { return other != c && other.held && !other.shares() && other.hold().covers(s) })
}

// share puts a call's demand in words.
func (c *call) share() string {
	switch {
	case c.Permits == 1:
		return "1 permit"
	case c.Permits > 0:
		return fmt.Sprint(c.Permits, " permits")
	case c.Mode == ReadMode:
		return "a read hold"
	}
	return "a write hold"
}
