package model

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const ms = time.Millisecond

// script builds a history from steps such as "10 lost 1 cause=evict until=30": a time in
// milliseconds, a kind, a call and fields. Unless the step says otherwise, call N belongs to
// client cN, the name is "x", the node is "n1" and the result is ok.
func script(setup Setup, steps string) History {
	h := History{Setup: setup}
	clients := map[int64]string{}
	for step := range strings.SplitSeq(steps, ";") {
		words := strings.Fields(step)
		if len(words) == 0 {
			continue
		}
		e := Event{At: millis(words[0]), Kind: Kind(words[1]), Name: "x"}
		if results[e.Kind] != nil {
			e.Result = OK
		}
		if e.Kind.isServerFact() || e.Kind == Unlocked || e.Kind == Heard || e.Kind == Write {
			e.Node = "n1"
		}
		for _, word := range words[2:] {
			setField(&e, word)
		}
		if e.Kind.beginsCall() {
			clients[e.Hold] = cmp.Or(e.Client, clients[e.Parent], fmt.Sprint("c", e.Hold))
		}
		if e.Kind.isCallStep() {
			e.Client = clients[e.Hold]
		}
		h.Events = append(h.Events, e)
	}
	slices.SortStableFunc(h.Events, func(a, b Event) int { return cmp.Compare(a.At, b.At) })
	return h
}

func millis(text string) time.Duration { return must(time.ParseDuration(text + "ms")) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func setField(e *Event, word string) {
	name, value, _ := strings.Cut(word, "=")
	if name[0] <= '9' {
		name, value = "hold", name
	}
	switch field := reflect.ValueOf(e).Elem().FieldByName(strings.ToUpper(name[:1]) + name[1:]); {
	case field.Type() == reflect.TypeFor[time.Duration]():
		field.SetInt(int64(millis(value)))
	case field.CanInt():
		field.SetInt(must(strconv.ParseInt(value, 10, 64)))
	case field.Kind() == reflect.Bool:
		field.SetBool(true)
	default:
		field.SetString(value)
	}
}

// rule is a history on one side of a line. Want is a status, with the causes if it is a limit.
type rule struct {
	name, want, steps string
}

func summary(v Verdict) string {
	var causes []string
	for _, violation := range v.Violations {
		causes = append(causes, violation.Cause)
	}
	if v.Status != Limit {
		return string(v.Status)
	}
	slices.Sort(causes)
	return "limit " + strings.Join(slices.Compact(causes), " ")
}

func checkRules(t *testing.T, p Property, setup Setup, rules []rule) {
	t.Helper()
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			h := script(setup, r.steps)
			v := Judge(h).Of(p)
			if got := summary(v); got != r.want {
				t.Errorf("%s is %q, want %q: %+v", p, got, r.want, v.Violations)
			}
			for _, violation := range v.Violations {
				t.Log(violation.Text)
				if violation.Excused == (violation.Cause == unexplained) || violation.Until < violation.At || strings.Contains(violation.Text, "%!") {
					t.Errorf("malformed violation %+v", violation)
				}
			}
			if back, err := shuffledCopy(h, 1); err != nil || !reflect.DeepEqual(Judge(back), Judge(h)) {
				t.Errorf("judged differently once written and read back (error: %v)", err)
			}
		})
	}
}

// shuffledCopy writes h, shuffles the lines and reads them back.
func shuffledCopy(h History, seed uint64) (History, error) {
	var text bytes.Buffer
	if err := h.WriteJSONL(&text); err != nil {
		return History{}, err
	}
	return ReadHistory(strings.NewReader(shuffleLines(text.String(), seed)))
}

func shuffleLines(text string, seed uint64) string {
	lines := strings.Split(text, "\n")
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(lines), reflect.Swapper(lines))
	return strings.Join(lines, "\n")
}
