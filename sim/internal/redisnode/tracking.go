package redisnode

import (
	"slices"
	"strings"

	"github.com/locksim/locksim/sim/internal/resp"
)

// tracking is what a session has asked for with CLIENT TRACKING ON.
type tracking struct {
	optIn, optOut bool
	noLoop        bool     // it is not told of its own writes
	redirect      int64    // the id of the session that is told in its place, or 0
	prefixes      []string // sorted; nil unless it is in BCAST mode
	exception     bool     // CLIENT CACHING has reversed the default for the next command
}

func (t *tracking) broadcasts() bool { return t.prefixes != nil }

// An invalidation is waiting for the end of the write that caused it.
type invalidation struct {
	to     *Session
	keys   []string // nil for all
	prefix *string  // in BCAST mode, the one under which keys are gathered
}

// setTracking is CLIENT TRACKING.
func setTracking(c *call, args []string) {
	t, ok := parseTracking(c, args[3:])
	switch mode := strings.ToLower(args[2]); {
	case !ok:
	case mode == "off":
		c.session.tracking = nil
		c.ok()
	case mode != "on":
		c.fail(errSyntax)
	default:
		if problem := t.adopt(c.session.tracking); problem != "" {
			c.fail(problem)
			return
		}
		c.session.tracking, c.node.everTracked = &t.tracking, true
		c.ok()
	}
}

type trackingOptions struct {
	tracking
	bcast bool
}

// parseTracking replies with an error if it returns false.
func parseTracking(c *call, args []string) (t trackingOptions, ok bool) {
	flags := map[string]*bool{"bcast": &t.bcast, "optin": &t.optIn, "optout": &t.optOut, "noloop": &t.noLoop}
	for i := 0; i < len(args); i++ {
		switch option := strings.ToLower(args[i]); {
		case flags[option] != nil:
			*flags[option] = true
		case i+1 == len(args) || option != "prefix" && option != "redirect":
			c.fail(errSyntax)
			return t, false
		case option == "prefix":
			i++
			t.prefixes = append(t.prefixes, args[i])
		case t.redirect != 0:
			c.fail("ERR A client can only redirect to a single other client")
			return t, false
		case !c.integers(args[i+1]):
			return t, false
		default:
			i++
			if t.redirect, _ = parseInt(args[i]); c.node.session(t.redirect) == nil {
				c.fail("ERR The client ID you want redirect to does not exist")
				return t, false
			}
		}
	}
	return t, true
}

// adopt takes over the prefixes of the earlier settings, which may be nil, or returns why the two do not go together.
func (t *trackingOptions) adopt(old *tracking) (problem string) {
	const firstDisable = " before disabling tracking for this client, and then re-enabling it with a different mode."
	switch {
	case !t.bcast && t.prefixes != nil:
		return "ERR PREFIX option requires BCAST mode to be enabled"
	case old != nil && old.broadcasts() != t.bcast:
		return "ERR You can't switch BCAST mode on/off" + firstDisable
	case t.bcast && (t.optIn || t.optOut):
		return "ERR OPTIN and OPTOUT are not compatible with BCAST"
	case t.optIn && t.optOut:
		return "ERR You can't specify both OPTIN mode and OPTOUT mode"
	case old != nil && (t.optIn && old.optOut || t.optOut && old.optIn):
		return "ERR You can't switch OPTIN/OPTOUT mode" + firstDisable
	}
	var kept []string
	if old != nil {
		kept, t.exception = old.prefixes, old.exception
	}
	for i, prefix := range t.prefixes {
		if problem := overlap(prefix, "an existing", kept); problem != "" {
			return problem
		}
		if problem := overlap(prefix, "another provided", t.prefixes[i+1:]); problem != "" {
			return problem
		}
	}
	if t.bcast && t.prefixes == nil {
		t.prefixes = []string{""}
	}
	t.prefixes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(kept, t.prefixes))))
	return ""
}

func overlap(prefix, which string, others []string) (problem string) {
	for _, other := range others {
		if strings.HasPrefix(prefix, other) || strings.HasPrefix(other, prefix) {
			return "ERR Prefix '" + prefix + "' overlaps with " + which + " prefix '" + other + "'. Prefixes for a single client must not overlap."
		}
	}
	return ""
}

