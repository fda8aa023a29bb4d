package model

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestData(t *testing.T) {
	// Call 1 reads, call 2 reads and writes at 55, and call 1's write lands at 80.
	const (
		race  = twoHolders + "3 read 1; 51 read 2; 55 write 2 sent=54 version=1; 200 breach text=lost;"
		stale = race + "80 write 1 sent=20 version=2;"
		ended = stale + "30 notice 1;"
		// Call 1's write lands between call 2's read and its write.
		sneaks = twoHolders + "30 notice 1; 3 read 1; 51 read 2; 53 write 1 sent=20 version=1; 55 write 2 sent=54 version=2; 200 breach;"
		// Each writes in its turn.
		turns = "0 lock 1; 1 lock 2; 2 locked 1; 3 read 1; 5 write 1 sent=4 version=1; 6 unlock 1; 7 locked 2;"
	)
	checkRules(t, Data, Setup{}, []rule{{"no invariant", "skipped", turns}})
	const deposedRead = turns + "8 read 2 node=old cause=failover; 9 write 2 version=2; 20 breach"
	checkRules(t, Data, Setup{Invariant: true}, []rule{
		{"no breach", "held", turns},
		{"nobody contends", "unknown", "0 lock 1; 1 locked 1; 2 write 1 version=1"},
		{"a handler with its own lock", "held", "9 end"},
		{"its breach", "broken", "9 breach"},
		{"no stale write", "broken", turns + "8 read 2 version=1; 9 write 2 version=2; 20 breach; 3 lost 1 cause=evict"},
		{"no fault", "broken", stale},
		{"the stale writer's record lost", "limit failover", stale + "40 lost 1 cause=failover until=200"},
		{"the other's record lost", "limit failover", stale + "49 lost 2 cause=failover until=200"},
		{"lost after the other wrote", "broken", stale + "56 lost 1 cause=failover until=200"},
		{"a breach on another key", "broken", stale + "40 lost 1 cause=failover; 300 breach name=y"},
		{"paused", "limit pause", ended + "20 hit cause=pause client=c1 until=79"},
		{"write delayed", "limit delay", ended + "20 hit 1 cause=delay store until=80"},
		{"store cut off", "limit partition", ended + "15 hit cause=partition client=c1 store until=79"},
		{"lock server cut off", "broken", ended + "15 hit cause=partition client=c1 until=79"},
		{"another call's write delayed", "broken", ended + "0 lock 3 client=c1; 20 hit 3 cause=delay client=c1 store until=80"},
		{"paused before it sent", "broken", ended + "5 hit cause=pause client=c1 until=19"},
		{"sent after its hold", "broken", race + "30 notice 1; 80 write 1 sent=31 version=2; 20 hit cause=pause client=c1 until=79"},
		{"overtaken within its hold", "broken", stale + "56 notice 1; 20 hit cause=pause client=c1 until=79"},
		{"the late write is the one missed", "limit pause", sneaks + "20 hit cause=pause client=c1 until=52"},
		{"and nothing held it up", "broken", sneaks},
		{"guarded", "broken", race + "80 write 1 sent=20 version=2 guarded; 40 lost 1 cause=failover"},
		{"refused", "broken", race + "80 write 1 sent=20 result=refused; 40 lost 1 cause=failover"},
		{"one excused pair and one not", "broken", ended + "20 hit cause=pause client=c1 until=79;" +
			"110 lock 3; 110 lock 4; 111 locked 3; 111 locked 4; 112 read 3 version=2; 112 read 4 version=2; 113 write 3 version=3; 114 write 4 version=4"},

		{"the store dropped a write", "limit store-restart", turns + "7 dropped version=1 cause=restart; 8 read 2; 9 write 2 version=2; 20 breach"},
		{"and nobody wrote again", "limit store-restart", turns + "7 dropped version=1 cause=restart; 20 breach"},
		{"and the invariant survived", "limit store-restart", turns + "7 dropped version=1 cause=restart"},
		{"it dropped one after the breach", "broken", turns + "20 breach; 30 dropped version=1 cause=restart"},
		{"a stale write after the breach", "broken", stale + "40 lost 1 cause=failover until=200; 10 breach"},
		{"it dropped another key", "broken", turns + "7 dropped name=y version=1 cause=restart; 20 breach"},
		{"a deposed store took the stale write", "limit store-failover", race + "80 write 1 node=old version=2; 90 dropped version=2 cause=failover"},
		{"a deposed store answered the read", "limit store-failover", deposedRead},
		{"and granted the hold", "limit store-failover", deposedRead + "; 7 lost 2 cause=failover"},
		{"another store that was not deposed", "broken", turns + "8 read 2 node=old; 9 write 2 version=2; 20 breach"},
		{"the deposed store had the write", "broken", turns + "8 read 2 node=n1 cause=failover; 9 write 2 version=2; 20 breach"},
		{"a store that is not named", "broken", turns + "8 read 2 cause=failover; 9 write 2 version=2; 20 breach"},
		{"the write came after that read", "broken", stale + "4 read 1 node=old cause=failover"},
		{"one store took both", "broken", stale + "90 dropped version=2 cause=failover"},
	})
	checkRules(t, Data, Setup{Invariant: true, FullAcks: true}, []rule{
		{"full acks, failover", "broken", stale + "40 lost 1 cause=failover"},
		{"full acks, a deposed store answered the read", "limit store-failover", deposedRead},
		{"full acks, and it granted the hold too", "broken", deposedRead + "; 7 lost 2 cause=failover"},
	})
}

