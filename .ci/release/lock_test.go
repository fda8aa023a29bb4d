package release

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/locksim/locksim/internal/realredis"
	"github.com/locksim/locksim/internal/realredis/redistest"
)

const lockName = "order:42"

// pair is two versions that share a server, as they do during a rolling upgrade.
type pair struct {
	*testing.T
	server        *realredis.Server
	programs      map[version]string
	kind          string
	first, second version
}

func (p pair) start(v version) *peer { return startPeer(p.T, v.name, p.programs[v], p.server, p.kind) }

// eachPair tries the plain and the fair lock, with each release in either role.
func eachPair(t *testing.T, test func(p pair)) {
	eachRelease(t, func(t *testing.T, release version) {
		programs := map[version]string{release: release.peerProgram(t), today: today.peerProgram(t)}
		for _, kind := range []string{"plain", "fair"} {
			for _, order := range [][2]version{{release, today}, {today, release}} {
				t.Run(fmt.Sprintf("%s/%s first", kind, order[0].name), func(t *testing.T) {
					t.Parallel()
					test(pair{t, redistest.Single(t), programs, kind, order[0], order[1]})
				})
			}
		}
	})
}

func TestLocksExcludeEachOtherThroughReentry(t *testing.T) {
	eachPair(t, func(p pair) {
		holder, other := p.start(p.first), p.start(p.second)
		token := holder.take(0)
		other.expect("try", "busy")
		other.expect("locked", "ok true")
		holder.expect("re-enter", fmt.Sprint("ok ", token))
		other.expect("try", "busy")
		holder.expect("unlock", "ok")
		other.expect("try", "busy")
		holder.expect("unlock", "ok")
		other.expect("locked", "ok false")
		other.take(token)
		holder.expect("try", "busy")
	})
}

func TestLocksShareTheirTokens(t *testing.T) {
	eachPair(t, func(p pair) {
		// Tokens also follow the server's clock. Only above it does a rise show that the counter is shared.
		token := time.Now().AddDate(1, 0, 0).UnixMicro()
		must(p.T, p.server.Client.Set(p.Context(), "redisson_lock_token:{"+lockName+"}", token, time.Hour).Err())
		peers := []*peer{p.start(p.first), p.start(p.second)}
		for turn := range 6 {
			token = peers[turn%2].take(token)
			peers[turn%2].expect("unlock", "ok")
		}
	})
}

func TestLocksWakeEachOther(t *testing.T) {
	eachPair(t, func(p pair) {
		holder, waiter := p.start(p.first), p.start(p.second)
		token := holder.take(0)
		waiter.startWaiting()
		holder.expect("unlock", "ok")
		waiter.granted(token)
		holder.expect("try", "busy")
	})
}

// This is what makes the test above mean something: it is the message that wakes a waiter, and no timer.
func TestLocksSleepOnWithoutTheMessage(t *testing.T) {
	eachPair(t, func(p pair) {
		must(p.T, p.server.Client.Do(p.Context(), "acl", "setuser", "default", "-publish", "-spublish").Err())
		holder, waiter := p.start(p.first), p.start(p.second)
		holder.take(0)
		waiter.startWaiting()
		holder.expect("unlock", "ok")
		holder.expect("locked", "ok false")
		if got := waiter.answer(2 * time.Second); got != silence {
			p.Errorf("%s got %q with no message, so it polls, and the tests of waking prove nothing", waiter.name, got)
		}
	})
}

func TestLocksServeAMixedLine(t *testing.T) {
	eachPair(t, func(p pair) {
		holder, waiters := p.start(p.first), []*peer{p.start(p.second), p.start(p.first), p.start(p.second)}
		token := holder.take(0)
		for _, waiter := range waiters {
			waiter.startWaiting()
		}
		for len(waiters) > 0 {
			holder.expect("unlock", "ok")
			next := 0
			if p.kind == "plain" { // any waiter may win
				next = firstToAnswer(p.T, waiters)
			}
			holder, waiters = waiters[next], slices.Delete(slices.Clone(waiters), next, next+1)
			token = holder.granted(token)
			for _, waiter := range waiters {
				if len(waiter.answers) > 0 {
					p.Fatalf("%s got %q while %s held the lock", waiter.name, <-waiter.answers, holder.name)
				}
			}
		}
	})
}

func firstToAnswer(t *testing.T, peers []*peer) int {
	t.Helper()
	for start := time.Now(); time.Since(start) < patience; time.Sleep(time.Millisecond) {
		if i := slices.IndexFunc(peers, func(p *peer) bool { return len(p.answers) > 0 }); i >= 0 {
			return i
		}
	}
	t.Fatal("no waiter was woken")
	return 0
}

func TestLocksForceEachOtherOut(t *testing.T) {
	eachPair(t, func(p pair) {
		holder, operator, waiter := p.start(p.first), p.start(p.second), p.start(p.first)
		token := holder.take(0)
		holder.expect("re-enter", fmt.Sprint("ok ", token))
		waiter.startWaiting()
		operator.expect("force", "ok true")
		waiter.granted(token)
		holder.expect("unlock", "not-held")
		holder.expect("unlock", "not-held")
		operator.expect("try", "busy")
		waiter.expect("unlock", "ok")
		operator.expect("force", "ok false")
	})
}
