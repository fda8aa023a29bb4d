package redisnode

import (
	"strings"
	"time"
)

// stringOptions are the options of SET and GETEX.
type stringOptions struct {
	condition string // nx, xx or empty
	expiry    string // ex, px, exat, pxat, keepttl, persist or empty
	unit      timeUnit
	amount    string
	get       bool
}

func (o stringOptions) timed() bool { return o.unit != timeUnit{} }

var expiryOptions = map[string]timeUnit{"ex": inSeconds, "px": inMillis, "exat": atSecond, "pxat": atMilli}

// parseStringOptions replies with an error if it returns false.
func parseStringOptions(c *call, args []string) (o stringOptions, ok bool) {
	isSet := c.command.name == "set"
	for i := 0; i < len(args); i++ {
		option := strings.ToLower(args[i])
		unit, timed := expiryOptions[option]
		expiryFree := o.expiry == "" || o.expiry == option
		switch {
		case isSet && (option == "nx" || option == "xx") && (o.condition == "" || o.condition == option):
			o.condition = option
		case isSet && option == "get":
			o.get = true
		case expiryFree && (isSet && option == "keepttl" || !isSet && option == "persist"):
			o.expiry = option
		case expiryFree && timed && i+1 < len(args):
			i++
			o.expiry, o.unit, o.amount = option, unit, args[i]
		case isSet && (option == "ifeq" || option == "ifne" || option == "ifdeq" || option == "ifdne"):
			c.unmodelledForm("set", option)
			return o, false
		default:
			c.fail(errSyntax)
			return o, false
		}
	}
	return o, true
}

// replyString answers as GET does, and reports whether the value was a string or missing.
func (c *call) replyString(v *Value) bool {
	switch {
	case v == nil:
		c.null()
	case v.Type != "string":
		c.fail(errWrongType)
		return false
	default:
		c.bulk(v.Text)
	}
	return true
}

func get(c *call, args []string) { c.replyString(c.node.lookup(args[1])) }

func getMany(c *call, args []string) {
	c.array(len(args) - 1)
	for _, key := range args[1:] {
		if v := c.node.lookup(key); v != nil && v.Type == "string" {
			c.bulk(v.Text)
		} else {
			c.null()
		}
	}
}

func set(c *call, args []string) {
	if o, ok := parseStringOptions(c, args[3:]); ok {
		setString(c, args[1], args[2], o)
	}
}

// set serves SETEX and PSETEX.
func (u timeUnit) set(c *call, args []string) {
	setString(c, args[1], args[3], stringOptions{unit: u, amount: args[2]})
}

func getSet(c *call, args []string) { setString(c, args[1], args[2], stringOptions{get: true}) }

func setString(c *call, key, text string, o stringOptions) {
	n := c.node
	var expiresAt time.Time
	if o.timed() {
		deadline, ok := o.unit.deadline(c, o.amount, 1)
		if !ok {
			return
		}
		expiresAt = time.UnixMilli(deadline)
	}
	old := n.lookup(key)
	refused := o.condition == "nx" && old != nil || o.condition == "xx" && old == nil
	switch {
	case o.get:
		refused = !c.replyString(old) || refused
	case refused:
		c.null()
	default:
		c.ok()
	}
	if refused {
		return
	}
	if o.timed() && expiresAt.UnixMilli() <= n.now.UnixMilli() {
		if old != nil {
			n.write(Change{Key: key})
		}
		return
	}
	if o.expiry == "keepttl" && old != nil {
		expiresAt = old.ExpiresAt
	}
	n.write(Change{Key: key, Value: &Value{Type: "string", Text: text, ExpiresAt: expiresAt}})
}

// setMany serves MSET, MSETNX and SETNX.
func setMany(c *call, args []string) {
	if len(args)%2 == 0 {
		c.fail(errArity(c.command.name))
		return
	}
	onlyIfFree := c.command.name != "mset"
	for i := 1; onlyIfFree && i < len(args); i += 2 {
		if c.node.lookup(args[i]) != nil {
			c.integer(0)
			return
		}
	}
	for i := 1; i < len(args); i += 2 {
		c.node.write(Change{Key: args[i], Value: &Value{Type: "string", Text: args[i+1]}})
	}
	if onlyIfFree {
		c.integer(1)
	} else {
		c.ok()
	}
}

func getDel(c *call, args []string) {
	if v := c.node.lookup(args[1]); c.replyString(v) && v != nil {
		c.node.write(Change{Key: args[1]})
	}
}

func getEx(c *call, args []string) {
	o, ok := parseStringOptions(c, args[2:])
	if !ok {
		return
	}
	key, v := args[1], c.node.lookup(args[1])
	if v == nil || v.Type != "string" {
		c.replyString(v)
		return
	}
	if o.timed() {
		deadline, ok := o.unit.deadline(c, o.amount, 1)
		if !ok {
			return
		}
		c.node.expireAt(key, v, deadline)
	} else if o.expiry == "persist" {
		c.node.persist(key, v)
	}
	c.bulk(v.Text)
}

func getRange(c *call, args []string) {
	if !c.integers(args[2:]...) {
		return
	}
	v, ok := c.typed(args[1], "string")
	if !ok {
		return
	}
	first, _ := parseInt(args[2])
	last, _ := parseInt(args[3])
	if v == nil || last < first && first < 0 {
		c.bulk("")
		return
	}
	length := int64(len(v.Text))
	position := func(index int64) int64 {
		if index < 0 {
			return max(length+index, 0)
		}
		return min(index, length)
	}
	end := min(position(last)+1, length)
	c.bulk(v.Text[min(position(first), end):end])
}
