package redisnode

import (
	"slices"
	"strings"
)

// Hashes do not go through miniredis: most lock scripts use little else, and this way is several times faster.

// field finds a hash's field, or the place for it. The hash may be nil.
func (v *Value) field(name string) (at int, found bool) {
	if v == nil {
		return 0, false
	}
	return slices.BinarySearchFunc(v.Fields, name, func(f Field, name string) int { return strings.Compare(f.Name, name) })
}

// fieldOr returns a field's value, or fallback if it is missing.
func (v *Value) fieldOr(name, fallback string) string {
	if at, found := v.field(name); found {
		return v.Fields[at].Value
	}
	return fallback
}

// setFields writes a copy of a hash with pairs of names and values set, and returns how many were new.
func (n *Node) setFields(key string, old *Value, pairs ...string) (added int) {
	v := &Value{Type: "hash"}
	if old != nil {
		v.Fields, v.ExpiresAt = slices.Clone(old.Fields), old.ExpiresAt
	}
	for i := 0; i < len(pairs); i += 2 {
		if at, found := v.field(pairs[i]); found {
			v.Fields[at].Value = pairs[i+1]
		} else {
			v.Fields = slices.Insert(v.Fields, at, Field{pairs[i], pairs[i+1]})
			added++
		}
	}
	n.write(Change{Key: key, Value: v})
	return added
}

// onHash makes a handler that gets the hash under the first key, or nil if the key is missing.
func onHash(run func(c *call, hash *Value, args []string)) handler {
	return func(c *call, args []string) {
		if hash, ok := c.typed(args[1], "hash"); ok {
			run(c, hash, args)
		}
	}
}

// hashSet serves HSET and HMSET.
func hashSet(c *call, args []string) {
	if len(args)%2 != 0 {
		c.fail(errArity(c.command.name))
		return
	}
	hash, ok := c.typed(args[1], "hash")
	if !ok {
		return
	}
	if added := c.node.setFields(args[1], hash, args[2:]...); c.command.name == "hset" {
		c.count(added)
	} else {
		c.ok()
	}
}

func hashSetIfFree(c *call, hash *Value, args []string) {
	_, found := hash.field(args[2])
	if !found {
		c.node.setFields(args[1], hash, args[2:]...)
	}
	c.boolean(!found)
}

func hashDelete(c *call, hash *Value, args []string) {
	if hash == nil {
		c.integer(0)
		return
	}
	v := new(*hash)
	v.Fields = slices.Clone(v.Fields)
	for _, name := range args[2:] {
		if at, found := v.field(name); found {
			v.Fields = slices.Delete(v.Fields, at, at+1)
		}
	}
	removed := len(hash.Fields) - len(v.Fields)
	if len(v.Fields) == 0 {
		v = nil
	}
	if removed > 0 {
		c.node.write(Change{Key: args[1], Value: v})
	}
	c.count(removed)
}

func hashIncrement(c *call, args []string) {
	by, ok := parseInt(args[3])
	if !ok {
		c.fail(errNotInteger)
	} else if hash, ok := c.typed(args[1], "hash"); ok {
		if sum, ok := c.addInteger(hash.fieldOr(args[2], "0"), by, "ERR hash value is not an integer"); ok {
			c.node.setFields(args[1], hash, args[2], sum)
		}
	}
}

func hashIncrementByFloat(c *call, args []string) {
	by, ok := parseLongDouble(args[3])
	if !ok {
		c.fail(errNotFloat)
	} else if by.IsInf() {
		c.fail("ERR value is NaN or Infinity")
	} else if hash, ok := c.typed(args[1], "hash"); ok {
		if sum, ok := c.addFloat(hash.fieldOr(args[2], "0"), by, "ERR hash value is not a float"); ok {
			c.node.setFields(args[1], hash, args[2], sum)
		}
	}
}

// hashGet serves HGET and HMGET.
func hashGet(c *call, hash *Value, args []string) {
	if c.command.name == "hmget" {
		c.array(len(args) - 2)
	}
	for _, name := range args[2:] {
		if at, found := hash.field(name); found {
			c.bulk(hash.Fields[at].Value)
		} else {
			c.null()
		}
	}
}

func hashExists(c *call, hash *Value, args []string) {
	_, found := hash.field(args[2])
	c.boolean(found)
}

func hashFieldLength(c *call, hash *Value, args []string) { c.count(len(hash.fieldOr(args[2], ""))) }

// hashList serves HLEN, HGETALL, HKEYS and HVALS.
func hashList(c *call, hash *Value, _ []string) {
	var fields []Field
	if hash != nil {
		fields = hash.Fields
	}
	name := c.command.name
	switch name {
	case "hlen":
		c.count(len(fields))
		return
	case "hgetall":
		c.pairs(len(fields))
	default:
		c.array(len(fields))
	}
	for _, f := range fields {
		if name != "hvals" {
			c.bulk(f.Name)
		}
		if name != "hkeys" {
			c.bulk(f.Value)
		}
	}
}
