package realredis

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// MasterName is what the Sentinels call the primary.
const MasterName = "locksim"

// Replicated is a primary with its replicas, and the Sentinels that watch them, if any.
type Replicated struct {
	Nodes     []*Server // the first starts as the primary
	Sentinels []*Server
}

// StartReplicated runs a primary and replicas, and returns once they acknowledge its writes. config is as for [Start].
func StartReplicated(ctx context.Context, replicas int, config ...string) (_ *Replicated, err error) {
	r := &Replicated{}
	defer func() {
		if err != nil {
			r.Stop()
		}
	}()
	for i := range 1 + replicas {
		own := config
		if i > 0 {
			own = append(slices.Clone(config), "replicaof "+host+" "+r.Nodes[0].Port())
		}
		node, err := Start(ctx, own...)
		if err != nil {
			return nil, err
		}
		r.Nodes = append(r.Nodes, node)
	}
	return r, r.Nodes[0].AwaitReplicas(ctx, replicas)
}

// AwaitReplicas returns once n replicas acknowledge what this primary sends them.
func (s *Server) AwaitReplicas(ctx context.Context, n int) error {
	return await(ctx, fmt.Sprintf("%d replicas of %s", n, s.Addr), func() bool {
		// Sent before the replicas are online, the message would count as acknowledged though no stream carried it.
		if strings.Count(s.Client.Info(ctx, "replication").Val(), "state=online") < n {
			return false
		}
		pipe := s.Client.Pipeline()
		pipe.Publish(ctx, "realredis", "") // replicated like a write, but leaves no key
		acks := pipe.Do(ctx, "wait", n, 50)
		_, err := pipe.Exec(ctx)
		got, _ := acks.Int()
		return err == nil && got >= n
	})
}

// StartSentinel is [StartReplicated] with one Sentinel, which fails over once the primary has been silent for downAfter.
func StartSentinel(ctx context.Context, replicas int, downAfter time.Duration, config ...string) (*Replicated, error) {
	r, err := StartReplicated(ctx, replicas, config...)
	if err != nil {
		return nil, err
	}
	if err := r.AddSentinel(ctx, 1, downAfter); err != nil {
		r.Stop()
		return nil, err
	}
	return r, nil
}

// AddSentinel starts a Sentinel that watches the first node, and returns once it could promote any replica.
func (r *Replicated) AddSentinel(ctx context.Context, quorum int, downAfter time.Duration) error {
	s, err := start(ctx, []string{"--sentinel"}, []string{
		fmt.Sprintf("sentinel monitor %s %s %s %d", MasterName, host, r.Nodes[0].Port(), quorum),
		"sentinel down-after-milliseconds " + MasterName + " " + strconv.FormatInt(downAfter.Milliseconds(), 10),
		"sentinel failover-timeout " + MasterName + " 3000",
	})
	if err != nil {
		return err
	}
	r.Sentinels = append(r.Sentinels, s)
	return await(ctx, "Sentinel to find the replicas", func() bool {
		cmd := redis.NewMapStringStringSliceCmd(ctx, "sentinel", "replicas", MasterName)
		_ = s.Client.Process(ctx, cmd) // an error leaves the list empty
		ready := 0
		for _, replica := range cmd.Val() {
			if replica["flags"] == "slave" && replica["master-link-status"] == "ok" {
				ready++
			}
		}
		return ready == len(r.Nodes)-1
	})
}

// FailoverOptions returns the options for a client that finds the primary through the Sentinels.
func (r *Replicated) FailoverOptions() *redis.FailoverOptions {
	return &redis.FailoverOptions{MasterName: MasterName, SentinelAddrs: Addrs(r.Sentinels)}
}

// Primary returns the node that the first Sentinel takes for the primary.
func (r *Replicated) Primary(ctx context.Context) (*Server, error) {
	if len(r.Sentinels) == 0 {
		return r.Nodes[0], nil
	}
	addr, err := r.Sentinels[0].Client.Do(ctx, "sentinel", "get-master-addr-by-name", MasterName).StringSlice()
	if err != nil {
		return nil, err
	}
	for _, node := range r.Nodes {
		if slices.Equal(addr, []string{host, node.Port()}) {
			return node, nil
		}
	}
	return nil, fmt.Errorf("the primary that Sentinel names, %v, is none of ours", addr)
}

// AwaitFailover returns the new primary, once Sentinel names one other than old.
func (r *Replicated) AwaitFailover(ctx context.Context, old *Server) (primary *Server, err error) {
	err = await(ctx, "a failover from "+old.Addr, func() bool {
		primary, _ = r.Primary(ctx)
		return primary != nil && primary != old
	})
	return primary, err
}

// Stop stops every process.
func (r *Replicated) Stop() {
	stopAll(r.Sentinels)
	stopAll(r.Nodes)
}
