// Package ensemble is three ZooKeeper servers. Writes travel between them as messages, so a
// server may lag; failure detection and elections are decided from what the kernel knows.
package ensemble

import (
	"fmt"
	"slices"
	"time"

	"github.com/locksim/locksim/internal/dice"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/zkserver"
)

// Timings scale with the lease. At 30 s they are those of ZooKeeper's sample configuration.
const (
	ticksPerLease = 15
	syncLimit     = 5 // ticks of silence after which a leader and a follower part
)

// Config is what the ensemble needs to know of a scenario.
type Config struct {
	Lease      time.Duration // the session timeout
	Contenders int
}

// Ensemble implements observe.Topology.
type Ensemble struct {
	Config
	k       *observe.World
	dice    dice.Dice
	tick    time.Duration
	members []*member
	clients map[*observe.Host]int // how many each process has started
	facts

	latest      *term
	committed   []*entry
	lastSession int64
	promises    map[int64]promise // by session

	ballot    *kernel.Timer
	undecided time.Duration // no election ends before this
}

// member is one server.
type member struct {
	e    *Ensemble
	host *observe.Host
	clock

	// These are on disk.
	data    *zkserver.Server
	log     []*entry
	applied int
	epoch   int64

	term    *term // nil while it is down or has no leader
	link    *link // to the leader, if it follows
	outages []*observe.Strike
	blame   *observe.Strike // why it last stopped serving
	peers   []*peer
}

// New adds the servers to k, with a leader already elected.
func New(k *observe.World, config Config) *Ensemble {
	e := &Ensemble{
		Config: config, k: k, dice: k.Dice.For("ensemble"), tick: config.Lease / ticksPerLease, clients: map[*observe.Host]int{},
		facts: facts{k: k, lines: map[string]*line{}}, promises: map[int64]promise{},
	}
	for i := range 3 {
		m := &member{e: e, data: zkserver.New()}
		m.host = k.AddNode(fmt.Sprint("zk-", i+1), m)
		e.members = append(e.members, m)
	}
	e.inaugurate(e.members[0], e.members[1:])
	k.After(e.tick, e.pulse)
	return e
}

// pulse runs at every tick.
func (e *Ensemble) pulse() {
	e.k.After(e.tick, e.pulse)
	for _, m := range e.members {
		if m.term == nil || m.host.Frozen() {
			continue
		}
		if !m.leads() {
			if m.link.timedOut() {
				m.resign(m.link.blame)
			}
			continue
		}
		for _, l := range slices.Clone(m.term.links) {
			if l.timedOut() {
				l.dropFollower()
			}
		}
		if m.leads() {
			m.term.expireSessions()
		}
	}
}

func (m *member) leads() bool { return m.term != nil && m.term.leader == m }
func (m *member) down() bool  { return len(m.outages) > 0 }

func (e *Ensemble) member(h *observe.Host) *member { return e.members[h.Index-1] }

func (e *Ensemble) memberAt(addr string) *member {
	return e.members[slices.IndexFunc(e.members, func(m *member) bool { return m.host.Addr == addr })]
}

// Primary implements observe.Topology. During an election it is the last leader.
func (e *Ensemble) Primary(string) *observe.Host { return e.latest.leader.host }

// Serves implements observe.Topology. Only its own clients miss a follower, unless the majority needs it.
func (e *Ensemble) Serves(server *observe.Host) (shard string, noticed bool) {
	t := e.latest
	return "", server == t.leader.host || !slices.ContainsFunc(t.links, func(l *link) bool {
		return l.follower.host != server && l.follower.link == l && e.inTouch(t.leader, l.follower)
	})
}

// NeedsPeers implements observe.Topology. A server that is cut off holds up every write until it gives up its majority.
func (e *Ensemble) NeedsPeers() bool { return true }

func (e *Ensemble) inTouch(a, b *member) bool {
	_, cut := e.k.OutOfTouch(a.host, b.host)
	return !cut
}