// A lock that learns of an expiry only through I/O tells a paused holder too late. The fault is the lock's, and the words say so.
func TestALateNoticeIsBlamedOnTheLock(t *testing.T) {
	verdicts := Judge(script(Setup{Invariant: true}, "0 lock 1; 1 stored 1; 2 locked 1; 3 read 1; 20 hit cause=pause client=c1 until=70;"+
		"40 removed 1 cause=expired; 1 lock 2; 50 locked 2; 51 read 2; 55 write 2 version=1; 70 notice 1; 71 write 1 sent=20 version=2; 75 unlock 1; 99 breach"))
	for _, v := range verdicts[:3] {
		if v.Status != Broken || v.Property != Exclusion && !strings.Contains(v.Violations[0].Text, "told neither to stop") {
			t.Errorf("%+v", v)
		}
	}
}

func TestTokens(t *testing.T) {
	const (
		first = "0 lock 1; 1 stored 1 clock=100; 2 locked 1 token=7; 10 unlock 1; 11 removed 1 cause=deleted; 20 lock 2;"
		lower = first + "21 stored 2 clock=200 value=2; 22 locked 2 token=3;"
		third = "40 lock 3; 41 stored 3 clock=300 value=3;"
	)
	checkRules(t, Tokens, Setup{}, []rule{{"not declared", "skipped", lower}})
	checkRules(t, Tokens, Setup{Tokens: true, Reentrant: true}, []rule{
		{"rising", "held", first + "22 locked 2 token=8"},
		{"one grant", "unknown", first},
		{"equal", "broken", first + "22 locked 2 token=7"},
		{"lower", "broken", lower},
		{"lower, but concurrent", "held", first + "22 locked 2 token=9; 21 lock 3; 30 locked 3 token=8"},
		{"below an older one", "broken", first + "22 locked 2 token=9; 1 lock 3; 23 locked 3 token=8; 30 lock 4; 31 locked 4 token=9"},
		{"re-entry keeps it", "held", first + "22 locked 2 token=8; 23 lock 3 parent=2; 24 locked 3 token=8"},
		{"re-entry changes it", "broken", first + "22 locked 2 token=8; 23 lock 3 parent=2; 24 locked 3 token=9"},
		{"re-entry after a loss", "limit evict", first + "22 locked 2 token=8; 23 lost 2 cause=evict; 23 lock 3 parent=2; 24 locked 3 token=9"},

		{"counter lost between", "limit restart", lower + "15 counter-lost cause=restart"},
		{"at the earlier grant", "limit failover", lower + "1 counter-lost cause=failover"},
		{"at the later grant", "limit failover", lower + "21 counter-lost cause=failover"},
		{"before both", "broken", lower + "0.5 counter-lost cause=restart"},
		{"after both", "broken", lower + "21.5 counter-lost cause=restart"},
		{"before a resent request", "limit restart", lower + "21.5 counter-lost cause=restart; 21.7 renewed 2"},
		{"another name's counter", "broken", lower + "15 counter-lost name=y cause=restart"},
		{"rising again after a loss", "limit restart", lower + third + "15 counter-lost cause=restart; 42 locked 3 token=4"},
		{"falling again after a loss", "broken", lower + third + "15 counter-lost cause=restart; 42 locked 3 token=3"},
		{"earlier grant lost", "limit failover", lower + "5 lost 1 cause=failover until=30"},
		{"its lease was over by then", "broken", lower + "5 lost 1 cause=failover until=19"},
		{"only its record evicted", "broken", lower + "5 lost 1 cause=evict until=30"},

		{"no counter, clock behind", "limit clock", first + "21 stored 2 clock=100; 22 locked 2 token=3"},
		{"no counter, clock ahead", "broken", first + "21 stored 2 clock=101; 22 locked 2 token=3"},
		{"a counter, clock behind", "broken", first + "21 stored 2 clock=50 value=7; 22 locked 2 token=3"},
		{"no clock recorded", "broken", "0 lock 1; 1 stored 1; 2 locked 1 token=7; 20 lock 2; 21 stored 2; 22 locked 2 token=3"},
		{"the reset's own reply was lost", "limit clock", first + third + "21 stored 2 clock=50; 22 locked 2 result=unknown; 42 locked 3 token=4"},
		{"falling again after a reset", "broken", first + third + "21 stored 2 clock=50; 22 locked 2 token=3; 42 locked 3 token=3"},
	})
}

