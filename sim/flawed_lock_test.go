package sim_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/sim"
)

// flaw is what is wrong with a small lock that is otherwise sound: it polls, renews, re-enters and tells its holder.
type flaw string

const (
	sound              flaw = "sound"
	deafRenewal        flaw = "a renewal hears that the key is gone, and tells nobody"
	deafBareRenewal    flaw = "a bare PEXPIRE hears that the key is gone, and tells nobody"
	deafReentry        flaw = "a re-entry is granted although the key is gone"
	overshoots         flaw = "a wait goes on past its limit"
	givesUpEarly       flaw = "a wait ends at half its limit"
	missesExpiry       flaw = "a waiter asks again only at the end of its wait"
	countsFromCall     flaw = "the lease is counted from the start of the call"
	renewsFixedLease   flaw = "a fixed lease is renewed"
	ownerPerProcess    flaw = "the threads of a process are one owner"
	unlockNeverReturns flaw = "a release never returns"
	floods             flaw = "a waiter asks without a pause"
)

func flawedLock(f flaw) sim.Lock {
	return sim.Lock{Name: "flawed", Reentrant: true, Renews: true, Grace: 10 * time.Minute, Open: func(p *sim.Process) sim.Locker {
		return &flawedLocker{f, p.Redis(), p.Scenario().Lease, rand.Text()}
	}}
}

type flawedLocker struct {
	flaw  flaw
	rdb   redis.UniversalClient
	lease time.Duration
	id    string
}

var (
	takeOrKeep = redis.NewScript(`local now = redis.call('get', KEYS[1])
		if now and now ~= ARGV[1] then return 0 end
		redis.call('set', KEYS[1], ARGV[1], 'px', ARGV[2]) return 1`)
	extendIfOurs = redis.NewScript(`if redis.call('get', KEYS[1]) ~= ARGV[1] then return 0 end
		return redis.call('pexpire', KEYS[1], math.max(redis.call('pttl', KEYS[1]), tonumber(ARGV[2])))`)
	deleteIfOurs = redis.NewScript(`if redis.call('get', KEYS[1]) ~= ARGV[1] then return 0 end return redis.call('del', KEYS[1])`)
)

type flawedHold struct {
	*flawedLocker
	name, owner string
	ctx         context.Context
	end         context.CancelFunc
}

type flawedKey struct{ name string }

func (l *flawedLocker) Lock(ctx context.Context, r sim.Request) (sim.Hold, error) {
	if outer, ok := ctx.Value(flawedKey{r.Name}).(*flawedHold); ok {
		return outer.reenter(ctx)
	}
	h := &flawedHold{flawedLocker: l, name: r.Name, owner: rand.Text()}
	if l.flaw == ownerPerProcess {
		h.owner = l.id
	}
	lease, began := cmp.Or(r.Lease, l.lease), time.Now()
	sent, err := h.await(ctx, r, lease)
	if err != nil {
		return sim.Hold{}, err
	}
	if l.flaw == countsFromCall {
		sent = began
	}
	h.ctx, h.end = context.WithCancel(context.WithValue(context.WithoutCancel(ctx), flawedKey{r.Name}, h))
	expiry := time.AfterFunc(time.Until(sent.Add(lease*19/20)), h.end)
	if r.Lease == 0 || l.flaw == renewsFixedLease {
		go h.renew(lease, expiry)
	}
	return sim.Hold{Context: h.ctx, Unlock: h.release}, nil
}

func (h *flawedHold) await(ctx context.Context, r sim.Request, lease time.Duration) (sent time.Time, err error) {
	wait, pause := r.Wait, 170*time.Millisecond
	switch h.flaw {
	case overshoots:
		wait += 11 * time.Minute
	case givesUpEarly:
		wait /= 2
	case missesExpiry:
		pause = max(wait, pause)
	case floods:
		pause = 0
	}
	for limit := time.Now().Add(wait); ; {
		sent = time.Now()
		if got, err := takeOrKeep.Run(context.WithoutCancel(ctx), h.rdb, []string{h.name}, h.owner, lease.Milliseconds()).Bool(); got || err != nil {
			return sent, err
		}
		if r.Try {
			return sent, sim.ErrBusy
		}
		select {
		case <-ctx.Done():
			return sent, ctx.Err()
		case <-time.After(pause):
		}
		if r.Wait > 0 && !time.Now().Before(limit) {
			return sent, sim.ErrBusy
		}
	}
}

func (h *flawedHold) extend(ctx context.Context, lease time.Duration) (bool, error) {
	if h.flaw == deafBareRenewal && lease == h.lease {
		return true, h.rdb.PExpire(ctx, h.name, lease).Err()
	}
	return extendIfOurs.Run(ctx, h.rdb, []string{h.name}, h.owner, lease.Milliseconds()).Bool()
}

func (h *flawedHold) renew(lease time.Duration, expiry *time.Timer) {
	for {
		select {
		case <-h.ctx.Done():
			return
		case <-time.After(lease / 4):
		}
		sent := time.Now()
		if kept, err := h.extend(h.ctx, lease); kept {
			expiry.Reset(time.Until(sent.Add(lease * 19 / 20)))
		} else if err == nil && h.flaw != deafRenewal {
			h.end()
		}
	}
}

func (h *flawedHold) reenter(ctx context.Context) (sim.Hold, error) {
	kept, err := h.extend(ctx, time.Millisecond)
	if err == nil && !kept && h.flaw != deafReentry {
		h.end()
		err = errors.New("the lock is lost")
	}
	return sim.Hold{Context: h.ctx, Unlock: func(context.Context) error { return nil }}, err
}

func (h *flawedHold) release(ctx context.Context) error {
	h.end()
	deleted, err := deleteIfOurs.Run(ctx, h.rdb, []string{h.name}, h.owner).Bool()
	if h.flaw == unlockNeverReturns {
		<-ctx.Done()
	}
	if err == nil && !deleted {
		return sim.ErrNotHeld
	}
	return err
}
