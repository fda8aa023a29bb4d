package redisnode

import (
	"slices"
	"strconv"
	"strings"

	"github.com/locksim/locksim/sim/internal/resp"
)

func hello(c *call, args []string) {
	s, resp3 := c.session, c.resp3
	if len(args) > 1 {
		protocol, ok := parseInt(args[1])
		if !ok {
			c.fail("ERR Protocol version is not an integer or out of range")
			return
		}
		if protocol != 2 && protocol != 3 {
			c.fail("NOPROTO unsupported protocol version")
			return
		}
		resp3 = protocol == 3
	}
	for options := args[min(2, len(args)):]; len(options) > 0; {
		switch option := strings.ToLower(options[0]); {
		case option == "auth" && len(options) > 2: // see authenticate
			options = options[3:]
		case option != "setname" || len(options) < 2:
			c.fail("ERR Syntax error in HELLO option '" + options[0] + "'")
			return
		case !c.setName(options[1]):
			return
		default:
			options = options[2:]
		}
	}
	s.resp3, c.resp3 = resp3, resp3
	protocol, role := 2, "master"
	if resp3 {
		protocol = 3
	}
	if c.node.primary != "" {
		role = "replica"
	}
	last := []string{"mode", c.node.mode(), "role", role, "modules"}
	if c.node.isSentinel() {
		last = slices.Delete(last, 2, 4)
	}
	c.pairs(5 + len(last)/2)
	for _, text := range [...]string{"server", "redis", "version", version, "proto"} {
		c.bulk(text)
	}
	c.count(protocol)
	c.bulk("id")
	c.integer(s.id)
	for _, text := range last {
		c.bulk(text)
	}
	c.array(0)
}

// authenticate is AUTH. It accepts anyone, since production code brings credentials of its own.
func authenticate(c *call, args []string) {
	if len(args) > 3 {
		c.fail(errSyntax)
		return
	}
	c.ok()
}

func (c *call) setName(name string) bool {
	if strings.ContainsFunc(name, func(r rune) bool { return r < '!' || r > '~' }) {
		c.fail("ERR Client names cannot contain spaces, newlines or special characters.")
		return false
	}
	c.session.name = name
	return true
}

func client(c *call, args []string) {
	switch sub := strings.ToLower(args[1]); {
	case sub == "id" && len(args) == 2:
		c.integer(c.session.id)
	case sub == "setinfo" && len(args) == 4:
		c.ok()
	case sub == "setname" && len(args) == 3:
		if c.setName(args[2]) {
			c.ok()
		}
	case sub == "getname" && len(args) == 2:
		if c.session.name == "" {
			c.null()
		} else {
			c.bulk(c.session.name)
		}
	case sub == "tracking" && len(args) > 2:
		setTracking(c, args)
	case sub == "caching" && len(args) == 3:
		setCaching(c, args)
	case (sub == "no-evict" || sub == "no-touch") && len(args) == 3: // no eviction here goes by size or by use
		if strings.EqualFold(args[2], "on") || strings.EqualFold(args[2], "off") {
			c.ok()
		} else {
			c.fail(errSyntax)
		}
	case sub == "maint_notifications" || sub == "capa": // clients probe for what only a hosted service or Valkey has
		c.fail("ERR unknown subcommand '" + args[1] + "'. Try CLIENT HELP.")
	default:
		c.unmodelledForm(args[:2]...)
	}
}

// describeCommands answers COMMAND in the short form of Redis 5: enough to route by.
func describeCommands(c *call, args []string) {
	if len(args) > 1 {
		c.unmodelledForm(args[:2]...)
		return
	}
	c.array(len(commands) / 2)
	for _, name := range sortedKeys(commands) {
		cmd := commands[name]
		if name != cmd.name {
			continue
		}
		spec, traits := cmd.spec, []string(nil)
		if cmd.is(writes) {
			traits = []string{"write"}
		} else if cmd.touchesData() {
			traits = []string{"readonly"}
		}
		if spec.locate != nil {
			traits = append(traits, "movablekeys")
		}
		c.array(6)
		c.bulk(name)
		c.count(cmd.arity)
		c.out = resp.Strings(c.out, traits...)
		c.count(spec.first)
		c.count(spec.last)
		c.count(spec.step)
	}
}

func ping(c *call, args []string) {
	switch {
	case len(args) > 2:
		c.fail(errArity("ping"))
	case c.session.onlyListens():
		c.out = resp.Strings(c.out, "pong", strings.Join(args[1:], ""))
	case len(args) == 2:
		c.bulk(args[1])
	default:
		c.out = resp.Simple(c.out, "PONG")
	}
}

func echo(c *call, args []string) { c.bulk(args[1]) }

func quit(c *call, _ []string) {
	c.hangUp = true
	c.ok()
}

func serverTime(c *call, _ []string) {
	now := c.node.now
	c.out = resp.Strings(c.out, strconv.FormatInt(now.Unix(), 10), strconv.Itoa(now.Nanosecond()/1000))
}