func TestOutcome(t *testing.T) {
	const (
		held      = "0 lock 1; 1 stored 1; 2 locked 1; 3 lock 9;"
		asks      = held + "10 lock 2;"
		releasing = held + "10 unlock 1;"
		deleted   = "11 removed 1 cause=deleted by=1;"
		notHeld   = "20 unlocked 1 result=not-held;"
		failsOnA  = "0 lock 1 shard=a; 1 stored 1; 2 locked 1; 3 lock 9; 10 unlock 1; 11 hit cause=stall shard=b; 12 unlocked 1 result=unknown;"
		reentered = held + "4 lock 2 parent=1; 5 locked 2;"
	)
	checkRules(t, Outcome, Setup{}, []rule{{"no server facts", "skipped", asks}})
	checkRules(t, Outcome, Setup{ServerFacts: true, SilentUnlock: true}, []rule{
		{"a silent release says nothing untrue", "held", releasing + "12 unlocked 1"},
		{"its grants are still judged", "broken", asks + "12 locked 2"},
	})
	checkRules(t, Outcome, Setup{ServerFacts: true, Reentrant: true}, []rule{
		{"granted and released", "held", releasing + deleted + "12 unlocked 1"},
		{"granted with no record", "broken", asks + "12 locked 2"},
		{"granted, record gone by the reply", "held", asks + "11 stored 2; 12 removed 2 cause=expired; 13 locked 2"},
		{"re-entered", "held", reentered},
		{"re-entered an expired record", "broken", reentered + "3 removed 1 cause=expired"},
		{"re-entered a lost record", "held", reentered + "3 removed 1 cause=evict; 3 lost 1 cause=evict"},

		{"busy", "held", asks + "12 locked 2 result=busy"},
		{"busy, freed during the call", "held", asks + deleted + "12 locked 2 result=busy"},
		{"busy, freed before", "broken", asks + "9 removed 1 cause=expired; 12 locked 2 result=busy"},
		{"busy, someone queued", "held", asks + "9 removed 1 cause=expired; 4 queued 9; 12 locked 2 result=busy"},
		{"busy with its own grant", "broken", asks + "9 removed 1 cause=expired; 11 stored 2; 11 hit cause=drop client=c2; 12 locked 2 result=busy"},

		{"released, but not removed", "broken", releasing + "12 unlocked 1"},
		{"released someone else's", "broken", releasing + "5 removed 1 cause=expired; 6 stored 9; 11 removed 9 cause=deleted by=1; 12 unlocked 1"},
		{"released by someone else", "broken", releasing + "11 removed 1 cause=deleted by=9; 12 unlocked 1"},
		{"released a lost record", "limit evict", releasing + "5 removed 1 cause=evict; 5 lost 1 cause=evict; 12 unlocked 1"},
		{"inner release", "held", reentered + "6 unlock 2; 7 unlocked 2"},
		{"inner release took the record", "broken", reentered + "6 unlock 2; 7 removed 1 cause=deleted by=2; 8 unlocked 2; 10 unlock 1; 12 unlocked 1"},
		{"two releases crossed", "held", reentered + "9 unlock 2; 10 unlock 1; 12 unlocked 1; 13 removed 1 cause=deleted by=2; 14 unlocked 2"},

		{"not held, expired", "held", releasing + notHeld + "5 removed 1 cause=expired"},
		{"not held, but there throughout", "broken", releasing + notHeld},
		{"not held, told early", "held", releasing + notHeld + "9 notice 1"},
		{"not held, validity over", "held", releasing + notHeld + "5 extended 1 until=9"},
		{"not held, on another node", "held", releasing + deleted + "20 unlocked 1 result=not-held node=n2"},
		{"not held, by its own resent request", "broken", releasing + deleted + notHeld + "12 hit cause=drop client=c1"},
		{"and the node restarted since", "held", releasing + deleted + notHeld + "12 fault cause=restart node=n1"},
		{"and another node restarted", "broken", releasing + deleted + notHeld + "12 fault cause=restart node=n2"},
		{"and the node restarted before", "broken", releasing + deleted + notHeld + "10.5 fault cause=restart node=n1"},

		{"error with no fault", "broken", asks + "12 locked 2 result=unknown"},
		{"error, hit", "held", asks + "12 locked 2 result=unknown; 5 hit cause=stall until=10"},
		{"error, hit earlier", "broken", asks + "12 locked 2 result=unknown; 5 hit cause=stall until=9"},
		{"error, another client hit", "broken", asks + "12 locked 2 result=unknown; 11 hit cause=drop client=c1"},
		{"error, another shard hit", "broken", asks + "12 locked 2 result=unknown; 11 hit cause=stall shard=b"},
		{"error, another shard hit once a slot has left its own", "held", failsOnA + "5 hit cause=reshard shard=a until=6"},
		{"error, another shard hit once a slot has left a third", "broken", failsOnA + "5 hit cause=reshard shard=c until=6"},
		{"error, another shard hit before a slot leaves its own", "broken", failsOnA + "13 hit cause=reshard shard=a until=14"},
		{"error, a shard hit once its slot has moved", "held", asks + "12 locked 2 result=unknown; 11 hit cause=stall shard=b; 5 hit cause=reshard shard=a"},
		{"error, the store hit", "broken", asks + "12 locked 2 result=unknown; 11 hit cause=stall store"},
		{"error, gave up", "held", asks + "11 give-up 2; 12 locked 2 result=unknown"},
		{"error, grant lost", "limit failover", asks + "11 lost 2 cause=failover; 12 locked 2 result=unknown"},
		{"release error with no fault", "broken", releasing + "12 unlocked 1 result=unknown"},
		{"release error, hit", "held", releasing + "11 hit cause=drop client=c1; 12 unlocked 1 result=unknown"},
		{"cancelled", "held", asks + "11 give-up 2; 12 locked 2 result=cancelled"},
		{"cancelled by nobody", "broken", asks + "11 hit cause=stall; 12 locked 2 result=cancelled"},
		{"re-entry cancelled by its hold's end", "held", held + "4 lock 2 parent=1; 5 notice 1; 5 locked 2 result=cancelled"},
		{"re-entry cancelled under a live hold", "broken", held + "4 lock 2 parent=1; 5 locked 2 result=cancelled"},
	})
	const majority = held + "1 stored 1 node=n2;"
	checkRules(t, Outcome, Setup{ServerFacts: true, Quorum: 2}, []rule{
		{"a majority", "held", majority},
		{"a minority", "broken", held},
		{"never at once", "broken", held + "1.2 removed 1 cause=expired; 1.5 stored 1 node=n2"},
		{"never at once, for a loss", "limit restart", held + "1.2 removed 1 cause=restart; 1.2 lost 1 cause=restart; 1.5 stored 1 node=n2"},
		{"not held, on a minority", "held", majority + "5 removed 1 node=n2 cause=expired; 10 unlock 1;" + deleted + notHeld},
		{"not held, on a majority", "broken", majority + "10 unlock 1;" + deleted + notHeld},
	})
}

