package story

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// maxName is how many characters of a user's name or value a sentence shows.
const maxName = 80

// Clock shows a time in a run, to the millisecond.
func Clock(t time.Duration) string { return fmt.Sprintf("%.3fs", t.Seconds()) }

// Plain spells out, as Go escapes, whatever a terminal would obey rather than print.
func Plain(s string) string {
	var b strings.Builder
	for _, r := range s {
		if strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

func clip(s string) string { return abridge(s, maxName) }

// abridge cuts a name to at most width characters. It keeps both ends, since names tend to differ in a number at the end.
func abridge(name string, width int) string {
	runes := []rune(name)
	if len(runes) <= width {
		return name
	}
	head := (width - 1) / 2
	return string(runes[:head]) + "…" + string(runes[len(runes)-(width-1-head):])
}

// Shorten cuts s to at most width characters.
func Shorten(s string, width int) string {
	if utf8.RuneCountInString(s) <= width {
		return s
	}
	return string([]rune(s)[:width-1]) + "…"
}

// Excerpt puts s on one line of at most width characters.
func Excerpt(s string, width int) string { return Shorten(strings.Join(strings.Fields(s), " "), width) }

// Quote shows a name in a sentence.
func Quote(name string) string { return `"` + clip(name) + `"` }

func period(s string) string {
	if s == "" || strings.HasSuffix(s, ".") {
		return s
	}
	return s + "."
}
