package observe

import (
	"fmt"
	"time"

	"github.com/locksim/locksim/internal/dice"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/kernel"
)

// Switch is a goroutine of a client losing its turn, the Nth time that the client comes to a site.
type Switch struct {
	Client int
	Site   string
	Nth    int
	For    time.Duration
}

// The checkers allow a running process a millisecond to react. So its switches may take LongestSwitch
// in a row, and a quarter of the time after that. To hold it up for longer is a pause.
const (
	LongestSwitch = 400 * time.Microsecond
	switchShare   = 4
)

// switcher decides where goroutines lose their turn.
type switcher struct {
	// Switches are those that have happened.
	Switches []Switch

	given   map[Switch]time.Duration // by all but For; nil if the seed draws them
	dice    dice.Dice
	hot     uint64 // of 256 sites, how many have switches
	eager   int    // a hot site has one at its nth visit with odds of eager to n
	clients []visits
}

// visits is what the switcher knows of a client and its successors.
type visits struct {
	sites   []siteVisits  // by Site.ID
	repaid  time.Duration // when its switches so far will have been made up for
	strikes []*Strike     // that wait for a number of its steps
}

type siteVisits struct {
	count int
	dice  dice.Dice
	hot   bool
}

// Interleave has goroutines lose their turn exactly where given says or, if that is nil, where the seed does.
// Call it before Run, on the seeded runtime.
func (w *World) Interleave(clients int, given []Switch) {
	w.clients = make([]visits, clients+1)
	if given != nil {
		w.given = map[Switch]time.Duration{}
	}
	for _, s := range given {
		w.given[Switch{s.Client, s.Site, s.Nth, 0}] = s.For
	}
	// A few busy sites find more than a little everywhere: they do not use up each other's time.
	d := w.Dice.For("switches")
	w.hot, w.eager, w.dice = [...]uint64{0, 2, 6, 6, 16, 48}[d.Intn(6)], [...]int{1, 4, 32}[d.Intn(3)], d
	w.OnPoint(w.atPoint)
}

func (w *World) atPoint(at *kernel.Host, site *kernel.Site, othersReady bool) time.Duration {
	h := w.hosts[at.ID()]
	client := &w.clients[h.Index]
	if len(client.strikes) > 0 {
		w.countStep(h, site)
	}
	if site.ID >= len(client.sites) {
		client.sites = append(client.sites, make([]siteVisits, site.ID+64-len(client.sites))...)
	}
	v := &client.sites[site.ID]
	if v.count++; v.count == 1 {
		v.dice = w.dice.For(site.Name)
		draw := v.dice.Uint64() % 256
		v.hot = draw < w.hot || site.Own && draw < 4*w.hot
	}
	s := Switch{h.Index, site.Name, v.count, 0}
	if w.given != nil {
		if s.For = w.given[s]; s.For > 0 {
			w.tellSwitch(h, site, s)
		}
	} else if v.hot {
		s.For = w.drawSwitch(client, dice.Dice(dice.Mix(uint64(v.dice), uint64(v.count<<8|h.Index))), v.count, othersReady)
	}
	if s.For > 0 {
		w.Switches = append(w.Switches, s)
	}
	return s.For
}

func (w *World) drawSwitch(client *visits, d dice.Dice, nth int, othersReady bool) time.Duration {
	if d.Intn(w.eager+nth) >= w.eager {
		return 0
	}
	if d.Intn(3) > 0 {
		lag, now := d.Between(LongestSwitch/20, LongestSwitch).Truncate(time.Microsecond), time.Since(w.Start())
		if repaid := max(client.repaid, now) + lag*switchShare; repaid <= now+LongestSwitch*switchShare {
			client.repaid = repaid
			return lag
		}
	}
	if othersReady {
		return 1
	}
	return 0
}

// tellSwitch puts a switch that was asked for in the history. The seed's own are too many to tell.
func (w *World) tellSwitch(h *Host, site *kernel.Site, s Switch) {
	w.Refresh()
	length := "until the others have run"
	if s.For >= time.Microsecond {
		length = "for " + s.For.String()
	}
	w.Infer(model.Event{
		Kind: model.Switch, Client: h.Name, Until: w.Now() + s.For,
		Text: fmt.Sprintf("a goroutine of %s loses its turn at %s, %s", h.Name, w.place(site), length),
	})
}

// place names the site that the calling goroutine is at.
func (w *World) place(site *kernel.Site) string {
	if site.Standard {
		if caller := w.Caller(); caller != "" {
			return site.Name + ", called from " + caller
		}
	}
	return site.Name
}

// countStep brings on the faults that waited for this step of a client.
func (w *World) countStep(h *Host, site *kernel.Site) {
	client := &w.clients[h.Index]
	for _, s := range append([]*Strike(nil), client.strikes...) {
		if s.Step--; s.Step == 0 {
			w.Refresh()
			client.strikes = without(client.strikes, s)
			s.Client, s.place = h, " at "+w.place(site)
			s.apply()
		}
	}
}
