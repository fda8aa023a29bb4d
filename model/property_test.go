package model

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"pgregory.net/rapid"
)

// TestMain makes the property tests repeat. The long form draws many more cases, from a new seed.
func TestMain(m *testing.M) {
	name, value := "rapid.seed", "1"
	if os.Getenv("LOCKSIM_DEEP") == "1" {
		name, value = "rapid.checks", "20000"
	}
	if err := flag.Set(name, value); err != nil {
		panic(err)
	}
	m.Run()
}

func drawGood(t *rapid.T) History {
	waiters := rapid.IntRange(2, 6).Draw(t, "waiters")
	return goodHistory(rapid.Uint64().Draw(t, "seed"), waiters, waiters+rapid.IntRange(1, 20).Draw(t, "further grants"))
}

func TestGoodHistoriesHold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := drawGood(t)
		before := slices.Clone(h.Events)
		for _, v := range Judge(h) {
			if v.Status != Held {
				t.Errorf("%+v", v)
			}
		}
		if back, err := shuffledCopy(h, 1); err != nil || !reflect.DeepEqual(back, h) || !slices.Equal(before, h.Events) {
			t.Errorf("the history changed (error: %v)", err)
		}
	})
}

// grantOf finds the events of the nth grant of a good history.
func grantOf(h History, n int64) func(Kind) *Event {
	hold := h.Events[slices.IndexFunc(h.Events, func(e Event) bool { return e.Kind == Locked && e.Token == n })].Hold
	return func(kind Kind) *Event {
		return &h.Events[slices.IndexFunc(h.Events, func(e Event) bool { return e.Kind == kind && e.Hold == hold })]
	}
}

func TestEachFlawBreaksItsProperty(t *testing.T) {
	type events = func(Kind) *Event
	lateUnlock := func(a, b events, _ *History) {
		a(Unlock).At = b(Locked).At + 1
		a(Unlocked).At = b(Locked).At + 2
	}
	for name, flaw := range map[string]struct {
		breaks Property
		apply  func(a, b events, h *History) // a and b are successive grants
	}{
		"two holders":  {Exclusion, lateUnlock},
		"two sections": {Overlap, lateUnlock},
		"stale read": {Data, func(_, b events, h *History) {
			b(Read).Version--
			h.Events = append(h.Events, Event{At: b(Write).At, Kind: Breach, Name: "x"})
		}},
		"token reused": {Tokens, func(_, _ events, h *History) {
			for _, e := range slices.Backward(h.Events) {
				if e.Kind == Write {
					grantOf(*h, e.Version)(Locked).Token = 1
					return
				}
			}
		}},
		"grant without a record": {Outcome, func(a, _ events, _ *History) { a(Stored).Kind = Note }},
		"release disowned":       {Outcome, func(a, _ events, _ *History) { a(Unlocked).Result = NotHeld }},
		"record never removed":   {Liveness, func(a, _ events, _ *History) { a(Removed).Kind = Note }},
		"waiter never woken": {Liveness, func(a, _ events, h *History) {
			h.Events = append(h.Events, Event{At: a(Lock).At, Kind: Lock, Client: "c", Name: "x", Hold: 1e6})
		}},
		"queue jumped": {Fairness, func(a, b events, _ *History) { b(Stored).At = a(Dequeued).At - 1 }},
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			h := drawGood(t)
			n := rapid.Int64Range(1, int64(len(h.Waits())-1)).Draw(t, "grant")
			flaw.apply(grantOf(h, n), grantOf(h, n+1), &h)
			// Faults that strike someone else excuse nothing.
			h.Events = append(h.Events, script(Setup{}, "0 lock 2000000 name=y; 0 fault cause=pause; 0 hit cause=pause client=other until=9000;"+
				"0 lost 2000000 name=y node=n2 cause=failover; 1 counter-lost name=y node=n2 cause=failover; 0 give-up 2000000 name=y; 0 healed").Events...)
			if v := Judge(h).Of(flaw.breaks); v.Status != Broken {
				t.Errorf("%+v", v)
			}
		}))
	}
}

// rawOp is a whole call, from its start to its return. A release directly follows its acquire in a list of them.
type rawOp struct {
	span
	owner, change int
	maybe         bool
}

