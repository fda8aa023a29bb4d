package lockimpl_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/internal/realredis"
	"github.com/locksim/locksim/internal/realredis/redistest"
	"github.com/locksim/locksim/lockimpl"
)

func do(t *testing.T, s *realredis.Server, command string) {
	t.Helper()
	var args []any
	for word := range strings.FieldsSeq(command) {
		args = append(args, word)
	}
	must(t, s.Client.Do(t.Context(), args...).Err())
}

// refusals make a server refuse writes with that word, and return the command that ends this.
var refusals = map[string]func(t *testing.T, s *realredis.Server) (cure string){
	"OOM": func(t *testing.T, s *realredis.Server) string {
		do(t, s, "config set maxmemory 1")
		return "config set maxmemory 0"
	},
	"NOREPLICAS": func(t *testing.T, s *realredis.Server) string {
		needsRedis7(t, s, "lets scripts write without replicas")
		do(t, s, "config set min-replicas-to-write 1")
		return "config set min-replicas-to-write 0"
	},
	"READONLY": func(t *testing.T, s *realredis.Server) string {
		primary := redistest.Single(t, "requirepass unknown") // so that the replica keeps its data
		do(t, s, "replicaof 127.0.0.1 "+primary.Port())
		return "replicaof no one"
	},
	"NOPERM": func(t *testing.T, s *realredis.Server) string {
		do(t, s, "acl setuser default -eval -evalsha")
		return "acl setuser default +@all"
	},
	"MISCONF": func(t *testing.T, s *realredis.Server) string {
		ctx := t.Context()
		must(t, os.Mkdir(s.Client.ConfigGet(ctx, "dir").Val()["dir"]+"/dump.rdb", 0o700))
		must(t, s.Client.ConfigSet(ctx, "save", "3600 1").Err())
		do(t, s, "bgsave")
		eventually(t, "the save to fail", func() bool { return s.Client.Set(ctx, "k", "v", 0).Err() != nil })
		return "config set stop-writes-on-bgsave-error no"
	},
}

func TestRefusalIsNotAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	for word, refuse := range refusals {
		for _, k := range kinds {
			t.Run(word+"/"+k.name, func(t *testing.T) {
				ctx := t.Context()
				server := redistest.Single(t)
				locks := single(server.Addr).locks(t)
				m, other := k.mutex(locks, name), k.mutex(locks, "other")
				outer, last := mustLock(ctx, t, m), mustLock(ctx, t, other)
				inner := mustLock(outer.Context(), t, m)
				cure := refuse(t, server)

				failsWith(t, inner.Unlock(ctx), word)
				_, err := m.TryLock(outer.Context())
				failsWith(t, err, word)
				_, err = k.mutex(locks, "free").TryLock(ctx)
				failsWith(t, err, word)
				if word == "OOM" { // Redis still lets a lock go
					must(t, last.Unlock(ctx))
				} else {
					_, err = other.ForceUnlock(ctx)
					failsWith(t, err, word)
					failsWith(t, last.Unlock(ctx), word)
				}

				do(t, server, cure)
				must(t, outer.Unlock(ctx))
				equal(t, "locks left", server.Client.Exists(ctx, name, "free").Val(), 0)
			})
		}
	}
}

func TestScriptThatStopsHalfwayIsUnknownAndUndone(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	server := redistest.Single(t, "user default on nopass ~* &* +@all -pexpire")
	for _, k := range kinds {
		_, err := k.mutex(single(server.Addr).locks(t), k.name).TryLock(ctx)
		matches(t, err, lockimpl.ErrUnknownOutcome)
		eventually(t, "the grant without a lease to be undone", func() bool { return server.Client.Exists(ctx, k.name).Val() == 0 })
	}
}

// A proxy that has lost its server answers for it, and cannot know whether the request ran.
func TestProxysErrorIsAnUnknownOutcome(t *testing.T) {
	for _, text := range []string{"ERR Connection timed out", "upstream failure"} {
		inBubble(t, onlyPlain, func(w *world) {
			p := w.process()
			p.breakNext(func(send func() error) error { return errors.Join(send(), errorReply(text)) })
			_, err := p.TryLock(w.ctx)
			matches(w, err, lockimpl.ErrUnknownOutcome)
			equal(w, "locked", w.locked(), false)
		})
	}
}

type errorReply string

func (e errorReply) Error() string { return string(e) }
func (errorReply) RedisError()     {}

// A connection that was dialled before a failover can reach the old primary after it.
func TestAReplicaThatLacksTheLockEndsNoHold(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), redistest.Single(t)
	renewals := make(chan error, 100)
	locks := single(server.Addr).with(lockimpl.WithLease(6*time.Second), lockimpl.WithHooks(lockimpl.Hooks{
		OnRenew: func(e lockimpl.Event) { renewals <- e.Err },
	})).locks(t)
	m := locks.Mutex("held")
	hold := mustLock(ctx, t, m)
	do(t, server, "del held")
	do(t, server, "replicaof 127.0.0.1 "+redistest.Single(t, "requirepass unknown").Port())
	_, err := m.TryLock(hold.Context())
	failsWith(t, err, "READONLY")
	eventually(t, "a renewal", func() bool { return len(renewals) > 0 })
	failsWith(t, <-renewals, "READONLY")
	must(t, hold.Context().Err())
}

func TestReplicaIsNeverBelieved(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	servers := redistest.Sentinel(t, 1, longLease)
	options := servers.FailoverOptions()
	options.ReplicaOnly = true
	replica := deployment{connect: func() redis.UniversalClient { return redis.NewFailoverClient(options) }}.locks(t)
	hold := mustLock(ctx, t, viaSentinel(servers).with(lockimpl.WithReplicaAcks(1)).locks(t).Mutex("held"))
	for _, k := range kinds {
		for _, name := range []string{"held", "free"} {
			m := k.mutex(replica, name)
			_, lockedErr := m.IsLocked(ctx)
			_, heldErr := m.IsHeldBy(ctx, hold.Owner())
			_, _, ttlErr := m.TTL(ctx)
			_, forceErr := m.ForceUnlock(ctx)
			_, tryErr := m.TryLock(ctx)
			for _, err := range []error{lockedErr, heldErr, ttlErr, forceErr, tryErr} {
				failsWith(t, err, "READONLY", "ReplicaOnly")
			}
		}
	}
}
