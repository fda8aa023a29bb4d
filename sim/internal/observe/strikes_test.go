package observe_test

import (
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
)

const length = 10 * time.Second

func TestWhomAFaultHoldsUp(t *testing.T) {
	for name, c := range map[string]struct {
		fault faults.Fault
		a, b  time.Duration // when each has its reply
		early int           // requests that run during the fault
	}{
		"pause":          {faults.Fault{Kind: faults.Pause}, length, 0, 1},
		"pause of b":     {faults.Fault{Kind: faults.Pause, Client: 2}, 0, length, 1},
		"stall":          {faults.Fault{Kind: faults.Stall}, length, length, 0},
		"client's links": {faults.Fault{Kind: faults.Partition, Mode: faults.ClientLinks}, length, 0, 1},
		"server's links": {faults.Fault{Kind: faults.Partition, Mode: faults.ServerLinks}, length, length, 0},
		"store's links":  {faults.Fault{Kind: faults.Partition, Mode: faults.StoreLinks}, 0, 0, 2},
		"requests only":  {faults.Fault{Kind: faults.Partition, Mode: faults.OneLink, OneWay: faults.Request}, length, 0, 1},
		"replies only":   {faults.Fault{Kind: faults.Partition, Mode: faults.OneLink, OneWay: faults.Reply}, length, 0, 2},
		"late request":   {faults.Fault{Kind: faults.Delay, Mode: faults.Request}, length, 0, 1},
		"late reply":     {faults.Fault{Kind: faults.Delay, Mode: faults.Reply}, length, 0, 2},
	} {
		t.Run(name, func(t *testing.T) {
			c.fault.Length = length
			answered, early := [2]time.Duration{-1, -1}, 0
			w := play(t, 1, faults.Plan{c.fault}, func(w *world) {
				for i, host := range []*observe.Host{w.a, w.b} {
					w.connect(host, func(conn net.Conn) {
						if reply, _ := ask(conn, host.Name); reply == host.Name {
							answered[i] = time.Since(w.Start())
						}
					})
				}
				w.After(length/2, func() { early = len(w.received) })
			})
			if !soonAfter(answered[0], c.a) || !soonAfter(answered[1], c.b) || early != c.early {
				t.Errorf("answered at %v, with %d requests run early; want %v, %v and %d", answered, early, c.a, c.b, c.early)
			}
			if ends := w.logged(model.FaultEnd); w.Fired[c.fault.Kind] != 1 || len(ends) != 1 || !soonAfter(ends[0].At, length) {
				t.Errorf("fired %v, and ended %+v", w.Fired, ends)
			}
		})
	}
}

func TestADroppedRequestNeverRunsButADroppedReplyHas(t *testing.T) {
	for mode, runs := range map[faults.Mode]int{faults.Request: 0, faults.Reply: 1} {
		var err error
		w := play(t, 1, faults.Plan{{Kind: faults.Drop, Mode: mode}}, func(w *world) {
			w.connect(w.a, func(conn net.Conn) { _, err = ask(conn, "x") })
		})
		if !errors.Is(err, io.EOF) || len(w.received) != runs || w.closed != 1 {
			t.Errorf("%s: got %v, and the server saw %q and %d closes", mode, err, w.received, w.closed)
		}
	}
}

func TestOverlappingPausesHoldAHostsEventsUntilTheLastEnds(t *testing.T) {
	var ran time.Duration
	plan := faults.Plan{{Kind: faults.Pause, Length: length}, {Kind: faults.Pause, At: length / 2, Length: length}}
	play(t, 1, plan, func(w *world) { w.a.After(time.Second, func() { ran = w.Now() }) })
	if !soonAfter(ran, length*3/2) {
		t.Errorf("the event ran at %v", ran)
	}
}

func TestACrashEndsAHostsEventsAndConnections(t *testing.T) {
	var replaced time.Duration
	w := play(t, 1, faults.Plan{{Kind: faults.Crash, At: time.Second, Length: length}}, func(w *world) {
		w.OnCrash = func(dead *observe.Host) {
			if replaced = w.Now(); dead != w.a || !dead.Dead() || w.closed != 1 {
				t.Errorf("%s is replaced, and the server has seen %d closes", dead.Name, w.closed)
			}
		}
		w.a.After(2*time.Second, func() { t.Error("a dead host's event ran") })
		w.connect(w.a, func(net.Conn) { w.a.Sleep(w.t.Context(), kernel.Order{}, time.Hour) })
	})
	if living := w.Hosts(observe.Client); !soonAfter(replaced, time.Second+length) || len(living) != 1 || living[0] != w.b {
		t.Errorf("replaced at %v, with %d clients living", replaced, len(living))
	}
}

func TestAFaultStrikesWhoeverReachesItsMoment(t *testing.T) {
	w := play(t, 1, faults.Plan{{Kind: faults.Pause, Moment: faults.Granted, Nth: 2, Length: length}}, func(w *world) {
		reach := func(at time.Duration, m faults.Moment, h *observe.Host) {
			w.After(at, func() { w.Moment(m, observe.Where{Client: h}) })
		}
		reach(1*time.Second, faults.Granted, w.a)
		reach(2*time.Second, faults.Released, w.a)
		reach(3*time.Second, faults.Granted, w.b)
		reach(4*time.Second, faults.Granted, w.a)
	})
	if struck := w.logged(model.Fault); len(struck) != 1 || struck[0].Client != "b" || struck[0].At != 3*time.Second {
		t.Errorf("got %+v", struck)
	}
}

func TestHealWaitsForFaultsUnderWayAndDropsTheRest(t *testing.T) {
	var healed time.Duration
	plan := faults.Plan{{Kind: faults.Stall, Length: length}, {Kind: faults.Pause, Moment: faults.Granted, Length: length}}
	w := play(t, 1, plan, func(w *world) {
		w.After(time.Second, func() {
			w.Heal(func(time.Duration) { healed = w.Now() })
			w.Moment(faults.Granted, observe.Where{Client: w.a})
		})
	})
	if !soonAfter(healed, length) || w.Fired[faults.Pause] != 0 || w.Troubled() {
		t.Errorf("healed at %v, having fired %v", healed, w.Fired)
	}
}

func TestAStallTouchesAClientForAsLongAsItWaits(t *testing.T) {
	const s = time.Second
	for deadline, want := range map[time.Duration]time.Duration{s: observe.ReadTimeout, 20 * s: 20 * s, 50 * s: 40 * s} {
		w := play(t, 1, faults.Plan{{Kind: faults.Stall, Length: 40 * s}}, func(w *world) {
			w.connect(w.a, func(conn net.Conn) {
				_ = conn.SetReadDeadline(time.Now().Add(deadline))
				_, _ = ask(conn, "hello")
			})
		})
		hits := slices.DeleteFunc(w.logged(model.Hit), func(e model.Event) bool { return e.Client != "a" })
		if len(hits) == 0 || !soonAfter(hits[0].Until, want) {
			t.Errorf("with a deadline of %v: got %+v, want a hit until %v", deadline, hits, want)
		}
	}
}
