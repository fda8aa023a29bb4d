package redisnode

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var (
	unordered = map[string]int{"hgetall": 2, "hkeys": 1, "hvals": 1, "keys": 1, "smembers": 1, "sinter": 1, "sunion": 1, "sdiff": 1}
	scanned   = map[string]int{"scan": 1, "sscan": 1, "hscan": 2, "zscan": 2}
	slack     = map[string]int64{"ttl": slackSeconds, "expiretime": slackSeconds, "pttl": slackSeconds * 1000, "pexpiretime": slackSeconds * 1000, "eval": slackSeconds * 1000}
)

func equivalent(args []string, sim, real reply) bool {
	name := args[0]
	if sim.kind == ':' && real.kind == ':' && slack[name] > 0 {
		a, _ := parseInt(sim.text)
		b, _ := parseInt(real.text)
		if min(a, b) > slack[name] {
			return max(a, b)-min(a, b) <= slack[name]
		}
	}
	if strings.HasPrefix(name, "geo") {
		ordersThem := func(arg string) bool { return arg == "asc" || arg == "desc" || arg == "count" }
		if (name == "geosearch" || strings.HasPrefix(name, "georadius")) && !slices.ContainsFunc(args, ordersThem) {
			sim, real = sim.sorted(1), real.sorted(1)
		}
		return samePlaces(args, sim, real)
	}
	return settled(name, sim).String() == settled(name, real).String()
}

// settled removes from a reply what Redis leaves to chance or to the real clock.
func settled(name string, r reply) reply {
	r.items = slices.Clone(r.items)
	switch {
	case r.kind == '-':
	case unordered[name] > 0:
		return r.sorted(unordered[name])
	case scanned[name] > 0:
		r.items[1] = r.items[1].sorted(scanned[name])
	case name == "spop" || strings.Contains(name, "rand"):
		if r.text != "(nil)" {
			r.text = ""
		}
		for i, item := range r.items {
			r.items[i] = settled(name, item)
		}
	case name == "xpending":
		for i, entry := range r.items {
			if len(entry.items) == 4 && entry.items[2].kind == ':' {
				r.items[i].items = slices.Delete(slices.Clone(entry.items), 2, 3) // how long it has been idle
			}
		}
	}
	return r
}

var metresIn = map[string]float64{"m": 1, "km": 1000, "mi": 1609.34, "ft": 0.3048}

// samePlaces allows for miniredis's coordinates, which are strings with six decimals, and for its
// distances, which have four. It puts each place 8.2 mm too far north: it sizes a cell for latitudes
// up to 90 degrees, and numbers the cells up to 85.05.
func samePlaces(args []string, sim, real reply) bool {
	a, _ := strconv.ParseFloat(sim.text, 64)
	b, _ := strconv.ParseFloat(real.text, 64)
	switch _, decimals, _ := strings.Cut(sim.text, "."); {
	case sim.kind == '$' && len(decimals) == 6:
		return math.Abs(a-b) < 1e-6
	case sim.kind == '$' && len(decimals) == 4:
		unit := "m"
		if at := slices.IndexFunc(args, isUnit); at >= 0 {
			unit = args[at]
		}
		return real.kind == '$' && math.Abs(a-b) < 0.00011+2*0.0083/metresIn[unit]
	}
	return sim.kind == real.kind && sim.text == real.text &&
		slices.EqualFunc(sim.items, real.items, func(sim, real reply) bool { return samePlaces(args, sim, real) })
}

// withShortScores gives each fraction the fewest digits that keep its value, as Redis 8 does. Redis 7.0 prints 17.
func (r reply) withShortScores() reply {
	if score, err := strconv.ParseFloat(r.text, 64); err == nil && score != math.Trunc(score) {
		r.text = strconv.FormatFloat(score, 'f', -1, 64)
	}
	for i, item := range r.items {
		r.items[i] = item.withShortScores()
	}
	return r
}

func TestEquivalentAllowsOnlyWhatIsKnownToDiffer(t *testing.T) {
	text := func(s string) reply { return reply{kind: '$', text: s} }
	list := func(a, b string) reply { return reply{kind: '*', items: []reply{text(a), text(b)}} }
	for _, c := range []struct {
		command               string
		sim, allowed, refused reply
	}{
		{"geodist k a b", text("100.0000"), text("100.0166"), text("100.0168")},
		{"geodist k a b km", text("100.0000"), text("100.0001"), text("100.0002")},
		{"geopos k a", text("13.361389"), text("13.36138933897018433"), text("13.361391")},
		{"geosearch k frommember a byradius 1 m", list("a", "b"), list("b", "a"), list("a", "c")},
		{"geosearch k frommember a byradius 1 m asc", list("a", "b"), list("a", "b"), list("b", "a")},
		{"zscore k a", text("0.1"), text("0.10000000000000001").withShortScores(), text("0.10000000000000002").withShortScores()},
		{"smembers k", list("a", "b"), list("b", "a"), list("a", "a")},
		{"lrange k 0 -1", list("a", "b"), list("a", "b"), list("b", "a")},
	} {
		args := strings.Fields(c.command)
		if !equivalent(args, c.sim, c.allowed) {
			t.Errorf("%s: %q is told from %q", c.command, c.sim, c.allowed)
		}
		if equivalent(args, c.sim, c.refused) {
			t.Errorf("%s: %q passes for %q", c.command, c.sim, c.refused)
		}
	}
}
