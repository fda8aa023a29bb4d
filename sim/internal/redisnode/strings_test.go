package redisnode

import "testing"

func TestComparisonsMatchRedis(t *testing.T) {
	forBothProtocols(t, func(t *testing.T, _ *bench, connect func() twin) {
		w := connect()
		if w.real.do("command", "info", "delex").items[0].items == nil {
			t.Skip("IFEQ and DELEX need Redis 8.4")
		}
		for _, before := range []string{"del k", "set k mine ex 1000", "set k other", "set k <<>>", "rpush k mine"} {
			for _, line := range []string{
				"set k new ifeq mine", "set k new IFNE mine", "set k new ifeq mine get", "set k new get ifne mine", "set k new ifeq <<>>",
				"set k mine ifeq mine px 5000000", "set k new ifeq mine keepttl", "set k new ifeq mine ex 0", "set k new ifeq",
				"set k new nx ifeq mine", "set k new xx ifne mine", "set k new ifeq mine ifne mine", "set k new ifeq other ifeq mine",
				"delex k", "delex k ifeq mine", "delex k IFNE mine", "delex k ifeq <<>>",
			} {
				for _, form := range []string{line, "eval <<return redis.pcall(unpack(ARGV))>> 0 " + line} {
					w.same("del k", before, form, "get k")
					if sim, real := w.sim.do("ttl", "k"), w.real.do("ttl", "k"); !equivalent([]string{"ttl"}, sim, real) {
						t.Errorf("after %s and %s, the TTL is %s, and in Redis %s", before, form, sim, real)
					}
				}
			}
		}
	})
}
