package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	// Times from here on (September 2001) count from 1970; smaller ones from the start of the history.
	earliestDate = 1_000_000_000 * time.Second
	latestDate   = 4_102_444_800 * time.Second // 2100
	longestLease = 10 * 365 * 24 * time.Hour
)

// text returns the string that s holds, if it holds one.
func (s scalar) text() (string, bool) {
	if s[0] != '"' {
		return "", false
	}
	text := string(s[1 : len(s)-1])
	if strings.Contains(text, `\`) {
		var unescaped string
		err := json.Unmarshal([]byte(s), &unescaped)
		return unescaped, err == nil
	}
	return text, true
}

func (s scalar) String() string { return fmt.Sprintf("%.60s", plain(string(s))) }

// time reads an RFC 3339 date, or an integer in the history's unit.
func (r *reader) time(field string, s scalar) (time.Duration, error) {
	if s == "" {
		return 0, nil
	}
	text, ok := s.text()
	if !ok {
		return r.integer(field, s, latestDate)
	}
	text = strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	date, err := time.Parse(time.RFC3339, text)
	if err != nil {
		date, err = time.Parse("2006-01-02T15:04:05Z0700", text) // Java's date patterns write the zone with no colon
	}
	if err != nil {
		return 0, fmt.Errorf(`%q is %s, which is not an RFC 3339 time with a zone, such as "2025-01-31T09:30:00.250Z"`, field, s)
	}
	t := date.Sub(time.Unix(0, 0))
	if t < earliestDate || t > latestDate {
		return 0, fmt.Errorf("%q is %s, which is not between the years 2002 and 2100", field, s)
	}
	return t, nil
}

// length reads a lease such as "30s", or an integer in the history's unit.
func (r *reader) length(field string, s scalar) (time.Duration, error) {
	if s == "" {
		return 0, nil
	}
	text, ok := s.text()
	if !ok {
		return r.integer(field, s, longestLease)
	}
	d, err := time.ParseDuration(strings.ToLower(strings.TrimSpace(text)))
	if err != nil || d < 0 || d > longestLease {
		return 0, fmt.Errorf(`%q is %s, which is not a length of up to ten years, such as "30s"`, field, s)
	}
	return d, nil
}

func (r *reader) integer(field string, s scalar, limit time.Duration) (time.Duration, error) {
	n, err := strconv.ParseInt(string(s), 10, 64)
	switch {
	case err != nil && !errors.Is(err, strconv.ErrRange):
		return 0, fmt.Errorf("%q is %s, which is neither an integer nor a string", field, s)
	case r.unit == 0:
		return 0, fmt.Errorf(`%q is an integer, so the history needs a line that gives its unit, such as {"format": 1, "unit": "ms"}`, field)
	case n < 0 || n > int64(limit/r.unit):
		return 0, fmt.Errorf("%q is %s, which is out of range for the unit %q", field, s, r.setup.Unit)
	}
	return time.Duration(n) * r.unit, nil
}

// namer gives numbers to ids. A whole number stands for itself, and any other id gets a negative
// number, which arrange replaces once the order of the events is known.
type namer struct {
	numbers map[string]int64
	ids     []string
}

func (n *namer) number(field string, s scalar) (int64, error) {
	if s == "" {
		return 0, nil
	}
	id, quoted := s.text()
	if !quoted {
		if id = string(s); strings.Trim(id, "-0123456789") != "" {
			return 0, fmt.Errorf("%q is %s, which is neither an integer nor a string", field, s)
		}
	}
	if id == "" || id == "0" {
		return 0, nil
	}
	if len(id) < 19 && id[0] != '0' && strings.Trim(id, "0123456789") == "" {
		return strconv.ParseInt(id, 10, 64)
	}
	if n.numbers[id] == 0 {
		if n.numbers == nil {
			n.numbers = map[string]int64{}
		}
		n.ids = append(n.ids, id)
		n.numbers[id] = -int64(len(n.ids))
	}
	return n.numbers[id], nil
}

// id returns the id that a number stands for.
func (n *namer) id(number int64) string {
	if number < 0 {
		return n.ids[-number-1]
	}
	return strconv.FormatInt(number, 10)
}

// compare orders two ids in a way that does not depend on which was read first.
func (n *namer) compare(a, b int64) int {
	if a < 0 && b < 0 {
		return strings.Compare(n.id(a), n.id(b))
	}
	return cmp.Compare(a, b)
}

// renumberer replaces the negative numbers of a namer with positive ones that no id uses.
type renumberer struct {
	taken map[int64]bool
	given map[int64]int64
	last  int64
}

func (r *renumberer) positive(number int64) int64 {
	if number >= 0 {
		return number
	}
	if r.given[number] == 0 {
		for r.last++; r.taken[r.last]; {
			r.last++
		}
		r.given[number] = r.last
	}
	return r.given[number]
}
