package redisset

import (
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim/internal/observe"
)

const million = 1_000_000

// clock is how far a server's clock is from the true time.
type clock struct {
	since  time.Duration // true time
	offset time.Duration // at since
	drift  int64         // parts per million
}

func (c *clock) offsetAt(now time.Duration) time.Duration {
	return c.offset + scale(now-c.since, c.drift, million)
}

// trueLength is how long the clock takes to advance by d.
func (c *clock) trueLength(d time.Duration) time.Duration {
	if c.drift == 0 {
		return d
	}
	return scale(d, million, max(million+c.drift, 1000))
}

// scale returns d×numerator/denominator without overflow.
func scale(d time.Duration, numerator, denominator int64) time.Duration {
	whole, part := int64(d)/denominator, int64(d)%denominator
	return time.Duration(whole*numerator + part*numerator/denominator)
}

func (s *server) now() time.Time {
	k := s.set.k
	return k.Start().Add(k.Now() + s.clock.offsetAt(k.Now()))
}

func (s *server) adjustClock(jump time.Duration, drift int64) {
	now := s.set.k.Now()
	s.clock = clock{since: now, offset: s.clock.offsetAt(now) + jump, drift: s.clock.drift + drift}
	s.watchExpiry()
}

func (s *server) moveClock(strike *observe.Strike) {
	shift := observe.Round(strike.Shift.Abs())
	if strike.Mode == faults.Jump {
		way := "forward"
		if strike.Shift < 0 {
			way = "back"
		}
		strike.Begin(nil, s.host, "%s's clock jumps %s by %v", s.host.Name, way, shift)
		s.hitByClock(strike, 0)
		s.adjustClock(strike.Shift, 0)
		if strike.Shift < 0 {
			s.lengthenPromises()
			s.reviewRecords()
			s.watchExpiry()
		}
		strike.End()
		return
	}
	drift := int64(strike.Shift) / max(int64(strike.Length)/million, 1)
	way, size := "fast", drift
	if drift < 0 {
		way, size = "slow", -drift
	}
	strike.Begin(nil, s.host, "%s's clock runs %.1f%% %s for %v", s.host.Name, float64(size)*100/million, way, observe.Round(strike.Length))
	if size > million/driftAllowance {
		s.hitByClock(strike, strike.Length)
	}
	s.adjustClock(0, drift)
	s.set.k.After(strike.Length, func() {
		s.adjustClock(0, -drift)
		strike.End()
	})
}

// lengthenPromises follows a jump back, after which the server reports longer TTLs to whoever asks.
func (s *server) lengthenPromises() {
	for _, n := range s.set.watch.names {
		for _, rec := range n.on(s).records {
			if rec.until != 0 {
				rec.until = max(rec.until, s.set.k.Now()+rec.expires.Sub(s.now()))
			}
		}
	}
}

// driftAllowance is the 1 part in 100 by which a clock may drift without excusing anything.
const driftAllowance = 100

func (s *server) hitByClock(strike *observe.Strike, d time.Duration) {
	if s.master == nil {
		strike.Hit(nil, s.host, d)
	}
}
