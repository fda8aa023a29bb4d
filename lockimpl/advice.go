package lockimpl

import "fmt"

// What an ACL user needs besides the locks' names. A test holds docs/lock.md to the same.
const (
	aclRules = "~redisson_lock_* ~lockimpl_* ~*}*:timeout ~*}*:rwlock_timeout:* resetchannels &redisson_lock__channel:* &redisson_rwlock:* &redisson_sc:* " +
		"+eval +evalsha +time +wait +ping +select +subscribe +unsubscribe +publish " +
		"+type +del +pttl +pexpire +persist +get +mget +set +hset +hget +hdel +hexists +hlen +hgetall +hscan " +
		"+rpush +lpos +lindex +llen +lrange +lrem +ltrim +zadd +zrem +zcard +zscore +zrange +zremrangebyscore"
	clusterACLRules = "+cluster|slots +cluster|shards +command +asking +readonly"
	shardedACLRules = "+ssubscribe +sunsubscribe +spublish"
)

const hashTagAdvice = "a name with braces needs a hash tag that is not empty, " +
	"as in order:{42}; otherwise the lock's keys fall in different slots"

// explained adds the remedy to a refusal that comes from how Redis, its data or its client is set up.
func explained(err error) error {
	switch {
	case says(err, "NOPERM", "user executing the script", "ACL failure"):
		return fmt.Errorf("%w (the ACL user needs the lock's name, TIME for tokens, WAIT for replica acknowledgement "+
			"and the rest of: %s; in a cluster also %s and, from Redis 7, %s)", err, aclRules, clusterACLRules, shardedACLRules)
	case says(err, "WRONGTYPE"): // the scripts expect anything under the name itself
		return fmt.Errorf("%w (a redisson_lock_* or lockimpl_* key of this lock holds other data, which is left alone)", err)
	case says(err, "CROSSSLOT"):
		return fmt.Errorf("%w (this server has slots, so %s)", err, hashTagAdvice)
	case says(err, "READONLY"):
		return fmt.Errorf("%w (the lock needs the primary, for queries too: unless a failover is under way, "+
			"check the address, and leave ReplicaOnly off)", err)
	}
	return err
}
