package model

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// taken is call id, for what the words say, asked for and granted at one time and released at another, with the server's side.
func taken(id int, words string, from, to int) string {
	return fmt.Sprintf("%[3]d lock %[1]d %[2]s; %[3]d stored %[1]d; %[3]d locked %[1]d; %[4]d unlock %[1]d; %[4]d removed %[1]d by=%[1]d cause=deleted; %[4]d unlocked %[1]d;", id, words, from, to)
}

const (
	reads  = "mode=read"
	writes = "mode=write"
	one    = "permits=1 size=3"
	two    = "permits=2 size=3"
)

func TestSharedExclusion(t *testing.T) {
	const downgrade = "0 lock 1 mode=write; 1 locked 1; 2 lock 2 parent=1 mode=read; 3 locked 2; 10 unlock 1; 50 unlock 2;"
	rules := []rule{
		{"readers together, and then a writer", "held", taken(1, reads, 0, 50) + taken(2, reads, 10, 40) + "20 lock 3 mode=write; 50 locked 3"},
		{"readers alone test nothing", "unknown", taken(1, reads, 0, 50) + taken(2, reads, 10, 40)},
		{"a writer among readers", "broken", taken(1, reads, 0, 20) + taken(2, reads, 10, 40) + taken(3, writes, 30, 35)},
		{"a reader beside a writer", "broken", taken(1, writes, 0, 50) + taken(2, reads, 10, 40)},
		{"whose record was lost", "limit evict", taken(1, writes, 0, 50) + taken(2, reads, 10, 40) + "5 lost 1 cause=evict"},
		{"one reader lost, and the other not", "broken", taken(1, reads, 0, 50) + taken(2, reads, 1, 50) + taken(3, writes, 10, 40) + "5 lost 1 cause=evict"},
		{"a reader after a downgrade", "held", downgrade + "5 lock 3 mode=read; 10 locked 3; 20 unlock 3"},
		{"a reader before it", "broken", downgrade + "5 lock 3 mode=read; 9 locked 3; 20 unlock 3"},
		{"a writer after it", "broken", downgrade + "5 lock 3 mode=write; 10 locked 3; 20 unlock 3"},
		{"an upgrade beside another reader", "broken", taken(1, reads, 0, 50) + taken(2, reads, 1, 50) + "5 lock 3 parent=1 mode=write; 6 locked 3; 7 unlock 3"},

		{"all permits out", "held", taken(1, one, 0, 50) + taken(2, two, 10, 40) + "20 lock 3 " + one + "; 40 locked 3"},
		{"one too many, though any two fit", "broken", taken(1, one, 0, 50) + taken(2, one, 1, 50) + taken(3, two, 10, 40)},
		{"but one holder's were lost", "limit evict", taken(1, one, 0, 50) + taken(2, one, 1, 50) + taken(3, two, 10, 40) + "5 lost 2 cause=evict"},
		{"which is not enough", "broken", taken(1, one, 0, 50) + taken(2, one, 1, 50) + taken(4, one, 2, 50) + taken(3, two, 10, 40) + "5 lost 2 cause=evict"},
		{"holders that disagree on the size", "broken", taken(1, "permits=1 size=2", 5, 50) + taken(2, "permits=1 size=1", 5, 40)},
		{"permits do not re-enter", "broken", taken(1, two, 0, 50) + taken(2, two+" parent=1", 10, 40)},
	}
	checkRules(t, Exclusion, Setup{Reentrant: true}, rules)
	checkRules(t, Overlap, Setup{Reentrant: true}, rules)
}

// A count at every instant is the plainest judge there is.
func TestSharedExclusionAgreesWithCounting(t *testing.T) {
	verdicts := map[Status]int{}
	for seed := range 1500 {
		type hold struct{ permits, from, to int }
		holds := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) hold {
			from := rapid.IntRange(0, 12).Draw(t, "from")
			return hold{rapid.SampledFrom([]int{1, 1, 2, 3}).Draw(t, "permits"), from, from + rapid.IntRange(1, 5).Draw(t, "length")}
		}), 2, 6).Example(seed)
		var steps strings.Builder
		out, semaphore := make([]int, 20), seed%2 == 0
		for i, h := range holds {
			words, weight := fmt.Sprintf("permits=%d size=3", h.permits), 100*h.permits
			if !semaphore {
				if words, weight = reads, 1; h.permits == 3 {
					words, weight = writes, 300
				}
			}
			steps.WriteString(taken(i+1, words, h.from, h.to))
			for at := h.from; at < h.to; at++ {
				out[at] += weight
			}
		}
		tooMany := false
		for _, weight := range out {
			tooMany = tooMany || weight > 300
		}
		for _, v := range Judge(script(Setup{}, steps.String()))[:2] {
			if verdicts[v.Status]++; (v.Status == Broken) != tooMany {
				t.Fatalf("%s is %s for %s", v.Property, v.Status, &steps)
			}
		}
	}
	if verdicts[Broken] < 100 || verdicts[Unknown] < 100 {
		t.Errorf("the cases lean to one side: %v", verdicts)
	}
}

