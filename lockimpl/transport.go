package lockimpl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// clusterClient is what sets a *redis.ClusterClient, or a type that embeds one, apart.
type clusterClient interface {
	MasterForKey(ctx context.Context, key string) (*redis.Client, error)
	ForEachMaster(ctx context.Context, fn func(context.Context, *redis.Client) error) error
	ReloadState(ctx context.Context)
}

// singleClient is a *redis.Client, under Sentinel or not, or a type that embeds one.
type singleClient interface{ Options() *redis.Options }

const maxRedirects = 3

// sentOnce keeps go-redis from resending a command unseen. We retry instead, and so know
// whether a copy may still be on its way, and from when to count a lease.
type sentOnce struct {
	*redis.Cmd
	caller context.Context
}

// Context tells a go-redis hook whose call a command is for, as a pipeline may have those of several.
func (cmd sentOnce) Context() context.Context { return cmd.caller }

func (sentOnce) NoRetry() bool { return true }

func (r request) command(ctx context.Context, withSource bool) sentOnce {
	args := make([]any, 0, 3+len(r.keys)+len(r.args))
	if withSource {
		args = append(args, "eval", r.script.source, len(r.keys))
	} else {
		args = append(args, "evalsha", r.script.hash, len(r.keys))
	}
	for _, key := range r.keys {
		args = append(args, key)
	}
	cmd := redis.NewCmd(ctx, append(args, r.args...)...)
	cmd.SetFirstKeyPos(3)
	return sentOnce{cmd, cmp.Or(r.caller, ctx)}
}

func (cmd sentOnce) reply() reply {
	if n, ok := cmd.Val().(int64); ok && cmd.Err() == nil { // a success, for which a list would cost Redis more
		return reply{values: []any{int64(statusGranted), n}}
	}
	values, err := cmd.Slice()
	return reply{values: values, err: err}
}

func scriptMissing(err error) bool { return err != nil && redis.HasErrorPrefix(err, "NOSCRIPT") }

// ask sends a request and waits for the reply, the time-out or the end of ctx.
// go-redis does not interrupt a read for a context, so the request runs on a goroutine of its own,
// unless there is nothing to interrupt it for.
func (c *Client) ask(ctx context.Context, req request, timeout time.Duration) reply {
	now := time.Now() // first, as the process may be paused at any step
	alarm, stop := c.outbox.alarm(now, timeout)
	defer stop()
	if limit := readTimeout(c.rdb); ctx.Done() == nil && limit > 0 && limit <= timeout && c.outbox.takeFreeLane(now) {
		defer c.outbox.leaveLane(now)
		// The read time-out leaves out dialling and waiting for a pooled connection, which heed the context.
		return timedOut(alarm, c.send(valuesOf{alarm, ctx}, req))
	}
	sending, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	p := &parcel{req, sending, make(chan reply)}
	c.outbox.post(p, now)
	select {
	case r := <-p.replies:
		return r
	case <-ctx.Done():
	case <-alarm.Done():
	}
	c.outbox.withdraw(p)
	select {
	case r := <-p.replies:
		return r
	default:
	}
	if err := ended(ctx); err != nil {
		return reply{err: err}
	}
	c.refreshSlots(sending)
	return reply{err: errNoReply}
}

// valuesOf is a context with the values of another, which never ends.
type valuesOf struct {
	context.Context
	values context.Context
}

func (c valuesOf) Value(key any) any {
	if value := c.values.Value(key); value != nil {
		return value
	}
	return c.Context.Value(key)
}

// timedOut keeps the end of one of our own contexts from passing for that of the caller's.
func timedOut(own context.Context, r reply) reply {
	if errors.Is(r.err, context.DeadlineExceeded) && mayHaveRun(r.err) && ended(own) != nil {
		r.err = errNoReply
	}
	return r
}

// insist asks until it has an answer, at most maxTries times. repeated tells whether an earlier try may have run.
func (c *Client) insist(ctx context.Context, req request) (r reply, repeated bool) {
	for try := 1; ; try++ {
		r = c.ask(ctx, req, c.requestTimeout())
		if r.err == nil || !transient(r.err) || try == maxTries {
			return r, repeated
		}
		repeated = repeated || mayHaveRun(r.err)
		if c.sleep(ctx, c.backoff(try), nil) != nil {
			return r, repeated
		}
	}
}

// send runs one request on the node that has its keys.
func (c *Client) send(ctx context.Context, req request) (r reply) {
	if req.acked && c.acks > 0 {
		r = c.sendAcked(ctx, req)
	} else if r = c.process(ctx, req.command(ctx, false)); scriptMissing(r.err) {
		r = c.process(ctx, req.command(ctx, true))
	}
	c.lookForPrimary(ctx, r.err)
	return r
}

// lookForPrimary follows a request that ended with err.
func (c *Client) lookForPrimary(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && transient(err) {
		c.refreshSlots(ctx)
	}
}

func (c *Client) process(ctx context.Context, cmd sentOnce) reply {
	if err := c.rdb.Process(ctx, cmd); err != nil {
		return reply{err: err}
	}
	return cmd.reply()
}

