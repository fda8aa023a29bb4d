package reports

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"sync"

	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/model"
)

//go:embed assets
var assets embed.FS

var templates = sync.OnceValue(func() *template.Template {
	style := joinAssets("page.css", "timeline.css")
	script := "'use strict';\n" + joinAssets("layout.js", "draw.js", "controls.js")
	// The policy lets this one script run and nothing be fetched, whatever a page holds.
	hash := sha256.Sum256([]byte(script))
	policy := fmt.Sprintf("default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-%s'",
		base64.StdEncoding.EncodeToString(hash[:]))
	return template.Must(template.New("").Funcs(template.FuncMap{
		"style":     func() template.CSS { return template.CSS(style) },
		"script":    func() template.JS { return template.JS(script) },
		"policy":    func() string { return policy },
		"text":      story.Plain,
		"clock":     story.Clock,
		"glyph":     glyph,
		"evidence":  Remedy.evidence,
		"cost":      Remedy.cost,
		"plural":    plural,
		"thousands": thousands,
	}).ParseFS(assets, "assets/*.html"))
})

func joinAssets(names ...string) string {
	var joined []byte
	for _, name := range names {
		content, _ := assets.ReadFile("assets/" + name) // embedded, so it is there
		joined = append(joined, content...)
	}
	// A browser hashes a script with LF line ends, even if a checkout on Windows gave it CRLF.
	return string(bytes.ReplaceAll(joined, []byte("\r\n"), []byte("\n")))
}

func render[View reportView | matrixView](name string, view View) ([]byte, error) {
	var page bytes.Buffer
	err := templates().ExecuteTemplate(&page, name, view)
	return page.Bytes(), err
}

// glyph tells statuses apart without colour.
func glyph(s model.Status) string {
	return map[model.Status]string{model.Held: "✓", model.Limit: "▲", model.Broken: "✕", model.Unknown: "?", model.Skipped: "–"}[s]
}

// wording is how a report speaks of a property to a reader who has not met it.
type wording struct {
	failure string // the heading of a finding
	flag    string // the mark on the timeline
	let     string // what a fault let happen
}

var wordings = map[model.Property]wording{
	model.Exclusion: {"Two callers hold one lock", "two holders at once", "two callers hold the lock at once"},
	model.Overlap:   {"Two callers work under one lock at once", "two at work at once", "two callers work at once"},
	model.Data:      {"The data goes wrong", "data wrong", "the data go wrong"},
	model.Tokens:    {"A fencing token fails to rise", "token does not rise", "a fencing token fail to rise"},
	model.Outcome:   {"A call gives a false answer", "false answer", "a call give a false answer"},
	model.Liveness:  {"The lock is stuck, or lost for no reason", "stuck or lost", "the lock get stuck or lost"},
	model.Fairness:  {"A waiter is passed over", "served out of order", "a waiter be passed over"},
}

// wordingOf falls back on the property's name.
func wordingOf(p model.Property) wording {
	name := string(p)
	return cmp.Or(wordings[p], wording{"The property " + name + " is violated", name + " violated", name + " be violated"})
}
