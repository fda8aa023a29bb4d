package sqlnet

import (
	"cmp"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/sim/internal/sqlengine"
)

// How much is told of a statement, a value and a result.
const (
	longestStatement = 300
	longestValue     = 60
	mostRows         = 3
)

var quotedOrPlaceholder = regexp.MustCompile(`'[^']*'|"[^"]*"|::\w+|[$?]\d+|\?|[:@$]\w+`)

// describe gives a request as one line, with its arguments in their places.
func describe(r sqlengine.Request) string {
	if r.Options.Isolation != sql.LevelDefault {
		return r.Text + " (" + strings.ToLower(r.Options.Isolation.String()) + ")"
	}
	unnumbered := 0
	text := quotedOrPlaceholder.ReplaceAllStringFunc(r.Text, func(word string) string {
		ordinal, _ := strconv.Atoi(word[1:])
		if word == "?" {
			unnumbered++
			ordinal = unnumbered
		}
		for _, arg := range r.Args {
			if arg.Ordinal == ordinal || arg.Name != "" && arg.Name == word[1:] {
				return literal(arg.Value)
			}
		}
		return word
	})
	return story.Excerpt(strings.TrimRight(text, "; \t\r\n"), longestStatement)
}

func literal(value driver.Value) string {
	plain, err := driver.DefaultParameterConverter.ConvertValue(value)
	if err != nil { // a list, a map or a struct, which fmt would print with its pointers
		text, _ := json.Marshal(value)
		return story.Excerpt(cmp.Or(string(text), "?"), longestValue)
	}
	switch v := plain.(type) {
	case nil:
		return "NULL"
	case string, []byte:
		return "'" + story.Excerpt(fmt.Sprintf("%s", v), longestValue) + "'"
	case time.Time:
		return "'" + v.UTC().Format("2006-01-02 15:04:05.999") + "'"
	}
	return story.Excerpt(fmt.Sprint(plain), longestValue)
}

// outcome ends a sentence about a request with what came of it.
func outcome(r sqlengine.Request, result sqlengine.Result) string {
	changes := r.Changes()
	switch {
	case result.Failure() != nil:
		return ", which fails: " + story.Excerpt(result.Failure().Error(), longestStatement)
	case r.Kind == sqlengine.Query && changes && len(result.Rows) > 0:
		return ", which changes " + countRows(int64(len(result.Rows))) + " and returns " + listRows(result.Rows)
	case r.Kind == sqlengine.Query:
		return ", which returns " + listRows(result.Rows)
	case (changes || r.Verb() == "WITH") && result.ChangedErr == nil:
		return ", which changes " + countRows(result.Changed)
	}
	return ""
}

func countRows(n int64) string {
	switch n {
	case 0:
		return "no row"
	case 1:
		return "1 row"
	}
	return fmt.Sprint(n, " rows")
}

func listRows(rows [][]driver.Value) string {
	if len(rows) == 0 || len(rows) > mostRows {
		return countRows(int64(len(rows)))
	}
	var told []string
	for _, row := range rows {
		var values []string
		for _, value := range row {
			values = append(values, literal(value))
		}
		told = append(told, "("+strings.Join(values, ", ")+")")
	}
	return story.Excerpt(strings.Join(told, ", "), longestStatement)
}
