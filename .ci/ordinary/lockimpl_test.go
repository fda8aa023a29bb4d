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

func TestSentinelsWordExcusesOnlyAMomentAndOnlyIfItIsLate(t *testing.T) {
	s := alone(firstRound(func(t *sim.Thread) {
		if held, err := t.Lock(t.Context(), sim.Request{Name: "order"}); err == nil {
			_ = held.Unlock()
		}
		time.Sleep(2 * time.Minute)
	}))
	s.Lock, s.Topology = locks.Lockimpl(), sim.Sentinel
	failover := faults.Fault{Kind: faults.Failover, Mode: faults.Killed, At: 2 * time.Second, Length: 2 * time.Second, Detect: time.Second}
	// excused returns how long each of the failover's hits lasts, of those from its promotion on that last at all.
	excused := func(plan ...faults.Fault) (lengths []time.Duration) {
		for _, e := range play(t, s, 1, plan...).History.Events {
			if e.Kind == model.Hit && e.Cause == string(faults.Failover) && e.Client != "" && e.At >= failover.At+failover.Detect && e.Until > e.At {
				lengths = append(lengths, e.Until-e.At)
			}
		}
		return lengths
	}
	if onTime := excused(failover); len(onTime) > 0 {
		t.Errorf("a running client is excused for %v", onTime)
	}
	if late := excused(faults.Fault{Kind: faults.Pause, At: time.Second, Length: time.Minute}, failover); len(late) != 1 || late[0] != time.Millisecond {
		t.Errorf("a paused client is excused for %v", late)
	}
}