func TestSharedOutcome(t *testing.T) {
	refusedAt := func(words string) string { return "20 lock 9 try " + words + "; 21 locked 9 result=busy;" }
	const downgrade = "0 lock 1 mode=write; 1 stored 1; 1 locked 1; 2 lock 2 parent=1 mode=read; 3 locked 2; 10 unlock 1; 30 lock 3 mode=write; 50 end;"
	// Contention, for the histories that have none of their own.
	other := taken(7, "name=x", 100, 110) + "105 lock 8; 106 locked 8 result=busy;"
	checkRules(t, Outcome, Setup{ServerFacts: true, Fair: true, Reentrant: true}, []rule{
		{"a reader refused among readers", "broken", taken(1, reads, 0, 50) + refusedAt(reads)},
		{"behind a writer that waits", "held", taken(1, reads, 0, 50) + "5 lock 2 mode=write; 6 queued 2;" + refusedAt(reads)},
		{"behind a reader that waits", "broken", "5 lock 2 mode=read; 6 queued 2;" + refusedAt(reads)},
		{"for a writer that came later", "broken", taken(1, reads, 0, 50) + "10 lock 9 mode=read; 11 queued 9; 12 lock 2 mode=write; 13 queued 2; 21 locked 9 result=busy"},
		{"after a downgrade", "broken", downgrade + "11 unlocked 1;" + refusedAt(reads)},
		{"after a restart that is over", "broken", "0 fault fault=1 cause=restart; 0 fault-end fault=1;" + strings.Replace(downgrade, "0 lock 1", "0.5 lock 1", 1) + "11 unlocked 1;" + refusedAt(reads)},
		{"with a restart under way", "held", downgrade + "11 unlocked 1; 12 fault cause=restart;" + refusedAt(reads)},
		{"with a restart still to come", "broken", downgrade + "11 unlocked 1; 25 fault cause=restart;" + refusedAt(reads)},
		{"for a released writer that a failover brought back", "held", other + strings.TrimSuffix(downgrade, "50 end;") +
			"11 unlocked 1; 12 unlock 2; 13 removed 1 by=2 cause=deleted; 13 unlocked 2; 14 fault cause=failover; 15 stored 1 node=n2 cause=failover;" + refusedAt(reads)},
		{"after another's upgrade", "held", taken(1, reads, 0, 50) + "5 lock 2 parent=1 mode=write; 6 locked 2;" + refusedAt(reads)},
		{"after one that may have failed", "held", downgrade + "11 unlocked 1 result=unknown; 10 hit cause=drop;" + refusedAt(reads)},
		{"refused while permits are free", "broken", taken(1, two, 0, 50) + refusedAt(one)},
		{"refused for want of them", "held", taken(1, two, 0, 50) + refusedAt(two)},
		{"free permits that an earlier call waits for", "held", taken(1, two, 0, 50) + "5 lock 2 " + two + "; 6 queued 2;" + refusedAt(one)},
		{"one holder on two servers", "broken", taken(1, two, 0, 50) + "5 stored 1 node=n2 cause=failover;" + refusedAt(one)},
		{"holders one after the other", "broken", taken(1, two, 0, 15) + taken(2, two, 16, 50) + "10 lock 9 " + one + "; 21 locked 9 result=busy"},

		{"an upgrade is refused", "held", other + taken(1, reads, 0, 50) + "20 lock 9 parent=1 mode=write; 21 locked 9 result=refused"},
		{"a writer's re-entry is", "broken", taken(1, writes, 0, 50) + "20 lock 9 parent=1 mode=write; 21 locked 9 result=refused"},
		{"another size is refused", "held", other + taken(1, one, 0, 50) + "20 lock 9 permits=1 size=5; 21 locked 9 result=refused"},
		{"a size that was itself refused", "broken", taken(1, one, 0, 50) + "5 lock 2 permits=1 size=5; 6 locked 2 result=refused; 60 lock 9 " + one + "; 61 locked 9 result=refused"},
		{"the same size is", "broken", taken(1, one, 0, 50) + "20 lock 9 " + one + "; 21 locked 9 result=refused"},
	})
}

