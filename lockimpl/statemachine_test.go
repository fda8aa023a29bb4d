package lockimpl_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/locksim/locksim/lockimpl"
)

// The reference model: who has the lock, how often, and who waits.
type (
	modelOwner struct {
		id    string
		token int64
		count int // as Redis has it
		holds []*modelHold
	}
	modelHold struct {
		*lockimpl.Hold
		owner    *modelOwner
		process  process
		fixedEnd time.Time // zero if it is renewed
		unlocked bool
		told     bool // it has learnt that Redis no longer has its owner
	}
	machine struct {
		*world
		t         *rapid.T
		processes []process
		holder    *modelOwner
		holds     []*modelHold
		waiters   []modelWaiter
		lastToken int64
	}
	modelWaiter struct {
		*pending
		process process
	}
)

// Time passes only in epochs, and a fixed lease is half of one, so the model needs no margins.
const (
	epoch      = 2 * lease
	fixedLease = lease
)

func (h *modelHold) expired() bool { return !h.fixedEnd.IsZero() && time.Now().After(h.fixedEnd) }
func (h *modelHold) live() bool    { return !h.unlocked && !h.told && !h.expired() }

func (o *modelOwner) liveHolds() (n int) {
	for _, h := range o.holds {
		if h.live() {
			n++
		}
	}
	return n
}

func (o *modelOwner) tell() {
	for _, h := range o.holds {
		h.told = h.told || h.live()
	}
}

func (m *machine) expect(err error, want ...error) {
	m.t.Helper()
	for _, sentinel := range sentinels {
		if errors.Is(err, sentinel) != slices.Contains(want, sentinel) || (err == nil) != (len(want) == 0) {
			m.t.Fatalf("got %v, want %v", err, want)
		}
	}
}

// mishap makes the process's next request go wrong in a way that must change nothing.
func (m *machine) mishap(p process) {
	i := rapid.IntRange(0, 3).Draw(m.t, "mishap")
	p.breakNext([]fault{nil, sendTwice, loseRequest, loseReply}[i])
}

func (m *machine) record(hold *lockimpl.Hold, p process, owner *modelOwner, fixed bool) {
	if owner == nil {
		if hold.Token() <= m.lastToken {
			m.t.Fatalf("token %d follows %d", hold.Token(), m.lastToken)
		}
		owner = &modelOwner{id: hold.Owner(), token: hold.Token()}
		m.holder, m.lastToken = owner, hold.Token()
	}
	if hold.Token() != owner.token || hold.Owner() != owner.id {
		m.t.Fatalf("re-entry changed the token or the owner")
	}
	h := &modelHold{Hold: hold, owner: owner, process: p}
	if fixed {
		h.fixedEnd = time.Now().Add(fixedLease)
	}
	owner.holds, m.holds = append(owner.holds, h), append(m.holds, h)
	owner.count = owner.liveHolds()
}

func (m *machine) try(ctx context.Context, p process, outer *modelHold) {
	var opts []lockimpl.MutexOption
	fixed := rapid.Bool().Draw(m.t, "fixed")
	if fixed {
		opts = append(opts, lockimpl.WithFixedLease(fixedLease))
	}
	reenters := outer != nil && outer.live()
	m.mishap(p)
	hold, err := m.mutex(p.locks, name, opts...).TryLock(ctx)
	switch {
	case reenters && outer.owner == m.holder:
		m.expect(err)
		m.record(hold, p, outer.owner, fixed)
	case reenters:
		m.expect(err, lockimpl.ErrLost, lockimpl.ErrNotHeld)
		outer.owner.tell()
	case m.holder == nil:
		m.expect(err)
		m.record(hold, p, nil, fixed)
	default:
		m.expect(err, lockimpl.ErrBusy)
	}
}

func (m *machine) someProcess() process {
	return m.processes[rapid.IntRange(0, len(m.processes)-1).Draw(m.t, "process")]
}

// someHold prefers the latest, which are the likeliest to be live.
func (m *machine) someHold() *modelHold {
	if len(m.holds) == 0 {
		m.t.Skip("no hold yet")
	}
	return m.holds[len(m.holds)-1-rapid.IntRange(0, min(len(m.holds)-1, 4)).Draw(m.t, "holds ago")]
}

func (m *machine) reenter() {
	h := m.someHold()
	m.try(context.WithoutCancel(h.Context()), h.process, h)
}

