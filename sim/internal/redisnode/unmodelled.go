package redisnode

import (
	"fmt"
	"slices"
	"strings"
)

const unmodelledPrefix = "ERR the simulator does not model "

const whyNoBlocking = "miniredis wakes blocked clients in an order that does not repeat"

// refusals says why a command that miniredis has still stops a run.
var refusals = []struct{ names, why string }{
	{"hexpire hexpireat hpersist httl hpttl hsetex", "only whole keys expire"},
	{"xinfo dump restore object memory", "miniredis does not answer it as Redis does"},
	{"move swapdb", "a key stays in its database"},
}

// unmodelled stops the run. The error keeps the client from waiting for a reply meanwhile.
func (c *call) unmodelled(what string) {
	if report := c.node.config.OnUnmodelled; report != nil {
		report(what)
	}
	c.fail(unmodelledPrefix + what)
}

// unmodelledCommand is for a name that is not in the table of commands.
func (c *call) unmodelledCommand(name string) {
	what := strings.ToUpper(name)
	for _, r := range refusals {
		if slices.Contains(strings.Fields(r.names), strings.ToLower(name)) {
			what += " (" + r.why + ")"
		}
	}
	c.unmodelled(what)
}

// unmodelledForm names a command by its leading arguments.
func (c *call) unmodelledForm(args ...string) {
	c.unmodelled(strings.ToUpper(strings.Join(args, " ")))
}

// unmodelledArguments quotes the running command, which is modelled with other arguments.
func (c *call) unmodelledArguments(args []string) {
	c.unmodelled(fmt.Sprintf("%s %.200s", c.command.upperName, strings.Join(args[1:], " ")))
}
