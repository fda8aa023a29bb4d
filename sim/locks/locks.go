// Package locks has the locks that simrun knows by name, each adapted through the public API of package sim.
package locks

import "github.com/locksim/locksim/sim"

// All returns every lock, the default first.
func All() []sim.Lock {
	return []sim.Lock{
		Lockimpl(), LockimplFair(), LockimplRW(), LockimplSemaphore(), LockimplMulti(), LockimplElection(), None(), Local(),
		Setnx(), SetnxExpire(), SetnxTTL(), SetnxOwner(), SetnxLua(),
		Redisson(), Redsync(), Redislock(), Rueidislock(), ZooKeeper(),
	}
}
