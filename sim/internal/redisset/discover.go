package redisset

import (
	"crypto/sha1"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/redisnode"
)

// A workload's own lock does not say what its requests are for, so their moments are guessed
// from what they could do. Those guesses only aim faults. A verdict rests only on telling a query from a write.

var (
	luaTakes   = regexp.MustCompile(`(?i)["'](set|m?setnx|hset|hsetnx|hincrby)["']`)
	luaDeletes = regexp.MustCompile(`(?i)["'](del|unlink|hdel)["']`)
	luaExpires = regexp.MustCompile(`(?i)["'](p?expire(at)?|nx|px|ex)["']`)
	// A field that the script itself spells out is no caller's hold.
	luaFixedField = regexp.MustCompile(`(?i)["']hdel["']\s*,[^,()]*,\s*["']`)
)

type abilities struct{ takes, deletes, expires bool }

func (set *Set) abilitiesOf(r *request) abilities {
	switch {
	case r.is("eval") && len(r.args) > 1:
		return set.learn(r.args[1])()
	case r.is("evalsha") && len(r.args) > 1:
		if read := set.scripts[strings.ToLower(r.args[1])]; read != nil {
			return read()
		}
	case r.is("script") && len(r.args) > 2:
		set.learn(r.args[2])
	case r.is("setnx"), r.is("set") && slices.ContainsFunc(r.args, func(arg string) bool { return strings.EqualFold(arg, "nx") }):
		return abilities{takes: true, expires: true}
	}
	return abilities{deletes: r.is("del", "unlink", "delex"), expires: r.is("expire", "pexpire")}
}

func (set *Set) learn(source string) func() abilities {
	sum := sha1.Sum([]byte(source))
	sha := hex.EncodeToString(sum[:])
	if set.scripts == nil {
		set.scripts = map[string]func() abilities{}
	}
	if set.scripts[sha] == nil {
		// The patterns are slow, and few scripts are ever asked about.
		set.scripts[sha] = sync.OnceValue(func() abilities {
			return abilities{luaTakes.MatchString(source), luaDeletes.MatchString(luaFixedField.ReplaceAllString(source, "")), luaExpires.MatchString(source)}
		})
	}
	return set.scripts[sha]
}

// guess reports the moment of a request that no call of the workload is behind.
func (ss *session) guess(r *request) {
	set := ss.server.set
	can, keys := set.abilitiesOf(r), redisnode.Keys(r.args)
	if len(keys) == 0 {
		return
	}
	where := observe.Where{Client: r.client, Server: ss.server.host, Name: keys[0]}
	name := set.watch.byKey[keys[0]]
	holds := name != nil && slices.ContainsFunc(name.on(ss.server).records, func(rec *record) bool {
		return rec.client == r.client && (slices.Contains(r.args, rec.owner) || !can.takes)
	})
	if can.takes && can.expires && !holds {
		set.Watch(keys[0], observe.Keys{Lock: keys[0]})
		set.k.Moment(faults.AcquireSent, where)
	} else if name != nil && can.deletes {
		set.k.Moment(faults.ReleaseSent, where)
	} else if holds && can.expires {
		set.k.Moment(faults.RenewalSent, where)
	}
}

// guessHolding reports that a lock call has returned, once the reply to its grant has had time to arrive.
func (s *server) guessHolding(n *lockName, client *observe.Host) {
	s.set.k.After(kernel.MaxLatency, func() { s.moment(faults.Holding, n, client) })
}
