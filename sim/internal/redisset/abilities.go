package redisset

import (
	"crypto/sha1"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
)

// The words in a script that show what it can do.
var (
	luaTakes   = strings.Fields("set setnx msetnx hset hsetnx hincrby")
	luaLooks   = strings.Fields("nx setnx msetnx hsetnx exists hexists get hget hlen ttl pttl type")
	luaDeletes = strings.Fields("del delex unlink hdel")
	luaExpires = strings.Fields("expire pexpire expireat pexpireat nx ex px exat pxat")
	// A field that the script itself spells out, after hdel, is no caller's hold.
	luaFixedField = regexp.MustCompile(`^["']\s*,[^,()]*,\s*["']`)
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
		return set.learn(r.args[1])
	case r.is("evalsha") && len(r.args) > 1:
		if can, known := set.scripts[strings.ToLower(r.args[1])]; known {
			return can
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
	if !r.is("evalsha") || len(r.args) < 2 {
		return false
	}
	_, known := set.scripts[strings.ToLower(r.args[1])]
	return !known
}

func (set *Set) learn(source string) abilities {
	sum := sha1.Sum([]byte(source))
	sha := hex.EncodeToString(sum[:])
	if set.scripts == nil {
		set.scripts = map[string]abilities{}
	}
	if _, known := set.scripts[sha]; !known {
		set.scripts[sha] = abilitiesOfScript(source)
	}
	return set.scripts[sha]
}

// abilitiesOfScript looks at whatever stands between one quotation mark and the next.
func abilitiesOfScript(source string) (can abilities) {
	const marks = `"'`
	for at := strings.IndexAny(source, marks); at >= 0; {
		source = source[at+1:]
		if at = strings.IndexAny(source, marks); at < 0 {
			break
		}
		word := strings.ToLower(source[:at])
		if word == "hdel" && luaFixedField.MatchString(source[at:]) {
			continue
		}
		can.takes = can.takes || slices.Contains(luaTakes, word)
		can.looks = can.looks || slices.Contains(luaLooks, word)
		can.deletes = can.deletes || slices.Contains(luaDeletes, word)
		can.expires = can.expires || slices.Contains(luaExpires, word)
	}
	return can
}
