package redisset

import (
	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/redisnode"
)

var refusals = map[faults.Mode]struct {
	refusal redisnode.Refusal
	story   string
}{
	faults.Loading:     {redisnode.Loading, "is loading its data, and answers LOADING"},
	faults.OutOfMemory: {redisnode.OutOfMemory, "is out of memory, and answers OOM to writes that need more"},
	faults.Busy:        {redisnode.Busy, "is stuck in a script, and answers BUSY"},
}

// refuse has the server answer with errors. It is in a client's way from the first one that the client gets.
func (s *server) refuse(strike *observe.Strike) {
	if s.down != nil || s.node.Refuses() {
		return
	}
	k, mode := s.set.k, refusals[strike.Mode]
	strike.Begin(nil, s.host, "%s %s for %v", s.host.Name, mode.story, observe.Round(strike.Length))
	end, refused := k.Now()+strike.Length, map[*observe.Host]bool{}
	hit := func(client *observe.Host) {
		if !refused[client] {
			refused[client] = true
			k.Reached("request refused: " + string(strike.Mode))
			strike.Hit(client, s.host, end-k.Now()+kernel.MaxLatency)
		}
	}
	s.node.Refuse(mode.refusal, func(on *redisnode.Session) {
		for _, c := range s.host.Conns() {
			switch ss := c.Session().(*session); {
			case ss.redis != on:
			case ss.inline != nil:
				c.Client.Defer(kernel.Order{Rank: kernel.RankRecord, ID: -int64(s.host.Index)}, func() { hit(c.Client) })
			default:
				hit(c.Client)
			}
		}
	})
	k.After(strike.Length, func() {
		s.node.Refuse("", nil)
		strike.End()
	})
}
