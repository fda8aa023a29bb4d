package ordinary

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/locksim/locksim/internal/seededruntime"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

// together runs two functions at once, and waits for both.
func together(a, b func()) {
	var both sync.WaitGroup
	both.Go(a)
	both.Go(b)
	both.Wait()
}

func TestACheckAndAnUpdateUnderTwoHoldsShrinkToOneSwitch(t *testing.T) {
	s := alone(func(run *sim.Run) {
		var mu sync.Mutex
		stock := 1
		sell := func() {
			mu.Lock()
			left := stock
			mu.Unlock()
			if left > 0 {
				mu.Lock()
				stock--
				mu.Unlock()
			}
		}
		run.Invariant(func() error {
			if stock < 0 {
				return errors.New("oversold")
			}
			return nil
		})
		run.Serve(func(p *sim.Process) sim.Handler {
			return func(t *sim.Thread) error {
				together(sell, sell)
				return p.Redis().Incr(t.Context(), "visits").Err()
			}
		})
	})
	s.Rounds = 20
	small, run, err := s.Shrink(t, firstBroken(t, s, model.Data, 100), model.Data)
	if err != nil || len(run.Switches) != 1 || !regexp.MustCompile(`ordinary/interleaving_test\.go:\d+`).MatchString(texts(run, model.Switch)) {
		t.Fatalf("switches %v, told as %q, error %v", run.Switches, texts(run, model.Switch), err)
	}

	text, _ := json.Marshal(small.Case(run, model.Data))
	saved, err := sim.ReadCase(bytes.NewReader(text))
	if err != nil || !saved.Seeded || seededruntime.CaseNote(saved.Seeded, saved.Digest) != "" {
		t.Fatalf("%s is read as %+v, %v", text, saved, err)
	}
	if again, err := small.Play(t, saved.Trial()); err != nil || again.Digest != run.Digest || again.Verdicts.Of(model.Data).Status != model.Broken {
		t.Errorf("the case does not replay: %v", err)
	}
	saved.Switches = []sim.Switch{}
	if calm, err := small.Play(t, saved.Trial()); err != nil || calm.Verdicts.Of(model.Data).Status == model.Broken {
		t.Errorf("it fails without its switch too: %v", err)
	}
}

// Package variables, which the runs that follow a deadlock must still be able to lock.
var (
	accounts sync.Mutex
	ledger   sync.RWMutex
)

func debit() {
	accounts.Lock()
	defer accounts.Unlock()
	ledger.Lock()
	defer ledger.Unlock()
}

func audit() {
	ledger.RLock()
	defer ledger.RUnlock()
	accounts.Lock()
	defer accounts.Unlock()
}

func readTwice() {
	ledger.RLock()
	defer ledger.RUnlock()
	ledger.RLock()
	defer ledger.RUnlock()
}

func TestADeadlockIsAFindingWithBothStacks(t *testing.T) {
	for name, other := range map[string]func(){"audit": audit, "readTwice": readTwice} {
		s := alone(firstRound(func(*sim.Thread) { together(debit, other) }))
		_, run, err := s.Shrink(t, firstBroken(t, s, model.Liveness, 100), model.Liveness)
		if err != nil {
			t.Fatal(err)
		}
		v := run.Verdicts.Of(model.Liveness).Violations
		if len(v) != 1 || !strings.Contains(v[0].Text, "(debit)") || !strings.Contains(v[0].Text, "("+name+")") {
			t.Errorf("%+v", v)
		}
		t.Log(v[0].Text)
	}
	s := alone(firstRound(func(*sim.Thread) { together(debit, debit) }))
	for seed := range uint64(50) {
		if v := play(t, s, seed).Verdicts.Of(model.Liveness); v.Status == model.Broken {
			t.Fatalf("with one order of locking: %+v", v)
		}
	}
}

func TestALostWakeUpIsAFindingWithItsSwitch(t *testing.T) {
	s := alone(firstRound(func(*sim.Thread) {
		var ready atomic.Bool
		changed := sync.NewCond(new(sync.Mutex))
		together(func() {
			changed.L.Lock()
			defer changed.L.Unlock()
			for !ready.Load() {
				changed.Wait()
			}
		}, func() {
			ready.Store(true)
			changed.Broadcast()
		})
	}))
	_, run, err := s.Shrink(t, firstBroken(t, s, model.Liveness, 200), model.Liveness)
	if err != nil || len(run.Switches) != 1 || !strings.Contains(texts(run, model.Deadlock), "client-1 at ordinary/interleaving_test.go:") {
		t.Errorf("switches %v, told as %q, error %v", run.Switches, texts(run, model.Deadlock), err)
	}
}

func TestACheckAndAnUpdateOfASyncMap(t *testing.T) {
	firstBroken(t, alone(func(run *sim.Run) {
		var seen sync.Map
		var charges atomic.Int32
		charge := func() {
			if _, done := seen.Load("order"); !done {
				seen.Store("order", true)
				charges.Add(1)
			}
		}
		run.Invariant(func() error {
			if charges.Load() > 1 {
				return errors.New("charged twice")
			}
			return nil
		})
		firstRound(func(*sim.Thread) { together(charge, charge) })(run)
	}), model.Data, 200)
}

func TestAMutexThatARunLeavesLockedSpoilsNoOther(t *testing.T) {
	s := alone(firstRound(func(*sim.Thread) {
		accounts.Lock()
		go func() {
			ledger.RLock()
			time.Sleep(time.Hour)
		}()
	}))
	if first, second := play(t, s, 1), play(t, s, 1); first.Digest != second.Digest || !ledger.TryLock() {
		t.Fatal("the second run differs, or the mutex is still locked")
	}
	ledger.Unlock()
}
