package redisnode

import (
	"regexp"
	"strings"
	"sync"
)

// A shape is a regular expression for the arguments with which miniredis is known to answer as Redis
// does. Any others, whether malformed or an option that miniredis lacks or gets wrong, stop the run.

var argumentKinds = strings.NewReplacer(
	"$word", `[^ ]*`,
	"$int", `(0|-?[1-9]\d{0,17})`,
	"$count", `(0|[1-9]\d{0,17})`,
	"$positive", `[1-9]\d{0,17}`,
	"$millis", `(0|[1-9]\d{0,11})`,
	"$decimal", `-?\d{1,18}(\.\d+)?`,
	"$distance", `\d{1,18}(\.\d+)?`,
	"$longitude", `-?(1[0-7]\d|\d?\d)(\.\d+)?`,
	"$latitude", `-?(8[0-4]|[1-7]?\d)(\.\d+)?`,
	"$id", `(0|[1-9]\d{0,18})(-(0|[1-9]\d{0,18}))?`,
	"$fullid", `(0|[1-9]\d{0,18})-(0|[1-9]\d{0,18})`,
)

// matcher tests arguments, each written after a space, against a shape.
func matcher(shape string) func(args []string) bool {
	pattern := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^(` + argumentKinds.Replace(shape) + `)$`) })
	return func(args []string) bool {
		var line strings.Builder
		for _, arg := range args {
			line.WriteByte(' ')
			line.WriteString(strings.ReplaceAll(arg, " ", "_"))
		}
		return pattern().MatchString(line.String())
	}
}

// shaped runs a command if its arguments have the shape.
func shaped(shape string, run handler) handler {
	matches := matcher(` (` + shape + `)`)
	return func(c *call, args []string) {
		if matches(args[1:]) {
			run(c, args)
		} else {
			c.unmodelledArguments(args)
		}
	}
}

// afterKeys is shaped for what follows the keys that args[at] counts.
func afterKeys(at int, shape string, run handler) handler {
	matches := matcher(shape)
	return func(c *call, args []string) {
		if keys := countedKeys(args, at); len(keys) > 0 && matches(args[at+1+len(keys):]) {
			run(c, args)
		} else {
			c.unmodelledArguments(args)
		}
	}
}
