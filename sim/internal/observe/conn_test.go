package observe_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
)

func TestEventsGoByTimeAndThenAsTheyWereSet(t *testing.T) {
	var got []string
	play(t, 1, nil, func(w *world) {
		set := func(name string, d time.Duration) *kernel.Timer {
			return w.After(d, func() { got = append(got, fmt.Sprint(name, " ", w.Now())) })
		}
		set("late", 2*time.Second)
		set("first", time.Second)
		set("cancelled", time.Second).Cancel()
		set("second", time.Second)
		set("overdue", -time.Second)
		set("after the end", time.Hour)
	})
	if want := []string{"overdue 0s", "first 1s", "second 1s", "late 2s"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPostsGoByHostAndOrderHoweverTheyRaced(t *testing.T) {
	var got []string
	play(t, 1, nil, func(w *world) {
		post := func(h *observe.Host, rank int, id int64, text string) {
			order := kernel.Order{Rank: rank, ID: id, Text: func() string { return text }}
			w.Go(func() { h.Post(order, func() { got = append(got, text) }) })
		}
		post(w.b, kernel.RankRecord, 0, "other host")
		post(w.a, kernel.RankWrite, 1, "x")
		post(w.a, kernel.RankThread, 0, "later rank")
		post(w.a, kernel.RankWrite, 2, "higher id")
		post(w.a, kernel.RankWrite, 1, "y")
	})
	if want := []string{"x", "y", "higher id", "later rank", "other host"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheSeedDecidesTheRun(t *testing.T) {
	run := func(seed uint64) *world {
		return play(t, seed, nil, func(w *world) {
			for i := range 8 {
				w.connect([]*observe.Host{w.a, w.b}[i%2], func(conn net.Conn) {
					for round := range 3 {
						text := fmt.Sprint(i, round)
						if reply, err := ask(conn, text); reply != text {
							t.Errorf("asked %q, and got %q, %v", text, reply, err)
						}
					}
				})
			}
		})
	}
	first := run(1)
	if len(first.received) != 24 || first.closed != 8 {
		t.Fatalf("the server saw %d requests and %d closes", len(first.received), first.closed)
	}
	for range 10 {
		if again := run(1); again.Digest != first.Digest || !slices.Equal(again.received, first.received) {
			t.Fatalf("one seed gave %q, and then %q", first.received, again.received)
		}
	}
	if other := run(2); other.Digest == first.Digest || slices.Equal(other.received, first.received) {
		t.Error("another seed gave the same run")
	}
}

func TestAPipeKeepsItsOrderUntilItIsCut(t *testing.T) {
	var got []int
	play(t, 1, nil, func(w *world) {
		pipe := w.NewPipe(w.a, w.server)
		for i := range 30 {
			pipe.Send(observe.Packet{Deliver: func() {
				if !soonAfter(w.Now(), kernel.MinLatency) {
					t.Errorf("packet %d arrived at %v", i, w.Now())
				}
				if got = append(got, i); len(got) == 20 {
					pipe.Cut()
				}
			}})
		}
	})
	if len(got) != 20 || !slices.IsSorted(got) {
		t.Errorf("got %v", got)
	}
}

func TestAReadEndsAtItsDeadline(t *testing.T) {
	var took time.Duration
	var err error
	play(t, 1, nil, func(w *world) {
		w.connect(w.a, func(conn net.Conn) {
			start := time.Now()
			_ = conn.SetReadDeadline(start.Add(time.Second))
			_, err = conn.Read(make([]byte, 1))
			took = time.Since(start)
		})
	})
	if !errors.Is(err, os.ErrDeadlineExceeded) || !soonAfter(took, time.Second) {
		t.Errorf("got %v after %v", err, took)
	}
}

func TestAnUnknownAddressRefuses(t *testing.T) {
	var err error
	play(t, 1, nil, func(w *world) { w.Go(func() { _, err = w.a.Dial("nobody:1") }) })
	if !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("got %v", err)
	}
}

func TestTheEndOfTheRunFreesASleeper(t *testing.T) {
	var slept []bool
	play(t, 1, nil, func(w *world) {
		w.Go(func() {
			for _, d := range []time.Duration{time.Second, time.Hour} {
				slept = append(slept, w.a.Sleep(w.t.Context(), kernel.Order{}, d))
			}
		})
	})
	if !slices.Equal(slept, []bool{true, false}) {
		t.Errorf("the sleeps reported %v", slept)
	}
}
