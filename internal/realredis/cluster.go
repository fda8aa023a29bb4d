package realredis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

const slots = 16384

// Cluster is primaries that share the slots evenly, in order.
type Cluster struct {
	Primaries []*Server
	Replicas  []*Server // Replicas[i] follows Primaries[i % len(Primaries)]

	moved map[int]*Server
}

// StartCluster runs three primaries with that many replicas each. config is as for [Start].
func StartCluster(ctx context.Context, replicasEach int, config ...string) (*Cluster, error) {
	return startCluster(ctx, 3, replicasEach, config)
}

// StartOneShard is [StartCluster] with one primary, which has every slot.
func StartOneShard(ctx context.Context, replicas int, config ...string) (*Cluster, error) {
	return startCluster(ctx, 1, replicas, config)
}

func startCluster(ctx context.Context, primaries, replicasEach int, config []string) (_ *Cluster, err error) {
	c := &Cluster{moved: map[int]*Server{}}
	defer func() {
		if err != nil {
			c.Stop()
		}
	}()
	for i := range primaries * (1 + replicasEach) {
		if err := c.addNode(ctx, i, primaries, config); err != nil {
			return nil, err
		}
	}
	if err := c.awaitAll(ctx, "cluster_state:ok", fmt.Sprintf("cluster_known_nodes:%d\r", len(c.nodes()))); err != nil {
		return nil, err
	}
	for i, replica := range c.Replicas {
		id := c.Primaries[i%primaries].nodeID(ctx)
		if err := await(ctx, "a replica to know its primary", func() bool { return replica.Client.ClusterReplicate(ctx, id).Err() == nil }); err != nil {
			return nil, err
		}
	}
	for _, primary := range c.Primaries {
		if err := primary.AwaitReplicas(ctx, replicasEach); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *Cluster) addNode(ctx context.Context, i, primaries int, config []string) error {
	node, err := Start(ctx, append([]string{"cluster-enabled yes", "cluster-allow-replica-migration no"}, config...)...)
	if err != nil {
		return err
	}
	others := c.nodes()
	if i < primaries {
		c.Primaries = append(c.Primaries, node)
		err = errors.Join(
			node.Client.Do(ctx, "cluster", "set-config-epoch", i+1).Err(),
			node.Client.ClusterAddSlotsRange(ctx, firstSlot(i, primaries), firstSlot(i+1, primaries)-1).Err())
	} else {
		c.Replicas = append(c.Replicas, node)
	}
	for _, other := range others {
		err = errors.Join(err, other.Client.ClusterMeet(ctx, host, node.Port()).Err())
	}
	return err
}

func firstSlot(primary, primaries int) int { return (primary*slots + primaries - 1) / primaries }

func (c *Cluster) nodes() []*Server { return slices.Concat(c.Primaries, c.Replicas) }

func (s *Server) nodeID(ctx context.Context) string { return s.Client.ClusterMyID(ctx).Val() }

func (c *Cluster) awaitAll(ctx context.Context, facts ...string) error {
	for _, node := range c.nodes() {
		for _, fact := range facts {
			err := await(ctx, node.Addr+" to report "+fact, func() bool { return strings.Contains(node.Client.ClusterInfo(ctx).Val(), fact) })
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Options returns the options for a client of the cluster.
func (c *Cluster) Options() *redis.ClusterOptions {
	return &redis.ClusterOptions{Addrs: Addrs(c.Primaries)}
}

// Owner returns the key's slot and the primary that has it, failovers aside.
func (c *Cluster) Owner(ctx context.Context, key string) (slot int, owner *Server, err error) {
	n, err := c.Primaries[0].Client.ClusterKeySlot(ctx, key).Result()
	slot = int(n)
	if owner = c.moved[slot]; owner == nil {
		owner = c.Primaries[slot*len(c.Primaries)/slots]
	}
	return slot, owner, err
}

// Move is a slot on its way from one primary to the next.
type Move struct {
	Slot     int
	From, To *Server
	cluster  *Cluster
}

// BeginMove starts to move the key's slot. Its old node now answers ASK or TRYAGAIN for keys that it lacks.
func (c *Cluster) BeginMove(ctx context.Context, key string) (*Move, error) {
	slot, from, err := c.Owner(ctx, key)
	if err != nil {
		return nil, err
	}
	to := c.Primaries[(slices.Index(c.Primaries, from)+1)%len(c.Primaries)]
	return &Move{Slot: slot, From: from, To: to, cluster: c}, errors.Join(
		to.Client.Do(ctx, "cluster", "setslot", slot, "importing", from.nodeID(ctx)).Err(),
		from.Client.Do(ctx, "cluster", "setslot", slot, "migrating", to.nodeID(ctx)).Err())
}

// MigrateKeys moves every key of the slot.
func (m *Move) MigrateKeys(ctx context.Context) error {
	for {
		keys, err := m.From.Client.ClusterGetKeysInSlot(ctx, m.Slot, 100).Result()
		if err != nil || len(keys) == 0 {
			return err
		}
		if err := m.Migrate(ctx, keys...); err != nil {
			return err
		}
	}
}

// Migrate moves some of the slot's keys.
func (m *Move) Migrate(ctx context.Context, keys ...string) error {
	args := []any{"migrate", host, m.To.Port(), "", 0, patience.Milliseconds(), "keys"}
	for _, key := range keys {
		args = append(args, key)
	}
	return m.From.Client.Do(ctx, args...).Err()
}

// Finish moves the remaining keys and hands the slot over. Its old node now answers MOVED.
func (m *Move) Finish(ctx context.Context) error {
	err := m.MigrateKeys(ctx)
	id := m.To.nodeID(ctx)
	for _, node := range append([]*Server{m.To, m.From}, m.cluster.Primaries...) {
		err = errors.Join(err, node.Client.Do(ctx, "cluster", "setslot", m.Slot, "node", id).Err())
	}
	m.cluster.moved[m.Slot] = m.To
	return err
}

// Stop stops every process.
func (c *Cluster) Stop() { stopAll(c.nodes()) }