// anyOrderIsLegal tries every order that real time allows.
func anyOrderIsLegal(ops []rawOp, done uint, owner, depth int, failed map[[3]int]bool) bool {
	if done == 1<<len(ops)-1 {
		return true
	}
	key := [3]int{int(done), owner, depth}
	if failed[key] {
		return false
	}
	firstReturn := forever
	for i, op := range ops {
		if done&(1<<i) == 0 {
			firstReturn = min(firstReturn, op.to)
		}
	}
	for i, op := range ops {
		awaitsAcquire := op.change < 0 && done&(1<<(i-1)) == 0
		if done&(1<<i) != 0 || op.from > firstReturn || awaitsAcquire {
			continue
		}
		legal := depth > 0 && owner == op.owner || depth == 0 && op.change > 0
		if legal && anyOrderIsLegal(ops, done|1<<i, op.owner, depth+op.change, failed) ||
			op.maybe && anyOrderIsLegal(ops, done|1<<i, owner, depth, failed) {
			return true
		}
	}
	failed[key] = true
	return false
}

func TestExclusionAgreesWithBruteForce(t *testing.T) {
	seen := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		var steps string
		var ops []rawOp
		id := 0
		later := func(from int) int { return from + rapid.IntRange(0, 4).Draw(t, "gap") }
		var call func(owner, parent, start int) int
		call = func(owner, parent, start int) int {
			id++
			id, granted := id, later(start)
			steps += fmt.Sprintf("%d lock %d parent=%d;", start, id, parent)
			if rapid.IntRange(0, 5).Draw(t, "fate") == 5 {
				steps += fmt.Sprintf("%d locked %d result=unknown;", granted, id)
				ops = append(ops, rawOp{span{time.Duration(start), forever}, owner, +1, true})
				return granted
			}
			steps += fmt.Sprintf("%d locked %d;", granted, id)
			end := later(granted)
			if parent == 0 && rapid.Bool().Draw(t, "re-enters") {
				end = later(call(owner, id, granted))
			}
			released := later(end)
			steps += fmt.Sprintf("%d unlock %d; %d unlocked %[2]d;", end, id, released)
			ops = append(ops,
				rawOp{span{time.Duration(start), time.Duration(granted)}, owner, +1, false},
				rawOp{span{time.Duration(end), time.Duration(released)}, owner, -1, false})
			return released
		}
		for owner := range rapid.IntRange(2, 4).Draw(t, "owners") {
			call(owner, 0, rapid.IntRange(0, 12).Draw(t, "start"))
		}
		want := anyOrderIsLegal(ops, 0, 0, 0, map[[3]int]bool{})
		seen[want]++
		h := script(Setup{Reentrant: true}, steps)
		x := newIndex(h)
		if (linearize(x.holds(x.names[0])) == porcupine.Ok) != want || (Judge(h).Of(Exclusion).Status != Broken) != want {
			t.Errorf("legal should be %v: %s", want, steps)
		}
	})
	if len(seen) < 2 {
		t.Errorf("the histories were all on one side: %v", seen)
	}
}

// The oracle looks at each half millisecond, and asks whether two holders whose records are not lost share it.
func TestExcusesAgreeWithBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var steps string
		var holders, unprotected [40]int
		for id := range rapid.IntRange(2, 5).Draw(t, "holds") {
			from, lostFrom := rapid.IntRange(0, 20).Draw(t, "from"), rapid.IntRange(0, 20).Draw(t, "lost from")
			to, lostTo := from+rapid.IntRange(1, 10).Draw(t, "length"), lostFrom+rapid.IntRange(1, 15).Draw(t, "lost length")
			steps += fmt.Sprintf("0 lock %d; %d locked %[1]d; %[3]d unlock %[1]d; %[4]d lost %[1]d cause=evict until=%[5]d;", id+1, from, to, lostFrom, lostTo)
			for i := from; i < to; i++ {
				holders[i]++
				if i < lostFrom || i >= lostTo {
					unprotected[i]++
				}
			}
		}
		want := Held
		if slices.Max(unprotected[:]) > 1 {
			want = Broken
		} else if slices.Max(holders[:]) > 1 {
			want = Limit
		}
		for _, v := range Judge(script(Setup{}, steps))[:2] {
			if v.Status != want {
				t.Errorf("want %s, got %+v: %s", want, v, steps)
			}
		}
	})
}
