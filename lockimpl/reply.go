package lockimpl

import (
	"errors"
	"net"
	"strings"

	"github.com/redis/go-redis/v9"
)

// reply is what came of a request.
type reply struct {
	values []any // the script's answer, if err is nil
	err    error
	ackErr error // set if the script ran, but the replicas did not acknowledge it
}

func (r reply) number(i int) int64 {
	if i >= len(r.values) {
		return 0
	}
	n, _ := r.values[i].(int64)
	return n
}

func (r reply) text(i int) string {
	if i >= len(r.values) {
		return ""
	}
	s, _ := r.values[i].(string)
	return s
}

// unanswered reports whether a request that failed with err may have run, or may yet.
func unanswered(err error) bool {
	if err == nil || fromServer(err) || errors.Is(err, redis.ErrPoolTimeout) {
		return false
	}
	op, ok := errors.AsType[*net.OpError](err)
	return !ok || op.Op != "dial"
}

func fromServer(err error) bool {
	var refusal redis.Error
	return errors.As(err, &refusal)
}

// passingErrors are the server's words for "not now". Inside a script's error they may come anywhere.
var passingErrors = []string{
	"LOADING ", "READONLY ", "MASTERDOWN ", "NOREPLICAS ", "BUSY ", "UNBLOCKED ",
	"CLUSTERDOWN ", "TRYAGAIN ", "MOVED ", "ASK ", "max number of clients",
}

// transient reports whether another try might succeed.
func transient(err error) bool {
	if !fromServer(err) {
		return !errors.Is(err, redis.ErrClosed)
	}
	for _, word := range passingErrors {
		if strings.Contains(err.Error(), word) {
			return true
		}
	}
	return false
}

// redirection returns the node that a cluster's MOVED or ASK points to, or "".
func redirection(err error) (addr string, asking bool) {
	if err == nil {
		return "", false
	}
	if addr, ok := redis.IsAskError(err); ok {
		return addr, true
	}
	addr, _ = redis.IsMovedError(err)
	return addr, false
}
