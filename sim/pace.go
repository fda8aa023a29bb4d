package sim

import (
	"cmp"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/dice"
	"github.com/locksim/locksim/internal/seededruntime"
)

// paced returns the scenario with the Hold and Think that the seed chooses, where they are unset.
func (s Scenario) paced(seed uint64) Scenario {
	d := dice.Dice(seed).For("pace")
	// Everyone waits through everyone else's critical section, so crowds get much shorter ones.
	crowd := time.Duration(s.Clients * s.Threads)
	longest := min(3*s.Lease, max(300*s.Lease/(crowd*crowd), 10*time.Millisecond))
	hold := d.Between(longest/9, longest)
	if d.Intn(3) == 0 {
		hold = d.Scale(time.Millisecond, longest/9)
	}
	s.Hold = cmp.Or(s.Hold, max(hold.Round(time.Millisecond), time.Millisecond))
	think := [...]time.Duration{d.Scale(time.Millisecond, s.Hold), d.Between(0, 2*s.Hold), d.Scale(time.Millisecond, 3*s.Lease)}[d.Intn(3)]
	s.Think = cmp.Or(s.Think, min(max(think.Round(time.Millisecond), time.Millisecond), maxLeasesLong*s.Lease))
	return s
}

// space is what the plans of a resolved and paced scenario are drawn from.
func (s Scenario) space() faults.Space {
	span := max(time.Duration(s.acquisitions())*s.Hold/3, time.Duration(s.Rounds-1)*(s.Hold+s.Think)/2)
	return faults.Space{
		Kinds: s.Faults, Clients: s.Clients, Servers: s.servers(),
		Acquisitions: s.acquisitions(), Span: min(span, 24*time.Hour), Lease: s.Lease, Steps: seededruntime.Active(),
		Linger: s.Topology.backEnd().OneAddress, FailoverTimeout: s.FailoverTimeout,
	}
}
