package redisnode

import "testing"

// TestGeneratedCommandsMatchRedis runs every data command in a second database too.
func TestDatabasesMatchRedis(t *testing.T) {
	forBothProtocols(t, func(_ *testing.T, _ *bench, connect func() twin) {
		zero, three := connect(), connect()
		three.same("select x", "select -1", "select 3", "set own 3", "set both 3 ex 1000")
		zero.same("get own", "del own", "set both 0", "rpush list 0")
		for _, w := range []twin{zero, three} {
			w.same("mget own both", "persist both", "dbsize", "keys b*", "keys o*", "scan 0 type list", "scan 0 match both type string")
		}
		zero.sameInfo("info keyspace", "Keyspace.db0", "Keyspace.db3")
		for _, c := range []*conn{zero.sim, zero.real} {
			c.await("info keyspace", "db3:keys=2,expires=0,")
		}

		zero.same("eval <<redis.call('select', 3) return redis.call('get', KEYS[1])>> 1 both", "get both")
		zero.same("multi", "select 3", "get both", "select 0", "get both", "exec")
		for _, interference := range []string{"set both 1", "set fresh 1", "flushdb"} {
			three.same("watch both fresh")
			zero.same(interference)
			three.same("multi", "get both", "exec")
		}
		three.same("watch both", "set both 4", "multi", "get both", "exec", "del own", "randomkey")
		zero.same("randomkey", "set both 0", "flushall")
		three.same("dbsize", "get both")
	})
}

func TestTrackingSpansDatabasesAsInRedis(t *testing.T) {
	addr, b := startRedis(t), newBench(t, nil)
	reader, writer := newTwin(t, b, addr), newTwin(t, b, addr)
	reader.useProtocol("3")
	reader.same("client tracking on", "set a 0", "get a")
	writer.same("select 3", "set a 3")
	reader.sameNext("the invalidation")
}

func TestAuthenticationMatchesRedis(t *testing.T) {
	addr, b := startRedis(t), newBench(t, nil)
	admin := dial(t, addr)
	admin.expect("acl setuser orders on >secret ~* +@all", "+OK")
	admin.expect("config set requirepass secret", "+OK")
	for _, line := range []string{"auth secret", "AUTH orders secret"} {
		newTwin(t, b, addr).same(line, "select 3", "set a 1")
	}
	for _, line := range []string{"hello 2 auth default secret", "hello 3 AUTH orders secret setname a"} {
		w := newTwin(t, b, addr)
		w.send(line)
		wantFieldsOf(t, w.sim.receive(), w.real.receive(), "version", "id", "modules")
		w.same("client getname", "get none")
	}
}
