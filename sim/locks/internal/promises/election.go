package promises

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/locksim/locksim/lockimpl"
)

// watcher keeps what Watch yields: each leader's value, or "error".
type watcher struct {
	*waiting
	mu   sync.Mutex
	seen []string
}

func (s *scene) watch(ctx context.Context, e *lockimpl.Election) *watcher {
	w := new(watcher)
	w.waiting = s.start(func() (_ *lockimpl.Hold, last error) {
		for leader, err := range e.Watch(ctx) {
			if last = err; err != nil {
				leader.Value = "error"
			}
			w.mu.Lock()
			w.seen = append(w.seen, leader.Value)
			w.mu.Unlock()
		}
		return nil, last
	})
	return w
}

// saw reports whether those are the values since it was last asked.
func (w *watcher) saw(values ...string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer func() { w.seen = nil }()
	return slices.Equal(w.seen, values)
}

func electsALeader(s *scene) {
	const odd = "a=b :write\r\n\xff"
	client := s.client()
	e := client.Election(s.name)
	nobody, err := e.Leader(s.ctx)
	s.expect(err == nil && nobody == lockimpl.Leader{}, "an election without a leader has the zero Leader")
	_, err = e.TryCampaign(s.ctx, strings.Repeat("x", 1025))
	s.expect(isExactly(err) && says(err, "1024 bytes"), "a value that is too long is an error that says so")
	for _, value := range []string{"", odd, strings.Repeat("x", 1024)} {
		hold, err := e.TryCampaign(s.ctx, value)
		leader, _ := s.client().Election(s.name).Leader(s.ctx)
		s.expect(err == nil && leader == lockimpl.Leader{Value: value, Owner: hold.Owner()}, "others read the leader's value")
		s.release(hold)
	}

	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	w := s.watch(ctx, e)
	first, _ := e.Campaign(s.ctx, "first")
	second := s.start(func() (*lockimpl.Hold, error) { return e.Campaign(s.ctx, "second") })
	s.expect(w.saw("", "first") && !second.granted(), "Watch yields the leader at once, and at each change")
	s.pass(lease + lease/3)
	s.expect(w.saw(), "Watch yields only changes")
	s.release(first)
	s.pass(promptly)
	s.expect(second.granted() && len(w.seen) > 0 && w.seen[len(w.seen)-1] == "second", "when the leader resigns, the next takes over")
	w.saw()
	s.release(second.hold)
	s.pass(promptly)
	_, _ = s.client().Election(s.name, lockimpl.WithFixedLease(lease/10)).Campaign(s.ctx, "dead")
	s.pass(lease/10 + promptly)
	s.expect(w.saw("", "dead", ""), "a watcher sees a dead leader go when its lease is over")
	stop()
	s.expect(w.result() == nil && w.saw(), "Watch ends with its context")

	for range e.Watch(s.ctx) {
		break
	}
	w = s.watch(s.ctx, e)
	_ = client.Close()
	s.expect(isExactly(w.result(), lockimpl.ErrClosed) && w.saw("", "error"), "Watch ends, and says so, when its client is closed")
}

func watchesThroughTrouble(s *scene) {
	l := s.link()
	hold, _ := s.client().Election(s.name).Campaign(s.ctx, "first")
	idle := s.link()
	s.watch(s.ctx, idle.client().Election(s.sibling(1)))
	s.pass(3 * promptly) // each subscription that is confirmed has it look again
	idle.each(nil)
	s.pass(lease / 2)
	s.expect(len(idle.seen()) == 0, "a watcher does not poll while nobody leads")
	w := s.watch(s.ctx, l.client().Election(s.name))
	l.each(failWith(reply("LOADING Redis is loading the dataset in memory")))
	s.pass(lease + lease/3)
	s.expect(len(l.seen()) < 30, "a watcher does not hammer a server that fails")
	l.each(nil)
	s.pass(lease / 5)
	s.expect(slices.Equal(slices.Compact(slices.Clone(w.seen)), []string{"first", "error", "first"}), "Watch yields each failure, and the leader again after it")
	l.each(failWith(reply("NOPERM no permissions")))
	s.release(hold)
	s.expect(says(w.result(), "NOPERM"), "Watch ends at a failure that will not pass")

	s.rdb.Set(s.ctx, s.name, "data", 0)
	s.expect(says(s.watch(s.ctx, s.client().Election(s.name)).result(), "left alone"), "Watch ends at a key that is no lock")
	s.expect(says(s.watch(s.ctx, s.client().Election("")).result(), "empty"), "with a bad name, every call says why")
}

const period = lease / 3

// ticks keeps the ticks for which a job has run.
type ticks struct {
	mu  sync.Mutex
	all []time.Time
}

func (t *ticks) run(_ context.Context, tick time.Time, _ int64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.all = append(t.all, tick)
	return nil
}

func (t *ticks) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.all)
}

// awaitTick returns the start of the tick that has just begun.
func (s *scene) awaitTick() time.Time {
	now := s.serverTime()
	next := now.Truncate(period).Add(period)
	s.pass(next.Sub(now) + promptly/10)
	return next
}

