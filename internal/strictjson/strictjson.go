// Package strictjson reads stored files, with errors that name the place that is wrong.
package strictjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/locksim/locksim/internal/bounded"
)

// Read returns up to limit bytes of text, in the encoding that its byte order mark gives, or UTF-8.
func Read(r io.Reader, limit int) ([]byte, error) {
	data, err := bounded.Read(r, "the file", int64(limit))
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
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
	err := decoder.Decode(into)
	fields := split(data)
	if err != nil {
		return blame[T](fields, Explain(data, err))
	}
	seen := map[string]bool{}
	for _, f := range fields {
		name := strings.ToLower(f.name)
		if seen[name] { // encoding/json would silently keep the last
			return fmt.Errorf("%q is given twice", name)
		}
		seen[name] = true
	}
	return nil
}

type field struct {
	name  string
	value json.RawMessage
}

// split returns the fields of an object in order, as far as it is well formed.
func split(data []byte) (fields []field) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		key, err := decoder.Token()
		f := field{name: fmt.Sprint(key)}
		if err != nil || decoder.Decode(&f.value) != nil {
			break
		}
		fields = append(fields, f)
	}
	return fields
}

// blame adds the field's name to an error about its value: encoding/json leaves it out of UnmarshalText's errors.
func blame[T any](fields []field, err error) error {
	for _, f := range fields {
		alone, _ := json.Marshal(map[string]json.RawMessage{f.name: f.value})
		named := strings.HasPrefix(err.Error(), f.name+":") || strings.Contains(err.Error(), strconv.Quote(f.name))
		if own := json.Unmarshal(alone, new(T)); own != nil && !named && own.Error() == err.Error() {
			return fmt.Errorf("%s: %w", f.name, err)
		}
	}
	return err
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
