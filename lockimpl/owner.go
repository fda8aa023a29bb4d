package lockimpl

import (
	"container/list"
	"slices"
	"sync/atomic"
	"time"
)

// owner is one field in a lock's hash: a lock call that did not re-enter, and those that re-entered it.
// Its id is never used again, so a late request cannot touch a later hold. Client.mu guards it.
type owner struct {
	mutex  *Mutex
	id     string
	serial uint64
	token  int64

	released atomic.Bool // its last release has been sent

	holds      []*Hold       // those that have not ended, granted or not
	steps      int           // changes to the hold count so far
	unanswered bool          // an acquire may still be on its way
	validUntil time.Time     // Redis has the lock at least until then; zero before the first grant
	renewAt    time.Time     // zero if the watchdog has nothing to do
	renewedAt  time.Time     // when the latest successful renewal was sent
	place      *list.Element // in Client.owners, from the first grant until the last hold ends
}

func newOwner(m *Mutex) *owner {
	o := &owner{mutex: m}
	o.id, o.serial = m.client.newID()
	return o
}

func (o *owner) add(h *Hold) {
	h.owner = o
	o.holds = append(o.holds, h)
}

func (o *owner) remove(h *Hold) {
	o.holds = slices.DeleteFunc(o.holds, func(other *Hold) bool { return other == h })
	if !slices.ContainsFunc(o.holds, (*Hold).renewed) {
		o.renewAt = time.Time{}
	}
	if len(o.holds) == 0 && o.place != nil {
		o.mutex.client.owners.Remove(o.place)
		o.place = nil
	}
}

// endAll ends the owner's holds, and returns the loss of each that had been granted.
func (o *owner) endAll(cause error) (losses []Event) {
	for _, h := range slices.Clone(o.holds) {
		if h.granted() {
			losses = append(losses, h.event(cause))
		}
		h.end(cause)
	}
	return losses
}

func (o *owner) extend(until time.Time) {
	if until.After(o.validUntil) {
		o.validUntil = until
	}
}

// recountRequest tells Redis the present count. It is a number, not a difference, so a repeat changes nothing.
func (o *owner) recountRequest(lease time.Duration) request {
	o.steps++
	r := o.mutex.recountRequest(o.id, len(o.holds), o.steps, lease)
	r.recounts = o
	return r
}

// releaseRequest tells Redis that a hold has ended.
func (o *owner) releaseRequest() request {
	o.released.Store(len(o.holds) == 0)
	switch {
	case len(o.holds) > 0:
		return o.recountRequest(0)
	case o.unanswered:
		return o.mutex.releaseRequest(o.id, o.id, stepBar)
	case o.steps > 0:
		return o.mutex.releaseRequest(o.id, o.id, stepClear)
	}
	return o.mutex.releaseRequest(o.id, o.id, stepNone)
}

// lose ends the holds of an owner that Redis no longer has. The caller reports the losses.
func (c *Client) lose(o *owner) []Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	return o.endAll(errGone)
}

// loseInBackground is lose where there is no caller on whose goroutine to report.
func (c *Client) loseInBackground(o *owner) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.postLost(o.endAll(errGone))
}
