package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
)

// result is how one mutant fared: a line of the results file.
type result struct {
	ID      string  `json:"id"`
	Mutant  string  `json:"mutant"`
	Runs    int     `json:"runs"` // 0 if none reaches it
	Seconds float64 `json:"seconds"`
	Caught  string  `json:"caught,omitempty"`
	Flags   string  `json:"flags,omitempty"` // of the run that caught it
	Text    string  `json:"text,omitempty"`
}

func (r result) fate() string {
	switch {
	case r.Caught != "":
		return fmt.Sprintf("caught by run %d (%s)", r.Runs, r.Caught)
	case r.Runs == 0:
		return "not reached"
	}
	return fmt.Sprintf("survived %d runs", r.Runs)
}

// appendTo never truncates, so that a trial of one mutant costs no exam its results.
func (r result) appendTo(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(file)
	encoder.SetEscapeHTML(false)
	return errors.Join(encoder.Encode(r), file.Close())
}

// readResults returns the latest result for each id.
func readResults(path string) (map[string]result, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	results := map[string]result{}
	for line := range bytes.Lines(text) {
		var r result
		if err := json.Unmarshal(line, &r); err != nil {
			return nil, fmt.Errorf("%s: %q: %w", path, line, err)
		}
		results[r.ID] = r
	}
	return results, nil
}
