package model

import (
	"strings"
	"testing"
	"time"
)

var realPauses = Setup{Lease: time.Second, ServerFacts: true, RealPauses: true, MaxDrift: 0.01}

// c1's record expires at 1001, and c2 holds the name from 1102 to 1200.
const (
	firstGrant  = "0 lock 1; 1 stored 1 until=1001; 2 locked 1; 1001 removed 1 cause=expired;"
	secondGrant = "1100 lock 2; 1101 stored 2 until=2101; 1102 locked 2; 1200 unlock 2; 1201 removed 2 cause=deleted by=2; 1202 unlocked 2;"
	slept       = firstGrant + secondGrant + "500 hit cause=pause client=c1 until=1500;"
)

func TestAPausedLockIsJudgedByItsFirstWordOnWaking(t *testing.T) {
	checkRules(t, Exclusion, realPauses, []rule{
		{"its first check says ended", "held", slept + "1600 check 1 result=not-held until=980"},
		{"and it reports no deadline", "held", slept + "1600 check 1 result=not-held"},
		{"it gives notice on waking", "held", slept + "1500.9 notice 1 until=980"},
		{"it gives notice late", "broken", slept + "1502 notice 1 until=980"},
		{"a second pause keeps it from doing so", "held", slept + "1500.5 hit cause=pause client=c1 until=1600; 1600.5 notice 1 until=980"},
		{"its first check says live", "broken", slept + "1500 check 1 until=980; 1500.1 check 1 result=not-held until=980"},
		{"that check began before the pause", "held", slept + "1500 check 1 sent=499 until=980; 1500.1 check 1 result=not-held until=980"},
		{"it dies before it can say", "held", slept + "1500.5 fault cause=crash client=c1"},
		{"it dies later", "broken", slept + "1502 fault cause=crash client=c1"},
		{"its own deadline is too late", "broken", slept + "1500 check 1 result=not-held until=1150"},
		{"it was running at its deadline", "broken", firstGrant + secondGrant + "990 hit cause=pause client=c1 until=1500; 1500 notice 1 until=980"},
		{"another process slept", "broken", firstGrant + secondGrant + "500 hit cause=pause client=c9 until=1500; 1500 notice 1 until=980"},
	})
	const paused = "0 lock 1; 1 stored 1 until=1001; 2 locked 1; 500 hit cause=pause client=c1 until=1500; 1500 check 1 result=not-held;"
	const early = "990 removed 1 cause=expired; 991 lock 2; 992 stored 2 until=1992; 993 locked 2; 1200 unlock 2;"
	checkRules(t, Exclusion, realPauses, []rule{
		{"it reports no deadline, and the server's clock ran fast", "held", paused + early + "0 fault cause=clock"},
		{"no clock did", "broken", paused + early},
		{"it was running when its record expired", "broken", strings.Replace(paused, "500 hit", "995 hit", 1) + early + "0 fault cause=clock"},
		{"a jump had lost its record before the pause", "held", paused + secondGrant + "400 fault cause=clock; 400 removed 1 cause=expired; 400 lost 1 cause=clock until=1001"},
		{"a restart brought its record back", "held", slept + "1300 stored 1 cause=restart until=1300; 1300 removed 1 cause=expired; 1500 check 1 result=not-held"},
	})
	timersRan := realPauses
	timersRan.RealPauses = false
	checkRules(t, Exclusion, timersRan, []rule{{"its timers ran in the pause", "broken", slept + "1500 notice 1 until=980"}})
}

func TestLivePastTheDeadlineIsUntrue(t *testing.T) {
	const rival = "10 lock 2 try; 12 locked 2 result=busy;"
	checkRules(t, Outcome, realPauses, []rule{
		{"before it", "held", firstGrant + rival + "979 check 1 until=980; 980 notice 1 until=980"},
		{"after it", "broken", firstGrant + rival + "982 check 1 until=980"},
		{"after the record's expiry, in a pause", "broken", firstGrant + rival + "500 hit cause=pause client=c1 until=1500; 1500 check 1"},
		{"a renewal had moved that on", "held", "0 lock 1; 1 stored 1 until=1001; 2 locked 1; 400 renewed 1 until=1400;" + rival +
			"500 hit cause=pause client=c1 until=1200; 1200 check 1"},
	})
}

func TestAPauseDelaysWhatALockCouldHaveKnown(t *testing.T) {
	const heard = "0 lock 1; 1 stored 1 until=1001; 2 locked 1; 10 lock 2 try; 12 locked 2 result=busy;" +
		"100 lost 1 cause=evict until=1001; 100 removed 1 cause=evict; 300 heard 1 sent=299;"
	checkRules(t, Outcome, realPauses, []rule{
		{"paused as it heard", "held", heard + "300.5 hit cause=pause client=c1 until=400; 400.5 notice 1"},
		{"slow on waking", "broken", heard + "300.5 hit cause=pause client=c1 until=400; 402 notice 1"},
		{"paused after its chance", "broken", heard + "302 hit cause=pause client=c1 until=400; 400.5 notice 1"},
	})
}