func TestAnIdleNameIsToldOfItsLongestWaiterAndWhatBlockedIt(t *testing.T) {
	h := script(Setup{Lease: 9 * time.Second}, `0 lock 1; 0 lock 2; 1 stored 1; 1 stored 2 node=n2; 2 lock 3;
		3 locked 1 result=busy; 3 locked 2 result=busy; 5000 end`)
	v := Judge(h).Of(Liveness).Violations[0]
	if !slices.Equal(v.Holds, []int64{3, 1, 2}) || !strings.Contains(v.Text, "c3 (call 3) was waiting") || !strings.Contains(v.Text, "n2 still had a record of c2") {
		t.Errorf("%v: %s", v.Holds, v.Text)
	}
}

func TestLiveness(t *testing.T) {
	const (
		held   = "0 lock 1; 1 stored 1; 2 locked 1; 3 lock 9 try; 4 locked 9 result=busy;"
		freed  = held + "10 unlock 1; 11 removed 1 cause=deleted;"
		told   = held + "900 notice 1; 901 removed 1 cause=deleted;"
		faulty = "5 fault cause=partition; 3000 healed until=5000;"
		// In calm time, call 4 leaves its entry at 6120, and call 5 waits until 6500.
		stranded = freed + faulty + "6000 lock 3 lease=9000; 6001 stored 3; 6002 locked 3; 6100 lock 4; 6101 queued 4; 6105 give-up 4; 6120 locked 4 result=cancelled;" +
			"6200 lock 5; 6201 queued 5; 6499 give-up 5; 6500 dequeued 5; 6500 locked 5 result=cancelled;"
		silenced = "6110 hit cause=silence client=c4 until=6200;"
	)
	checkRules(t, Liveness, Setup{}, []rule{{"no lease", "skipped", held}})
	checkRules(t, Liveness, Setup{Lease: time.Second}, []rule{{"a lock that does not renew", "held", told}})
	checkRules(t, Liveness, Setup{Lease: 5 * time.Second}, []rule{
		{"a try that takes a lease", "held", freed + "5 lock 2 try; 5005 locked 2 result=busy; 9000 end"},
		{"a try that takes longer", "broken", freed + "5 lock 2 try; 5006 locked 2 result=busy; 9000 end"},
	})
	checkRules(t, Liveness, Setup{Lease: time.Second, Renews: true}, []rule{
		{"never healed", "skipped", held + "5 fault cause=pause"},
		{"over before the calm", "unknown", freed + faulty + "4000 end"},

		{"lost for no reason", "broken", told},
		{"lost, hit lately", "held", told + "100 hit cause=partition client=c1 until=400"},
		{"lost, hit long ago", "broken", told + "100 hit cause=partition client=c1 until=399"},
		{"lost, only the store hit", "broken", told + "100 hit cause=partition client=c1 store until=900"},
		{"lost by the server", "limit evict", told + "700 lost 1 cause=evict until=1001"},
		{"lost by the server before the grant", "broken", told + "0.5 lost 1 cause=evict until=1001"},
		{"a fixed lease ends", "held", "0 lock 1 lease=900; 2 locked 1; 1 lock 2 try; 900 notice 1"},
		{"told after it unlocked", "held", freed + "12 notice 1"},
		{"expired under its holder", "broken", held + "1001 removed 1 cause=expired; 1500 unlock 1"},
		{"expired, hit lately", "held", held + "1001 removed 1 cause=expired; 1500 unlock 1; 600 hit cause=pause client=c1 until=1400"},
		{"expired, but on another server still", "held", held + "5 stored 1 node=n2; 1001 removed 1 cause=expired; 1500 unlock 1"},

		{"woken within a second", "held", freed + "5 lock 2; 1010 locked 2"},
		{"woken late", "broken", freed + "5 lock 2; 1011 locked 2"},
		{"never woken", "broken", freed + "5 lock 2; 9000 end"},
		{"gave up", "held", freed + "5 lock 2; 500 give-up 2; 9000 end"},
		{"only tried", "held", freed + "5 lock 2 try; 900 locked 2 result=busy; 9000 end"},
		{"a try that blocks", "broken", freed + "5 lock 2 try; 9000 end"},
		{"waiter died", "held", freed + faulty + "5 lock 2; 6 fault cause=crash client=c2; 9000 end"},
		{"waited through the faults", "held", freed + faulty + "5 lock 2; 6000 locked 2"},
		{"waited into the calm", "broken", freed + faulty + "5 lock 2; 6001 locked 2"},
		{"an instant's hold is progress", "held", freed + "5 lock 2; 5 lock 3; 900 locked 3; 900 unlock 3; 1800 locked 2"},
		{"re-entered within a lease", "held", held + "5 lock 2 parent=1; 1005 locked 2"},
		{"waits for its own hold", "broken", held + "5 lock 2 parent=1; 1006 end"},
		{"waits to re-enter a lost record", "held", held + "5 lock 2 parent=1; 5 removed 1 cause=evict; 3000 end"},

		{"record gone within a lease", "held", held + "10 unlock 1; 1040 removed 1 cause=expired"},
		{"record renewed after release", "broken", held + "10 unlock 1; 300 renewed 1; 1300 removed 1 cause=expired"},
		{"a longer fixed lease", "held", "0 lock 1 lease=5000; 1 stored 1; 2 locked 1; 1 lock 2 try; 3 locked 2 result=busy; 10 unlock 1; 5001 removed 1 cause=expired"},
		{"record of a dead process", "broken", held + faulty + "6 fault cause=crash client=c1; 5001 end"},
		{"gone before the calm", "held", held + faulty + "6 fault cause=crash client=c1; 4999 removed 1 cause=expired; 5001 end"},
		{"record of a failed call", "broken", freed + "20 lock 2; 21 stored 2; 22 locked 2 result=unknown; 2000 end"},
		{"nobody's record", "broken", freed + "20 stored; 2000 end"},
		{"a plain key is no record", "held", freed + "20 stored plain; 2000 end"},
		{"nobody's record, expired", "held", freed + "20 stored; 1020 removed cause=expired; 2000 end"},
		{"queue entry left behind", "broken", freed + "3.5 queued 9; 2000 end"},
		{"queue entry removed", "held", freed + "3.5 queued 9; 1000 dequeued 9; 2000 end"},
		{"entry kept by a later waiter", "held", stranded + silenced + "7500 end"},
		{"entry kept by a later waiter, but no fault", "broken", stranded + "7500 end"},
		{"entry kept by a later waiter, but only the store hit", "broken", stranded + "6110 hit cause=delay client=c4 store until=6200; 7500 end"},
		{"entry outlasts the later waiter's lease", "broken", stranded + silenced + "7600 end"},
		{"entry kept by a waiter that came too late", "broken", stranded + silenced + "7600 lock 6; 7601 queued 6; 7699 give-up 6; 7700 locked 6 result=cancelled; 7700 dequeued 6; 7800 end"},
		{"entry stranded before the calm", "broken", freed + faulty + "2000 lock 3 lease=9000; 2001 stored 3; 2002 locked 3; 4400 lock 4; 4401 queued 4; 4405 give-up 4;" +
			"4410 hit cause=silence client=c4 until=4500; 4420 locked 4 result=cancelled;" +
			"4600 lock 5; 4601 queued 5; 5399 give-up 5; 5400 dequeued 5; 5400 locked 5 result=cancelled; 6300 end"},
		{"leak", "broken", freed + "50 leak text=watchdog"},
	})
}

