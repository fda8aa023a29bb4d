package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// The operators, for Go and Lua alike.
const (
	negate = "negate" // a condition, or a part of one
	remove = "delete" // a statement
	bound  = "bound"  // < and <= change places, as do > and >=
	up     = "up"     // a whole number
	down   = "down"
	flip   = "flip" // true and false
)

var movedBound = map[string]string{"<": "<=", "<=": "<", ">": ">=", ">=": ">"}

// shift is a number's new value.
type shift struct {
	operator string
	value    int64
}

// shifts moves a small number by one. That would be lost in a large one, such as a duration, which is doubled and halved.
// Zero only goes up: most are indexes, and a panic at -1 would flatter the result.
func shifts(n int64) []shift {
	switch {
	case n == 0:
		return []shift{{up, 1}}
	case n < 1000:
		return []shift{{up, n + 1}, {down, n - 1}}
	case n > math.MaxInt64/2:
		return []shift{{down, n / 2}}
	}
	return []shift{{up, n * 2}, {down, n / 2}}
}

// mutant is one small change to the lock.
type mutant struct {
	file, function string
	line           int
	operator       string
	before, after  string
	within         string // the code around a constant, which tells it from the function's other zeros and ones

	id string
}

func (m mutant) String() string {
	text := fmt.Sprintf("%s:%d: %s → %s", m.file, m.line, brief(m.before), brief(m.after))
	if m.within != "" {
		text += " in " + brief(m.within)
	}
	return text
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// brief puts text on one short line.
func brief(text string) string {
	const most = 140
	runes := []rune(oneLine(text))
	if len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return string(runes)
}

// census collects mutants as the source is walked.
type census struct {
	switches map[string]int // by id, for the mutants that are to get one
	mutants  []mutant
	seen     map[string]int
}

// add names a mutant, and returns the number of its switch, or 0.
// The id has no line in it, so that it outlives edits to other code.
func (c *census) add(m mutant) int {
	text := xxhash.Sum64String(oneLine(m.before + " " + m.within))
	kind := fmt.Sprintf("%s:%s:%s:%06x", m.file, m.function, m.operator, text>>40)
	if c.seen == nil {
		c.seen = map[string]int{}
	}
	c.seen[kind]++
	m.id = fmt.Sprintf("%s:%d", kind, c.seen[kind])
	c.mutants = append(c.mutants, m)
	return c.switches[m.id]
}