func TestAHoldCanEndBeforeItsReleaseIsSeen(t *testing.T) {
	const released = "0 lock 1; 1 stored 1 until=1001; 2 locked 1; 10 lock 2 try; 12 locked 2 result=busy;" +
		"500 check 1 until=980; 500 unlock 1; 992 unlocked 1 result=not-held;"
	checkRules(t, Outcome, realPauses, []rule{
		{"a pause took it past its deadline", "held", released + "500 hit cause=pause client=c1 until=990"},
		{"the pause was shorter", "broken", released + "500 hit cause=pause client=c1 until=900"},
		{"its client began to close", "held", released + "500.5 act 3 client=c1 action=close"},
		{"that was later", "broken", released + "502 act 3 client=c1 action=close"},
	})
}

func TestALimitThatALockKeepsStartsWhenItRuns(t *testing.T) {
	const held = "0 lock 2; 1 stored 2 until=9000; 2 locked 2 until=9000; 10 lock 1 wait=1000; 5000 healed;"
	setup := Setup{Lease: 9 * time.Second, RealPauses: true, Grace: 100 * ms, Complete: true}
	checkRules(t, Liveness, setup, []rule{
		{"paused as it began", "held", held + "10 hit cause=pause client=c1 until=510; 1510 locked 1 result=busy"},
		{"and late even so", "broken", held + "10 hit cause=pause client=c1 until=510; 1700 locked 1 result=busy"},
		{"and cancelled", "broken", held + "10 hit cause=pause client=c1 until=510; 600 give-up 1; 1510 locked 1 result=busy"},
		{"paused later", "broken", held + "20 hit cause=pause client=c1 until=520; 1510 locked 1 result=busy"},
	})
}

func TestAHolderThatCanLoseItsTurnGetsAMomentToStop(t *testing.T) {
	const told = "0 lock 1; 2 locked 1; 50 lock 2; 100 notice 1; 100.1 locked 2; 200 unlock 2;"
	checkRules(t, Overlap, realPauses, []rule{
		{"it stops within 1 ms", "held", told + "100.9 unlock 1"},
		{"it takes longer", "broken", told + "101.1 unlock 1"},
	})
	checkRules(t, Overlap, Setup{}, []rule{{"it cannot lose its turn", "broken", told + "100.9 unlock 1"}})
}

func TestOnlyDriftBeyondTheMarginExcuses(t *testing.T) {
	const second = "900 lock 2; 1002 stored 2 until=2002; 1003 locked 2; 1300 unlock 2;"
	skew := func(fields string) string {
		return "0 fault cause=skew fault=1 " + fields + "; 2000 fault-end cause=skew fault=1;"
	}
	const lost = "0 lock 1; 1 stored 1 until=1001; 2 locked 1; 500 lost 1 cause=evict until=1001; 500 removed 1 cause=evict;"
	checkRules(t, Exclusion, realPauses, []rule{
		{"10% slow", "limit skew", firstGrant + second + skew("client=c1 value=-100000") + "1090 notice 1"},
		{"for longer than that explains", "broken", firstGrant + second + skew("client=c1 value=-100000") + "1200 notice 1"},
		{"after the record was lost", "limit skew", lost + second + skew("client=c1 value=-100000") + "1090 notice 1"},
		{"within the margin", "broken", firstGrant + second + skew("client=c1 value=-9000") + "1005 notice 1"},
		{"fast", "broken", firstGrant + second + skew("client=c1 value=100000") + "1090 notice 1"},
		{"a jump", "broken", firstGrant + second + skew("client=c1") + "1090 notice 1"},
		{"another's clock", "broken", firstGrant + second + skew("client=c2 value=-100000") + "1090 notice 1"},
	})
}

func TestADriftExplainsOnlyItsOwnError(t *testing.T) {
	const waits = "0 fault cause=skew fault=1 client=c1 value=100000; 0 lock 2; 2 locked 2 until=9000; 10 lock 1 wait=1000;" +
		"2000 fault-end cause=skew fault=1; 2000 healed; 3000 end; 0 hit cause=pause client=c9;"
	checkRules(t, Liveness, Setup{Lease: 9 * time.Second, Complete: true}, []rule{
		{"early by its clock's gain", "held", waits + "850 locked 1 result=busy"},
		{"earlier still", "broken", waits + "700 locked 1 result=busy"},
	})
}

func TestADeadlockBreaksLiveness(t *testing.T) {
	checkRules(t, Liveness, Setup{Lease: time.Second}, []rule{{"even with no lock call", "broken", "5 deadlock text=stacks"}})
}
