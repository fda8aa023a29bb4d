package model

import (
	"testing"
	"time"
)

// These histories have a fault that never heals, so that they have no calm time.
const (
	uncalm     = "0 fault cause=partition; 0 hit cause=partition client=nobody until=1; 0 healed until=999999;"
	firstHolds = uncalm + "0 lock 1; 1 stored 1 until=30001; 2 locked 1;"
	notBroken  = "unknown"
)

var timed = Setup{Lease: 30 * time.Second, ServerFacts: true, Complete: true}

func TestACallGivesUpNeitherEarlyNorLate(t *testing.T) {
	const (
		waits   = firstHolds + "10 lock 2 wait=5000;"
		expires = waits + "5010 give-up 2;"
	)
	checkRules(t, Liveness, timed, []rule{
		{"within a second", notBroken, expires + "6010 locked 2 result=busy"},
		{"late", "broken", expires + "6011 locked 2 result=busy"},
		{"never", "broken", expires + "9000 end"},
		{"late under a fault", notBroken, expires + "9000 locked 2 result=busy; 5000 hit cause=partition client=c2 until=6000"},
		{"long after it", "broken", expires + "11000 locked 2 result=busy; 5000 hit cause=partition client=c2 until=6000"},
		{"paused for as long", notBroken, expires + "9000 locked 2 result=busy; 5000 hit cause=pause client=c2 until=8500"},
		{"paused for a millisecond", "broken", expires + "7000 locked 2 result=busy; 5500 hit cause=pause client=c2 until=5501"},
		{"at its last poll", notBroken, waits + "4510 locked 2 result=busy"},
		{"early", "broken", waits + "4509 locked 2 result=busy"},
		{"early, just after a fault", notBroken, waits + "2000 locked 2 result=busy; 1000 hit cause=drop client=c2"},
		{"with no limit", "broken", firstHolds + "10 lock 2; 9000 locked 2 result=busy"},
		{"a quick try", notBroken, firstHolds + "10 lock 2 try; 1010 locked 2 result=busy"},
		{"a try that waits", "broken", firstHolds + "10 lock 2 try; 1011 locked 2 result=busy"},
		{"closed while it waited", notBroken, waits + "20 act 3 client=c2 action=close; 21 acted 3; 22 locked 2 result=unknown"},
		{"and went on waiting", "broken", waits + "20 act 3 client=c2 action=close; 21 acted 3; 2000 end"},
		{"a slow release", notBroken, firstHolds + "10 unlock 1; 11 removed 1 cause=deleted; 30010 end"},
		{"a release that never returns", "broken", firstHolds + "10 unlock 1; 11 removed 1 cause=deleted; 30011 end"},
	})
	logged := timed
	logged.Complete = false
	checkRules(t, Liveness, logged, []rule{
		{"a log may leave out a limit", notBroken, firstHolds + "10 lock 2; 9000 locked 2 result=busy"},
		{"or an answer", notBroken, expires + "9000 end"},
	})
	strict := timed
	strict.Grace, strict.RidesOut = 2*time.Second, true
	const cutOff = "20 hit cause=partition client=c2 until=40000;"
	checkRules(t, Liveness, strict, []rule{
		{"within its grace", notBroken, expires + cutOff + "7010 locked 2 result=cancelled"},
		{"the network is no excuse", "broken", expires + cutOff + "7011 locked 2 result=cancelled"},
		{"a pause is", notBroken, expires + "9000 locked 2 result=cancelled; 5000 hit cause=pause client=c2 until=8500"},
		{"on time, with no line for its giving up", notBroken, waits + "5015 locked 2 result=busy"},
		{"late, with none", "broken", waits + "7011 locked 2 result=busy"},
		{"it has no last poll", "broken", waits + "5000 locked 2 result=busy"},
		{"rides out a lease", notBroken, firstHolds + cutOff + "10 lock 2; 30010 locked 2 result=unknown"},
		{"fails sooner", "broken", firstHolds + cutOff + "10 lock 2; 30009 locked 2 result=unknown"},
	})
}

