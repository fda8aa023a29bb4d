package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// lines yields the lines that are not blank, with their numbers. Files that were joined may have several BOMs.
func lines(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		number := 0
		for line := range bytes.Lines(text) {
			number++
			line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
			if len(line) > 0 && !yield(number, line) {
				return
			}
		}
	}
}

// decodedLine is a line that is not blank, decoded as an event.
type decodedLine struct {
	number int
	text   []byte
	fields eventLine
	err    error
}

// decodedLines yields each of the count lines in turn. Decoding is most of the work of reading, so it runs on every core.
func decodedLines(text []byte, count int) iter.Seq[*decodedLine] {
	const linesPerBatch, linesPerGoroutine = 8192, 512
	return func(yield func(*decodedLine) bool) {
		batch := make([]decodedLine, 0, min(count, linesPerBatch))
		for number, line := range lines(text) {
			batch = append(batch, decodedLine{number: number, text: line})
			if count--; count > 0 && len(batch) < linesPerBatch {
				continue
			}
			var group sync.WaitGroup
			for part := range slices.Chunk(batch, linesPerGoroutine) {
				group.Go(func() { decodeAll(part) })
			}
			group.Wait()
			for i := range batch {
				if !yield(&batch[i]) {
					return
				}
			}
			batch = batch[:0]
		}
	}
}

func decodeAll(lines []decodedLine) {
	d := newDecoder()
	for i := range lines {
		l := &lines[i]
		if l.err = d.decode(l.text, &l.fields); l.err != nil {
			d = newDecoder()
		}
	}
}

// decoder decodes one line after another, until its first error.
type decoder struct {
	line bytes.Reader
	json *json.Decoder
}

func newDecoder() *decoder {
	d := new(decoder)
	d.json = json.NewDecoder(&d.line)
	d.json.DisallowUnknownFields()
	return d
}

func (d *decoder) decode(line []byte, into any) error {
	if !utf8.Valid(line) {
		return errors.New("the line is not UTF-8")
	}
	if line[0] != '{' {
		return errors.New("each line must be one JSON object, starting with {")
	}
	d.line.Reset(line)
	before := d.json.InputOffset()
	err := d.json.Decode(into)
	var wrongType *json.UnmarshalTypeError
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the JSON object is cut short; each must be whole on one line")
	case errors.As(err, &wrongType):
		return fmt.Errorf("%q must be of type %s, not a JSON %.40s", wrongType.Field, wrongType.Type.Kind(), wrongType.Value)
	case err != nil:
		return fmt.Errorf("%.200s", strings.TrimPrefix(err.Error(), "json: "))
	case d.json.InputOffset()-before != int64(len(line)):
		return errors.New("there is more on the line after its JSON object; each needs its own line, ended by LF or CRLF")
	}
	return nil
}
