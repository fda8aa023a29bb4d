package model

import (
	"fmt"
	"strings"
	"testing"

	"github.com/anishathalye/porcupine"
)

// Call 1 holds from 2 until it unlocks at 100. Call 2 is granted at 50 and unlocks at 60.
const twoHolders = "0 lock 1; 2 locked 1; 100 unlock 1; 1 lock 2; 50 locked 2; 60 unlock 2;"

func TestExclusion(t *testing.T) {
	const first = "0 lock 1; 2 locked 1; 1 lock 2;"
	checkRules(t, Exclusion, Setup{Reentrant: true}, []rule{
		{"in turn", "held", first + "10 unlock 1; 11 locked 2; 20 unlock 2"},
		{"nobody contends", "unknown", "0 lock 1; 1 locked 1; 2 unlock 1; 3 lock 2; 4 locked 2"},
		{"two names", "unknown", "0 lock 1; 1 locked 1; 0 lock 2 name=y; 1 locked 2 name=y; 9 end"},
		{"at once", "broken", twoHolders},
		{"touching", "held", first + "10 locked 2; 10 unlock 1"},
		{"by a nanosecond", "broken", first + "10 locked 2; 10.000001 unlock 1"},
		{"an instant inside", "broken", first + "5 locked 2; 5 unlock 2; 10 unlock 1"},
		{"an instant at the start", "held", first + "2 locked 2; 2 unlock 2; 10 unlock 1"},
		{"both open at the last event", "broken", first + "10 locked 2"},
		{"told first", "held", twoHolders + "50 notice 1"},
		{"told late", "broken", twoHolders + "51 notice 1"},
		{"validity ran out", "held", "0 lock 1; 2 locked 1 until=50; 1 lock 2; 50 locked 2"},
		{"validity extended", "broken", "0 lock 1; 2 locked 1 until=50; 40 extended 1 until=90; 1 lock 2; 50 locked 2"},
		{"extended after its end", "held", "0 lock 1; 2 locked 1 until=50; 55 extended 1 until=90; 1 lock 2; 50 locked 2"},
		{"returned dead", "held", first + "5 locked 2 until=5; 10 unlock 1"},
		{"returned with a notice", "held", first + "5 locked 2; 5 notice 2; 10 unlock 1"},
		{"holder crashed", "held", first + "5 fault cause=crash client=c1; 9 locked 2"},
		{"someone else crashed", "broken", first + "5 fault cause=crash client=c9; 9 locked 2"},
		{"a new process of the same name", "broken", "0 fault cause=crash client=c1;" + twoHolders},
		{"unknown outcome", "held", first + "5 locked 2 result=unknown; 10 unlock 1"},
		{"re-entry", "held", first + "3 lock 3 parent=1; 4 locked 3; 5 unlock 3; 10 unlock 1; 11 locked 2"},
		{"re-entry of an owner that has let go", "broken", first + "3 unlock 1; 4 lock 3 parent=1; 4 lock 4 parent=1; 5 locked 3; 6 locked 4; 9 end"},
		{"re-entry of an owner that has a hold left", "held", first + "3 lock 3 parent=1; 4 locked 3; 5 unlock 1; 6 lock 4 parent=1; 7 locked 4; 9 end"},
		{"nobody is granted", "unknown", "0 lock 1; 1 lock 2; 5 locked 1 result=unknown; 6 locked 2 result=unknown"},
		{"re-entry outlasts its parent", "broken", first + "3 lock 3 parent=1; 4 locked 3; 10 unlock 1; 11 locked 2"},

		{"record lost", "limit failover", twoHolders + "40 lost 1 cause=failover until=200"},
		{"granted by a deposed primary", "limit failover", twoHolders + "49 stored 2 node=old; 49 lost 2 node=old cause=failover until=200"},
		{"lost for ever", "limit evict", twoHolders + "40 lost 1 cause=evict"},
		{"lost too late", "broken", twoHolders + "51 lost 1 cause=failover until=200"},
		{"outlasts the lost lease", "broken", twoHolders + "40 lost 1 cause=failover until=59"},
		{"each loss covers a part", "limit evict", twoHolders + "40 lost 1 cause=evict until=55; 55 lost 2 cause=evict until=90"},
		{"a gap between losses", "broken", twoHolders + "40 lost 1 cause=evict until=55; 56 lost 2 cause=evict until=90"},
		{"someone else's loss", "broken", twoHolders + "0 lock 3; 40 lost 3 cause=failover until=200"},
		{"a fault alone", "broken", twoHolders + "40 fault cause=failover; 40 hit cause=failover until=70"},
		{"stored again", "broken", twoHolders + "40 lost 1 cause=failover until=200; 45 stored 1 node=n2"},
		{"stored again and lost at once", "limit failover", twoHolders + "40 lost 1 cause=failover until=200; 45 stored 1; 45 lost 1 cause=failover until=46"},
		{"brought back by a restart", "limit failover", twoHolders + "40 lost 1 cause=failover until=200; 45 stored 1 cause=restart"},
		{"a loss covers re-entry", "limit evict", twoHolders + "3 lock 3 parent=1; 4 locked 3; 40 lost 1 cause=evict"},
		{"an excuse hides nothing", "broken", twoHolders + "40 lost 1 cause=evict; 1 lock 3; 55 locked 3; 56 unlock 3"},
	})
	checkRules(t, Exclusion, Setup{}, []rule{
		{"re-entry that was not declared", "broken", "0 lock 1; 1 locked 1; 2 lock 2 parent=1; 3 locked 2; 9 end"},
	})
	checkRules(t, Exclusion, Setup{FullAcks: true}, []rule{
		{"full acks, failover", "broken", twoHolders + "40 lost 1 cause=failover"},
		{"full acks, eviction", "limit evict", twoHolders + "40 lost 1 cause=evict"},
	})
	const lose = "40 removed 1 cause=restart; 40 lost 1 cause=restart until=200;"
	checkRules(t, Exclusion, Setup{Quorum: 2}, []rule{
		{"quorum lost", "limit restart", twoHolders + "1 stored 1; 1 stored 1 node=n2;" + lose},
		{"quorum survives", "broken", twoHolders + "1 stored 1; 1 stored 1 node=n2; 1 stored 1 node=n3;" + lose},
		{"quorum never reached", "broken", twoHolders + "1 stored 1;" + lose},
		{"quorum regained", "broken", twoHolders + "1 stored 1; 1 stored 1 node=n2; 45 stored 1 node=n3;" + lose},
		{"quorum would have lapsed anyway", "broken", twoHolders + "1 stored 1; 1 stored 1 node=n2; 45 removed 1 node=n2 cause=expired;" + lose},
	})
	checkRules(t, Exclusion, Setup{Planned: []string{"pause"}}, []rule{
		{"planned fault fired", "held", first + "3 fault cause=pause"},
		{"planned fault never fired", "unknown", first + "3 fault cause=delay"},
	})
}

