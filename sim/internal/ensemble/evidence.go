package ensemble

import "github.com/locksim/locksim/sim/internal/observe"

// obstacle returns a fault that keeps m from committing a write, or from hearing of one, while it still serves.
func (m *member) obstacle() (s *observe.Strike) {
	t := m.term
	if t == nil {
		return nil
	}
	between := m.e.k.Obstacle
	if s = between(m.host, t.leader.host); s != nil {
		return s
	}
	for _, l := range t.links { // the leader needs one follower
		if s = between(t.leader.host, l.follower.host); s == nil {
			return nil
		}
	}
	return s
}

// noteObstacle records a fault behind p's server. It holds up no message of the client's own, so nothing else would.
func (p *peer) noteObstacle() {
	if s := p.member.obstacle(); s != nil && s != p.heldUpBy {
		p.heldUpBy = s
		p.conn.Hit(s, s.Left())
	}
}

// noteObstacles is called when a fault holds up a message between two servers.
func (e *Ensemble) noteObstacles() {
	for _, m := range e.members {
		for _, p := range m.peers {
			p.noteObstacle()
		}
	}
}
