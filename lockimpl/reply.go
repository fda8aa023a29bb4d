package lockimpl

import (
	"errors"
	"net"
	"slices"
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

// mayHaveRun reports whether a request that failed with err may have changed the lock, or may yet.
func mayHaveRun(err error) bool {
	switch {
	case err == nil, errors.Is(err, redis.ErrPoolTimeout), errors.Is(err, redis.ErrPoolExhausted), errors.Is(err, redis.ErrClosed):
		return false
	case fromServer(err):
		return !refused(err)
	}
	op, ok := errors.AsType[*net.OpError](err)
	return !ok || op.Op != "dial"
}

// uncodedRefusals have no code but ERR: a script that failed before it changed the lock, or a connection turned away.
var uncodedRefusals = []string{
	"user_script", "Error compiling script", "token counter", "job's marker", "CROSSSLOT",
	"unknown command", "max number of clients", "AUTH", "password", "DB index", "SELECT",
}

// refused reports whether an error reply proves that the lock is as it was. One that Redis is not known
// to send does not: a proxy may have lost touch with the server.
func refused(err error) bool {
	if says(err, "stopped halfway") { // see lua/calls.lua
		return false
	}
	code, _, _ := strings.Cut(serverText(err), " ")
	return code != "ERR" && code == strings.ToUpper(code) || says(err, uncodedRefusals...)
}

// serverText returns the error reply that err wraps, or "".
func serverText(err error) string {
	if refusal, ok := errors.AsType[redis.Error](err); ok {
		return refusal.Error()
	}
	return ""
}

// says reports whether err is an error reply with any of the words. Inside a script's error they may come anywhere.
func says(err error, words ...string) bool {
	text := serverText(err)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

func fromServer(err error) bool {
	var refusal redis.Error
	return errors.As(err, &refusal)
}

// passingErrors are the server's words for "not now".
var passingErrors = []string{
	"LOADING ", "READONLY ", "MASTERDOWN ", "NOREPLICAS ", "BUSY ", "UNBLOCKED ",
	"CLUSTERDOWN ", "TRYAGAIN ", "MOVED ", "ASK ", "max number of clients",
}

// transient reports whether another try might succeed.
func transient(err error) bool {
	if !fromServer(err) {
		return !errors.Is(err, redis.ErrClosed)
	}
	return says(err, passingErrors...)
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
