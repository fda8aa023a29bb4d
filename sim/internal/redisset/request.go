package redisset

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/resp"
)

// request is one command from a client.
type request struct {
	args   []string
	call   *observe.Call // nil if no call of the workload is behind it
	client *observe.Host
	// missed has a Heard event for each record that it was about, and that the server did not have.
	missed []model.Event

	unhooked bool            // its call was read from the wire
	unread   bool            // but not yet, since nobody had sent its script
	askers   []*observe.Call // then, the lock calls that were open for its key as it left
	grant    *grant          // and what it stored for one of them
}

func (r *request) is(commands ...string) bool { return isCommand(r.args, commands...) }

// handshake lists the commands with which a client opens a connection.
var handshake = []string{"hello", "auth", "select", "client", "command", "readonly"}

// isSetUp reports whether the request only prepares a client for others.
func (r *request) isSetUp() bool { return r.is(handshake...) || r.is("cluster") }

func isCommand(args []string, commands ...string) bool {
	return slices.ContainsFunc(commands, func(c string) bool { return strings.EqualFold(c, args[0]) })
}

// parseAll returns the whole commands that data begins with, and what follows them.
func parseAll(data []byte) (commands [][]string, rest []byte, err error) {
	for {
		args, n, err := resp.Parse(data)
		if n == 0 || err != nil {
			return commands, data, err
		}
		commands, data = append(commands, args), data[n:]
	}
}

func (*session) Describe(data []byte, reply bool) string { return describe(data, reply) }

func describe(data []byte, reply bool) string {
	if reply {
		return resp.Render(data)
	}
	var commands []string
	parsed, _, _ := parseAll(data)
	for _, args := range parsed {
		args[0] = strings.ToUpper(args[0])
		switch {
		case len(args) > 1 && args[0] == "EVAL":
			args[1] = "<script>"
		case len(args) > 1 && args[0] == "EVALSHA":
			args[1] = args[1][:min(len(args[1]), 7)]
		case args[0] == "AUTH":
			args = args[:1] // a report may be shared, and options may carry a real password
		case len(args) > 2 && args[0] == "HELLO":
			args = args[:2]
		}
		for i, arg := range args {
			if !utf8.ValidString(arg) { // such as an owner of random bytes
				args[i] = fmt.Sprintf("0x%x", arg)
			}
		}
		commands = append(commands, strings.Join(args, " "))
	}
	text := strings.Join(commands, "; ")
	const longest = 240
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return text
}
