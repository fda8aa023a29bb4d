// Package promises checks the promises in docs/lock.md and docs/recording.md that only lockimpl makes, and that no general rule can judge.
package promises

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/internal/seededruntime"
	"github.com/locksim/locksim/lockimpl"
	"github.com/locksim/locksim/sim"
)

// lease is that of the scenes' own clients.
const lease = 3 * time.Second

// promptly is ample for a few round trips, and less than anything that the lock waits for.
const promptly = 30 * time.Millisecond

// exactly allows for the nanoseconds by which the lock keeps its timers apart.
const exactly = 5 * time.Microsecond

// lag is by how much a goroutine that loses its turn may move either end of a time that is measured.
var lag = map[bool]time.Duration{true: time.Millisecond}[seededruntime.Active()]

const retention = 10 * time.Minute

const scenesAtATime = 3

var (
	commonScenes = []func(*scene){
		refusesMisuse, describesItsHolds, namesItsErrors, readsTheClock, scopesItsWork,
		callsItsHooks, tellsOfALoss, survivesAPanickingHook, outlastsASlowHook, closesAroundItsHooks,
		keepsItsKeys, leavesOtherKeysAlone, waitsForAnotherLibrary, losesAnOverwrittenKey, sparesDataInItsHash, sparesDataInItsLine,
		tellsRefusalsFromUnknowns, saysWhyItFailed, ownsUpToAFailedCleanUp,
		givesUpOnSilence, ridesOutAnOutage, undoesGrantsThatDoNotCount, boundsWAIT,
		ownsUpToHalfAScript, refusesAReplica,
		ignoresLateCopies, repeatsWhatIsUnanswered, barsLateAcquires, admitsWhatItCannotTell,
		renewsThroughTrouble, countsOnlyTimelyRenewals, sharesRenewals, renewsOnlyWhatAsksForIt,
		sharesAChannel, takesTurns, livesBesideRedisson, wakesAtOnce, tendsItsSubscription, pollsWithoutChannels,
		sendsACrowdTogether, failsACrowdTogether, keepsNobodyInACrowdWaiting, fillsALaneThatComesFree, endsWithItsContext,
		recordsItsCalls, writesItsHistory, ownsUpToGaps,
	}
	plainScenes = []func(*scene){waitsInSilence, yieldsToThoseAhead}
	fairScenes  = []func(*scene){
		sendsHeartbeats, dropsDeadWaiters, keepsItsQueue, queuesBesideRedisson, countsRedissonFromFarBack,
		warnsRedissonBehindTheDead, keepsASharedQueue,
		handsOver, handsOverOnlyWhatIsSafe, handsOverOnlyItsOwnName, survivesALostHandOver, handsOverToTheDead,
	}
	clusterScenes = []func(*scene){
		followsRedirections, renewsEachNodeApart, outlastsAnUnknownSlot, listensBothWays, followsItsSlot, followsACrowdsSlot, looksForACrowdsNode,
	}
	oneAddressScenes = []func(*scene){checksARepeatedGrant}
	// Where there are slots, each of its thousand renewals would be a script.
	unshardedScenes = []func(*scene){dropsEventsBeyondItsRoom}

	// The other kinds have scenes of their own only.
	scenesOfKind = map[Kind][]func(*scene){
		ReadWrite: slices.Concat(sharedScenes, []func(*scene){downgrades, keepsEachSidesLease, readsBesideRedisson, waitsForRedissonsReader, recordsEachSide}),
		Semaphore: slices.Concat(sharedScenes, []func(*scene){
			countsItsPermits, leavesRoomForThoseAhead, lendsBesideRedisson, outlastsRedissonsPermits, announcesANewCount, waitsForRedissonsPermit, recordsPermits,
		}),
		Multi:    {takesAllOrNone, endsWithAnyName, neverDeadlocks, keepsAFixedLeaseFresh, gathersThroughTrouble, recordsAGroup},
		Election: {electsALeader, watchesThroughTrouble, runsOncePerTick, runsInEveryTick, recordsLeadersAndTicks},
	}
	sharedScenes = []func(*scene){
		servesInOrder, servesALongQueue, passesOnAnExpiry, passesOnAnExpiryToANewcomer, passesOnAPlace, leasesEachHolder, outlastsABriefHolder, countsSharesOnce,
		tellsASharerOfALoss, sharesNoOtherKey, ownsUpToHalfAShare,
	}
)

// Kind is one of lockimpl's locks.
type Kind int

// The kinds.
const (
	Plain Kind = iota
	Fair
	ReadWrite
	Semaphore
	Multi
	Election
)

// Test plays a few scenes, picked by the seed.
func Test(t *sim.Thread, p *sim.Process, kind Kind) {
	scenes := scenesFor(p.Scenario(), kind)
	for take := range scenesAtATime {
		newScene(t, p, kind, take).play(scenes[t.IntN(len(scenes))])
	}
}

func scenesFor(s sim.Scenario, kind Kind) []func(*scene) {
	if scenes := scenesOfKind[kind]; scenes != nil {
		return scenes
	}
	ofKind, ofTopology := plainScenes, slices.Concat(oneAddressScenes, unshardedScenes)
	if kind == Fair {
		ofKind = fairScenes
	}
	if s.Topology == sim.Cluster {
		ofTopology = clusterScenes
	} else if s.OneSlot {
		ofTopology = oneAddressScenes
	}
	return slices.Concat(commonScenes, ofKind, ofTopology)
}

