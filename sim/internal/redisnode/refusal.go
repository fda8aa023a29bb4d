package redisnode

import (
	"slices"
	"strings"
)

// A Refusal is a state in which a server turns commands away, and the error that they get.
type Refusal string

// The refusals.
const (
	Loading     Refusal = "LOADING Redis is loading the dataset in memory"
	OutOfMemory Refusal = "OOM command not allowed when used memory > 'maxmemory'."
	Busy        Refusal = "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE."
)

// The modelled commands to which Redis 7.0 gives the flags loading, allow_busy and denyoom.
var (
	runWhileLoading = strings.Fields(`auth client command discard echo exec hello info multi psubscribe publish pubsub punsubscribe quit
		readonly readwrite role select spublish ssubscribe subscribe sunsubscribe time unsubscribe unwatch watch`)
	runWhileBusy = strings.Fields(`auth discard hello multi quit script|kill unwatch watch`)
	needMemory   = strings.Fields(`append bitop blmove brpoplpush copy decr decrby geoadd georadius georadiusbymember getset hincrby hincrbyfloat hmset
		hset hsetnx incr incrby incrbyfloat linsert lmove lpush lpushx lset mset msetnx pfadd pfmerge psetex rpoplpush rpush rpushx
		sadd sdiffstore set setbit setex setnx setrange sinterstore sunionstore xadd xgroup|create xgroup|createconsumer
		zadd zdiffstore zincrby zinterstore zunionstore`)
)

// Refuse puts the node in a state of refusal or, given "", ends it. report is told of each command that is turned away.
func (n *Node) Refuse(r Refusal, report func(*Session)) { n.refusal, n.onRefusal = r, report }

// Refuses reports whether the node is in a state of refusal.
func (n *Node) Refuses() bool { return n.refusal != "" }

func (r request) among(names []string) bool {
	name := r.command.name
	return slices.Contains(names, name) || len(r.args) > 1 && slices.Contains(names, name+"|"+strings.ToLower(r.args[1]))
}

// lacksMemory reports whether OOM turns a command away. For EXEC, batch is what it would run.
func (s *Session) lacksMemory(cmd *command, batch []request) bool {
	if s.node.refusal != OutOfMemory {
		return false
	}
	// Queueing takes memory too.
	queues := s.tx != nil && cmd.name != "exec" && cmd.name != "discard" && cmd.name != "quit"
	return queues || slices.ContainsFunc(batch, func(r request) bool { return r.among(needMemory) })
}

// occupied reports whether LOADING or BUSY turns a command away.
func (n *Node) occupied(r request, batch []request) bool {
	return n.refusal == Busy && !r.among(runWhileBusy) ||
		n.refusal == Loading && slices.ContainsFunc(batch, func(r request) bool { return !r.among(runWhileLoading) })
}

// scriptLacksMemory reports whether OOM turns a script's command away. A script that has written is let finish.
func (c *call) scriptLacksMemory(r request) bool {
	return c.node.refusal == OutOfMemory && !c.scriptWrote && r.among(needMemory)
}

// turnAway reports a refusal, and returns its error.
func (s *Session) turnAway() string {
	s.node.onRefusal(s)
	return string(s.node.refusal)
}
