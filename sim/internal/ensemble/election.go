package ensemble

import (
	"cmp"
	"slices"

	"github.com/locksim/locksim/sim/internal/observe"
)

// timedOut reports whether the link has been silent for too long, and notes the fault to blame.
func (l *link) timedOut() bool {
	e, leader := l.follower.e, l.term.leader
	silence, cut := e.k.OutOfTouch(leader.host, l.follower.host)
	if !cut || silence < syncLimit*e.tick {
		return false
	}
	l.blame = cmp.Or(l.blame, e.k.Obstacle(leader.host, l.follower.host))
	return true
}

// dropFollower closes the leader's end. A leader with no follower is a minority, and resigns.
func (l *link) dropFollower() {
	t := l.term
	t.links = slices.DeleteFunc(t.links, func(other *link) bool { return other == l })
	l.toFollower(func() { l.follower.resign(l.blame) })
	if len(t.links) == 0 {
		t.leader.resign(l.blame)
	}
}

// resign stops m serving, as leader or follower, until it is part of a majority again.
func (m *member) resign(blame *observe.Strike) {
	m.blame = blame
	t, own, led := m.term, m.link, m.leads()
	m.term, m.link = nil, nil
	if led {
		for _, l := range t.links {
			l.blame = cmp.Or(l.blame, blame)
			l.toFollower(func() { l.follower.resign(blame) })
		}
		t.links = nil
	} else if own != nil {
		own.blame = cmp.Or(own.blame, blame)
		own.toLeader(own.dropFollower)
	}
	if t != nil && !m.down() {
		m.e.k.Note(m.host.Name, m.host.Name+" has lost its majority, and stops serving")
	}
	for _, p := range slices.Clone(m.peers) {
		p.hangUp(blame)
	}
	m.e.callElection()
}

func (e *Ensemble) callElection() {
	if !e.ballot.Pending() {
		e.ballot = e.k.After(e.dice.Between(e.tick/10, e.tick/2), e.holdElection)
	}
}

// holdElection finds a leader for each server that has none: the one in office, or a new one.
func (e *Ensemble) holdElection() {
	for _, m := range e.members {
		if m.looking() && e.latest.welcomes(m) {
			e.latest.admit(m)
		}
	}
	// The longest log of the latest epoch has every write that a majority has.
	candidates := slices.DeleteFunc(slices.Clone(e.members), func(m *member) bool { return !m.looking() })
	slices.SortFunc(candidates, func(a, b *member) int {
		return cmp.Or(cmp.Compare(b.epoch, a.epoch), len(b.log)-len(a.log), b.host.Index-a.host.Index)
	})
	for i, m := range candidates {
		voters := slices.DeleteFunc(slices.Clone(candidates[i+1:]), func(v *member) bool { return !e.inTouch(m, v) })
		if len(voters) > 0 && e.k.Now() >= e.undecided {
			e.k.Note(m.host.Name, m.host.Name+" is elected leader")
			e.k.Reached("zookeeper: a leader was elected")
			e.inaugurate(m, voters)
			break
		}
	}
	if slices.ContainsFunc(e.members, func(m *member) bool { return m.term == nil && !m.down() }) {
		e.callElection()
	}
}

func (m *member) looking() bool { return m.term == nil && !m.down() && !m.host.Frozen() }

// welcomes reports whether m can reach the leader, and another server vouches for it.
func (t *term) welcomes(m *member) bool {
	return t.leader.term == t && m.e.inTouch(t.leader, m) &&
		slices.ContainsFunc(t.links, func(l *link) bool { return l.follower.link == l })
}

// inaugurate starts a term. The leader's whole log is committed, and every session's timeout starts afresh.
func (e *Ensemble) inaugurate(leader *member, voters []*member) {
	t := &term{leader: leader, epoch: 1, homes: map[int64]*member{}}
	if e.latest != nil {
		t.epoch = e.latest.epoch + 1
	}
	e.latest, leader.term, leader.epoch = t, t, t.epoch
	leader.applyUpTo(len(leader.log))
	t.tracker = leader.data.Track(e.tick, t.now())
	for _, m := range voters {
		t.admit(m)
	}
}

// admit makes m a follower, with the leader's log in place of its own.
func (t *term) admit(m *member) {
	k := m.e.k
	l := &link{term: t, follower: m, up: k.NewPipe(m.host, t.leader.host), down: k.NewPipe(t.leader.host, m.host)}
	t.links = append(slices.DeleteFunc(t.links, func(old *link) bool { return old.follower == m }), l)
	m.term, m.link, m.epoch, m.log = t, l, t.epoch, slices.Clone(t.leader.log)
	m.applyUpTo(t.leader.applied)
	if len(m.log) > m.applied {
		l.acknowledge()
	}
}
