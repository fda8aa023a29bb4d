package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"runtime"
	"strconv"
	"time"

	"github.com/locksim/locksim/internal/bounded"
	"github.com/locksim/locksim/internal/textual"
)

const (
	maxHistoryBytes = 1 << 30
	maxHistoryLines = 5_000_000
)

// ReadHistory reads a history in the JSON Lines format that docs/formats.md describes, with its
// lines in any order. It refuses input with no events, more than 1 GiB or more than five million
// lines, and a history that cannot have happened, such as an unlock with no lock. An error names the line.
// A long input whose size it cannot ask for, such as a pipe, passes through a temporary file.
func ReadHistory(in io.Reader) (History, error) {
	text, err := bounded.Read(in, "the history", maxHistoryBytes)
	switch {
	case err != nil:
		return History{}, err
	case bytes.HasPrefix(text, []byte("\xff\xfe")), bytes.HasPrefix(text, []byte("\xfe\xff")):
		return History{}, errors.New("line 1: the history is in UTF-16; save it as UTF-8")
	}
	r := &reader{words: map[string]string{}}
	if err := r.readLines(text); err != nil {
		return History{}, err
	}
	if len(r.Events) == 0 {
		return History{}, errors.New("the history has no events")
	}
	if len(r.Events) > 100_000 {
		runtime.GC() // or the heap would grow to twice the events and their text, which is no longer needed
	}
	if err := r.arrange(); err != nil {
		return History{}, err
	}
	return r.History, nil
}

// reader is a history being read.
type reader struct {
	History
	sources []source // one for each event

	setup   setupLine
	setupAt int           // its line; 0 if there is none
	unit    time.Duration // of integer times; 0 if none was stated

	words   map[string]string // so that a million events share their few names
	calls   namer
	threads namer
}

// source is what a line says beyond its Event.
type source struct {
	seq      int64
	line     int32
	hasToken bool
}

func atLine(number int, err error) error { return fmt.Errorf("line %d: %w", number, err) }

func (r *reader) readLines(text []byte) error {
	// The setup may stand anywhere, and says how to read the times on the other lines.
	count := 0
	setups := map[int]bool{}
	for number, line := range lines(text) {
		if count++; count > maxHistoryLines {
			return atLine(number, errors.New("the history is longer than the limit of five million lines"))
		}
		if version, ok := setupFormat(line); ok {
			if err := r.readSetup(number, line, version); err != nil {
				return atLine(number, err)
			}
			setups[number] = true
		}
	}
	r.Events, r.sources = make([]Event, 0, count), make([]source, 0, count)
	for l := range decodedLines(text, count) {
		if setups[l.number] {
			continue
		}
		if l.err == nil {
			l.err = r.readEvent(l.number, &l.fields)
		}
		if l.err != nil {
			return atLine(l.number, l.err)
		}
	}
	return nil
}

// setupFormat returns the line's "format", if it has one. Few lines get past the first look.
func setupFormat(line []byte) (scalar, bool) {
	const key = `"format"`
	for i := 0; i+len(key) <= len(line); i++ {
		if line[i] == '"' && line[i+len(key)-1] == '"' && bytes.EqualFold(line[i:i+len(key)], []byte(key)) {
			var probe struct{ Format scalar }
			ok := json.Unmarshal(line, &probe) == nil && probe.Format != ""
			return probe.Format, ok
		}
	}
	return "", false
}

func (r *reader) readSetup(number int, line []byte, version scalar) (err error) {
	if n, err := strconv.Atoi(string(version)); err != nil || n < 1 || n > format {
		return fmt.Errorf("format %.20s is not one that this version reads; it reads formats 1 to %d", plain(string(version)), format)
	}
	var s setupLine
	if err := newDecoder().decode(line, &s); err != nil {
		return err
	}
	if r.setupAt != 0 {
		// The logs of several processes, joined, each bring their own copy.
		if !reflect.DeepEqual(s, r.setup) {
			return fmt.Errorf("this setup line differs from the one on line %d", r.setupAt)
		}
		return nil
	}
	r.setup, r.setupAt = s, number
	if s.Unit != "" {
		unit := textual.Fold(s.Unit)
		if err := textual.OneOf("unit", unit, []string{"ns", "us", "ms", "s"}); err != nil {
			return err
		}
		r.unit, _ = time.ParseDuration("1" + unit)
	}
	if s.Quorum < 0 {
		return errors.New(`"quorum" is negative`)
	}
	if s.MaxDrift < 0 || s.MaxDrift > 1 {
		return errors.New(`"max_drift" must be from 0 to 1, such as 0.01 for one part in a hundred`)
	}
	r.Setup = Setup{
		Lock: s.Lock, Renews: s.Renews, Fair: s.Fair, ServerFacts: s.ServerFacts, Quorum: s.Quorum, FullAcks: s.FullAcks,
		Complete: s.Complete, RidesOut: s.RidesOut, RealPauses: s.RealPauses, MaxDrift: s.MaxDrift, SilentUnlock: s.SilentUnlock,
	}
	for _, kind := range s.Planned {
		r.Setup.Planned = append(r.Setup.Planned, textual.Fold(kind))
	}
	if r.Setup.Lease, err = r.length("lease", s.Lease); err == nil {
		r.Setup.Grace, err = r.length("grace", s.Grace)
	}
	return err
}

func (r *reader) readEvent(number int, l *eventLine) error {
	e := Event{
		Kind: Kind(r.word(string(textual.Fold(l.Kind)))), Result: Result(r.word(string(textual.Fold(l.Result)))),
		Client: r.word(l.Client), Node: r.word(l.Node), Shard: r.word(l.Shard), Name: r.word(l.Name),
		Action: Action(r.word(string(textual.Fold(l.Action)))), Value: l.Value, Version: l.Version, Clock: l.Clock,
		Fault: l.Fault, Cause: r.word(textual.Fold(l.Cause)), Text: l.Text, Label: l.Label,
		Mode: Mode(r.word(string(textual.Fold(l.Mode)))), Permits: l.Permits, Size: l.Size,
		Try: l.Try, Guarded: l.Guarded, Store: l.Store, Reply: l.Reply, Plain: l.Plain,
	}
	if l.Token != nil {
		e.Token = *l.Token
	}
	if l.At == "" {
		return errors.New(`the line needs a time in "at" (or, if it is the setup line, a "format")`)
	}
	var errs [10]error
	var thread int64
	e.At, errs[0] = r.time("at", l.At)
	e.Until, errs[1] = r.time("until", l.Until)
	e.Sent, errs[2] = r.time("sent", l.Sent)
	e.Lease, errs[3] = r.length("lease", l.Lease)
	e.Hold, errs[4] = r.calls.number("call", l.Call)
	e.Parent, errs[5] = r.calls.number("parent", l.Parent)
	e.By, errs[6] = r.calls.number("by", l.By)
	thread, errs[7] = r.threads.number("thread", l.Thread)
	e.Wait, errs[8] = r.length("wait", l.Wait)
	e.Group, errs[9] = r.calls.number("group", l.Group)
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	if thread > math.MaxInt {
		return errors.New(`"thread" is too large; write it as a string`)
	}
	e.Thread = int(thread)
	r.Events = append(r.Events, e)
	r.sources = append(r.sources, source{seq: l.Seq, line: int32(number), hasToken: l.Token != nil})
	return checkFields(&e)
}

func (r *reader) word(w string) string {
	if known, ok := r.words[w]; ok || w == "" {
		return known
	}
	r.words[w] = w
	return w
}
