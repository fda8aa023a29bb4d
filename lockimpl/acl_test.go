package lockimpl_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/internal/realredis"
	"github.com/locksim/locksim/internal/realredis/redistest"
	"github.com/locksim/locksim/lockimpl"
)

// documentedACL returns the manual's rules: for any server, for a cluster, and for a cluster with sharded channels.
func documentedACL(t *testing.T) (base, cluster, sharded string) {
	page, err := os.ReadFile("../docs/lock.md")
	must(t, err)
	lines := regexp.MustCompile(`(?m)^ACL SETUSER locks (?:on >PASSWORD ~order:\* )?(.*)$`).FindAllStringSubmatch(string(page), -1)
	if len(lines) != 3 {
		t.Fatalf("the manual has %d ACL lines, not 3", len(lines))
	}
	return lines[0][1], lines[1][1], lines[2][1]
}

// newUser may use every name that the tests do, and by that none of the lock's other keys.
const newUser = "acl setuser locks on >secret ~[^rl]* "

func TestDocumentedACLIsEnough(t *testing.T) {
	t.Parallel()
	base, cluster, sharded := documentedACL(t)
	t.Run("single", func(t *testing.T) {
		t.Parallel()
		primary := redistest.Replicated(t, 1).Nodes[0]
		do(t, primary, newUser+base)
		as := func(user, password string) func() redis.UniversalClient {
			return func() redis.UniversalClient {
				return redis.NewClient(&redis.Options{Addr: primary.Addr, DB: 1, Username: user, Password: password})
			}
		}
		doEverything(t, deployment{connect: as("locks", "secret"), admin: as("", "")}, primary)
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		servers := redistest.OneShard(t, 1)
		for _, node := range append(servers.Replicas, servers.Primaries...) {
			do(t, node, newUser+base+" "+cluster)
			if !isRedis6(t, node) {
				do(t, node, newUser+sharded)
			}
		}
		d := viaCluster(servers)
		d.admin, d.connect = d.connect, func() redis.UniversalClient {
			options := servers.Options()
			options.Username, options.Password = "locks", "secret"
			return redis.NewClusterClient(options)
		}
		doEverything(t, d, servers.Primaries[0])
	})
}

// doEverything also fails on a denial that the lock works around.
func doEverything(t *testing.T, d deployment, primary *realredis.Server) {
	ctx := t.Context()
	d = d.with(lockimpl.WithReplicaAcks(1))
	runContract(t, d)

	locks := d.with(lockimpl.WithLease(shortLease)).locks(t)
	holds, names := holdMany(t, locks, 2)
	for _, name := range names {
		defer startLock(ctx, locks.Mutex(name)).cancel()
	}
	_, err := locks.FairMutex(names[0]).TryLockFor(ctx, shortLease/12)
	matches(t, err, lockimpl.ErrBusy)
	eventually(t, "an idle subscription to be dropped", func() bool {
		return strings.Contains(primary.Client.Info(ctx, "commandstats").Val(), "cmdstat_unsubscribe")
	})
	awaitRenewals(t, holds)

	denials, err := primary.Client.ACLLog(ctx, 100).Result()
	must(t, err)
	for _, denial := range denials {
		if !strings.HasPrefix(denial.Object, "client") { // go-redis names itself, and does without
			t.Errorf("the %s %s was denied", denial.Reason, denial.Object)
		}
	}
}

func TestDocumentedACLHasTheScriptsRareCommandsToo(t *testing.T) {
	base, _, sharded := documentedACL(t)
	calls := regexp.MustCompile(`(?:call|on_field)\('(\w+)'`).FindAllStringSubmatch(strings.Join(lockimpl.ScriptSources(), ""), -1)
	equal(t, "the scripts make calls", len(calls) > 0, true)
	for _, call := range calls {
		equal(t, call[1]+" is allowed", strings.Contains(base+" "+sharded+" ", "+"+call[1]+" "), true)
	}
}

func TestDenialQuotesTheDocumentedACL(t *testing.T) {
	t.Parallel()
	base, cluster, sharded := documentedACL(t)
	server := redistest.Single(t)
	for _, rules := range []string{"+@all -evalsha", "+@all -time", "+@all -wait", "+@all resetkeys ~other"} {
		do(t, server, "acl setuser default allkeys "+rules)
		_, err := single(server.Addr).with(lockimpl.WithReplicaAcks(1)).locks(t).Mutex(uniqueName()).TryLock(t.Context())
		says(t, err, "TIME", "WAIT", base, cluster, sharded)
	}
}

func TestOneForbiddenNameCostsNoOtherLock(t *testing.T) {
	t.Parallel()
	server := redistest.Single(t)
	holds, names := holdMany(t, single(server.Addr).with(lockimpl.WithLease(shortLease)).locks(t), 3)
	do(t, server, "acl setuser default resetkeys ~"+names[0]+" ~"+names[1]) // the forbidden one lasts longest
	awaitRenewals(t, holds[:2])
}
