package sim

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/observe"
)

// The rows are a hash and the log a list, on the lock's own servers.
const (
	rowsKey = "{shop}:rows"
	logKey  = "{shop}:log"
)

// writeScript applies a write once, however often go-redis resends it.
const writeScript = `
if redis.call('lpos', KEYS[2], ARGV[2], 'rank', -1) then return 0 end
redis.call('hset', KEYS[1], ARGV[1], ARGV[2])
redis.call('rpush', KEYS[2], ARGV[2])
return 1`

// redisStore keeps a Store's data in Redis. Each stored text stands for one write.
type redisStore struct {
	*Store
	entries map[string]*entry
	// standing are the applied writes that have not been found lost.
	standing []*entry
}

type entry struct {
	Write
	text    string
	version int64
	node    string
	by      *Held
}

func newRedisStore(s *Store) *redisStore {
	r := &redisStore{Store: s, entries: map[string]*entry{}}
	s.run.redis.OnLoss = r.findLost
	return r
}

func (r *redisStore) surviving() []string {
	if list := r.run.redis.Current(logKey); list != nil {
		return list.Items
	}
	return nil
}

func (r *redisStore) survivors() []Write {
	var log []Write
	for _, text := range r.surviving() {
		log = append(log, r.entries[text].Write)
	}
	return log
}

func (r *redisStore) findLost(cause faults.Kind) {
	kept := map[string]bool{}
	for _, text := range r.surviving() {
		kept[text] = true
	}
	standing := r.standing[:0]
	for _, e := range r.standing {
		if kept[e.text] {
			standing = append(standing, e)
			continue
		}
		r.run.k.Reached("store lost a write")
		r.record(e.by, model.Event{Kind: model.Dropped, Node: e.node, Name: e.Key, Value: e.Value, Version: e.version, Cause: string(cause)})
	}
	r.standing = standing
	for _, row := range r.rows {
		row.value = r.table.Initial
	}
	for _, w := range r.survivors() {
		r.row(w.Key).value = w.Value
	}
}

// ask runs a command, but waits for it no longer than the hold lasts: go-redis would.
func ask(h *Held, call *observe.Call, command func(context.Context, redis.UniversalClient) error) error {
	t := h.thread
	done := make(chan error, 1)
	go func() { done <- command(observe.WithCall(h.ctx, call), t.process.Redis()) }()
	var err error
	select {
	case err = <-done:
	case <-h.ctx.Done():
	}
	t.wokenAt = time.Time{}
	if !t.step(func(*observe.World) {}) {
		return errRunOver
	}
	if h.ctx.Err() != nil {
		return h.ctx.Err()
	}
	return err
}

func (r *redisStore) read(h *Held, call *observe.Call, key string) (int64, error) {
	value := r.table.Initial
	call.Answered = func(node string, reply []byte) {
		if reply[0] == '-' || reply[0] == '+' {
			return
		}
		e := model.Event{Kind: model.Read, Node: node, Name: key, Value: r.table.Initial}
		_, text, _ := strings.Cut(strings.TrimSpace(string(reply)), "\n")
		if seen := r.entries[text]; seen != nil {
			e.Value, e.Version = seen.Value, seen.version
		}
		if r.run.redis.Deposed(node) {
			e.Cause = string(faults.Failover)
		}
		r.record(h, e)
		r.run.k.Moment(faults.Read, observe.Where{Client: call.Client, Name: call.Name})
	}
	var text string
	err := ask(h, call, func(ctx context.Context, rdb redis.UniversalClient) (err error) {
		text, err = rdb.HGet(ctx, rowsKey, key).Result()
		return err
	})
	if errors.Is(err, redis.Nil) {
		return value, nil
	}
	if err == nil {
		r.run.k.Locked(func() { value = r.entries[text].Value })
	}
	return value, err
}

func (r *redisStore) write(h *Held, call *observe.Call, e model.Event) error {
	written := &entry{Write: Write{e.Name, e.Value}, by: h}
	r.run.k.Locked(func() {
		written.text = fmt.Sprintf("%d (write %d)", e.Value, len(r.entries)+1)
		r.entries[written.text] = written
	})
	call.Answered = func(node string, reply []byte) {
		if string(reply) != ":1\r\n" {
			return
		}
		e.Node, e.Result = node, model.OK
		written.node, written.version = node, r.applied(h, e)
		copied := *written
		r.standing = append(r.standing, &copied)
		if r.run.redis.Deposed(node) {
			r.findLost(faults.Failover)
		}
	}
	return ask(h, call, func(ctx context.Context, rdb redis.UniversalClient) error {
		return rdb.Eval(ctx, writeScript, []string{rowsKey, logKey}, e.Name, written.text).Err()
	})
}
