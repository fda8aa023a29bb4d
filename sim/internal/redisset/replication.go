package redisset

import (
	"slices"
	"time"

	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/redisnode"
)

// Redis's defaults for min-replicas-max-lag and repl-timeout.
const (
	maxReplicaLag      = 10 * time.Second
	replicationTimeout = time.Minute
)

// replication is the stream from a primary to one replica, and the acknowledgements that come back.
type replication struct {
	primary, replica *server
	stream, acks     *observe.Pipe
	acked            int64 // -1 until the replica has its full copy
}

func (s *server) attach(replica *server) *replication {
	k := s.set.k
	r := &replication{primary: s, replica: replica, stream: k.NewPipe(s.host, replica.host), acks: k.NewPipe(replica.host, s.host)}
	lag := k.Dice.For("replication lag", replica.host.Index)
	r.stream.Extra = lag.Between(0, 2*time.Millisecond)
	s.replicas = append(s.replicas, r)
	s.countReplicas()
	return r
}

func (s *server) detach(replica *server) {
	s.replicas = slices.DeleteFunc(s.replicas, func(r *replication) bool {
		if r.replica == replica {
			r.stream.Cut()
			r.acks.Cut()
		}
		return r.replica == replica
	})
	s.countReplicas()
}

func (s *server) detachReplicas() {
	for len(s.replicas) > 0 {
		s.detach(s.replicas[0].replica)
	}
}

// lead makes the server take writes, with every other member that is up and a replica following it.
func (s *server) lead(except ...*server) {
	if s.master != nil {
		s.master.detach(s)
	}
	s.master = nil
	s.node.SetPrimary("")
	for _, m := range s.shard.members {
		if m != s && m.master != nil && m.down == nil && !slices.Contains(except, m) {
			m.follow(s)
		}
	}
	s.watchExpiry()
}

// follow makes the server a replica. It keeps its own data until the full copy arrives.
func (s *server) follow(primary *server) {
	if s.master != nil {
		s.master.detach(s)
	}
	s.detachReplicas()
	s.master = primary
	s.node.SetPrimary(primary.host.Addr)
	if primary.down != nil {
		return
	}
	r := primary.attach(s)
	r.acked = -1
	primary.countReplicas()
	data, offset := primary.node.Snapshot(), primary.node.Offset()
	s.current = false
	r.stream.Send(observe.Packet{Deliver: func() {
		s.load(data, offset)
		s.synced, s.current, s.forgotten = true, true, nil
		r.acknowledge(offset)
	}})
}

func (r *replication) forward(w redisnode.Write) {
	r.stream.Send(observe.Packet{Deliver: func() {
		r.replica.node.Apply(w)
		r.replica.disk.append(r.replica.set.k.Now(), w)
		r.acknowledge(w.Offset)
	}})
}

func (r *replication) acknowledge(offset int64) {
	r.acks.Send(observe.Packet{Deliver: func() {
		r.acked = offset
		r.primary.countReplicas()
	}})
}

func (s *server) countReplicas() {
	acked := make([]redisnode.Replica, 0, len(s.replicas))
	for _, r := range s.replicas {
		if r.acked >= 0 {
			acked = append(acked, redisnode.Replica{Addr: r.replica.host.Addr, Acked: r.acked})
		}
	}
	s.node.SetReplicas(acked)
}

// linked reports whether a replica has its primary's data, and has not timed out waiting for more.
func (s *server) linked() bool {
	silence, _ := s.set.k.OutOfTouch(s.master.host, s.host)
	return s.current && silence <= replicationTimeout && slices.ContainsFunc(s.master.replicas, func(r *replication) bool { return r.replica == s })
}

// tooFewReplicas applies min-replicas-to-write.
func (s *server) tooFewReplicas() bool {
	good := 0
	for _, r := range s.replicas {
		if silence, _ := s.set.k.OutOfTouch(s.host, r.replica.host); r.acked >= 0 && silence <= maxReplicaLag {
			good++
		}
	}
	return good < s.set.MinReplicas
}
