package lockimpl

import (
	"errors"
	"strings"
)

// ownerPrefix starts every owner of this package, and tells them from Redisson's. lua/queue.lua knows it too.
const ownerPrefix = "lockimpl-"

// keys are the places in Redis that belong to one name. In a cluster they share its slot.
type keys struct {
	lock     string // hash: owner → hold count
	counter  string // the last token
	queue    string // list of fair waiters, oldest first
	timeouts string // sorted set: fair waiter → when it loses its place
	channel  string // where releases are announced

	// Redisson neither reads nor writes the rest.
	line       string // list of the clients that wait for a plain lock
	receipt    string // this client's last release, so that a repeat of it gets the same answer
	stepPrefix string
}

func keysFor(name, clientID string) keys {
	tagged := name
	if !strings.Contains(name, "{") {
		tagged = "{" + name + "}"
	}
	return keys{
		lock:       name,
		counter:    "redisson_lock_token:" + tagged,
		queue:      "redisson_lock_queue:" + tagged,
		timeouts:   "redisson_lock_timeout:" + tagged,
		channel:    "redisson_lock__channel:" + tagged,
		line:       "lockimpl_line:" + tagged,
		receipt:    "lockimpl_receipt:" + tagged + ":" + clientID,
		stepPrefix: "lockimpl_step:" + tagged + ":",
	}
}

// step names the key with the number of the owner's latest change, which makes Redis ignore its earlier requests.
// Numbers below 0 count the unanswered requests before its grant.
// It exists only for an owner that has re-entered or left a request unanswered.
func (k *keys) step(owner string) string { return k.stepPrefix + owner }

var reservedPrefixes = []string{
	"redisson_lock_token:", "redisson_lock_queue:", "redisson_lock_timeout:",
	"lockimpl_line:", "lockimpl_receipt:", "lockimpl_step:",
}

func validateName(name string, cluster bool) error {
	if name == "" {
		return errors.New("lockimpl: the name is empty")
	}
	for _, prefix := range reservedPrefixes {
		if strings.HasPrefix(name, prefix) {
			return errors.New("lockimpl: names that start with " + prefix + " are reserved for the lock's own keys")
		}
	}
	if cluster && strings.ContainsAny(name, "{}") && !hasHashTag(name) {
		return errors.New("lockimpl: in a cluster, " + hashTagAdvice)
	}
	return nil
}

func hasHashTag(name string) bool {
	_, rest, _ := strings.Cut(name, "{")
	return strings.Index(rest, "}") > 0
}
