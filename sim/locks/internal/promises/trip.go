package promises

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// trip is one round trip of the lock's: its scripts, and the commands that go with them.
type trip struct {
	number  int // from 0, since the link's meddling last changed
	at      time.Time
	addr    string
	source  string // of the first script
	scripts []redis.Cmder
	asking  bool
	wait    *redis.Cmd // the link answers it, so that a scene takes the same time on every topology

	ctx  context.Context
	cmds []redis.Cmder // all but wait
	next redis.ProcessPipelineHook
}

func newTrip(ctx context.Context, addr string, cmds []redis.Cmder, next redis.ProcessPipelineHook) *trip {
	t := &trip{at: time.Now(), addr: addr, ctx: ctx, next: next}
	for _, cmd := range cmds {
		switch cmd.Name() {
		case "wait":
			t.wait, _ = cmd.(*redis.Cmd)
			continue
		case "asking":
			t.asking = true
		case "eval", "evalsha":
			t.scripts, t.source = append(t.scripts, cmd), fmt.Sprint(cmd.Args()[1])
		}
		t.cmds = append(t.cmds, cmd)
	}
	return t
}

// reply is an error as a server sends it.
type reply string

func (r reply) Error() string { return string(r) }
func (reply) RedisError()     {}

func firstKey(script redis.Cmder) string { return fmt.Sprint(script.Args()[3]) }

func keyCount(script redis.Cmder) int { return script.Args()[2].(int) }

func (t *trip) send() { t.sendLacking(0) }

// sendLacking has that many replicas too few acknowledge the trip.
func (t *trip) sendLacking(replicas int) {
	_ = t.next(t.ctx, t.cmds)
	if t.wait != nil {
		t.wait.SetVal(int64(t.wait.Args()[1].(int) - replicas))
	}
}

func (t *trip) sendUnacknowledged() { t.sendLacking(1) }

func (t *trip) fail(err error) {
	for _, cmd := range t.cmds {
		cmd.SetErr(err)
	}
	if t.wait != nil {
		t.wait.SetErr(err)
	}
}

func failWith(err error) func(*trip) { return func(t *trip) { t.fail(err) } }

func (t *trip) loseRequest() { t.fail(io.EOF) }

func (t *trip) loseReply() {
	t.send()
	t.fail(io.EOF)
}

// swallow answers only when the lock has stopped waiting.
func (t *trip) swallow() {
	<-t.ctx.Done()
	t.fail(t.ctx.Err())
}

func delayReply(d time.Duration) func(*trip) {
	return func(t *trip) {
		t.send()
		time.Sleep(d)
	}
}

func delayed(d time.Duration, then func(*trip)) func(*trip) {
	return func(t *trip) {
		time.Sleep(d)
		then(t)
	}
}

// replay has a late copy of the trip arrive.
func (s *scene) replay(t *trip) {
	for _, script := range t.scripts {
		s.rdb.Do(s.ctx, script.Args()...)
	}
}

// stoppedClock goes in front of a script, which then always reads the same time.
const stoppedClock = `
local real = redis
local redis = setmetatable({
  call = function(...) if ... == 'time' then return {'946684800', '1'} end return real.call(...) end,
}, {__index = real})
`

func (t *trip) sendWithClockStopped() {
	for _, script := range t.scripts {
		script.Args()[1] = fmt.Sprint(stoppedClock, script.Args()[1])
	}
	t.send()
}

// denyingScript runs a script on a server that refuses some commands. It returns an error as a string,
// because the simulator takes some error replies for the work of a fault.
const denyingScript = `
local real, denied, refusal = redis, %q, %q
local function refuses(command) return string.find(denied, ' ' .. command .. ' ', 1, true) end
local redis = setmetatable({
  pcall = function(...) if refuses(...) then return {err = refusal} end return real.pcall(...) end,
  call = function(...) if refuses(...) then error(refusal, 0) end return real.call(...) end,
}, {__index = real})
local ok, result = pcall(function() %s end)
if not ok then
  return (string.find(result, '^%%u+ ') and '' or 'ERR ') .. result .. ' on @user_script:1.'
end
return type(result) == 'table' and result.err or result`

// deny has the server refuse those commands inside scripts, as an ACL or a replica does.
func deny(refusal string, commands ...string) func(*trip) {
	return func(t *trip) {
		for _, script := range t.scripts {
			script.Args()[1] = fmt.Sprintf(denyingScript, " "+strings.Join(commands, " ")+" ", refusal, script.Args()[1])
		}
		t.send()
		for _, script := range t.scripts {
			if text, failed := script.(interface{ Val() any }).Val().(string); failed {
				script.SetErr(reply(text))
			}
		}
	}
}
