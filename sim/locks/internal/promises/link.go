package promises

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/locksim/locksim/lockimpl"
)

// link is a go-redis client of a scene's own, on the process's servers. The scene sees what the lock sends, and may meddle.
type link struct {
	scene       *scene
	rdb         redis.UniversalClient
	readTimeout time.Duration
	hostless    bool // nodes' addresses are only ports, as go-redis has some on loopback

	mu      sync.Mutex
	meddle  func(*trip) // takes the place of trip.send
	trips   []*trip
	nodes   map[*redis.Client]*redis.Client // ours for each of the process's
	reloads int                             // of a cluster's slots
	lost    bool                            // no slot has a known node

	subscriptions []*subscription
	refusals      map[string]string // the error for each command of theirs that is refused
	messageAt     time.Time         // when the latest message was read
}

func (s *scene) link() *link { return s.linkWith(5 * time.Second) }

func (s *scene) linkWith(readTimeout time.Duration) *link {
	l := &link{scene: s, readTimeout: readTimeout, nodes: map[*redis.Client]*redis.Client{}}
	s.links = append(s.links, l)
	switch rdb := s.rdb.(type) {
	case *redis.Client:
		l.rdb = l.node(rdb)
	case *redis.ClusterClient:
		// This brings the slots up to date.
		_ = rdb.ForEachMaster(s.ctx, func(context.Context, *redis.Client) error { return nil })
		l.rdb = linkedCluster{rdb, l}
	}
	return l
}

func (l *link) client(options ...lockimpl.Option) *lockimpl.Client {
	return l.scene.clientOn(l.rdb, options...)
}

// mutex returns the scene's lock on a new client that uses the link.
func (l *link) mutex(options ...lockimpl.Option) *lockimpl.Mutex {
	return l.scene.mutexOf(l.client(options...), l.scene.name)
}

func (l *link) locked(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

func (l *link) node(theirs *redis.Client) *redis.Client {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.nodes[theirs] == nil {
		const bufferSize = 1024 // only saves allocation
		o := theirs.Options()
		addr := o.Addr
		if l.hostless {
			addr = addr[strings.LastIndex(addr, ":"):]
		}
		l.nodes[theirs] = redis.NewClient(&redis.Options{
			Addr: addr, Dialer: l.dialer(o), ReadTimeout: l.readTimeout, PoolSize: o.PoolSize,
			ReadBufferSize: bufferSize, WriteBufferSize: bufferSize, DisableIdentity: true,
			MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
		})
		l.nodes[theirs].AddHook(tap{l, o.Addr})
	}
	return l.nodes[theirs]
}

func (l *link) close() {
	for _, node := range l.nodes {
		_ = node.Close()
	}
}

// each has meddle handle every trip from now on, and forgets the earlier ones. With nil they are sent.
func (l *link) each(meddle func(*trip)) {
	l.locked(func() { l.meddle, l.trips, l.reloads = meddle, nil, 0 })
}

// next is each for the coming trips, one function for each. Later ones are sent.
func (l *link) next(meddles ...func(*trip)) {
	l.each(func(t *trip) {
		if t.number < len(meddles) {
			meddles[t.number](t)
		} else {
			t.send()
		}
	})
}

func (l *link) seen() (trips []*trip) {
	l.locked(func() { trips = slices.Clone(l.trips) })
	return trips
}

// tries returns the trips that ran the same script as the first.
func (l *link) tries() []*trip {
	trips := l.seen()
	return slices.DeleteFunc(slices.Clone(trips), func(t *trip) bool { return t.source != trips[0].source })
}

func (l *link) expectReload() {
	reloads := 0
	l.locked(func() { reloads = l.reloads })
	l.scene.expect(reloads > 0 || !l.scene.inCluster(), "in a cluster, a request that fails or is silent has the client look for a new primary")
}

// linkedCluster sends everything through the link's own client of each node. It follows no redirection.
type linkedCluster struct {
	*redis.ClusterClient
	link *link
}

func (c linkedCluster) MasterForKey(ctx context.Context, key string) (*redis.Client, error) {
	node, err := c.ClusterClient.MasterForKey(ctx, key)
	c.link.locked(func() {
		if c.link.lost {
			err = reply("CLUSTERDOWN Hash slot not served")
		}
	})
	if err != nil {
		return nil, err
	}
	return c.link.node(node), nil
}

func (c linkedCluster) Process(ctx context.Context, cmd redis.Cmder) error {
	node, err := c.MasterForKey(ctx, firstKey(cmd))
	if err != nil {
		return err
	}
	return node.Process(ctx, cmd)
}

func (c linkedCluster) ForEachMaster(ctx context.Context, fn func(context.Context, *redis.Client) error) error {
	return c.ClusterClient.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error { return fn(ctx, c.link.node(node)) })
}

func (c linkedCluster) ReloadState(context.Context) { c.link.locked(func() { c.link.reloads++ }) }

// tap is the go-redis hook that turns the lock's scripts into trips.
type tap struct {
	*link
	addr string
}

func (tap) DialHook(next redis.DialHook) redis.DialHook { return next }

func (p tap) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	batch := p.ProcessPipelineHook(func(ctx context.Context, cmds []redis.Cmder) error {
		cmds[0].SetErr(next(ctx, cmds[0]))
		return cmds[0].Err()
	})
	return func(ctx context.Context, cmd redis.Cmder) error { return batch(ctx, []redis.Cmder{cmd}) }
}

func (p tap) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) (err error) {
		t := newTrip(ctx, p.addr, cmds, next)
		switch {
		case len(t.scripts) == 0:
			return next(ctx, cmds)
		case t.scripts[0].Name() == "evalsha": // so that every trip has its script's text
			t.fail(reply("NOSCRIPT No matching script."))
		default:
			meddle := (*trip).send
			p.locked(func() {
				if t.number, p.trips = len(p.trips), append(p.trips, t); p.meddle != nil {
					meddle = p.meddle
				}
			})
			meddle(t)
		}
		for _, cmd := range cmds {
			err = cmp.Or(err, cmd.Err())
		}
		return err
	}
}
