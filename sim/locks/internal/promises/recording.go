package promises

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/locksim/locksim/lockimpl"
)

// This file has what docs/recording.md says is in a history. sinks.go has how it gets there.

func recordsItsCalls(s *scene) {
	for _, part := range []func(*scene, *journal){recordsAHold, recordsLosses, recordsFailures, recordsForcedUnlocks, recordsClose, recordsCallsThatCloseOvertakes} {
		j := s.journal()
		part(s, j)
		j.expectSound()
	}
}

func recordsAHold(s *scene, j *journal) {
	l := s.link()
	m := l.mutex(j.option(), lockimpl.WithHooks(lockimpl.Hooks{OnAcquire: func(lockimpl.Event) { time.Sleep(promptly / 10) }}))
	asked := time.Now()
	hold := s.take(m)
	returned := time.Now()
	lines := j.gets("a lock call is recorded, and written about 20 ms later", "lock", "locked ok")
	lock, locked := lines[0], lines[1]
	s.expect(isAt(lock.At, asked) && !lock.At.After(l.seen()[0].at) && isAt(locked.At, returned), "lock comes before a call's first request, and locked as it returns")
	s.expect(ofOneCall(s.name, lines...) && locked.Token == hold.Token() && locked.Until.Equal(hold.ValidUntil()), "locked has the hold's token and ValidUntil")
	s.expect(lock == line{At: lock.At, Kind: "lock", Client: lock.Client, Name: s.name, Call: lock.Call, Level: lock.Level, Msg: lock.Msg},
		"a mutex's call has no parent, group, mode or permits")

	s.pass(lease / 3)
	extended := j.gets("a renewal is recorded", "extended")[0]
	s.expect(ofOneCall(s.name, lock, extended) && extended.Until.Equal(hold.ValidUntil()), "extended has the hold's new ValidUntil")

	inner := s.reenter(m, hold)
	s.release(inner)
	lines = j.gets("a re-entry is recorded", "lock", "locked ok", "unlock")
	s.expect(ofOneCall(s.name, lines...) && lines[0].Call != lock.Call && lines[0].Parent == lock.Call, "a re-entry is a call of its own, with its parent")

	l.each(nil)
	began := time.Now()
	s.release(hold)
	_ = hold.Unlock(s.ctx)
	unlock := j.gets("a hold is unlocked once, and with no notice", "unlock")[0]
	s.expect(ofOneCall(s.name, lock, unlock) && isAt(unlock.At, began) && !unlock.At.After(l.seen()[0].at), "a recorded hold ends before its release is sent")
}

func recordsLosses(s *scene, j *journal) {
	const promise = "a hold that ends before it is unlocked gets a notice, with the time at which it did"
	client := s.link().client(j.option())
	hold := s.take(s.mutexOf(client, s.name, lockimpl.WithFixedLease(3*promptly)))
	s.pass(3 * promptly)
	lines := j.gets(promise, "lock", "locked ok", "notice")
	s.expect(ofOneCall(s.name, lines...) && lines[2].Until.Equal(hold.ValidUntil()) && isAt(lines[2].At, hold.ValidUntil()), promise)
	_ = hold.Unlock(s.ctx)
	s.expect(ofOneCall(s.name, lines[0], j.gets("the Unlock of a lost hold is recorded", "unlock")[0]), promise)

	m := s.mutexOf(client, s.name)
	hold, err := m.TryLock(context.WithoutCancel(hold.Context()))
	s.expect(err == nil && j.gets(promise, "lock", "locked ok")[0].Parent == "", "an ended hold's context re-enters nothing, and is no parent")
	s.rdb.Del(s.ctx, s.name)
	_, _ = m.TryLock(hold.Context())
	lines = j.gets("a re-entry that finds the lock gone is not-held", "lock", "notice", "locked not-held")
	s.expect(lines[1].Call == lines[0].Parent && lines[1].Until.Equal(hold.ValidUntil()), promise)
	_, err = m.TryLock(hold.Context())
	s.expect(isExactly(err, lockimpl.ErrLost, lockimpl.ErrNotHeld) && errors.Is(err, context.Canceled), "a re-entry of a hold that was lost says so")
}