func TestAWriterPreferringLockNeedsNoQueue(t *testing.T) {
	refused := taken(1, reads, 0, 50) + "20 lock 9 try mode=read; 21 locked 9 result=busy;"
	checkRules(t, Outcome, Setup{ServerFacts: true}, []rule{
		{"a writer waits", "held", refused + "10 lock 2 mode=write"},
		{"none does", "broken", refused + "30 lock 2 mode=write"},
		{"one has only just asked", "held", refused + "20.5 lock 2 mode=write"},
		{"one only tries", "broken", refused + "19 lock 2 try mode=write; 22 locked 2 result=busy"},
		{"two tries refuse each other", "broken", taken(1, one, 0, 50) + "10 lock 2 try " + two + "; 11 lock 3 try " + two + "; 20 locked 2 result=busy; 20 locked 3 result=busy"},
		{"so do two waiters", "broken", taken(1, one, 0, 50) + "10 lock 2 " + two + "; 11 lock 3 " + two + "; 20 locked 2 result=busy; 20 locked 3 result=busy"},
		{"the later of them gives way", "held", taken(1, one, 0, 50) + "10 lock 2 " + two + "; 11 lock 3 " + two + "; 20 locked 3 result=busy; 21 stored 2; 22 locked 2;" +
			"30 lock 4 try " + one + "; 31 locked 4 result=busy"},
	})
}

func TestAQueueThatTheHistoryDoesNotShow(t *testing.T) {
	const (
		writerTries = "110 lock 9 try mode=write; 112 locked 9 result=busy;"
		readerTries = "110 lock 9 try mode=read; 112 locked 9 result=busy;"
		gaveUp      = "10 lock 2 mode=write; 40 give-up 2; 41 locked 2 result=cancelled;"
		dies        = "10 lock 2 mode=write; 40 fault cause=crash client=c2;"
	)
	first := taken(1, writes, 0, 100)
	checkRules(t, Outcome, Setup{ServerFacts: true, Lease: time.Second}, []rule{
		{"a writer tries behind a waiter", "held", first + writerTries + "10 lock 2 mode=write"},
		{"behind nobody", "broken", first + writerTries + gaveUp},
		{"a plain lock has no such queue", "broken", taken(1, "", 0, 100) + "110 lock 9 try; 112 locked 9 result=busy; 10 lock 2"},
		{"a waiter has died", "held", first + readerTries + dies},
		{"over a lease ago", "broken", first + dies + "1071 lock 9 try mode=read; 1072 locked 9 result=busy"},
		{"a dead reader leaves room", "broken", first + readerTries + "10 lock 2 mode=read; 40 fault cause=crash client=c2"},
		{"a fault kept one from leaving", "held", first + readerTries + gaveUp + "40 hit cause=drop client=c2"},
		{"it touched someone else", "broken", first + readerTries + gaveUp + "40 hit cause=drop client=c1"},
		{"a new primary never heard it leave", "held", first + readerTries + gaveUp + "105 hit cause=failover"},
		{"that came after the answer", "broken", first + readerTries + gaveUp + "113 hit cause=failover"},
		{"it was another shard's", "broken", first + readerTries + gaveUp + "105 hit cause=failover shard=b"},
		{"the call had never had to wait", "broken", taken(1, writes, 0, 5) + readerTries + gaveUp + "105 hit cause=failover"},
		{"a log has only the fault", "held", first + readerTries + gaveUp + "35 fault cause=partition fault=1 client=c2; 45 fault-end cause=partition fault=1"},
		{"it leaves out the writer's mode", "held", first + readerTries + "10 lock 2; 40 fault cause=crash client=c2"},
		{"a writer re-enters before any waiter", "broken", first + "10 lock 2 mode=write; 20 lock 3 parent=1 try mode=write; 21 locked 3 result=busy"},
		{"and so does a reader", "broken", taken(1, reads, 0, 100) + "10 lock 2 mode=write; 20 lock 3 parent=1 try mode=read; 21 locked 3 result=busy"},
		{"the history does show the queue", "broken", first + readerTries + dies + "11 queued 2; 50 dequeued 2"},
	})
	const waits = "0 fault cause=partition; 0 hit cause=partition client=nobody; 0 healed until=999999; 50 lock 9 mode=read;"
	checkRules(t, Liveness, Setup{ServerFacts: true, Lease: 3 * time.Second}, []rule{
		{"a dead waiter's mark runs out", notBroken, first + waits + dies + "4000 locked 9"},
		{"the name stays free after that", "broken", first + waits + dies + "4200 locked 9"},
		{"a dead reader's mark leaves room", "broken", first + waits + "10 lock 2 mode=read; 40 fault cause=crash client=c2; 4000 locked 9"},
		{"a restart explains no earlier wait", "broken", first + waits + gaveUp + "2500 hit cause=restart; 4000 locked 9"},
		{"nothing kept the waiter from leaving", "broken", first + waits + gaveUp + "4000 locked 9"},
	})
}

