package main

import (
	"fmt"
	"os"
	"strings"
)

const labelsFile = "internal/mutants/survivors.txt"

// The verdicts on a survivor.
const (
	harmless = "harmless"
	gap      = "gap"
)

type label struct{ verdict, reason string }

// readLabels returns the verdicts on survivors, by id.
func readLabels(path string) (map[string]label, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	labels := map[string]label{}
	for i, line := range strings.Split(string(text), "\n") {
		if line = oneLine(line); line == "" || line[0] == '#' {
			continue
		}
		id, rest, _ := strings.Cut(line, " ")
		verdict, reason, _ := strings.Cut(rest, ": ")
		if verdict != harmless && verdict != gap || reason == "" {
			return nil, fmt.Errorf(`%s:%d: want "ID harmless: REASON" or "ID gap: PROMISE"`, path, i+1)
		}
		if _, twice := labels[id]; twice {
			return nil, fmt.Errorf("%s:%d: %s is labelled twice", path, i+1, id)
		}
		labels[id] = label{verdict, reason}
	}
	return labels, nil
}