// sendAcked follows redirections itself, because a cluster client would send WAIT to any node.
func (c *Client) sendAcked(ctx context.Context, req request) reply {
	node, err := c.nodeFor(ctx, req.keys[0])
	asking := false
	for redirects := 0; err == nil; redirects++ {
		r := maps.Collect(c.pipeline(ctx, node, []request{req}, asking))[0]
		var addr string
		if addr, asking = redirection(r.err); addr == "" || c.cluster == nil || redirects == maxRedirects {
			return r
		}
		if node = c.nodeAt(ctx, addr); node == nil {
			return r
		}
	}
	return reply{err: err}
}

// pipeline runs requests on one connection to a node, followed by WAIT if the first needs it. It yields each reply
// with its request's place. One may tell of a loss, so none waits while a script that the node lacks is sent again.
func (c *Client) pipeline(ctx context.Context, node redis.UniversalClient, reqs []request, asking bool) iter.Seq2[int, reply] {
	return func(yield func(int, reply) bool) {
		var again []request
		var places []int
		for i, r := range c.exchange(ctx, node, reqs, asking, false) {
			if scriptMissing(r.err) {
				again, places = append(again, reqs[i]), append(places, i)
			} else if !yield(i, r) {
				return
			}
		}
		if len(again) == 0 {
			return
		}
		for i, r := range c.exchange(ctx, node, again, asking, true) {
			if !yield(places[i], r) {
				return
			}
		}
	}
}

func (c *Client) exchange(ctx context.Context, node redis.UniversalClient, reqs []request, asking, withSource bool) []reply {
	pipe := node.Pipeline()
	cmds := make([]sentOnce, len(reqs))
	for i, req := range reqs {
		if asking {
			pipe.Do(ctx, "asking")
		}
		cmds[i] = req.command(ctx, withSource)
		_ = pipe.Process(ctx, cmds[i]) // only queues it
	}
	var wait *redis.Cmd
	if reqs[0].acked && c.acks > 0 {
		wait = pipe.Do(ctx, "wait", c.acks, c.ackTimeoutOn(node).Milliseconds())
	}
	_, failure := pipe.Exec(ctx)

	ackErr := c.checkAcks(wait)
	replies := make([]reply, len(reqs))
	for i, cmd := range cmds {
		replies[i] = cmd.reply()
		replies[i].ackErr = ackErr
		if failure != nil && cmd.Err() == nil && cmd.Val() == nil {
			replies[i].err = failure
		}
	}
	return replies
}

func (c *Client) checkAcks(wait *redis.Cmd) error {
	if wait == nil {
		return nil
	}
	got, err := wait.Int()
	if err != nil {
		return fmt.Errorf("%w: WAIT: %w", ErrNotReplicated, err)
	}
	if got < c.acks {
		return fmt.Errorf("%w: %d of %d", ErrNotReplicated, got, c.acks)
	}
	return nil
}

// ackTimeoutOn keeps WAIT within the connection's read time-out. It is never 0, which would mean for ever.
func (c *Client) ackTimeoutOn(node redis.UniversalClient) time.Duration {
	if limit := readTimeout(node); limit > 0 {
		return max(min(c.ackTimeout(), limit/2), time.Millisecond)
	}
	return c.ackTimeout()
}

// readTimeout returns how long go-redis waits for one node's reply. It is not above 0 if there is no such limit.
func readTimeout(node redis.UniversalClient) time.Duration {
	if single, ok := node.(singleClient); ok {
		return single.Options().ReadTimeout
	}
	return 0
}

// nodeFor returns the client of the primary that has key, as far as is known.
func (c *Client) nodeFor(ctx context.Context, key string) (redis.UniversalClient, error) {
	if c.cluster == nil {
		return c.rdb, nil
	}
	return c.cluster.MasterForKey(ctx, key)
}

// nodeAt reloads the slot map and returns the primary with that address, or nil.
func (c *Client) nodeAt(ctx context.Context, addr string) redis.UniversalClient {
	var found atomic.Pointer[redis.Client]
	err := c.cluster.ForEachMaster(ctx, func(_ context.Context, node *redis.Client) error {
		// go-redis leaves the host out of some loopback addresses.
		if own := node.Options().Addr; own == addr || strings.HasPrefix(own, ":") && strings.HasSuffix(addr, own) {
			found.Store(node)
		}
		return nil
	})
	if err != nil || found.Load() == nil {
		return nil
	}
	return found.Load()
}

// refreshSlots has a cluster client look for a new primary. Left alone, it keeps trying the old one for a minute.
func (c *Client) refreshSlots(ctx context.Context) {
	if c.cluster != nil {
		c.cluster.ReloadState(ctx)
	}
}

// shard is a node and some of the owners whose locks it has.
type shard struct {
	node   redis.UniversalClient
	owners []*owner
}

// shardsOf groups owners by node, in a fixed order. It leaves out those whose slot has no node.
func (c *Client) shardsOf(ctx context.Context, owners []*owner) []shard {
	if c.cluster == nil {
		return []shard{{c.rdb, owners}}
	}
	var shards []shard
	places := map[redis.UniversalClient]int{}
	for _, o := range owners {
		node, err := c.nodeFor(ctx, o.mutex.keys.lock)
		if err != nil {
			c.warn("lock has no known node", named(o.mutex.keys.lock, err))
			c.refreshSlots(ctx)
			continue
		}
		place, ok := places[node]
		if !ok {
			place, places[node] = len(shards), len(shards)
			shards = append(shards, shard{node: node})
		}
		shards[place].owners = append(shards[place].owners, o)
	}
	return shards
}
