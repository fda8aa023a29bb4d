package redisnode

import (
	"crypto/sha1"
	"fmt"
	"net/netip"
	"slices"
)

// A SlotRange is a run of slots with the same servers.
type SlotRange struct {
	First, Last int
	Servers     []netip.AddrPort // the primary, and then its replicas
}

func nodeID(addr netip.AddrPort) string { return fmt.Sprintf("%x", sha1.Sum([]byte(addr.String()))) }

func clusterSlots(c *call) {
	ranges := c.node.config.Slots(c.session)
	c.array(len(ranges))
	for _, r := range ranges {
		c.array(2 + len(r.Servers))
		c.count(r.First)
		c.count(r.Last)
		for _, addr := range r.Servers {
			c.array(4)
			c.bulk(addr.Addr().String())
			c.count(int(addr.Port()))
			c.bulk(nodeID(addr))
			c.pairs(0)
		}
	}
}

func clusterShards(c *call) {
	var shards [][]SlotRange
	for _, r := range c.node.config.Slots(c.session) {
		if i := slices.IndexFunc(shards, func(shard []SlotRange) bool { return shard[0].Servers[0] == r.Servers[0] }); i >= 0 {
			shards[i] = append(shards[i], r)
		} else {
			shards = append(shards, []SlotRange{r})
		}
	}
	c.array(len(shards))
	for _, shard := range shards {
		c.pairs(2)
		c.bulk("slots")
		c.array(2 * len(shard))
		for _, r := range shard {
			c.count(r.First)
			c.count(r.Last)
		}
		c.bulk("nodes")
		c.array(len(shard[0].Servers))
		role := "master"
		for _, addr := range shard[0].Servers {
			c.pairs(7)
			for _, text := range []string{"id", nodeID(addr), "ip", addr.Addr().String(), "endpoint", addr.Addr().String(), "role", role, "health", "online"} {
				c.bulk(text)
			}
			c.bulk("port")
			c.count(int(addr.Port()))
			c.bulk("replication-offset")
			c.integer(c.node.offset)
			role = "replica"
		}
	}
}
