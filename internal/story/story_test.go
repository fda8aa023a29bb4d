package story_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/internal/story/storytest"
	"github.com/locksim/locksim/model"
)

func ExampleTell() {
	fmt.Println(strings.Join(story.Tell(storytest.Failover("order:1")), "\n"))
	// Output:
	// 0.100s: client-1 asks for lock "order:1".
	// 0.101s: redis-1 stores client-1's lock, to expire at 30.101s.
	// 0.102s: client-1 is told that it holds lock "order:1" (token 7).
	// 0.103s: Fault (failover): the primary redis-1 dies.
	// 0.110s: client-1 reads "order:1" from db: unpaid.
	// 0.900s: client-2 asks for lock "order:1".
	// 3.103s: redis-2 is promoted.
	// 3.103s: The new primary redis-2 does not have client-1's lock, which redis-1 promised to keep until 30.101s. client-1 still believes that it holds it.
	// 3.300s: redis-2 stores client-2's lock, to expire at 33.300s.
	// 3.301s: client-2 is told that it holds lock "order:1" (token 8). client-1 still believes that it holds it too.
	// 3.310s: client-2 reads "order:1" from db: unpaid.
	// 5.000s: client-1 sets "order:1" in db to paid.
	// 5.005s: client-1 finishes and releases lock "order:1".
	// 5.007s: client-1 is told that lock "order:1" was no longer its own.
	// 7.000s: client-2 sets "order:1" in db to cancelled.
	// 7.005s: client-2 finishes and releases lock "order:1".
	// Looking back. Violation at 3.301s: client-1 and client-2 both held order:1. Cause: failover.
}

func ExampleTimeline() {
	h, v := storytest.Failover("order:1")
	fmt.Print(story.Timeline(h, v, 78))
	// Output:
	// client-1  .........============================================
	// client-2                         ...............==============================
	// redis-1       # client-1 ##############
	// redis-2                               X    # client-2 ########################
	// db                           r                       r   w              w
	// failover                ! redis-1 !!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!
	// violation                                       ^^^^^^^^^^^^^^^
	//           |0.100s  |0.102s   |0.110s  |3.103s   |3.301s  |5.000s   |5.007s
	// . waiting  = holds  ~ still at work  # stored  X lost  r/w read/write  ! fault
	// ^ violation  (time is not to scale)
}

func TestWholeRunIncludesBystanders(t *testing.T) {
	h, _ := storytest.Failover("order:1")
	text := strings.Join(story.Tell(h, model.Violation{}), "\n")
	if !strings.Contains(text, "client-3 stops") || strings.Contains(text, "Violation") {
		t.Errorf("want client-3's pause and no violation:\n%s", text)
	}
}

func TestLongRunIsCutButKeepsItsFault(t *testing.T) {
	h := storytest.Long(50_000)
	h.Events = append(h.Events, model.Event{At: time.Hour, Kind: model.Fault, Fault: 1, Cause: "stall", Text: "the last fault"})
	lines := story.Tell(h, model.Violation{})
	if text := strings.Join(lines, "\n"); len(lines) > 61 || !strings.Contains(text, "the last fault") || !strings.Contains(text, "left out") {
		t.Errorf("got %d lines:\n%s", len(lines), text)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	h, v := storytest.Failover(storytest.Hostile)
	for i := range h.Events {
		h.Events[i].Client += storytest.Hostile
		h.Events[i].Node += storytest.Hostile
		h.Events[i].Text += storytest.Hostile + "\xff"
	}
	lines := append(story.Tell(h, v), strings.Split(story.Timeline(h, v, 200), "\n")...)
	for _, line := range lines {
		if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return !strconv.IsPrint(r) }) {
			t.Errorf("a terminal would obey part of %q", line)
		}
	}
	if want := `</script><b>x|y\n\x1b[31m`; !strings.Contains(lines[0], want) {
		t.Errorf("%q lacks %q", lines[0], want)
	}
}

func TestTimelineFitsAnyPartOfAHistory(t *testing.T) {
	whole, v := storytest.Failover("order:1")
	for from := range whole.Events {
		for to := from; to <= len(whole.Events); to++ {
			h, width := model.History{Events: whole.Events[from:to]}, 40+3*to
			for line := range strings.Lines(story.Timeline(h, v, width)) {
				if utf8.RuneCountInString(line) > width+1 {
					t.Fatalf("events %d to %d: %q is wider than %d", from, to, line, width)
				}
			}
		}
	}
}

