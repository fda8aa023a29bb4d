// Package strictjson reads stored files, with errors that name the place that is wrong.
package strictjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns up to limit bytes of text, in the encoding that its byte order mark gives, or UTF-8.
func Read(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("the file is over the limit of %d MiB", limit>>20)
	}
	return data, err
}

// UnmarshalFormat is Unmarshal for an object whose "format" must be between 1 and newest.
// The format is judged first, because a newer file is bound to have unknown fields.
func UnmarshalFormat[T any](data []byte, newest int, into *T) error {
	var head struct {
		Format *int `json:"format"`
	}
	switch err := json.Unmarshal(data, &head); {
	case err != nil:
		return Explain(data, err)
	case head.Format == nil:
		return errors.New(`"format" is missing`)
	case *head.Format > newest:
		return fmt.Errorf("format %d is newer than this build, which reads format %d: upgrade locksim", *head.Format, newest)
	case *head.Format < 1:
		return fmt.Errorf("format %d does not exist", *head.Format)
	}
	return Unmarshal(data, into)
}

// Unmarshal reads one JSON value, and refuses unknown fields and a field given twice.
func Unmarshal[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return Explain(data, err)
	}
	return refuseRepeats(data)
}

// refuseRepeats looks at the top level only: encoding/json would silently keep the last value.
func refuseRepeats(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return err
	}
	seen := map[string]bool{}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		name := strings.ToLower(fmt.Sprint(key))
		if seen[name] {
			return fmt.Errorf("%q is given twice", name)
		}
		seen[name] = true
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			return err
		}
	}
	return nil
}

// Explain rewords an error of encoding/json about data in terms of the file.
func Explain(data []byte, err error) error {
	line := func(offset int) int { return 1 + bytes.Count(data[:min(offset, len(data))], []byte("\n")) }
	syntax, malformed := errors.AsType[*json.SyntaxError](err)
	mismatch, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case len(bytes.TrimSpace(data)) == 0:
		return errors.New("the file is empty")
	case errors.Is(err, io.ErrUnexpectedEOF), malformed && strings.HasPrefix(err.Error(), "unexpected end"):
		return fmt.Errorf("line %d: the file is cut short: unexpected end of JSON", line(len(data)))
	case malformed:
		return fmt.Errorf("line %d: not JSON: %w", line(max(int(syntax.Offset)-1, 0)), err)
	case mistyped && mismatch.Field == "":
		return fmt.Errorf("found %s where %s belongs", mismatch.Value, describe(mismatch.Type))
	case mistyped:
		field := mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:]
		return fmt.Errorf("%s: found %s where %s belongs", field, mismatch.Value, describe(mismatch.Type))
	}
	return errors.New(strings.TrimPrefix(err.Error(), "json: "))
}

func describe(t reflect.Type) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Name() == "Duration" {
		return `a duration such as "1.5s"`
	}
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Slice:
		return "an array"
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Float64:
		return "a number"
	case reflect.Uint64:
		return "a whole number of 0 or more"
	}
	return "a whole number"
}
