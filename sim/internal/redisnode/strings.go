package redisnode

import (
	"strings"
	"time"
)

// stringOptions are the options of SET and GETEX.
type stringOptions struct {
	condition string // nx, xx, ifeq, ifne or empty
	compared  string // what ifeq or ifne compares the value with
	expiry    string // ex, px, exat, pxat, keepttl, persist or empty
	unit      timeUnit
	amount    string
	get       bool
}

func (o stringOptions) timed() bool { return o.unit != timeUnit{} }

func (o stringOptions) compares() bool { return o.condition == "ifeq" || o.condition == "ifne" }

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
		case isSet && (option == "ifeq" || option == "ifne") && (o.condition == "" || o.condition == option) && i+1 < len(args):
			i++
			o.condition, o.compared = option, args[i]
		case o.compares() && (option == "nx" || option == "xx"): // Redis lets this order pass, though not the other
			c.unmodelledForm("set", o.condition, option)
			return o, false
		case isSet && (option == "ifdeq" || option == "ifdne"):
			c.unmodelledForm("set", option)
			return o, false
		default:
			c.fail(errSyntax)
			return o, false
		}
	}
	return o, true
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

// setString has miniredis run SET, and keeps the deadline itself.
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
	if o.compares() {
		if !c.compare(key, o) {
			return
		}
		o.condition = ""
	}
	args := append(make([]string, 0, 4), key, text)
	if o.condition != "" {
		args = append(args, o.condition)
	}
	if o.get {
		if c.refusesSketches(key) {
			return
		}
		args = append(args, "GET")
	}
	reply, old := c.ask("SET", args...), n.lookup(key)
	stored := reply.Kind == '+'
	if o.get && reply.Kind != '-' { // the reply is the old value either way
		stored = o.condition == "" || o.condition == "nx" == reply.IsNull()
	}
	switch {
	case !stored:
	case o.timed() && expiresAt.UnixMilli() <= n.now.UnixMilli():
		if n.outdate(key); old != nil {
			n.record(Change{Key: key})
		}
	default:
		v := n.engine.read(key)
		if v.ExpiresAt = expiresAt; o.expiry == "keepttl" && old != nil {
			v.ExpiresAt = old.ExpiresAt
		}
		n.record(Change{Key: key, Value: v})
	}
}

// compare reports whether SET's IFEQ or IFNE holds, which miniredis does not know. If not, it replies.
func (c *call) compare(key string, o stringOptions) bool {
	if c.refusesSketches(key) {
		return false
	}
	old, ok := c.typed(key, "string")
	switch equal := old != nil && old.Text == o.compared; {
	case !ok:
	case equal == (o.condition == "ifeq"):
		return true
	case o.get:
		c.ask("GET", key)
	default:
		c.null()
	}
	return false
}

// setMany serves MSET and MSETNX.
func setMany(c *call, args []string) {
	if len(args)%2 == 0 {
		c.fail(errArity(c.command.name))
		return
	}
	delegate(c, args)
}

func getEx(c *call, args []string) {
	o, ok := parseStringOptions(c, args[2:])
	if !ok {
		return
	}
	key, v := args[1], c.node.lookup(args[1])
	isString := v != nil && v.Type == "string"
	var deadline int64
	if isString && o.timed() {
		if deadline, ok = o.unit.deadline(c, o.amount, 1); !ok {
			return
		}
	}
	c.ask("GET", key)
	if isString && o.timed() {
		c.node.expireAt(key, v, deadline)
	} else if isString && o.expiry == "persist" {
		c.node.persist(key, v)
	}
}

// withByteRange serves GETRANGE and BITCOUNT. To Redis a backward range from the end is empty,
// where miniredis may cut both ends to the first byte.
func withByteRange(c *call, args []string) {
	if len(args) == 4 {
		if !c.integers(args[2:]...) {
			return
		}
		first, _ := parseInt(args[2])
		if last, _ := parseInt(args[3]); last < first && first < 0 {
			args = []string{args[0], args[1], "1", "0"}
		}
	}
	delegate(c, args)
}

func setRange(c *call, args []string) {
	switch {
	case !c.integers(args[2]):
	case args[3] == "": // no write
		c.forward(args)
	default:
		delegate(c, args)
	}
}

// deleteIf is DELEX.
func deleteIf(c *call, args []string) {
	if args[1] == "" { // miniredis would skip the condition
		c.unmodelledArguments(args)
		return
	}
	delegate(c, args)
}