func TestOverlap(t *testing.T) {
	const (
		told   = twoHolders + "30 notice 1;"
		nested = "3 lock 3 parent=1 thread=1; 4 locked 3;"
		// The same, on a thread that the history states.
		threaded = "0 lock 1 thread=1; 2 locked 1; 100 unlock 1; 1 lock 2; 50 locked 2; 60 unlock 2; 30 notice 1;"
		other    = "3 lock 3 client=c1 name=y thread=1; 4 locked 3 name=y; 20 unlock 3 name=y; 100 unlocked 3 name=y;"
	)
	checkRules(t, Overlap, Setup{}, []rule{
		{"in turn", "held", "0 lock 1; 2 locked 1; 1 lock 2; 10 unlock 1; 10 locked 2"},
		{"one owner", "held", "0 lock 1; 2 locked 1; 1 lock 2; 3 lock 3 parent=1; 4 locked 3; 9 end"},
		{"returned dead", "held", "0 lock 1; 2 locked 1; 1 lock 2; 5 locked 2 until=4; 6 unlock 2"},
		{"returned dead, and used", "broken", "0 lock 1; 2 locked 1; 1 lock 2; 5 locked 2 until=4; 9 unlock 2"},
		{"crashed", "held", "0 lock 1; 2 locked 1; 1 lock 2; 30 fault cause=crash client=c1; 50 locked 2"},
		{"both let in", "broken", twoHolders},
		{"record lost", "limit evict", twoHolders + "40 lost 1 cause=evict"},
		{"ignored its notice", "broken", told},
		{"paused", "limit pause", told + "20 hit cause=pause client=c1 until=99"},
		{"a millisecond to stop", "limit pause", told + "20 hit cause=pause client=c1 until=59"},
		{"went on after the pause", "broken", told + "20 hit cause=pause client=c1 until=58"},
		{"paused once inside together", "broken", told + "52 hit cause=pause client=c1 until=99"},
		{"paused after it could have stopped", "broken", told + "40 hit cause=pause client=c1 until=99"},
		{"paused twice in a row", "limit pause", told + "20 hit cause=pause client=c1 until=39; 40 hit cause=pause client=c1 until=99"},
		{"paused as a nested release returned", "limit pause", threaded + nested + "30 unlock 3; 40 unlocked 3; 40 hit cause=pause client=c1 until=99"},
		{"paused while the hold was live", "broken", twoHolders + "20 hit cause=pause client=c1 until=99"},
		{"hold ended once inside together", "broken", twoHolders + "55 notice 1; 20 hit cause=pause client=c1 until=99"},
		{"the other was paused", "broken", told + "20 hit cause=pause client=c2 until=99"},
		{"blocked in a nested release", "held", threaded + nested + "30 unlock 3; 100 unlocked 3"},
		{"blocked in a nested lock call", "held", threaded + "20 lock 3 parent=1 thread=1; 100 locked 3 result=cancelled"},
		{"went on after the nested release", "broken", threaded + nested + "30 unlock 3; 59 unlocked 3"},
		{"a nested release with no line for its return", "broken", threaded + nested + "5 unlock 3"},
		{"crashed in a nested release", "held", "0 lock 1 thread=1; 2 locked 1; 1 lock 2; 30 notice 1; 50 locked 2;" + nested + "30 unlock 3; 70 fault cause=crash client=c1"},
		{"another thread's nested call", "broken", threaded + "20 lock 3 parent=1 thread=2; 100 locked 3 result=cancelled"},
		{"a nested call under a live hold", "broken", twoHolders + nested + "30 unlock 3; 100 unlocked 3"},
		{"blocked releasing another name", "held", threaded + other},
		{"another thread is", "broken", threaded + strings.ReplaceAll(other, "thread=1", "thread=2")},
		{"no thread is stated", "broken", told + strings.ReplaceAll(other, "thread=1", "")},
		{"nor for a re-entry", "broken", told + "20 lock 3 parent=1; 100 locked 3 result=cancelled"},
		{"blocked in a query", "held", threaded + "20 act 3 client=c1 thread=1 action=ttl; 100 acted 3"},
		{"an earlier call with no line for its return", "broken", threaded + "3 lock 3 client=c1 name=y thread=1"},
		{"only partitioned", "broken", told + "20 hit cause=partition client=c1 until=99"},
		{"its own message held up", "limit delay", told + "20 hit 1 cause=delay store until=99"},
		{"another's message held up", "broken", told + "0 lock 3 client=c1; 20 hit 3 cause=delay client=c1 store until=99"},
	})
	checkRules(t, Overlap, Setup{FullAcks: true}, []rule{
		{"full acks, failover", "broken", twoHolders + "40 lost 1 cause=failover"},
	})
}