func TestAnEarlierAttemptsRecordIsNotTheHolds(t *testing.T) {
	const (
		granted = "0 lock 1; 5 stored 1; 6 locked 1; 7 lock 9; 30 unlock 1; 31 unlocked 1 result=not-held;"
		retried = "1 stored 1; 2 removed 1 by=1 cause=deleted;"
		back    = "10 removed 1 cause=restart; 10 lost 1 cause=restart until=3000; 11 stored 1 cause=restart;"
	)
	checkRules(t, Outcome, Setup{ServerFacts: true}, []rule{
		{"a restart brings it back", "held", granted + retried + back},
		{"there was only one attempt", "broken", granted + back},
		{"nothing was lost", "broken", granted + retried},
	})
}

func TestAReentryThatWaitsForEver(t *testing.T) {
	const (
		readers  = "0 lock 1 mode=read; 1 locked 1; 0 lock 2 mode=read; 1 locked 2; 0 lock 9 mode=write;"
		upgrades = readers + "10 lock 3 parent=1 mode=write;"
	)
	checkRules(t, Liveness, Setup{Lease: time.Second, Renews: true}, []rule{
		{"a mutex, in a log", "broken", "0 lock 1; 1 locked 1; 0 lock 9; 10 lock 2 parent=1; 1011 end"},
		{"for no more than a lease", "held", "0 lock 1; 1 locked 1; 0 lock 9; 10 lock 2 parent=1; 1010 end"},
		{"its answer is left out", "held", "0 lock 1; 1 locked 1; 0 lock 9 try; 2 locked 9 result=busy; 10 lock 2 parent=1; 5000 unlock 1"},
		{"its answer came too late", "broken", "0 lock 1; 1 locked 1; 0 lock 9 try; 2 locked 9 result=busy; 10 lock 2 parent=1; 4000 locked 2; 4001 unlock 2; 5000 unlock 1"},
		{"a reader, behind a writer", "broken", readers + "10 lock 3 parent=1 mode=read; 9000 end"},
		{"an upgrade waits for a reader", "held", upgrades + "9000 end"},
		{"and on when that has left", "broken", upgrades + "5000 unlock 2; 9000 end"},
		{"two wait for each other", "broken", upgrades + "20 lock 4 parent=2 mode=write; 9000 end"},
		{"until one gives up", "broken", upgrades + "20 lock 4 parent=2 mode=write; 5000 locked 4 result=busy; 5001 unlock 2; 5002 locked 3"},
	})
	checkRules(t, Liveness, Setup{Lease: time.Second, Renews: true, Complete: true}, []rule{
		{"a complete history leaves out no answer", "broken", "0 lock 1; 1 locked 1; 0 lock 9 try; 2 locked 9 result=busy; 10 lock 2 parent=1; 5000 unlock 1"},
	})
}

