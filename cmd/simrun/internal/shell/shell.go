// Package shell writes commands that can be pasted into a POSIX shell.
package shell

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/locksim/locksim/internal/story"
)

var bare = regexp.MustCompile(`^[A-Za-z0-9_./,:+-]+$`)

// Join quotes each word as needed. The result is one line, with nothing that a terminal would obey.
func Join(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	return strings.Join(quoted, " ")
}

func quote(word string) string {
	if bare.MatchString(word) {
		return word
	}
	if story.Plain(word) == word {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	// Not every shell has $'...', but all have printf.
	var format strings.Builder
	for _, b := range []byte(word) {
		if b != '-' && bare.Match([]byte{b}) {
			format.WriteByte(b)
		} else {
			fmt.Fprintf(&format, `\%03o`, b)
		}
	}
	return `"$(printf '` + format.String() + `')"`
}