func TestATimeOutIsNeverAPass(t *testing.T) {
	f := findings{Verdict: Verdict{Exercised: true}}
	newIndex(script(Setup{}, twoHolders)).checkExclusionWith(&f, func([]claim) porcupine.CheckResult { return porcupine.Unknown })
	if v := f.verdict(true); v.Status != Unknown || !v.TimedOut {
		t.Errorf("got %+v, want unknown and timed out", v)
	}
}

func TestTheCapHidesNoViolation(t *testing.T) {
	const holders = 1000
	var h History
	for id := range int64(holders) {
		h.Events = append(h.Events, script(Setup{}, fmt.Sprintf("0 lock %d; 0 lost %[1]d cause=evict; 0 locked %[1]d", id+1)).Events...)
	}
	for want, last := range map[Status]string{
		Limit:  "9 end",
		Broken: "5 lock 2001; 5 lock 2002; 6 locked 2001; 7 locked 2002; 9 end",
	} {
		verdicts := Judge(History{Events: append(script(Setup{}, last).Events, h.Events...)})
		for _, v := range verdicts[:2] {
			if v.Status != want || len(v.Violations) > 2*maxKept || v.Violations[0].Excused != (want == Limit) {
				t.Errorf("%s is %s with %d violations, want %s", v.Property, v.Status, len(v.Violations), want)
			}
		}
	}
}

func TestAHoldThatSpansSeveralChecks(t *testing.T) {
	steps := "0 lock 1; 0 locked 1; 0 lock 2;"
	for i := 3; i < 2*stepsPerCheck; i++ {
		steps += fmt.Sprintf("%d lock %[1]d parent=1; %[1]d locked %[1]d; %[1]d.5 unlock %[1]d;", i)
	}
	checkRules(t, Exclusion, Setup{Reentrant: true}, []rule{
		{"released", "held", steps + "900 unlock 1; 901 locked 2"},
		{"still held", "broken", steps + "901 locked 2"},
	})
}