func TestFairness(t *testing.T) {
	const (
		queue   = "0 lock 1; 1 queued 1; 2 lock 2; 3 queued 2;"
		jumps   = queue + "50 dequeued 2; 50 stored 2;"
		touched = "10 hit cause=partition client=c1 until=20;"
	)
	checkRules(t, Fairness, Setup{ServerFacts: true}, []rule{{"not declared", "skipped", jumps}})
	checkRules(t, Fairness, Setup{ServerFacts: true, Fair: true}, []rule{
		{"in order", "held", queue + "10 dequeued 1; 10 stored 1; 50 dequeued 2; 50 stored 2"},
		{"one waiter", "unknown", "0 lock 1; 1 queued 1; 2 lock 2; 10 stored 1"},
		{"out of order", "broken", jumps},
		{"never queued", "broken", queue + "5 lock 3; 6 stored 3"},
		{"granted before the others queued", "held", "0 lock 3; 1 stored 3;" + queue},
		{"the first gave up", "held", jumps + "49 give-up 1"},
		{"the first gave up later", "broken", jumps + "51 give-up 1"},
		{"the first failed", "held", jumps + "49 locked 1 result=unknown"},
		{"the first died", "held", jumps + "49 fault cause=crash client=c1"},
		{"on another server", "held", queue + "50 stored 2 node=n2"},
		{"a record that came back", "held", queue + "50 stored 2 cause=restart"},
		{"dropped with no fault", "broken", jumps + "30 dequeued 1"},
		{"sent to the back with no fault", "broken", jumps + "30 dequeued 1; 31 queued 1"},
		{"dropped after a fault", "held", jumps + touched + "50 dequeued 1"},
		{"rejoined after a fault", "held", jumps + touched + "30 dequeued 1; 31 queued 1"},
		{"touched, but still first", "broken", jumps + touched},
		{"rejoined and overtaken again", "broken", queue + touched + "30 dequeued 1; 31 queued 1; 32 give-up 2; 33 lock 3; 34 queued 3; 50 stored 3"},
		{"only the store hit", "broken", jumps + "10 hit cause=partition client=c1 store; 30 dequeued 1"},
		{"the queue was evicted", "held", jumps + "30 fault cause=evict; 30 dequeued 1 cause=evict"},
	})
}

