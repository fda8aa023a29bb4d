package lockimpl

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// ownerPrefix starts every owner of this package, and tells them from Redisson's. lua/occupant.lua knows it too.
const ownerPrefix = "lockimpl-"

// keys are the places in Redis that belong to one name. In a cluster they share its slot.
// Redisson neither reads nor writes those that start with lockimpl_.
type keys struct {
	tag     string
	lock    string // who holds it
	counter string // the last token
	channel string // where releases are announced
	receipt string // this client's last release, so that a repeat of it gets the same answer
}

func keysFor(name, clientID string) keys {
	tag := name
	if !strings.Contains(name, "{") {
		tag = "{" + name + "}"
	}
	return keys{
		tag: tag, lock: name,
		counter: "redisson_lock_token:" + tag,
		channel: "redisson_lock__channel:" + tag,
		receipt: "lockimpl_receipt:" + tag + ":" + clientID,
	}
}

// line is the list of the clients that wait for a plain lock.
func (k *keys) line() string { return "lockimpl_line:" + k.tag }

// withQueue ends a script's keys with those of lua/queue.lua.
func (k *keys) withQueue(first ...string) []string {
	return append(first, "redisson_lock_queue:"+k.tag, "redisson_lock_timeout:"+k.tag, "lockimpl_waiters:"+k.tag)
}

// readLease expires with a reader's lease.
func (k *keys) readLease(owner string) string { return k.tag + ":" + owner + ":rwlock_timeout:1" }

// termChannel is where a new leader is announced.
func (k *keys) termChannel() string { return k.channel + ":leader" }

// marker holds the last tick in which a job was begun.
func (k *keys) marker(period time.Duration) string {
	prefix := "lockimpl_tick:"
	if k.tag == k.lock {
		prefix += ":" // or {a} would have the marker of a
	}
	return prefix + k.tag + ":" + strconv.FormatInt(period.Milliseconds(), 10)
}

// ofOwner returns the keys that a script about one owner starts with, and has room for more.
func (k *keys) ofOwner(owner string, more int) []string {
	return append(make([]string, 0, 3+more), k.lock, k.step(owner), k.receipt)
}

// step names the key with the number of the owner's latest change, which makes Redis ignore its earlier requests.
// Numbers below 0 count the unanswered requests before its grant.
// It exists only for an owner that has re-entered or left a request unanswered.
func (k *keys) step(owner string) string { return "lockimpl_step:" + k.tag + ":" + owner }

var reservedPrefixes = []string{
	"redisson_lock_token:", "redisson_lock_queue:", "redisson_lock_timeout:",
	"lockimpl_line:", "lockimpl_receipt:", "lockimpl_step:", "lockimpl_waiters:", "lockimpl_tick:",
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
