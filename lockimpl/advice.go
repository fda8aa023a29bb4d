package lockimpl

import "fmt"

// aclRules are what the lock needs besides its own names. docs/lock.md has the same line.
const aclRules = "~redisson_lock_* ~lockimpl_* &redisson_lock__channel:* " +
	"+eval +evalsha +time +wait +ping +select +subscribe +unsubscribe +publish " +
	"+type +del +pttl +pexpire +get +mget +set +hset +hdel +hexists +hlen +hgetall " +
	"+rpush +lpos +lindex +lrem +ltrim +zadd +zrem +zscore +zrange"

const hashTagAdvice = "a name with braces needs a hash tag that is not empty, " +
	"as in order:{42}; otherwise the lock's keys fall in different slots"

// explained adds the remedy to a refusal that comes from how Redis or its client is set up.
func explained(err error) error {
	switch {
	case says(err, "NOPERM", "user executing the script", "ACL failure"):
		return fmt.Errorf("%w (the ACL user needs the lock's name, TIME for tokens, WAIT for replica acknowledgement "+
			"and the rest of: %s)", err, aclRules)
	case says(err, "CROSSSLOT"):
		return fmt.Errorf("%w (this server has slots, so %s)", err, hashTagAdvice)
	case says(err, "READONLY"):
		return fmt.Errorf("%w (the lock needs the primary, for queries too: unless a failover is under way, "+
			"check the address, and leave ReplicaOnly off)", err)
	}
	return err
}
