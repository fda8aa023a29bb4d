package redisset

import (
	"crypto/sha1"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var (
	luaTakes   = regexp.MustCompile(`(?i)["'](set|m?setnx|hset|hsetnx|hincrby)["']`)
	luaLooks   = regexp.MustCompile(`(?i)["'](nx|[mh]?setnx|h?exists|h?get|hlen|p?ttl|type)["']`)
	luaDeletes = regexp.MustCompile(`(?i)["'](del|delex|unlink|hdel)["']`)
	luaExpires = regexp.MustCompile(`(?i)["'](p?expire(at)?|nx|[pe]x(at)?)["']`)
	// A field that the script itself spells out is no caller's hold.
	luaFixedField = regexp.MustCompile(`(?i)["']hdel["']\s*,[^,()]*,\s*["']`)
)

// abilities are what a request could do to its key, as far as its text shows.
type abilities struct {
	takes, deletes, expires bool
	looks                   bool // what it does can depend on whether the key is there
}

// acquires reports whether the request has the shape of an attempt to take a lock.
func (can abilities) acquires() bool { return can.takes && can.looks && can.expires }

func (can abilities) writes() bool { return can.takes || can.deletes || can.expires }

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
	case r.is("setnx"), r.setsWith("nx"):
		return abilities{takes: true, looks: true, expires: true}
	}
	return abilities{deletes: r.is("del", "unlink", "delex"), expires: r.setsExpiry() || r.setsWith("ifeq")}
}

func (r *request) setsExpiry() bool { return r.is("expire", "pexpire", "expireat", "pexpireat") }

func (r *request) setsWith(option string) bool {
	return r.is("set") && len(r.args) > 3 && slices.ContainsFunc(r.args[3:], func(arg string) bool { return strings.EqualFold(arg, option) })
}

// isUnknownScript reports whether the request names a script whose text nobody has sent yet.
func (set *Set) isUnknownScript(r *request) bool {
	return r.is("evalsha") && len(r.args) > 1 && set.scripts[strings.ToLower(r.args[1])] == nil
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
			return abilities{
				takes: luaTakes.MatchString(source), looks: luaLooks.MatchString(source), expires: luaExpires.MatchString(source),
				deletes: luaDeletes.MatchString(luaFixedField.ReplaceAllString(source, "")),
			}
		})
	}
	return set.scripts[sha]
}