func TestReadersTokens(t *testing.T) {
	const writer = "0 lock 1 mode=write; 1 locked 1 token=7; 2 unlock 1;"
	checkRules(t, Tokens, Setup{Tokens: true}, []rule{
		{"a reader repeats the writer's", "held", writer + "3 lock 2 mode=read; 4 locked 2 token=7"},
		{"it gets an older one", "broken", writer + "3 lock 2 mode=read; 4 locked 2 token=6"},
		{"a writer repeats it", "broken", writer + "3 lock 2 mode=write; 4 locked 2 token=7"},
	})
	upgrade := func(reader, token int) string {
		return fmt.Sprintf("%s 3 lock 2 mode=read; 4 locked 2 token=%d; 10 lock 3 parent=2 mode=write; 11 locked 3 token=%d;", writer, reader, token)
	}
	const throughARead = "0 lock 9 mode=write; 1 locked 9 token=1; 2 unlock 9; 3 lock 1 mode=write; 4 locked 1 token=7; 5 lock 2 parent=1 mode=read; 6 locked 2; 7 lock 3 parent=2 mode=write;"
	checkRules(t, Tokens, Setup{Tokens: true}, []rule{
		{"an upgrade gets a new one", "held", upgrade(0, 8)},
		{"it gets an older one", "broken", upgrade(0, 4)},
		{"it keeps its reader's, below another reader's", "held", upgrade(8, 8) + "5 lock 4 mode=read; 6 locked 4 token=9; 7 unlock 4"},
		{"which was the last writer's", "broken", upgrade(7, 7)},
		{"the next writer's is below it", "broken", upgrade(0, 9) + "12 unlock 3; 12 unlock 2; 13 lock 4 mode=write; 14 locked 4 token=8"},
		{"it is answered at once", "held", writer + "3 lock 2 mode=read; 4 locked 2 token=7; 10 lock 3 parent=2 mode=write; 10 locked 3 token=8"},
		{"with the last writer's", "broken", writer + "3 lock 2 mode=read; 4 locked 2 token=7; 10 lock 3 parent=2 mode=write; 10 locked 3 token=7"},
		{"its owner upgrades again", "held", upgrade(0, 9) + "12 unlock 3; 13 lock 4 parent=2 mode=write; 14 locked 4 token=9"},
		{"a writer re-enters through a read hold", "held", throughARead + "8 locked 3 token=7"},
		{"and gets another", "broken", throughARead + "8 locked 3 token=8"},
	})
}

func TestRoomIsUsed(t *testing.T) {
	waits := func(id int, words string, from int) string {
		return fmt.Sprintf("%[3]d lock %[1]d %[2]s; %[3]d queued %[1]d; 4000 give-up %[1]d; 4000 dequeued %[1]d; 4000 locked %[1]d result=cancelled;", id, words, from)
	}
	rules := []rule{
		{"a reader waits among readers", "broken", taken(1, reads, 0, 5000) + waits(2, reads, 10)},
		{"behind an earlier writer", "held", taken(1, reads, 0, 5000) + waits(3, writes, 5) + waits(2, reads, 10)},
		{"a permit is free", "broken", taken(1, two, 0, 5000) + waits(2, one, 10)},
		{"for under a second", "held", taken(1, two, 0, 5000) + taken(3, one, 0, 3100) + waits(2, one, 10)},
		{"too few are", "held", taken(1, two, 0, 5000) + waits(2, two, 10)},
		{"an earlier call waits for it", "held", taken(1, two, 0, 5000) + waits(3, two, 5) + waits(2, one, 10)},
		{"two that fit wait for each other", "broken", taken(1, one, 0, 5000) + waits(3, two, 5) + waits(2, two, 10)},
		{"the waiter was cut off", "held", taken(1, two, 0, 5000) + waits(3, two, 20) + waits(2, one, 10) + "10 hit cause=partition client=c2 until=4000"},
	}
	laterWriter := taken(1, reads, 0, 5000) + waits(2, reads, 10) + waits(3, writes, 20)
	checkRules(t, Liveness, Setup{Lease: time.Minute, Renews: true, ServerFacts: true, Fair: true}, append(rules, rule{"a fair lock prefers a later writer", "broken", laterWriter}))
	crashed := func(words string) string {
		return "0 lock 1 " + words + "; 0 stored 1; 0 locked 1; 5 fault cause=crash client=c1; 4500 removed 1 cause=expired; 5500 healed until=6000; 7000 end;" + taken(3, one, 0, 5000)
	}
	checkRules(t, Liveness, Setup{Lease: time.Minute, Renews: true, ServerFacts: true, Fair: true}, []rule{
		{"a dead holder has the permit", "held", crashed(two) + waits(2, one, 10) + "10 lock 8 permits=3 size=3; 11 locked 8 result=busy"},
		{"it has only another", "broken", crashed(one) + waits(2, one, 10)},
	})
	checkRules(t, Liveness, Setup{Lease: time.Minute, Renews: true}, append(rules, rule{"another lock may", "held", laterWriter}))
}