func TestLateWriteIsExplained(t *testing.T) {
	const s = time.Second
	h := model.History{Events: []model.Event{
		{At: 1 * s, Kind: model.Lock, Client: "a", Name: "n", Hold: 1},
		{At: 2 * s, Kind: model.Locked, Client: "a", Name: "n", Hold: 1, Result: model.OK, Until: 5 * s},
		{At: 6 * s, Kind: model.Lock, Client: "b", Name: "n", Hold: 2},
		{At: 7 * s, Kind: model.Locked, Client: "b", Name: "n", Hold: 2, Result: model.OK},
		{At: 8 * s, Kind: model.Write, Node: "db", Name: "row", Hold: 2, Sent: 7 * s, Result: model.OK},
		{At: 9 * s, Kind: model.Write, Node: "db", Name: "row", Hold: 1, Sent: 3 * s, Result: model.OK},
	}}
	text := strings.Join(story.Tell(h, model.Violation{At: 9 * s, Name: "row", Text: "an update was lost"}), "\n")
	for _, want := range []string{"a has not finished", "Its hold ended at 5.000s, but the write was on its way since 3.000s", "No fault excuses"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestAStuckWaiterMeetsTheRecordInItsWay(t *testing.T) {
	const s = time.Second
	h := model.History{Events: []model.Event{
		{At: 1 * s, Kind: model.Lock, Client: "a", Name: "n", Hold: 1},
		{At: 2 * s, Kind: model.Stored, Node: "redis", Name: "n", Hold: 1},
		{At: 3 * s, Kind: model.Fault, Fault: 1, Cause: "crash", Client: "a", Text: "a crashes"},
		{At: 4 * s, Kind: model.Lock, Client: "b", Name: "n", Hold: 2},
		{At: 99 * s, Kind: model.End},
	}}
	text := strings.Join(story.Tell(h, model.Violation{At: 60 * s, Until: 99 * s, Name: "n", Holds: []int64{2}}), "\n")
	if !strings.Contains(text, "a's lock, with no expiry") || !strings.Contains(text, "a crashes") {
		t.Errorf("want the record and the crash:\n%s", text)
	}
}

// tells checks the story of v for each of the parts, or for its absence if it starts with "!".
func tells(t *testing.T, events []model.Event, v model.Violation, parts ...string) {
	t.Helper()
	text := strings.Join(story.Tell(model.History{Events: events}, v), "\n")
	for _, part := range parts {
		if part, absent := strings.CutPrefix(part, "!"); strings.Contains(text, part) == absent {
			t.Errorf("%q: want absent %v in:\n%s", part, absent, text)
		}
	}
}

func TestUntracedBreachNamesTheFaults(t *testing.T) {
	events := []model.Event{
		{At: 1, Kind: model.Fault, Fault: 1, Cause: "crash", Client: "client-1"},
		{At: 2, Kind: model.FaultEnd, Fault: 1, Cause: "crash"},
		{At: 3, Kind: model.Fault, Fault: 2, Cause: "clock", Node: "redis-1"},
		{At: 3, Kind: model.FaultEnd, Fault: 2, Cause: "clock"},
		{At: 4, Kind: model.Fault, Fault: 3, Cause: "evict", Node: "redis-1"},
		{At: 5, Kind: model.FaultEnd, Fault: 3, Cause: "evict"},
		{At: 6, Kind: model.Note, Text: "gateway runs charge for client-1.2"},
		{At: 7, Kind: model.Breach, Text: "charged twice"},
	}
	v := model.Violation{At: 7, Text: "The data is wrong: charged twice. "}
	tells(t, events, v, "charged twice. It happened under these faults: crash, clock, evict.", "!excuses", "!Looking back",
		"A new process starts in place of client-1.", "client-1.2 is the process that replaced client-1", "!is over", "!speed")
	tells(t, events[6:], v, "without any fault")
}

func TestInvariantNamesALockByItsID(t *testing.T) {
	for _, c := range []struct{ ours, other, said string }{
		{"lock:inv-1", "lock:inv-10", "inv-1 was charged 2 times"},
		{"{inv-1}:mutex", "{inv-2}:mutex", `"inv-1" was charged 2 times`},
		{"lock:order:1", "lock:order:2", "the lock let order:1 be charged 2 times"},
		{"lock/alice", "lock/malice", "alice's balance is wrong"},
	} {
		events := []model.Event{
			{At: 1, Kind: model.Stored, Name: c.ours}, {At: 2, Kind: model.Stored, Name: c.other},
			{At: 3, Kind: model.Breach, Text: c.said},
		}
		tells(t, events, model.Violation{At: 3, Text: c.said}, "stores lock "+story.Quote(c.ours), "!"+c.other)
	}
	events := []model.Event{{At: 1, Kind: model.Stored, Name: "order:1"}, {At: 2, Kind: model.Stored, Name: "order:2"}, {At: 3, Kind: model.Breach}}
	tells(t, events, model.Violation{At: 3, Text: "an order was charged 2 times"}, "order:1", "order:2")
}

func TestLateReleaseComesWithItsPause(t *testing.T) {
	events := []model.Event{
		{At: 1, Kind: model.Lock, Client: "late", Name: "n", Hold: 1},
		{At: 2, Kind: model.Fault, Fault: 1, Cause: "pause", Client: "late", Text: "late stops"},
		{At: 3, Kind: model.FaultEnd, Fault: 1, Cause: "pause"},
		{At: 4, Kind: model.Lock, Client: "a", Name: "n", Hold: 2},
		{At: 5, Kind: model.Unlock, Client: "late", Name: "n", Hold: 1},
		{At: 6, Kind: model.Removed, Name: "n", Hold: 2, By: 1, Cause: "deleted"},
		{At: 7, Kind: model.Lock, Client: "b", Name: "n", Hold: 3},
	}
	tells(t, events, model.Violation{At: 8, Name: "n", Holds: []int64{2, 3}}, "late stops", "late finishes and releases")
}

func TestConclusion(t *testing.T) {
	h, v := storytest.Failover("order:1")
	v.At, v.Until, v.Cause, v.Text = 5*time.Second, 0, "store-failover", "At 5.000s it went wrong."
	tells(t, h.Events, v, "A check finds the data wrong", "Looking back. Violation at 5.000s: it went wrong. Cause: the store losing a write in the failover.")
}

func TestFaultsThatWereOverOrElsewhereAreTold(t *testing.T) {
	events := []model.Event{
		{At: 1, Kind: model.Fault, Fault: 1, Cause: "clock", Node: "redis-2", Text: "redis-2's clock jumps"},
		{At: 2, Kind: model.Fault, Fault: 2, Cause: "pause", Client: "c", Text: "c stops"},
		{At: 3, Kind: model.Fault, Fault: 3, Cause: "failover", Node: "redis-1", Text: "redis-1 is cut off"},
		{At: 4, Kind: model.Lock, Client: "a", Name: "n", Hold: 1},
		{At: 5, Kind: model.Stored, Node: "redis-2", Name: "n", Hold: 1, Clock: 900},
		{At: 6, Kind: model.Locked, Client: "a", Name: "n", Hold: 1, Result: model.OK, Token: 900},
		{At: 7, Kind: model.Lock, Client: "b", Name: "n", Hold: 2},
		{At: 8, Kind: model.Stored, Node: "redis-1", Name: "n", Hold: 2, Clock: 20},
		{At: 9, Kind: model.Locked, Client: "b", Name: "n", Hold: 2, Result: model.OK, Token: 20},
		{At: 10, Kind: model.Fault, Fault: 4, Cause: "crash", Client: "c", Text: "c crashes"},
	}
	tells(t, events, model.Violation{At: 9, Name: "n", Holds: []int64{1, 2}, Excused: true, Cause: "failover"},
		"redis-2's clock jumps", "c stops", "!c crashes", "Its clock shows 880µs less than redis-2's did at a's grant.",
		"Cause: failover. Other faults before it: clock, pause.")
}

func TestAStormOfFaultsLeavesRoomAndIsCounted(t *testing.T) {
	events := []model.Event{{Kind: model.Lock, Client: "a", Name: "n", Hold: 1}}
	for i := 1; i <= 200; i++ {
		events = append(events, model.Event{At: time.Duration(i), Kind: model.Fault, Fault: i, Cause: "pause", Client: []string{"a", "z"}[i%2], Text: fmt.Sprint("number ", i)})
	}
	events = append(events, model.Event{At: 300, Kind: model.Locked, Client: "a", Name: "n", Hold: 1, Result: model.OK})
	tells(t, events, model.Violation{At: 300, Name: "n", Holds: []int64{1}}, "number 200.", "number 199.", "a is told that it holds", "(142 lesser steps left out.)")
}

func TestTimelineShowsWhatItCuts(t *testing.T) {
	var h model.History
	for i := range 20 {
		h.Events = append(h.Events, model.Event{At: time.Duration(i), Kind: model.Lock, Client: fmt.Sprint("checkout-service-7d9f8b6c5d-pod-", i), Name: "n", Hold: int64(i + 1)})
	}
	text := story.Timeline(h, model.Violation{}, 100)
	for _, want := range []string{"-pod-1 ", "-pod-13 ", "…", "(6 lanes left out)"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}