func TestAWaiterGetsADeadHoldersLock(t *testing.T) {
	const dead = firstHolds + "5 lock 2 wait=90000; 10 fault cause=crash client=c1; 30001 removed 1 cause=expired;"
	checkRules(t, Liveness, timed, []rule{
		{"as the lease ends", notBroken, dead + "31001 locked 2"},
		{"later", "broken", dead + "31002 locked 2"},
		{"it had missed a message", notBroken, dead + "50000 locked 2; 20000 hit cause=drop client=c2"},
		{"over a lease before", "broken", dead + "52000 locked 2; 20000 hit cause=drop client=c2"},
		{"paused for a millisecond", "broken", dead + "32000 locked 2; 30100 hit cause=pause client=c2 until=30101"},
		{"behind a dead waiter", notBroken, dead + "35000 locked 2; 3 lock 3; 4 queued 3; 10 fault cause=crash client=c3; 34500 dequeued 3"},
		{"behind a paused one", notBroken, dead + "35000 locked 2; 3 lock 3; 4 queued 3; 9 hit cause=pause client=c3 until=40000"},
		{"behind one that nothing holds up", "broken", dead + "35000 locked 2; 3 lock 3; 4 queued 3"},
	})
	const calm = "0 lock 1; 1 stored 1; 2 locked 1; 3 lock 3 parent=1 lease=100000; 4 locked 3; 5 lock 2;" +
		"10 fault cause=crash client=c1; 10 healed until=60010;"
	checkRules(t, Liveness, timed, []rule{
		{"a long inner lease", "held", calm + "100003 removed 1 cause=expired; 100004 locked 2"},
		{"and longer still", "broken", calm + "103000 removed 1 cause=expired; 103001 locked 2"},
	})
	const ended = "0 lock 1 lease=60000; 1 stored 1; 2 locked 1; 5 lock 2; 58800 notice 1; 60001 removed 1 cause=expired; 60002 locked 2;"
	checkRules(t, Liveness, Setup{Lease: 30 * time.Second, ServerFacts: true}, []rule{
		{"a hold that has ended, and is yet to be released", "held", ended + "60002 unlock 1"},
		{"its release left the record", "broken", ended + "58800 unlock 1"},
	})
	const crashed = firstHolds + "10 fault cause=crash client=c1;"
	checkRules(t, Liveness, timed, []rule{
		{"a dead holder's record goes", notBroken, crashed + "34000 removed 1 cause=expired"},
		{"it stays", "broken", crashed + "35000 removed 1 cause=expired"},
		{"its request was late", notBroken, crashed + "35000 removed 1 cause=expired; 5 hit 1 cause=delay until=5000"},
	})
}