func TestSharedFairness(t *testing.T) {
	queue := func(first, second string) string {
		return fmt.Sprintf("5 lock 2 %s; 6 queued 2; 7 lock 3 %s; 8 queued 3; 20 stored 3; 20 dequeued 3; 21 locked 3;", first, second) +
			"60 lock 7 name=y; 60 queued 7 name=y; 61 lock 8 name=y; 61 queued 8 name=y; 5000 end;"
	}
	checkRules(t, Fairness, Setup{Fair: true, ServerFacts: true}, []rule{
		{"a reader passes a writer", "broken", taken(1, reads, 0, 50) + queue(writes, reads)},
		{"a writer passes a reader", "broken", queue(reads, writes)},
		{"a reader passes a reader", "held", queue(reads, reads)},
		{"a small call takes what a large one waits for", "broken", taken(1, two, 0, 50) + queue(two, one)},
		{"it leaves room for the large one", "held", queue(two, one)},
		{"a writer that is never queued", "broken", taken(1, reads, 0, 3000) + "10 lock 9 mode=write;" + taken(4, reads, 2000, 4000) + queue(reads, reads)},
		{"and has only just asked", "held", taken(1, reads, 0, 3000) + "1500 lock 9 mode=write;" + taken(4, reads, 2000, 4000) + "5 lock 7 name=y; 5 queued 7 name=y; 6 lock 8 name=y; 6 queued 8 name=y"},
		{"a writer that is queued late", "broken", taken(1, reads, 0, 3000) + "10 lock 9 mode=write; 2500 queued 9;" + taken(4, reads, 2000, 4000) + queue(reads, reads)},
		{"but before anyone passes it", "held", taken(1, reads, 0, 3000) + "10 lock 9 mode=write; 2500 queued 9; 2000 lock 4 mode=read; 2600 queued 4;" + queue(reads, reads)},
		{"writers pass a reader that is never queued", "broken", "10 lock 9 mode=read;" + taken(4, writes, 2000, 4000) + queue(reads, reads)},
		{"readers do", "held", "10 lock 9 mode=read;" + taken(4, reads, 2000, 4000) + queue(reads, reads)},
		{"which a holder has", "broken", taken(1, one, 0, 50) + queue(two, one)},
	})
}

func TestCallsForSeveralNames(t *testing.T) {
	// Calls 2 and 3 are one call, for x and y.
	const both = "10 lock 2 group=2; 10 lock 3 group=2 client=c2 name=y;"
	const granted = both + "11 stored 2; 11 stored 3 name=y; 12 locked 2; 12 locked 3 name=y; 13 lock 9 try; 14 locked 9 result=busy;"
	const readsBoth = "10 lock 2 group=2 mode=read; 10 lock 3 group=2 client=c2 name=y mode=read;"
	hasY := func(words string) string {
		return strings.NewReplacer(" 1;", " 1 name=y;", "deleted", "deleted name=y").Replace(taken(1, "name=y "+words, 0, 5000))
	}
	holdsY := hasY("")
	setup := Setup{Lease: time.Minute, Renews: true, ServerFacts: true}
	checkRules(t, Outcome, setup, []rule{
		{"busy for one of them", "held", holdsY + both + "20 locked 2 result=busy; 20 locked 3 name=y result=busy"},
		{"busy for neither", "broken", both + "20 locked 2 result=busy; 20 locked 3 name=y result=busy"},
		{"granted without one", "broken", both + "11 stored 2; 12 locked 2; 12 locked 3 name=y"},
		{"granted without one, as the other was lost", "broken", both + "11 stored 2; 11 lost 2 cause=evict; 12 locked 2; 12 locked 3 name=y"},
		{"not held, as one was gone", "held", granted + "15 removed 3 name=y cause=evict; 20 unlock 2; 20 unlock 3 name=y; 21 removed 2 by=2 cause=deleted;" +
			"22 unlocked 2 result=not-held; 22 unlocked 3 name=y result=not-held"},
		{"released, and one is left", "broken", granted + "20 unlock 2; 20 unlock 3 name=y; 21 removed 2 by=2 cause=deleted; 22 unlocked 2; 22 unlocked 3 name=y"},
	})
	const crossed = both + "11 stored 2; 10 lock 4 group=4; 10 lock 5 group=4 client=c4 name=y; 11 stored 5 name=y; 4000 end"
	const slowClock = "0 fault cause=skew fault=1 client=c2 value=-300000; 5000 fault-end cause=skew fault=1; 5000 healed; 0 hit cause=pause client=c9;"
	const told = granted + "30 notice 2; 30 notice 3 name=y; 31 unlock 2; 31 unlock 3 name=y;"
	checkRules(t, Liveness, setup, []rule{
		{"it waits for the name that is taken", "held", holdsY + both},
		{"and keeps the other from a waiter", "held", holdsY + both + "11 stored 2; 20 lock 4"},
		{"or the waiter is kept out by nothing", "broken", holdsY + both + "20 lock 4"},
		{"it waits on when both are free", "broken", holdsY + both + "11 stored 2; 7000 end"},
		{"its slow clock wakes it late", "held", holdsY + both + slowClock + "7400 end"},
		{"later than that explains", "broken", holdsY + both + slowClock + "7600 end"},
		{"it waits for its own holds", "broken", granted + "20 lock 4 parent=2 group=4; 20 lock 5 parent=3 group=4 name=y; 90000 end"},
		{"two wait for each other", "broken", crossed},
		{"it would read two names that have only readers", "broken", taken(6, reads, 0, 5000) + hasY(reads) + readsBoth},
		{"one of them has a writer", "held", taken(6, reads, 0, 5000) + hasY(writes) + readsBoth},
		{"or an earlier writer waits for it", "held", taken(6, reads, 0, 5000) + hasY(reads) + "5 lock 7 name=y mode=write;" + readsBoth},
		{"the loss of one name ends both", "limit evict", told + "25 lost 3 name=y cause=evict until=60000"},
		{"nothing does", "broken", told},
	})
	checkRules(t, Exclusion, setup, []rule{
		{"the loss of one name excuses nothing on the other", "broken", granted + "15 lost 3 name=y cause=evict until=60000; 20 lock 4; 21 locked 4; 30 end"},
	})
}

