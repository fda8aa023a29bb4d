package locks

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/locksim/locksim/sim"
)

// ZooKeeper is go-zookeeper's lock recipe, used with care: a hold ends as soon as the connection
// is lost, and its token is the zxid that created its node. After an error the caller
// tries again on the same connection.
func ZooKeeper() sim.Lock {
	return sim.Lock{
		Name: "zookeeper", About: "go-zookeeper's lock recipe: ephemeral sequential nodes, with the session as the lease",
		Renews: true, Tokens: true, Fair: true, NoFixedLease: true, Topologies: []sim.Topology{sim.Ensemble},
		Keys: func(name string) sim.Keys { return sim.Keys{Lock: zkPath(name)} },
		Open: func(p *sim.Process) sim.Locker { return &zkLocker{process: p} },
	}
}

// zkPath makes one valid node name of any lock name.
func zkPath(name string) string { return "/locks/_" + url.PathEscape(name) }

const (
	zkRetryPause  = 100 * time.Millisecond
	zkTryPatience = 333 * time.Millisecond
)

var errZKDisconnected = errors.New("the connection to ZooKeeper was lost")

// zkLocker gives each contender a connection of its own, because closing it is the only way to stop waiting.
type zkLocker struct {
	process *sim.Process
	mu      sync.Mutex
	idle    []*zkContender
}

type zkContender struct {
	conn    *sim.ZooKeeper
	endHold atomic.Pointer[context.CancelCauseFunc]
}

func (l *zkLocker) take() *zkContender {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := len(l.idle) - 1; last >= 0 {
		c := l.idle[last]
		l.idle = l.idle[:last]
		return c
	}
	c := &zkContender{}
	c.conn = l.process.ZooKeeper(func(e zk.Event) {
		// Waiting for StateExpired would be too late: the client hears of that only once it has reconnected.
		if end := c.endHold.Load(); end != nil && e.State == zk.StateDisconnected {
			(*end)(errZKDisconnected)
		}
	})
	return c
}

func (l *zkLocker) put(c *zkContender) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.idle = append(l.idle, c)
}

func (l *zkLocker) Lock(ctx context.Context, r sim.Request) (sim.Hold, error) {
	if err := ctx.Err(); err != nil {
		return sim.Hold{}, err
	}
	c := l.take()
	c.conn.Use(ctx)
	var (
		recipe *zk.Lock
		token  int64
	)
	done := make(chan error, 1)
	go func() {
		var err error
		recipe, token, err = c.acquire(ctx, zkPath(r.Name), r.Try)
		done <- err
	}()
	var queued chan struct{}
	if r.Try {
		queued = make(chan struct{})
		looking, stop := context.WithCancel(ctx)
		defer stop()
		go l.lookForRival(looking, zkPath(r.Name), queued)
	}
	select {
	case <-queued:
		c.conn.Close()
		return sim.Hold{}, sim.ErrBusy
	case <-ctx.Done():
		c.conn.Close()
		return sim.Hold{}, ctx.Err()
	case err := <-done:
		if err != nil {
			l.put(c)
			return sim.Hold{}, err
		}
	}
	held, end := context.WithCancelCause(context.WithoutCancel(ctx))
	c.endHold.Store(&end)
	return sim.Hold{Context: held, Token: token, Unlock: func(ctx context.Context) error {
		defer l.put(c)
		end(nil)
		return c.release(ctx, recipe)
	}}, nil
}

// lookForRival closes queued once the lock has a second node. A try that has lost a race is then waiting behind it.
func (l *zkLocker) lookForRival(ctx context.Context, path string, queued chan<- struct{}) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(zkTryPatience):
		}
		onlooker := l.take()
		onlooker.conn.Use(ctx)
		parent, err := onlooker.conn.Set(path, nil, -1)
		l.put(onlooker)
		if err == nil && parent.NumChildren > 1 {
			close(queued)
			return
		}
	}
}

func (c *zkContender) acquire(ctx context.Context, path string, try bool) (recipe *zk.Lock, token int64, err error) {
	if try {
		// The recipe cannot make a single attempt, so look first.
		// It looks with a write, because a read may be stale.
		var parent *zk.Stat
		err := zkRetry(ctx, func() (err error) {
			parent, err = c.conn.Set(path, nil, -1)
			return err
		})
		if err == nil && parent.NumChildren > 0 {
			return nil, 0, sim.ErrBusy
		}
	}
	for {
		recipe = zk.NewLock(c.conn.Conn, path, zk.WorldACL(zk.PermAll))
		err = zkRetry(ctx, func() error {
			c.conn.Use(ctx)
			return recipe.Lock()
		})
		if err != nil {
			return nil, 0, err
		}
		session := c.conn.SessionID()
		err = zkRetry(ctx, func() (err error) {
			token, err = c.token(path, session)
			return err
		})
		// A grant whose session has since expired is void. Any other stands, as the recipe gave it.
		if err != nil || c.conn.SessionID() == session {
			return recipe, token, err
		}
	}
}

// token finds the holder's node, whose path the recipe keeps to itself. It is 0 if the session does not own the lowest.
func (c *zkContender) token(path string, session int64) (int64, error) {
	children, _, err := c.conn.Children(path)
	if err != nil || len(children) == 0 {
		return 0, err
	}
	sequence := func(child string) string { return child[strings.LastIndexByte(child, '-'):] }
	lowest := slices.MinFunc(children, func(a, b string) int { return strings.Compare(sequence(a), sequence(b)) })
	exists, node, err := c.conn.Exists(path + "/" + lowest)
	if !exists || err != nil || node.EphemeralOwner != session {
		return 0, err
	}
	return node.Czxid, nil
}

func (c *zkContender) release(ctx context.Context, recipe *zk.Lock) error {
	c.conn.Use(ctx)
	unanswered := false
	err := zkRetry(ctx, func() error {
		err := recipe.Unlock()
		unanswered = unanswered || errors.Is(err, zk.ErrConnectionClosed)
		return err
	})
	// After a request with no answer, a missing node may be this very call's doing.
	if errors.Is(err, zk.ErrNoNode) && !unanswered {
		return errors.Join(sim.ErrNotHeld, err)
	}
	return err
}

// zkRetry repeats an attempt for as long as it fails for want of a connection or a session.
func zkRetry(ctx context.Context, attempt func() error) error {
	passing := []error{zk.ErrConnectionClosed, zk.ErrNoServer, zk.ErrSessionExpired, zk.ErrSessionMoved}
	for ; ctx.Err() == nil; time.Sleep(zkRetryPause) {
		if err := attempt(); !slices.Contains(passing, err) {
			return err
		}
	}
	return ctx.Err()
}
