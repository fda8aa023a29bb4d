package sqlengine

import (
	"database/sql"
	"database/sql/driver"
	"regexp"
	"slices"
	"strings"
)

// Kind is what a request asks for.
type Kind int

// The kinds of request.
const (
	Exec Kind = iota
	Query
	Begin
	Commit
	Rollback
)

// Request is a statement, or a step of a transaction.
type Request struct {
	Kind    Kind
	Text    string
	Args    []driver.NamedValue
	Options sql.TxOptions
}

const blank = `(?:\s|\(|--.*\n|/\*(?s:.*?)\*/)*`

var (
	firstWords = regexp.MustCompile(`^` + blank + `(\w+)(?i:(?:\s+(?:WORK|TRANSACTION))?(\s+TO\b))?`)
	steering   = regexp.MustCompile(`(?i)(?:^|;)` + blank + `(?:BEGIN|START|COMMIT|END|ROLLBACK|ABORT|SAVEPOINT|RELEASE)\b`)
)

// Verb is the first word of the text, in upper case. That of a rollback to a savepoint is SAVEPOINT.
func (r Request) Verb() string {
	switch words := firstWords.FindStringSubmatch(r.Text); {
	case words == nil:
		return ""
	case words[2] != "":
		return "SAVEPOINT"
	default:
		return strings.ToUpper(words[1])
	}
}

// Begins reports whether the request opens a transaction.
func (r Request) Begins() bool { verb := r.Verb(); return verb == "BEGIN" || verb == "START" }

// Commits reports whether the request commits a transaction.
func (r Request) Commits() bool { verb := r.Verb(); return verb == "COMMIT" || verb == "END" }

// RollsBack reports whether the request rolls back a whole transaction.
func (r Request) RollsBack() bool { verb := r.Verb(); return verb == "ROLLBACK" || verb == "ABORT" }

// Changes reports whether the request begins with a word that changes rows.
func (r Request) Changes() bool {
	return slices.Contains([]string{"INSERT", "UPDATE", "DELETE", "REPLACE", "MERGE"}, r.Verb())
}

// steers reports whether any statement in the text may begin or end a transaction, or a part of one.
func (r Request) steers() bool { return steering.MatchString(r.Text) }