func TestAHandlerWithItsOwnLockSkipsTheLockProperties(t *testing.T) {
	setup := Setup{Lease: time.Second, Tokens: true, Fair: true, ServerFacts: true, Invariant: true}
	for _, v := range Judge(script(setup, "9 end")) {
		if (v.Status == Skipped) == (v.Property == Data) || v.Property.Meaning() == "" {
			t.Errorf("%s is %s and means %q", v.Property, v.Status, v.Property.Meaning())
		}
	}
}

func TestCallersAreNamedAsBrieflyAsTellsThemApart(t *testing.T) {
	const steps = "0 lock 1 thread=1; 1 locked 1; 0 lock 2 thread=1; 2 locked 2; 3 lock 3 client=c2 thread=2"
	for lock, want := range map[string]string{
		"simulated": "c1, granted at 0.001s, and c2 thread 1, granted",
		"":          "c1 (call 1), granted at 0.001s, and c2 thread 1 (call 2), granted",
	} {
		if got := Judge(script(Setup{Lock: lock}, steps)).Of(Exclusion).Violations[0].Text; !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}

func TestWaitsAndAvailability(t *testing.T) {
	h := script(Setup{}, "0 lock 1; 2 locked 1; 3 lock 2 parent=1; 4 locked 2; 5 unlock 2; 10 unlock 1; 5 lock 3; 15 locked 3; 20 unlock 3;"+
		"30 lock 4; 33 give-up 4; 40 locked 4 result=cancelled; 0 lock 5 name=y; 1 locked 5 name=y; 50 end")
	if got, want := h.Waits(), []time.Duration{2 * ms, 1 * ms, 10 * ms}; !slices.Equal(got, want) {
		t.Errorf("waits are %v, want %v", got, want)
	}
	if wanted, unheld := h.Availability(); wanted != (20+3+50)*ms || unheld != (2+5+3+1)*ms {
		t.Errorf("wanted for %v and unheld for %v", wanted, unheld)
	}
}
