package redisnode

import (
	"container/heap"
	"time"
)

// An entry is a key that exists.
type entry struct {
	key      string
	value    *Value
	deadline int64 // in Unix milliseconds: the last one in which the key is alive
	position int   // in the expiry queue, or -1
}

// store sets or, with nil, removes a key's value and deadline.
func (n *Node) store(key string, value *Value) {
	e := n.keys[key]
	if e == nil {
		if value == nil {
			return
		}
		e = &entry{key: key, position: -1}
		n.keys[key] = e
	}
	if e.position >= 0 {
		heap.Remove(&n.expiries, e.position)
	}
	if value == nil {
		delete(n.keys, key)
		return
	}
	e.value = value
	if !value.ExpiresAt.IsZero() {
		e.deadline = value.ExpiresAt.UnixMilli()
		heap.Push(&n.expiries, e)
	}
}

// lookup returns a key's value as clients see it. A replica keeps an expired key until its
// primary removes it, but hides it.
func (n *Node) lookup(key string) *Value {
	e := n.keys[key]
	if e == nil || e.position >= 0 && e.deadline < n.now.UnixMilli() {
		return nil
	}
	return e.value
}

// NextExpiry returns the first instant on the server's clock at which ExpireDue would remove a key.
// That is a millisecond after its ExpiresAt, because Redis keeps a key whose PTTL is 0.
func (n *Node) NextExpiry() (time.Time, bool) {
	if n.primary != "" || len(n.expiries) == 0 {
		return time.Time{}, false
	}
	return time.UnixMilli(n.expiries[0].deadline).Add(time.Millisecond), true
}

// ExpireDue removes a primary's expired keys, as one Write. It also runs before each command.
func (n *Node) ExpireDue() {
	n.now = n.config.Now()
	if n.primary != "" {
		return
	}
	for now := n.now.UnixMilli(); len(n.expiries) > 0 && n.expiries[0].deadline < now; {
		n.write(Change{Key: n.expiries[0].key, Expired: true})
	}
	n.commit(nil)
}

// expiryQueue is a heap of the keys that have a TTL, soonest first.
type expiryQueue []*entry

func (q expiryQueue) Len() int { return len(q) }

func (q expiryQueue) Less(i, j int) bool {
	if q[i].deadline != q[j].deadline {
		return q[i].deadline < q[j].deadline
	}
	return q[i].key < q[j].key
}

func (q expiryQueue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].position, q[j].position = i, j
}

func (q *expiryQueue) Push(x any) {
	e := x.(*entry)
	e.position = len(*q)
	*q = append(*q, e)
}

func (q *expiryQueue) Pop() any {
	last := len(*q) - 1
	e := (*q)[last]
	e.position, *q = -1, (*q)[:last]
	return e
}