func TestAFaultOnOneNameHoldsUpTheWholeCall(t *testing.T) {
	const (
		both     = firstHolds + "10 lock 2 group=2 shard=a; 10 lock 3 group=2 client=c2 name=y shard=b;"
		givesUp  = both + "5010 give-up 2; 5010 give-up 3 name=y; 12000 locked 2 result=busy; 12000 locked 3 name=y result=busy;"
		fails    = both + "20 hit cause=partition client=c2 until=5000; 5000 locked 2 result=unknown; 5000 locked 3 name=y result=unknown;"
		delaying = "4000 fault cause=delay fault=1; 8000 fault-end cause=delay fault=1; 6 lock 4 client=c2 name=z try; 7 locked 4 name=z result=busy;"
	)
	checkRules(t, Liveness, timed, []rule{
		{"the first name's shard stalls", notBroken, givesUp + "5000 hit cause=stall shard=a until=8000"},
		{"the second's", notBroken, givesUp + "5000 hit cause=stall shard=b until=8000"},
		{"neither's", "broken", givesUp + "5000 hit cause=stall shard=c until=8000"},
		{"a message for the second is held up", notBroken, givesUp + delaying + "5000 hit 3 cause=delay fault=1 client=c2"},
		{"one for another call", "broken", givesUp + delaying + "5000 hit 4 cause=delay fault=1 client=c2"},
	})
	patient := timed
	patient.Grace, patient.RidesOut = 2*time.Second, true
	checkRules(t, Liveness, patient, []rule{
		{"it had been granted one name in vain", notBroken, fails + "11 stored 3 name=y; 5001 removed 3 by=3 name=y cause=deleted"},
		{"it had been granted none", "broken", fails},
	})
}

func TestAHandedOverLease(t *testing.T) {
	const waits = "0 lock 1; 0 stored 1; 0 locked 1; 1 lock 2; 20000 unlock 1; 20001 removed 1 by=1 cause=deleted; 20002 locked 2; 24000 notice 2; 24001 unlock 2;"
	const paused = "20010 hit cause=pause client=c2 until=23990;"
	checkRules(t, Liveness, Setup{Lease: time.Minute, Renews: true, ServerFacts: true}, []rule{
		{"slept through", "held", waits + paused + "20001 stored 2 by=1 until=24100"},
		{"not renewed", "broken", waits + "20001 stored 2 by=1 until=24100"},
		{"its own request got too short a lease", "broken", waits + paused + "20001 stored 2 by=2 until=24100"},
		{"the lease that it was handed went on", "broken", waits + paused + "20001 stored 2 by=1 until=80000"},
	})
}

func TestAHandOverThatTheNextPrimaryRepeats(t *testing.T) {
	const lost = "0 lock 9; 0 lock 1; 1 stored 1 by=9 until=40; 2 locked 1; 3 renewed 1 until=300; 5 lost 1 cause=failover until=300;" +
		"3 lock 2; 50 locked 2; 60 unlock 2; 100 unlock 1;"
	const lapses = "40 removed 1 node=n2 cause=expired;"
	checkRules(t, Exclusion, Setup{}, []rule{
		{"its short lease runs out", "limit failover", lost + lapses + "6 stored 1 by=9 node=n2 until=40"},
		{"it still stands", "broken", lost + "6 stored 1 by=9 node=n2 until=80"},
		{"the holder's own request had restored it", "broken", lost + lapses + "6 stored 1 by=1 node=n2 until=40"},
		{"the holder had renewed it since", "broken", lost + lapses + "6 stored 1 by=9 node=n2 until=40; 9 renewed 1 node=n2 until=40"},
	})
}