func runsOncePerTick(s *scene) {
	var job ticks
	client, marker := s.client(), s.key("lockimpl_tick")+":1000"
	for _, bad := range []time.Duration{9 * time.Millisecond, period + 1, 366 * 24 * time.Hour} {
		ran, err := client.OncePer(s.ctx, s.name, bad, job.run)
		s.expect(!ran && says(err, "a period must") && says(client.Every(s.ctx, s.name, bad, nil), "a period must"), "a bad period is an error that says so")
	}
	start := s.awaitTick()
	ran, err := client.OncePer(s.ctx, s.name, period, func(ctx context.Context, tick time.Time, token int64) error {
		again, err := client.OncePer(ctx, s.name, period, job.run)
		s.expect(tick.Equal(start) && token > 0 && !again && err == nil, "the job gets its tick and a token, and does not re-enter")
		return errBroken
	})
	s.expect(ran && errors.Is(err, errBroken) && s.lasts(marker, period+retention), "OncePer returns the job's error, and its marker outlasts the tick")
	ran, err = s.client().OncePer(s.ctx, s.name, period, job.run)
	s.expect(!ran && err == nil && job.count() == 0, "a job runs once in a tick, however short it is, and even if it fails")
	ran, _ = client.OncePer(s.ctx, "{"+s.name+"}", period, func(context.Context, time.Time, int64) error { return nil })
	s.expect(ran, "a and {a} are two jobs")

	// Both look before either claims.
	l := s.link()
	s.awaitTick()
	l.next((*trip).send, delayed(2*promptly, (*trip).send))
	late := s.start(func() (*lockimpl.Hold, error) {
		_, err := l.client().OncePer(s.ctx, s.name, period, job.run)
		return nil, err
	})
	ran, _ = client.OncePer(s.ctx, s.name, period, job.run)
	s.expect(ran && late.result() == nil && job.count() == 1, "of two that claim a tick, one runs its job")

	s.awaitTick()
	l.next((*trip).send, delayed(period*9/10, (*trip).send))
	s.pass(period / 5)
	ran, _ = l.client().OncePer(s.ctx, s.name, period, job.run)
	s.expect(ran && job.all[1].Sub(job.all[0]) == 2*period, "a claim that arrives after its tick is for the next")

	s.awaitTick()
	l.next((*trip).send, pick(s, (*trip).loseReply, delayReply(3*promptly)))
	ran, _ = l.client().OncePer(s.contextFor(promptly), s.name, period, job.run)
	s.expect(ran && job.count() == 3, "a claim whose reply is lost or late still runs its job")

	start = s.awaitTick()
	l.each((*trip).sendUnacknowledged)
	ran, err = l.client(lockimpl.WithReplicaAcks(1)).OncePer(s.ctx, s.name, period, job.run)
	s.expect(!ran && isExactly(err, lockimpl.ErrNotReplicated) && s.rdb.PTTL(s.ctx, marker).Val() > retention/2 &&
		s.rdb.Get(s.ctx, marker).Val() == fmt.Sprint(start.UnixMilli()-1), "a claim that fails leaves earlier ticks taken")
	ran, _ = client.OncePer(s.ctx, s.name, period, job.run)
	s.expect(ran, "a claim that fails gives its tick back")

	l.each(delayed(promptly, (*trip).send))
	ran, err = l.client().OncePer(s.ctx, s.name, promptly/2, job.run)
	s.expect(!ran && isExactly(err) && says(err, "too short") && len(l.tries()) == 4, "four ticks in a row that are claimed too late are an error")

	s.awaitTick()
	_, _ = client.OncePer(s.ctx, s.name, period, func(ctx context.Context, _ time.Time, _ int64) error {
		s.rdb.Del(ctx, marker)
		ran, err = client.OncePer(ctx, s.name, period, job.run)
		return nil
	})
	s.expect(!ran && err == nil, "a job that is running is not begun again, though its marker is lost")

	s.rdb.Set(s.ctx, marker, "data", 0)
	ran, err = client.OncePer(s.ctx, s.name, period, job.run)
	s.expect(!ran && isExactly(err) && says(err, "left alone"), "a marker that holds data is left alone")
}

func runsInEveryTick(s *scene) {
	var job ticks
	var w witness
	l := s.link()
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	s.awaitTick()
	every := s.start(func() (*lockimpl.Hold, error) {
		return nil, l.client(w.logger()).Every(ctx, s.name, period, func(ctx context.Context, tick time.Time, token int64) {
			_ = job.run(ctx, tick, token)
			<-ctx.Done()
			time.Sleep(time.Duration(tick.Unix()%20) * time.Millisecond) // so that they do not all unlock at one instant
			_ = job.run(ctx, tick, token)
		})
	})
	s.pass(4 * period)
	s.expect(job.count() == 5, "Every runs the job as each tick begins, while earlier ones go on and are renewed")
	l.each(failWith(reply(pick(s, "LOADING Redis is loading the dataset in memory", "OOM command not allowed", "MISCONF Errors writing to the AOF file"))))
	s.pass(period + period/4)
	l.each(nil)
	s.pass(period / 2)
	s.expect(job.count() == 6 && w.logged(`WARN msg="lock schedule failed"`), "Every rides out an outage, and logs it")
	stop()
	s.expect(errors.Is(every.result(), context.Canceled) && job.count() == 12, "Every ends its jobs with its context, and waits for them")

	l.each(deny("READONLY You can't write against a read only replica.", "set", "hset", "hdel"))
	_, err := l.client().OncePer(s.ctx, s.name, period, job.run)
	s.expect(says(err, "READONLY"), "a replica does not say that a tick is taken")
}
