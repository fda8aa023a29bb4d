package model

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Each file is named NAME.PROPERTY-STATUS.jsonl after the status that it must get. The statuses are model-labelled.
func TestLabelledHistories(t *testing.T) {
	paths := must(filepath.Glob("testdata/labelled/*.jsonl"))
	if len(paths) == 0 {
		t.Fatal("no histories")
	}
	for _, path := range paths {
		property, want, _ := strings.Cut(strings.Split(filepath.Base(path), ".")[1], "-")
		h := must(ReadHistory(strings.NewReader(string(must(os.ReadFile(path))))))
		got := Judge(h).Of(Property(property))
		if want == "not-broken" && (got.Status == Broken || got.Status == Skipped) || want != "not-broken" && string(got.Status) != want {
			t.Errorf("%s: %+v", path, got)
		}
	}
}

// Call 1's record is evicted at 10. Call 2 holds from 50 to 60.
const evicted = "0 lock 1; 1 stored 1 until=200; 2 locked 1; 10 removed 1 cause=evict; 10 lost 1 cause=evict until=200;" +
	"1 lock 2; 49 stored 2; 50 locked 2; 60 unlock 2; 61 removed 2 cause=deleted;"

func TestAnExcuseEndsWhenTheLockCouldHaveKnown(t *testing.T) {
	const both = evicted + "100 unlock 1;"
	checkRules(t, Exclusion, Setup{}, []rule{
		{"never heard", "limit evict", both},
		{"heard before", "broken", both + "30 heard 1 sent=29"},
		{"heard meanwhile", "broken", both + "58 heard 1 sent=57"},
		{"a millisecond to tell", "limit evict", both + "59 heard 1 sent=57"},
		{"the reply is older than the loss", "limit evict", both + "30 heard 1 sent=9"},
		{"a later promise of a deposed primary", "broken", both + "30 heard 1 sent=29; 40 lost 1 cause=failover until=300"},
		{"heard, stored again and lost again", "limit evict", both + "20 heard 1 sent=19; 21 stored 1; 30 lost 1 cause=evict until=300"},
	})
	const majority = "0 lock 1; 1 stored 1; 1 stored 1 node=n2; 2 locked 1; 1 lock 2; 50 locked 2; 60 unlock 2; 100 unlock 1;" +
		"10 removed 1 cause=restart; 10 lost 1 cause=restart until=200; 20 heard 1 sent=19;"
	checkRules(t, Exclusion, Setup{Quorum: 2}, []rule{
		{"one server said so", "limit restart", majority + "30 heard 1 sent=29"},
		{"a majority did", "broken", majority + "30 heard 1 node=n3 sent=29"},
	})
	const lost = "0 lock 1; 1 stored 1; 2 locked 1; 1 lock 9 try; 10 removed 1 cause=evict; 10 lost 1 cause=evict until=200;"
	checkRules(t, Outcome, Setup{ServerFacts: true, Reentrant: true}, []rule{
		{"told at once", "held", lost + "30 heard 1 sent=29; 31 notice 1; 99 end"},
		{"told late, with nobody else in", "broken", lost + "30 heard 1 sent=29; 32 notice 1; 99 end"},
		{"its record had run out", "broken", "0 lock 1; 1 stored 1; 2 locked 1; 1 lock 9 try; 10 removed 1 cause=expired; 30 heard 1 sent=29; 99 end"},
		{"a stale server said so", "held", "0 lock 1; 1 stored 1; 2 locked 1; 1 lock 9 try; 30 heard 1 node=n2 sent=29; 99 end"},
		{"re-entered without asking", "held", lost + "20 lock 2 parent=1; 30 locked 2; 30 notice 1; 31 unlock 2"},
		{"re-entered against the answer", "broken", lost + "20 lock 2 parent=1; 30 heard 1 sent=29; 30 locked 2; 30 notice 1; 31 unlock 2"},
	})
}

