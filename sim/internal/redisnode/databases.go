package redisnode

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/locksim/locksim/sim/internal/resp"
)

// All databases share one keyspace, so that replication, disks, faults and whoever watches a lock need not
// know of them. A key is stored under its own name in the first database to write it, and under an alias in any other.

// Homes says in which database each key has its own name. Nodes that exchange data must share one.
type Homes map[string]int

// An alias is aliasStart, the database's number, aliasEnd and the key.
const aliasStart, aliasEnd = "(locksim db ", ") "

// storedAs returns the name under which a database's key is stored. If claim is set, that name never changes again.
func (h Homes) storedAs(db int, key string, claim bool) string {
	home, claimed := h[key]
	if claim && !claimed {
		h[key], home = db, db
	}
	if home == db {
		return key
	}
	return aliasStart + strconv.Itoa(db) + aliasEnd + key
}

// identify is the reverse of storedAs.
func (h Homes) identify(stored string) (db int, key string) {
	rest, isAlias := strings.CutPrefix(stored, aliasStart)
	if !isAlias {
		return h[stored], stored
	}
	number, key, _ := strings.Cut(rest, aliasEnd)
	db, _ = strconv.Atoi(number)
	return db, key
}

// selectDatabase is SELECT. There are as many databases as a client asks for, since production may have more than 16.
func selectDatabase(c *call, args []string) {
	switch db, ok := parseInt(args[1]); {
	case !ok:
		c.fail(errNotInteger)
	case db != 0 && c.node.config.Route != nil:
		c.fail("ERR SELECT is not allowed in cluster mode")
	case db < 0 || db > math.MaxInt32:
		c.fail("ERR DB index is out of range")
	default:
		c.session.db = int(db)
		c.ok()
	}
}

// withAliases returns args with each key as it is stored, or nil if that changes nothing.
func (s *Session) withAliases(cmd *command, args []string) []string {
	isWatch := cmd.name == "watch"
	if !cmd.touchesData() && !isWatch {
		return nil
	}
	stored := func(key string) string { return s.node.config.Homes.storedAs(s.db, key, cmd.is(writes) || isWatch) }
	if !slices.ContainsFunc(cmd.keys(args), func(key string) bool { return stored(key) != key }) {
		return nil
	}
	return cmd.renameKeys(args, stored)
}

// hideAliases restores the keys that the reply from start on names.
func (c *call) hideAliases(start int) {
	reply, prefix := bytes.Clone(c.out[start:]), []byte(aliasStart+strconv.Itoa(c.session.db)+aliasEnd)
	c.out = c.out[:start]
	for token, raw := range resp.Tokens(reply) {
		if key, isAlias := bytes.CutPrefix(token.Text, prefix); isAlias && token.Kind == '$' {
			c.bulk(string(key))
		} else if token.Kind == '-' {
			c.out = append(c.out, bytes.ReplaceAll(raw, prefix, nil)...)
		} else {
			c.out = append(c.out, raw...)
		}
	}
}

// selected returns, sorted, the keys of the session's database among some stored names.
func (s *Session) selected(stored []string) (keys []string) {
	for _, name := range stored {
		if db, key := s.node.config.Homes.identify(name); db == s.db {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