func recordsFailures(s *scene, j *journal) {
	const promise = "a call that returns without a hold is recorded, with its result"
	expectResult := func(result string) {
		lines := j.gets(promise, "lock", "locked "+result)
		s.expect(ofOneCall(s.name, lines...) && lines[1].Token == 0 && lines[1].Until.IsZero(), promise)
	}
	l := s.link()
	client := l.client(j.option())
	m := s.mutexOf(client, s.name)
	l.next((*trip).loseRequest, (*trip).loseRequest, (*trip).loseRequest, (*trip).loseRequest)
	_, _ = m.TryLock(s.ctx)
	expectResult("unknown")
	l.next((*trip).swallow)
	_, _ = m.Lock(s.contextFor(promptly))
	expectResult("unknown")
	l.next(failWith(reply("NOPERM no permissions")))
	_, _ = m.TryLock(s.ctx)
	expectResult("unknown")

	// A line without a name would make the whole history unreadable.
	_, _ = s.mutexOf(client, "").TryLock(s.ctx)
	_, _ = s.mutexOf(client, "").ForceUnlock(s.ctx)

	other := s.take(s.mutex())
	_, _ = m.TryLockFor(s.ctx, pick(s, 0, promptly))
	expectResult("busy")
	_, _ = m.Lock(s.contextFor(promptly))
	expectResult("cancelled")
	ctx, giveUp := context.WithCancel(s.ctx)
	s.start(func() (*lockimpl.Hold, error) { return m.Lock(ctx) })
	giveUp()
	expectResult("cancelled")
	s.release(other)
}

func recordsForcedUnlocks(s *scene, j *journal) {
	const promise = "act and acted are around ForceUnlock, with its answer"
	l := s.link()
	m := l.mutex(j.option())
	s.take(s.mutex())
	for _, freed := range []int64{1, 0} {
		began := time.Now()
		_, _ = m.ForceUnlock(s.ctx)
		returned := time.Now()
		lines := j.gets(promise, "act", "acted ok")
		s.expect(ofOneCall(s.name, lines...) && lines[0].Action == "force-unlock" && lines[1].Value == freed && isAt(lines[0].At, began) && isAt(lines[1].At, returned), promise)
	}
	l.each(failWith(reply("NOPERM no permissions")))
	_, _ = m.ForceUnlock(s.ctx)
	j.gets(promise, "act", "acted unknown")
}

func recordsClose(s *scene, j *journal) {
	const promise = "Close counts as the Unlock of each hold, and writes the last lines"
	l := s.link()
	client := l.client(j.option())
	ctx, end := context.WithCancel(s.ctx)
	_, _ = s.mutexOf(client, s.sibling(1), lockimpl.EndsWithContext()).TryLock(ctx)
	end()
	ended := j.gets("a hold that ends with its context gets a notice", "lock", "locked ok", "notice")[0]
	m := s.mutexOf(client, s.name)
	hold := s.take(m)
	l.each(nil)
	began := time.Now()
	s.expect(client.Close() == nil && time.Since(began) < promptly/2, "Close does not wait for a writer that has everything")
	lines := j.has(promise, "lock", "locked ok", "notice", "unlock", "unlock")
	s.expect(ofOneCall(s.name, lines[:4]...) && ofOneCall(s.sibling(1), ended, lines[4]) && !lines[4].At.After(l.seen()[0].at), promise)
	_ = hold.Unlock(s.ctx)
	_, _ = m.TryLock(s.ctx)
	j.gets("Close ends the recording")
}

// A call that returns after Close is not recorded, so here Close has a slow release to wait for.
func recordsCallsThatCloseOvertakes(s *scene, j *journal) {
	const promise = "a call that returns during Close is recorded, and so is the release of its hold"
	l := s.link()
	client := l.client(j.option(), lockimpl.WithHooks(lockimpl.Hooks{OnAcquire: func(e lockimpl.Event) {
		if e.Err == nil {
			time.Sleep(2 * promptly)
		}
	}}))
	s.take(s.mutex())
	s.wait(s.mutexOf(client, s.name))
	s.wait(s.mutexOf(client, s.sibling(1)))
	l.each(func(t *trip) {
		if firstKey(t.scripts[0]) == s.sibling(1) {
			time.Sleep(2 * promptly)
		}
		t.send()
	})
	_ = client.Close()
	lines := j.has(promise, "lock", "lock", "locked cancelled", "locked ok", "unlock")
	s.expect(ofOneCall(s.sibling(1), lines[1], lines[3], lines[4]) && lines[3].Until.Before(lines[3].At), promise)
}

func recordsEachSide(s *scene) {
	const promise = "a read-write lock's calls have their mode, and a re-entry its parent"
	j := s.journal()
	rw := s.link().client(j.option()).RWMutex(s.name)
	writer, err := rw.TryLock(s.ctx)
	s.expect(err == nil, "a free name is granted")
	reader, err := rw.TryRLock(writer.Context())
	s.expect(err == nil, "a writer may read")
	s.release(writer)
	lines := j.gets(promise, "lock", "locked ok", "lock", "locked ok", "unlock")
	s.expect(lines[0].Mode == "write" && lines[2].Mode == "read" && lines[2].Parent == lines[0].Call && ofOneCall(s.name, lines[0], lines[4]), promise)
	_, _ = rw.TryLock(reader.Context())
	upgrade := j.gets("an upgrade is recorded as refused", "lock", "locked refused")[0]
	s.expect(upgrade.Mode == "write" && upgrade.Parent == lines[2].Call, promise)
	_, _ = rw.TryRLock(s.ctx)
	s.expect(j.gets(promise, "lock", "locked ok")[0].Parent == "", promise)
	j.expectSound()
}