func newScene(t *sim.Thread, p *sim.Process, kind Kind, take int) *scene {
	rdb := p.Redis()
	if p.Scenario().Topology == sim.Endpoint {
		// A failover long ago may have left some of that client's connections on a replica, where a scene would read stale data.
		rdb = p.RedisWith(redis.UniversalOptions{DisableIdentity: true})
	}
	return &scene{
		Thread: t, ctx: t.Context(), rdb: rdb, scenario: p.Scenario(), kind: kind, fair: kind == Fair,
		name: fmt.Sprintf("own:%d:%d:%d:%d", p.Index(), t.Index(), t.Round(), take),
	}
}

func (s *scene) play(script func(*scene)) {
	defer func() {
		for _, client := range s.clients {
			_ = client.Close()
		}
		for _, l := range s.links {
			l.close()
		}
		if cause := recover(); cause != nil && cause != errBroken { //nolint:errorlint // a panic's value
			panic(cause)
		}
	}()
	script(s)
}

type scene struct {
	*sim.Thread
	ctx      context.Context
	rdb      redis.UniversalClient
	scenario sim.Scenario
	kind     Kind
	fair     bool
	name     string
	clients  []*lockimpl.Client
	links    []*link
}

var errBroken = errors.New("a promise is broken")

// expect ends the scene unless the promise was kept.
func (s *scene) expect(kept bool, promise string) {
	if !kept {
		s.Wrong("lockimpl broke this promise: " + promise + ".")
		panic(errBroken)
	}
}

var documentedErrors = []error{
	lockimpl.ErrBusy, lockimpl.ErrLost, lockimpl.ErrNotHeld, lockimpl.ErrUnknownOutcome, lockimpl.ErrNotReplicated, lockimpl.ErrClosed,
	lockimpl.ErrUpgrade, lockimpl.ErrOtherSize,
}

// isExactly reports whether err is an error that matches those of the documented errors, and no other.
func isExactly(err error, want ...error) bool {
	return err != nil && !slices.ContainsFunc(documentedErrors, func(known error) bool { return errors.Is(err, known) != slices.Contains(want, known) })
}

func (s *scene) client(options ...lockimpl.Option) *lockimpl.Client {
	return s.clientOn(s.rdb, options...)
}

func (s *scene) clientOn(rdb redis.UniversalClient, options ...lockimpl.Option) *lockimpl.Client {
	client := lockimpl.New(rdb, append([]lockimpl.Option{lockimpl.WithLease(lease), lockimpl.WithReplicaAcks(s.scenario.Acks)}, options...)...)
	s.clients = append(s.clients, client)
	return client
}

func (s *scene) mutexOf(client *lockimpl.Client, name string, options ...lockimpl.MutexOption) *lockimpl.Mutex {
	if s.fair {
		return client.FairMutex(name, options...)
	}
	return client.Mutex(name, options...)
}

// mutex returns the scene's lock on a client of its own.
func (s *scene) mutex(options ...lockimpl.Option) *lockimpl.Mutex {
	return s.mutexOf(s.client(options...), s.name)
}

func (s *scene) take(m *lockimpl.Mutex) *lockimpl.Hold {
	hold, err := m.TryLock(s.ctx)
	s.expect(err == nil, "a free name is granted")
	return hold
}

func (s *scene) release(hold *lockimpl.Hold) {
	s.expect(hold.Unlock(s.ctx) == nil, "a live hold is released")
}

func (s *scene) pass(d time.Duration) { _ = s.Sleep(s.ctx, d) }

// contextFor returns a context that times out after d.
func (s *scene) contextFor(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(s.ctx, d)
	context.AfterFunc(ctx, cancel)
	return ctx
}

func (s *scene) inCluster() bool { return s.scenario.Topology == sim.Cluster }

func (s *scene) exists(keys ...string) bool { return s.rdb.Exists(s.ctx, keys...).Val() > 0 }

// count is what Redis has for the hold's owner.
func (s *scene) count(hold *lockimpl.Hold) string {
	return s.rdb.HGet(s.ctx, s.name, hold.Owner()).Val()
}

func (s *scene) reenter(m *lockimpl.Mutex, outer *lockimpl.Hold) *lockimpl.Hold {
	inner, err := m.TryLock(outer.Context())
	s.expect(err == nil && inner.Token() == outer.Token(), "a hold's context re-enters, and keeps its token")
	return inner
}

// sibling is another name in the slot of the scene's.
func (s *scene) sibling(n int) string { return fmt.Sprintf("{%s}%d", s.name, n) }

func pick[T any](s *scene, options ...T) T { return options[s.IntN(len(options))] }

func says(err error, words string) bool { return err != nil && strings.Contains(err.Error(), words) }

// within reports whether d is want, or at most slack more.
func within(d, want, slack time.Duration) bool { return want-lag <= d && d <= want+slack+lag }

func validity(lease time.Duration) time.Duration { return lease*98/100 - 2*time.Millisecond }

// panicOf returns what f panics with.
func panicOf(f func()) (cause any) {
	defer func() { cause = recover() }()
	f()
	return nil
}

// key returns one of the lock's other keys or channels.
func (s *scene) key(prefix string) string { return prefix + ":{" + s.name + "}" }

// waiting is a lock call in the background.
type waiting struct {
	hold *lockimpl.Hold
	err  error
	done chan struct{}
}

// wait starts a call, and gives it time to be refused and to subscribe.
func (s *scene) wait(m *lockimpl.Mutex) *waiting {
	return s.start(func() (*lockimpl.Hold, error) { return m.Lock(s.ctx) })
}

func (s *scene) start(call func() (*lockimpl.Hold, error)) *waiting {
	w := &waiting{done: make(chan struct{})}
	go func() {
		defer close(w.done)
		w.hold, w.err = call()
	}()
	s.pass(promptly)
	return w
}

func (w *waiting) result() error {
	<-w.done
	return w.err
}

func (w *waiting) granted() bool {
	select {
	case <-w.done:
		return w.hold != nil
	default:
		return false
	}
}