// setCaching is CLIENT CACHING.
func setCaching(c *call, args []string) {
	switch t, answer := c.session.tracking, strings.ToLower(args[2]); {
	case t == nil:
		c.fail("ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled")
	case answer == "yes" && !t.optIn:
		c.fail("ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case answer == "no" && !t.optOut:
		c.fail("ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	case answer != "yes" && answer != "no":
		c.fail(errSyntax)
	default:
		t.exception = true
		c.ok()
	}
}

// track remembers the keys that a tracking session has read, whether by itself or through a script.
func (s *Session) track(cmd *command, args []string) {
	t := s.tracking
	if t == nil || t.broadcasts() || t.optIn && !t.exception || t.optOut && t.exception || cmd.is(writes) || !cmd.touchesData() {
		return
	}
	for _, key := range cmd.keys(args) {
		if readers := s.node.readers; !slices.Contains(readers[key], s) {
			readers[key] = append(readers[key], s)
		}
	}
}

// invalidate is for a key that has been written. A reader is told once, until it reads the key again.
func (n *Node) invalidate(stored string) {
	if !n.everTracked {
		return
	}
	_, key := n.config.Homes.identify(stored) // Redis tracks a name, whatever its database
	wants := func(s *Session) bool { return s.tracking != nil && (!s.tracking.noLoop || s != n.running) }
	for _, s := range n.readers[key] {
		if wants(s) && !s.tracking.broadcasts() {
			n.invalidations = append(n.invalidations, invalidation{to: s, keys: []string{key}})
		}
	}
	delete(n.readers, key)
	for _, s := range n.sessions {
		if wants(s) {
			n.gather(s, key)
		}
	}
}

// gather adds a key to the one message that a session in BCAST mode gets for each of its prefixes.
func (n *Node) gather(s *Session, key string) {
	for _, prefix := range s.tracking.prefixes {
		if !strings.HasPrefix(key, prefix) {
			continue
		}
		i := slices.IndexFunc(n.invalidations, func(v invalidation) bool { return v.to == s && v.prefix != nil && *v.prefix == prefix })
		if i < 0 {
			i, n.invalidations = len(n.invalidations), append(n.invalidations, invalidation{to: s, prefix: &prefix})
		}
		if at, found := slices.BinarySearch(n.invalidations[i].keys, key); !found {
			n.invalidations[i].keys = slices.Insert(n.invalidations[i].keys, at, key)
		}
	}
}

// invalidateAll is for a flush, or a full copy from a primary.
func (n *Node) invalidateAll() {
	clear(n.readers)
	for _, s := range n.sessions {
		if s.tracking != nil {
			n.invalidations = append(n.invalidations, invalidation{to: s})
		}
	}
}

// sendInvalidations sends those that wait, except to a session that must first have its reply.
func (n *Node) sendInvalidations(except *Session) {
	waiting := n.invalidations
	n.invalidations = nil
	for _, v := range waiting {
		if t := v.to.tracking; t == nil {
			continue
		} else if except != nil && (v.to == except || t.redirect == except.id) {
			n.invalidations = append(n.invalidations, v)
		} else {
			v.send()
		}
	}
}

func (v invalidation) send() {
	to, redirect := v.to, v.to.tracking.redirect
	if redirect != 0 {
		to = to.node.session(redirect)
	}
	var b []byte
	switch {
	case to == nil && v.to.resp3:
		v.to.emit(resp.Int(resp.Bulk(resp.PushHeader(nil, 2), "tracking-redir-broken"), redirect), true)
		return
	case to != nil && to.resp3:
		b = resp.Bulk(resp.PushHeader(nil, 2), "invalidate")
	case to != nil && redirect != 0 && to.onlyListens():
		b = resp.Bulk(resp.Bulk(resp.ArrayHeader(nil, 3), "message"), "__redis__:invalidate")
	default: // RESP2 has no other place for it
		return
	}
	if v.keys == nil {
		to.emit(appendNull(b, v.to.resp3), true)
	} else {
		to.emit(resp.Strings(b, v.keys...), true)
	}
}
