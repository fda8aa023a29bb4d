package lockimpl

import (
	"embed"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

//go:embed lua/*.lua
var luaFiles embed.FS

var (
	acquireScript     = loadScript("replica", "occupant", "grant", "acquire")
	fairAcquireScript = loadScript("replica", "occupant", "grant", "publish", "queue", "acquire_fair")
	releaseScript     = loadScript("remove", "publish", "release")
	fairReleaseScript = loadScript("remove", "publish", "queue", "release_fair")
	recountScript     = loadScript("replica", "recount")
	renewScript       = loadScript("replica", "renew")
	inspectScript     = loadScript("replica", "occupant", "inspect")
)

// The first number in an answer.
const (
	statusRefused = 0 // acquire
	statusGranted = 1
	statusForeign = 3

	statusAbsent = 0 // release, recount and renew
	statusHeld   = 1
)

type script struct{ source, hash string }

func loadScript(parts ...string) *script {
	var source strings.Builder
	for _, part := range append([]string{"calls"}, parts...) {
		text, err := luaFiles.ReadFile("lua/" + part + ".lua")
		if err != nil {
			panic(err)
		}
		source.Write(text)
	}
	return &script{source.String(), redis.NewScript(source.String()).Hash()}
}

// request is one run of a script. Every request may be sent twice, or arrive late, without harm.
type request struct {
	script *script
	keys   []string // the lock comes first
	args   []any
	acked  bool // it extends a lease, so it counts only once the replicas have it

	recounts *owner // whose hold count it sets, if anyone's
}

// How far a lock call has come when it asks.
const (
	stageOnce      = "once"      // it will not wait
	stageFirst     = "first"     // it has not been refused yet
	stageWaited    = "waited"    // it has
	stageOutwaited = "outwaited" // and has left others their turn since
)

// acquireRequest asks for the lock for a new owner. In a fair queue, a waiter's request is also its heartbeat.
// Its grant bars the owner's earlier requests that went unanswered.
func (m *Mutex) acquireRequest(owner, stage string, unanswered int) request {
	c := m.client
	counterTTL := retention
	if c.permanentTokens {
		counterTTL = 0
	}
	r := request{
		keys:  append(make([]string, 0, 6), m.keys.lock, m.keys.step(owner), m.keys.receipt, m.keys.counter),
		args:  append(make([]any, 0, 9), owner, m.lease.Milliseconds(), counterTTL.Milliseconds()),
		acked: true,
	}
	if !m.fair {
		r.script = acquireScript
		r.keys = append(r.keys, m.keys.line)
		r.args = append(r.args, stage, c.id, c.lease.Milliseconds(), unanswered, retention.Milliseconds())
		return r
	}
	queueTimeout := c.queueTimeout()
	if stage == stageOnce {
		queueTimeout = 0
	}
	r.script = fairAcquireScript
	r.keys = append(r.keys, m.keys.queue, m.keys.timeouts)
	r.args = append(r.args, m.keys.channel, c.cluster != nil, queueTimeout.Milliseconds(), m.lease < maxHeartbeat, unanswered, retention.Milliseconds())
	return r
}

// What a release does with the owner's step key.
const (
	stepNone  = "none"
	stepClear = "clear"
	stepBar   = "bar"
)

// releaseRequest ends all of the owner's holds, and its wait. The receipt tells this release from any other.
func (m *Mutex) releaseRequest(owner, receipt, stepAction string) request {
	c := m.client
	receiptTTL := maxTries * c.requestTimeout()
	r := request{
		script: releaseScript,
		keys:   []string{m.keys.lock, m.keys.step(owner), m.keys.receipt},
		args:   []any{owner, receipt, receiptTTL.Milliseconds(), m.keys.channel, c.cluster != nil, stepAction, retention.Milliseconds()},
	}
	if m.fair {
		r.script = fairReleaseScript
		r.keys = append(r.keys, m.keys.queue, m.keys.timeouts)
	}
	return r
}

// recountRequest sets the owner's hold count, unless a later step has. A lease above 0 is a re-entry's.
func (m *Mutex) recountRequest(owner string, count, step int, lease time.Duration) request {
	return request{
		script: recountScript,
		keys:   []string{m.keys.lock, m.keys.step(owner), m.keys.receipt},
		args:   []any{owner, count, step, lease.Milliseconds(), retention.Milliseconds()},
		acked:  lease > 0,
	}
}

func renewRequest(owners []*owner, lease time.Duration) request {
	r := request{script: renewScript, acked: true}
	for _, o := range owners {
		r.keys = append(r.keys, o.mutex.keys.lock)
		r.args = append(r.args, o.id)
	}
	r.args = append(r.args, lease.Milliseconds())
	return r
}

func (m *Mutex) inspectRequest() request {
	return request{script: inspectScript, keys: []string{m.keys.lock}, args: []any{m.client.id}}
}
