package reports

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/locksim/locksim/internal/formats"
	"github.com/locksim/locksim/internal/strictjson"
	"github.com/locksim/locksim/model"
)

const maxSummaryBytes = 64 << 20

// ReadSummaries reads summaries of sweeps that follow one another, up to 64 MiB in all.
// One of an earlier format is returned in today's, with the properties that came later unknown.
// Lines of a log between them are passed over if the summaries are all shards, or if one is in doubt.
func ReadSummaries(r io.Reader) ([]Summary, error) {
	data, err := strictjson.Read(r, maxSummaryBytes)
	if err != nil {
		return nil, err
	}
	// Files joined by cat keep their byte order marks.
	data = bytes.ReplaceAll(data, []byte("\n\uFEFF"), []byte("\n"))
	lineAt := func(offset int) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }
	var summaries []Summary
	var firstLog error
	for at := 0; at < len(data); {
		start := skipLog(data, at)
		if log := bytes.TrimLeft(data[at:start], " \t\r\n"); len(log) > 0 && firstLog == nil {
			line, _, _ := bytes.Cut(log, []byte("\n"))
			firstLog = fmt.Errorf("line %d: not a summary: %.200s", lineAt(start-len(log)), bytes.TrimSpace(line))
		}
		if start == len(data) {
			break
		}
		var raw json.RawMessage
		decoder := json.NewDecoder(bytes.NewReader(data[start:]))
		if err := decoder.Decode(&raw); err != nil {
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				syntax.Offset += int64(start)
			}
			return nil, strictjson.Explain(data, err)
		}
		at = start + int(decoder.InputOffset())
		var s Summary
		if err = strictjson.UnmarshalFormat(raw, formats.Summary, &s); err == nil {
			s = s.upgraded()
			err = s.validate()
		}
		if err != nil {
			return nil, fmt.Errorf("the summary at line %d: %w", lineAt(start), err)
		}
		summaries = append(summaries, s)
	}
	switch {
	case firstLog != nil && !mayHaveLog(summaries):
		return nil, firstLog
	case len(summaries) == 0:
		return nil, strictjson.Explain(data, io.EOF)
	}
	return summaries, nil
}

// skipLog returns the offset, from at on, of the next line that may begin a summary, or that of the end.
// A container's log has what the program wrote to stderr among its summaries.
func skipLog(data []byte, at int) int {
	for line := range bytes.Lines(data[at:]) {
		if bytes.HasPrefix(bytes.TrimSpace(line), []byte("{")) || bytes.Contains(line, []byte(`"verdict"`)) { // the second is a damaged summary
			break
		}
		at += len(line)
	}
	return at
}

// mayHaveLog reports whether other lines among the summaries can be passed over. They may be all that is left of
// a run that failed. Shards show by themselves that one is missing, and a doubtful summary comes with its doubts on stderr.
func mayHaveLog(summaries []Summary) bool {
	whole := func(s Summary) bool { return s.Shards == nil }
	doubtful := func(s Summary) bool { return !Report{Summary: s, Required: model.Properties()}.Trusted() }
	return len(summaries) > 0 && (!slices.ContainsFunc(summaries, whole) || slices.ContainsFunc(summaries, doubtful))
}