func TestReadsUnderAReadHold(t *testing.T) {
	torn := taken(1, reads, 0, 50) + taken(2, writes, 10, 40) + "1 read 1; 11 read 2; 12 write 2 version=1; 20 read 1 version=1; 60 breach;"
	checkRules(t, Data, Setup{Invariant: true}, []rule{
		{"a write in between", "broken", torn},
		{"once the reader was lost", "limit evict", torn + "5 lost 1 cause=evict"},
		{"lost only after the write", "broken", torn + "15 lost 1 cause=evict"},
	})
}

func TestOncePerTick(t *testing.T) {
	const twice = "10 stored client=a; 11 ran client=a value=7; 30 stored client=b; 31 ran client=b value=7;"
	checkRules(t, Data, Setup{Invariant: true}, []rule{
		{"once for each tick", "held", "11 ran client=a value=7; 31 ran client=b value=8"},
		{"twice", "broken", twice},
		{"the marker was lost", "limit failover", twice + "20 lost cause=failover"},
		{"and a third run followed", "broken", twice + "20 lost cause=failover; 40 ran client=c value=7"},
		{"in an earlier tick", "broken", "1 stored client=b; 2 ran client=b value=6; 3 lost cause=evict; 10 stored client=a; 11 ran client=a value=7; 12 ran client=b value=7"},
		{"before the first claim", "broken", twice + "5 lost cause=failover"},
		{"after the second run", "broken", twice + "35 lost cause=failover"},
		{"it would have lasted", "limit evict", twice + "20 lost cause=evict until=30"},
		{"it would have run out anyway", "broken", twice + "20 lost cause=evict until=29"},
		{"after both claims", "broken", twice + "30.5 lost cause=evict"},
		{"nobody forced it", "broken", twice + "20 lost cause=forced"},
		{"before the claim that renewed it", "broken", "1 stored client=a; 2 lost cause=evict; 10 renewed client=a; 11 ran client=a value=7; 12 ran client=b value=7"},
		{"beside a lock that nobody else wants", "held", "0 lock 1 name=y; 1 locked 1 name=y; 11 ran client=a value=7"},
		{"another job's was", "broken", twice + "20 lost name=y cause=failover"},
	})
	checkRules(t, Data, Setup{Invariant: true, FullAcks: true}, []rule{{"every replica had it", "broken", twice + "20 lost cause=failover"}})
}

func TestImpossibleDemandsAreRefused(t *testing.T) {
	for fields, want := range map[string]string{
		`"mode":"shared"`:                    "read, write",
		`"permits":2`:                        `"size"`,
		`"permits":4,"size":3`:               "4 of 3",
		`"permits":-1,"size":3`:              "-1 of 3",
		`"mode":"READ","permits":1,"size":3`: "not both",
	} {
		_, err := ReadHistory(strings.NewReader(`{"at":"2025-01-31T09:30:00Z","kind":"lock","call":1,"client":"a","name":"x",` + fields + `}`))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", fields, err, want)
		}
	}
}

func TestCallsThatContradictThemselvesAreRefused(t *testing.T) {
	const both = "10 lock 2 group=2; 10 lock 3 group=2 client=c2 name=y; 12 locked 2;"
	for steps, want := range map[string]string{
		both + "12 locked 3 name=y; 12 unlock 2":    "",
		both + "12 locked 3 name=y group=2":         "",
		both + "12 locked 3 name=y group=4":         `or "group"`,
		"0 lock 1; 1 locked 1 group=1":              `or "group"`,
		both + "10 lock 4 group=2 client=c2":        "one call for each name",
		"0 ran client=a value=-5":                   "from 1",
		"0 ran value=5":                             `"client"`,
		both + "20 end":                             "",
		both + "13 unlock 2":                        "all of its names or none",
		both + "13 unlock 2; 14 locked 3 name=y":    "all of its names or none",
		both + "12 locked 3 name=y result=busy":     "one result",
		"0 lock 1 mode=read; 1 locked 1 mode=read":  "",
		"0 lock 1; 1 locked 1 mode=write":           "",
		"0 lock 1 mode=read; 1 locked 1 mode=write": `another "mode"`,
		"0 lock 1; 1 locked 1 mode=read":            `another "mode"`,
		"0 lock 1 " + one + "; 1 locked 1 " + two:   `another "mode"`,
	} {
		if _, err := shuffledCopy(script(Setup{}, steps), 1); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", steps, err, want)
		}
	}
}