func (m *machine) unlock() {
	h := m.someHold()
	if h.unlocked {
		m.expect(h.Unlock(m.ctx), lockimpl.ErrNotHeld)
		return
	}
	if h.owner != m.holder {
		// The owner's own last release may have left a receipt, in which case Redis does not say "not held".
		if err := h.Unlock(m.ctx); !errors.Is(err, lockimpl.ErrLost) {
			m.t.Fatalf("Unlock of a hold that is gone: %v", err)
		}
		h.unlocked = true
		h.owner.tell()
		return
	}
	m.mishap(h.process)
	if err := h.Unlock(m.ctx); h.live() {
		m.expect(err)
	} else {
		m.expect(err, lockimpl.ErrLost)
	}
	h.unlocked = true
	if h.owner.count = h.owner.liveHolds(); h.owner.count == 0 {
		m.free()
	}
}

// free hands the lock to one waiter, if there is any: the oldest if it is fair.
func (m *machine) free() {
	m.holder = nil
	if len(m.waiters) == 0 {
		return
	}
	time.Sleep(200 * instant)
	i := slices.IndexFunc(m.waiters, func(w modelWaiter) bool { return !w.waiting() })
	if i < 0 || i > 0 && m.name == fair.name {
		m.t.Fatalf("the free lock went to waiter %d", i)
	}
	m.expect(m.waiters[i].err)
	m.record(m.waiters[i].hold, m.waiters[i].process, nil, false)
	m.waiters = slices.Delete(m.waiters, i, i+1)
}

func (m *machine) startWaiting() {
	if m.holder == nil || len(m.waiters) == 3 {
		m.t.Skip("nothing to wait for")
	}
	p := m.someProcess()
	m.waiters = append(m.waiters, modelWaiter{m.wait(p.Mutex), p})
}

func (m *machine) stopWaiting() {
	if len(m.waiters) == 0 {
		m.t.Skip("nobody waits")
	}
	i := rapid.IntRange(0, len(m.waiters)-1).Draw(m.t, "waiter")
	m.expect(m.waiters[i].giveUp(), lockimpl.ErrBusy, context.Canceled)
	m.waiters = slices.Delete(m.waiters, i, i+1)
}

func (m *machine) force() {
	freed, err := m.someProcess().ForceUnlock(m.ctx)
	m.expect(err)
	if freed != (m.holder != nil) {
		m.t.Fatalf("ForceUnlock returned %v", freed)
	}
	m.free()
}

func (m *machine) passEpoch() {
	time.Sleep(epoch)
	for _, h := range m.holds {
		if h.owner != m.holder {
			h.owner.tell()
		}
	}
	if m.holder != nil && m.holder.liveHolds() == 0 {
		m.free()
	}
}

func (m *machine) check() {
	time.Sleep(instant)
	want := map[string]string{}
	if m.holder != nil {
		want[m.holder.id] = fmt.Sprint(m.holder.count)
	}
	if got := m.rdb.HGetAll(m.ctx, name).Val(); fmt.Sprint(got) != fmt.Sprint(want) {
		m.t.Fatalf("Redis has %v, the model %v", got, want)
	}
	for i, h := range m.holds {
		if live := h.Context().Err() == nil; live != h.live() {
			m.t.Fatalf("hold %d: live is %v, in the model %v", i, live, h.live())
		}
	}
	for i, w := range m.waiters {
		if !w.waiting() {
			m.t.Fatalf("waiter %d returned %v while the lock is held", i, w.err)
		}
	}
}

func TestAgainstAReferenceModel(t *testing.T) {
	if os.Getenv("LOCKSIM_DEEP") != "1" && flag.Lookup("rapid.seed").Value.String() == "0" {
		must(t, errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "25")))
	}
	for _, k := range kinds {
		t.Run(k.name, rapid.MakeCheck(func(rt *rapid.T) {
			rapid.SyncTest(rt, func(rt *rapid.T) { runMachine(rt, k) })
		}))
	}
}

func runMachine(t *rapid.T, k kind) {
	m := &machine{world: newWorld(t, k), t: t}
	m.processes = []process{m.process(), m.process()}
	actions := map[string]func(*rapid.T){}
	for label, action := range map[string]func(){
		"":          m.check,
		"try":       func() { m.try(m.ctx, m.someProcess(), nil) },
		"re-enter":  m.reenter,
		"unlock":    m.unlock,
		"wait":      m.startWaiting,
		"give up":   m.stopWaiting,
		"force":     m.force,
		"pass time": m.passEpoch,
	} {
		actions[label] = func(*rapid.T) { action() }
	}
	t.Repeat(actions)
}