func TestALossExcusesOnlyWritesSentUnawares(t *testing.T) {
	const race = evicted + "3 read 1; 51 read 2; 55 write 2 sent=54 version=1; 900 breach;"
	checkRules(t, Data, Setup{Invariant: true}, []rule{
		{"sent within the lost lease", "limit evict", race + "201 write 1 sent=200 version=2"},
		{"sent after it", "broken", race + "202 write 1 sent=201 version=2"},
		{"sent before the lock heard", "limit evict", race + "70 heard 1 sent=69; 90 write 1 sent=71 version=2"},
		{"sent after it had", "broken", race + "70 heard 1 sent=69; 90 write 1 sent=72 version=2"},
		{"sent after the notice", "broken", race + "70 notice 1; 90 write 1 sent=72 version=2"},
		{"and a re-entry was refused later", "broken", race + "70 notice 1; 90 write 1 sent=72 version=2; 95 lock 3 parent=1; 96 locked 3 result=unknown"},
		{"the read came after the write", "broken", evicted + "20 write 1 sent=19 version=1; 51 read 2; 55 write 2 sent=54 version=2; 900 breach"},
		{"the lock made its key again", "broken", race + "70 stored 1; 90 write 1 sent=89 version=2"},
		{"a failover brought it back", "limit evict", race + "70 stored 1 node=n2 cause=failover; 500 write 1 sent=499 version=2"},
		{"paused between check and send", "limit evict", race + "70 notice 1; 65 hit cause=pause client=c1 until=300; 301 write 1 sent=300 version=2"},
		{"went on after the pause", "broken", race + "70 notice 1; 65 hit cause=pause client=c1 until=300; 303 write 1 sent=302 version=2"},
		{"paused after it was told", "broken", race + "70 notice 1; 72 hit cause=pause client=c1 until=300; 301 write 1 sent=300 version=2"},
	})
}

func TestFullAcksKeepTokensThroughAFailover(t *testing.T) {
	const repeats = "0 lock 1; 2 locked 1 token=7; 10 unlock 1; 20 lock 2; 22 locked 2 token=7;"
	checkRules(t, Tokens, Setup{Tokens: true, FullAcks: true}, []rule{
		{"counter lost in a failover", "broken", repeats + "15 counter-lost cause=failover"},
		{"record lost in one", "broken", repeats + "5 lost 1 cause=failover until=30"},
		{"counter lost in a restart", "limit restart", repeats + "15 counter-lost cause=restart"},
	})
}

func TestAForcedUnlockFreesOnlyTheOwnerThatItFinds(t *testing.T) {
	const forced = "0 lock 1; 1 stored 1; 2 locked 1; 100 unlock 1; 1 lock 2; 50 locked 2; 60 unlock 2;" +
		"20 removed 1 cause=deleted by=5; 20 lost 1 cause=forced by=5 until=200;"
	checkRules(t, Exclusion, Setup{}, []rule{
		{"asked for", "held", forced + "10 act 5 action=force-unlock; 21 acted 5 value=1"},
		{"and its holder heard", "broken", forced + "10 act 5 action=force-unlock; 21 acted 5 value=1; 30 heard 1 sent=29"},
		{"its request came late", "held", forced + "10 act 5 action=force-unlock; 11 acted 5 result=unknown"},
		{"and hit the next holder", "broken", forced + "0 act 5 action=force-unlock; 0.5 acted 5 result=unknown"},
		{"it had freed another", "broken", forced + "0 act 5 action=force-unlock; 0 lock 3; 0 stored 3; 0.5 lost 3 cause=forced by=5 until=200"},
	})
}

