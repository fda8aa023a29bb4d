package lockimpl

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"
)

const (
	maxValueBytes = 1024
	// valueMark comes between a candidate's id and its value. Together they are its field in the
	// lock's hash, so that the value comes and goes with the lease.
	valueMark = "="
)

// Election is a lock whose holder, the leader, has a value that others can read, such as its address.
// Like a [Mutex], it holds no state of its own.
type Election struct{ mutex *Mutex }

// Leader is who leads an [Election]. The zero Leader is nobody.
type Leader struct {
	Value string
	Owner string // its [Hold.Owner], which differs from one term to the next
}

// Election returns the election with that name.
func (c *Client) Election(name string, opts ...MutexOption) *Election {
	return &Election{c.newMutex(name, candidate{}, opts)}
}

// Campaign is [Mutex.Lock] with a value of up to 1 KiB. The caller leads until the hold's context ends,
// and resigns with [Hold.Unlock]. A leader that campaigns with its hold's context re-enters, and keeps its value.
func (e *Election) Campaign(ctx context.Context, value string) (*Hold, error) {
	return e.with(value).Lock(ctx)
}

// TryCampaign is like [Election.Campaign], but returns [ErrBusy] instead of waiting.
func (e *Election) TryCampaign(ctx context.Context, value string) (*Hold, error) {
	return e.with(value).TryLock(ctx)
}

func (e *Election) with(value string) *Mutex {
	m := *e.mutex
	m.ownerSuffix = valueMark + value
	if len(value) > maxValueBytes {
		m.invalid = errors.Join(m.invalid, fmt.Errorf("lockimpl: a candidate's value may have %d bytes, not %d", maxValueBytes, len(value)))
	}
	return &m
}

// Leader returns who leads, as far as Redis knows: one that has died leads until its lease is over.
func (e *Election) Leader(ctx context.Context) (Leader, error) {
	s, err := e.mutex.inspect(ctx)
	return s.leader(), err
}

func (s state) leader() Leader {
	_, value, _ := strings.Cut(s.owner, valueMark)
	return Leader{Value: value, Owner: s.owner}
}

// Watch yields the leader at once, and again whenever it has changed, until ctx ends. A term that is over before
// Watch has looked is left out. It yields an error each time it cannot tell, and goes on if that may pass.
func (e *Election) Watch(ctx context.Context) iter.Seq2[Leader, error] {
	m, c := e.mutex, e.mutex.client
	return func(yield func(Leader, error) bool) {
		w := c.room.watch(m, m.keys.channel, m.keys.termChannel())
		defer w.leave()
		var told *Leader
		for {
			w.beginRequest()
			sent := time.Now()
			s, err := m.inspect(ctx)
			pause := c.maxBackoff()
			if err == nil {
				pause = w.listenBeside(ctx, s, sent)
			}
			nextLook := time.Now().Add(pause) // the caller may take its time
			switch leader := s.leader(); {
			case ended(ctx) != nil:
				return
			case err != nil:
				if told = nil; !yield(Leader{}, err) || !m.mayRecover(err) {
					return
				}
			case told == nil || *told != leader:
				if told = &leader; !yield(leader, nil) {
					return
				}
			}
			_ = c.sleep(ctx, time.Until(nextLook), w.wakeups) // the next look finds the same reason to stop
		}
	}
}

// candidate is the protocol of an [Election].
type candidate struct{ plain }

func (p candidate) acquire(m *Mutex, q question) request {
	r := p.plain.acquire(m, q)
	r.script, r.args = campaignScript, append(r.args, m.keys.termChannel(), m.client.cluster != nil)
	return r
}
