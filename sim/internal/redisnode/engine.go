package redisnode

import (
	"bufio"
	"slices"
	"sort"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"

	"github.com/locksim/locksim/sim/internal/resp"
)

// maxEngineLoads retires an engine, because miniredis remembers the name of every key it has seen.
const maxEngineLoads = 20_000

var engines pool[engine]

// An engine runs data commands on miniredis. It is a working copy without TTLs: a key is loaded
// when a command names it and the copy is stale, and is read back after a write. So a replica that
// only applies writes needs no engine.
type engine struct {
	db     *miniredis.RedisDB
	server *server.Server
	peer   *server.Peer
	held   map[string]*Value // what miniredis holds under each key
	loads  int
	out    []byte
}

// unknownContent stands in engine.held for a key that must be loaded afresh.
var unknownContent = new(Value)

func newEngine() *engine {
	m := miniredis.NewMiniRedis()
	// Dial is the only way to have the commands registered without a listener. It fails in no case.
	conn, _ := m.Dial()
	conn.Close()
	e := &engine{db: m.DB(0), server: m.Server(), held: map[string]*Value{}}
	e.server.Close() // waits for that connection's goroutine; Dispatch still works
	e.peer = server.NewPeer(bufio.NewWriter(e))
	return e
}

func (e *engine) release() {
	for key := range e.held {
		e.db.Del(key)
	}
	clear(e.held)
	if e.loads < maxEngineLoads {
		engines.put(e)
	}
}

// Write receives miniredis's replies.
func (e *engine) Write(b []byte) (int, error) {
	e.out = append(e.out, b...)
	return len(b), nil
}

// delegate runs a command on miniredis and records what it changed.
func delegate(c *call, args []string) {
	n, cmd := c.node, c.command
	if n.engine == nil {
		n.engine = engines.get(newEngine)
	}
	e, keys := n.engine, cmd.keys(args)
	for _, key := range keys {
		e.load(key, n.lookup(key))
	}
	start := len(c.out)
	c.out = e.dispatch(c.out, cmd, args, c.resp3)
	reply, _, _ := resp.Next(c.out[start:])
	if !cmd.is(writes) || reply.IsNull() && cmd.is(alwaysCounts) { // null: there was nothing to move
		return
	}
	if reply.Kind == '-' {
		for _, key := range keys {
			e.held[key] = unknownContent // miniredis may have stopped halfway
		}
		return
	}
	if cmd.is(replaces) {
		keys = keys[:1]
	}
	for _, key := range keys {
		before := n.lookup(key)
		var after *Value
		if cmd.is(namesMembers) && before != nil {
			after = e.readMembers(key, before, args[2:])
		} else {
			after = e.read(key, before)
		}
		if before == nil && after == nil || !cmd.is(alwaysCounts) && sameContent(before, after) {
			continue
		}
		if before != nil && after != nil && !cmd.is(replaces) {
			after.ExpiresAt = before.ExpiresAt
		}
		if before == nil {
			e.loads++
		}
		e.held[key] = after
		n.write(Change{Key: key, Value: after})
	}
}

func (e *engine) dispatch(out []byte, cmd *command, args []string, resp3 bool) []byte {
	name := args[0]
	args[0] = cmd.upperName // saves miniredis an allocation
	e.out, e.peer.Resp3 = out, resp3
	e.server.Dispatch(e.peer, args)
	e.peer.Flush()
	args[0] = name
	out, e.out = e.out, nil
	return out
}

// load makes miniredis hold v under key. No call can fail, since the key is removed first.
func (e *engine) load(key string, v *Value) {
	held := e.held[key]
	if held == v {
		return
	}
	if held != nil {
		e.db.Del(key)
	}
	if v == nil {
		delete(e.held, key)
		return
	}
	e.held[key] = v
	e.loads++
	switch v.Type {
	case "string":
		_ = e.db.Set(key, v.Text)
	case "hash":
		e.db.HSet(key, "", "") // only its type matters: no hash command comes here
	case "list":
		_, _ = e.db.Push(key, v.Items...)
	case "set":
		_, _ = e.db.SetAdd(key, v.Items...)
	case "zset":
		for i, member := range v.Items {
			_, _ = e.db.ZAdd(key, v.Scores[i], member)
		}
	}
}

// read returns what miniredis holds under key after a successful write. No call can fail, since
// the type is asked first.
func (e *engine) read(key string, before *Value) *Value {
	kind := e.db.Type(key)
	if kind == "" {
		return nil
	}
	v := &Value{Type: kind}
	switch kind {
	case "string":
		v.Text, _ = e.db.Get(key)
		return v
	case "hash":
		v.Fields = before.Fields
	case "list":
		items, _ := e.db.List(key)
		v.Items = slices.Clone(items)
	case "set":
		v.Items, _ = e.db.Members(key)
	case "zset":
		v.Items, _ = e.db.ZMembers(key)
		v.Scores, _ = e.db.ZMScore(key, v.Items)
	}
	if len(v.Fields)+len(v.Items) == 0 {
		e.db.Del(key) // Redis keeps no empty collection
		return nil
	}
	return v
}

// readMembers is read for a sorted set in which only the candidates can have changed. miniredis
// would sort the whole set, which makes a long fair queue slow.
func (e *engine) readMembers(key string, before *Value, candidates []string) *Value {
	v := &Value{Type: "zset", Items: slices.Clone(before.Items), Scores: slices.Clone(before.Scores)}
	for _, member := range candidates {
		if at := slices.Index(v.Items, member); at >= 0 {
			v.Items, v.Scores = slices.Delete(v.Items, at, at+1), slices.Delete(v.Scores, at, at+1)
		}
		reply, _, _ := resp.Next(e.dispatch(nil, commands["zscore"], []string{"zscore", key, member}, false))
		if reply.IsNull() {
			continue
		}
		score, _ := e.db.ZScore(key, member)
		at := sort.Search(len(v.Items), func(i int) bool { return v.Scores[i] > score || v.Scores[i] == score && v.Items[i] > member })
		v.Items, v.Scores = slices.Insert(v.Items, at, member), slices.Insert(v.Scores, at, score)
	}
	if len(v.Items) == 0 {
		e.db.Del(key)
		return nil
	}
	return v
}

func sameContent(a, b *Value) bool {
	return a != nil && b != nil && a.Type == b.Type && a.Text == b.Text &&
		slices.Equal(a.Fields, b.Fields) && slices.Equal(a.Items, b.Items) && slices.Equal(a.Scores, b.Scores)
}
