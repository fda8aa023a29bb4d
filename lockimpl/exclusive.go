package lockimpl

import (
	"fmt"
	"time"
)

// plain is the protocol of a [Client.Mutex]. The other kinds with one holder build on it.
type plain struct{}

func (plain) acquire(m *Mutex, q question) request {
	return q.request(m, acquireScript, []string{m.keys.line()}, q.stage, m.client.lease.Milliseconds())
}

func (plain) release(m *Mutex, r resignation) request {
	return r.request(m, releaseScript, nil, m.keys.channel, m.client.cluster != nil)
}

func (plain) reenters(outer *owner) (bool, error) { return hasOneHolder(outer.mutex.protocol), nil }

func (plain) exclusive() {}

// hasOneHolder reports whether p is plain, or builds on it.
func hasOneHolder(p protocol) bool {
	_, ok := p.(interface{ exclusive() })
	return ok
}

// The count is a number, not a difference, so a repeat changes nothing.
func (plain) recount(o *owner, lease time.Duration) request {
	return o.step(recountScript, lease, nil, len(o.holds))
}

func (plain) renewal(*owner, time.Duration) (request, bool) { return request{}, false }

func (plain) queues() bool { return false }

func (plain) redissonChannel(m *Mutex, _ string) string { return m.keys.channel }

func jointRenewal(owners []*owner, lease time.Duration) request {
	r := request{script: renewScript, acked: true}
	for _, o := range owners {
		r.keys = append(r.keys, o.mutex.keys.lock)
		r.args = append(r.args, o.id)
	}
	r.args = append(r.args, lease.Milliseconds())
	return r
}

// fair is the protocol of a [Client.FairMutex].
type fair struct{ plain }

func (fair) acquire(m *Mutex, q question) request {
	c, terms := m.client, ""
	// A lock that is handed over has no acknowledgement, bars no earlier request, and needs a renewal to get its lease.
	if c.acks == 0 && q.unanswered == 0 && !m.fixed && m.lease >= c.queueTimeout() {
		terms = fmt.Sprintf(" %d %d %d", q.queueTimeout(c), q.number, c.counterTTL().Milliseconds())
	}
	return q.request(m, fairAcquireScript, m.keys.withQueue(), q.queueTimeout(c), terms, m.keys.channel, c.cluster != nil)
}

func (fair) release(m *Mutex, r resignation) request {
	return r.request(m, fairReleaseScript, m.keys.withQueue(m.keys.counter), m.keys.channel, m.client.cluster != nil)
}

func (fair) queues() bool { return true }

func (fair) redissonChannel(m *Mutex, owner string) string { return m.keys.channel + ":" + owner }
