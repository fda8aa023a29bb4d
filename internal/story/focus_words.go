package story

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/locksim/locksim/model"
)

// focusOnWords is for an invariant that leaves no hold to follow. If its text names a lock, or else an id
// such as order-1, what concerns only other locks or ids is left out; otherwise the whole run is told.
func (r *Run) focusOnWords(v model.Violation) func(model.Event) bool {
	subjects := newSubjects(r.events)
	blamed := subjects.in(v.Name, v.Text)
	if len(blamed) == 0 {
		subjects = idsLike(v.Text, r.events)
		blamed = subjects.in(v.Name, v.Text)
	}
	// BEGIN and COMMIT name nothing, and go with the rest of their transaction.
	transactions := map[int64][]string{}
	for _, e := range r.events {
		if e.Kind == model.Note && e.Version != 0 {
			transactions[e.Version] = append(transactions[e.Version], subjects.in(e.Name, e.Text)...)
		}
	}
	return func(e model.Event) bool {
		if e.Kind == model.Fault || e.Kind == model.Switch {
			return true
		}
		about := subjects.in(e.Name, e.Text)
		if e.Kind == model.Note && e.Version != 0 {
			about = transactions[e.Version]
		}
		return len(blamed) == 0 || len(about) == 0 || slices.ContainsFunc(about, func(name string) bool { return slices.Contains(blamed, name) })
	}
}

// subjects are the keys or ids that events can be about.
type subjects struct {
	keys  map[string]bool
	named map[string][]string // by word
}

func newSubjects(events []model.Event) subjects {
	s := subjects{map[string]bool{}, map[string][]string{}}
	for _, e := range events {
		s.keys[e.Name] = true
	}
	delete(s.keys, "")
	return s
}

var digits = regexp.MustCompile(`\d+`)

// idsLike finds the words of a run that differ from a word of text only in their digits. Hosts are no ids.
func idsLike(text string, events []model.Event) subjects {
	shapes := map[string]bool{}
	for _, word := range words(text) {
		if first, _ := utf8.DecodeRuneInString(word); unicode.IsLetter(first) && digits.MatchString(word) {
			shapes[digits.ReplaceAllString(word, "0")] = true
		}
	}
	s := newSubjects(nil)
	for _, e := range events {
		for _, word := range words(e.Text) {
			if shapes[digits.ReplaceAllString(word, "0")] {
				s.keys[word] = true
			}
		}
	}
	for _, e := range events {
		delete(s.keys, e.Client)
		delete(s.keys, e.Node)
	}
	return s
}

// words splits text, paths and queries too, and drops the punctuation around each word.
func words(text string) []string {
	parts := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`/?&=,"`, r) })
	for i, part := range parts {
		parts[i] = bare(part)
	}
	return parts
}

func bare(word string) string { return strings.Trim(strings.TrimSuffix(word, "'s"), `"'.,:;()`) }

// in returns the subjects that a name or a text mentions.
func (s subjects) in(name, text string) (found []string) {
	for _, field := range append(strings.Fields(text), name) {
		if !s.keys[field] {
			field = bare(field)
		}
		whole := s.namedBy(field)
		if found = append(found, whole...); len(whole) == 0 {
			for _, word := range words(field) {
				if strings.ContainsFunc(word, unicode.IsDigit) { // "orders" in a path would name every key that ends so
					found = append(found, s.namedBy(word)...)
				}
			}
		}
	}
	return found
}

func (s subjects) namedBy(word string) []string {
	if _, known := s.named[word]; !known {
		s.named[word] = nil
		for key := range s.keys {
			if identifies(word, key) {
				s.named[word] = append(s.named[word], key)
			}
		}
	}
	return s.named[word]
}

// identifies reports whether word is the key or an id within it, as inv-0 is in lock:inv-0.
// A bare number is no id, or "charged 2 times" would be about order:2. Nor is a prefix such as "lock".
func identifies(word, key string) bool {
	if word == key || !strings.ContainsFunc(word, unicode.IsLetter) {
		return word == key
	}
	inWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	for from := 0; ; from++ {
		i := strings.Index(key[from:], word)
		if i < 0 {
			return false
		}
		from += i
		rest := key[from+len(word):]
		before, _ := utf8.DecodeLastRuneInString(key[:from])
		after, _ := utf8.DecodeRuneInString(rest)
		if !inWord(before) && !inWord(after) && (strings.ContainsFunc(word, unicode.IsDigit) || !strings.ContainsFunc(rest, inWord)) {
			return true
		}
	}
}
