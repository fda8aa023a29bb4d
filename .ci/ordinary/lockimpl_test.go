package ordinary

import (
	"strings"
	"testing"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
)

func TestLockimplKeepsAWaitLimitWhereverItIsPaused(t *testing.T) {
	s := alone(firstRound(func(t *sim.Thread) {
		time.Sleep(time.Second)
		if held, err := t.Lock(t.Context(), sim.Request{Name: "order", Wait: 15 * time.Second}); err == nil {
			_ = held.Unlock()
		}
	}))
	s.Lock = locks.Lockimpl()
	for step := 1; step <= 80; step++ {
		run := play(t, s, 1,
			faults.Fault{Kind: faults.Stall, At: time.Second / 2, Length: time.Minute},
			faults.Fault{Kind: faults.Pause, At: 5 * time.Second, Step: step, Length: 20 * time.Second}) // from its first time-out on
		if v := run.Verdicts.Of(model.Liveness); v.Status == model.Broken {
			t.Errorf("%s: %+v", texts(run, model.Fault), v)
		}
	}
}

// Sentinel's word waits for the client, and closes the connection that its release has just taken.
func TestAFailoverReachesAPausedClientAsItWakes(t *testing.T) {
	s := alone(firstRound(func(t *sim.Thread) {
		if held, err := t.Lock(t.Context(), sim.Request{Name: "order"}); err == nil {
			time.Sleep(2 * time.Second)
			_ = held.Unlock()
		}
	}))
	s.Lock, s.Topology = locks.Lockimpl(), sim.Sentinel
	unknown := 0
	for seed := range uint64(100) {
		run := play(t, s, seed,
			faults.Fault{Kind: faults.Pause, At: time.Second, Length: time.Minute},
			faults.Fault{Kind: faults.Failover, Mode: faults.CutOff, At: 2 * time.Second, Length: 2 * time.Second, Detect: time.Second})
		if v := run.Verdicts.Of(model.Outcome); v.Status == model.Broken {
			t.Errorf("seed %d: %+v", seed, v)
		}
		if strings.Contains(texts(run, model.Unlocked), "outcome unknown") {
			unknown++
		}
	}
	if unknown == 0 {
		t.Error("no release lost its connection")
	}
}