func TestAHoldLastsItsLease(t *testing.T) {
	const granted = firstHolds + "8999 unlock 1; 8999 removed 1 cause=deleted; 8999 unlocked 1; 0 lock 2 lease=5000; 9000 stored 2;"
	checkRules(t, Liveness, timed, []rule{
		{"most of it", notBroken, granted + "9001 locked 2 until=12751"},
		{"less", "broken", granted + "9001 locked 2 until=12700"},
		{"counted from the call", "broken", granted + "9001 locked 2 until=5000"},
		{"ended by a notice", "broken", granted + "9001 locked 2; 9500 notice 2"},
		{"its reply was late", notBroken, granted + "12000 locked 2 until=13900; 9000 hit 2 cause=delay until=12000"},
		{"paused for a millisecond", "broken", granted + "9002 locked 2 until=10000; 9000 hit cause=pause client=c2 until=9001"},
		{"its record was lost", notBroken, granted + "9001 locked 2; 9400 lost 2 cause=evict until=14000; 9500 notice 2"},
		{"lost during the call, and the lock noticed", notBroken, granted + "9002 lost 2 cause=evict until=14000; 9005 locked 2 until=9001"},
		{"lost only afterwards", "broken", granted + "9005 locked 2 until=9001; 9006 lost 2 cause=evict until=14000"},
		{"told after it had released", notBroken, granted + "9001 locked 2; 9500 unlock 2; 9501 notice 2"},
		{"its caller ended it", notBroken, granted + "9001 locked 2; 9500 give-up 2; 9501 notice 2"},
	})
	renewing := timed
	renewing.Renews = true
	const blip = "; 29400 notice 1; 29401 unlock 1; 29401 unlocked 1"
	checkRules(t, Liveness, renewing, []rule{
		{"a fixed lease ends", notBroken, granted + "9001 locked 2; 14000 notice 2; 14000 removed 2 cause=expired; 20000 end"},
		{"it goes on", "broken", granted + "9001 locked 2; 20000 end"},
		{"a clock fault comes later", "broken", granted + "9001 locked 2; 20000 fault cause=clock"},
		{"one came before", notBroken, granted + "9001 locked 2; 9500 fault cause=clock; 20000 end"},
		{"paused for a millisecond", "broken", firstHolds + "10000 renewed 1; 22000 hit cause=pause client=c1 until=22001" + blip},
		{"paused for long", notBroken, firstHolds + "10000 renewed 1; 20000 hit cause=pause client=c1 until=29000" + blip},
		{"a blip before any renewal was due", "broken", firstHolds + "3000 hit cause=drop client=c1; 22000 hit cause=drop client=c1" + blip},
		{"inside a renewed hold", notBroken, firstHolds + "3 lock 2 parent=1 lease=1000; 4 locked 2; 20000 end"},
		{"no renewal after a blip", "broken", firstHolds + "10000 renewed 1; 18399 hit cause=drop client=c1" + blip},
		{"a blip too late to recover from", notBroken, firstHolds + "10000 renewed 1; 18400 hit cause=drop client=c1" + blip},
		{"and no renewal before it", "broken", firstHolds + "22000 hit cause=drop client=c1" + blip},
		{"cut off since one was due", notBroken, firstHolds + "20000 hit cause=partition client=c1 until=29000" + blip},
		{"its validity ran out", "broken", uncalm + "0 lock 1; 1 stored 1; 2 locked 1 until=29400; 29500 end"},
	})
}

func TestAnErrorLongAfterAFaultIsUntrue(t *testing.T) {
	const blip = "0 lock 1; 1 stored 1; 2 locked 1; 3 lock 2; 10 hit cause=drop client=c2;"
	checkRules(t, Outcome, timed, []rule{
		{"within a lease", "held", blip + "30010 locked 2 result=unknown"},
		{"after it", "broken", blip + "30011 locked 2 result=unknown"},
	})
}

func TestAHistoryThatNeverHealsCanStillBreakLiveness(t *testing.T) {
	const late = "0 lock 1; 2 locked 1; 5 lock 2; 10 give-up 2; 9000 locked 2 result=cancelled;"
	checkRules(t, Liveness, Setup{Lease: 30 * time.Second}, []rule{
		{"a fault on another client", "broken", late + "3 fault cause=partition client=c1"},
		{"a fault that may have touched it", "skipped", late + "3 fault cause=partition"},
		{"a starved handler", "broken", "9 starved text=never"},
	})
}

func TestALogNeedsTheLocksWordThatAFixedLeaseWentOn(t *testing.T) {
	const late = "0 lock 1 lease=5000; 1 locked 1; 0 lock 2 try; 2 locked 2 result=busy; 8000 unlock 1;"
	checkRules(t, Liveness, Setup{Lease: 30 * time.Second, Renews: true}, []rule{
		{"it had run out", "held", late + "8001 unlocked 1 result=not-held"},
		{"it was still there", "broken", late + "8001 unlocked 1"},
		{"a fault may have ended it", "skipped", late + "900 fault cause=failover; 1000 notice 1"},
	})
	silent := Setup{Lease: 30 * time.Second, Renews: true, SilentUnlock: true}
	checkRules(t, Liveness, silent, []rule{{"a silent release is no such word", "held", late + "8001 unlocked 1"}})
	silent.ServerFacts = true
	checkRules(t, Liveness, silent, []rule{
		{"the server shows that it went on", "broken", late + "0.5 stored 1; 8000.5 removed 1 cause=deleted by=1; 8001 unlocked 1"},
	})
}
