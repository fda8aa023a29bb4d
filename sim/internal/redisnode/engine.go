package redisnode

import (
	"bufio"
	"slices"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
)

// maxEngineCommands retires an engine, because miniredis remembers the name of every key it has seen,
// and a name keeps alive the whole request that it came in.
const maxEngineCommands = 5_000

// scratchKey holds a result on its way elsewhere. It is gone before the next command.
const scratchKey = "\x00locksim scratch\x00"

var engines pool[engine]

// An engine is the miniredis that holds a node's data, without TTLs, and runs commands on it. Changes
// from outside reach it just before its next command, so a replica that nobody asks needs none.
type engine struct {
	redis    *miniredis.Miniredis
	db       *miniredis.RedisDB
	server   *server.Server
	peer     *server.Peer
	outdated map[string]bool // keys that it must be given afresh
	now      time.Time
	args     []string
	out      []byte
}

func newEngine() *engine {
	m := miniredis.NewMiniRedis()
	// Dial is the only way to have the commands registered without a listener. It fails in no case.
	conn, _ := m.Dial()
	conn.Close()
	e := &engine{redis: m, db: m.DB(0), server: m.Server(), outdated: map[string]bool{}}
	e.server.Close() // waits for that connection's goroutine; Dispatch still works
	e.peer = server.NewPeer(bufio.NewWriter(e))
	return e
}

// buildEngine keeps miniredis's goroutine out of the run. Only a run that finds the pool empty starts it,
// and that run must be no different.
func (n *Node) buildEngine() (e *engine) {
	if n.config.Outside == nil {
		return newEngine()
	}
	if err := n.config.Outside(func() { e = newEngine() }); err != nil {
		panic(err)
	}
	return e
}

func (e *engine) release() {
	if e.server.TotalCommands() < maxEngineCommands {
		e.db.FlushDB()
		clear(e.outdated)
		engines.put(e)
	}
}

// outdate notes that miniredis's copy of a key is not to be trusted.
func (n *Node) outdate(key string) {
	if n.engine != nil {
		n.engine.outdated[key] = true
	}
}

// currentEngine returns the engine, holding every key that the node has.
func (n *Node) currentEngine() *engine {
	if n.engine == nil {
		n.engine = engines.get(n.buildEngine)
		for key := range n.keys {
			n.outdate(key)
		}
	}
	e := n.engine
	if len(e.outdated) > 0 {
		for key := range e.outdated {
			e.load(key, n.Get(key))
		}
		clear(e.outdated)
	}
	return e
}

// hideExpired keeps from the next command the keys that a replica has but must not show.
func (n *Node) hideExpired() {
	if len(n.expiries) == 0 || n.lookup(n.expiries[0].key) != nil {
		return
	}
	for _, entry := range n.expiries {
		if n.lookup(entry.key) == nil {
			n.engine.db.Del(entry.key)
			n.outdate(entry.key)
		}
	}
}

// Write receives miniredis's replies.
func (e *engine) Write(b []byte) (int, error) {
	e.out = append(e.out, b...)
	return len(b), nil
}

// dispatch runs a command at a time on the server's clock, and appends its reply to out.
func (e *engine) dispatch(out []byte, now time.Time, resp3 bool, name string, args []string) []byte {
	if !now.Equal(e.now) {
		e.now = now
		e.redis.SetTime(now.Truncate(time.Millisecond)) // as Redis times a stream's entries
	}
	e.args = append(append(e.args[:0], name), args...) // a copy, since SINTERCARD reorders them
	e.out, e.peer.Resp3 = out, resp3
	e.server.Dispatch(e.peer, e.args)
	e.peer.Flush()
	out, e.out = e.out, nil
	return out
}

// load makes miniredis hold v under key. No call can fail, since the key is removed first.
func (e *engine) load(key string, v *Value) {
	e.db.Del(key)
	if v == nil {
		return
	}
	switch v.Type {
	case "string":
		_ = e.db.Set(key, v.Text)
	case "hash":
		for _, f := range v.Fields {
			e.db.HSet(key, f.Name, f.Value)
		}
	case "list":
		_, _ = e.db.Push(key, v.Items...)
	case "set":
		_, _ = e.db.SetAdd(key, v.Items...)
	case "zset":
		for i, member := range v.Items {
			_, _ = e.db.ZAdd(key, v.Scores[i], member)
		}
	case "hll":
		_, _ = e.db.HllAdd(key, v.Items...)
	case "stream":
		e.replay(key, v.stream)
	}
}

// read returns what miniredis holds under key, which must not be a stream or an hll: those it does
// not show. No call can fail, since the type is asked first.
func (e *engine) read(key string) *Value {
	kind := e.db.Type(key)
	if kind == "" {
		return nil
	}
	v := &Value{Type: kind}
	switch kind {
	case "string":
		v.Text, _ = e.db.Get(key)
	case "hash":
		names, _ := e.db.HKeys(key)
		v.Fields = make([]Field, len(names))
		for i, name := range names {
			v.Fields[i] = Field{name, e.db.HGet(key, name)}
		}
	case "list":
		items, _ := e.db.List(key)
		v.Items = slices.Clone(items)
	case "set":
		v.Items, _ = e.db.Members(key)
	case "zset":
		v.Items, _ = e.db.ZMembers(key)
		v.Scores, _ = e.db.ZMScore(key, v.Items)
	}
	return v
}

// readFields is read for a hash in which the first of each pair has just been set. It saves sorting the rest.
func (e *engine) readFields(key string, before *Value, pairs []string) *Value {
	v := cloneHash(before)
	for i := 0; i < len(pairs); i += 2 {
		v.setField(pairs[i], e.db.HGet(key, pairs[i]))
	}
	return v
}

// readScores is read for a sorted set in which only the second of each pair can have been set.
func (e *engine) readScores(key string, before *Value, pairs []string) *Value {
	v := cloneSorted(before)
	for i := 1; i < len(pairs); i += 2 {
		score, _ := e.db.ZScore(key, pairs[i])
		if score == 0 { // or the member is missing
			if v = e.read(key); v != nil {
				v.ExpiresAt = before.deadline()
			}
			break
		}
		v.setScore(pairs[i], score)
	}
	return v
}
