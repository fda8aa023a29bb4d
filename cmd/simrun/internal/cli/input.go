package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
)

// fileKind is one of the JSON files that simrun writes, which are easily mixed up.
type fileKind struct{ name, use string }

var (
	caseFile    = fileKind{"a case", `give it to "simrun -replay"`}
	summaryFile = fileKind{"a summary", `give it to "simrun merge"`}
	historyFile = fileKind{"a history", `give it to "simrun check"`}
	marginsFile = fileKind{"a margin.json", "its cases are in the folder cases beside it"}
	matrixFile  = fileKind{"a matrix.json", "its cases are in the folder cases beside it"}
)

// headBytes is enough of a file to tell its kind.
const headBytes = 16 << 10

// guessKind goes by the first object's fields, as far as they can be read.
func guessKind(head []byte) (kind fileKind, known bool) {
	has := map[string]bool{}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(head, []byte("\uFEFF"))))
	for open, err := decoder.Token(); err == nil && open == json.Delim('{') && decoder.More(); err = decoder.Decode(new(json.RawMessage)) {
		token, _ := decoder.Token()
		field, _ := token.(string)
		has[field] = true
	}
	switch {
	case has["verdict"] && has["longest_seconds"]:
		return marginsFile, true
	case has["verdict"] && has["cells"]:
		return matrixFile, true
	case has["verdict"] && has["runs"]:
		return summaryFile, true
	case has["scenario"] && has["seed"]:
		return caseFile, true
	}
	return historyFile, !has["scenario"] && (has["unit"] || has["at"] && has["kind"])
}

func inputName(path string) string {
	if path == "-" {
		return "stdin"
	}
	return path
}

// readFile reads an input file, or stdin for "-". Its errors name the file.
func readFile[T any](path string, want fileKind, read func(io.Reader) (T, error)) (value T, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return value, err
		}
		defer file.Close()
	}
	input := bufio.NewReaderSize(file, headBytes)
	head, _ := input.Peek(headBytes) // read meets the same error
	kind, known := guessKind(head)
	switch value, err = read(input); {
	case err == nil:
		return value, nil
	case known && kind != want:
		return value, fmt.Errorf("%s: it looks like %s, not %s; %s", inputName(path), kind.name, want.name, kind.use)
	}
	return value, fmt.Errorf("%s: %w", inputName(path), err)
}