func recordsPermits(s *scene) {
	const promise = "a semaphore's calls have their permits and its size, and no parent"
	j := s.journal()
	client := s.link().client(j.option())
	first, err := client.Semaphore(s.name, 5).TryAcquire(s.ctx, 2)
	s.expect(err == nil, "a free name is granted")
	_, _ = client.Semaphore(s.name, 5).TryAcquire(first.Context(), 3)
	lines := j.gets(promise, "lock", "locked ok", "lock", "locked ok")
	s.expect(lines[0].Permits == 2 && lines[0].Size == 5 && lines[2].Permits == 3 && lines[2].Parent == "" && lines[2].Mode == "", promise)
	_, _ = client.Semaphore(s.name, 5).TryAcquire(s.ctx, 1)
	_, _ = client.Semaphore(s.name, 6).TryAcquire(s.ctx, 1)
	j.gets("another size is recorded as refused", "lock", "locked busy", "lock", "locked refused")
	j.expectSound()
}

func recordsAGroup(s *scene) {
	const promise = "a MultiMutex makes a call for each name, in one group"
	a, b, _ := s.names()
	j := s.journal()
	client := s.link().client(j.option())
	both := client.MultiMutex([]string{a, b})
	other := s.take(s.client().Mutex(b))
	_, _ = both.TryLock(s.ctx)
	lines := j.gets("names that a MultiMutex takes and gives back are left out", "lock", "lock", "locked busy", "locked busy")
	s.expect(ofOneCall(a, lines[0], lines[2]) && ofOneCall(b, lines[1], lines[3]) && lines[0].Call != lines[1].Call &&
		lines[0].Group != "" && lines[0].Group == lines[1].Group, promise)

	// The hold that the call is to re-enter ends before the call gets to its name.
	s.release(other)
	other, outer := s.take(s.client().Mutex(a)), s.take(client.Mutex(b))
	var all *lockimpl.MultiHold
	call := s.start(func() (_ *lockimpl.Hold, err error) {
		all, err = both.Lock(context.WithoutCancel(outer.Context()))
		return nil, err
	})
	asked := j.gets(promise, "lock", "locked ok", "lock", "lock")
	s.expect(asked[2].Parent == "" && asked[3].Parent == asked[0].Call && asked[2].Group != lines[0].Group, "only a name that is re-entered has a parent")
	s.release(outer)
	s.release(other)
	s.expect(call.result() == nil, "a MultiMutex gets names that come free")
	lines = j.gets(promise, "unlock", "locked cancelled", "locked cancelled", "lock", "lock", "locked ok", "locked ok")[3:]
	s.expect(lines[1].Parent == "" && lines[1].At.Equal(asked[3].At) && lines[0].Group == lines[1].Group, "a call that became a new owner is recorded with no parent")
	s.expect(lines[2].Token == all.Tokens()[a] && lines[3].Token == all.Tokens()[b], "locked has the token of each name")
	s.expect(all.Unlock(s.ctx) == nil, "a live hold is released")
	unlocks := j.gets(promise, "unlock", "unlock")
	s.expect(ofOneCall(a, lines[0], lines[2], unlocks[0]) && ofOneCall(b, lines[1], lines[3], unlocks[1]), promise)
	j.expectSound()
}

func recordsLeadersAndTicks(s *scene) {
	j := s.journal()
	client := s.link().client(j.option())
	leader, err := client.Election(s.name).TryCampaign(s.ctx, "first")
	s.expect(err == nil, "a free name is granted")
	s.release(leader)
	s.expect(ofOneCall(s.name, j.gets("a campaign is recorded", "lock", "locked ok", "unlock")...), "a campaign is a call on the election's name")

	const promise = "a job is a call on its tick's own key, with ran before the job"
	marker := s.key("lockimpl_tick") + ":1000"
	for range 2 {
		start := s.awaitTick()
		key := fmt.Sprint(marker, ":", start.UnixMilli())
		var lines []line
		_, _ = client.OncePer(s.ctx, s.name, period, func(context.Context, time.Time, int64) error {
			lines = j.gets(promise, "lock", "locked ok", "ran")
			return nil
		})
		unlock := j.gets(promise, "unlock")[0]
		s.expect(ofOneCall(key, lines[0], lines[1], unlock) && lines[2].Name == marker && lines[2].Value == start.Unix(), promise)
		_, _ = client.OncePer(s.ctx, s.name, period, new(ticks).run)
		const taken = "a caller that finds the tick taken is busy"
		s.expect(ofOneCall(key, j.gets(taken, "lock", "locked busy")...), taken)
	}
	j.expectSound()
}
