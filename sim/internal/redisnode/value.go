package redisnode

import (
	"slices"
	"sort"
	"strings"
	"time"
)

// A Value is the content of a key, as read from miniredis after a write. It is what replicas, disks and
// observers get, and enough to put the key into another miniredis. It never changes once handed out.
type Value struct {
	Type      string    // string, hash, list, set, zset, stream or hll
	Text      string    // a string's content
	Fields    []Field   // a hash's fields, sorted by name
	Items     []string  // a list in order, a zset by rank, or sorted: a set, or all that an hll has seen
	Scores    []float64 // a zset's scores, one for each item
	ExpiresAt time.Time // on the server's clock; zero if the key has no TTL

	stream *streamStep // a stream's latest
}

// A Field is one entry of a hash.
type Field struct{ Name, Value string }

// differ compares content, not deadlines. Either value may be nil.
func differ(a, b *Value) bool {
	if a == nil || b == nil {
		return a != b
	}
	return a.Type != b.Type || a.Text != b.Text || a.stream != b.stream ||
		!slices.Equal(a.Fields, b.Fields) || !slices.Equal(a.Items, b.Items) || !slices.Equal(a.Scores, b.Scores)
}

// deadline is ExpiresAt for a value that may be nil.
func (v *Value) deadline() time.Time {
	if v == nil {
		return time.Time{}
	}
	return v.ExpiresAt
}

// items is Items for a value that may be nil.
func (v *Value) items() []string {
	if v == nil {
		return nil
	}
	return v.Items
}

// field finds a hash's field, or the place for it. The hash may be nil.
func (v *Value) field(name string) (at int, found bool) {
	if v == nil {
		return 0, false
	}
	return slices.BinarySearchFunc(v.Fields, name, func(f Field, name string) int { return strings.Compare(f.Name, name) })
}

// fieldOr returns a field's value, or fallback if it is missing.
func (v *Value) fieldOr(name, fallback string) string {
	if at, found := v.field(name); found {
		return v.Fields[at].Value
	}
	return fallback
}

// cloneHash returns a copy to change of a hash that may be nil.
func cloneHash(old *Value) *Value {
	if old == nil {
		return &Value{Type: "hash"}
	}
	return &Value{Type: "hash", Fields: slices.Clone(old.Fields), ExpiresAt: old.ExpiresAt}
}

func (v *Value) setField(name, text string) {
	if at, found := v.field(name); found {
		v.Fields[at].Value = text
	} else {
		v.Fields = slices.Insert(v.Fields, at, Field{name, text})
	}
}

// withoutFields returns what is left of a hash, or nil.
func (v *Value) withoutFields(names []string) *Value {
	left := cloneHash(v)
	for _, name := range names {
		if at, found := left.field(name); found {
			left.Fields = slices.Delete(left.Fields, at, at+1)
		}
	}
	if len(left.Fields) == 0 {
		return nil
	}
	return left
}

// cloneSorted returns a copy to change of a sorted set that may be nil.
func cloneSorted(old *Value) *Value {
	if old == nil {
		return &Value{Type: "zset"}
	}
	return &Value{Type: "zset", Items: slices.Clone(old.Items), Scores: slices.Clone(old.Scores), ExpiresAt: old.ExpiresAt}
}

func (v *Value) removeMember(member string) {
	if at := slices.Index(v.Items, member); at >= 0 {
		v.Items, v.Scores = slices.Delete(v.Items, at, at+1), slices.Delete(v.Scores, at, at+1)
	}
}

func (v *Value) setScore(member string, score float64) {
	v.removeMember(member)
	at := sort.Search(len(v.Items), func(i int) bool { return v.Scores[i] > score || v.Scores[i] == score && v.Items[i] > member })
	v.Items, v.Scores = slices.Insert(v.Items, at, member), slices.Insert(v.Scores, at, score)
}

// withoutMembers returns what is left of a sorted set, or nil.
func (v *Value) withoutMembers(members []string) *Value {
	left := cloneSorted(v)
	for _, member := range members {
		left.removeMember(member)
	}
	if len(left.Items) == 0 {
		return nil
	}
	return left
}