func TestActions(t *testing.T) {
	const (
		free = "0 lock 1; 1 stored 1 until=1001; 2 locked 1; 1 lock 9 try; 3 unlock 1; 4 removed 1 cause=deleted by=1; 5 unlocked 1;"
		held = "0 lock 1; 1 stored 1 until=1001; 2 locked 1; 1 lock 9 try;"
	)
	asks := func(action Action, answer string) string {
		return "10 act 5 client=c1 parent=1 action=" + string(action) + "; 12 acted 5 " + answer + ";"
	}
	const twice = held + "3 lock 2 parent=1; 4 locked 2;"
	checkRules(t, Outcome, Setup{ServerFacts: true, Reentrant: true}, []rule{
		{"locked", "held", held + asks(IsLocked, "value=1")},
		{"said to be free", "broken", held + asks(IsLocked, "")},
		{"free", "held", free + asks(IsLocked, "")},
		{"said to be locked", "broken", free + asks(IsLocked, "value=1")},
		{"an error with no fault", "broken", held + asks(IsLocked, "result=unknown")},
		{"an error under one", "held", held + asks(IsLocked, "result=unknown") + "11 hit cause=drop client=c1"},
		{"its time to live", "held", held + asks(TTL, "value=990000000")},
		{"another time", "broken", held + asks(TTL, "value=980000000")},
		{"two holds", "held", twice + asks(HoldCount, "value=2")},
		{"counted once", "broken", twice + asks(HoldCount, "value=1")},
		{"the client is closed meanwhile", "held", twice + asks(HoldCount, "") + "11.5 act 7 client=c1 action=close; 11.5 notice 1; 11.5 notice 2; 12 acted 7;"},
		{"the query itself ends the hold", "broken", twice + asks(HoldCount, "") + "11.5 notice 1; 11.5 notice 2;"},
		{"not counted", "broken", twice + asks(HoldCount, "")},
		{"after a release that failed", "held", twice + "5 unlock 2; 5 hit cause=drop; 6 unlocked 2 result=unknown;" + asks(HoldCount, "value=2")},
		{"after one that did not", "broken", twice + "5 unlock 2; 6 unlocked 2;" + asks(HoldCount, "value=2")},
		{"forced", "held", held + asks(ForceUnlock, "value=1") + "11 removed 1 cause=deleted by=5"},
		{"said to be forced", "broken", held + asks(ForceUnlock, "value=1")},
		{"forced and denied", "broken", held + asks(ForceUnlock, "") + "11 removed 1 cause=deleted by=5"},
		{"not forced", "broken", held + asks(ForceUnlock, "")},
		{"a second unlock refused", "held", free + asks(UnlockAgain, "result=not-held")},
		{"a second unlock accepted", "broken", free + asks(UnlockAgain, "")},
		{"closed, and told", "held", held + asks(Close, "") + "11 notice 1; 99 end"},
		{"closed, and still holding", "broken", held + asks(Close, "") + "99 end"},
		{"a caller's own finding", "broken", held + "9 wrong text=no"},
	})
}

func TestAFaultExplainsOnlyItsOwnShareOfALateWrite(t *testing.T) {
	const late = twoHolders + "30 notice 1; 3 read 1; 51 read 2; 55 write 2 version=1; 5000 write 1 sent=20 version=2; 9000 breach;"
	checkRules(t, Data, Setup{Invariant: true}, []rule{
		{"all of it", "limit pause", late + "20 hit cause=pause client=c1 until=4000"},
		{"a millisecond", "broken", late + "20 hit cause=pause client=c1 until=21"},
	})
}

func TestACopyThatLagsMayHaveLessTimeThanWasPromised(t *testing.T) {
	const renewed = "0 lock 1; 1 stored 1 until=1001; 2 locked 1; 10 lock 3 try; 12 locked 3 result=busy; 300 renewed 1 until=1300; 400 removed 1 cause=failover;"
	const lagging = renewed + "400 stored 1 node=n2 cause=failover until=1001; 500 renewed 1 node=n2 until=1300;"
	left := func(ms string) string {
		return "600 act 2 client=c1 action=ttl; 601 acted 2 node=n2 value=" + ms + "000000"
	}
	checkRules(t, Outcome, Setup{Lease: time.Second, ServerFacts: true}, []rule{
		{"between its own expiry and the promise", "held", lagging + left("500")},
		{"less than it came with", "broken", lagging + left("300")},
		{"more than the promise", "broken", lagging + left("800")},
		{"renewed in full", "broken", strings.Replace(lagging, "node=n2 until=1300", "node=n2 until=1500", 1) + left("500")},
		{"a copy that did not lag", "broken", strings.Replace(lagging, "failover until=1001", "failover until=1300", 1) + left("500")},
	})
}
