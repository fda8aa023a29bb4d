package redisnode

import (
	"slices"
	"strings"
)

type flags uint16

const (
	writes         flags = 1 << iota // refused by replicas and by min-replicas-to-write
	alwaysCounts                     // is replicated even when it leaves the key as it was
	dropsTTL                         // of the keys that it writes
	firstKeyOnly                     // only reads its other keys
	noScript                         // not allowed in scripts
	whenSubscribed                   // allowed on a subscribed RESP2 connection
	immediate                        // not queued by MULTI
	shardChannels                    // its keys are shard channels

	stores = writes | alwaysCounts | dropsTTL | firstKeyOnly // replaces its first key with a result
)

// A keySpec says which arguments are keys.
type keySpec struct {
	first, last, step int                          // a negative last counts from the end
	locate            func(args []string) []string // those without a fixed place, as a part of args
}

var (
	noKeys     = keySpec{}
	oneKey     = keySpec{first: 1, last: 1, step: 1}
	twoKeys    = keySpec{first: 1, last: 2, step: 1}
	allKeys    = keySpec{first: 1, last: -1, step: 1}
	pairedKeys = keySpec{first: 1, last: -1, step: 2}

	keysBeforeTimeout    = keySpec{first: 1, last: -2, step: 1}
	resultAndCountedKeys = keySpec{first: 1, last: 1, step: 1, locate: keysCountedAt(2).locate}
	streamKeys           = keySpec{locate: func(args []string) []string { keys, _ := streamsAndIDs(args); return keys }}
)

func keysCountedAt(at int) keySpec {
	return keySpec{locate: func(args []string) []string { return countedKeys(args, at) }}
}

// countedKeys returns the keys that follow their number, which is args[at].
func countedKeys(args []string, at int) []string {
	count, ok := parseInt(args[at])
	if !ok || count < 0 || count >= int64(len(args)-at) {
		return nil
	}
	return args[at+1:][:count:count]
}

type handler func(c *call, args []string)

type command struct {
	name, upperName string
	arity           int // counts the name; if negative, it is a minimum
	flags           flags
	spec            keySpec
	run             handler
}

// commands holds everything that is modelled, under its lower-case and its upper-case name.
var commands = map[string]*command{}

func define(names string, arity int, f flags, spec keySpec, run handler) {
	for name := range strings.FieldsSeq(names) {
		cmd := &command{name, strings.ToUpper(name), arity, f, spec, run}
		commands[cmd.name], commands[cmd.upperName] = cmd, cmd
	}
}

func find(name string) *command {
	if cmd := commands[name]; cmd != nil {
		return cmd
	}
	return commands[strings.ToLower(name)]
}

func (cmd *command) is(f flags) bool { return cmd.flags&f != 0 }

// touchesData reports whether the command reads or writes keys that it names.
func (cmd *command) touchesData() bool {
	return (cmd.spec.step > 0 || cmd.spec.locate != nil) && !cmd.is(noScript|shardChannels)
}

func (cmd *command) accepts(args []string) bool {
	return len(args) == cmd.arity || cmd.arity < 0 && len(args) >= -cmd.arity
}

// keys returns the keys among args, which the command must accept.
func (cmd *command) keys(args []string) []string {
	switch spec := &cmd.spec; {
	case spec.locate != nil && spec.step > 0:
		return slices.Concat(args[spec.first:spec.last+1], spec.locate(args))
	case spec.locate != nil:
		return spec.locate(args)
	case spec.step == 0 || spec.first >= len(args):
		return nil
	case spec.last > 0:
		return args[spec.first : spec.last+1 : spec.last+1]
	case spec.step == 1:
		return slices.Clip(args[spec.first : len(args)+spec.last+1])
	default:
		var keys []string
		for i := spec.first; i < len(args); i += spec.step {
			keys = append(keys, args[i])
		}
		return keys
	}
}

// renameKeys returns a copy of args in which each key is replaced.
func (cmd *command) renameKeys(args []string, rename func(key string) string) []string {
	args, spec := slices.Clone(args), cmd.spec
	if spec.locate != nil {
		keys := spec.locate(args)
		for i, key := range keys {
			keys[i] = rename(key)
		}
	}
	if spec.last < 0 {
		spec.last += len(args)
	}
	for i := spec.first; spec.step > 0 && i <= spec.last && i < len(args); i += spec.step {
		args[i] = rename(args[i])
	}
	return args
}

// Keys returns the keys, or shard channels, that a command names. The result may share memory with args.
func Keys(args []string) []string {
	if len(args) == 0 {
		return nil
	}
	if cmd := find(args[0]); cmd != nil && cmd.accepts(args) {
		return cmd.keys(args)
	}
	return nil
}
