package promises

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/locksim/locksim/lockimpl"
	"github.com/locksim/locksim/model"
)

// journal is where a scene's clients write their history. The scene reads it, and may meddle with the writes.
//
// A line has the host's name and the process id, so a scene that is to repeat must not depend on a line's exact length.
type journal struct {
	scene *scene
	logs  bool // through a logger

	mu     sync.Mutex
	meddle func([]byte) (int, error) // takes the place of keep
	writes [][]byte
	seen   int // bytes that the scene has read
}

// line is one of a history, as docs/formats.md has it.
type line struct {
	At, Until                 time.Time
	Kind, Client, Name        string
	Call, Parent, Group, Mode string
	Action, Result            string
	Format, Permits, Size     int
	Token, Value              int64

	Level, Msg string // the logger's own
}

// journal returns one for either sink.
func (s *scene) journal() *journal { return &journal{scene: s, logs: s.IntN(2) == 0} }

func (j *journal) option() lockimpl.Option {
	if j.logs {
		return lockimpl.WithHistoryLogger(slog.New(slog.NewJSONHandler(j, nil)))
	}
	return lockimpl.WithHistory(j)
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	meddle := j.meddle
	j.mu.Unlock()
	if meddle != nil {
		return meddle(p)
	}
	return j.keep(p)
}

func (j *journal) keep(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.writes = append(j.writes, bytes.Clone(p))
	return len(p), nil
}

// each has meddle handle every write from now on. With nil they are kept.
func (j *journal) each(meddle func([]byte) (int, error)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.meddle = meddle
}

// next has meddle handle only the coming write.
func (j *journal) next(meddle func([]byte) (int, error)) {
	j.each(func(p []byte) (int, error) {
		j.each(nil)
		return meddle(p)
	})
}

func (j *journal) kept() [][]byte {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.writes)
}

// fresh returns the lines that were written since it was last asked, but for setup lines.
func (j *journal) fresh() (lines []line) {
	s, text := j.scene, bytes.Join(j.kept(), nil)
	for raw := range bytes.Lines(text[j.seen:]) {
		var l line
		s.expect(json.Unmarshal(raw, &l) == nil && raw[len(raw)-1] == '\n', "a history is whole JSON lines")
		level := "INFO"
		if l.Kind == "gap" {
			level = "ERROR"
		}
		s.expect(!j.logs || l.Msg == "lock history" && l.Level == level, "a logger gets the history as `lock history` at Info, and its gaps at Error")
		if l.Format == 0 {
			s.expect(strings.HasPrefix(l.Client, thisProcess) && !l.At.IsZero(), "each event has its time, and its client's host name and process id")
			lines = append(lines, l)
		}
	}
	j.seen = len(text)
	return lines
}

var thisProcess = func() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%s/%d/", host, os.Getpid())
}()

// has expects the fresh lines to be those, each given as its kind and any result.
func (j *journal) has(promise string, want ...string) []line {
	lines := j.fresh()
	j.scene.expect(slices.EqualFunc(lines, want, func(l line, want string) bool { return strings.TrimSpace(l.Kind+" "+l.Result) == want }), promise)
	return lines
}

// gets is has, once the lines have had time to be written.
func (j *journal) gets(promise string, want ...string) []line {
	j.scene.pass(promptly)
	return j.has(promise, want...)
}

func (j *journal) setups() int {
	return bytes.Count(bytes.Join(j.kept(), nil), []byte(`"format":2}`))
}

// expectSound judges all that one client has written, as simrun check does.
func (j *journal) expectSound() {
	// A run's clock starts in a year that the reader takes for a mistake, and a skew can set it back into the year before.
	text := strings.NewReplacer(`:"2000-`, `:"2020-`, `:"1999-`, `:"2019-`).Replace(string(bytes.Join(j.kept(), nil)))
	history, err := model.ReadHistory(strings.NewReader(text))
	broken := func(v model.Verdict) bool { return v.Status == model.Broken }
	j.scene.expect(err == nil && j.setups() == 1 && !slices.ContainsFunc(model.Judge(history), broken), "a history has its format, and simrun check finds nothing broken in it")
}

// ofOneCall reports whether the lines are all of one call on that name.
func ofOneCall(name string, lines ...line) bool {
	return !slices.ContainsFunc(lines, func(l line) bool {
		return l.Name != name || l.Call == "" || l.Call != lines[0].Call || l.Client != lines[0].Client
	})
}

// isAt reports whether a line's time is that of an event, which the scene noted just before or after it.
func isAt(recorded, noted time.Time) bool { return within(recorded.Sub(noted), 0, 0) }
